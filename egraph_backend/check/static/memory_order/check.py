"""The two rules: coherent accesses get past the caches, and what a fence orders has finished in time."""

from collections.abc import Iterator, Sequence
from itertools import groupby, product, takewhile
from typing import Literal

from ....emulate.cfg import BasicBlock, Cfg, Decoded, decode_cfg
from ....emulate.counters import LARGEST_COUNT, Queue, wait_limits
from ....machine.loading import load_machine
from ....nir.shader import Loop, Shader
from ..findings import Finding, Kind
from ..paths import entry_states, search_back
from .accesses import MachineAccess, NirAccess, Stream, machine_accesses, nir_accesses
from .fences import Fences
from .matching import Candidates, Pairing, match, total

# For each access that may be unfinished, the fewest that its queue can have taken since.
_InFlight = dict[tuple[MachineAccess, Queue], int]


def check_memory_order(shader: Shader, code: bytes) -> list[Finding]:
    wanted = list(nir_accesses(shader))
    fences = Fences(shader, wanted)
    if not fences.matter and not any(each.coherent for each in wanted):
        return []
    cfg = decode_cfg(code, load_machine(shader.abi.target, shader.abi.wave_size))
    checker = _Checker(shader, cfg, fences)
    pairings = [
        Pairing(
            [each for each in checker.accesses.values() if each.stream == stream],
            [each for each in wanted if each.stream == stream],
        )
        for stream in dict.fromkeys(each.stream for each in wanted)
    ]
    findings = [*checker.missing_bits(pairings), *(checker.missing_waits(pairings) if fences.matter else ())]
    return sorted(findings, key=lambda finding: finding.offset)


