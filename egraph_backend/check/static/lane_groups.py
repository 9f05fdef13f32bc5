"""Follows a group of lanes through the scalar instructions that work on lane masks.

A load that one side of a divergent branch issued does not concern the lanes of the other side, and a path that skips
both sides has no lanes at all. Neither shows in the control-flow graph, but both show in the masks.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeGuard

from ...emulate.cfg import Decoded
from ...emulate.register_sets import SGPRS, is_null
from ...machine.locations import EXEC, NULL, SCC, Const, File, Reg, Source
from ...machine.machine import Machine
from ...machine.specs import Unit

# SCC counts as a copy of the mask that it has tested for zero. It takes the number that no mask can have.
_TESTED = NULL
_LOGIC: dict[str, Callable[[bool, bool], bool]] = {
    "s_mov": lambda a, b: a,
    "s_not": lambda a, b: not a,
    "s_and": lambda a, b: a and b,
    "s_or": lambda a, b: a or b,
    "s_xor": lambda a, b: a != b,
    "s_andn2": lambda a, b: a and not b,
    "s_orn2": lambda a, b: a or not b,
    "s_nand": lambda a, b: not (a and b),
    "s_nor": lambda a, b: not (a or b),
    "s_xnor": lambda a, b: a == b,
}


class Group(NamedTuple):
    """What is known of some lanes. Bit N stands for the mask that starts at sN."""

    within: int = 0  # the masks that have all of them
    outside: int = 0  # the masks that have none of them

    def bit(self, mask: int) -> bool | None:
        """What the mask has for these lanes, if that is known."""
        return True if self.within >> mask & 1 else False if self.outside >> mask & 1 else None

    def knowing(self, mask: int, bit: bool | None) -> "Group":
        others = ~(1 << mask)
        return Group(self.within & others | (bit is True) << mask, self.outside & others | (bit is False) << mask)

    def join(self, other: "Group") -> "Group":
        return Group(self.within & other.within, self.outside & other.outside)


class MaskEffect(NamedTuple):
    """What one instruction does to masks."""

    clobbered: int
    operands: tuple[int | bool | None, ...] = ()  # each is a mask, all or no lanes, or unknown
    logic: Callable[[bool, bool], bool] | None = None
    results: tuple[int, ...] = ()
    saved: int | None = None  # gets the old exec

    def on(self, group: Group) -> Group:
        after = Group(group.within & ~self.clobbered, group.outside & ~self.clobbered)
        if self.logic:
            first, second = (_possible_bits(operand, group) for operand in self.operands)
            outcomes = {self.logic(a, b) for a in first for b in second}
            if self.saved is not None:
                after = after.knowing(self.saved, group.bit(EXEC))
            for mask in self.results:
                after = after.knowing(mask, None if len(outcomes) == 2 else any(outcomes))
        return after

    def on_masks(self, masks: dict[int, Group]) -> dict[int, Group]:
        """The lanes of each mask are a group too: that is how the saved masks are known to hold the active lanes."""
        after = {mask: self.on(group) for mask, group in masks.items() if not self.clobbered >> mask & 1}
        if self.saved is not None:
            after[self.saved] = self.on(masks[EXEC])
        for mask in self.results:
            if (group := self._result_group(masks)) is not None:
                after[mask] = self.on(group)
                for each in self.results:
                    after[mask] = after[mask].knowing(each, True)
        after.setdefault(EXEC, Group(within=1 << EXEC))
        return after

    def _result_group(self, masks: dict[int, Group]) -> Group | None:
        """What held before for the lanes of the result, which come from those of its operands."""
        assert self.logic
        first, second = (None if isinstance(each, bool | None) else masks.get(each) for each in self.operands)
        needs_first = not (self.logic(False, False) or self.logic(False, True))
        needs_second = not (self.logic(False, False) or self.logic(True, False))
        if needs_first and first:
            return first
        if needs_second and second:
            return second
        return first.join(second) if first and second and not self.logic(False, False) else None


def _possible_bits(operand: int | bool | None, group: Group) -> tuple[bool, ...]:
    bit = operand if isinstance(operand, bool | None) else group.bit(operand)
    return (False, True) if bit is None else (bit,)


def mask_effect(decoded: Decoded, machine: Machine) -> MaskEffect | None:
    instruction, traits = decoded.instruction, decoded.spec.traits
    targets = [result.target for result in instruction.results]
    words = decoded.writes & SGPRS
    clobbered = (words | words >> (machine.wave_size == 64)) & ~(1 << _TESTED) | (SCC in targets) << _TESTED
    if not clobbered:
        return None
    if decoded.spec.unit is Unit.VALU and "writes_exec" in traits:
        return MaskEffect(clobbered, (EXEC, None), _LOGIC["s_and"], (EXEC,))
    stem = str(traits.get("combines", [decoded.name])[0]).removesuffix(f"_b{machine.wave_size}")
    if stem not in _LOGIC:
        return MaskEffect(clobbered)
    operands = [_mask(operand.source, machine) for operand in instruction.operands]
    results = [_TESTED if target == SCC else target.number for target in targets if _is_kept(target)]
    if "combines" not in traits:
        return MaskEffect(clobbered, (*operands, None)[:2], _LOGIC[stem], tuple(results))
    pair = (EXEC, operands[0]) if "exec_first" in traits else (operands[0], EXEC)
    if "gives_new_exec" in traits or len(results) == 1:
        return MaskEffect(clobbered, pair, _LOGIC[stem], (*results, EXEC))
    return MaskEffect(clobbered, pair, _LOGIC[stem], (_TESTED, EXEC), saved=results[0])


def _is_kept(target: Source | None) -> TypeGuard[Reg]:
    return isinstance(target, Reg) and not is_null(target)


def _mask(source: Source | None, machine: Machine) -> int | bool | None:
    if isinstance(source, Const):
        return {0: False, (1 << machine.wave_size) - 1: True}.get(source.value)
    return source.number if _is_kept(source) and source.file is File.SGPR else None


def empty_mask(branch: Decoded, *, taken: bool) -> int | None:
    """The mask that has no lanes if a block's last instruction goes this way."""
    if taken:
        return {"s_cbranch_execz": EXEC, "s_cbranch_scc0": _TESTED}.get(branch.name)
    return {"s_cbranch_execnz": EXEC, "s_cbranch_scc1": _TESTED}.get(branch.name)
