"""What a trial showed, as text and as JSON."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from attrs import frozen

from ...support.tables import printable, table
from ..bench import comparison_text as text
from ..bench.comparison import Comparison, RowPair, compare_pairs, relative
from ..usage.records import Usage
from ..usage.usage_text import Reasons
from .diffs import assembly_diff
from .trial import Trial, TrialResult

_BY = "instructions"
_MOST_LISTED = 5
_STOPPED_BY = {
    "guard": "its guards were never shown to hold",
    "target": "the target lacks its instructions",
    "float controls": "it was not granted its float freedoms",
    "exact": "it was not granted its float freedoms",
    "budget": "saturation ended too soon",
}


class _RuleRow(NamedTuple):
    rule: str
    matched: int
    allowed: int
    chosen: int
    shaders: int  # in whose code it is

    def remark(self, reasons: Reasons) -> str:
        if self.chosen:
            return ""
        if self.allowed:
            return "other code was no worse"
        if reasons.misses and (kind := reasons.misses[0][1].kind) in _STOPPED_BY:
            return _STOPPED_BY[kind]
        return "its guards were never shown to hold" if self.matched else "its left side was never found"


@frozen(slots=False)
class TrialReport:
    trial: Trial
    outcomes: Mapping[str, TrialResult]  # by shader

    def as_text(self, diffs: int, diff_lines: int) -> str:
        reasons = [list(each.as_text(row.rule)) for row, each in zip(self._rules, self._reasons, strict=True)]
        paragraphs = [self._table(), *filter(None, reasons), *map(self._totals, self._comparisons), self._effort()]
        paragraphs += [self._diff(name, diff_lines) for name in self._changed[:diffs]]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)

    def as_json(self, diffs: int) -> dict[str, Any]:
        shaders = [
            {
                "shader": name,
                "target": each.target,
                "changed": bool(each.after.assembly),
                "before": {**each.before.stats, "cpu_seconds": round(each.before.seconds, 3)},
                "after": {**each.after.stats, "cpu_seconds": round(each.after.seconds, 3)},
                "chosen": {
                    row.rule: used.chosen for row, used in zip(self._rules, each.usage, strict=True) if used.chosen
                },
            }
            for name, each in self.outcomes.items()
        ]
        return {
            "version": 1,
            "file": self.trial.file,
            "rules": [row._asdict() | each.as_json() for row, each in zip(self._rules, self._reasons, strict=True)],
            "comparisons": text.as_json(self._comparisons, _BY, _MOST_LISTED)["comparisons"],
            "shaders": shaders,
            "diffs": {name: self._diff_lines(name) for name in self._changed[:diffs]},
        }

    @cached_property
    def _rules(self) -> list[_RuleRow]:
        return [
            _RuleRow(
                used[0].rule,
                sum(each.matched for each in used),
                sum(each.allowed for each in used),
                sum(each.chosen for each in used),
                sum(each.chosen > 0 for each in used),
            )
            for used in self._by_rule
        ]

    @cached_property
    def _reasons(self) -> list[Reasons]:
        shaders = self.outcomes.keys()
        return [Reasons.of(dict(zip(shaders, used, strict=True)), self.trial.most_reasons) for used in self._by_rule]

    @property
    def _by_rule(self) -> Iterator[tuple[Usage, ...]]:
        return zip(*(each.usage for each in self.outcomes.values()), strict=True)

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        pairs = []
        for name, (target, before, after, _) in sorted(self.outcomes.items()):
            rows = ({**side.stats, "target": target, "code_hash": side.assembly} for side in (before, after))
            pairs.append(RowPair(name, *rows))
        return compare_pairs("without", f"with {self.trial.file}", pairs)

    @cached_property
    def _changed(self) -> list[str]:
        """Those that changed most come first, whether for better or for worse."""

        def change(name: str) -> list[float]:
            before, after = self.outcomes[name].before.stats, self.outcomes[name].after.stats
            return [-abs(relative(float(before[each]), float(after[each]))) for each in (_BY, "code_size", "latency")]

        return sorted((name for name, each in self.outcomes.items() if each.after.assembly), key=change)

    def _table(self) -> list[str]:
        head = "Proved rule", "Matched", "Allowed", "Chosen", "Shaders", ""
        rows = ((*row, row.remark(each)) for row, each in zip(self._rules, self._reasons, strict=True))
        return table([head, *rows], "< >7 >7 >7 >7 <")

    @staticmethod
    def _totals(comparison: Comparison) -> Iterator[str]:
        yield text.title(comparison)
        if not comparison.affected:
            yield "No code changed."
            return
        yield from text.totals(comparison)
        for kind, pairs in text.extremes(comparison, _BY).items():
            if pairs:
                yield f"Instrs {kind} in {len(pairs)}:"
            yield from (f"  {pair.shader}: {text.change(pair, _BY)}" for pair in pairs[:_MOST_LISTED])

    def _effort(self) -> Iterator[str]:
        sides = [[each.before for each in self.outcomes.values()], [each.after for each in self.outcomes.values()]]
        costs, terms = (
            [sum(float(each.stats[name]) for each in side) for side in sides] for name in ("predicted_cost", "terms")
        )
        seconds = [sum(each.seconds for each in side) for side in sides]
        stops = [sum(each.stats["saturation_stop"] != "saturated" for each in side) for side in sides]
        yield "Over all shaders:"
        yield f"Predicted cost: {costs[0]:.1f} -> {costs[1]:.1f} ({text.percent(relative(*costs))})"
        yield f"Terms in the e-graph: {terms[0]:.0f} -> {terms[1]:.0f} ({text.percent(relative(*terms))})"
        if stops[0] != stops[1]:
            yield f"Shaders that ran out of budget: {stops[0]} -> {stops[1]}"
        yield f"Compile time: {seconds[0]:.1f} s -> {seconds[1]:.1f} s"

    def _diff(self, name: str, most: int) -> Iterator[str]:
        outcome, lines = self.outcomes[name], self._diff_lines(name)
        yield f"{name}: {outcome.before.stats[_BY]} -> {outcome.after.stats[_BY]} instructions"
        yield from lines[:most] or ["Only registers differ."]
        if len(lines) > most:
            yield f"... and {len(lines) - most} more lines; --diff-lines shows them"

    def _diff_lines(self, name: str) -> list[str]:
        return list(assembly_diff(self.outcomes[name].before.assembly, self.outcomes[name].after.assembly))
