"""The whole pipeline."""

import threading

from .asm.assemble import assemble
from .asm.driver import driver_settings
from .codegen.cleanup.passes import clean_up
from .codegen.finish.passes import finish
from .codegen.generation import generate, waves
from .codegen.regalloc.allocator import Allocation
from .codegen.statistics import statistics
from .extract.costs import Pricing, Weights
from .extract.flow import extract_shared
from .extract.search import extract_local
from .extract.shapes import Shapes
from .lang.library import shipped_library
from .lang.meanings import Meanings
from .machine.loading import load_machine
from .machine.locations import Reg
from .machine.machine import Machine
from .machine.specs import KEEP
from .nir.shader import Shader
from .options import BUDGETS, Options
from .registers_note import registers_note
from .results import CompiledProgram
from .saturate.freedoms import Freedoms
from .saturate.rulebook import RuleBook
from .selection import Selector
from .translate.structure import translate

__all__ = ["Compiler", "Options"]


class Compiler:
    """Loads the rules once. Threads may share one; their compiles take turns."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self._selectors: dict[object, Selector] = {}
        self._lock = threading.Lock()

    def compile(self, shader: Shader) -> CompiledProgram:
        with self._lock:
            selector = self._selector(shader)
            machine = selector.book.machine
            skeleton = translate(shader, selector.book)
            saturated = selector.saturate(skeleton)
            chosen = selector.extract(skeleton, selector.choices(skeleton, saturated), shader.file)
            allocation = generate(skeleton, chosen, selector, self.options)
            program, result = allocation.program, _kept_register(allocation)
            clean_up(program, machine)
            finish(program, machine)
            assembled = assemble(program, machine)
        stats = {
            "code_size": assembled.code_size,
            **_resources(shader, allocation, machine),
            **statistics(program, machine),
            "saturation_stop": saturated.stop.value,
            "saturation_rounds": saturated.rounds,
            "terms": len(saturated.graph.nodes),
            "predicted_cost": round(chosen.cost, 3),
        }
        assembly = registers_note(shader, result, machine) + assembled.text
        return CompiledProgram(shader.name, machine.name, machine.wave_size, assembled.code, assembly, stats, result)

    def _selector(self, shader: Shader) -> Selector:
        abi, options = shader.abi, self.options
        key = abi.target, abi.settings(), shader.float_controls
        if key not in self._selectors:
            machine, library = load_machine(abi.target, abi.wave_size), shipped_library()
            freedoms = Freedoms(shader.float_controls, options.exact)
            book = RuleBook(library.rules, Meanings(library, abi.settings()), machine, freedoms)
            pricing = Pricing(Weights(), abi.wave_size, 2 if machine.gfx >= 10 and abi.wave_size == 64 else 1)
            extractor = extract_local if options.level else extract_shared
            self._selectors[key] = Selector(book, BUDGETS[options.level], pricing, extractor, Shapes(machine))
        return self._selectors[key]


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
