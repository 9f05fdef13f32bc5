"""Shows and runs what the register allocator makes."""

from egraph_backend.asm.assemble import assemble
from egraph_backend.codegen.finish.passes import finish
from egraph_backend.codegen.ir.program import Block, Program
from egraph_backend.codegen.regalloc.allocator import allocate
from egraph_backend.emulate.run import run_wave
from egraph_backend.launch.dispatch import SCRATCH
from egraph_backend.machine.locations import sgpr
from egraph_backend.machine.specs import KEEP


def text_of(code, machine):
    return [text for _, text, _ in assemble(Program([Block(0, list(code))]), machine).listing]


def allocated_text(builder, *kept, **limits):
    """The assembly of the builder's program, which ends by needing `kept`."""
    builder.emit(KEEP, [], kept)
    program = allocate(builder.program, builder.machine, verify=True, **limits).program
    return [text for _, text, _ in assemble(program, builder.machine).listing]


def kept_values(allocation, machine, arguments):
    """Runs a program whose scratch arguments, if it has any, are s0 to s2. Gives the words that it keeps, by lane."""
    program = allocation.program
    kept = [operand.source for each in program.instructions() if each.spec is KEEP for operand in each.operands]
    finish(program, machine)
    scratch = {sgpr(0, 2): SCRATCH.start | 1 << 63, sgpr(2): 0}
    wave = run_wave(assemble(program, machine).code, machine, scratch | arguments)
    return [wave.values(each.part(at, min(4, each.size))) for each in kept for at in range(0, each.size, 4)]
