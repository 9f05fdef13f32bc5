"""The instructions whose meaning is a function of their operands: most of the scalar and the vector unit."""

from collections.abc import Callable

from ..lang.meanings import Settings
from ..machine.instruction import Instruction, Result
from ..machine.locations import EXEC, File, sgpr
from .cfg import uses_dpp
from .lane_sets import LaneSet, pack
from .meanings import plain_shape, scalar_meaning, shape_of, vector_meaning
from .operands import Reader, mask_reader, register, scalar, vector_reader
from .permutations import dpp_reader
from .vgprs import Bits
from .wave import Executor, Wave

_Writer = Callable[[Wave, LaneSet, Bits], None]


def scalar_executor(instruction: Instruction, settings: Settings) -> Executor:
    evaluate = scalar_meaning(shape_of(instruction, settings))
    sources = [operand.source for operand in instruction.operands]
    targets = [register(result.target) for result in instruction.results]

    def execute(wave: Wave) -> None:
        for target, result in zip(targets, evaluate([scalar(wave, source) for source in sources]), strict=True):
            wave.write_scalar(target, *result)

    return execute


def save_exec_executor(instruction: Instruction, settings: Settings) -> Executor:
    traits, source = instruction.spec.traits, instruction.operands[0].source
    saved, scc = (register(result.target) for result in instruction.results)
    exec_mask = sgpr(EXEC, saved.size // 4)
    combine = scalar_meaning(plain_shape(str(traits["combines"][0]), [8 * saved.size] * 2, settings))

    def execute(wave: Wave) -> None:
        operand, old = scalar(wave, source), wave.read_scalar(exec_mask)
        new, any_left = combine([old, operand] if "exec_first" in traits else [operand, old])
        wave.write_scalar(saved, *(new if "gives_new_exec" in traits else old))
        wave.write_scalar(exec_mask, *new)
        wave.write_scalar(scc, *any_left)

    return execute


def vector_executor(instruction: Instruction, settings: Settings) -> Executor:
    """In a VOPD pair, both halves read before either writes."""
    halves = instruction.halves
    meanings = [(vector_meaning(shape_of(half, settings)), _readers(half)) for half in halves]
    writers = [_writer(result, "writes_exec" in half.spec.traits) for half in halves for result in half.results]
    read_permuted = dpp_reader(instruction) if uses_dpp(instruction) else None

    def execute(wave: Wave) -> None:
        results, lanes = [], wave.active
        for evaluate, readers in meanings:
            operands = [read(wave) for read in readers]
            if read_permuted:
                operands[0], lanes = read_permuted(wave)
            results += evaluate(operands)
        for write, result in zip(writers, results, strict=True):
            write(wave, lanes, result)

    return execute


def _readers(instruction: Instruction) -> list[Reader]:
    assert instruction.spec.definition
    pairs = zip(instruction.operands, instruction.spec.definition.parameters, strict=False)
    return [(mask_reader if parameter.type == "mask" else vector_reader)(each.source) for each, parameter in pairs]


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
