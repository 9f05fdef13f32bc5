"""Checks the mutants of one shader."""

import gc
import time
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from random import Random

from equivalence import Equivalence
from mutants import Mutant, mutants

from egraph_backend import compile_shader
from egraph_backend.api import load_shader
from egraph_backend.check.checker import CheckOptions, check_on_runs, search_for
from egraph_backend.check.differential.trials import Run
from egraph_backend.check.results import Verdict
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.machine.loading import load_machine
from egraph_backend.nir.shader import Shader
from egraph_backend.options import Options
from egraph_backend.support.errors import BackendError

Counts = Counter[tuple[str, str]]  # by the kind of mutant, and its outcome
_FIRST_RUNS = 30


class _Equivalent(Exception):
    pass


class Trial:
    """The inputs that do not depend on the code are searched for once."""

    def __init__(self, shader: Shader, code: bytes, options: CheckOptions) -> None:
        self.shader, self.code, self.options = shader, code, options
        self.cfg = decode_cfg(code, load_machine(shader.abi.target, shader.abi.wave_size))
        self.search = search_for(shader, options, code)
        self.runs = list(self.search.runs())
        self.unchanged = check_on_runs(self.search, self.runs, code)

    def outcomes(self, count: int) -> Iterator[tuple[Mutant, str]]:
        """Each is "differs", "endless", "suspect", "refused", "equivalent" or "survived"."""
        random = Random(f"{self.options.seed} {self.shader.name} {self.shader.abi.target}")
        if self.unchanged.verdict is not Verdict.DIFFERS:
            for mutant in mutants(self.code, self.cfg, count, random, exact=self.options.exact):
                yield mutant, self._outcome(mutant)

    def _outcome(self, mutant: Mutant) -> str:
        try:
            result = check_on_runs(self.search, self._runs_unless_equivalent(mutant), mutant.code)
        except BackendError:
            return "refused"
        except _Equivalent:
            return "equivalent"
        if result.verdict is Verdict.DIFFERS:
            return "differs"
        if not result.is_suspect or self.unchanged.is_suspect:
            return "survived"
        return "suspect" if result.causes[0].startswith("suspect") else "endless"

    def _runs_unless_equivalent(self, mutant: Mutant) -> Iterator[Run]:
        """Most mutants fail at once. For the others, the proof takes less time than the rest of the check."""
        yield from self.runs[:_FIRST_RUNS]
        if self._proof.holds(mutant.offset, mutant.instruction):
            raise _Equivalent
        yield from self.runs[_FIRST_RUNS:]

    @cached_property
    def _proof(self) -> Equivalence:
        return Equivalence(self.shader, self.cfg)


def report(count: int, options: CheckOptions, compiled: Path | None, file: Path) -> tuple[list[str], Counts]:
    """The lines to print for one shader, and its outcomes."""
    gc.set_threshold(200_000)  # as `egb` does
    shader, start = load_shader(file), time.process_time()
    if compiled:
        code = (compiled / shader.abi.target / f"{file.stem}.bin").read_bytes()
    else:
        code = compile_shader(file, options=Options(exact=options.exact)).code
    name, trial = f"{shader.abi.target}/{file.stem}", Trial(shader, code, options)
    verdict, causes = trial.unchanged.verdict.value, trial.unchanged.causes[:1]
    lines = [" ".join([f"{verdict:<9} {name}, unchanged, in {time.process_time() - start:.1f} s", *causes])]
    found = list(trial.outcomes(count))
    shown = ((each, outcome) for each, outcome in found if outcome in ("survived", "suspect"))
    lines += [f"{outcome:<9} {name} {each.offset:#x}  {each.text}" for each, outcome in shown]
    return lines, Counter((each.kind, outcome) for each, outcome in found)
