"""Judges an allocation without trusting the allocator."""

from .check import check_allocation
from .faults import AllocationError, Fault

__all__ = ["AllocationError", "Fault", "check_allocation"]