class _Checker:
    def __init__(self, shader: Shader, cfg: Cfg, fences: Fences) -> None:
        self._body, self._listing, self._fences = shader.body, cfg, fences
        self._facts = cfg.machine.chip.checked
        self.accesses = {each.decoded.offset: each for each in machine_accesses(cfg)}
        self._in_flight: dict[int, _InFlight] = {}  # before each instruction
        for offset, state in entry_states(cfg, _InFlight(), self._leave, _join).items():
            for each in cfg.blocks[offset].code:
                self._in_flight[each.offset], state = state, self._after(each, state)

    def missing_bits(self, pairings: list[Pairing]) -> Iterator[Finding]:
        """Counts bytes, in each stretch of straight-line code and then in all, which no order of accesses changes."""
        candidates = match(pairings, self._body)
        always_run = list(takewhile(lambda node: not isinstance(node, Loop), self._body))
        for made, wanted in pairings:
            bits, coherent = self._bits(wanted[0].stream), [each for each in wanted if each.coherent]
            if not (bits and coherent):
                continue
            bare = {each for each in made if not (_has_bits(each, bits) or self._follows_invalidation(each))}
            surely = {each for each in made if all(other.coherent for other in candidates[each])}
            none_is_dead = total(made) >= total([each for each in wanted if not each.scalar])
            live = [each for each in coherent if none_is_dead or each.block in always_run]
            stretches = [(run, total([each for each in run if each in surely])) for run in _runs(made)]
            for accesses, needed in [*stretches, (made, total(live))]:
                if total([each for each in accesses if each not in bare]) < needed:
                    suspects = [(each, source) for each in accesses if each in bare for source in candidates[each]]
                    yield _not_coherent([pair for pair in suspects if pair[1].coherent], coherent, bits)
                    break

    def _bits(self, stream: Stream) -> Sequence[str]:
        return () if stream.space == "lds" else self._facts.device_scope.get(stream.kind, ())

    def _follows_invalidation(self, load: MachineAccess) -> bool:
        """LLVM's way: each cache is emptied after whatever may have told this wave that there is new data."""

        def synchronizes(access: MachineAccess) -> bool:
            return access.stream.kind in ("atomic", "barrier") or _has_bits(access, ["glc"])

        def is_stale_after(each: Decoded, caches: frozenset[str]) -> frozenset[str] | Literal[True] | None:
            cache = self._facts.invalidates.get(each.name)
            reads = (access for access, _ in self._in_flight[each.offset] if access.decoded.footprint.writes)
            if cache and not any(map(synchronizes, reads)):
                return caches - {cache} or None
            access = self.accesses.get(each.offset)
            return True if access is load or not each.offset or (access and synchronizes(access)) else caches

        caches = frozenset(self._facts.invalidates.values())
        if load.stream.kind != "load" or load.decoded.name.startswith("s_") or not load.decoded.offset:
            return False
        return not search_back(self._listing, load.decoded, caches, is_stale_after)

    def missing_waits(self, pairings: list[Pairing]) -> Iterator[Finding]:
        candidates = self._candidates(pairings)
        for later in candidates:
            for (earlier, queue), younger in self._in_flight[later.decoded.offset].items():
                if pair := self._ordered_pair(earlier, later, candidates):
                    cause = (
                        f"{later.decoded.instruction.spec.mnemonic} follows {earlier.decoded}, and a fence orders lines"
                        f" {pair[0].intrinsic.line} and {pair[1].intrinsic.line}; it needs {queue.wait_for(younger)}"
                    )
                    yield Finding(Kind.UNFINISHED_AT_FENCE, later.decoded.offset, cause)
                    break

    def _candidates(self, pairings: list[Pairing]) -> Candidates:
        """Where just the coherent accesses have the bits, those tell them from the others."""
        parts = []
        for made, wanted in pairings:
            bits = self._bits(wanted[0].stream)
            marked = Pairing(
                [each for each in made if _has_bits(each, bits)], [each for each in wanted if each.coherent]
            )
            plain = Pairing(
                [each for each in made if not _has_bits(each, bits)], [each for each in wanted if not each.coherent]
            )
            parts += [marked, plain] if bits and total(marked.made) == total(marked.wanted) else [Pairing(made, wanted)]
        candidates = match(parts, self._body)
        for run in (run for part in parts for run in _runs(part.made)):
            everything = list(dict.fromkeys(each for access in run for each in candidates[access]))
            if any(not each.mode and each.stream.kind == "load" for each in everything):  # it may have passed fences
                candidates |= dict.fromkeys(run, everything)
        return candidates

    def _ordered_pair(
        self, earlier: MachineAccess, later: MachineAccess, candidates: Candidates
    ) -> tuple[NirAccess, NirAccess] | None:
        """One reading of the two, if a fence orders them in all."""
        is_same_pass = earlier.run == later.run and earlier.decoded.offset < later.decoded.offset
        pair = None
        for first, second in product(candidates.get(earlier, ()), candidates[later]):
            has_moved = is_same_pass and second.intrinsic.line < first.intrinsic.line
            pair, access = ((second, first), later) if has_moved else ((first, second), earlier)
            shares_cache = self._facts.workgroup_shares_cache and not access.decoded.name.startswith(("flat_", "ds_"))
            if (is_same_pass and first is second) or not self._fences.order(*pair, shares_cache=shares_cache):
                return None
        return pair

    def _leave(self, block: BasicBlock, state: _InFlight) -> Iterator[tuple[int, _InFlight]]:
        for each in block.code:
            state = self._after(each, state)
        return ((successor, state) for successor in block.successors)

    def _after(self, each: Decoded, state: _InFlight) -> _InFlight:
        limits, queues = wait_limits(each.instruction, self._listing.machine), each.footprint.queues
        if not (limits or queues):
            return state
        state = {
            (access, queue): min(younger + (queue in queues), LARGEST_COUNT)
            for (access, queue), younger in state.items()
            if queue.counter not in limits or not queue.has_finished(younger, limits[queue.counter])
        }
        # A FLAT access that goes to memory is covered by its first counter.
        return state | {(self.accesses[each.offset], queues[0]): 0} if each.offset in self.accesses else state


def _join(first: _InFlight, second: _InFlight) -> _InFlight:
    return first | {key: min(younger, first.get(key, younger)) for key, younger in second.items()}


def _runs(accesses: list[MachineAccess]) -> Iterator[list[MachineAccess]]:
    return (list(run) for _, run in groupby(accesses, lambda each: each.run))


def _has_bits(access: MachineAccess, bits: Sequence[str]) -> bool:
    return all(access.decoded.instruction.fields.get(bit) for bit in bits)


def _not_coherent(
    suspects: list[tuple[MachineAccess, NirAccess]], coherent: list[NirAccess], bits: Sequence[str]
) -> Finding:
    """There is no suspect if the load went through the scalar cache."""
    offset, source = (suspects[0][0].decoded.offset, suspects[0][1]) if suspects else (0, coherent[0])
    cause = f"the {source.stream.kind} of line {source.intrinsic.line}, or one like it, needs {' '.join(bits)}"
    return Finding(Kind.NOT_COHERENT, offset, cause)
