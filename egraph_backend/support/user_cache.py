"""Where results are kept from one run to the next."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("EGB_CACHE_DIR") or platformdirs.user_cache_dir("egraph-backend"), name)
