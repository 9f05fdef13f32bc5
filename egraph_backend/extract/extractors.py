"""Where an extractor comes from: a shipped name, or Python."""

import operator
from functools import partial

from ..support.errors import InputError, suggestion
from ..support.extras import require
from ..support.plugins import Plugin, name_of, user_failure
from .problem import Extractor, Problem, Selection
from .solvers.area_flow import extract_shared, extract_tree
from .solvers.greedy import extract_greedy
from .solvers.local_search import extract_local

ExtractorChoice = str | Plugin | Extractor

_HEURISTICS = {"tree": extract_tree, "greedy": extract_greedy, "flow": extract_shared, "local": extract_local}
EXTRACTORS = (*_HEURISTICS, "windowed", "ilp")


def extractor(choice: ExtractorChoice, ilp_timeout: float) -> Extractor:
    if not isinstance(choice, str):
        own = choice.load() if isinstance(choice, Plugin) else choice
        if not callable(own):
            raise InputError(f"the extractor `{name_of(choice)}` cannot be called")
        return partial(_validated, own, name_of(choice))
    if choice not in EXTRACTORS:
        known = f"; give {', '.join(EXTRACTORS)} or MODULE:NAME"
        raise InputError(f"there is no extractor `{choice}`{suggestion(choice, EXTRACTORS) or known}")
    if choice in _HEURISTICS:
        return _HEURISTICS[choice]
    require("highspy", "the extractor `windowed`, which -O3 uses," if choice == "windowed" else "the extractor `ilp`")
    from .solvers.exact import extract_exact, extract_windowed

    return extract_windowed if choice == "windowed" else partial(extract_exact, seconds=ilp_timeout)


def _validated(own: Extractor, name: str, problem: Problem) -> Selection:
    """A user's extractor sees only solvable problems, and a copy, so that the check of its answer is sound."""
    if not problem.is_solved_by(fallback := extract_tree(problem)):
        return fallback
    try:
        answer = own(problem.labelled())
    except Exception as error:
        raise user_failure(f"the extractor `{name}` failed", error) from error
    try:
        if isinstance(answer, dict) or len(selection := list(map(operator.index, answer))) != len(problem.classes):
            raise TypeError
        problem.needed(selection)
    except TypeError:
        cause = f"it must be a list of {len(problem.classes)} integers, one for each class"
        raise InputError(f"the answer of the extractor `{name}` is refused: {cause}") from None
    except ValueError as error:
        raise InputError(f"the answer of the extractor `{name}` is refused: {error}") from None
    return selection
