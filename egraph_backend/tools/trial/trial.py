"""Compiles a shader without some rules and with them."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from attrs import evolve, frozen

from ...api import shared_compiler
from ...lang.declarations import Rule, read_declarations
from ...lang.library import shipped_library
from ...nir.shader import Shader
from ...options import Options
from ...pipeline import Stages
from ...prove.api import ProofOptions, prove_rules
from ...prove.rule_files import is_mesa_form, with_rule_file
from ...support.errors import InputError, Location
from ...support.files import TextFile
from ..notation import value_names
from ..usage.records import Usage
from ..usage.usage import usage


@frozen
class Trial:
    file: str
    before: Options
    after: Options
    most_reasons: int  # near misses or losses, for each rule

    @property
    def rules(self) -> list[Rule]:
        """Those that only the second compile has."""
        old = {(rule.name, rule.at) for rule in shared_compiler(self.before).library.rules}
        library = shared_compiler(self.after).library
        new = [rule for rule in library.rules if (rule.name, rule.at) not in old]
        return [rule for rule in new if rule in library.own_rules] or new  # of a copy, those that were edited

    def warnings(self) -> Iterator[str]:
        library = shared_compiler(self.after).library
        own = [rule for rule in self.rules if rule in library.own_rules and not self.after.machine]
        for result in prove_rules(library, own, ProofOptions(self.after.proof_timeout)):
            yield from (f"{result.at}: warning: {warning}" for warning in result.warnings)


class Measurement(NamedTuple):
    stats: Mapping[str, int | float | str]
    assembly: str  # empty where both sides have the same
    seconds: float  # of CPU time


class TrialResult(NamedTuple):
    target: str
    before: Measurement
    after: Measurement
    usage: list[Usage]  # for each name among the trial's rules


def plan_trial(path: Path, options: Options, most_reasons: int) -> Trial:
    """Proves the rules, and raises UnprovedRuleError if that fails.

    A shipped file is taken out, not put in. An edited copy of one is measured against the original.
    """
    file, shipped = TextFile.of(path), shipped_library().rules
    if not is_mesa_form(file) and (family := _family_of(file)):
        before = evolve(options, without=(*options.without, family))
        trial = Trial(file.name, before, evolve(options, rules=(*options.rules, file)), most_reasons)
    else:
        others = [each for each in options.rules if Path(each.name).resolve() != path.resolve()]
        # `--without` may name a rule of the file, which the first compile does not know.
        own = {each.name for each in with_rule_file(shipped_library(), file).rules} - {each.name for each in shipped}
        before = evolve(options, rules=others, without=[name for name in options.without if name not in own])
        trial = Trial(file.name, before, evolve(options, rules=(*others, file)), most_reasons)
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


def try_shader(shader: Shader, trial: Trial, *, is_expression: bool = False) -> TrialResult:
    # The first compile fills caches for the second, so the sides take turns at that.
    if len(shader.file) % 2:
        (_, before), (stages, after) = _compile(shader, trial.before), _compile(shader, trial.after)
    else:
        (stages, after), (_, before) = _compile(shader, trial.after), _compile(shader, trial.before)
    if before.assembly == after.assembly:
        before, after = before._replace(assembly=""), after._replace(assembly="")
    used = usage(trial.rules, stages, value_names(shader, is_expression=is_expression), trial.most_reasons)
    return TrialResult(shader.abi.target, before, after, used)


def _compile(shader: Shader, options: Options) -> tuple[Stages, Measurement]:
    compiler = shared_compiler(options)
    start = time.process_time()
    stages = compiler.stages(shader)
    return stages, Measurement(stages.compiled.stats, stages.compiled.assembly, time.process_time() - start)
