"""Reads the declarations of a SPIR-V module: enough to make the pipeline layout that it needs."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum

from ..nir.float_controls import INFINITY, NAN, SIGNED_ZERO
from ..support.errors import InputError, Location, UnsupportedError
from .messages import Descriptor

_MAGIC = 0x07230203
_HEADER_WORDS = 5
_DEVICE_SCOPE = 1
_UNIFORM_CLASS, _PUSH_CONSTANT_CLASS = 2, 9
_BUFFER_DIMENSION, _SUBPASS_DIMENSION, _STORAGE_IMAGE = 5, 6, 2
_EXECUTION_MODELS = {
    **dict(enumerate(("vertex", "tessellation control", "tessellation evaluation", "geometry", "fragment", "compute"))),
    **{5267: "task", 5268: "mesh", 5364: "task", 5365: "mesh", **dict.fromkeys(range(5313, 5319), "ray")},
}
# The opcodes that can name an input: OpExtInst, OpFunctionCall, OpLoad, OpCopyMemory and the access chains.
_READERS = {12: slice(4, None), 57: slice(3, None), 61: slice(2, 3), 63: slice(1, 2), 65: slice(2, 3), 66: slice(2, 3)}
# The capabilities that some targets lack.
_FEATURES = {9: "Float16", 22: "Int16", 39: "Int8", 6022: "CooperativeMatrixKHR"}
_RAY_QUERY = (4471, 4472)  # the provisional capability, and the final one
_UNSIZED_ARRAY_COUNT = 1024  # the descriptors given to a binding that is declared as `name[]`
_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
_MANTISSA_BITS = {2: 10, 4: 23, 8: 52}
_WAIVERS = {NAN: 1, INFINITY: 2, SIGNED_ZERO: 4}  # FPFastMathMode's NotNaN, NotInf and NSZ
# What OpSpecConstantOp may do to the length of an array, by opcode.
_OPERATIONS: Mapping[int, Callable[..., int]] = {
    113: int,  # UConvert
    114: int,  # SConvert
    128: int.__add__,
    130: int.__sub__,
    132: int.__mul__,
    134: int.__floordiv__,
    135: int.__floordiv__,
    194: int.__rshift__,
    196: lambda value, count: value << count % 64,
}


class Op(IntEnum):
    ENTRY_POINT = 15
    CAPABILITY = 17
    BOOL = 20
    INT = 21
    FLOAT = 22
    VECTOR = 23
    MATRIX = 24
    IMAGE = 25
    SAMPLER = 26
    SAMPLED_IMAGE = 27
    ARRAY = 28
    RUNTIME_ARRAY = 29
    STRUCT = 30
    POINTER = 32
    CONSTANT = 43
    SPEC_CONSTANT_OP = 52
    FUNCTION_END = 56
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    READ_CLOCK = 5056


class Decoration(IntEnum):
    SPEC_ID = 1
    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    LOCATION = 30
    COMPONENT = 31
    INDEX = 32
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35
    FP_FAST_MATH_MODE = 40
    PER_VERTEX = 5285


# What reading a module raises when its declarations are incomplete or circular.
MALFORMED = (ArithmeticError, LookupError, RecursionError, TypeError, ValueError)


class Module:
    def __init__(self, data: bytes, at: Location) -> None:
        self.data, self.at = data, at
        self.features: list[str] = []
        self.entries: dict[tuple[str, str], tuple[int, ...]] = {}  # the interface, by stage and name
        self.read: set[int] = set()  # the variables that some instruction may read
        self.types: dict[int, tuple[int, ...]] = {}  # the opcode, then the operands
        self._constants: dict[int, tuple[int, ...]] = {}  # the opcode, the type, then the operands
        self.variables: list[tuple[int, int, int]] = []  # the ID, the type pointed to, the storage class
        self.decorations: dict[int | tuple[int, int], dict[int, int]] = defaultdict(dict)
        self._specialized: Mapping[int, bytes] = {}
        for opcode, operands in _instructions(data, at):
            self._declare(opcode, operands)

    def _declare(self, opcode: int, operands: tuple[int, ...]) -> None:
        if opcode == Op.CAPABILITY and operands[0] in _FEATURES:
            self.features.append(_FEATURES[operands[0]])
        elif opcode == Op.CAPABILITY and operands[0] in _RAY_QUERY:
            raise UnsupportedError("ray queries (RayQueryKHR) are not supported", self.at)
        elif opcode == Op.READ_CLOCK and self.value(operands[2]) == _DEVICE_SCOPE:
            self.features.append("shaderDeviceClock")
        elif opcode == Op.ENTRY_POINT:
            name = struct.pack(f"<{len(operands) - 2}I", *operands[2:]).partition(b"\0")[0]
            self.entries[_EXECUTION_MODELS.get(operands[0], "other"), name.decode()] = operands[3 + len(name) // 4 :]
        elif opcode in _READERS:
            self.read.update(operands[_READERS[opcode]])
        elif Op.BOOL <= opcode <= Op.POINTER:
            self.types[operands[0]] = (opcode, *operands[1:])
        elif Op.CONSTANT <= opcode <= Op.SPEC_CONSTANT_OP:
            self._constants[operands[1]] = (opcode, operands[0], *operands[2:])
        elif opcode == Op.VARIABLE:
            self.variables.append((operands[1], self.types[operands[0]][2], operands[2]))
        elif opcode == Op.DECORATE:
            self.decorations[operands[0]][operands[1]] = (*operands, 0)[2]
        elif opcode == Op.MEMBER_DECORATE:
            self.decorations[operands[0], operands[1]][operands[2]] = (*operands, 0)[3]

    def entry(self, wanted: str | None, stage: str = "compute") -> str:
        names = [name for its_stage, name in self.entries if its_stage == stage]
        if not names:
            other = next((its_stage for its_stage, _ in self.entries), "other")
            if other in ("vertex", "fragment", "compute"):
                suffix = ".spv" if other == "compute" else f".{other[:4]}.spv"
                raise InputError(f"it has no {stage} shader, but a {other} shader; name the file NAME{suffix}", self.at)
            raise UnsupportedError(f"it has no {stage} shader, and {other} shaders are not supported", self.at)
        if wanted not in names and (wanted or len(names) > 1):
            raise InputError(f"its {stage} shaders are: {', '.join(names)}; name one with --entry", self.at)
        return wanted or names[0]

    def preserved(self) -> int:
        """The float controls that the decoration of any one instruction demands, at every size (vtn_alu.c)."""
        modes = {each.get(Decoration.FP_FAST_MATH_MODE, -1) for each in self.decorations.values()}
        return sum(0b111 << first for first, waiver in _WAIVERS.items() if any(~mode & waiver for mode in modes))

    def spec_types(self) -> dict[int, int]:
        """The type of each specialization constant, by its ID."""
        marked = ((self.decorations[each].get(Decoration.SPEC_ID), row[1]) for each, row in self._constants.items())
        return {identifier: type_id for identifier, type_id in marked if identifier is not None}

    def specialize(self, values: Mapping[int, int | float]) -> Mapping[int, bytes]:
        """The bytes of each value. Arrays have their new lengths from here on."""
        types = self.spec_types()
        if unknown := sorted(values.keys() - types.keys()):
            known = ", ".join(map(str, sorted(types))) or "none"
            raise InputError(f"it has no specialization constant {unknown[0]}; it has: {known}", self.at)
        self._specialized = {each: self._encode(each, values[each], types[each]) for each in sorted(values)}
        return self._specialized

    def _encode(self, identifier: int, value: int | float, type_id: int) -> bytes:
        size, is_float = self._size(type_id), self.types[type_id][0] == Op.FLOAT
        subject = f"specialization constant {identifier} is a {8 * size}-bit {'float' if is_float else 'integer'}"
        if isinstance(value, int) and is_float and (value < 0 or 0 < value < 1 << _MANTISSA_BITS[size]):
            raise InputError(f"{subject}: write {value}.0, since an integer gives the bits", self.at)
        try:
            if isinstance(value, int):
                return value.to_bytes(size, "little", signed=value < 0)
            if is_float:
                return struct.pack(_FLOAT_FORMATS[size], value)
        except OverflowError:
            pass
        raise InputError(f"{subject}, and {value} is not one", self.at)

    def push_constants(self) -> list[tuple[int, int]]:
        """The offset and the size of each member. A module has a block for each entry point: this is the largest."""
        blocks = [self._members(block) for _, block, storage in self.variables if storage == _PUSH_CONSTANT_CLASS]
        return max(blocks, key=extent, default=[])

    def descriptors(self) -> tuple[Descriptor, ...]:
        found: dict[tuple[int, int], Descriptor] = {}  # several variables may share a binding
        for variable, type_id, storage in self.variables:
            decorations = self.decorations[variable]
            if Decoration.BINDING in decorations:
                key = decorations.get(Decoration.DESCRIPTOR_SET, 0), decorations[Decoration.BINDING]
                kind, count = self._descriptor(type_id, storage)
                if key not in found or count > found[key].count:
                    found[key] = Descriptor(*key, kind, count)
        return tuple(found[key] for key in sorted(found))

    def _descriptor(self, type_id: int, storage: int) -> tuple[str, int]:
        match self.types.get(type_id):
            case (Op.ARRAY | Op.RUNTIME_ARRAY, element, *length):
                kind, count = self._descriptor(element, storage)
                return kind, count * (self.value(length[0]) if length else _UNSIZED_ARRAY_COUNT)
            case (Op.STRUCT, *_):
                uniform = storage == _UNIFORM_CLASS and Decoration.BUFFER_BLOCK not in self.decorations[type_id]
                return "uniform_buffer" if uniform else "storage_buffer", 1
            case (Op.SAMPLER,):
                return "sampler", 1
            case (Op.SAMPLED_IMAGE, image):
                is_buffer = self.types[image][2] == _BUFFER_DIMENSION
                return "uniform_texel_buffer" if is_buffer else "combined_image_sampler", 1
            case (Op.IMAGE, _, dimension, _, _, _, use, *_):
                if dimension == _BUFFER_DIMENSION:
                    return "storage_texel_buffer" if use == _STORAGE_IMAGE else "uniform_texel_buffer", 1
                if dimension == _SUBPASS_DIMENSION:
                    return "input_attachment", 1
                return "storage_image" if use == _STORAGE_IMAGE else "sampled_image", 1
        raise UnsupportedError("it has a descriptor that is neither a buffer, an image nor a sampler", self.at)

    def _members(self, struct_id: int) -> list[tuple[int, int]]:
        layouts = ((self.decorations[struct_id, index], each) for index, each in enumerate(self.types[struct_id][1:]))
        return [(layout[Decoration.OFFSET], self._size(each, layout)) for layout, each in layouts]

    def _size(self, type_id: int, layout: Mapping[int, int] | None = None) -> int:
        match self.types[type_id]:
            case (Op.BOOL,):
                return 4
            case (Op.INT | Op.FLOAT, bits, *_):
                return bits // 8
            case (Op.VECTOR, element, count):
                return count * self._size(element)
            case (Op.MATRIX, column, columns) if layout:
                lines = self.types[column][2] if Decoration.ROW_MAJOR in layout else columns
                return lines * layout[Decoration.MATRIX_STRIDE]
            case (Op.ARRAY, _, length):
                return self.value(length) * self.decorations[type_id][Decoration.ARRAY_STRIDE]
            case (Op.STRUCT, *_):
                return extent(self._members(type_id))
            case (Op.POINTER, *_):
                return 8
        raise ValueError("a type that has no size")

    def value(self, constant: int) -> int:
        opcode, _, first, *others = self._constants[constant]
        if opcode != Op.SPEC_CONSTANT_OP:
            bits = self._specialized.get(self.decorations[constant].get(Decoration.SPEC_ID, -1))
            return first if bits is None else int.from_bytes(bits, "little")
        if first not in _OPERATIONS:
            cause = f"the length of an array in its interface is computed by SPIR-V opcode {first}"
            raise UnsupportedError(f"{cause}, which is not supported; write the length out", self.at)
        return _OPERATIONS[first](*map(self.value, others)) % 2**32


def extent(members: list[tuple[int, int]]) -> int:
    return max(map(sum, members), default=0)


def _instructions(data: bytes, at: Location) -> Iterator[tuple[int, tuple[int, ...]]]:
    if data[:4] != struct.pack("<I", _MAGIC):
        raise InputError("this is not a little-endian SPIR-V module", at)
    words = struct.unpack_from(f"<{len(data) // 4}I", data)
    position, opcode = _HEADER_WORDS, 0
    while position < len(words) and 0 < (length := words[position] >> 16) <= len(words) - position:
        opcode = words[position] & 0xFFFF
        yield opcode, words[position + 1 : position + length]
        position += length
    if 4 * position != len(data) or opcode != Op.FUNCTION_END:
        raise InputError(f"the SPIR-V is cut short or damaged at byte {min(4 * position, len(data))}", at)
