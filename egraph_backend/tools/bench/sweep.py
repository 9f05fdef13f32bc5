"""The configurations of an experiment: one from the command line, or the product of the lists in a TOML file."""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from attrs import Factory, evolve, frozen

from ...machine.chips import find_chip
from ...options import Options
from ...support.errors import InputError
from ...support.files import TextFile
from ...support.schema import Document, between
from .provenance import written_parameters

_Variant = tuple[str, dict[str, Any]]  # a name, and the options that it sets
_TABLES = ("cost_parameters", "budget")  # each has a list for each parameter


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


@frozen
class _RuleSet:
    rules: list[str] = Factory(list)
    without: list[str] = Factory(list)


@frozen
class _Schema:
    targets: list[str] = Factory(list)
    levels: list[Annotated[int, between(0, 3)]] = Factory(list)
    costs: list[str] = Factory(list)
    extractors: list[str] = Factory(list)
    machines: list[str] = Factory(list)
    rule_sets: dict[str, _RuleSet] = Factory(dict)
    cost_parameters: dict[str, list[Any]] = Factory(dict)
    budget: dict[str, list[Any]] = Factory(dict)


def read_sweep(path: Path, options: Options) -> Sweep:
    """`options` give what the file leaves open. A configuration is named by the lists that have a choice."""
    document, folder = Document.toml(TextFile.of(path)), path.parent
    lists = document.read(_Schema)
    axes: dict[str, list[_Variant]] = {
        "rule_sets": [(name, _rule_set(each, folder, options)) for name, each in lists.rule_sets.items()],
        "machines": [(name, {"machine": None if name == "real" else folder / name}) for name in lists.machines],
        "levels": [(f"O{level}", {"level": level}) for level in lists.levels],
        "costs": [(name, {"cost": _beside(folder, name)}) for name in lists.costs],
        "extractors": [(name, {"extractor": _beside(folder, name)}) for name in lists.extractors],
    }
    for key, variants in axes.items():
        if key in document.data and len({name for name, _ in variants}) < max(len(variants), 1):
            raise document.error("must have at least one entry, and none twice", key)
    given = [variants for variants in axes.values() if variants]
    for key in _TABLES:
        given += [_parameter_axis(document, options, key, *each) for each in getattr(lists, key).items()]
    configurations = [
        Configuration(
            " ".join(name for (name, _), axis in zip(variants, given, strict=True) if len(axis) > 1) or "default",
            reduce(_changed, (changes for _, changes in variants), options),
        )
        for variants in product(*given)
    ]
    targets = (find_chip(each, document.at("targets")).name for each in lists.targets)
    return Sweep(configurations, list(dict.fromkeys(targets)))


def _parameter_axis(document: Document, options: Options, key: str, name: str, values: list[Any]) -> list[_Variant]:
    variants = [(written_parameters([(name, value)]), {key: {name: value}}) for value in values]
    if len(dict(variants)) < max(len(variants), 1):
        raise document.error("must have at least one entry, and none twice", key, name)
    for _, changes in variants:
        try:
            _changed(options, changes)
        except InputError as error:
            raise InputError(error.cause, document.at(key, name)) from None
    return variants


def _changed(options: Options, changes: dict[str, Any]) -> Options:
    merged = {key: dict(getattr(options, key)) | changes[key] for key in _TABLES if key in changes}
    return evolve(options, **changes | merged)


def _rule_set(given: _RuleSet, folder: Path, options: Options) -> dict[str, Any]:
    rules = [*options.rules, *(folder / name for name in given.rules)]
    return {"rules": rules, "without": [*options.without, *given.without]}


def _beside(folder: Path, name: str) -> str:
    """A file is looked for beside the sweep; a shipped name or an installed module stays as it is."""
    module, colon, attribute = name.rpartition(":")
    if colon and (folder / f"{module}.py").is_file():
        return f"{folder / module}.py:{attribute}"
    return str(folder / name) if (module if colon else name).lower().endswith((".toml", ".py")) else name
