"""The whole pipeline. `Compiler.stages` shows it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from attrs import evolve, frozen

from .asm.assemble import Assembled, assemble, assign_placeholder_opcodes
from .asm.compiled_program import CompiledProgram
from .asm.driver import driver_settings
from .asm.registers_note import registers_note
from .codegen.cleanup.passes import clean_up
from .codegen.finish.passes import finish
from .codegen.ir.program import Program
from .codegen.ir.register_sets import register_counts
from .codegen.lower.control_flow import lower
from .codegen.lower.dead_loads import remove_dead_loads
from .codegen.lower.dead_restores import remove_dead_restores
from .codegen.lower.narrowing import narrow_results
from .codegen.lower.placement import place
from .codegen.lower.subgroup.folding import fold_lane_moves
from .codegen.regalloc.allocator import Allocation, allocate
from .codegen.retries import Outcome, Retries, outline_of
from .codegen.schedule.occupancy import Estimate
from .codegen.schedule.scheduler import schedule
from .codegen.statistics import statistics
from .extract.choices.combinations import Combinations
from .extract.choices.graph import ChoiceGraph
from .extract.chosen import Chosen
from .extract.costs import Pricing
from .extract.extractors import extractor
from .extract.models import cost_model
from .extract.problem import Bounded
from .extract.selector import Selector
from .lang.meanings import Meanings
from .machine.loading import load_machine
from .machine.locations import Reg
from .machine.machine import Machine
from .machine.specs import KEEP
from .machine.what_if import read_what_if
from .nir.shader import Shader
from .options import Options
from .prove.rule_set import rule_set
from .saturate.freedoms import Freedoms
from .saturate.rulebook import RuleBook
from .saturate.saturation import Budget, Saturated
from .support.gc_pause import gc_paused
from .support.plugins import name_of
from .translate.skeleton import Skeleton
from .translate.structure import translate

_LOCK = threading.RLock()  # for the process: compilers share machines and meanings, which are filled in lazily
_BUDGETS = (  # by level
    Budget(rounds=0),
    Budget(rounds=3, growth=2.0),
    Budget(spare_rounds=3),
    Budget(rounds=12, growth=8.0, spare_terms=4000, members=24, exploring=1_000_000),
)
_IMAGINED_NOTE = "; For an imagined machine: no GPU can run this.\n"

# It is given the name of each stage and what that made, which a later stage may change.
Observer = Callable[[str, object], None]


@frozen(eq=False, repr=False)
class Explored:
    """Every way to compute a shader. It depends on neither the cost model nor the extractor."""

    skeleton: Skeleton
    saturated: Saturated
    choices: ChoiceGraph
    seconds: float  # of CPU time


@frozen(eq=False, repr=False)
class Stages:
    """What a compile makes on its way, for the tools that look inside one."""

    machine: Machine
    explored: Explored
    chosen: Chosen
    program: Program  # as it was assembled
    assembled: Assembled
    compiled: CompiledProgram
    extraction_seconds: float


class Compiler:
    """Loads the rules once, and proves those that are not shipped. Compiles in several threads take turns."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options = options or Options()
        self._imagined = read_what_if(options.machine) if options.machine else None
        self.library = rule_set(options, self._imagined)
        self._model = cost_model(options.cost, self.library, dict(options.cost_parameters))
        self._extractor = extractor(options.chosen_extractor, options.ilp_timeout)
        self._selectors: dict[object, Selector] = {}

    @gc_paused()  # until the stages are dropped, so that it has only the result to look at
    def compile(self, shader: Shader) -> CompiledProgram:
        return self.stages(shader).compiled

    def stages(self, shader: Shader, explored: Explored | None = None, observe: Observer = lambda *_: None) -> Stages:
        """`explored` may come from any compiler whose options have the same `saturation`."""
        with self._turn(shader) as selector:
            machine, options, start = selector.book.machine, self.options, time.process_time()
            if explored is None:
                skeleton = translate(shader, selector.book)
                observe("translate", skeleton)
                saturated = selector.saturate(skeleton)
                observe("saturate", saturated)
                explored = Explored(skeleton, saturated, selector.choices(skeleton, saturated), _since(start))

            skeleton, start = explored.skeleton, time.process_time()
            extracted = selector.extract(skeleton, explored.choices, shader.file)
            extraction_seconds = _since(start)

            retries = Retries(skeleton, selector, options.level)
            for chosen, reach, rival in retries.attempts(extracted):
                observe("extract", chosen)
                program = lower(skeleton, chosen, place(skeleton, chosen, reach), selector)
                remove_dead_loads(program)
                remove_dead_restores(program, machine)
                fold_lane_moves(program, machine)
                observe("lower", program)
                estimate: Estimate | None = Estimate()
                if options.level:
                    narrow_results(program, machine)
                    estimate = schedule(program, machine, options.max_vgprs, options.max_sgprs, rival)
                observe("schedule", program)
                if estimate and not retries.has_spilled(outline := outline_of(program, estimate)):
                    allocation = allocate(program, machine, options.max_vgprs, options.max_sgprs, options.verify)
                    observe("allocate", allocation.program)
                    retries.outcomes.append(Outcome(allocation, chosen, estimate, outline))

            allocation, chosen, *_ = retries.best
            program, result = allocation.program, _kept_register(allocation)
            clean_up(program, machine)
            observe("clean-up", program)
            finish(program, machine)
            observe("finish", program)
            code, assembled = self._assemble(program, machine)

            stats = {
                "code_size": assembled.code_size,
                **_resources(shader, allocation, machine),
                **statistics(program, machine),
                **_effort(explored.saturated, extracted),
            }
        text = _IMAGINED_NOTE * (code is None) + registers_note(shader, result, machine) + assembled.text
        compiled = CompiledProgram(shader.name, machine.name, machine.wave_size, code, text, stats, result)
        return Stages(machine, explored, chosen, program, assembled, compiled, extraction_seconds)

    def selector(self, shader: Shader) -> Selector:
        """For skeletons that are made by hand, on the machine and in the float mode of this shader."""
        with self._turn(shader) as selector:
            return selector

    def _assemble(self, program: Program, machine: Machine) -> tuple[bytes | None, Assembled]:
        if self._imagined and not self._imagined.is_encodable:
            assign_placeholder_opcodes(program)
            return None, assemble(program, machine)
        assembled = assemble(program, machine)
        return assembled.code, assembled

    @contextmanager
    def _turn(self, shader: Shader) -> Iterator[Selector]:
        with _LOCK, gc_paused(), self._imagined.report_missing() if self._imagined else nullcontext():
            key = shader.abi.target, shader.abi.settings(), shader.float_controls | shader.unknown_controls
            if key not in self._selectors:
                self._selectors[key] = self._selector(shader)
            yield self._selectors[key]

    def _selector(self, shader: Shader) -> Selector:
        abi, options = shader.abi, self.options
        machine = (self._imagined.machine if self._imagined else load_machine)(abi.target, abi.wave_size)
        freedoms = Freedoms(shader.float_controls | shader.unknown_controls, options.exact)
        book = RuleBook(self.library.rules, Meanings(self.library, abi.settings()), machine, freedoms)
        pricing = Pricing(self._model, name_of(options.cost), machine)
        limits = dict(options.budget)
        if "rounds" in limits:  # a limit that the user gives holds for small shaders too
            limits.setdefault("spare_rounds", 0)
        budget = evolve(_BUDGETS[options.level], **limits)
        return Selector(book, budget, pricing, self._extractor, Combinations(machine))


