"""The instructions that give one VGPR bytes from elsewhere. The candidates are tried shortest first, and the
encoder says which of them the machine has."""

from collections.abc import Sequence

from ...machine.locations import Const, Reg, vgpr
from ...machine.specs import DstUnused
from .move_emitter import MoveEmitter, word

Byte = Reg | Const  # of size 1
Wanted = Sequence[Byte | None]  # for each byte of a register; None if it does not matter

_CONSTANT_SELECTORS = {0x00: 12, 0xFF: 13}  # of v_perm_b32


def compose(emitter: MoveEmitter, target: Reg, wanted: Wanted) -> bool:
    """Emits one instruction that leaves `wanted` in the register, if there is one."""
    if whole := _word_with(emitter, wanted):
        emitter.move(target, whole)
        return True
    return any(way(emitter, target, wanted) for way in (_replace_part, _shift, _mask, _align, _permute))


def insert(emitter: MoveEmitter, target: Reg, source: Reg | Const, spare: Reg | None) -> None:
    """Writes some bytes of a register and keeps the others, with instructions that every generation has."""
    whole = vgpr(target.number)
    if isinstance(source, Const):
        emitter.emit("v_and_b32", whole, word(0xFFFFFFFF ^ (1 << 8 * target.size) - 1 << 8 * target.byte), whole)
        emitter.emit("v_or_b32", whole, word(source.value << 8 * target.byte), whole)
        return
    low = _register_of(source)
    if source.byte or low == whole:
        assert spare
        emitter.emit("v_lshrrev_b32", spare, word(8 * source.byte), low)
        low = spare
    # Rotate the old bytes to the bottom, shift them out as the new ones come in at the top, and rotate on.
    for high, count in ((whole, target.byte), (low, target.size), (whole, 4 - target.byte - target.size)):
        if count:
            emitter.emit("v_alignbyte_b32", whole, high, whole, word(count))


def run_of(sources: Wanted) -> Reg | Const | None:
    """The bytes as one operand, if they are constants or follow each other in one register."""
    first, size = sources[0], len(sources)
    if isinstance(first, Reg):
        follow = first.byte + size <= 4 and all(each == first.part(at, 1) for at, each in enumerate(sources))
        return first.part(0, size) if follow else None
    values = [each.value for each in sources if isinstance(each, Const)]
    return Const(int.from_bytes(bytes(values), "little"), size) if len(values) == size else None


def _register_of(piece: Reg) -> Reg:
    return piece.part(-piece.byte, 4)


def _word_with(emitter: MoveEmitter, wanted: Wanted) -> Reg | Const | None:
    """A register or a constant that has these bytes."""
    if register := next((_register_of(each) for each in wanted if isinstance(each, Reg)), None):
        return register if all(each in (None, register.part(at, 1)) for at, each in enumerate(wanted)) else None
    zeros, ones = (run_of([each or Const(fill, 1) for each in wanted]) for fill in (0, 0xFF))
    return ones if isinstance(ones, Const) and emitter.machine.is_inline(ones, "b32") else zeros


def _replace_part(emitter: MoveEmitter, target: Reg, wanted: Wanted) -> bool:
    """A move of a half on GFX11, or SDWA. It is of use only if some other byte is to stay."""
    changed = [at for at, each in enumerate(wanted) if each not in (None, target.part(at, 1))]
    stays = any(each == target.part(at, 1) for at, each in enumerate(wanted))
    source = run_of(wanted[changed[0] : changed[-1] + 1])
    if not stays or not source or source.size > 2 or changed[0] % source.size:
        return False
    part = target.part(changed[0], source.size)
    if source.size == 2 and emitter.try_emit("v_mov_b16", part, source):
        return True
    whole = _word_with(emitter, [*wanted[changed[0] : changed[-1] + 1], None, None, None][:4])
    return emitter.try_emit("v_mov_b32", part, whole if isinstance(whole, Const) else source)


def _shift(emitter: MoveEmitter, target: Reg, wanted: Wanted) -> bool:
    blanks = None, Const(0, 1)
    for count in (1, 2, 3):
        padding = [None] * count
        for name, emptied, moved in (
            ("v_lshrrev_b32", wanted[-count:], [*padding, *wanted[:-count]]),
            ("v_lshlrev_b32", wanted[:count], [*wanted[count:], *padding]),
        ):
            if all(each in blanks for each in emptied) and (source := _word_with(emitter, moved)):
                return emitter.try_emit(name, target, word(8 * count), source)
    return False


def _mask(emitter: MoveEmitter, target: Reg, wanted: Wanted) -> bool:
    """Bytes of one register, and zeros."""
    kept = {at: each for at, each in enumerate(wanted) if each and each != Const(0, 1)}
    if source := _word_with(emitter, [kept.get(at) for at in range(4)]):
        return emitter.try_emit("v_and_b32", target, word(sum(0xFF << 8 * at for at in kept)), source)
    first = min(kept)
    field = run_of(wanted[first : max(kept) + 1])
    if not isinstance(field, Reg):
        return False
    if first == 0:
        return emitter.try_emit("v_bfe_u32", target, _register_of(field), word(8 * field.byte), word(8 * field.size))
    return field.size == 1 and emitter.try_emit("v_mov_b32", target.part(first, 1), field, unused=DstUnused.ZERO)


def _align(emitter: MoveEmitter, target: Reg, wanted: Wanted) -> bool:
    for count in (1, 2, 3):
        low = _word_with(emitter, [*[None] * count, *wanted[:-count]])
        high = _word_with(emitter, [*wanted[-count:], *[None] * (4 - count)])
        if low and high and emitter.try_emit("v_alignbyte_b32", target, high, low, word(count)):
            return True
    return False


def _permute(emitter: MoveEmitter, target: Reg, wanted: Wanted) -> bool:
    sources: list[Reg | Const] = []
    selectors = 0
    for at, each in enumerate(wanted):
        if isinstance(each, Reg) or (each and each.value not in _CONSTANT_SELECTORS):
            source, byte = (_register_of(each), each.byte) if isinstance(each, Reg) else (word(each.value), 0)
            sources += [source] if source not in sources else []
            selectors |= 4 * sources.index(source) + byte << 8 * at
        else:
            selectors |= _CONSTANT_SELECTORS[each.value if each else 0] << 8 * at
    return len(sources) <= 2 and emitter.try_emit("v_perm_b32", target, sources[-1], sources[0], word(selectors))
