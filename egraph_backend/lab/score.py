"""The measures of docs/results.md. They come from the code alone, by a simpler model than the scheduler's."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import accumulate, pairwise

from ..asm.assemble import Assembled
from ..machine.machine import Machine
from ..machine.program import Program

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
_CONTROL = re.compile(r"s_(wait|nop|c?branch|endpgm|barrier|setprio|dcache)|v_nop|buffer_(gl[01]_inv|wbinvl1)")
_MEMORY = re.compile(r"(t?buffer|global|flat|scratch|ds)_|s_(buffer_)?load")
# Relative to an ordinary VALU instruction; the first match counts. ACO prices the 64-bit multiply-add at 2. Here it
# costs what a 32-bit multiply does, so that no gain rests on that guess.
_SLOW_VALU = {
    r"v_\w*f64": 16,
    r"v_(mul_(lo|hi)_[iu]32|mad_[iu]64_|(rcp|rsq|sqrt|exp|log|sin|cos)_)": 4,
    r"v_\w*_[biu]64": 2,
}
_VMEM_LATENCY, _SMEM_LATENCY, _LDS_LATENCY = 320, 60, 20
_LOOP_WEIGHTS = (1, 8, 32, 64)  # by depth


def score(program: Program, assembled: Assembled, machine: Machine, vgprs: int) -> dict[str, int]:
    """For `latency`, one wave issues in layout order, and stalls at each wait until its loads are back."""
    is_simd16 = 32 not in machine.limits.wave_sizes  # a wave issues every fourth cycle, and all its lanes at once
    passes = 1 if is_simd16 else machine.wave_size // 32
    totals, now = Counter(dict.fromkeys(MEASURES, 0)), 0
    pending: dict[str, deque[int]] = {"vmcnt": deque(), "lgkmcnt": deque()}  # when each access is done
    for text, size, weight in _instructions(program, assembled):
        start, cycles = now, 0
        for counter, allowed in re.findall(r"(vmcnt|lgkmcnt)(?:\(| \w+, )(\w+)", text):
            while len(pending[counter]) > int(allowed, 0):
                now = max(now, pending[counter].popleft())
        if _CONTROL.match(text):
            totals["control"] += 1
        elif _MEMORY.match(text):
            cycles = 1
            totals.update(memory=1, bytes=size)
        elif not _HINT.match(text):
            is_vector = text.startswith("v_")
            cycles = passes * next((n for name, n in _SLOW_VALU.items() if re.match(name, text)), 1) if is_vector else 1
            totals.update(alu=1, valu=is_vector, alu_cycles=weight * cycles, bytes=size)
        now += cycles * (4 if is_simd16 else 1)
        if cycles and _MEMORY.match(text):
            if text.startswith(("s_", "ds_")):
                pending["lgkmcnt"].append(now + (_SMEM_LATENCY if text.startswith("s_") else _LDS_LATENCY))
            elif not machine.limits.store_counter or re.search("load|glc", text):
                pending["vmcnt"].append(now + _VMEM_LATENCY)
        totals["latency"] += weight * (now - start)
    waves = machine.vgpr_file.size // machine.vgpr_file.allocated(vgprs)
    return {**totals, "waves": min(waves, machine.limits.most_waves)}


def _instructions(program: Program, assembled: Assembled) -> Iterator[tuple[str, int, int]]:
    """The text, size and weight of each. A loop runs from a backward branch's target to the last branch to there."""
    placed = [(block.index, each) for block in program.blocks for each in block.instructions]
    targets = ((each.fields["target"], index) for index, each in placed if "branch" in each.spec.traits)
    loops = {target: index for target, index in targets if target <= index}
    steps = Counter(loops.keys())
    steps.subtract(end + 1 for end in loops.values())
    depths = list(accumulate(steps[block.index] for block in program.blocks))
    weights = {id(each): _LOOP_WEIGHTS[min(depths[index], len(_LOOP_WEIGHTS) - 1)] for index, each in placed}
    offsets = pairwise([*(offset for offset, _, _ in assembled.listing), assembled.code_size])
    for (_, text, instruction), (start, end) in zip(assembled.listing, offsets, strict=True):
        yield text, end - start, weights[id(instruction)]
