import json
import re
import sys
from base64 import b64decode
from xml.etree import ElementTree

import pytest

from egraph_backend.tools.bench.rows import HEADER, line_of
from tests.helpers.commands import EXAMPLES, copy_example, egb, refusal


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row(shader, instructions, **cells):
    usual = {"target": "gfx1030", "configuration": "default", "status": "ok", "format": 1, "wave_size": 64}
    usual |= {"waves": 8, "code_size": 400, "spilled_vgprs": 0, "inverse_throughput": 9, "predicted_cost": 5.5}
    return usual | {"shader": shader, "instructions": instructions, "seconds": 0.5, "code_hash": "h0"} | cells


def write(tmp_path, name, *rows):
    (tmp_path / name).write_text(HEADER + "".join(map(line_of, rows)))
    return name


@pytest.fixture
def files(tmp_path):
    same = [row("same", 1000), row("failing", 1), row("edited", 1, input_hash="h1"), row("gone", 1)]
    before = [row("helped", 100), row("hurt", 50), row("reordered", 50), *same]
    after = [
        row("helped", 80, waves=10),
        row("hurt", 55, waves=7, spilled_vgprs=2),
        row("reordered", 50, code_hash="h"),
    ]
    after += [same[0], row("failing", "", status="timeout"), row("edited", 9, input_hash="h2")]
    return write(tmp_path, "before.csv", *before), write(tmp_path, "after.csv", *after)


EXPECTED = """\
gfx1030: before.csv -> after.csv
Left out 1 whose input changed: edited
Left out 1 that failed after: failing
Left out 1 with no row after: gone
Totals from 3 (75.00% of 4) affected shaders:
MaxWaves: 24 -> 25 (+4.17%); split: +8.33%, -4.17%
Instrs: 200 -> 185 (-7.50%); split: -10.00%, +2.50%
SpillVGPRs: 0 -> 2 (+inf%)

Most helped of 1, by Instrs:
  helped  100 -> 80 (-20.00%)

Most hurt of 1, by Instrs:
  hurt  50 -> 55 (+10.00%)

Latency and InvThroughput are estimates from a static model, not timings.
"""


def test_the_text(files):
    assert egb("report", *files).stdout == EXPECTED


def test_more_waves_are_a_gain(files):
    (comparison,) = json.loads(egb("report", *files, "--by", "MaxWaves", "--json").stdout)["comparisons"]
    assert comparison["helped"] == [{"shader": "helped", "before": 8, "after": 10}]
    assert comparison["totals"]["instructions"]["mean_ratio"] == pytest.approx((0.8 * 1.1) ** (1 / 4))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("spilled_vgprs", "Spilled VGPRs").replace('"ok"', "OK "),
        lambda text: text.replace(",", ";").replace('"', ""),
        lambda text: "".join(",".join(["x", *line.split(",")[::-1]]) + "\n,,\n" for line in text.splitlines()).replace(
            "\n,,\n", "\n", 1
        ),
    ],
)
def test_a_file_that_a_spreadsheet_saved(files, tmp_path, resave):
    (tmp_path / files[1]).write_bytes(resave((tmp_path / files[1]).read_text()).encode())
    assert egb("report", *files).stdout == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",80,", ',"1,080",', "after.csv:2: `instructions` must be a plain number"),
        (",80,", ",1.080,", "must be a whole number"),
        (",80,", ",nan,", "must be a plain number"),
        (",80,", ",", "after.csv:2: this row has"),
        (",1\n", ",2\n", "format `2`, and only 1 can be read"),
        ('"ok"', '"fine"', "`status` must be one of"),
        ("shader,", "name,", "after.csv:1: the first line must be the header"),
        ("gfx1030", "gfx900", "no target in common"),
    ],
)
def test_bad_files(files, tmp_path, old, new, message):
    (tmp_path / files[1]).write_text((tmp_path / files[1]).read_text().replace(old, new))
    assert message in refusal("report", *files)


def test_which_configurations_are_compared(tmp_path):
    both = write(tmp_path, "both.csv", row("s", 1, configuration="a"), row("s", 2, configuration="b"))
    one = write(tmp_path, "one.csv", row("s", 3))

    def titles(*arguments):
        return re.findall("gfx1030: (.*)", egb("report", *arguments).stdout)

    assert (titles(both), titles(both, "--baseline", "b")) == (["a -> b"], ["b -> a"])
    assert titles(both, both) == ["both.csv [a] -> both.csv [a]", "both.csv [b] -> both.csv [b]"]
    assert titles(one, both) == ["one.csv -> both.csv [a]", "one.csv -> both.csv [b]"]
    assert "--baseline" in refusal("report", both, one)
    assert "only one configuration" in refusal("report", one)


def test_against_aco(tmp_path):
    abi = copy_example(tmp_path / "in", "a").with_suffix(".json")
    stats = {"Instructions": 50, "VGPRs": 16, "SGPRs": 128, "Subgroups per SIMD": 32, "Latency": 100}
    abi.write_text(json.dumps(json.loads((EXAMPLES / "scale.json").read_text()) | {"stats": stats}))
    ours = write(tmp_path, "ours.csv", row("a", 40, vgprs=9, sgprs=20, waves=16, latency=110))
    lines = egb("report", "in", ours).stdout.splitlines()
    assert lines[2:5] == ["Instrs: 50 -> 40 (-20.00%)", "Latency: 100 -> 110 (+10.00%)", ""]
    assert any("estimates, which each compiler computes with a model of its own" in line for line in lines)


def test_the_page_has_its_plots_and_keeps_names_as_text(tmp_path):
    name = "<script>$\\x$&"
    rows = [row(name, 10 + extra, configuration=name * extra or "a") for extra in (0, 1)]
    egb("report", write(tmp_path, "r.csv", *rows), "--html", "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "<td>&lt;script&gt;$\\x$&amp;</td>" in page
    plots = [ElementTree.fromstring(b64decode(each)) for each in re.findall('base64,([^"]*)', page)]
    texts = ["".join(plot.itertext()) for plot in plots]
    assert [name in texts[0], "share of the shaders" in texts[1], "predicted cost" in texts[2]] == [True] * 3


def test_a_missing_plotting_library_is_named(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "needs `matplotlib`: pip install 'egraph-backend[plots]'" in refusal("report", *files, "--html", "r.html")
