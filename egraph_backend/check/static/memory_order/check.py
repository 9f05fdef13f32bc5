"""The two rules: coherent accesses get past the caches, and what a fence orders has finished in time."""

from collections.abc import Iterator, Sequence
from itertools import groupby, product, takewhile
from typing import Literal

from ....emulate.cfg import Cfg, Decoded, decode_cfg
from ....emulate.counters import LARGEST_COUNT, Queue, wait_limits
from ....machine.loading import load_machine
from ....machine.specs import Unit
from ....nir.shader import Loop, Shader
from ..findings import Finding, Kind
from ..paths import forward_dataflow, search_back
from .accesses import MachineAccess, NirAccess, Stream, machine_accesses, nir_accesses
from .fences import Fences
from .matching import Candidates, Pairing, match, total

_LEAST = {"scope:SCOPE_DEV": ("scope", 2)}  # a wider scope will do
# For each access that may be unfinished, the fewest that its queue can have taken since.
_InFlight = dict[tuple[MachineAccess, Queue], int]


def check_memory_order(shader: Shader, code: bytes) -> list[Finding]:
    in_nir = list(nir_accesses(shader))
    fences = Fences(shader, in_nir)
    if not fences.need_checking and not any(each.coherent for each in in_nir):
        return []
    cfg = decode_cfg(code, load_machine(shader.abi.target, shader.abi.wave_size))
    checker = _Checker(shader, cfg, fences)
    everything = Pairing(list(checker.accesses.values()), in_nir)
    pairings = [everything.of_stream(stream) for stream in dict.fromkeys(each.stream for each in in_nir)]
    findings = [*checker.missing_bits(pairings), *(checker.missing_waits(pairings) if fences.need_checking else ())]
    return sorted(findings, key=lambda finding: finding.offset)


