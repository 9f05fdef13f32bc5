"""Every distinct claim that a rule makes: at each size, on each generation that has its instructions, in each mode."""

from functools import cache
from itertools import product

from attrs import frozen

from ..lang.declarations import Rule
from ..lang.instances import Instance, instances
from ..lang.library import Library
from ..lang.meanings import Meanings, Settings
from .claims import Claim, claim_of

_TARGETS = {10: "gfx1030", 11: "gfx1100", 9: "gfx900", 8: "gfx803", 7: "gfx704"}
# The usual settings come first, so that a counterexample uses them if it can.
_EVERY_SETTINGS = [
    Settings(gfx, wave, flush32, flush16, rtz32, rtz16)
    for rtz32, rtz16, flush16, flush32 in product((False, True), (False, True), (False, True), (True, False))
    for gfx, wave in product(_TARGETS, (64, 32))
    if wave == 64 or gfx >= 10
]


@frozen(eq=False)
class Case:
    instance: Instance
    settings: tuple[tuple[str, int], ...]  # those that were looked at; the first choice that gives this claim
    claim: Claim


@frozen(eq=False)
class Coverage:
    cases: tuple[Case, ...]
    why_empty: str


def coverage(library: Library, rule: Rule) -> Coverage:
    found: dict[tuple[tuple[str, int], ...], list[Instance]] = {}
    cases: dict[Claim, Case] = {}
    framed: set[Instance] = set()
    for settings in _EVERY_SETTINGS:
        read = next((key for key in found if all(getattr(settings, name) == value for name, value in key)), None)
        if read is None:
            meanings = Meanings(library, settings)
            made = instances(rule, meanings)
            read = tuple((name, getattr(settings, name)) for name in sorted(meanings.settings_read))
            found[read] = made
        for instance in found[read]:
            if instance not in framed and _can_fire(instance, settings):
                framed.add(instance)
                claim = claim_of(instance)
                cases.setdefault(claim, Case(instance, read, claim))
    ordered = sorted(cases.values(), key=lambda case: sum(each.size != 32 for each in case.instance.variables))
    return Coverage(tuple(ordered), _why_empty([instance for made in found.values() for instance in made]))


def _can_fire(instance: Instance, settings: Settings) -> bool:
    needed = [function.name for function in instance.functions if function.definition.kind == "instruction"]
    return not _is_contradictory(instance) and all(name in _offered(settings.gfx, settings.wave) for name in needed)


def _is_contradictory(instance: Instance) -> bool:
    return bool(instance.divergent & (instance.uniform | instance.constants))


@cache
def _offered(gfx: int, wave: int) -> frozenset[str]:
    from ..machine.loading import load_machine

    return frozenset(load_machine(_TARGETS[gfx], wave).specs)


def _why_empty(made: list[Instance]) -> str:
    if not made:
        return "its guards exclude every size and setting"
    if _is_contradictory(made[0]):
        return "a value cannot be both uniform and divergent"
    return "no generation that its guards allow has all of its instructions"
