"""What a shader has on entry, and what is loaded there once for all of it."""

from collections import defaultdict
from collections.abc import Iterator

from ..machine.locations import File, Part, Reg, Temp
from ..machine.memory_model import Access, Space
from ..nir.abi import TTMP8_WAVE_INDEX, Argument
from ..nir.shader import Intrinsic, Shader, intrinsics
from ..saturate.bounds import at_most, unknown
from ..support.errors import InputError
from .addresses import Pointer, scalar_load_words
from .context import PROLOGUE, Context
from .nodes import ConstantDescriptor, Entry, LanesBelow, Load
from .uses import Place, Use

# Descriptors and push constants stay in SGPRs up to this many, which leaves most of the file to everything else.
_MOST_PRELOADED_WORDS = 48
_MOST_SKIPPED_WORDS = 4
# Vulkan lets only the first dimension of a dispatch be larger.
_MOST_WORKGROUPS = (0xFFFFFFFF, 0xFFFF, 0xFFFF)
_TABLE = Access(Space.GLOBAL, reorderable=True)
_ALIGNED = unknown(32)._replace(zeros=3)


class Prologue:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._temps: dict[Argument, Temp] = {}
        self._words: dict[tuple[Argument, int], int] = {}
        self._constant_descriptors: dict[int, list[int]] = {}
        self._preloaded: dict[int, dict[int, int]] = defaultdict(dict)  # by pointer, then by word: its leaf
        self._readable: dict[int, int] = defaultdict(int)  # by pointer: the words that are known to be there
        self._table_words: dict[int, int] = {}  # by the low half of a pointer to a table: those that the ABI promises
        self._primitive_mask: Part | None = None
        self._lane_masks: dict[int, int] = {}  # by the term that counts their lanes
        self._lines: dict[tuple[int, int], int] = {}  # by pointer and word: where it was first asked for

    def load_argument(self, intrinsic: Intrinsic) -> None:
        ctx, abi, result = self._ctx, self._ctx.shader.abi, intrinsic.result
        assert result
        if intrinsic.name == "load_workgroup_id":
            terms = [self._workgroup_id(axis, most) for axis, most in zip("xyz", _MOST_WORKGROUPS, strict=True)]
        elif intrinsic.name == "load_num_workgroups":
            terms = self._workgroup_counts(intrinsic)
        elif intrinsic.name == "load_subgroup_id":
            ttmp8 = abi.argument("wave_id")
            info = self._word(ttmp8 or self._required("tg_size", intrinsic), 0)
            terms = [ctx.op("ubfe", info, *map(ctx.constant, TTMP8_WAVE_INDEX if ttmp8 else abi.chip.wave_index))]
        else:
            argument, most = ctx.shader.argument(intrinsic), intrinsic.number("arg_upper_bound_u32_amd")
            if result.size < 32:
                terms = [ctx.leaf(Part(self._temp(argument), 0, result.size // 8), uniform=argument.file == "s", at=0)]
            else:
                terms = [self._word(argument, word, most) for word in range(result.size // 32 * result.components)]
                terms = [ctx.from_words(terms)] if result.size == 64 else terms
        ctx.terms[result] = terms

    def constant_descriptor(self, size: int) -> list[int]:
        """For the first `size` bytes of the constant data, and the rest of their last word: some chips take a word
        that straddles the bound as outside it."""
        ctx, size = self._ctx, size + -size % 4
        if size not in self._constant_descriptors:
            ctx.step(ConstantDescriptor(descriptor := ctx.temp(File.SGPR, 16), size), at=PROLOGUE)
            self._constant_descriptors[size] = ctx.word_leaves(descriptor, uniform=True, at=PROLOGUE)
        return self._constant_descriptors[size]

    def lane_index(self) -> int | None:
        """From the local ID, where it tells: a wave's lanes are filled in the order of x."""
        ctx, shader = self._ctx, self._ctx.shader
        (x, y, z), lanes = shader.workgroup_size, shader.abi.wave_size
        alone, packed = (shader.abi.argument(f"local_invocation_id.{each}") for each in ("x", "packed"))
        has_whole_rows = x % lanes == 0 and not (shader.internal or shader.interleaves_quads)
        if not (argument := alone or packed) or not (y * z == 1 or has_whole_rows):
            return None
        word = self._word(argument, 0, x - 1 if alone or y * z == 1 else 0)
        return ctx.op("iand", word, ctx.constant(lanes - 1))

    def keep_primitive_mask(self, load: Intrinsic) -> None:
        self._primitive_mask = self._temp(self._required("prim_mask", load)).whole

    def lanes_below(self, field: int, *, is_shared: bool) -> int:
        """The boolean for `LanesBelow`. An NGG shader asks for the same few, all over."""
        ctx = self._ctx
        if field in self._lane_masks:
            return self._lane_masks[field]
        mask = ctx.temp(File.SGPR, ctx.machine.mask_size)
        at = PROLOGUE if is_shared and not ctx.graph.ready[field] else None
        ctx.step(LanesBelow(mask, Use(field, Place.SGPR)), at)
        boolean = ctx.leaf(mask, uniform=False, at=at, is_mask=True)
        if at:
            self._lane_masks[field] = boolean
        return boolean

    def preload(self, pointer: int, offset: int, count: int, *, required: bool = False) -> list[int] | None:
        """Words that nothing writes, at a fixed distance from an argument. None if the load must stay where it is."""
        ctx, graph = self._ctx, self._ctx.graph
        is_computed = any(graph.nodes[half].function for half in graph.nodes[pointer].args)
        if graph.ready[pointer] or is_computed or offset % 4:
            return None
        words, wanted = self._preloaded[pointer], range(offset // 4, offset // 4 + count)
        promised = next((self._table_words.get(low) for low in graph.nodes[pointer].args), None)
        readable = max(self._readable[pointer], promised or 0)
        if ctx.region.outer and not required and (promised is None or wanted.stop > readable):
            return None  # its branch may be what keeps it from memory that is not there
        self._readable[pointer] = max(readable, wanted.stop)
        missing = [word for word in wanted if word not in words]
        if not required and sum(map(len, self._preloaded.values())) + len(missing) > _MOST_PRELOADED_WORDS:
            return None
        for word in missing:  # `write` gives the leaf its register
            words[word] = ctx.leaf(ctx.temp(File.SGPR, 4), uniform=True, at=PROLOGUE)
            self._lines[pointer, word] = ctx.line
        return [words[word] for word in wanted]

    def write(self) -> None:
        ctx, leaves = self._ctx, self._ctx.skeleton.leaves
        for pointer, words in self._preloaded.items():
            for run in _runs(sorted(words), self._readable[pointer], scalar_load_words(ctx.machine)):
                ctx.line = self._lines[pointer, run.start]
                target = ctx.temp(File.SGPR, 4 * len(run))
                address = Pointer(_TABLE, ctx.constant(0), pointer).scalar_address(ctx, 4 * run.start)
                ctx.step(Load(target, _TABLE, address, target.size), at=PROLOGUE)
                for word in run:
                    if word in words:
                        leaves[words[word]] = leaves[words[word]]._replace(part=target.part(4 * (word - run.start), 4))
        ring, offset = (ctx.shader.abi.argument(name) for name in ("ring_offsets", "scratch_offset"))
        if ring and offset:
            ctx.skeleton.scratch_base, ctx.skeleton.scratch_offset = self._temp(ring), self._temp(offset)
        uses_lds = any(each.info.space is Space.LDS for each in intrinsics(ctx.shader.body))
        ctx.entry.add(Entry([*self._temps.values()], uses_lds, self._primitive_mask), 0)
        ctx.entry.steps.sort(key=lambda step: step.position)

    def _workgroup_id(self, axis: str, most: int) -> int:
        ctx, abi, name = self._ctx, self._ctx.shader.abi, f"workgroup_id.{axis}"
        if name not in abi.enabled:  # the shader does not use it
            return ctx.constant(0)
        if argument := abi.argument(name):
            return self._word(argument, 0, most)
        both = abi.argument("workgroup_id.yz")
        assert both
        if "workgroup_id.z" not in abi.enabled:
            return self._word(both, 0, most)
        return ctx.op("extract_u16", self._word(both, 0), ctx.constant("yz".index(axis)))

    def _workgroup_counts(self, intrinsic: Intrinsic) -> list[int]:
        ctx, abi = self._ctx, self._ctx.shader.abi
        if counts := abi.argument("num_workgroups"):
            return [self._word(counts, axis, most) for axis, most in enumerate(_MOST_WORKGROUPS)]
        pointer = self._required("num_workgroups_ptr", intrinsic)
        address = ctx.from_words([self._word(pointer, 0), self._word(pointer, 1)])
        return self.preload(address, 0, 3, required=True) or []

    def _required(self, name: str, intrinsic: Intrinsic) -> Argument:
        shader = self._ctx.shader
        if not (argument := shader.abi.argument(name)):
            raise InputError(f"`{intrinsic.name}` needs `{name}`, which the ABI lacks", shader.at(intrinsic.line))
        return argument

    def _word(self, argument: Argument, word: int, most: int = 0) -> int:
        ctx = self._ctx
        if (argument, word) not in self._words:
            part, bounds = Part(self._temp(argument), 4 * word, 4), at_most(most, 32) if most else None
            table_size = _table_size(ctx.shader, argument.name) if word == 0 else None
            bounds = bounds if table_size is None else _ALIGNED
            self._words[argument, word] = ctx.leaf(part, uniform=argument.file == "s", bounds=bounds, at=0)
            if table_size is not None:
                self._table_words[self._words[argument, word]] = table_size // 4
        return self._words[argument, word]

    def _temp(self, argument: Argument) -> Temp:
        if argument not in self._temps:
            register = Reg(File(argument.file), 4 * argument.register, 4 * argument.size)
            self._temps[argument] = self._ctx.skeleton.new_temp(register.file, register.size, register)
        return self._temps[argument]


def _table_size(shader: Shader, pointer: str) -> int | None:
    """How many bytes behind an argument can be read, whichever way the shader goes. None unless it points at one of
    the driver's tables."""
    abi = shader.abi
    if pointer == "push_constants_ptr":
        return abi.push_constant_size + -abi.push_constant_size % 16  # radv_descriptor_set.c rounds it up
    if pointer == "vertex_buffers_ptr" and abi.vertex:
        return 16 * len(abi.vertex.buffer_descriptors)
    if pointer == "descriptor_sets_ptr":
        return 4 * max((each.set + 1 for each in abi.bindings), default=0)
    if not pointer.startswith("descriptor_set["):
        return None
    in_set = [each for each in abi.bindings if pointer == f"descriptor_set[{each.set}]" and not each.is_dynamic]
    if not (last := max(in_set, key=lambda each: each.binding, default=None)):
        return 0
    # An array at the end of a set may have been allocated with any number of elements, even none.
    is_array = last.count != 1 or (last.set, last.binding) in shader.descriptor_arrays
    return last.offset + 16 * (not is_array and last.type in ("storage_buffer", "uniform_buffer"))


def _runs(words: list[int], readable: int, sizes: tuple[int, ...]) -> Iterator[range]:
    """As few loads as cover the words, none of them past `readable` or over a long gap."""
    while words:
        first, last = words[0], 0
        while last + 1 < len(words) and words[last + 1] - words[last] <= _MOST_SKIPPED_WORDS + 1:
            last += 1
        span = words[last] - first + 1
        fitting = [count for count in sizes if first + count <= readable]
        count = min((each for each in fitting if span <= each <= span + _MOST_SKIPPED_WORDS), default=0)
        count = count or max(each for each in fitting if each <= span)
        yield range(first, first + count)
        words = [word for word in words if word >= first + count]
