"""A dispatch or a draw as `egb run` does it: its shaders, the code for each, and the files that it leaves."""

from collections.abc import Sequence
from pathlib import Path

from attrs import Factory, define

from ..driver.options import CaptureOptions
from ..emulate.run import emulate
from ..interpret.run import interpret
from ..launch.bindings import Buffer
from ..launch.description import read_launch
from ..launch.dispatch import Dispatch
from ..launch.draw.description import DrawFile, Target
from ..launch.draw.linking import require_pipeline
from ..launch.draw.pipeline import Pipeline
from ..launch.images.resources import Image
from ..launch.pictures import png
from ..nir.shader import Shader
from ..nir.stages import Stage
from ..options import Options
from ..pipeline import Compiler
from ..support.errors import InputError, Location
from ..support.files import write_atomically
from .foreign_code import read_code
from .inputs import load_input, refuse_guesses
from .options import InputOptions
from .outputs import refuse_overwriting


@define
class _Code:
    file: str  # that a fault is reported against
    content: bytes
    scratch_size: int | None = None


@define
class Run:
    shaders: Sequence[Shader]
    work: Dispatch | Pipeline
    launch_file: Path
    _code: dict[Shader, _Code] = Factory(dict)  # a shader without any is interpreted
    _saved: dict[Path, Buffer | Image | Target] = Factory(dict)
    _pictures: dict[Path, Image | Target] = Factory(dict)
    _running: Shader | None = None

    @staticmethod
    def load(
        files: Sequence[Path], launch: Path, given: InputOptions, capture: CaptureOptions, max_steps: int
    ) -> "Run":
        shaders = [load_input(each, given, capture) for each in files]
        for shader in shaders:
            refuse_guesses(shader)
        if len(shaders) == 2:
            vertex, fragment = shaders
            require_pipeline(vertex, fragment)
            return Run(
                shaders, Pipeline(vertex, fragment, *DrawFile.of(launch).read(vertex, fragment), max_steps), launch
            )
        (shader,) = shaders
        if shader.stage is not Stage.COMPUTE:
            cause = f"a {shader.stage.value} shader runs in a draw; give a vertex and then a fragment shader"
            raise InputError(cause, Location(shader.file))
        return Run(shaders, Dispatch(shader, read_launch(launch, shader.abi), max_steps), launch)

    def choose_outputs(self, folder: Path, code: Sequence[Path], *, with_pictures: bool) -> None:
        launch, draw = self.work.launch, self.work.draw if isinstance(self.work, Pipeline) else None
        targets = draw.attachments if draw else ()
        self._saved = {folder / each.file: each for each in (*launch.resources, *targets)}
        bindings = [each for shader in self.shaders for each in shader.abi.bindings]
        storage = {(each.set, each.binding) for each in bindings if each.type == "storage_image"}
        shown: list[Image | Target] = [*targets, *(it for it in launch.images if (it.set, it.binding) in storage)]
        for each in shown if with_pictures else ():
            if (path := (folder / each.file).with_suffix(".png")) in self._saved or path in self._pictures:
                raise InputError(f"the picture of {each.file} would overwrite another output", Location(str(path)))
            self._pictures[path] = each
        if with_pictures and not self._pictures:
            raise InputError(
                "--png needs a target or a storage image, and this has none", Location(str(self.launch_file))
            )
        names = [each.file for each in self._saved.values()] + ([draw.vertex_file] if draw and draw.vertex_file else [])
        inputs = [self.launch_file, *code, *(Path(each.file) for each in self.shaders)]
        refuse_overwriting(
            [*inputs, *(self.launch_file.parent / name for name in names)], [*self._saved, *self._pictures]
        )

    def choose_code(self, files: Sequence[Path], options: Options) -> None:
        """Ours, if there are no files."""
        for shader, file in zip(self.shaders, files, strict=False):
            self._code[shader] = _Code(str(file), read_code(file, shader))
        if not files:
            compiler = Compiler(options)
            for shader in self.shaders:
                program = compiler.compile(shader)
                self._code[shader] = _Code(shader.file, program.code, int(program.stats["scratch_size"]))

    def execute(self) -> dict[str, object]:
        """Nothing is saved unless it runs to its end."""
        if isinstance(self.work, Pipeline):
            self.work.run(self._execute)
        else:
            self._execute(self.work)
        files = {path: self._content(each) for path, each in self._saved.items()}
        files |= {path: self._picture(each) for path, each in self._pictures.items()}
        for path, content in files.items():
            write_atomically(path, content)
        record: dict[str, object] = {"steps": self.work.steps, "buffers": [*map(str, self._saved)]}
        return record | ({"pictures": [*map(str, self._pictures)]} if self._pictures else {})

    def culprit(self) -> str:
        """The file of what was running."""
        shader = self._running or self.shaders[0]
        return self._code[shader].file if shader in self._code else shader.file

    def _execute(self, dispatch: Dispatch) -> None:
        self._running = dispatch.shader
        if code := self._code.get(dispatch.shader):
            dispatch.scratch_size = code.scratch_size
            emulate(dispatch, code.content)
        else:
            interpret(dispatch)

    def _content(self, resource: Buffer | Image | Target) -> bytes:
        if isinstance(self.work, Pipeline):
            return self.work.content_of(resource)
        assert not isinstance(resource, Target)
        return self.work.content_of(resource)

    def _picture(self, shown: Image | Target) -> bytes:
        """Of an image, the first level, with its layers or slices one below the other."""
        if isinstance(shown, Image):
            width, height, depth = shown.extent
            return png(self._content(shown), shown.format, width, height * depth * shown.layers, shown.samples)
        assert isinstance(self.work, Pipeline)
        return png(self._content(shown), shown.format, *self.work.draw.extent)
