"""The wait counters: which memory instructions each counts, and what a wait demands of them."""

from typing import NamedTuple

from ..machine.instruction import Instruction
from ..machine.specs import Unit


class Queue(NamedTuple):
    """Memory instructions of one kind. Several kinds may share a counter, and they overtake each other."""

    kind: str
    counter: str
    in_order: bool

    def has_finished(self, younger: int, limit: int) -> bool:
        """Is an instruction done, with `younger` issued to this queue since, once the counter is down to `limit`?"""
        return limit <= younger if self.in_order else limit == 0

    def wait_for(self, younger: int) -> str:
        return f"{self.counter}({younger if self.in_order else 0})"


SCALAR_QUEUE = Queue("scalar", "lgkmcnt", in_order=False)
LDS_QUEUE = Queue("lds", "lgkmcnt", in_order=True)
VECTOR_QUEUE = Queue("vector", "vmcnt", in_order=True)
STORE_QUEUE = Queue("store", "vscnt", in_order=True)
LARGEST_COUNT = 63


def queues_of(instruction: Instruction, gfx: int) -> tuple[Queue, ...]:
    match instruction.spec.unit:
        case Unit.SMEM:
            return (SCALAR_QUEUE,)
        case Unit.LDS:
            return (LDS_QUEUE,)
        case Unit.VMEM:
            returns = any(result.target for result in instruction.results)
            queue = VECTOR_QUEUE if returns or gfx < 10 else STORE_QUEUE
            if instruction.spec.name.startswith("flat_"):  # it may go to the LDS or to memory
                return Queue("flat", queue.counter, gfx >= 10), Queue("flat", "lgkmcnt", gfx >= 10)
            return (queue,)
    return ()


def wait_limits(instruction: Instruction, gfx: int) -> dict[str, int]:
    """What each counter is down to after this instruction. A field with all bits set waits for nothing."""
    name, imm = instruction.spec.name, instruction.fields.get("imm", 0)
    if name == "s_waitcnt":
        fields = _wait_fields(imm, gfx)
    elif name in ("s_waitcnt_vmcnt", "s_waitcnt_vscnt", "s_waitcnt_lgkmcnt"):
        fields = {name.removeprefix("s_waitcnt_"): (imm, 6)}
    else:
        return {}
    counts = ((counter, bits % (1 << width), width) for counter, (bits, width) in fields.items())
    return {counter: count for counter, count, width in counts if count != (1 << width) - 1}


def _wait_fields(imm: int, gfx: int) -> dict[str, tuple[int, int]]:
    """Each counter's bits, at the bottom of a number, and how many they are."""
    if gfx >= 11:
        return {"vmcnt": (imm >> 10, 6), "lgkmcnt": (imm >> 4, 6)}
    return {"vmcnt": (imm & 15 | imm >> 14 << 4, 6 if gfx >= 9 else 4), "lgkmcnt": (imm >> 8, 6 if gfx >= 10 else 4)}
