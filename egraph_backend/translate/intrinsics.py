"""Sends each intrinsic to its translation."""

from ..codegen.subgroup.lowering import SUBGROUP_INTRINSICS
from ..extract.places import Place, Use
from ..machine.specs import FENCE, KEEP
from ..nir.shader import Intrinsic
from . import atomics, memory, subgroups
from .prologue import Prologue
from .skeleton import Emission
from .values import Values

_WIDER_THAN_WORKGROUP = ("QUEUE_FAMILY", "DEVICE")


class Intrinsics:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._prologue = Prologue(values)
        self.write_prologue = self._prologue.write

    def translate(self, intrinsic: Intrinsic) -> None:
        values, name = self._values, intrinsic.name
        if "shared" in name:
            self._prologue.uses_lds = True
        if name in Prologue.INTRINSICS:
            self._prologue.load_argument(intrinsic)
        elif name in SUBGROUP_INTRINSICS:
            subgroups.translate_subgroup(values, intrinsic)
        elif name == "inverse_ballot":
            subgroups.translate_inverse_ballot(values, intrinsic)
        elif name in ("shared_append_amd", "shared_consume_amd"):
            atomics.translate_append(values, intrinsic)
        elif "atomic" in name:
            atomics.translate_atomic(values, self._prologue, intrinsic)
        elif name.startswith("load_"):
            memory.translate_load(values, self._prologue, intrinsic)
        elif name.startswith("store_"):
            memory.translate_store(values, self._prologue, intrinsic)
        elif name == "barrier":
            _barrier(values, intrinsic)
        elif name == "return_value":
            _return_value(values, intrinsic)
        else:
            raise values.unsupported(intrinsic, "this intrinsic is not supported")


def _barrier(values: Values, barrier: Intrinsic) -> None:
    """A wave sees its own accesses in order, so there is something to wait for only if other waves are meant."""
    has_other_waves = values.program.workgroup_size > values.machine.wave_size
    meets = barrier.indices.get("execution_scope") == "WORKGROUP" and has_other_waves
    scope, modes = barrier.indices.get("memory_scope"), barrier.flags("mem_modes")
    is_global = scope in _WIDER_THAN_WORKGROUP
    orders = bool(barrier.flags("mem_semantics") & {"ACQ", "REL"}) and (
        is_global or (scope == "WORKGROUP" and has_other_waves)
    )
    # Also where the waves share a cache that keeps their accesses in order. ACO waits there if they are FLAT, and
    # in Mesa 26 if a store to LDS announces them.
    waits_for_buffers = orders and bool(modes - {"shared"})
    lds = meets or (orders and "shared" in modes and has_other_waves)

    def emit(emission: Emission) -> None:
        emission.builder.emit(FENCE, lds=lds, vmem=waits_for_buffers, smem=waits_for_buffers)
        if meets:
            emission.builder.emit("s_barrier")

    values.step([], emit)


def _return_value(values: Values, intrinsic: Intrinsic) -> None:
    (term,) = values.read(intrinsic.sources[0])
    use = Use(term, Place.MASK if intrinsic.sources[0].value.size == 1 else Place.REGISTER)

    def emit(emission: Emission) -> None:
        emission.builder.emit(KEEP, [], [emission.source(use)])

    values.step([use], emit)
