"""The state of a translation: the term of each NIR value, and the current position."""

from collections.abc import Sequence

from ..machine.locations import File, Part
from ..nir.shader import Shader, Source, Value
from ..saturate.bounds import Bounds
from ..saturate.graph import EGraph
from ..saturate.rulebook import RuleBook
from .nodes import Node, ReadFirstLane
from .skeleton import Leaf, Origin, Region, Skeleton
from .use_analysis import UseAnalysis
from .uses import Place, Use

# Arguments are ready at position 0. What is loaded once for the whole shader comes next.
PROLOGUE = 1


class Context:
    def __init__(self, shader: Shader, book: RuleBook) -> None:
        self.shader = shader
        self.machine = book.machine
        self.meanings = book.meanings
        self.analysis = UseAnalysis(shader, book)
        self.graph = EGraph(book.facts)
        self.skeleton = Skeleton(self.graph, shader=shader)
        self.entry = self.region = Region(0, None, None, 0)
        self.terms = self.skeleton.terms
        self.strict_coordinates: dict[Value, Part] = {}  # what strict_wqm_coord_amd gives, with the room before it
        self.lane_index: int | None = None  # the last leaf that has it
        self.line = 0
        self.advance()  # to PROLOGUE

    @property
    def position(self) -> int:
        return len(self.graph.loop_depths) - 1

    def advance(self) -> None:
        self.graph.loop_depths.append(self.region.loop_depth)

    def components(self, source: Source) -> list[int | None]:
        return [self.terms[source.value][index] for index in source.swizzle]

    def read(self, source: Source) -> list[int]:
        """With 0 for what is undefined."""
        return [self.constant(0, source.value.size) if term is None else term for term in self.components(source)]

    def define(self, value: Value, terms: Sequence[int]) -> None:
        self.terms[value] = terms
        self.skeleton.origins += [Origin(term, self.region, self.position, self.line) for term in terms]

    def constant(self, value: int, size: int = 32) -> int:
        return self.graph.constant(value % (1 << size), size)

    def op(self, name: str, *args: int) -> int:
        sizes = self.graph.sizes
        return self.graph.apply(self.meanings.function(name, [sizes[arg] for arg in args]), args)

    def plus(self, term: int, offset: int) -> int:
        return self.op("iadd", term, self.constant(offset, self.graph.sizes[term])) if offset else term

    def words(self, term: int) -> list[int]:
        if self.graph.sizes[term] <= 32:
            return [term]
        return [self.op("unpack_64_2x32_split_x", term), self.op("unpack_64_2x32_split_y", term)]

    def from_words(self, words: Sequence[int]) -> int:
        return self.op("pack_64_2x32_split", *words) if len(words) > 1 else words[0]

    def is_uniform(self, term: int) -> bool:
        return self.graph.uniform[self.graph.find(term)]

    def temp(self, file: File, size: int) -> Part:
        return Part(self.skeleton.new_temp(file, size + -size % 4 if file is File.SGPR else size), 0, size)

    def leaf(
        self, part: Part, *, uniform: bool, bounds: Bounds | None = None, at: int | None = None, is_mask: bool = False
    ) -> int:
        """The value that a step leaves in `part`: the step at this position, or else the one at `at`, on entry."""
        leaf = Leaf(part, Place.MASK if is_mask else Place.of(part.file), *self._where(at))
        term = self.graph.leaf(1 if is_mask else 8 * part.size, uniform=uniform, ready=leaf.position, bounds=bounds)
        if self.graph.value_of(term) is None:
            self.skeleton.leaves[term] = leaf
        return term

    def word_leaves(self, part: Part, *, uniform: bool, at: int | None = None) -> list[int]:
        words = (part.part(offset, min(4, part.size)) for offset in range(0, part.size, 4))
        return [self.leaf(word, uniform=uniform, at=at) for word in words]

    def step(self, node: Node, at: int | None = None) -> None:
        region, position = self._where(at)
        region.add(node, position, self.line)

    def first_lane(self, term: int) -> int:
        """For an operand that NIR promises to be uniform, where the analysis cannot tell."""
        if self.is_uniform(term):
            return term
        words = [self.leaf(self.read_first_lane(Use(word, Place.VGPR)), uniform=True) for word in self.words(term)]
        self.advance()
        return self.from_words(words)

    def read_first_lane(self, word: Use | Part) -> Part:
        self.step(ReadFirstLane(scalar := self.temp(File.SGPR, 4), word))
        return scalar

    def _where(self, at: int | None) -> tuple[Region, int]:
        return (self.region, self.position) if at is None else (self.entry, at)
