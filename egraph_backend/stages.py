"""What a compile makes on its way, for the tools that look inside one."""

from attrs import frozen

from .asm.assemble import Assembled
from .extract.choices import ChoiceGraph
from .extract.chosen import Chosen
from .machine.machine import Machine
from .machine.program import Program
from .results import CompiledProgram
from .saturate.saturation import Saturated
from .translate.skeleton import Skeleton


@frozen(eq=False, repr=False)
class Explored:
    """Every way to compute a shader. It depends on neither the cost model nor the extractor."""

    skeleton: Skeleton
    saturated: Saturated
    choices: ChoiceGraph


@frozen(eq=False, repr=False)
class Stages:
    machine: Machine
    explored: Explored
    chosen: Chosen
    program: Program  # as it was assembled
    assembled: Assembled
    compiled: CompiledProgram
    extraction_seconds: float  # of CPU time
