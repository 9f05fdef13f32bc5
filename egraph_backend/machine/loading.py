"""Makes a Machine from the files in target/."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from attrs import evolve, field, frozen

from ..lang.declarations import Definition
from ..lang.library import Library, shipped_meanings
from ..support.errors import InputError
from .chips import TARGETS, Chip, changed_chip, find_chip, matches, target_name, target_table
from .graphics_forms import export_form, interpolation_form
from .images import smallest_image_form
from .machine import Machine
from .matrices import matrix_form
from .opcodes import Encoding, Row
from .plain_forms import memory_forms, scalar_form
from .specs import Form, Spec, Unit
from .vector_forms import vector_form


@frozen
class WhatIf:
    """How an imagined machine differs from a real one."""

    settings: Mapping[str, Any] = field(factory=dict)  # as in target/generations.toml
    without: tuple[str, ...] = ()  # patterns for the names of instructions
    # An instruction, and one of the target's whose encodings, operand limits and timing it is to have, without opcodes.
    added: Mapping[str, str] = field(factory=dict)
    library: Library | None = None  # the shipped meanings, and those of the added instructions


@cache
def _load_machine(name: str, wave_size: int) -> Machine:
    return imagine_machine(name, wave_size, WhatIf())


def load_machine(name: str, wave_size: int = 64) -> Machine:
    """The same arguments give the same object."""
    return _load_machine(target_name(name), wave_size)


def distinct_machines() -> list[Machine]:
    """Every real machine has the settings and the instructions of one of these, and so uses the same rules."""
    kinds = {
        (chip.settings(wave_size), chip.opcodes, *chip.lacks): (chip.name, wave_size)
        for chip in sorted(map(find_chip, TARGETS), key=lambda chip: chip.main)
        for wave_size in chip.wave_sizes
    }
    return [load_machine(*each) for each in kinds.values()]


def imagine_machine(name: str, wave_size: int, changes: WhatIf) -> Machine:
    chip = changed_chip(target_name(name), changes.settings)
    if wave_size not in chip.wave_sizes:
        raise InputError(f"{name} has no wave size {wave_size}")
    library = changes.library or shipped_meanings()
    rows = dict(chip.instructions)
    for added, model in changes.added.items():
        if added not in library.definitions or library.definitions[added].kind != "instruction":
            raise InputError(f"the instruction `{added}` has no definition")
        if model not in rows:
            raise InputError(f"{name} has no instruction `{model}`")
        rows[added] = Row(added, rows[model].columns, has_opcodes=False)
    specs = _Specs(library.definitions.values(), rows, chip, wave_size, changes)
    return Machine(chip.name, wave_size, specs, chip.sgprs, chip.vgprs, chip, rows)


def _preset(name: str) -> Mapping[str, int]:
    variant = name.partition(".")[2]
    preset: Mapping[str, int] = target_table("generations")["variants"][variant] if variant else {}
    return preset


class _Specs(Mapping[str, Spec]):
    """A shader uses few of a machine's instructions, so each is worked out when it is first asked for."""

    def __init__(
        self, definitions: Iterable[Definition], rows: Mapping[str, Row], chip: Chip, wave_size: int, changes: WhatIf
    ) -> None:
        self._chip, self._wave_size, self._timed_as = chip, wave_size, changes.added
        self._built: dict[str, Spec] = {}
        self._sources = {
            each.name: (each, row)
            for each in definitions
            if (row := rows.get(each.name) or rows.get(each.name.partition(".")[0]))
            and not (changes.without and matches(each.name, changes.without))
            and ("clamp" not in _preset(each.name) or "clamp" in row.columns)
        }

    def __getitem__(self, name: str) -> Spec:
        if name not in self._built:
            self._built[name] = self._build(*self._sources[name])
        return self._built[name]

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def _build(self, definition: Definition, row: Row) -> Spec:
        unit = next(each for each in Unit if each.value in definition.traits)
        forms = [
            form
            for encoding in row.encodings
            if (encoding.extension or encoding.format) not in self._chip.without_encodings
            for form in self._forms(definition, unit, encoding)
        ]
        dual = next((each for each in forms if each.encoding == "vopd" and self._wave_size == 32), None)
        single = sorted((each for each in forms if each.encoding != "vopd"), key=lambda each: each.size)
        timed_as = self._timed_as.get(definition.name, definition.name)
        kind, cost = next(each for each in target_table("costs").items() if re.match(each[1]["pattern"], timed_as))
        latency = [cycles for since, cycles in cost["latency"].items() if int(since) <= self._chip.gfx][-1]
        timing = self._chip.costs.get(kind) or {"cycles": cost["cycles"], "latency": latency}
        return Spec(
            definition.name, row.mnemonic, unit, definition, tuple(single), timing["cycles"], timing["latency"], dual
        )

    def _forms(self, definition: Definition, unit: Unit, encoding: Encoding) -> Iterable[Form]:
        if "image" in definition.traits:
            return [smallest_image_form(definition, encoding, self._chip)]
        if "interpolates" in definition.traits or "parameter" in definition.traits:
            return [interpolation_form(definition, encoding, self._chip)]
        if unit is Unit.EXPORT:
            return [export_form(definition, encoding)]
        if unit is Unit.VALU:
            build = matrix_form if "matrix" in definition.traits else vector_form
            form = build(definition, encoding, self._chip, self._wave_size, _preset(definition.name))
            return [form] if form else []
        if encoding.format.startswith("sop"):
            return [
                evolve(scalar_form(definition, encoding, self._wave_size), preset=(*_preset(definition.name).items(),))
            ]
        forms = memory_forms(definition, encoding, self._chip)
        if "transposes" in definition.traits:  # all lanes share 256 elements
            size = 32 * int(definition.traits["transposes"][0]) // self._wave_size
            return [evolve(form, results=(evolve(form.results[0], size=size),)) for form in forms]
        return forms
