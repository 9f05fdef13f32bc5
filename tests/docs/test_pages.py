"""The examples in the README and the manual work. tests/helpers/pages.py says how they are written."""

import re
import shutil
from pathlib import Path

import pytest

from egraph_backend import ProofOptions, Verdict, prove
from tests.helpers.pages import blocks, first_missing, run_block

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "rules/README.md", ROOT / "examples/README.md"]
PAGES += sorted(ROOT.glob("docs/*.md"))
FIXTURES = {"radv": "radv", "llvm": "llvm_mc"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
@pytest.mark.slow
def test_examples(page, tmp_path, monkeypatch, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for folder in ("rules", "target", "verify"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    variables, skipped = {}, None
    for block in blocks(page.read_text(encoding="utf-8")):
        try:
            if "needs" in block.marks:
                request.getfixturevalue(FIXTURES[block.marks["needs"]])
        except pytest.skip.Exception as skip:
            skipped = skip
        else:
            run_block(block, str(page), variables)
    if skipped:
        raise skipped


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        linked = page.parent / file if file else page
        assert linked.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_audits_rules_are_refuted():
    results = prove(ROOT / "examples/mesa_refuted.rules", options=ProofOptions(advise=False))
    assert [each.verdict for each in results] == [Verdict.REFUTED] * 27


@pytest.mark.parametrize(
    ("shown", "missing"),
    [
        ("one  two\nfour", None),
        ("one ...\n...\n...ur", None),
        ("one", "one"),
        ("four\nthree", "three"),
        ("three\nthree", "three"),
    ],
)
def test_shown_lines_must_be_whole_and_in_order(shown, missing):
    assert first_missing(shown, "one two\n\tthree\nfour\n") == missing


@pytest.mark.parametrize(
    "example",
    ["console\n$ false", "console\n$ true  # exits 1", "console\n$ echo a\nb", "console\ntrue", "python\nassert 0"],
)
def test_a_wrong_example_fails(example):
    (block,) = blocks(f"Text.\n\n```{example}\n```\n")
    with pytest.raises(AssertionError):
        run_block(block, "page.md", {})
