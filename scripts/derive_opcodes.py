#!/usr/bin/env python3
"""Rewrites target/opcodes/*.txt by asking llvm-mc-22 to assemble each instruction of target/instructions/.

Run it after adding an instruction. With --check it changes nothing, and exits 1 if a table is out of date.
"""

import re
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Iterator
from itertools import product

from attrs import evolve, frozen

from egraph_backend.asm.layouts import layout_of, layouts
from egraph_backend.lang.declarations import Definition, Parameter
from egraph_backend.lang.library import shipped_meanings
from egraph_backend.machine.chips import TARGETS, find_chip, matches
from egraph_backend.machine.images import Dim, count_address_words, least_data
from egraph_backend.support.files import DATA

HEADER = """\
# Written by scripts/derive_opcodes.py. docs/targets.md explains the columns.
# NAME MNEMONIC FORMAT[+EXTENSION]:OPCODE[:FEATURE,...] ...
"""
GRAPHICS = {"image", "export", "interpolates", "parameter"}  # traits
# extension -> (the suffixes that ask for it, what follows the operands, the value of src0 that announces it)
EXTENSIONS = {
    "": (("_e32", "_e64"), "", None),
    "sdwa": (("_sdwa",), "", 249),
    "dpp": (("_dpp", "_e64_dpp"), " row_shl:1", 250),
    "dpp8": (("_dpp", "_e64_dpp"), " dpp8:[1,0,3,2,5,4,7,6]", 233),
}


@frozen
class Probe:
    """A line of assembly for one instruction."""

    name: str
    mnemonic: str
    results: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    extension: str = ""
    option: str = ""
    features: tuple[str, ...] = ()  # what follows if LLVM accepts it
    partner: str = ""

    def __str__(self) -> str:
        operands = ", ".join(self.results + self.sources)
        return f"{self.partner}{self.mnemonic} {operands}{self.option}{EXTENSIONS[self.extension][1]}"

    def with_source(self, index: int, text: str, feature: str) -> "Probe":
        sources = (*self.sources[:index], text, *self.sources[index + 1 :])
        return evolve(self, sources=sources, features=(f"{feature}{index}",))


@frozen
class Answer:
    mnemonic: str
    encoding: str
    opcode: int


def ask(target: str, probes: Iterable[Probe], wave_size: int = 64) -> dict[Probe, Answer]:
    """The probes that LLVM accepts, in their order."""
    asked, gfx = list(probes), int(target[3:-2])
    features = f"+wavefrontsize{wave_size}" + (",+real-true16" if gfx >= 11 else "")
    command = ["llvm-mc-22", "-triple=amdgcn", f"-mcpu={target}", f"-mattr={features}", "-show-encoding"]
    source = "".join(f"p{index}:\n{probe}\n" for index, probe in enumerate(asked))
    output = subprocess.run(command, input=source, text=True, capture_output=True, check=False).stdout
    answers = {}
    for index, text, listed in re.findall(r"^p(\d+):\n\t(.*); encoding: \[(.*)\]", output, re.M):
        probe = asked[int(index)]
        word = int.from_bytes(bytes(int(byte, 16) for byte in listed.split(",")), "little")
        layout = layout_of(word & 0xFFFFFFFF, gfx)
        assert layout, text
        fields = layout.unpack(word)
        if not probe.extension or fields["src0"] == EXTENSIONS[probe.extension][2]:
            mnemonic = re.sub(r"(_e32|_e64|_sdwa|_dpp)+$", "", text.split()[0])
            encoding = f"{layout.name}+{probe.extension}".rstrip("+")
            answers[probe] = Answer(mnemonic, encoding, fields.get("y_op", fields.get("op", 0)))
    return answers


def register(file: str, number: int, parameter: Parameter) -> str:
    if parameter.type == "mask":
        return "vcc"
    if parameter.type[0] == "k":
        return "0x1234"
    count = (int(parameter.size) + 31) // 32
    return f"{file}{number}" if count == 1 else f"{file}[{number}:{number + count - 1}]"


def operands(definition: Definition, file: str) -> tuple[list[str], list[str]]:
    """A type such as v32 names its own file. An accumulator and SCC are not written out."""

    def listed(parameters: Iterable[Parameter], first: int) -> list[str]:
        shown = [each for each in parameters if each.type != "scc" and each.name not in ("acc", "other")]
        files = [each.type[0] if each.type[0] in "sv" else file for each in shown]
        return [register(files[index], first + 4 * index, each) for index, each in enumerate(shown)]

    return listed(definition.results, 16), listed(definition.parameters, 0)


