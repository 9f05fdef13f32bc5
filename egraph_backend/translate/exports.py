"""What a vertex or a fragment shader hands on: exports, and the message that makes room for them."""

from ..nir.shader import Intrinsic, Source
from ..nir.stages import Stage
from ..support.errors import UnsupportedError
from .context import Context
from .nodes import AllocateExports, DualSourceExport, Export
from .skeleton import Step
from .uses import Place, Use

_COMPRESSED, _DONE, _VALID_MASK = 1, 2, 4
_GS_ALLOC_REQ = 9
_TARGETS = 64


def translate_export(ctx: Context, export: Intrinsic) -> None:
    """Exports keep their order, so NIR's flags are on the right ones."""
    mask, flags, target = export.number("wrmask"), export.number("flags"), export.number("base")
    has_compression = ctx.machine.has("compressed_exports")
    if "second" in export.roles:
        _require(ctx, export, not has_compression, f"is not for {ctx.machine.name}")
        ctx.step(DualSourceExport(*(_channels(ctx, export, source, mask or 15) for source in export.sources)))
        return
    _require(ctx, export, 0 <= target < _TARGETS, f"has no target {target}")
    if compressed := bool(flags & _COMPRESSED):
        _require(ctx, export, has_compression, f"cannot be compressed on {ctx.machine.name}")
        mask = bool(mask & 3) | bool(mask & 12) << 1
    channels = _channels(ctx, export, export.sources[0], mask)
    ctx.step(Export(target, channels, compressed, bool(flags & _DONE), bool(flags & _VALID_MASK)))
    if ctx.shader.stage is Stage.FRAGMENT:
        _gather(ctx.region.steps)


def translate_message(ctx: Context, message: Intrinsic) -> None:
    number = message.number("base")
    _require(ctx, message, number == _GS_ALLOC_REQ and ctx.shader.abi.is_ngg, f"with base={number} is not supported")
    ctx.step(AllocateExports(Use(ctx.first_lane(ctx.read(message.sources[0])[0]), Place.INTO_SGPR)))


def _gather(steps: list[Step]) -> None:
    """The exports just before the last step join it. Code between them would wait to reuse their registers."""
    for index in reversed(range(len(steps) - 1)):
        if not isinstance(steps[index].node, Export):
            return
        steps[index] = steps[index]._replace(position=steps[-1].position)


def _channels(ctx: Context, export: Intrinsic, source: Source, mask: int) -> list[Use | None]:
    """A channel that is sent but undefined takes the register of another."""
    given = [*ctx.components(source), None, None, None][:4]
    _require(ctx, export, source.value.size == 32 or not mask, "takes 32-bit channels")
    anything = next((term for index, term in enumerate(given) if term is not None and mask >> index & 1), None)
    terms = [(ctx.constant(0) if anything is None else anything) if term is None else term for term in given]
    return [Use(term, Place.VGPR) if mask >> index & 1 else None for index, term in enumerate(terms)]


def _require(ctx: Context, intrinsic: Intrinsic, holds: bool, complaint: str) -> None:
    if not holds:
        raise UnsupportedError(f"`{intrinsic.name}` {complaint}", ctx.shader.at(intrinsic.line))
