"""The instructions whose meaning is a function of their operands: most of the scalar and the vector unit."""

from collections.abc import Callable

from ..lang.meanings import Settings
from ..machine.instruction import Instruction, Result
from ..machine.locations import EXEC, File, sgpr
from .cfg import uses_dpp
from .lane_sets import LaneSet, pack
from .meanings import named_scalar_meaning, scalar_meaning, vector_meaning
from .operands import Reader, mask_reader, register, scalar, vector_reader
from .permutations import dpp_reader
from .vgprs import Bits
from .wave import Step, Wave

_Writer = Callable[[Wave, LaneSet, Bits], None]


def scalar_step(instruction: Instruction, settings: Settings) -> Step:
    evaluate = scalar_meaning(instruction, settings)
    sources = [operand.source for operand in instruction.operands]
    targets = [register(result.target) for result in instruction.results]

    def step(wave: Wave) -> None:
        for target, result in zip(targets, evaluate([scalar(wave, source) for source in sources]), strict=True):
            wave.write_scalar(target, *result)

    return step


def save_exec_step(instruction: Instruction, settings: Settings) -> Step:
    traits, source = instruction.spec.traits, instruction.operands[0].source
    saved, scc = (register(result.target) for result in instruction.results)
    exec_mask = sgpr(EXEC, saved.size // 4)
    combine = named_scalar_meaning(str(traits["combines"][0]), [8 * saved.size] * 2, settings)

    def step(wave: Wave) -> None:
        operand, old = scalar(wave, source), wave.read_scalar(exec_mask)
        new, any_left = combine([old, operand] if "exec_first" in traits else [operand, old])
        wave.write_scalar(saved, *(new if "gives_new_exec" in traits else old))
        wave.write_scalar(exec_mask, *new)
        wave.write_scalar(scc, *any_left)

    return step


def vector_step(instruction: Instruction, settings: Settings) -> Step:
    evaluate, readers, writers = vector_meaning(instruction, settings), _readers(instruction), _writers(instruction)

    def plain(wave: Wave) -> None:
        lanes = wave.active
        for write, result in zip(writers, evaluate([read(wave) for read in readers]), strict=True):
            write(wave, lanes, result)

    if not uses_dpp(instruction):
        return plain
    read_permuted = dpp_reader(instruction)

    def permuting(wave: Wave) -> None:
        first, lanes = read_permuted(wave)
        for write, result in zip(writers, evaluate([first, *[read(wave) for read in readers[1:]]]), strict=True):
            write(wave, lanes, result)

    return permuting


def dual_step(first: Instruction, second: Instruction, settings: Settings) -> Step:
    """A VOPD pair: both halves read before either writes."""
    halves = [(vector_meaning(half, settings), _readers(half)) for half in (first, second)]
    writers = [*_writers(first), *_writers(second)]

    def step(wave: Wave) -> None:
        results = [evaluate([read(wave) for read in readers])[0] for evaluate, readers in halves]
        for write, result in zip(writers, results, strict=True):
            write(wave, wave.active, result)

    return step


def _readers(instruction: Instruction) -> list[Reader]:
    assert instruction.spec.definition
    pairs = zip(instruction.operands, instruction.spec.definition.parameters, strict=False)
    return [(mask_reader if parameter.type == "mask" else vector_reader)(each.source) for each, parameter in pairs]


def _writers(instruction: Instruction) -> list[_Writer]:
    return [_writer(result, "writes_exec" in instruction.spec.traits) for result in instruction.results]


def _writer(result: Result, also_exec: bool) -> _Writer:
    target, unused = register(result.target), result.unused
    if target.file is File.VGPR:
        return lambda wave, lanes, bits: wave.vgprs.write(target, lanes, bits, unused)

    def write_mask(wave: Wave, lanes: LaneSet, bits: Bits) -> None:
        values, poison = bits
        mask, undefined = pack(values) & lanes.mask, 0 if poison is None else pack(poison) & lanes.mask
        wave.write_scalar(target, mask, undefined)
        if also_exec:
            wave.write_scalar(wave.machine.exec, mask, undefined)

    return write_mask
