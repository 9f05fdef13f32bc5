from enum import Enum


class KeyEnum(Enum):
    """For members that are in many dictionary keys. Enum's own hash is written in Python, and shows in profiles."""

    __hash__ = object.__hash__
