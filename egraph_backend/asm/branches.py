"""Branch relaxation: a branch beyond its 16 bits goes by way of other branches. That needs no register and no SCC."""

from bisect import bisect_left
from itertools import accumulate

from attrs import define

from ..codegen.finish.control import control
from ..machine.instruction import Instruction
from ..machine.machine import Machine
from .encode import bytes_and_text

REACH = 4 * 0x7FFF
_BROKEN_DISTANCE = 4 * 0x3F


@define(eq=False)
class Label:
    name: str


@define(eq=False)
class Branch:
    instruction: Instruction
    target: Label


@define(eq=False)
class Fragment:
    """Bytes that are the same wherever they are, or else the address of the constant data."""

    instruction: Instruction
    size: int
    encoded: tuple[bytes, str] | None


Item = Label | Branch | Fragment


def addresses(items: list[Item]) -> list[int]:
    """Of each item, and of the end."""
    sizes = (each.size if isinstance(each, Fragment) else 4 * isinstance(each, Branch) for each in items)
    return list(accumulate(sizes, initial=0))


def relax_branches(items: list[Item], machine: Machine, reach: int = REACH) -> list[Item]:
    """A hop is shorter than the reach, so that those inserted later seldom push it out again."""
    hops = 0
    while True:
        at = addresses(items)
        places = {each: at[index] for index, each in enumerate(items) if isinstance(each, Label)}
        distances = {
            index: places[each.target] - at[index] - 4 for index, each in enumerate(items) if isinstance(each, Branch)
        }
        broken = [index for index, distance in distances.items() if distance == _BROKEN_DISTANCE]
        if broken and "branch_offset_3f" in machine.chip.hazards:
            items = [*items[: broken[0] + 1], _control(machine, "s_nop"), *items[broken[0] + 1 :]]
            continue
        far = [
            (at[index], each)
            for index, each in enumerate(items)
            if isinstance(each, Branch) and abs(distances[index]) > reach
        ]
        if not far:
            return items
        gaps, stride = _gaps(items), reach // 2
        islands: dict[int, dict[Label, Label]] = {}
        for address, branch in far:
            # Islands are on a grid, so that branches to one place share them.
            step = 1 if places[branch.target] > address else -1
            wanted = (address + step * stride * 5 // 4 + stride // 2) // stride * stride
            gap = gaps[min(bisect_left(gaps, wanted, key=at.__getitem__), len(gaps) - 1)]
            hops += 1
            branch.target = islands.setdefault(gap, {}).setdefault(branch.target, Label(f".Lhop{hops}"))
        jump = control(machine, "s_branch")
        # A new branch may come between an LDS and a VMEM access.
        wait = [_control(machine, "s_waitcnt_vscnt")] if "rdna1_sequences" in machine.chip.hazards else []
        for gap, island in sorted(islands.items(), reverse=True):
            hops += 1
            past = Label(f".Lpast{hops}")
            onward = [each for target, hop in island.items() for each in (hop, Branch(jump, target))]
            items = [*items[:gap], *wait, Branch(jump, past), *onward, past, *items[gap:]]


def _control(machine: Machine, name: str) -> Fragment:
    instruction = control(machine, name)
    return Fragment(instruction, 4, bytes_and_text(instruction, machine, 0))


def _gaps(items: list[Item]) -> list[int]:
    """The items that something may be put in front of: not in a clause, nor after a hint or NOP meant for them."""
    gaps, bound = [], 0
    for index, each in enumerate(items):
        if not bound:
            gaps.append(index)
        if not isinstance(each, Label):
            name, imm = each.instruction.spec.name, each.instruction.fields.get("imm", 0)
            covered = {"s_clause": (imm & 63) + 1, "s_delay_alu": (imm >> 4 & 7) + 1, "s_nop": 1}.get(name, 0)
            bound = max(bound - 1, covered)
    return gaps
