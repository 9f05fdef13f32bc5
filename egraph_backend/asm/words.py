"""An instruction as the values of its bit fields: the step between an Instruction and its bytes."""

from attrs import define, field

from .layouts import Fields
from .operands import Code


@define
class Words:
    fields: Fields
    extension: Fields = field(factory=dict)  # those of the SDWA or DPP word
    literal: int | None = None
    sources: dict[int, Code] = field(factory=dict)  # by operand, for those that the text shows