def plain_probes(name: str, mnemonic: str, definition: Definition) -> Iterator[Probe]:
    """For all but the vector ALU, the operand lists that the families have. Any that LLVM accepts will do."""
    results, sources = operands(definition, "s")
    if "transposes" in definition.traits:  # in a wave64
        results = [register("v", 16, evolve(each, size=int(each.size) // 2)) for each in definition.results]
    lists = [results + sources]
    if name.startswith(("buffer_", "tbuffer_")) and sources:
        lists = [[(sources[3:] or results)[0], "off", sources[0], "s8"]]
    elif name.startswith(("flat_", "global_", "scratch_")) and sources:
        data = sources[2:]
        lists = [[*([] if data else results), sources[0], *data, *([] if name.startswith("flat") else ["off"])]]
    elif name.startswith("s_"):
        lists += [["0"], ["null", "0"], ["0", *sources], [*results, "0"]] if len(lists[0]) < 2 else []
    return (Probe(name, mnemonic, tuple(each)) for each in lists)


def graphics_probes(name: str, mnemonic: str, definition: Definition, gfx: int) -> Iterator[Probe]:
    traits = definition.traits
    if "image" in traits:
        dim = Dim.D2_MSAA if "msaa" in traits else Dim.D2
        data, words = least_data(definition) // 4, count_address_words(traits, dim, a16=False, has_g16=True)
        addresses = [f"v{8 + index}" for index in range(words)]
        if gfx < 12:
            address = f"v[8:{7 + words}]"
        elif words > 4:
            address = f"[v8, v9, v10, v[11:{7 + words}]]"
        else:
            address = f"[{', '.join(addresses)}]" if words > 1 else "v8"
        option = f" dmask:{3 if data == 2 else 1}" + (f" dim:{'2D_MSAA' if 'msaa' in traits else '2D'}" * (gfx >= 10))
        sources = (address, "s[0:7]", *(["s[8:11]"] if "sampler" in traits else []))
        yield Probe(name, mnemonic, (f"v[0:{data - 1}]",), sources, option=option)
    elif "export" in traits:
        yield Probe(name, mnemonic, ("mrt0 v0",), ("v0",) * 3)
    elif "whole_quads" in traits:
        halves = [".l" * (each.size == 16) for each in (*definition.results, *definition.parameters)]
        registers = [f"v{index}{half}" for index, half in enumerate(halves)]
        yield Probe(name, mnemonic, ("v0", "attr0.x") if "parameter" in traits else (*registers,))
    else:
        addend = ["v2"] if definition.parameters[-1].name in ("p0", "p1") else []
        yield Probe(name, mnemonic, ("v0",), ("p0" if "mov" in name else "v1", "attr0.x", *addend))


def vector_probes(name: str, mnemonic: str, definition: Definition, gfx: int) -> Iterator[Probe]:
    """Each encoding, with the operands written in each way that some instruction needs."""
    results, sources = operands(definition, "s" if "pseudo_scalar" in definition.traits else "v")
    if "matrix" in definition.traits:  # how many registers it takes depends on its types and on the generation
        for factor, addend in product((1, 2, 4, 8), (2, 4)):
            sources = [
                register("v", 8 * at, Parameter("", "b", 32 * size)) for at, size in enumerate((factor, factor, addend))
            ]
            yield Probe(name, mnemonic, (sources[2],), (*sources,))
        return
    if "scalar_result" in definition.traits:
        results = ["s16"]
    if "writes_exec" in definition.traits and gfx >= 10:
        results = []
    texts = results + sources
    labels = ["d", "c"][: len(results)] + [str(index) for index in range(len(sources))]
    vgprs = [index for index, text in enumerate(texts) if re.fullmatch(r"v\d+", text)]
    styles: list[dict[int, str]] = [{}]
    if gfx >= 11:
        subsets = sorted(product((1, 0), repeat=len(vgprs)), key=sum, reverse=True)
        styles = [{index: "half" for index, chosen in zip(vgprs, each, strict=True) if chosen} for each in subsets]
    if "cross_lane" in definition.traits:
        styles += [dict.fromkeys(vgprs[first:], "scalar") for first in range(len(vgprs) - 1, -1, -1)]
    for extension, (suffixes, _, _) in EXTENSIONS.items():
        for suffix, style in product(suffixes if texts else ("",) * (not extension), styles):
            written = [{"half": f"{text}.l", "scalar": "1", "": text}[style.get(i, "")] for i, text in enumerate(texts)]
            features = tuple(kind + labels[index] for index, kind in style.items())
            split = len(results)
            yield Probe(name, mnemonic + suffix, (*written[:split],), (*written[split:],), extension, "", features)


def feature_probes(probe: Probe, encoding: str) -> Iterator[Probe]:
    is_long = encoding.startswith("vop3")
    for index, source in enumerate(probe.sources):
        if source == "1":
            yield probe.with_source(index, "0x1234", "literal")
        elif source.startswith(("v", "s")) and source != "vcc":
            if not probe.extension and index == 0:
                yield probe.with_source(index, "1", "constant")
            if encoding.startswith("vop3p"):
                bits = ",".join(str(int(each == index)) for each in range(len(probe.sources)))
                yield evolve(probe, option=f" neg_lo:[{bits}]", features=(f"neg{index}",))
            if is_long or probe.extension:
                yield probe.with_source(index, f"-{source}", "neg")
            if probe.extension == "sdwa":
                yield probe.with_source(index, f"sext({source})", "sext")
    if is_long or probe.extension == "sdwa":
        yield evolve(probe, option=" clamp", features=("clamp",))
        yield evolve(probe, option=" mul:2", features=("omod",))
    if encoding == "vop3" and not any(each.startswith("half") for each in probe.features):
        yield evolve(probe, option=f" op_sel:[1{',0' * len(probe.sources)}]", features=("opsel",))


def has_features(name: str, encoding: str) -> bool:
    return encoding.startswith("vop") and encoding != "vopd" and not name.startswith("v_interp")


def dual_probe(probe: Probe, mnemonic: str) -> Probe:
    sources = tuple(each for each in probe.sources if each != "vcc")
    return Probe(probe.name, f"v_dual_{mnemonic[2:]}", probe.results, sources, partner="v_dual_mov_b32 v1, 0 :: ")


def chip_rows(target: str, renamed: dict[str, str]) -> dict[str, list[str]]:
    gfx = int(target[3:-2])
    instructions = (each for each in shipped_meanings().definitions.values() if each.kind == "instruction")
    probes: list[Probe] = []
    for name, definition in sorted({each.name.partition(".")[0]: each for each in instructions}.items()):
        if not (mnemonic := next((new for old, new in renamed.items() if matches(name, [old])), name)):
            continue
        if not GRAPHICS.isdisjoint(definition.traits):
            probes += graphics_probes(name, mnemonic, definition, gfx)
        elif "valu" in definition.traits:
            probes += vector_probes(name, mnemonic, definition, gfx)
        else:
            probes += plain_probes(name, mnemonic, definition)
    found: dict[tuple[str, str], tuple[Probe, Answer]] = {}
    for probe, answer in ask(target, probes).items():
        found.setdefault((probe.name, answer.encoding), (probe, answer))
    if "vopd" in layouts(gfx):
        duals = [
            dual_probe(probe, each.mnemonic) for probe, each in found.values() if each.encoding in ("vop1", "vop2")
        ]
        found |= {(probe.name, "vopd"): (probe, answer) for probe, answer in ask(target, duals, 32).items()}

    further = {
        key: list(feature_probes(probe, key[1])) if has_features(*key) else [] for key, (probe, _) in found.items()
    }
    accepted = ask(target, (probe for each in further.values() for probe in each))
    rows: dict[str, list[str]] = {}
    owners: dict[tuple[str, int], str] = {}
    for (name, encoding), (probe, answer) in found.items():
        if (owner := owners.setdefault((encoding, answer.opcode), name)) != name:
            sys.exit(f"{target}: {owner} and {name} get the same opcode; rule one out in target/opcodes/names.toml")
        agreeing = [probe, *(each for each in further[name, encoding] if accepted.get(each) == answer)]
        features = [feature for each in agreeing for feature in each.features if feature != "constant0"]
        features += [
            "vector0" for each in further[name, encoding] if "constant0" in each.features and each not in agreeing
        ]
        column = f"{encoding}:{answer.opcode}:{','.join(dict.fromkeys(features))}".rstrip(":")
        rows.setdefault(name, [name, answer.mnemonic]).append(column)
        if encoding == "vopc+sdwa":  # the hardware has DPP on these too, and ACO uses it, but LLVM cannot write it
            signs = [feature for feature in features if feature.startswith("neg")]
            for extension in [each for each in ("dpp", "dpp8") if each in layouts(gfx)]:
                listed = ",".join([*(signs if extension == "dpp" else ()), "unwritten"])
                rows[name].append(f"vopc+{extension}:{answer.opcode}:{listed}")
    return rows


def table(name: str, renamed: dict[str, str]) -> str:
    """What any of its chips has. Of those that lack the same instructions, LLVM is asked about one."""
    chips = {tuple(chip.lacks): chip.name for chip in map(find_chip, TARGETS) if chip.opcodes == name}
    found = {lacks: chip_rows(chip, renamed) for lacks, chip in chips.items()}
    rows = dict(sorted(row for each in found.values() for row in each.items()))
    for lacks, own in found.items():
        if wrong := [each for each, row in rows.items() if own.get(each) != (None if matches(each, lacks) else row)]:
            sys.exit(f"{chips[lacks]}: LLVM and the chip's `lacks` disagree about {', '.join(wrong)}")
    return HEADER + "".join(" ".join(row) + "\n" for row in rows.values())


def main() -> int:
    folder = DATA / "target/opcodes"
    for target, renamed in tomllib.loads((folder / "names.toml").read_text()).items():
        path, text = folder / f"{target}.txt", table(target, renamed)
        if "--check" not in sys.argv:
            path.write_text(text)
        elif path.read_text() != text:
            sys.exit(f"{path} is out of date")
    return 0


if __name__ == "__main__":
    sys.exit(main())
