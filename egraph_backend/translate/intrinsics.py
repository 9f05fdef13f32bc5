"""Sends each intrinsic to its translation."""

from ..extract.places import Place, Use
from ..machine.locations import File
from ..machine.memory_model import Scope, Space
from ..nir.shader import Intrinsic
from . import memory, subgroups
from .nodes import Append, Barrier, Keep
from .prologue import Prologue
from .values import Values

_SCOPES = {"WORKGROUP": Scope.WORKGROUP, "QUEUE_FAMILY": Scope.DEVICE, "DEVICE": Scope.DEVICE}


def translate_intrinsic(values: Values, prologue: Prologue, intrinsic: Intrinsic) -> None:
    name = intrinsic.name
    if name in Prologue.INTRINSICS:
        prologue.load_argument(intrinsic)
    elif name == "inverse_ballot":
        subgroups.translate_inverse_ballot(values, intrinsic)
    elif name in ("shared_append_amd", "shared_consume_amd"):
        _append(values, intrinsic)
    elif "atomic" in name:
        memory.translate_atomic(values, prologue, intrinsic)
    elif name.startswith("load_"):
        memory.translate_load(values, prologue, intrinsic)
    elif name.startswith("store_"):
        memory.translate_store(values, prologue, intrinsic)
    elif name == "barrier":
        values.step(_barrier(intrinsic))
    elif name == "return_value":
        (source,) = intrinsic.sources
        values.step(Keep([Use(values.read(source)[0], Place.MASK if source.value.size == 1 else Place.REGISTER)]))
    else:
        subgroups.translate_subgroup(values, intrinsic)


def _append(values: Values, intrinsic: Intrinsic) -> None:
    assert intrinsic.result
    count = values.temp(File.SGPR, 4)
    values.step(Append(count, intrinsic.number("base"), intrinsic.name == "shared_consume_amd"))
    values.terms[intrinsic.result] = [values.leaf(count, uniform=True)]


def _barrier(barrier: Intrinsic) -> Barrier:
    execution, scope = (
        _SCOPES.get(str(barrier.indices.get(each)), Scope.WAVE) for each in ("execution_scope", "memory_scope")
    )
    modes = barrier.flags("mem_modes") if barrier.flags("mem_semantics") & {"ACQ", "REL"} else ()
    return Barrier(execution, scope, frozenset(Space.LDS if mode == "shared" else Space.GLOBAL for mode in modes))
