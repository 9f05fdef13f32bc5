"""What to compile and how, as Hypothesis strategies; and the verdict on it."""

import shlex
from functools import partial

from attrs import field, frozen
from hypothesis import strategies as st

from ...api import shared_compiler
from ...machine.loading import load_machine
from ...nir.builder import ShaderBuilder
from ...nir.expression import expression_shader
from ...nir.reader import parse_shader
from ...options import Options
from ...support.errors import UnsupportedError
from ..checker import CheckOptions, check_compiler
from ..results import CheckResult, Verdict
from .builders import FragmentBuilder, ImageBuilder
from .graphics_rendering import FragmentRenderer, ImageRenderer
from .plans import Scope, Statement, plans, pressure_plans
from .rendering import PUSH_CONSTANTS, Renderer
from .trees import Slot, calls, value_sizes, walk

# None; keep f32 denormals; round f16 and f64 toward zero; flush them.
_FLOAT_CONTROLS = (0, 0, 0, 1 << 10, 1 << 18 | 1 << 20, 1 << 12 | 1 << 14)
_REGISTER_LIMITS = ((None, None), (None, None), (12, None), (None, 16), (8, 14), (24, 24))
_WORKGROUP_SIZES = (*[64, 64, 32, 128, 75] * 3, 520, 1024)  # 75, 520 and 1,000 leave the last wave partly filled
# A workgroup's size, and the user's limits. One or the other leaves few registers. Large ones are slow to emulate.
_TIGHT_LIMITS = (*[(64, 12, 24), (75, 8, 16), (32, 16, 20), (64, 28, 40)] * 3, (1024, None, None), (1000, None, None))
_IMAGE_LIMITS = ((None, None), (None, None), (20, None), (20, 28), (24, 32))  # a sample needs many at once
_LEVELS = (2, 2, 2, 1, 0)
_EFFORT = 0.1  # another case is worth more than another set of inputs


@frozen
class Case:
    target: str
    text: str = field(repr=False)  # an expression, or the NIR of a shader
    options: Options
    uniform: tuple[str, ...] = ()
    abi: str | None = field(default=None, repr=False)  # the text of the ABI file, if the shader needs one

    @property
    def is_expression(self) -> bool:
        return "\n" not in self.text

    def check(self) -> CheckResult:
        if self.is_expression:
            shader = expression_shader(self.text, self.target, self.uniform)
        else:
            shader = parse_shader(self.text, "generated.nir", self.target, self.abi)
        try:
            return check_compiler(
                shader, shared_compiler(self.options), CheckOptions(self.options.exact, effort=_EFFORT)
            )
        except UnsupportedError as refusal:
            # Each opcode by itself is known to compile, but only in the default float mode.
            verdict = Verdict.UNDECIDED if shader.float_controls else Verdict.DIFFERS
            return CheckResult(shader.file, self.target, verdict, (f"it is refused: {refusal.cause}",))

    def command(self, file: str) -> str:
        """The `egb check` that does the same, once a shader's text is in `file`."""
        options, words = self.options, ["egb", "check", *(["-e", self.text] if self.is_expression else [file])]
        given = {"--target": self.target, "--uniform": ",".join(self.uniform)}
        for flag, value in (given | {"--max-vgprs": options.max_vgprs, "--max-sgprs": options.max_sgprs}).items():
            words += [flag, str(value)] if value else []
        return shlex.join([*words, f"-O{options.level}", "--effort", str(_EFFORT)] + ["--exact"] * options.exact)


@st.composite
def expression_cases(draw: st.DrawFn, target: str, *, exact: bool = True) -> Case:
    size = draw(st.sampled_from((32, *value_sizes(target))))
    tree = draw(calls(target, size, draw(st.integers(1, 4)), 3))
    names = dict.fromkeys(str(each).partition("@")[0] for each in walk(tree) if isinstance(each, Slot))
    uniform = tuple(name for name in names if draw(st.booleans()))
    return Case(target, str(tree), Options(exact=exact, verify=True), uniform)


@st.composite
def shader_cases(draw: st.DrawFn, target: str, *, exact: bool = True, size: int = 3) -> Case:
    builder = draw(_builders(target, draw(st.sampled_from(_WORKGROUP_SIZES))))
    vgprs, sgprs = draw(st.sampled_from(_REGISTER_LIMITS))
    level = draw(st.sampled_from(_LEVELS))
    options = Options(level=level, exact=exact, verify=True, max_vgprs=vgprs, max_sgprs=sgprs)
    return _rendered(draw(plans(Scope(target), size)), builder, options)


@st.composite
def spill_cases(draw: st.DrawFn, target: str, *, exact: bool = True) -> Case:
    """Shaders with about as many live values as they may have registers."""
    workgroup_size, vgprs, sgprs = draw(st.sampled_from(_TIGHT_LIMITS))
    builder, level = draw(_builders(target, workgroup_size)), draw(st.sampled_from(_LEVELS))
    limit = load_machine(target, builder.wave_size).register_limits(workgroup_size).at_most(vgprs, sgprs)
    uniform = draw(st.sampled_from((False, False, False, True)))
    plan = draw(pressure_plans(Scope(target), limit.sgprs if uniform else limit.vgprs, uniform=uniform))
    return _rendered(plan, builder, Options(level=level, exact=exact, verify=True, max_vgprs=vgprs, max_sgprs=sgprs))


@st.composite
def image_cases(draw: st.DrawFn, target: str, *, exact: bool = True, size: int = 3, is_fragment: bool = False) -> Case:
    kind, invocations = (FragmentBuilder, 256) if is_fragment else (ImageBuilder, draw(st.sampled_from((64, 32, 75))))
    builder, scope = draw(_builders(target, invocations, kind)), Scope(target, True, is_fragment)
    vgprs, sgprs = draw(st.sampled_from(_IMAGE_LIMITS))
    if vgprs and draw(st.booleans()):
        plan = draw(pressure_plans(scope, vgprs, uniform=False))
    else:
        plan = draw(plans(scope, size))
    level = draw(st.sampled_from(_LEVELS))
    return _rendered(plan, builder, Options(level=level, exact=exact, verify=True, max_vgprs=vgprs, max_sgprs=sgprs))


fragment_cases = partial(image_cases, is_fragment=True)


def _builders(
    target: str, workgroup_size: int, kind: type[ShaderBuilder] = ShaderBuilder
) -> st.SearchStrategy[ShaderBuilder]:
    return st.builds(
        partial(kind, target, workgroup_size, push_constants=PUSH_CONSTANTS),
        wave_size=st.sampled_from(sorted(load_machine(target).chip.wave_sizes, reverse=True)),
        float_controls=st.sampled_from(_FLOAT_CONTROLS),
    )


def _rendered(plan: tuple[Statement, ...], builder: ShaderBuilder, options: Options) -> Case:
    if not isinstance(builder, ImageBuilder):
        Renderer(builder).run(plan)
        return Case(builder.target, builder.text(), options)
    (FragmentRenderer(builder) if isinstance(builder, FragmentBuilder) else ImageRenderer(builder)).run(plan)
    return Case(builder.target, builder.text(), options, abi=builder.abi())
