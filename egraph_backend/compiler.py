"""The whole pipeline."""

import threading

from .asm.assemble import assemble
from .asm.driver import driver_settings
from .codegen.cleanup.passes import clean_up
from .codegen.finish.passes import finish
from .codegen.generation import generate, waves
from .codegen.regalloc.allocator import Allocation
from .codegen.statistics import statistics
from .extract.chosen import Chosen
from .extract.costs import Pricing, Weights
from .extract.flow import extract_shared
from .extract.search import extract_local
from .extract.shapes import Shapes
from .lang.meanings import Meanings
from .machine.loading import load_machine
from .machine.locations import Reg
from .machine.machine import Machine
from .machine.specs import KEEP
from .nir.shader import Shader
from .options import BUDGETS, Options
from .registers_note import registers_note
from .results import CompiledProgram
from .rule_set import rule_set
from .saturate.freedoms import Freedoms
from .saturate.rulebook import RuleBook
from .saturate.saturation import Saturated
from .selection import Selector
from .stages import Explored, Stages
from .translate.structure import translate

__all__ = ["Compiler", "Options"]


class Compiler:
    """Loads the rules once, and proves those that are not shipped. Threads may share one; their compiles take turns."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options = options or Options()
        self.library = rule_set(options.rules, options.without, options.proof_timeout)
        self._selectors: dict[object, Selector] = {}
        self._lock = threading.RLock()

    def compile(self, shader: Shader) -> CompiledProgram:
        return self.stages(shader).compiled

    def explore(self, shader: Shader) -> Explored:
        with self._lock:
            selector = self._selector(shader)
            skeleton = translate(shader, selector.book)
            saturated = selector.saturate(skeleton)
            return Explored(skeleton, saturated, selector.choices(skeleton, saturated))

    def stages(self, shader: Shader, explored: Explored | None = None) -> Stages:
        """`explored` may come from a compiler whose options differ from these in nothing that saturation depends on."""
        with self._lock:
            selector = self._selector(shader)
            machine = selector.book.machine
            explored = explored or self.explore(shader)
            chosen = selector.extract(explored.skeleton, explored.choices, shader.file)
            allocation = generate(explored.skeleton, chosen, selector, self.options)
            program, result = allocation.program, _kept_register(allocation)
            clean_up(program, machine)
            finish(program, machine)
            assembled = assemble(program, machine)
        stats = {
            "code_size": assembled.code_size,
            **_resources(shader, allocation, machine),
            **statistics(program, machine),
            **_effort(explored.saturated, chosen),
        }
        text = registers_note(shader, result, machine) + assembled.text
        compiled = CompiledProgram(shader.name, machine.name, machine.wave_size, assembled.code, text, stats, result)
        return Stages(machine, explored, chosen, program, assembled, compiled)

    def _selector(self, shader: Shader) -> Selector:
        abi, options = shader.abi, self.options
        key = abi.target, abi.settings(), shader.float_controls
        if key not in self._selectors:
            machine = load_machine(abi.target, abi.wave_size)
            freedoms = Freedoms(shader.float_controls, options.exact)
            book = RuleBook(self.library.rules, Meanings(self.library, abi.settings()), machine, freedoms)
            pricing = Pricing(Weights(), abi.wave_size, 2 if machine.gfx >= 10 and abi.wave_size == 64 else 1)
            extractor = extract_local if options.level else extract_shared
            self._selectors[key] = Selector(book, BUDGETS[options.level], pricing, extractor, Shapes(machine))
        return self._selectors[key]


def _effort(saturated: Saturated, chosen: Chosen) -> dict[str, int | float | str]:
    return {
        "saturation_stop": saturated.stop.value,
        "saturation_rounds": saturated.rounds,
        "terms": len(saturated.graph.nodes),
        "predicted_cost": round(chosen.cost, 3),
    }


def _kept_register(allocation: Allocation) -> Reg | None:
    kept = (each.operands[0].source for each in allocation.program.instructions() if each.spec is KEEP)
    return next((source for source in kept if isinstance(source, Reg)), None)


def _resources(shader: Shader, allocation: Allocation, machine: Machine) -> dict[str, int]:
    program = allocation.program
    sizes = {
        "vgprs": allocation.vgprs,
        "sgprs": allocation.sgprs,
        "lds_size": program.lds_size,
        "scratch_size": program.scratch_size,
        "shared_vgprs": program.shared_vgprs,
    }
    return {
        **sizes,
        "spilled_vgprs": allocation.spilled_vgprs,
        "spilled_sgprs": allocation.spilled_sgprs,
        "waves": waves(allocation, machine),
        **driver_settings(machine, shader.abi, **sizes),
    }
