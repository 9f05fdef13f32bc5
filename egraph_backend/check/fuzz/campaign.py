"""Long runs: rounds of generated cases, each ending at its first new failure, which is shrunk."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count, cycle
from random import Random

from attrs import define, field, frozen
from hypothesis import HealthCheck, Phase, find, settings
from hypothesis.errors import NoSuchExample
from hypothesis.strategies import SearchStrategy

from ..results import CheckResult, Verdict
from .cases import Case, expression_cases, fragment_cases, image_cases, shader_cases, spill_cases

# The rounds of each kind: a strategy, and how many cases to draw from it.
_ROUNDS: dict[str, list[tuple[Callable[..., SearchStrategy[Case]], int]]] = {
    "expressions": [(expression_cases, 150)],
    "shaders": [(shader_cases, 25), (spill_cases, 10)],
    "images": [(image_cases, 12)],
    "fragments": [(fragment_cases, 30)],
}
_SETTINGS = settings(
    database=None,
    deadline=None,
    phases=(Phase.generate, Phase.shrink),
    suppress_health_check=list(HealthCheck),
)
_SHRINKING_SECONDS = 40


@frozen
class Failure:
    case: Case
    result: CheckResult


class _TimeIsUp(BaseException):
    """Not an Exception, which Hypothesis would take for a failure."""


@define(eq=False)
class Campaign:
    targets: Sequence[str]
    kinds: Sequence[str]
    seed: int = 0
    exact: bool = True
    verdicts: Counter[Verdict] = field(factory=Counter, init=False)  # of the generated cases, without shrinking
    _known: set[str] = field(factory=set, init=False)  # the failures that need not be shrunk again
    _found: set[Case] = field(factory=set, init=False)
    _smallest: Failure | None = field(default=None, init=False)
    _deadline: float = field(default=0, init=False)

    def rounds(self, seconds: float) -> Iterator[Failure | None]:
        """Each round's failure, if it has a new one. Shrinking the last may take some more time."""
        end = time.monotonic() + seconds
        turns = cycle([(target, *each) for target in self.targets for kind in self.kinds for each in _ROUNDS[kind]])
        for number in count():
            if time.monotonic() >= end:
                return
            target, cases, size = next(turns)
            self._smallest, self._deadline = None, end
            with suppress(NoSuchExample, _TimeIsUp):
                find(
                    cases(target, exact=self.exact),
                    self._fails,
                    settings=settings(_SETTINGS, max_examples=size),
                    random=Random(f"{self.seed}.{number}"),
                )
            yield self._new_failure()

    def _new_failure(self) -> Failure | None:
        found = self._smallest
        if not found or found.case in self._found:
            return None
        self._found.add(found.case)
        if _kind(found.result) != "a wrong value":
            self._known.add(_kind(found.result))
        return found

    def _fails(self, case: Case) -> bool:
        if time.monotonic() > self._deadline:
            raise _TimeIsUp
        result = case.check()
        self.verdicts[result.verdict] += not self._smallest
        if not is_failure(result) or _kind(result) in self._known:
            return False
        if not self._smallest:
            self._deadline = time.monotonic() + _SHRINKING_SECONDS
        elif _kind(result) != _kind(self._smallest.result):
            return False
        if not self._smallest or len(case.text) <= len(self._smallest.case.text):
            self._smallest = Failure(case, result)
        return True


def is_failure(result: CheckResult) -> bool:
    """Every generated loop is short, so here code that does not end is wrong too."""
    return result.verdict is Verdict.DIFFERS or any(cause.startswith("the NIR ends") for cause in result.causes)


def _kind(result: CheckResult) -> str:
    cause = result.causes[0]
    if cause.startswith(("line ", "with ", "the code stores")) or re.match("the NIR (?!ends)", cause):
        return "a wrong value"
    return re.sub(r"\b(0x[0-9a-f]+|[vs]?[\d,]+)\b", "N", cause)[:100]
