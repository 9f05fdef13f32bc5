"""What only a fragment shader does: it reads attributes, takes derivatives, and has helper lanes."""

from ..machine.locations import File, Part
from ..nir.shader import Alu, Intrinsic, Source, Value
from ..support.errors import UnsupportedError
from .context import Context
from .nodes import Attribute, Derivative, FlatInput, Interpolate, IsHelper, WholeQuadCopy
from .prologue import Prologue
from .uses import Place, Use

_ATTRIBUTES = 32


def translate_input(ctx: Context, prologue: Prologue, load: Intrinsic) -> None:
    result, roles = load.result, load.roles
    assert result
    prologue.keep_primitive_mask(load)
    _constant(ctx, load, "offset", 1)
    first, high = 4 * load.number("base") + load.number("component"), "high_16bits" in load.flags("io")
    channels = range(first, first + result.components * max(result.size // 32, 1))
    if channels.start < 0 or channels.stop > 4 * _ATTRIBUTES or (high and result.size != 16):
        raise UnsupportedError(f"`{load.name}` reads an attribute that there cannot be", ctx.shader.at(load.line))
    terms = []
    for channel in channels:
        if "barycentrics" in roles:
            target = ctx.temp(File.VGPR, result.size // 8)
            i, j = (Use(term, Place.VGPR) for term in ctx.read(roles["barycentrics"]))
            ctx.step(Interpolate(target, Attribute(*divmod(channel, 4)), i, j, high))
        else:
            target = ctx.temp(File.VGPR, 4)
            vertex = _constant(ctx, load, "vertex", 3) if "vertex" in roles else 0
            ctx.step(FlatInput(target, Attribute(*divmod(channel, 4)), vertex))
        term = ctx.leaf(target, uniform=False)
        is_in_word = 8 * target.size > result.size
        terms.append(ctx.op(f"unpack_32_2x16_split_{'xy'[high]}", term) if is_in_word else term)
    if result.size == 64:
        terms = [ctx.from_words(terms[at : at + 2]) for at in range(0, len(terms), 2)]
    ctx.terms[result] = terms


def translate_derivative(ctx: Context, derivative: Intrinsic) -> None:
    """The subtraction stays out of the e-graph. Fused with a product, it would give a constant a slope."""
    result, (source,) = derivative.result, derivative.sources
    assert result
    definition, is_negated = ctx.analysis.definitions[source.value], False
    if isinstance(definition, Alu) and definition.opcode == "fneg":
        (inner,) = definition.sources
        source, is_negated = Source(inner.value, tuple(inner.swizzle[index] for index in source.swizzle)), True
    terms, ignores_sign = ctx.read(source), _ignores_sign(ctx, result)
    is_pair = (result.size, result.components) == (16, 2) and ctx.machine.has("packed_math")
    differences = []
    for term in [ctx.op("pack_32_2x16_split", *terms)] if is_pair else terms:
        target = ctx.temp(File.VGPR, ctx.graph.sizes[term] // 8)
        ctx.step(Derivative([target], derivative, [[Use(term, Place.VGPR)]], is_pair, is_negated, ignores_sign))
        differences.append(ctx.leaf(target, uniform=not ctx.analysis.divergence.value(result)))
    if is_pair:
        differences = [ctx.op(f"unpack_32_2x16_split_{half}", differences[0]) for half in "xy"]
    ctx.terms[result] = differences


def translate_strict_coordinates(ctx: Context, copy: Intrinsic) -> None:
    assert copy.result
    terms, room = ctx.read(copy.sources[0]), copy.number("base")
    if room not in range(0, 16, 4):
        raise UnsupportedError(f"`{copy.name}` with base={room} is not supported", ctx.shader.at(copy.line))
    address = ctx.skeleton.new_temp(File.VGPR, room + 4 * len(terms), whole_wave=True)
    targets = [Part(address, at, 4) for at in range(room, address.size, 4)]
    ctx.step(WholeQuadCopy(targets, [Use(term, Place.INTO_VGPR) for term in terms]))
    ctx.strict_coordinates[copy.result] = address.whole
    ctx.terms[copy.result] = terms


def translate_is_helper(ctx: Context, intrinsic: Intrinsic) -> None:
    assert intrinsic.result
    if not ctx.analysis.may_have_helpers:
        ctx.terms[intrinsic.result] = [ctx.constant(0, 1)]
        return
    ctx.step(IsHelper(mask := ctx.temp(File.SGPR, ctx.machine.mask_size)))
    ctx.terms[intrinsic.result] = [ctx.leaf(mask, uniform=False, is_mask=True)]


def _constant(ctx: Context, load: Intrinsic, role: str, count: int) -> int:
    value = ctx.graph.value_of(ctx.read(load.roles[role])[0])
    if value is None or value >= count:
        wanted = "0" if count == 1 else f"a constant below {count}"
        raise UnsupportedError(f"the {role} of `{load.name}` must be {wanted}", ctx.shader.at(load.line))
    return value


def _ignores_sign(ctx: Context, value: Value) -> bool:
    def is_square(factors: tuple[Source, ...]) -> bool:
        return factors[0] == factors[1] and all(each.value is not value for each in factors[2:])

    return all(
        isinstance(user, Alu)
        and (user.opcode == "fabs" or (user.opcode in ("fmul", "ffma") and is_square(user.sources)))
        for user in ctx.analysis.users[value]
    )
