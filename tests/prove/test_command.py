import json
import signal
import subprocess

import pytest
import z3
from click.testing import CliRunner

from egraph_backend.cli.main import main
from tests.helpers.commands import EGB

RIGHT = "rule right: ihadd(a@32, a) => iand(a, ior(a, 5))\n"
WRONG = "rule wrong: fadd(a@16, 0.0) => a if not flush16 and not rtz16\n"
SLOW = "rule slow{}: fmul(a@32, b) => f2f32(fmul(f2f64(a), f2f64(b))) if not rtz16\n"


@pytest.fixture
def rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "my rules.rules"


def egb(rules, text, *options):
    rules.write_text(text)
    return CliRunner().invoke(main, ["prove", rules.name, *options], catch_exceptions=False)


def start(*arguments):
    command = [*EGB, "prove", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize(
    ("text", "status"),
    [(RIGHT, 0), (RIGHT + WRONG, 1), ("rule a: iadd(a, 0) => a if false", 1), ("rule a: iad(a) => a", 2)],
)
def test_exit_status(rules, text, status):
    assert egb(rules, text).exit_code == status


def test_a_timeout_is_status_3(rules):
    assert egb(rules, SLOW.format(""), "--timeout", "0.01").exit_code == 3


def test_a_refutation_is_in_hex_decimal_and_float(rules):
    heading, *lines = egb(rules, RIGHT + WRONG, "-q").stdout.splitlines()
    assert heading.startswith("my rules.rules:2:1: wrong: refuted  (a@16; testing; ")
    assert lines == [
        "    with flush16 = false, rtz16 = false",
        "    a                  0x8000  32768 (-32768)  -0.0",
        "    left:  fadd(a, 0)  0x0000  0               0.0",
        "    right: a           0x8000  32768 (-32768)  -0.0",
        "    It is proved with: assuming no_signed_zero",
        "    It is proved with: if a != 0x8000",
        "2 rules: 1 proved, 1 refuted",
    ]


def test_json_from_two_workers(rules):
    right, wrong = json.loads(egb(rules, RIGHT + WRONG, "--json", "-j", "2").stdout)
    assert (right["name"], right["proved"], right["sizes"]) == ("right", True, ["a@32"])
    assert wrong["counterexample"]["inputs"] == [{"name": "a", "size": 16, "bits": "0x8000"}]
    assert wrong["counterexample"]["settings"] == {"flush16": False, "rtz16": False}


def test_only_picks_rules_by_name(rules):
    assert egb(rules, RIGHT + WRONG, "--only", "r*").exit_code == 0
    assert egb(rules, RIGHT + WRONG, "--only", "other").exit_code == 2


def test_rules_come_from_standard_input():
    assert CliRunner().invoke(main, ["prove", "-"], input=WRONG).stdout.startswith("<stdin>:1:1: wrong: refuted")


def test_exported_queries_stand_alone(rules, tmp_path):
    egb(rules, RIGHT + WRONG, "--smt", "out")
    answers = {}
    for path in (tmp_path / "out").iterdir():
        solver = z3.Solver()
        solver.from_file(str(path))
        answers.setdefault(path.name.split(".")[1], set()).add(str(solver.check()))
    assert answers == {"right": {"unsat"}, "wrong": {"sat"}}


def test_watch_proves_again_after_each_change(rules):
    def until_it_waits():
        return "".join(iter(lambda: process.stdout.readline() or pytest.fail("it ended"), waiting))

    waiting = "Watching for changes; Ctrl-C stops.\n"
    rules.write_text("rule a: iad(a) => a")
    with start("--watch", rules.name) as process:
        try:
            assert "did you mean `iadd`" in until_it_waits()
            (draft := rules.with_suffix(".new")).write_text(RIGHT)
            draft.replace(rules)
            assert "1 proved" in until_it_waits()
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_stops_a_proof(rules, cache, jobs):
    rules.write_text(RIGHT + SLOW.format(1) + SLOW.format(2))
    with start(rules.name, "-j", jobs) as process:
        assert "proved" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        rest = process.stdout.read()  # the workers hold the pipe too, so this ends only when they have
    assert (process.returncode, rest.strip()) == (130, "")
    assert not list(cache.glob(".*"))