def _since(start: float) -> float:
    return time.process_time() - start


def _effort(saturated: Saturated, chosen: Chosen) -> dict[str, int | float | str]:
    selection = chosen.selection
    return {
        "saturation_stop": saturated.stop.value,
        "saturation_rounds": saturated.rounds,
        "terms": len(saturated.graph.nodes),
        "predicted_cost": round(chosen.cost, 3),
        **({"cost_bound": round(selection.bound, 3)} if isinstance(selection, Bounded) else {}),
    }


def _kept_register(allocation: Allocation) -> Reg | None:
    kept = (each.operands[0].source for each in allocation.program.instructions() if each.spec is KEEP)
    return next((source for source in kept if isinstance(source, Reg)), None)


def _resources(shader: Shader, allocation: Allocation, machine: Machine) -> dict[str, int | str]:
    program = allocation.program
    vgprs, sgprs = register_counts(program, machine)
    sizes = {
        "vgprs": vgprs,
        "sgprs": sgprs,
        "lds_size": program.lds_size,
        "scratch_size": program.scratch_size,
        "shared_vgprs": program.shared_vgprs,
    }
    return {
        **sizes,
        "spilled_vgprs": allocation.spilled_vgprs,
        "spilled_sgprs": allocation.spilled_sgprs,
        **driver_settings(machine, shader.abi, **sizes),
    }
