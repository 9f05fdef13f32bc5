import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from egraph_backend.tools.explain import explanation_html
from tests.helpers.commands import EXAMPLES, copy_example, egb, refusal

SCALE = EXAMPLES / "scale.nir"
MARKUP = "<img src=x onerror=alert(1)>&amp;\"'"


def explained(*arguments):
    done = egb("explain", *arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def reasons(expression, *arguments):
    """By mnemonic, for the instructions that came out of the e-graph."""
    report = explained("-e", expression, "--target", "gfx1030", "--lost", 99, *arguments)
    found = ((each["text"].split()[0], each["reasons"][0]) for each in report["instructions"])
    return {
        name: reason | {"nir": [report["nir"][str(n)] for n in reason["lines"]]}
        for name, reason in found
        if "cost" in reason
    }


def test_an_instruction_has_all_the_lines_that_it_covers():
    reason = reasons("iadd(ishl(a, 3), b)")["v_lshl_add_u32"]
    assert reason["nir"] == ["32 %3 = ishl a, %2", "32 %4 = iadd %3, b"]
    assert (reason["text"], reason["rules"]) == ("v_lshl_add_u32(a, 3, b)", ["v-shift-add"])


@pytest.mark.parametrize(
    ("expression", "mnemonic", "rules"),
    [
        ("iadd(imul(a, 8), b)", "v_lshl_add_u32", {"v-shift-add", "times-power"}),
        ("ixor(inot(inot(a)), b)", "v_xor_b32_e32", {"v-xor", "not-not"}),
        ("fsat(fadd(fmul(fneg(a), b), c))", "v_fma_f32", {"result-clamp", "contract", "v-ffma", "operand-neg"}),
    ],
)
def test_it_names_the_rewrites_and_modifiers_behind_an_instruction(expression, mnemonic, rules):
    assert set(reasons(expression)[mnemonic]["rules"]) == rules


def test_an_alternative_costs_what_the_compiler_pays_when_it_must_take_it():
    def cost(*arguments):
        done = egb("compile", "-e", "ior(ior(a, b), c)", "--target", "gfx1030", "--json", *arguments)
        return json.loads(done.stdout)["predicted_cost"]

    closest = reasons("ior(ior(a, b), c)")["v_or3_b32"]["alternatives"][0]
    assert closest["text"].count("v_or_b32") == 2
    assert closest["extra"] == pytest.approx(cost("--without", "v-or3") - cost())
    assert closest["extra"] > 0


def test_an_operand_that_is_computed_anyway_adds_nothing_to_an_alternative():
    reason = reasons("imin(ior(ior(a, b), c), ior(a, b))")["v_or_b32_e32"]
    (fused,) = (each for each in reason["alternatives"] if each["rule"] == "v-or3")
    assert fused["extra"] == pytest.approx(fused["cost"] - reason["cost"])


@pytest.mark.parametrize("target", ["gfx803", "gfx1100"])
def test_every_instruction_of_the_compile_is_there(target):
    arguments = "-e", "udiv(iadd(a@64, b), 7)", "--target", target
    assembly = [line.strip() for line in egb("compile", *arguments).stdout.splitlines() if line.startswith("\t")]
    report = explained(*arguments)
    assert [each["text"] for each in report["instructions"]] == assembly
    for each in report["instructions"]:
        assert each["reasons"][0]["rules"] or not each["text"].startswith(("v_mul", "v_add", "v_mad")), each


def test_lines_are_those_of_the_file():
    report, lines = explained(SCALE), SCALE.read_text().splitlines()
    assert all(lines[int(number) - 1].strip() == text for number, text in report["nir"].items())
    (store,) = (each["reasons"][0] for each in report["instructions"] if each["text"].startswith("buffer_store"))
    assert any("@store_ssbo" in report["nir"][str(line)] for line in store["lines"])


def test_it_can_be_narrowed_to_a_rule_or_a_line():
    shown = explained(SCALE, "--rule", "select-on-excess")["instructions"]
    assert [each["text"].endswith("clamp") for each in shown] == [True] * 4
    assert explained(SCALE, "--line", shown[2]["reasons"][0]["lines"][0])["instructions"] == [shown[2]]


def test_bad_input_is_refused(tmp_path, monkeypatch):
    assert "did you mean `v-umin`" in refusal("explain", SCALE, "--rule", "v-umim")
    assert "not on 999" in refusal("explain", SCALE, "--line", 999)
    assert "must end in .html" in refusal("explain", SCALE, "--html", tmp_path / "page.nir")
    monkeypatch.setattr(explanation_html, "MOST_TERMS", 10)
    assert "a page can show 10" in refusal("explain", SCALE, "--html", tmp_path / "page.html")
    assert not list(tmp_path.iterdir())


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, **dict(attrs)})

    def handle_data(self, data):
        self.text += data

    def having(self, style):
        return [each.get("data-is") for each in self.elements if style in each.get("class", "").split()]


