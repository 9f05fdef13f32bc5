"""The places that can hold a value. A value in each place is a class of its own to the extractor."""

from typing import NamedTuple

from ..machine.locations import File
from ..support.enums import KeyEnum


class Place(KeyEnum):
    VGPR = "vgpr"
    SGPR = "sgpr"
    MASK = "mask"  # a boolean, as a bit for each lane
    SCC = "scc"
    ADDRESS = "address"  # the operands of an addressing mode
    RESULTS = "results"  # all the results of an instruction that has several
    # What the skeleton asks for, where it has a choice:
    INTO_VGPR = "into vgpr"  # the source of a copy: a register of either file, or a constant
    INTO_SGPR = "into sgpr"
    REGISTER = "register"  # of either file
    TEST_SCC = "test scc"  # a condition or its opposite
    TEST_MASK = "test mask"

    @staticmethod
    def of(file: File) -> "Place":
        return Place.VGPR if file is File.VGPR else Place.SGPR

    @property
    def file(self) -> File:
        return File.VGPR if self is Place.VGPR else File.SCC if self is Place.SCC else File.SGPR


class Use(NamedTuple):
    """What the skeleton needs of the e-graph."""

    value: int
    place: Place
    opposite: int | None = None  # for a test
