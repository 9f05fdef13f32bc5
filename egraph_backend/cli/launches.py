"""A dispatch or a draw as `egb run` does it, with the files that it leaves."""

from collections.abc import Sequence
from pathlib import Path

from attrs import Factory, define

from ..check.execution import Code, Execution
from ..launch.bindings import Buffer
from ..launch.draw.description import Target
from ..launch.draw.pipeline import Pipeline
from ..launch.images.resources import Image
from ..launch.pictures import png
from ..options import Options
from ..pipeline import Compiler
from ..support.errors import InputError, Location
from ..support.files import refuse_overwriting, write_atomically
from .foreign_code import read_code


@define
class Run(Execution):
    _saved: dict[Path, Buffer | Image | Target] = Factory(dict)
    _pictures: dict[Path, Image | Target] = Factory(dict)

    def choose_outputs(self, folder: Path, code: Sequence[Path], *, with_pictures: bool) -> None:
        launch, draw = self.work.launch, self.work.draw if isinstance(self.work, Pipeline) else None
        self._saved = {folder / each.file: each for each in self.resources}
        bindings = [each for shader in self.shaders for each in shader.abi.bindings]
        storage = {(each.set, each.binding) for each in bindings if each.type == "storage_image"}
        shown: list[Image | Target] = [*self.targets, *(it for it in launch.images if (it.set, it.binding) in storage)]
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
            self.code[shader] = Code(str(file), read_code(file, shader))
        if not files:
            self.compile(Compiler(options))

    def execute(self) -> dict[str, object]:
        """Nothing is saved unless it runs to its end."""
        self.run()
        files = {path: self.content_of(each) for path, each in self._saved.items()}
        files |= {path: self._picture(each) for path, each in self._pictures.items()}
        for path, content in files.items():
            write_atomically(path, content)
        record: dict[str, object] = {**self.measurements(), "buffers": [*map(str, self._saved)]}
        return record | ({"pictures": [*map(str, self._pictures)]} if self._pictures else {})

    def measurements(self) -> dict[str, object]:
        return {"steps": self.work.steps}

    def _picture(self, shown: Image | Target) -> bytes:
        """Of an image, the first level, with its layers or slices one below the other."""
        if isinstance(shown, Image):
            width, height, depth = shown.extent
            return png(self.content_of(shown), shown.format, width, height * depth * shown.layers, shown.samples)
        assert isinstance(self.work, Pipeline)
        return png(self.content_of(shown), shown.format, *self.work.draw.extent)