class _Checker:
    def __init__(self, shader: Shader, cfg: Cfg, fences: Fences) -> None:
        self._body, self._listing, self._fences = shader.body, cfg, fences
        self._facts = cfg.machine.chip.checked
        self._cu_mode = shader.abi.cu_mode
        self.accesses = {each.decoded.offset: each for each in machine_accesses(cfg)}
        states = forward_dataflow(cfg, _InFlight(), self._after, _join)
        self._in_flight = {each.offset: state for each, state in states}  # before each instruction

    def missing_bits(self, pairings: list[Pairing]) -> Iterator[Finding]:
        """Counts bytes, in each stretch of straight-line code and then in all, which no order of accesses changes."""
        candidates = match(pairings, self._body)
        always_run = list(takewhile(lambda node: not isinstance(node, Loop), self._body))
        for in_code, in_nir in pairings:
            bits, coherent = self._bits(in_nir[0].stream), [each for each in in_nir if each.coherent]
            if not (bits and coherent):
                continue
            bare = {each for each in in_code if not (_has_bits(each, bits) or self._follows_invalidation(each))}
            surely = {each for each in in_code if all(other.coherent for other in candidates[each])}
            none_is_dead = total(in_code) >= total([each for each in in_nir if not each.scalar])
            live = [each for each in coherent if none_is_dead or each.block in always_run]
            stretches = [(run, total([each for each in run if each in surely])) for run in _runs(in_code)]
            for accesses, needed in [*stretches, (in_code, total(live))]:
                if total([each for each in accesses if each not in bare]) < needed:
                    suspects = [(each, source) for each in accesses if each in bare for source in candidates[each]]
                    yield _not_coherent([pair for pair in suspects if pair[1].coherent], coherent, bits)
                    break

    def _bits(self, stream: Stream) -> Sequence[str]:
        return () if stream.space == "lds" else self._facts.device_scope.get(stream.kind, ())

    def _follows_invalidation(self, load: MachineAccess) -> bool:
        """LLVM's way: each cache is emptied after whatever may have told this wave that there is new data."""

        def synchronizes(access: MachineAccess) -> bool:
            return access.stream.kind in ("atomic", "barrier") or _has_bits(
                access, self._facts.device_scope["load"][:1]
            )

        def is_stale_after(each: Decoded, caches: frozenset[str]) -> frozenset[str] | Literal[True] | None:
            cache = self._facts.invalidates.get(each.name)
            reads = (access for access, _ in self._in_flight[each.offset] if access.decoded.writes)
            reaches = _sets(each, self._facts.device_scope.get("invalidate", ()))
            if cache and reaches and not any(map(synchronizes, reads)):
                return caches - {cache} or None
            access = self.accesses.get(each.offset)
            return True if access is load or not each.offset or (access and synchronizes(access)) else caches

        caches = frozenset(self._facts.invalidates.values())
        if load.stream.kind != "load" or load.decoded.spec.unit is Unit.SMEM or not load.decoded.offset:
            return False
        return not search_back(self._listing, load.decoded, caches, is_stale_after)

    def missing_waits(self, pairings: list[Pairing]) -> Iterator[Finding]:
        candidates = self._candidates(pairings)
        for later in candidates:
            for (earlier, queue), younger in self._in_flight[later.decoded.offset].items():
                if pair := self._ordered_pair(earlier, later, candidates):
                    cause = (
                        f"{later.decoded.spec.mnemonic} follows {earlier.decoded}, and a fence orders lines"
                        f" {pair[0].intrinsic.line} and {pair[1].intrinsic.line}; it needs {queue.wait_for(younger)}"
                    )
                    yield Finding(Kind.UNFINISHED_AT_FENCE, later.decoded.offset, cause)
                    break

    def _candidates(self, pairings: list[Pairing]) -> Candidates:
        """Where just the coherent accesses have the bits, those tell them from the others."""
        parts = []
        for in_code, in_nir in pairings:
            bits = self._bits(in_nir[0].stream)
            flagged = [each for each in in_code if _has_bits(each, bits)]
            bare = [each for each in in_code if not _has_bits(each, bits)]
            marked = Pairing(flagged, [each for each in in_nir if each.coherent])
            plain = Pairing(bare, [each for each in in_nir if not each.coherent])
            parts += (
                [marked, plain]
                if bits and total(marked.in_code) == total(marked.in_nir)
                else [Pairing(in_code, in_nir)]
            )
        candidates = match(parts, self._body)
        for run in (run for part in parts for run in _runs(part.in_code)):
            everything = list(dict.fromkeys(each for access in run for each in candidates[access]))
            if any(not each.mode and each.stream.kind == "load" for each in everything):  # it may have passed fences
                candidates |= dict.fromkeys(run, everything)
        return candidates

    def _ordered_pair(
        self, earlier: MachineAccess, later: MachineAccess, candidates: Candidates
    ) -> tuple[NirAccess, NirAccess] | None:
        """One pair of NIR accesses that the two can stand for, if a fence orders every such pair."""
        is_same_pass = earlier.run == later.run and earlier.decoded.offset < later.decoded.offset
        pair = None
        for first, second in product(candidates.get(earlier, ()), candidates[later]):
            has_moved = is_same_pass and second.intrinsic.line < first.intrinsic.line
            pair, access = ((second, first), later) if has_moved else ((first, second), earlier)
            may_use_lds = access.decoded.spec.unit is Unit.LDS or "flat" in access.decoded.spec.traits
            shares_cache = (self._facts.workgroup_shares_cache or self._cu_mode) and not may_use_lds
            # On one CU of a WGP, a barrier also keeps LDS accesses in order (Mesa 26's aco_insert_waitcnt.cpp).
            shares_cache |= self._cu_mode and pair[0].stream.space == "lds" and pair[1].stream.kind == "barrier"
            if (is_same_pass and first is second) or not self._fences.order(*pair, shares_cache=shares_cache):
                return None
        return pair

    def _after(self, each: Decoded, state: _InFlight) -> _InFlight:
        limits, queues = wait_limits(each.instruction, self._listing.machine), each.queues
        if not (limits or queues):
            return state
        state = {
            (access, queue): min(younger + (queue in queues), LARGEST_COUNT)
            for (access, queue), younger in state.items()
            if not queue.has_finished(younger, limits)
        }
        # A FLAT access that goes to memory is covered by its first counter.
        return state | {(self.accesses[each.offset], queues[0]): 0} if each.offset in self.accesses else state


def _join(first: _InFlight, second: _InFlight) -> _InFlight:
    return first | {key: min(younger, first.get(key, younger)) for key, younger in second.items()}


def _runs(accesses: list[MachineAccess]) -> Iterator[list[MachineAccess]]:
    return (list(run) for _, run in groupby(accesses, lambda each: each.run))


def _has_bits(access: MachineAccess, bits: Sequence[str]) -> bool:
    return _sets(access.decoded, bits)


def _sets(each: Decoded, bits: Sequence[str]) -> bool:
    least = (_LEAST.get(bit, (bit, 1)) for bit in bits)
    return all(each.instruction.fields.get(name, 0) >= value for name, value in least)


def _not_coherent(
    suspects: list[tuple[MachineAccess, NirAccess]], coherent: list[NirAccess], bits: Sequence[str]
) -> Finding:
    """There is no suspect if the load went through the scalar cache."""
    offset, source = (suspects[0][0].decoded.offset, suspects[0][1]) if suspects else (0, coherent[0])
    cause = f"the {source.stream.kind} of line {source.intrinsic.line}, or one like it, needs {' '.join(bits)}"
    return Finding(Kind.NOT_COHERENT, offset, cause)
