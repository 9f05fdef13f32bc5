"""What a self-test found, as data and as text for a bug report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from attrs import Factory, asdict, define, frozen

from ...support.tables import counted, table

VERSION = 1  # of the JSON
KINDS = ("launches", "instructions", "encodings", "questions")
EXAMPLES = 3  # that are kept of one difference
_MOST_SHOWN = 40


@frozen
class Example:
    inputs: Mapping[str, str]
    gpu: Mapping[str, str]
    emulator: Mapping[str, str]


@frozen
class Difference:
    kind: str
    name: str
    what: str  # an instruction as LLVM writes it, or a launch's buffer
    setting: str  # the wave size and the float mode
    count: int
    cases: int
    examples: Sequence[Example]
    note: str = ""


@define
class Report:
    egb: str
    device: Mapping[str, str]
    tested: dict[str, set[str]] = Factory(lambda: {kind: set() for kind in KINDS})  # their names
    cases: Counter[str] = Factory(Counter)
    differences: list[Difference] = Factory(list)
    skipped: dict[str, str] = Factory(dict)  # the reason, by name
    stopped: str = ""  # why the rest was not run

    @property
    def agrees(self) -> bool:
        return not (self.differences or self.stopped)

    def add(self, kind: str, name: str, cases: int) -> None:
        self.tested[kind].add(name)
        self.cases[kind] += cases

    def totals(self) -> dict[str, dict[str, int]]:
        differing = Counter(kind for kind, _ in {(each.kind, each.name) for each in self.differences})
        return {
            kind: {"tested": len(names), "cases": self.cases[kind], "differ": differing[kind]}
            for kind, names in self.tested.items()
        }

    def record(self) -> dict[str, object]:
        return {
            "version": VERSION,
            "egb": self.egb,
            "device": self.device,
            "agrees": self.agrees,
            "totals": self.totals(),
            "skipped": self.skipped,
            "stopped": self.stopped or None,
            "differences": [asdict(each) for each in self.differences],
        }

    def lines(self) -> Iterator[str]:
        yield f"egb {self.egb} on {self.device['name']}, {self.device['target']}, {self.device['driver']}"
        rows = [(kind, *(f"{count:,}" for count in each.values())) for kind, each in self.totals().items()]
        yield from ("", *table([("", "tested", "cases", "differ"), *rows], "< > > >"), "")
        yield from (f"Skipped {name}: {reason}" for name, reason in self.skipped.items())
        by_name: dict[tuple[str, str], list[Difference]] = {}
        for each in self.differences:
            by_name.setdefault((each.kind, each.name), []).append(each)
        for first, *others in list(by_name.values())[:_MOST_SHOWN]:
            yield from _difference_lines(first, len(others))
        if len(by_name) > _MOST_SHOWN:
            yield f"These differ too (see --json): {' '.join(name for _, name in list(by_name)[_MOST_SHOWN:])}"
        if self.stopped:
            yield f"Stopped: {self.stopped}"
        elif self.agrees:
            yield "The GPU agrees with the emulator." if self.cases else "Nothing was compared."


def _difference_lines(first: Difference, others: int) -> Iterator[str]:
    more = f", and in {counted(others, 'more run')}" if others else ""
    yield f"{first.name}: {first.count:,} of {first.cases:,} differ ({first.setting}){more}"
    rows = [
        (f"  {side}", "  ".join(f"{name}={value}" for name, value in values.items()))
        for side, values in asdict(first.examples[0]).items()
    ]
    yield from (f"  {each}" for each in (first.note, first.what) if each)
    yield from (*table(rows, "< <"), "")
