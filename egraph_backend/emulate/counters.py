"""The wait counters: which memory instructions each counts, and what a wait demands of them."""

from collections.abc import Mapping
from typing import NamedTuple

from ..machine.instruction import Instruction
from ..machine.machine import Machine
from ..machine.specs import Unit


class Queue(NamedTuple):
    """Memory instructions of one kind. Several kinds may share a counter, and they overtake each other."""

    kind: str
    counter: str
    in_order: bool

    def has_finished(self, younger: int, limits: Mapping[str, int]) -> bool:
        """Is an instruction done, with `younger` issued to this queue since, once the counters are down to `limits`?"""
        return self.counter in limits and limits[self.counter] <= (younger if self.in_order else 0)

    def wait_for(self, younger: int) -> str:
        return f"{self.counter}({younger if self.in_order else 0})"


SCALAR_QUEUE = Queue("scalar", "lgkmcnt", in_order=False)
LDS_QUEUE = Queue("lds", "lgkmcnt", in_order=True)
VECTOR_QUEUE = Queue("vector", "vmcnt", in_order=True)
STORE_QUEUE = Queue("store", "vscnt", in_order=True)
LARGEST_COUNT = 63


def queues_of(instruction: Instruction, machine: Machine) -> tuple[Queue, ...]:
    match instruction.spec.unit:
        case Unit.SMEM:
            return (SCALAR_QUEUE,)
        case Unit.LDS:
            return (LDS_QUEUE,)
        case Unit.VMEM:
            returns = any(result.target for result in instruction.results)
            queue = VECTOR_QUEUE if returns or not machine.has("store_counter") else STORE_QUEUE
            if "flat" in instruction.spec.traits:  # it may go to the LDS or to memory
                in_order = machine.has("flat_in_order")
                return Queue("flat", queue.counter, in_order), Queue("flat", "lgkmcnt", in_order)
            return (queue,)
    return ()


def wait_limits(instruction: Instruction, machine: Machine) -> dict[str, int]:
    """What each counter is down to after this instruction. A field with all bits set waits for nothing."""
    name, imm = instruction.spec.name, instruction.fields.get("imm", 0)
    if name == "s_waitcnt":
        counts = machine.chip.unpack_waitcnt(imm)
    elif name in ("s_waitcnt_vmcnt", "s_waitcnt_vscnt", "s_waitcnt_lgkmcnt"):
        counts = {name.removeprefix("s_waitcnt_").removesuffix("cnt"): imm & LARGEST_COUNT}
    else:
        return {}
    largest = machine.chip.counters
    return {f"{name}cnt": count for name, count in counts.items() if name != "exp" and count < largest[name]}
