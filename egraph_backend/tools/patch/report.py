"""What a patch did with each shader, as a table or as JSON."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TextIO

from attrs import asdict, frozen

from ...support.tables import counted, table

_COLUMNS = {"cycles": "Cycles", "instructions": "Instructions", "bytes": "Bytes", "vgprs": "VGPRs", "waves": "Waves"}


@frozen
class PatchedShader:
    number: int | None  # in the log, as `--index` counts
    name: str  # its stage, and the start of its key in the cache
    stage: str | None
    line: int | None  # in the log
    patched: bool
    reason: str
    before: Mapping[str, int] | None = None  # the figures of ACO's code
    after: Mapping[str, int] | None = None  # those of ours, whether or not it was taken


@frozen
class PatchReport:
    target: str
    mesa: str
    shaders: Sequence[PatchedShader]  # by number
    resumed: int  # how many decisions an earlier run had made

    @property
    def patched(self) -> int:
        return sum(each.patched for each in self.shaders)

    def write_json(self, stream: TextIO) -> None:
        """Row by row: the whole text would take more memory than all else that is kept about a shader."""
        head = {"version": 1, "target": self.target, "mesa": self.mesa, "patched": self.patched}
        json.dump({**head, "shaders": self.shaders}, stream, indent=1, default=asdict)
        stream.write("\n")

    def as_text(self) -> str:
        rows = [("#", "Shader", "Code", *_COLUMNS.values(), "Why"), *(tuple(_cells(each)) for each in self.shaders)]
        total = f"{self.patched} of {counted(len(self.shaders), 'shader')} patched, for {self.target} and {self.mesa}"
        return "\n".join([*table(rows, f"> < < {'> ' * len(_COLUMNS)}<"), "", f"{total}. Figures are ACO's > ours."])


def _cells(shader: PatchedShader) -> Iterator[object]:
    yield from (shader.number or "-", shader.name, "patched" if shader.patched else "kept")
    for name in _COLUMNS:
        yield f"{shader.before[name] if shader.before else '?'} > {shader.after[name]}" if shader.after else ""
    yield shader.reason
