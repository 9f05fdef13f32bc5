"""The measures of docs/results.md. They come from the code alone, by a simpler model than the scheduler's."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import accumulate

from ...asm.assemble import Assembled
from ...codegen.ir.program import Program
from ...codegen.timeline import counts_awaited
from ...machine.machine import Machine

MEASURES = {
    "alu": "ALU instructions",
    "valu": "VALU instructions",
    "alu_cycles": "ALU cycles",
    "latency": "Latency",
    "memory": "Memory instructions",
    "bytes": "Bytes",
    "control": "Branches and waits",
}

_HINT = re.compile(r"s_(clause|delay|inst_prefetch|set_inst|sendmsg|code_end)")
_CONTROL = re.compile(
    r"s_(wait|nop|c?branch|endpgm|barrier|setprio|dcache)|v_nop|buffer_(gl[01]_inv|wbinvl1)|global_(inv|wb)"
)
_MEMORY = re.compile(r"(t?buffer|global|flat|scratch|image|l?ds)_|s_(buffer_)?load|exp(ort)? ")
_RETURNS = re.compile("load|image_(sample|gather|get_)|glc|TH_ATOMIC_RETURN")
# Relative to an ordinary VALU instruction; the first match counts. ACO prices the 64-bit multiply-add at 2. Here it
# costs what a 32-bit multiply does, so that no gain depends on that guess.
_VALU_CYCLES = {
    r"v_\w*f64": 16,
    r"v_(mul_(lo|hi)_[iu]32|mad_[iu]64_|(s_)?(rcp|rsq|sqrt|exp|log|sin|cos)_)": 4,
    r"v_\w*_[biu]64": 2,
    r"v_": 1,
}
_VMEM_LATENCY, _SMEM_LATENCY, _LDS_LATENCY = 320, 60, 20
_LOOP_WEIGHTS = (1, 8, 32, 64)  # by depth


def score(program: Program, assembled: Assembled, machine: Machine, code_size: int) -> dict[str, int]:
    """For `latency`, one wave issues in layout order, and stalls at each wait until its loads are back."""
    is_simd16 = 32 not in machine.chip.wave_sizes  # a wave issues every fourth cycle
    interval, passes = (4, 1) if is_simd16 else (1, machine.wave_size // 32)
    totals, now = Counter(dict.fromkeys(MEASURES, 0) | {"bytes": code_size}), 0
    pending: dict[str, deque[int]] = defaultdict(deque)  # by counter: when each access is done
    ends = [offset for offset, _, _ in assembled.listing[1:]] + [assembled.code_size]
    for (offset, text, instruction), end, weight in zip(assembled.listing, ends, _weights(program), strict=True):
        start = now
        for counter, allowed in counts_awaited(instruction, machine).items():
            while allowed < machine.chip.counters[counter] and len(pending[counter]) > allowed:
                now = max(now, pending[counter].popleft())
        if _CONTROL.match(text) or _HINT.match(text):
            totals.update(control=not _HINT.match(text), bytes=offset - end)
        elif _MEMORY.match(text):
            now += interval
            totals["memory"] += 1
            counter, *_ = machine.chip.memory.counters_of(instruction.spec, returns=True)
            if text.startswith(("s_", "ds_", "lds_")):
                pending[counter].append(now + (_SMEM_LATENCY if text.startswith("s_") else _LDS_LATENCY))
            elif not text.startswith("exp") and (not machine.has("store_counter") or _RETURNS.search(text)):
                pending[counter].append(now + _VMEM_LATENCY)
        else:
            repeats = 1 if text.startswith("v_s_") else passes
            cycles = next((repeats * cost for name, cost in _VALU_CYCLES.items() if re.match(name, text)), 1)
            now += interval * cycles
            totals.update(alu=1, valu=text.startswith("v_"), alu_cycles=weight * cycles)
        totals["latency"] += weight * (now - start)
    return dict(totals)


def _weights(program: Program) -> Iterator[int]:
    """For each instruction. A loop runs from a backward branch's target to the last branch that goes there."""
    placed = [(block.index, each) for block in program.blocks for each in block.instructions]
    targets = ((each.fields["target"], index) for index, each in placed if "branch" in each.spec.traits)
    loops = {target: index for target, index in targets if target <= index}
    steps = Counter(loops.keys())
    steps.subtract(end + 1 for end in loops.values())
    depths = list(accumulate(steps[block.index] for block in program.blocks))
    return (_LOOP_WEIGHTS[min(depths[index], len(_LOOP_WEIGHTS) - 1)] for index, _ in placed)
