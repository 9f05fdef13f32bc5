"""Every distinct claim that a rule makes: at each size, on each chip that has its instructions, in each mode."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import product

from attrs import evolve, frozen

from ..lang.declarations import Rule
from ..lang.instances import Instance, instances
from ..lang.library import Library
from ..lang.meanings import Meanings, Settings
from ..lang.terms import MAX_DEPTH, MAX_TERMS, is_within_limits
from ..machine.loading import distinct_machines
from ..machine.machine import Machine
from ..support.errors import InputError
from .claims import Claim, claim_of

SettingsRead = tuple[tuple[str, int], ...]  # the settings that were looked at, with their values


@frozen(eq=False)
class Case:
    instance: Instance
    settings: Settings  # the first that give this claim
    settings_read: SettingsRead
    claim: Claim

    @property
    def sizes(self) -> list[int]:
        return [each.size for each in self.instance.variables]

    def __str__(self) -> str:
        return " ".join(
            [self.instance.sizes or "this rule", *(f"{name}={value:d}" for name, value in self.settings_read)]
        )


@frozen(eq=False)
class Coverage:
    cases: tuple[Case, ...]  # the most usual first, so that a counterexample uses those if it can
    why_empty: str


def coverage(library: Library, rule: Rule, settings: Sequence[Settings] = (), imagined: Sequence[str] = ()) -> Coverage:
    """Under all settings, if none are given. Every generation is taken to have the `imagined` instructions."""
    unused: dict[SettingsRead, list[tuple[Instance, Claim]]] = {}  # those that no machine so far can use
    cases: dict[Claim, Case] = {}
    for each in settings or every_settings():
        settings_read = next((key for key in unused if all(getattr(each, name) == value for name, value in key)), None)
        if settings_read is None:
            meanings = Meanings(library, each)
            made = [(instance, claim_of(instance, meanings)) for instance in _sized(rule, meanings)]
            settings_read = tuple((name, getattr(each, name)) for name in sorted(meanings.settings_read))
            unused[settings_read] = made
        for instance, claim in list(unused[settings_read]):
            if _can_fire(instance, each, imagined):
                unused[settings_read].remove((instance, claim))
                cases.setdefault(claim, Case(instance, each, settings_read, claim))
    ordered = sorted(cases.values(), key=lambda case: sum(size != 32 for size in case.sizes))
    return Coverage(tuple(ordered), _why_empty([instance for made in unused.values() for instance, _ in made]))


def _sized(rule: Rule, meanings: Meanings) -> list[Instance]:
    """No rule is used before it is proved, so the limits are checked here and cost the compiler nothing."""
    with suppress(RecursionError):
        made = instances(rule, meanings)
        roots = ([each.left, each.right, *each.guards, *(step.condition for step in each.steps)] for each in made)
        if all(is_within_limits(each, is_shared=rule.kind == "fact") for each in roots):
            return made
    raise InputError(f"written out, a rule may nest {MAX_DEPTH} deep and have {MAX_TERMS} terms at most", rule.at)


@cache
def every_settings() -> list[Settings]:
    chips = sorted(
        _machines(), key=lambda each: (each.gfx != Settings().gfx, -each.gfx, -each.wave, each != Settings())
    )
    return [
        evolve(chip, flush32=flush32, flush16=flush16, rtz32=rtz32, rtz16=rtz16)
        for rtz32, rtz16, flush16, flush32 in product((False, True), (False, True), (False, True), (True, False))
        for chip in chips
    ]


@cache
def machines_with(settings: Settings) -> list[Machine]:
    """They differ in their instructions."""
    return _machines()[evolve(settings, flush32=True, flush16=False, rtz32=False, rtz16=False)]


@cache
def _machines() -> dict[Settings, list[Machine]]:
    found: dict[Settings, list[Machine]] = {}
    for machine in sorted(distinct_machines(), key=lambda each: not each.chip.main):
        found.setdefault(machine.chip.settings(machine.wave_size), []).append(machine)
    return found


def _can_fire(instance: Instance, settings: Settings, imagined: Sequence[str]) -> bool:
    needed = [function.name for function in instance.functions if function.definition.kind == "instruction"]
    return not _is_contradictory(instance) and any(
        all(name in machine.specs or name in imagined for name in needed) for machine in machines_with(settings)
    )


def _is_contradictory(instance: Instance) -> bool:
    return bool(instance.divergent & (instance.uniform | instance.constants))


def _why_empty(unused: list[Instance]) -> str:
    if not unused:
        return "its guards exclude every size and setting"
    if _is_contradictory(unused[0]):
        return "a value cannot be both uniform and divergent"
    return "no generation that its guards allow has all of its instructions"
