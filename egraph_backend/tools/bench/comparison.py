"""What changed between two sets of results, for each target and pair of configurations."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from attrs import evolve, frozen

from ...support.errors import InputError, Location, suggestion
from ...support.files import read_text
from .rows import Row, RowStatus, read_rows

# With the labels, and in the order, that Mesa's commit messages have.
LABELS = {
    "waves": "MaxWaves",
    "instructions": "Instrs",
    "code_size": "CodeSize",
    "sgprs": "SGPRs",
    "vgprs": "VGPRs",
    "spilled_sgprs": "SpillSGPRs",
    "spilled_vgprs": "SpillVGPRs",
    "scratch_size": "Scratch",
    "latency": "Latency",
    "inverse_throughput": "InvThroughput",
    "vmem_clauses": "VClause",
    "smem_clauses": "SClause",
    "copies": "Copies",
    "branches": "Branches",
    "valu": "VALU",
    "salu": "SALU",
    "vmem": "VMEM",
    "smem": "SMEM",
    "vopd": "VOPD",
}
MORE_IS_BETTER = ("waves", "vopd")


@frozen
class Results:
    """The rows of one configuration, by target and shader."""

    name: str
    configuration: str
    rows: Mapping[str, Mapping[str, Row]]
    is_aco: bool = False


def read_results(path: Path) -> list[Results]:
    """Of two rows with one key the later counts, as in a run that was cut off while it retried."""
    found: dict[str, dict[str, dict[str, Row]]] = {}
    for row in read_rows(read_text(path).split("\n"), str(path)):
        found.setdefault(str(row["configuration"]), {}).setdefault(str(row["target"]), {})[str(row["shader"])] = row
    if not found:
        raise InputError("it has no rows", Location(str(path)))
    return [Results(f"{path} [{name}]" if len(found) > 1 else str(path), name, rows) for name, rows in found.items()]


class RowPair(NamedTuple):
    shader: str
    before: Row
    after: Row

    def values(self, statistic: str) -> tuple[float, float]:
        return float(self.before[statistic]), float(self.after[statistic])

    def change(self, statistic: str) -> float:
        return relative(*self.values(statistic))

    def gain(self, statistic: str) -> float:
        """Positive if the shader was helped."""
        return self.change(statistic) * (1 if statistic in MORE_IS_BETTER else -1)


def relative(before: float, after: float) -> float:
    return after / before - 1 if before else math.inf if after else 0.0


@frozen
class Total:
    before: float
    after: float
    decrease: float  # over the shaders where it fell
    increase: float


@frozen(slots=False)
class Comparison:
    target: str
    before: Results
    after: Results
    pairs: Sequence[RowPair]  # the shaders that compiled on both sides, from the same input
    left_out: Mapping[str, Sequence[str]]  # the others, by reason

    @cached_property
    def statistics(self) -> list[str]:
        return [name for name in LABELS if all(name in pair.before and name in pair.after for pair in self.pairs)]

    @cached_property
    def affected(self) -> list[RowPair]:
        """Their code differs, or a statistic does."""
        return [
            pair
            for pair in self.pairs
            if any(pair.before[name] != pair.after[name] for name in self.statistics) or _differ(pair, "code_hash")
        ]

    def total(self, statistic: str) -> Total:
        """Over the affected shaders."""
        values = [pair.values(statistic) for pair in self.affected]
        return Total(
            sum(before for before, _ in values),
            sum(after for _, after in values),
            sum(max(before - after, 0) for before, after in values),
            sum(max(after - before, 0) for before, after in values),
        )

    def ratios(self, statistic: str) -> list[float]:
        """After over before, for every shader where neither is zero."""
        return [after / before for before, after in (pair.values(statistic) for pair in self.pairs) if before and after]

    def mean_ratio(self, statistic: str) -> float | None:
        ratios = self.ratios(statistic)
        return geometric_mean(ratios) if ratios else None

    def helped(self, statistic: str) -> list[RowPair]:
        return sorted((pair for pair in self.pairs if pair.gain(statistic) > 0), key=lambda p: -p.gain(statistic))

    def hurt(self, statistic: str) -> list[RowPair]:
        return sorted((pair for pair in self.pairs if pair.gain(statistic) < 0), key=lambda p: p.gain(statistic))


def _differ(pair: RowPair, column: str) -> bool:
    return column in pair.before and column in pair.after and pair.before[column] != pair.after[column]


def matched(before: list[Results], after: list[Results] | None, baseline: str | None) -> list[tuple[Results, Results]]:
    """Within one file, or from one baseline, every configuration is compared. Otherwise those of the same name are."""
    names = {each.configuration: each for each in before}
    if baseline is not None and baseline not in names:
        known = f"; there are {', '.join(f'`{name}`' for name in names)}"
        raise InputError(f"no configuration is named `{baseline}`{suggestion(baseline, names) or known}")
    base = before[0] if baseline is None else names[baseline]
    if after is None:
        if len(before) == 1:
            raise InputError(f"{base.name} has only one configuration; give a second file to compare it with")
        base = evolve(base, name=base.configuration)
        return [(base, evolve(each, name=name)) for name, each in names.items() if name != base.name]
    if baseline is not None or len(before) == 1:
        return [(base, each) for each in after]
    if not (pairs := [(names[each.configuration], each) for each in after if each.configuration in names]):
        raise InputError("the two files have no configuration in common; name one of the first with --baseline")
    return pairs


def compare(before: Results, after: Results) -> Iterator[Comparison]:
    for target in after.rows:
        if target in before.rows:
            old, new = before.rows[target], after.rows[target]
            pairs: list[RowPair] = []
            left_out: dict[str, list[str]] = {}
            for shader in sorted(new.keys() if before.is_aco else old.keys() | new.keys()):
                if reason := _why_left_out(shader, old.get(shader), new.get(shader)):
                    left_out.setdefault(reason, []).append(shader)
                else:
                    pairs.append(RowPair(shader, old[shader], new[shader]))
            yield Comparison(target, before, after, pairs, left_out)


def compare_pairs(before: str, after: str, pairs: Sequence[RowPair]) -> list[Comparison]:
    """Of rows that come from no results file. Each has its `target`."""
    targets = dict.fromkeys(str(pair.after["target"]) for pair in pairs)
    sides = Results(before, before, {}), Results(after, after, {})
    return [Comparison(each, *sides, [p for p in pairs if p.after["target"] == each], {}) for each in targets]


def _why_left_out(shader: str, before: Row | None, after: Row | None) -> str:
    if not before or not after:
        return "with no row before" if after else "with no row after"
    if failed := [side for side, row in (("before", before), ("after", after)) if row["status"] != RowStatus.OK]:
        return f"that failed {' and '.join(failed)}"
    return "whose input changed" if _differ(RowPair(shader, before, after), "input_hash") else ""
