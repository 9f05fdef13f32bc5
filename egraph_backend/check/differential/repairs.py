"""Small changes to a run that went wrong, or that showed too little: each solves for one thing."""

from collections import defaultdict
from collections.abc import Iterator
from random import Random

from attrs import define

from ...nir.shader import If, Intrinsic, blocks
from .inputs import Recipe
from .paths import LanePath, RecentPaths, Target
from .solving import PathSolver
from .symbolic import Symbolic
from .trace import Event, Trace
from .trials import Trial


@define(eq=False)
class Repairs:
    paths: RecentPaths
    solver: PathSolver
    random: Random

    def valid_access(self, trial: Trial, trace: Trace) -> Recipe | None:
        """For a run that ends in a faulty one."""
        last = trace.events[-1] if trace.events else None
        if last and isinstance(last.node, Intrinsic) and last.node.info.space:
            for _ in range(3):
                path = self.paths.of(trial.recipe, trace, *last.place)
                if not (holds := path.is_valid(last)).value:
                    return self._solved(path, last, holds)
        return None

    def shorter_loop(self, trial: Trial, trace: Trace) -> Recipe | None:
        exits: dict[If, list[Event]] = defaultdict(list)
        for event in trace.events:
            if isinstance(event.node, If) and _exit_side(event.node) is not None:
                exits[event.node].append(event)
        for events in sorted(exits.values(), key=lambda some: -some[-1].iteration * self.random.random())[:4]:
            longest = max(range(len(events)), key=lambda at: events[at].iteration)
            event = events[max(longest - max(events[longest].iteration - self.random.randint(1, 3), 0), 0)]
            assert isinstance(event.node, If)
            path = self.paths.of(trial.recipe, trace, *events[longest].place)
            holds = path.cases(event, "branch")[bool(_exit_side(event.node))]
            if recipe := self._solved(path, event, holds, share=0.9):  # the other lanes must leave it too
                return recipe
        return None

    def right_checksums(self, trial: Trial, trace: Trace) -> Iterator[Recipe]:
        tests = {each.node: each for each in trace.events if each.node in trace.roles.checksums and each.live}
        for event in list(tests.values())[-2:]:
            path = self.paths.of(trial.recipe, trace, *event.place, prefers_known=True)
            is_equal = path.cases(event, "equality")[0]
            if not is_equal.value and (recipe := self._solved(path, event, is_equal, worth=2)):
                yield recipe

    def _solved(
        self, path: LanePath, event: Event, holds: Symbolic, worth: float = 10, share: float = 0
    ) -> Recipe | None:
        constraints = [each for each in path.constraints if each.kind != "aliasing"]
        changes = self.solver.reach(path, Target(None, event.time, holds, worth), constraints)
        return path.shared_recipe(changes, share, self.solver.random) if changes else None


def _exit_side(branch: If) -> bool | None:
    """The value of the condition that leads straight to a break, if any."""
    for value, side in ((True, branch.then), (False, branch.otherwise)):
        if any(each.jump == "break" for each in blocks(side[-1:])):
            return value
    return None
