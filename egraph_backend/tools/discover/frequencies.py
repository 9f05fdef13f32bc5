"""The snippets of many shaders, grouped by shape."""

import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from attrs import define, evolve, field

from ...api import load_shader, shared_compiler
from ...driver.options import CaptureOptions
from ...nir.shader import Shader
from ...options import Options
from ...support.gc_pause import gc_paused
from .mining import snippets
from .trees import Snippet, shape


class Mined(NamedTuple):
    prototype: Shader  # without its body: it stands for the machine and the float mode
    snippets: Counter[tuple[int, Snippet]]


def mine_shader(path: Path, target: str | None, options: Options, capture: CaptureOptions, most_steps: int) -> Mined:
    shader, compiler = load_shader(path, target=target, capture=capture), shared_compiler(options)
    with gc_paused():
        stages = compiler.stages(shader)
        return Mined(evolve(shader, body=[]), snippets(stages.explored.saturated, stages.chosen, most_steps))


@define(eq=False)
class Family:
    """Snippets that differ only in their constants, and in what was known of their operands."""

    steps: int
    prototype: Shader
    counts: dict[Snippet, Counter[str]] = field(factory=dict)  # by shader

    @property
    def weight(self) -> float:
        return _weight(sum(self.counts.values(), Counter()))

    def commonest(self, limit: int) -> list[Snippet]:
        return sorted(self.counts, key=lambda snippet: -_weight(self.counts[snippet]))[:limit]

    def promising(self) -> list[Snippet]:
        """The two commonest, and the one with the best mix of frequency and known bits, which allow more rules."""

        def promise(snippet: Snippet) -> float:
            return min(each.zeros.bit_count() for each in snippet.operands) * _weight(self.counts[snippet])

        return list(dict.fromkeys([*self.commonest(2), max(self.counts, key=promise)]))


@define(eq=False)
class Frequencies:
    shaders: int = 0
    families: dict[tuple[str, int, bool, str], Family] = field(factory=dict)

    def add(self, name: str, found: Mined) -> None:
        self.shaders += 1
        for (steps, snippet), count in found.snippets.items():
            key = found.prototype.abi.target, steps, snippet.is_scalar, shape(snippet.tree)
            family = self.families.setdefault(key, Family(steps, found.prototype))
            family.counts.setdefault(snippet, Counter())[name] += count

    def commonest(self, limit: int) -> list[Family]:
        return sorted(self.families.values(), key=lambda family: -family.weight)[:limit]


def _weight(by_shader: Counter[str]) -> float:
    """Once in each of ten shaders counts for more than a loop that one shader unrolled fifty times."""
    return sum(map(math.sqrt, by_shader.values()))