def test_a_page_fetches_nothing_and_keeps_text_as_text(tmp_path):
    shader = copy_example(tmp_path, MARKUP)
    shader.write_text(shader.read_text().replace("// preds: b0\n", f"// </script>{MARKUP}\n"))
    assert egb("explain", shader, "--html", tmp_path / "page.html").exit_code == 0
    made = Page((tmp_path / "page.html").read_text())
    assert made.text.count(MARKUP) == 3  # the title, the heading and the line
    assert [each["tag"] for each in made.elements if each["tag"] in ("img", "script", "link")] == ["script"]
    assert all(each.get("href", "#").startswith("#") and "src" not in each for each in made.elements)


def in_a_browser(html, place):
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={html.parent}/profile"]
    command = [chromium, *flags, "--dump-dom", html.as_uri() + place]
    return Page(subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout)


@pytest.mark.parametrize(("query", "found"), [("%253", "l4 l5 c"), ("ISHL", "l4 c"), ("v-shift-add", "c i0")])
def test_a_page_is_searched_by_name_opcode_and_rule(tmp_path, query, found):
    html = tmp_path / "page.html"
    explained("-e", "iadd(ishl(a, 3), b)", "--target", "gfx1030", "--html", html)
    html.write_text(html.read_text().replace("%2", "%32"))  # which is not %3
    shown = in_a_browser(html, f"?q={query}").having("found")
    assert list(dict.fromkeys(re.sub(r"^c\d+", "c", each) for each in shown)) == found.split()


def test_selecting_an_instruction_in_a_browser_lights_up_its_lines_and_its_class(tmp_path):
    html = tmp_path / "page.html"
    report = explained("-e", "iadd(ishl(a, 3), b)", "--target", "gfx1030", "--html", html)
    shown = in_a_browser(html, "#i0")
    assert "rule v-shift-add:" in shown.text.partition("rule v-shift-add:")[2]  # it is copied to the instruction
    *lines, value = shown.having("related")
    assert shown.having("selected") == ["i0"]
    assert lines == [f"l{line}" for line in report["instructions"][0]["reasons"][0]["lines"]]
    assert re.fullmatch(r"c\d+", value)
    assert shown.having("chosen") and shown.having("lost")


def test_it_says_why_a_rule_is_not_in_the_code(tmp_path):
    (rules := tmp_path / "my.rules").write_text("rule far: umin(umin(a, 7), b) => umin(umin(b, 7), a)")
    arguments = "-e", "umin(umin(x, 6), y)", "--target", "gfx1030", "--rules", rules
    (miss, *_) = explained(*arguments)["unused_rules"]["far"]["misses"]
    assert (miss["line"], miss["cause"]) == (5, "`umin` has the operand 6, where the rule wants 7")
    assert miss["cause"] in egb("explain", *arguments).stdout
    (loss,) = explained("-e", "ior(ior(a, b), c)", "--target", "gfx1030", "--rule", "v-or")["unused_rules"]["v-or"][
        "losses"
    ][:1]
    assert loss["won"]["rule"] == "v-or3"


def test_the_instructions_of_a_fragment_shader_have_their_roles_and_lines():
    report = explained(EXAMPLES / "cube/cube.fs.nir")
    first = {each["text"].split()[0]: each["reasons"][0] for each in report["instructions"]}
    for name, role, source in [
        ("exp", "an export", "@export_amd"),
        ("v_interp_p1_f32", "interpolation", "@load_interpolated_input"),
        ("image_sample", "a memory access", "tex"),
    ]:
        reason = next(each for mnemonic, each in first.items() if mnemonic.startswith(name))
        assert reason["role"] == role
        assert any(source in report["nir"][str(line)] for line in reason["lines"])
