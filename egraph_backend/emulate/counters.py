"""The wait counters: which memory instructions each counts, and what a wait demands of them."""

from collections.abc import Mapping
from typing import NamedTuple

from ..machine.instruction import Instruction
from ..machine.machine import Machine
from ..machine.specs import Spec, Unit


class Queue(NamedTuple):
    """Memory instructions of one kind. Several kinds may share a counter, and they overtake each other."""

    kind: str
    counter: str
    in_order: bool
    writes_in_order: bool = True  # of two loads into one register, the later wins

    def has_finished(self, younger: int, limits: Mapping[str, int]) -> bool:
        """Is an instruction done, with `younger` issued to this queue since, once the counters are down to `limits`?"""
        return self.counter in limits and limits[self.counter] <= (younger if self.in_order else 0)

    def wait_for(self, younger: int) -> str:
        return f"{self.counter}({younger if self.in_order else 0})"


LARGEST_COUNT = 63
_LARGEST_KMCNT, _LARGEST_EXPCNT = 31, 7
_EXPORT_KINDS = ((32, "parameter"), (21, "dual source"), (20, "primitive"), (12, "position"), (0, "pixel"))


def queues_of(instruction: Instruction, machine: Machine) -> tuple[Queue, ...]:
    is_split = machine.has("split_counters")
    scalar, lds, load, store = (
        ("kmcnt", "dscnt", "loadcnt", "storecnt") if is_split else ("lgkmcnt", "lgkmcnt", "vmcnt", "vscnt")
    )
    match instruction.spec.unit:
        case Unit.SMEM:
            return (Queue("scalar", scalar, in_order=False),)
        case Unit.EXPORT:  # those of one kind finish in order (RDNA3.5 manual, 14.3)
            kind = next(name for first, name in _EXPORT_KINDS if instruction.fields.get("dest", 0) >= first)
            return (Queue(f"{kind} export", "expcnt", in_order=True),)
        case Unit.LDS if "parameter" in instruction.spec.traits:
            return (Queue("parameter", "expcnt", in_order=True),)
        case Unit.LDS:
            return (Queue("lds", lds, in_order=True),)
        case Unit.VMEM:
            is_load = any(result.target for result in instruction.results) or instruction.spec.name == "global_inv"
            queue = Queue("store", store, in_order=True)
            if is_load or not machine.has("store_counter"):
                queue = Queue("vector", load, True, writes_in_order=not machine.has("loads_write_out_of_order"))
            if is_split and uses_sampler(instruction.spec):
                queue = queue._replace(kind="sample", counter="samplecnt")
            if "flat" in instruction.spec.traits:  # it may go to the LDS or to memory
                in_order = machine.has("flat_in_order")
                return Queue("flat", queue.counter, in_order), Queue("flat", lds, in_order)
            return (queue,)
    return ()


def uses_sampler(spec: Spec) -> bool:
    """Such loads return by a path of their own (ACO's get_vmem_type)."""
    return "sampler" in spec.traits or spec.name.startswith("image_msaa_load")


def wait_limits(instruction: Instruction, machine: Machine) -> dict[str, int]:
    """What each counter is down to after this instruction; after a VINTERP, even before it reads its operands.

    A field with all bits set waits for nothing.
    """
    name, imm = instruction.spec.name, instruction.fields.get("imm", 0)
    if name.endswith("_inreg"):
        count = instruction.fields.get("wait_exp", 0)
        return {"expcnt": count} if count < _LARGEST_EXPCNT else {}
    if name == "s_wait_event":
        return {}
    if name.startswith("s_wait_"):  # with two counters, the first has the high byte
        fields = zip(reversed(name.split("_")[2:]), (imm, imm >> 8), strict=False)
        largest_of = {"kmcnt": _LARGEST_KMCNT, "expcnt": _LARGEST_EXPCNT}
        limits = ((counter, field, largest_of.get(counter, LARGEST_COUNT)) for counter, field in fields)
        return {counter: field & ones for counter, field, ones in limits if ~field & ones}
    if name == "s_waitcnt":
        counts = machine.chip.unpack_waitcnt(imm)
    elif name in ("s_waitcnt_vmcnt", "s_waitcnt_vscnt", "s_waitcnt_lgkmcnt", "s_waitcnt_expcnt"):
        counts = {name.removeprefix("s_waitcnt_").removesuffix("cnt"): imm & LARGEST_COUNT}
    else:
        return {}
    largest = machine.chip.counters
    return {f"{name}cnt": count for name, count in counts.items() if count < largest[name]}
