"""Which forms of its operands an instruction can encode together, within the constant bus and literal limits."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ...machine.instruction import Extend
from ...machine.locations import Const
from ...machine.machine import Machine
from ...machine.specs import Spec
from .operand_forms import PLAIN, OperandForm
from .variants import Priced, ResultModifiers, Variants, operand_types


class OperandOptions(NamedTuple):
    """The forms of one operand. Options with the same signature differ only in which values they read."""

    forms: Sequence[OperandForm]
    sources: tuple[Hashable, ...]  # each once
    signature: int


Combination = tuple[tuple[int, ...], Priced]  # with an index into each operand's options


class Combinations:
    """Cached for one machine, by signature: few of them are new after the first shader."""

    def __init__(self, machine: Machine) -> None:
        self.variants = Variants(machine)
        self._signatures: dict[Hashable, int] = {}
        self._known: dict[Hashable, list[Combination]] = {}

    def options(self, forms: Sequence[OperandForm], kind: str, in_move: bool) -> OperandOptions:
        sources: dict[Hashable, int] = {}
        signature = tuple(
            [
                (
                    sources.setdefault(each.source, len(sources)),
                    each.place or self.variants.constant_key(each.source, kind, in_move),
                    each[2:],
                )
                for each in forms
            ]
        )
        return OperandOptions(forms, tuple(sources), self._signatures.setdefault(signature, len(self._signatures)))

    def fitting(self, spec: Spec, modifiers: ResultModifiers, operands: Sequence[OperandOptions]) -> list[Combination]:
        """All that some encoding accepts, except those that use a fallback register where the cheaper form fits."""
        seen: dict[Hashable, int] = {}
        repeats = [seen.setdefault(source, len(seen)) for options in operands for source in options.sources]
        key = spec, modifiers, *[options.signature for options in operands], *repeats
        found = self._known.get(key)
        if found is None:
            found = self._known[key] = list(self._search(spec, modifiers, operands))
        return found

    def _search(
        self, spec: Spec, modifiers: ResultModifiers, operands: Sequence[OperandOptions]
    ) -> Iterator[Combination]:
        assert spec.definition
        # Without a half to read, the plain instruction is as good.
        needs_half = "mix" in operand_types(spec) and spec.definition.results[0].type == "f32"
        candidates = [
            (picks, [options.forms[pick] for options, pick in zip(operands, picks, strict=True)])
            for picks in product(*(range(len(options.forms)) for options in operands))
        ]
        accepted: list[Sequence[OperandForm]] = []
        for picks, forms in sorted(candidates, key=lambda pair: sum(each.is_fallback for each in pair[1])):
            if needs_half and not any(each.modifiers.extend is Extend.FLOAT for each in forms):
                continue
            if any(_is_better(other, forms) for other in accepted):
                continue
            if variant := self.variants.of(spec, modifiers, forms):
                accepted.append(forms)
                yield picks, ((variant, 1),)


def _is_better(first: Sequence[OperandForm], second: Sequence[OperandForm]) -> bool:
    """Whether `second` is `first` with some operands moved to the registers that they fall back on."""
    return all(
        one == other or (other.is_fallback and not one.is_fallback and _same_value(one, other))
        for one, other in zip(first, second, strict=True)
    )


def _same_value(first: OperandForm, second: OperandForm) -> bool:
    if isinstance(first.source, Const):
        return first.modifiers == second.modifiers == PLAIN
    return (first.source, *first[2:5]) == (second.source, *second[2:5])
