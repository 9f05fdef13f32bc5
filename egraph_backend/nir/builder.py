"""Builds a compute shader from Python. It writes NIR as RADV prints it, for the default ABI of docs/inputs.md."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral

from attrs import define, field

from ..lang.inference import VALUE_SIZES
from ..lang.library import shipped_meanings
from ..lang.meanings import Meanings
from ..machine.chips import find_chip
from ..support.errors import InputError
from .abi import DEFAULT_ADDRESS32_HI
from .base_types import BaseType, base_types
from .intrinsics import INTRINSICS
from .reader import parse_shader
from .shader import Shader, Source, Value, component_letters
from .ssa_text import BuiltValue, SsaText, Variable, built, is_whole, operands_text

Operand = Source | Variable | int | float
_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_DESCRIPTOR_SET, _FIRST_PUSH_CONSTANT, _MAX_PUSH_CONSTANTS = 1, 2, 32


@define(eq=False)
class ShaderBuilder:
    """A value is immutable, and may be used wherever its definition dominates. A variable may be assigned in ifs and
    loops, and the builder makes the phis. Python numbers take their size and their type from their use."""

    target: str
    workgroup_size: int = 64
    wave_size: int = field(default=64, kw_only=True)
    shared_size: int = field(default=0, kw_only=True)
    scratch_size: int = field(default=0, kw_only=True)
    float_controls: int = field(default=0, kw_only=True)
    push_constants: int = field(default=0, kw_only=True)  # how many words
    _text: SsaText = field(factory=SsaText, init=False)
    _meanings: Meanings = field(factory=lambda: Meanings(shipped_meanings()), init=False)
    _pushed: list[Source] = field(factory=list, init=False)
    _untyped: dict[Value, int] = field(factory=dict, init=False)  # integers that later uses may show to be floats

    def __attrs_post_init__(self) -> None:
        if self.wave_size not in find_chip(self.target).wave_sizes:
            raise InputError(f"{self.target} has no waves of {self.wave_size} lanes")
        if not 0 <= self.push_constants <= _MAX_PUSH_CONSTANTS:
            raise InputError(f"a shader may have up to {_MAX_PUSH_CONSTANTS} words of push constants")
        self._pushed = [self._argument("scalar", _FIRST_PUSH_CONSTANT + word) for word in range(self.push_constants)]

    def text(self) -> str:
        for value, number in self._untyped.items():
            types = self._text.flow.types((value, 0))
            self._text.redefine(value, _load_const(_as_one_of(types, number, value.size), value.size))
        header = {
            "shader": "MESA_SHADER_COMPUTE",
            "workgroup_size": f"{self.workgroup_size}, 1, 1",
            "subgroup_size": self.wave_size,
            "shared_size": self.shared_size,
            "scratch": self.scratch_size,
            "float_controls_execution_mode": self.float_controls and hex(self.float_controls),
        }
        return "".join(f"{key}: {value}\n" for key, value in header.items() if value) + f"\n{self._text.function()}"

    def shader(self, name: str = "built") -> Shader:
        """It is checked as any NIR is; the lines in an error are those of `text()`."""
        return parse_shader(self.text(), f"{name}.nir", self.target)

    # Values

    def constant(self, number: int | float, size: int = 32) -> Source:
        """Just these bits, whatever reads them: `constant(0x7fc00000)` is a NaN to a float opcode."""
        constant = self._text.define(size, 1, _load_const(number, size))
        if not isinstance(number, Integral):
            self._text.flow.make((constant.value, 0), BaseType.FLOAT)
        return constant

    def undefined(self, size: int = 32) -> Source:
        return self._text.define(size, 1, "undefined")

    def alu(self, opcode: str, *operands: Operand, exact: bool = False) -> Source:
        """Any opcode that works on each component by itself. `exact` marks it with `!`."""
        parameters = self._meanings.definition(opcode, None).parameters
        if len(parameters) != len(operands):
            raise InputError(f"`{opcode}` takes {len(parameters)} operands, not {len(operands)}")
        pairs = list(zip(parameters, operands, strict=True))
        given = [(each.size, self._source(operand)) for each, operand in pairs if _is_value(operand)]
        sizes = {name: source.value.size for name, source in given}
        width = max((len(source.swizzle) for _, source in given), default=1)
        sources, (types, result_type) = [], base_types(opcode, len(operands))
        for (each, operand), base_type in zip(pairs, types, strict=True):
            size = each.size if isinstance(each.size, int) else sizes.get(each.size, 32)
            source = self._source(operand, size, base_type)
            sources.append(Source(source.value, source.swizzle * (width // len(source.swizzle))))
        (size,) = self._meanings.function(opcode, [each.value.size for each in sources]).result_sizes
        result = self._text.define(size, width, f"{opcode}{'!' if exact else ''} {operands_text(sources)}")
        self._note_types(sources, types, result, result_type)
        return result

    def vector(self, *components: Operand) -> Source:
        size = next((self._source(each).value.size for each in components if _is_value(each)), 32)
        sources = [self._source(each, size) for each in components]
        opcode = f"vec{len(sources)}" if len(sources) > 1 else "mov"
        vector = self._text.define(size, len(sources), f"{opcode} {operands_text(sources)}")
        nodes = [(vector.value, index) for index in vector.swizzle]
        self._text.flow.group(nodes)
        for source, node in zip(sources, nodes, strict=True):
            self._text.flow.read((source.value, source.swizzle[0]), BaseType.MOVED, node)
        return vector

    def components(self, vector: Source | Variable) -> list[Source]:
        source = self._source(vector)
        return [BuiltValue(source.value, (index,)) for index in source.swizzle]

    def intrinsic(
        self, name: str, *operands: Operand, size: int = 32, components: int = 1, **indices: object
    ) -> Source:
        """Any intrinsic that has a result. Indices are written as Mesa prints them: `reduction_op="iadd"`."""
        types, result_type = _intrinsic_types(name, len(operands), indices)
        sources = self._arguments(name, operands, types, size)
        result = self._text.define(size, components, _call(name, sources, indices))
        self._note_types(sources, types, result, result_type)
        return result

    def effect(self, name: str, *operands: Operand, **indices: object) -> None:
        """Any intrinsic that has no result."""
        types, _ = _intrinsic_types(name, len(operands), indices)
        sources = self._arguments(name, operands, types)
        self._text.add(_call(name, sources, indices))
        self._note_types(sources, [BaseType.BITS if each is BaseType.MOVED else each for each in types])

    # The dispatch and its memory

    def local_index(self) -> Source:
        packed = find_chip(self.target).has("packed_local_ids")
        index = self._argument(
            "vector", _FIRST_PUSH_CONSTANT + self.push_constants, 0 if packed else self.workgroup_size - 1
        )
        return self.alu("iand", index, 0x3FF) if packed else index

    def global_index(self) -> Source:
        group = self.components(self.intrinsic("load_workgroup_id", components=3))[0]
        return self.alu("iadd", self.alu("imul", group, self.workgroup_size), self.local_index())

    def push_constant(self, word: int) -> Source:
        if not 0 <= word < self.push_constants:
            raise InputError(f"there is no word {word} among {self.push_constants} of push constants")
        return self._pushed[word]

    def load(
        self, binding: int, offset: Operand, size: int = 32, components: int = 1, *, access: str = "none"
    ) -> Source:
        """From a buffer of set 0, at a byte offset that is a multiple of the element's size."""
        indices = {"access": access, "align_mul": size // 8, "align_offset": 0}
        return self.intrinsic(
            "load_ssbo", self.descriptor(binding), offset, size=size, components=components, **indices
        )

    def store(self, binding: int, offset: Operand, value: Operand) -> None:
        data = self._whole(value)
        mask, alignment = component_letters(data.value.components), data.value.size // 8
        indices = {"wrmask": mask, "access": "none", "align_mul": alignment, "align_offset": 0}
        self.effect("store_ssbo", data, self.descriptor(binding), offset, **indices)

    def barrier(self) -> None:
        scopes = {"execution_scope": "WORKGROUP", "memory_scope": "WORKGROUP"}
        self.effect("barrier", **scopes, mem_semantics="ACQ|REL", mem_modes="shared|ssbo|global")

    # Control flow

    def variable(self, initial: Operand) -> Variable:
        """It lasts to the end of the if or the loop in which it is made."""
        return self._text.declare(self._whole(initial).value)

    def assign(self, variable: Variable, value: Operand) -> None:
        self._text.assign(variable, self._whole(value, self._text.value_of(variable).size).value)

    @contextmanager
    def if_(self, condition: Operand) -> Iterator[None]:
        """Call `else_()` inside it to go on with the other side."""
        self._text.open_if(self._whole(condition, 1).value)
        yield
        self._text.close_if()

    def else_(self) -> None:
        self._text.open_else()

    @contextmanager
    def loop(self) -> Iterator[None]:
        self._text.open_loop()
        yield
        self._text.close_loop()

    def break_(self) -> None:
        self._text.jump("break")

    def continue_(self) -> None:
        self._text.jump("continue")

    def _source(self, operand: Operand, size: int = 32, base_type: BaseType = BaseType.MOVED) -> Source:
        if isinstance(operand, Variable):
            return built(self._text.value_of(operand))
        if not isinstance(operand, Source):
            return self._number(operand, size, base_type)
        if operand.value not in self._text.values:
            raise InputError("this value belongs to another builder")
        return operand

    def _number(self, number: int | float, size: int, base_type: BaseType) -> Source:
        constant = self.constant(_as_one_of({base_type}, number, size), size)
        if base_type is BaseType.MOVED and isinstance(number, Integral) and number:
            self._untyped[constant.value] = int(number)
        return constant

    def _whole(self, operand: Operand, size: int = 32, base_type: BaseType = BaseType.MOVED) -> Source:
        """Only ALU instructions can pick components."""
        source = self._source(operand, size, base_type)
        return source if is_whole(source) else self.alu("mov", source)

    def _arguments(self, name: str, operands: Sequence[Operand], types: list[BaseType], size: int = 32) -> list[Source]:
        info = INTRINSICS.get(name)
        shapes = dict(enumerate(info.sources.values() if info else ()))
        sizes = {str(each): each for each in VALUE_SIZES} | {info and info.result: size}
        return [
            self._whole(operand, sizes.get(shapes.get(position, "32"), 32), base_type)
            for position, (operand, base_type) in enumerate(zip(operands, types, strict=True))
        ]

    def _note_types(
        self,
        sources: Sequence[Source],
        types: Sequence[BaseType],
        result: Source | None = None,
        result_type: BaseType = BaseType.BITS,
    ) -> None:
        flow, value = self._text.flow, None if result is None else result.value
        for source, base_type in zip(sources, types, strict=True):
            for position, index in enumerate(source.swizzle):
                flow.read((source.value, index), base_type, (value, position))
        for index in range(value.components if value else 0):
            flow.make((value, index), result_type)

    def _argument(self, kind: str, base: int, bound: int = 0) -> Source:
        return self.intrinsic(f"load_{kind}_arg_amd", base=base, arg_upper_bound_u32_amd=bound)

    def descriptor(self, binding: int) -> Source:
        pointer = self.alu("pack_64_2x32_split", self._argument("scalar", _DESCRIPTOR_SET), DEFAULT_ADDRESS32_HI)
        return self.intrinsic("load_smem_amd", pointer, 16 * binding, components=4, align_mul=16, align_offset=0)


def _is_value(operand: Operand) -> bool:
    return isinstance(operand, Source | Variable)


def _as_one_of(types: set[BaseType], number: int | float, size: int) -> int | float:
    """A Python number as what reads it needs it: 2 is 2.0 to a float opcode."""
    as_bits = f"for its bits, write `constant({number}, {size})`"
    if number and BaseType.HALVES in types:
        raise InputError(f"{number} is no pair of floats; {as_bits}")
    if not isinstance(number, Integral):
        if BaseType.INTEGER in types:
            raise InputError(f"{number} is a float, where an integer is read; {as_bits}")
        return number
    if types >= {BaseType.FLOAT, BaseType.INTEGER}:
        raise InputError(f"{number} meets both floats and integers; write `{number}.0`, or {as_bits}")
    return float(number) if BaseType.FLOAT in types and size in _FLOAT_FORMATS else number


def _load_const(number: int | float, size: int) -> str:
    if size not in VALUE_SIZES:
        raise InputError(f"a value has 1, 8, 16, 32 or 64 bits, not {size}")
    try:
        is_bits = isinstance(number, Integral)
        bits = int(number) if is_bits else int.from_bytes(struct.pack(_FLOAT_FORMATS[size], number), "little")
    except (KeyError, OverflowError, struct.error):
        raise InputError(f"{number} is not a float of {size} bits") from None
    if not -(1 << size - 1) <= bits < 1 << size:
        raise InputError(f"{number} does not fit in {size} bits")
    return f"load_const ({str(bool(bits)).lower() if size == 1 else f'0x{bits % (1 << size):0{size // 4}x}'})"


def _intrinsic_types(name: str, count: int, indices: dict[str, object]) -> tuple[list[BaseType], BaseType]:
    """An operand that is not data is an address, a lane or a mask."""
    info, operation = INTRINSICS.get(name), indices.get("atomic_op") or indices.get("reduction_op")
    if not info or len(info.sources) != count:  # `shader()` says what is wrong
        return [BaseType.BITS] * count, BaseType.BITS
    data = BaseType.MOVED
    if operation and operation not in ("xchg", "cmpxchg"):
        data = base_types(str(operation), 2)[1]
    elif name in ("load_smem_amd", "inverse_ballot", "mbcnt_amd"):
        data = BaseType.INTEGER
    return [data if role in ("data", "compare", "written") else BaseType.INTEGER for role in info.sources], data


def _call(name: str, sources: Sequence[Source], indices: dict[str, object]) -> str:
    listed = ", ".join(f"{index}={value}" for index, value in indices.items())
    return " ".join([f"@{name}", *(f"({part})" for part in (operands_text(sources), listed) if part)])
