"""Prints the sequences in beyond_aco.toml, as ACO and as we compile them. Given a corpus, writes docs/beyond-aco.md.

    python scripts/beyond_aco.py [CORPUS/gfx1030 [--counts counts.json]]

It needs RADV (see `egb doctor`), and fails if ACO does not miss a sequence or if our code does not use its rules.
"""

import argparse
import json
import re
import sys
import tempfile
import textwrap
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import dropwhile, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from egraph_backend import Options
from egraph_backend.api import load_shader, shared_compiler
from egraph_backend.asm.assemble import assemble
from egraph_backend.asm.disassemble import disassemble
from egraph_backend.batch import shader_files
from egraph_backend.driver.captures import capture_shader
from egraph_backend.nir.shader import Shader
from egraph_backend.support.files import write_atomically
from egraph_backend.tools.lineage import Lineage

HERE = Path(__file__).parent
TARGET = "gfx1030"
_SUFFIX = re.compile(r"_(e32|e64|sdwa|dpp)$")
_NOT_SHOWN = ("s_waitcnt", "s_endpgm", "s_clause", "v_readfirstlane")


class Both(NamedTuple):
    rules: Counter[str]  # the values of our code that rest on each
    ours: list[str]
    aco: list[str]


def compile_both(shader: Shader, aco_code: bytes) -> Both:
    stages = shared_compiler(Options()).stages(shader)
    rules = Counter(rule.name for rule, _ in Lineage(stages.explored.saturated, stages.chosen).rules_in_code())
    listings = stages.assembled.listing, assemble(disassemble(aco_code, stages.machine), stages.machine).listing
    return Both(rules, *([text for _, text, _ in listing] for listing in listings))


def mnemonics(lines: Sequence[str]) -> Counter[str]:
    return Counter(_SUFFIX.sub("", line.split()[0]) for line in lines)


def tally(both: Both) -> dict[str, Counter[str]]:
    return {"rules": both.rules, "ours": mnemonics(both.ours), "aco": mnemonics(both.aco)}


def tally_file(path: Path) -> dict[str, Counter[str]]:
    return tally(compile_both(load_shader(path, target=TARGET), path.with_suffix(".aco.bin").read_bytes()))


def places(sequence: Mapping[str, Any], counts: Mapping[str, Mapping[str, int]]) -> int:
    """How often our code rests on the first rule, but no more often than ACO has the instructions that it avoids."""
    surplus = sum(counts["aco"].get(name, 0) - counts["ours"].get(name, 0) for name in sequence["avoids"])
    return max(0, min(counts["rules"].get(sequence["rules"][0], 0), surplus))


def probe(sequence: Mapping[str, Any], template: str) -> Both:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "probe.comp")).write_text(template.replace("EXPRESSION", sequence["glsl"]))
        captured = capture_shader(source, target=TARGET)
    both = compile_both(captured.shader(), captured.aco_code)
    if not places(sequence, tally(both)) or not all(both.rules[name] for name in sequence["rules"]):
        sys.exit(f"`{sequence['title']}` no longer shows what it should:\n{side_by_side(both)}\n{dict(both.rules)}")
    return both


def side_by_side(both: Both) -> str:
    """The ALU instructions after the operands have been loaded."""
    columns = []
    for title, lines in (("ACO", both.aco), ("egb", both.ours)):
        after_load = dropwhile(lambda line: "vmcnt" not in line, lines)
        alu = [line for line in after_load if line.startswith(("v_", "s_")) and not line.startswith(_NOT_SHOWN)]
        columns.append([title, *(re.sub(r"_e(32|64)| \w+:(DWORD|UNUSED_PAD)", "", line) for line in alu)])
    width = max(map(len, columns[0])) + 4
    return "\n".join(f"{left:{width}}{right}".rstrip() for left, right in zip_longest(*columns, fillvalue=""))


def listing(sequence: Mapping[str, Any], template: str) -> str:
    rules = {rule.name: rule for rule in shared_compiler(Options()).library.rules}
    texts = "\n".join(re.sub(r"(?<=\S)  +", " ", rules[name].statement.text) for name in sequence["rules"])
    return f"# {sequence['title']}\n{sequence['glsl']}\n\n{side_by_side(probe(sequence, template))}\n\n{texts}\n"


def item(sequence: Mapping[str, Any], found: Sequence[int]) -> str:
    rules = ", ".join(f"`{name}`" for name in sequence["rules"])
    text = f"- **{sequence['title']}** ({sum(found)} in {len(found)}; {rules}): {sequence['note']}"
    wrapped = textwrap.fill(" ".join(text.split()), 120, subsequent_indent="  ", break_on_hyphens=False)
    return f"{wrapped}\n\n  `{sequence['glsl']}`\n"


def page(description: Mapping[str, Any], corpus: Sequence[Mapping[str, Mapping[str, int]]]) -> str:
    counted = [(each, [n for counts in corpus if (n := places(each, counts))]) for each in description["sequence"]]
    items = [item(each, found) for each, found in sorted(counted, key=lambda pair: -sum(pair[1])) if found]
    return "\n".join([description["head"].format(shaders=len(corpus)), *items])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, nargs="?", help="a folder that `egb capture` has filled")
    parser.add_argument("--counts", type=Path, help="keep the counts in this file, or read them if it is there")
    arguments = parser.parse_args()
    description = tomllib.loads((HERE / "beyond_aco.toml").read_text())
    print(*(listing(each, description["probe"]) for each in description["sequence"]), sep="\n")
    if not arguments.corpus:
        return
    if arguments.counts and arguments.counts.exists():
        corpus = json.loads(arguments.counts.read_text())
    else:
        corpus = [tally_file(path) for path in shader_files([arguments.corpus])]
        if arguments.counts:
            write_atomically(arguments.counts, json.dumps(corpus))
    write_atomically(HERE.parent / "docs/beyond-aco.md", page(description, corpus))


if __name__ == "__main__":
    main()
