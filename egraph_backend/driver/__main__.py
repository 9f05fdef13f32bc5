"""The process in which a driver runs."""

import sys

from .vulkan.device import main

main(*sys.argv[1:])
