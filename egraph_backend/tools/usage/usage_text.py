"""Why a rule is not in the code of some shaders, as text and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...lang.declarations import Rule
from ...nir.shader import Value
from ...pipeline import Stages
from ..notation import shortened
from .misses import varied
from .records import Loss, Miss, Usage
from .usage import usage

_ABOUT_AS_NEAR = 0.1


class Reasons(NamedTuple):
    """Each with its shader."""

    misses: list[tuple[str, Miss]]
    losses: list[tuple[str, Loss]]
    is_absent: bool = False  # it has not even a near miss

    @staticmethod
    def of(usages: Mapping[str, Usage], most: int) -> "Reasons":
        """Only of the furthest stage that the rule reached in any shader."""
        if any(each.chosen for each in usages.values()):
            return Reasons([], [])
        if any(each.allowed for each in usages.values()):
            losses = [(shader, loss) for shader, each in usages.items() for loss in each.losses]
            losses.sort(key=lambda each: each[1].distance)
            return Reasons([], varied(((each[1].cause, each) for each in losses), most))
        misses = [(shader, miss) for shader, each in usages.items() for miss in each.misses]
        misses.sort(key=lambda each: each[1].distance)
        misses = [each for each in misses if each[1].distance < max(misses[0][1].distance + _ABOUT_AS_NEAR, 1)]
        return Reasons(varied(((each[1].kind, each) for each in misses), most), [], most > 0 and not misses)

    def as_text(self, rule: str) -> Iterator[str]:
        if self.misses:
            yield f"{rule} never fired. The nearest misses:"
        elif self.is_absent:
            yield f"{rule} never fired: nothing here is like its left side."
        for shader, miss in self.misses:
            yield from (_heading(shader, miss), f"      {miss.cause}")
        if self.losses:
            yield f"{rule} fired, and lost:"
        for shader, loss in self.losses:
            yield from (_heading(shader, loss), f"      {loss.cause}")
            for label, code in (("won", loss.won), ("lost", loss.lost)):
                if code:
                    source = f"  [{code.rule}]" if code.rule else ""
                    yield f"      {label:5}{code.cost:6.2f}  {shortened(code.text)}{source}"

    def as_json(self) -> dict[str, Any]:
        def plain(loss: Loss) -> dict[str, Any]:
            return loss._asdict() | {"won": loss.won and loss.won._asdict(), "lost": loss.lost and loss.lost._asdict()}

        return {
            "misses": [{"shader": shader, **miss._asdict()} for shader, miss in self.misses],
            "losses": [{"shader": shader, **plain(loss)} for shader, loss in self.losses],
        }


def unused_rules(
    rules: Sequence[Rule], stages: Stages, names: Mapping[Value, str], shader: str, most: int
) -> dict[str, Reasons]:
    found = usage(rules, stages, names, most) if rules and most else []
    return {each.rule: Reasons.of({shader: each}, most) for each in found if not each.chosen}


def _heading(shader: str, place: Miss | Loss) -> str:
    return f"  {shader}:{place.line}: {place.term}" if shader and place.line else f"  {place.term}"
