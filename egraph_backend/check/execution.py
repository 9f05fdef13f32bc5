"""A dispatch or a draw on given inputs: its shaders, the code for each, and what it leaves in memory."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from attrs import Factory, define

from ..emulate.run import emulate
from ..interpret.run import interpret
from ..launch.bindings import Buffer
from ..launch.description import read_launch
from ..launch.dispatch import Dispatch
from ..launch.draw.description import DrawFile, Target
from ..launch.draw.linking import require_pipeline
from ..launch.draw.pipeline import Pipeline
from ..launch.errors import Fault
from ..launch.images.resources import Image
from ..machine.locations import Reg
from ..nir.expression import result_size
from ..nir.shader import Shader
from ..nir.stages import Stage
from ..pipeline import Compiler
from ..support.errors import InputError, Location
from .differential.expressions import emulated_value

_REMEDY = (
    "Give the GLSL or SPIR-V, or put the .json of `egb capture` beside the .nir. NIR that is written for the default "
    "ABI says so with a header of just `workgroup_size: X, Y, Z` and `subgroup_size: 64` (or 32)"
)


class Code(NamedTuple):
    file: str  # that a fault is reported against
    content: bytes
    scratch_size: int | None = None


@define
class Execution:
    shaders: Sequence[Shader]
    work: Dispatch | Pipeline
    launch_file: Path
    code: dict[Shader, Code] = Factory(dict)  # a shader without any is interpreted
    _running: Shader | None = None

    @classmethod
    def of(cls, shaders: Sequence[Shader], launch: Path, max_steps: int) -> Self:
        """One compute shader, or a vertex and a fragment shader."""
        for shader in shaders:
            refuse_guesses(shader)
        if len(shaders) == 2:
            vertex, fragment = shaders
            require_pipeline(vertex, fragment)
            return cls(
                shaders, Pipeline(vertex, fragment, *DrawFile.of(launch).read(vertex, fragment), max_steps), launch
            )
        (shader,) = shaders
        if shader.stage is not Stage.COMPUTE:
            cause = f"a {shader.stage.value} shader runs in a draw; give a vertex and then a fragment shader"
            raise InputError(cause, Location(shader.file))
        return cls(shaders, Dispatch(shader, read_launch(launch, shader), max_steps), launch)

    @property
    def targets(self) -> Sequence[Target]:
        return self.work.draw.attachments if isinstance(self.work, Pipeline) else ()

    @property
    def resources(self) -> Sequence[Buffer | Image | Target]:
        return (*self.work.launch.resources, *self.targets)

    def compile(self, compiler: Compiler) -> None:
        for shader in self.shaders:
            program = compiler.compile(shader)
            self.code[shader] = Code(shader.file, program.code, int(program.stats["scratch_size"]))

    def run(self) -> None:
        """Raises Fault or OutOfSteps."""
        if isinstance(self.work, Pipeline):
            self.work.run(self._execute)
        else:
            self._execute(self.work)

    def culprit(self) -> str:
        """The file of what was running."""
        shader = self._running or self.shaders[0]
        return self.code[shader].file if shader in self.code else shader.file

    def content_of(self, resource: Buffer | Image | Target) -> bytes:
        if isinstance(self.work, Pipeline):
            return self.work.content_of(resource)
        assert not isinstance(resource, Target)
        return self.work.content_of(resource)

    def _execute(self, dispatch: Dispatch) -> None:
        self._running = dispatch.shader
        if code := self.code.get(dispatch.shader):
            dispatch.scratch_size = code.scratch_size
            emulate(dispatch, code.content)
        else:
            interpret(dispatch)


def expression_value(dispatch: Dispatch, program: tuple[bytes, Reg | None] | None) -> int:
    """The bits that every lane gets. `program` is the code and the register of its result; None to interpret."""
    bits = emulated_value(dispatch, program[0], program[1]) if program and program[1] else interpret(dispatch)
    assert bits and result_size(dispatch.shader)
    if bits.undefined.any():
        raise Fault("the result is undefined for these values")
    if (bits.value != bits.value[0]).any():
        raise Fault("the lanes have the same inputs, but different results")
    return int(bits.value[0])


def refuse_guesses(shader: Shader, *, foreign_code: bool = False) -> None:
    """Before a run whose result a person will take for the shader's."""
    guesses = shader.abi.guesses
    unsaid = [each.what for each in guesses]
    if foreign_code and shader.abi.is_assumed:
        unsaid.append("the registers and the wave size that the code expects on entry")
    if unsaid:
        cause = f"without an ABI file the result would rest on a guess. The dump does not say {'; nor '.join(unsaid)}"
        raise InputError(f"{cause}. {_REMEDY}", Location(shader.file, guesses[0].line if guesses else None))
