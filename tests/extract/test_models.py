import math
import pickle
import random
from dataclasses import dataclass

import pytest
from attrs import evolve

from egraph_backend import (
    Compiler,
    InputError,
    Options,
    compile_expression,
    compile_shader,
    load_shader,
    parse_expression,
)
from egraph_backend.check.checker import CheckOptions, check_compiler
from egraph_backend.check.results import Verdict
from egraph_backend.extract.costs import Candidate
from egraph_backend.extract.models import MODELS, cost_model
from egraph_backend.lang.library import shipped_library
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.support.files import TextFile
from tests.helpers.commands import egb, refusal

MULTIPLY = Candidate("v_mul_lo_u32", "valu", "vop3", 12, ("vgpr", "literal"), 1, 0, 2, 8, 8, 64, 1)


def first_instruction(cost):
    assembly = compile_expression("imul(a, 5)", "gfx900", options=Options(cost=cost)).assembly
    return next(line.split()[0] for line in assembly.splitlines() if line.startswith("\t"))


def weights(text):
    return cost_model(TextFile("w.toml", text), shipped_library())


@pytest.mark.parametrize(
    ("name", "changes", "instead_of"),
    [
        ("cycles", {"cycles": 2}, {"latency": 1}),
        ("size", {"size": 8}, {"cycles": 1}),
        ("latency", {"latency": 7}, {"cycles": 1, "size": 4}),
        ("registers", {"vgprs": 0, "sgprs": 2}, {"cycles": 1, "size": 4}),
    ],
)
def test_each_shipped_model_has_its_own_aim(name, changes, instead_of):
    assert MODELS[name].cost(evolve(MULTIPLY, **changes)) < MODELS[name].cost(evolve(MULTIPLY, **instead_of))


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("", 12.01),
        ("[weights]\ninstruction = 0\ncycle = 1\nloop = [1, 10]", 92),
        ("[weights]\ninstruction = 0\nbyte = 0\ncycle = 1\nloop = [3]\n[cycles]\n'v_mul_*' = 1", 6),
        ("[encodings]\nvop3 = 1\nsdwa = 50\n[operands]\nliteral = 2\nsgpr = 50", 15.01),
        ("[instructions]\n'v_*' = 7\n'v_mul_lo_u32' = 3\n's_*' = 1", 3),
    ],
)
def test_a_file_overrides_its_base(text, cost):
    assert weights(f"base = 'size'\n{text}").cost(MULTIPLY) == pytest.approx(cost)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[weights]\nbyte = -1", "w.toml:2: `weights.byte` must be a number from 0 to 10000, not -1"),
        ("[instructions]\n\nv_add_f32 = nan", "w.toml:3: `instructions.v_add_f32` must be a number from 0"),
        ("[instructions]\nv_add_f32 = '1'", 'must be a number, not "1"'),
        ("[instructions]\nv_ad_f32 = 1", "w.toml:2: `instructions.v_ad_f32` names no instruction; did you mean `v_"),
        ("[instructions]\nv_add_u32.clamp = 1", "put a name with a dot in quotes"),
        ("[cycles]\n'ds_*' = 1", "names no ALU instruction"),
        ("[weights]\nbytes = 1", "`weights.bytes` is unknown; did you mean `byte`?"),
        ("[weights]\nloop = []", "needs a number"),
        ("base = 'speed'", "w.toml:1: `base` must be one of vector, cycles, "),
        ("weights = 1", "must be a table"),
        ("version = 2", "only `version = 1` can be read"),
        ("", "w.toml: this file is empty"),
        ("\n[weights", "this is not TOML"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(InputError) as raised:
        weights(text)
    assert message in str(raised.value)


@pytest.mark.parametrize("cost", [-1, math.nan, math.inf, 1e300, None, "1"])
def test_a_bad_cost_is_refused_by_name(cost):
    with pytest.raises(InputError, match=r"the cost model `<lambda>` gives .* for `v_mul_lo_u32`"):
        first_instruction(lambda instruction: cost if instruction.name == "v_mul_lo_u32" else 1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def model(instruction):\n    return 1 / 0", "m.py:2: the cost model `m:model` failed on `"),
        ("x = 1\nimport nothing_such", "m.py:2: `m:model` cannot be loaded: ModuleNotFoundError"),
        ("\ndef model(", "m.py:2: `m:model` cannot be loaded: '(' was never closed"),
        ("other = 1", "has no attribute 'model'"),
        ("model = 1", "is no function, and has no method `cost`"),
    ],
)
def test_a_fault_in_a_users_file(tmp_path, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(source)
    assert message in refusal("compile", "-e", "iadd(a, b)", "--target", "gfx900", "--cost", "m:model")


def test_an_installed_module_and_an_unknown_name():
    arguments = "compile", "-e", "imul(a, 5)", "--target", "gfx900", "--cost"
    assert egb(*arguments, "egraph_backend.extract.costs:Weights").stdout == egb(*arguments, "cycles").stdout != ""
    assert refusal(*arguments, "cycle") == "egb: there is no cost model `cycle`; did you mean `cycles`?"


@dataclass
class Tunable:
    multiply: float

    def cost(self, instruction):
        return self.multiply if instruction.name == "v_mul_lo_u32" else 1


def test_an_object_may_be_unhashable_and_may_change():
    options = Options(cost=(model := Tunable(0.5)))
    assert hash(options) == hash(pickle.loads(pickle.dumps(options)))
    assert first_instruction(model) == "v_mul_lo_u32"
    model.multiply = 9
    assert first_instruction(model) != "v_mul_lo_u32"


def test_what_a_model_sees():
    b = ShaderBuilder("gfx1030", wave_size=32)
    value = b.variable(b.local_index())
    with b.loop():
        b.assign(value, b.alu("imul", value, 0x12345679))
        with b.if_(b.alu("ult", value, 99)):
            b.break_()
    b.store(0, 0, value)
    seen = []
    Compiler(Options(cost=lambda instruction: seen.append(instruction) or 1)).compile(b.shader())
    multiplies = [each for each in seen if each.name == "v_mul_lo_u32" and "literal" in each.operands]
    assert {(each.encoding, each.size, each.wave_size, each.loop_depth, each.vgprs) for each in multiplies} == {
        ("vop3", 12, 32, 1, 1)
    }


def test_a_price_does_not_depend_on_what_was_compiled_before():
    shaders = [parse_expression(f"iadd(a, {k})", "gfx900", uniform="a") for k in ("0x1234", "0x12345678", "0x8000")]
    shaders += [parse_expression(k, "gfx900") for k in ("iand(a, 0x80000000)", "iand(a, 0x12345678)")]

    def prices(order):
        compiler = Compiler()
        return [compiler.stages(shader).chosen.problem.classes for shader in order]

    assert prices(shaders) == prices(shaders[::-1])[::-1]


@dataclass
class RandomCosts:
    seed: str

    def cost(self, instruction):
        rng = random.Random(f"{self.seed} {instruction.name} {instruction.encoding} {instruction.operands}")
        return 0 if rng.random() < 0.15 else 10 ** rng.uniform(-1, 2)


EXPRESSIONS = (
    "iadd(imul(ubfe(a, 8, 8), ibfe(b, 16, 16)), ineg(c))",
    "usub_sat(a@64, iadd(b, u2u64(c@32)))",
    "bcsel(iand(ult(a, b), ine(b, c)), iadd_sat(a, c), udiv(b, 7))",
    "i2i32(iadd_sat(u2u16(ushr(a@32, 16)), imul(b@16, c)))",
    "fsat(fmul(fadd(fneg(a), fabs(b)), fmax(c, 2.0)))",
)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_random_costs_change_the_code_but_not_its_results(target):
    rng = random.Random(target)
    shaders = [
        parse_expression(each, target, uniform=rng.choice(("", "b", "a,b,c"))) for each in rng.sample(EXPRESSIONS, 2)
    ]
    compiler = Compiler(Options(cost=RandomCosts(target), exact=True, verify=True))
    for shader in shaders:
        result = check_compiler(shader, compiler, CheckOptions(exact=True))
        assert result.verdict is Verdict.AGREES, result
    assert any(
        compile_shader(each, options=Options(exact=True)).code != compiler.compile(each).code for each in shaders
    )


@pytest.mark.parametrize("name", ["bytes", "boolean_phis"])
@pytest.mark.slow
def test_random_costs_on_whole_shaders(shared, name):
    shader = load_shader(shared / f"cases/launches/{name}/{random.Random(name).choice(MAIN_TARGETS[2:])}.nir")
    compiler = Compiler(Options(cost=RandomCosts(name), exact=True, verify=True))
    result = check_compiler(shader, compiler, CheckOptions(exact=True))
    assert result.verdict is Verdict.AGREES, result


def test_parameters_change_weights_and_reach_a_users_model(tmp_path):
    def first(*arguments):
        done = egb("compile", "-e", "imul(a, 5)", "--target", "gfx900", *arguments)
        return next(line.split()[0] for line in done.stdout.splitlines() if line.startswith("\t"))

    (model := tmp_path / "model.py").write_text(
        "def function(each, cheap='v_lshl'): return 1 + (not each.name.startswith(cheap))\n"
        "class Class:\n"
        "    def __init__(self, cheap='v_lshl'): self.cheap = cheap\n"
        "    def cost(self, each): return function(each, self.cheap)\n"
    )
    for name in ("function", "Class"):
        assert first("--cost", f"{model}:{name}") == "v_lshl_add_u32"
        assert first("--cost", f"{model}:{name}", "--cost-param", "cheap=v_mul") == "v_mul_lo_u32"
        assert "colour" in refusal(
            "compile", "-e", "a", "--target", "gfx900", "--cost", f"{model}:{name}", "--cost-param", "colour=1"
        )
    changed = cost_model("cycles", shipped_library(), {"byte": 1, "loop": (2, 3)})
    assert changed == evolve(MODELS["cycles"], byte=1, loop=(2, 3))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--cost-param=bytes=1", "did you mean `byte`"),
        ("--cost-param=byte=-1", "from 0 to 10000"),
        ("--cost-param=byte=nan", "from 0 to 10000"),
        ("--budget=round=1", "did you mean `rounds`"),
        ("--budget=rounds=1.5", "an integer from 0 to 32"),
    ],
)
def test_bad_parameters_are_refused(flag, message):
    assert message in refusal("compile", "-e", "a", "--target", "gfx900", flag)
