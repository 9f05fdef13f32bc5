"""The configurations of an experiment: one from the command line, or the product of the lists in a TOML file."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from ..files import TextFile
from ..nir.abi import TARGETS
from ..options import Options
from ..toml_input import Toml

_Variant = tuple[str, dict[str, Any]]  # a name, and the options that it sets


@frozen
class Configuration:
    name: str
    options: Options


@frozen
class Sweep:
    configurations: Sequence[Configuration]
    targets: Sequence[str] = ()  # if empty, whichever the shaders' ABI files name

    @staticmethod
    def of_one(options: Options) -> "Sweep":
        return Sweep([Configuration("default", options)])


def read_sweep(path: Path, options: Options) -> Sweep:
    """`options` give what the file leaves open. A configuration is named by the lists that have a choice."""
    root = Toml.parse(TextFile.of(path), ("targets", "levels", "costs", "extractors", "machines", "rule_sets"))
    folder = path.parent
    axes: dict[str, list[_Variant]] = {
        "rule_sets": [(name, _rule_set(each, folder, options)) for name, each in root.get("rule_sets", {}).entries()],
        "machines": [
            (name, {"machine": None if name == "real" else folder / name})
            for name in root.get("machines", []).strings()
        ],
        "levels": [(f"O{each.integer(0, 3)}", {"level": each.value}) for each in root.get("levels", []).items()],
        "costs": [(name, {"cost": _beside(folder, name)}) for name in root.get("costs", []).strings()],
        "extractors": [(name, {"extractor": _beside(folder, name)}) for name in root.get("extractors", []).strings()],
    }
    for key, variants in axes.items():
        if key in root and len({name for name, _ in variants}) < max(len(variants), 1):
            raise root.get(key, None).error("must have at least one entry, and none twice")
    given = [variants for variants in axes.values() if variants]
    configurations = [
        Configuration(
            " ".join(name for (name, _), axis in zip(variants, given, strict=True) if len(axis) > 1) or "default",
            evolve(options, **{key: value for _, changes in variants for key, value in changes.items()}),
        )
        for variants in product(*given)
    ]
    return Sweep(configurations, list(dict.fromkeys(each.choice(TARGETS) for each in root.get("targets", []).items())))


def _rule_set(table: Toml, folder: Path, options: Options) -> dict[str, Any]:
    table.with_keys(("rules", "without"))
    return {
        "rules": [*options.rules, *(folder / name for name in table.get("rules", []).strings())],
        "without": [*options.without, *table.get("without", []).strings()],
    }


def _beside(folder: Path, name: str) -> str:
    """A file is looked for beside the sweep; a shipped name or an installed module stays as it is."""
    module, colon, attribute = name.rpartition(":")
    if colon and (folder / f"{module}.py").is_file():
        return f"{folder / module}.py:{attribute}"
    return str(folder / name) if (module if colon else name).lower().endswith((".toml", ".py")) else name
