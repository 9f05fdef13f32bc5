"""Compiles a shader without some rules and with them."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from attrs import evolve, frozen

from ...api import load_shader, shared_compiler
from ...driver.options import CaptureOptions
from ...lang.declarations import Rule, read_declarations
from ...lang.library import shipped_library
from ...nir.shader import Shader
from ...options import Options
from ...pipeline import Stages
from ...support.errors import InputError, Location
from ...support.files import TextFile
from .usage import Usage, usage


@frozen
class Trial:
    file: str
    before: Options
    after: Options

    @property
    def rules(self) -> list[Rule]:
        """Those that only the second compile has."""
        old = {(rule.name, rule.at) for rule in shared_compiler(self.before).library.rules}
        library = shared_compiler(self.after).library
        new = [rule for rule in library.rules if (rule.name, rule.at) not in old]
        return [rule for rule in new if rule in library.own_rules] or new  # of a copy, those that were edited


class Measurement(NamedTuple):
    stats: Mapping[str, int | float | str]
    assembly: str  # empty where both sides have the same
    seconds: float  # of CPU time


class TrialResult(NamedTuple):
    target: str
    before: Measurement
    after: Measurement
    usage: list[Usage]  # for each of the trial's rules


def plan_trial(path: Path, options: Options) -> Trial:
    """Proves the rules, and raises UnprovedRuleError if that fails.

    A shipped file is taken out, not put in. An edited copy of one is measured against the original.
    """
    file, shipped = TextFile.of(path), shipped_library().rules
    if family := _family_of(file):
        before = evolve(options, without=(*options.without, family))
        trial = Trial(file.name, before, evolve(options, rules=(*options.rules, file)))
    else:
        others = [each for each in options.rules if Path(each.name).resolve() != path.resolve()]
        # `--without` may name a rule of the file, which the first compile does not know.
        own = {each.name for each in read_declarations(file.text, file.name)} - {each.name for each in shipped}
        before = evolve(options, rules=others, without=[name for name in options.without if name not in own])
        trial = Trial(file.name, before, evolve(options, rules=(*others, file)))
    if not trial.rules:
        raise InputError("it has no rule to try", Location(file.name))
    return trial


def _family_of(file: TextFile) -> str | None:
    """If it is a shipped file, or a copy in which nothing was edited."""
    library, declared = shipped_library(), read_declarations(file.text, file.name)
    for original in library.originals_of([each for each in declared if isinstance(each, Rule)], file.name):
        theirs = read_declarations(TextFile.of(original).text, original)
        if [each.statement.words for each in theirs] == [each.statement.words for each in declared]:
            return Path(original).stem
    return None


def run_trial(path: Path, trial: Trial, target: str | None, capture: CaptureOptions) -> TrialResult:
    shader = load_shader(path, target=target, capture=capture)
    # The first compile fills caches for the second, so the sides take turns at that.
    if len(path.name) % 2:
        (_, before), (stages, after) = _compile(shader, trial.before), _compile(shader, trial.after)
    else:
        (stages, after), (_, before) = _compile(shader, trial.after), _compile(shader, trial.before)
    if before.assembly == after.assembly:
        before, after = before._replace(assembly=""), after._replace(assembly="")
    return TrialResult(shader.abi.target, before, after, usage(trial.rules, stages))


def _compile(shader: Shader, options: Options) -> tuple[Stages, Measurement]:
    compiler = shared_compiler(options)
    start = time.process_time()
    stages = compiler.stages(shader)
    return stages, Measurement(stages.compiled.stats, stages.compiled.assembly, time.process_time() - start)
