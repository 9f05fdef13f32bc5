"""Makes copies to SGPRs move whole registers. The pieces of one register are put together by instructions first."""

from collections.abc import Iterator

from attrs import evolve

from ...machine.instruction import Instruction
from ...machine.locations import SCC, Const, File, Part, Source
from ...machine.machine import Machine
from ...machine.specs import COPY
from ..ir.builder import Builder
from ..ir.program import Block, Program
from .editing import Pair, copy_of, pairs_of, scc_live_across, with_code

_Pieces = dict[int, Source]  # of one register, by offset. None crosses a register boundary.


def pack_scalars(program: Program, machine: Machine) -> Program:
    program = evolve(program)
    return with_code(program, lambda block: list(_block(block, program, machine)))


def _block(block: Block, program: Program, machine: Machine) -> Iterator[Instruction]:
    narrow = {each for each in block.instructions if each.spec is COPY and any(map(_is_narrow, pairs_of(each)))}
    keeping_scc = scc_live_across(block.instructions) if narrow else set()
    for instruction in block.instructions:
        if instruction not in narrow:
            yield instruction
            continue
        builder = Builder(machine, program, Block(0), instruction.lines)
        pairs = [pair for pair in pairs_of(instruction) if not _is_narrow(pair)]
        pairs += [(word, _packed(builder, pieces)) for word, pieces in _by_register(instruction).items()]
        code = builder.block.instructions
        if instruction in keeping_scc and any(len(each.results) > 1 for each in code):
            saved = _scalar(builder, "s_cselect_b32", Const(1, 4), Const(0, 4), SCC)
            code.insert(0, code.pop())
            builder.emit("s_cmp_lg_u32", [SCC], [saved, Const(0, 4)])
        yield from code
        yield copy_of(pairs, instruction.lines)


def _offset(location: Source) -> int:
    return location.offset if isinstance(location, Part) else 0


def _is_narrow(pair: Pair) -> bool:
    target, source = pair
    return target.file is File.SGPR and (target.size | _offset(target) | _offset(source)) % 4 != 0


def _by_register(copy: Instruction) -> dict[Part, _Pieces]:
    words: dict[Part, _Pieces] = {}
    for target, source in filter(_is_narrow, pairs_of(copy)):
        assert isinstance(target, Part)
        done = 0
        while done < target.size:
            at = target.offset + done
            size = min(target.size - done, 4 - at % 4, 4 - (_offset(source) + done) % 4)
            words.setdefault(Part(target.temp, at & ~3, 4), {})[at % 4] = source.part(done, size)
            done += size
    return words


def _register_of(piece: Source) -> Source:
    return Const(piece.value, 4) if isinstance(piece, Const) else piece.part(-(_offset(piece) % 4), 4)


def _scalar(builder: Builder, name: str, *operands: Source) -> Part:
    result = builder.temp(File.SGPR)
    builder.emit(name, [result], operands)
    return result


def _packed(builder: Builder, pieces: _Pieces) -> Source:
    constant = sum(piece.value << 8 * at for at, piece in pieces.items() if isinstance(piece, Const))
    variable = {at: piece for at, piece in pieces.items() if not isinstance(piece, Const)}
    if not variable:
        return Const(constant, 4)
    if len(pieces) == 1:
        ((at, piece),) = pieces.items()
        return _shifted(builder, _register_of(piece), at - _offset(piece) % 4)
    if sorted(pieces) == [0, 2] and all(_offset(each) % 2 == 0 for each in pieces.values()):
        halves = "".join("lh"[_offset(pieces[at]) % 4 // 2] for at in (0, 2))
        if (name := f"s_pack_{halves}_b32_b16") in builder.machine.specs:
            return _scalar(builder, name, _register_of(pieces[0]), _register_of(pieces[2]))
    total: Source | None = Const(constant, 4) if constant else None
    for at, piece in variable.items():
        field, offset = _register_of(piece), _offset(piece) % 4
        if offset or at + piece.size < 4:
            field = _scalar(builder, "s_bfe_u32", field, Const(8 * offset | 8 * piece.size << 16, 4))
        field = _shifted(builder, field, at)
        total = _scalar(builder, "s_or_b32", total, field) if total else field
    assert total
    return total


def _shifted(builder: Builder, word: Source, up: int) -> Source:
    return _scalar(builder, "s_lshl_b32" if up > 0 else "s_lshr_b32", word, Const(8 * abs(up), 4)) if up else word
