"""Builds a compute shader from Python. It writes NIR as RADV prints it, for the default ABI of docs/inputs.md."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from attrs import define, field

from ..errors import InputError
from ..lang.inference import VALUE_SIZES
from ..lang.library import shipped_meanings
from ..lang.meanings import Meanings
from .abi import generation
from .reader import parse_shader
from .shader import Shader, Source, whole
from .ssa_text import SsaText, Variable

Operand = Source | Variable | int | float
_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_ADDRESS32_HI = 0xFFFF8000
_DESCRIPTOR_SET, _FIRST_PUSH_CONSTANT, _MAX_PUSH_CONSTANTS = 1, 2, 32


@define(eq=False)
class ShaderBuilder:
    """A value is immutable, and may be used wherever its definition dominates. A variable may be assigned in ifs and
    loops, and the builder makes the phis. Python numbers take their size from their use."""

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

    def __attrs_post_init__(self) -> None:
        if self.wave_size not in ((32, 64) if generation(self.target) >= 10 else (64,)):
            raise InputError(f"{self.target} has no waves of {self.wave_size} lanes")
        if not 0 <= self.push_constants <= _MAX_PUSH_CONSTANTS:
            raise InputError(f"a shader may have up to {_MAX_PUSH_CONSTANTS} words of push constants")
        self._pushed = [self._argument("scalar", _FIRST_PUSH_CONSTANT + word) for word in range(self.push_constants)]

    def text(self) -> str:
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
        """An integer is a bit pattern, even as the operand of a float opcode."""
        if size not in VALUE_SIZES:
            raise InputError(f"a value has 1, 8, 16, 32 or 64 bits, not {size}")
        try:
            bits = (
                number
                if isinstance(number, int)
                else int.from_bytes(struct.pack(_FLOAT_FORMATS[size], number), "little")
            )
        except (KeyError, OverflowError):
            raise InputError(f"{number} is not a float of {size} bits") from None
        if not -(1 << size - 1) <= bits < 1 << size:
            raise InputError(f"{number} does not fit in {size} bits")
        spelled = str(bool(bits)).lower() if size == 1 else f"0x{bits % (1 << size):0{size // 4}x}"
        return self._text.define(size, 1, f"load_const ({spelled})")

    def undefined(self, size: int = 32) -> Source:
        return self._text.define(size, 1, "undefined")

    def alu(self, opcode: str, *operands: Operand, exact: bool = False) -> Source:
        """Any opcode that works on each component by itself. `exact` marks it with `!`."""
        parameters = self._meanings.definition(opcode, None).parameters
        if len(parameters) != len(operands):
            raise InputError(f"`{opcode}` takes {len(parameters)} operands, not {len(operands)}")
        pairs = list(zip(parameters, operands, strict=True))
        given = {each.size: self._source(operand) for each, operand in pairs if not isinstance(operand, int | float)}
        width = max((len(each.swizzle) for each in given.values()), default=1)
        sources = []
        for each, operand in pairs:
            size = (
                each.size if isinstance(each.size, int) else given[each.size].value.size if each.size in given else 32
            )
            source = self._source(operand, size)
            sources.append(Source(source.value, source.swizzle * (width // len(source.swizzle))))
        (size,) = self._meanings.function(opcode, [each.value.size for each in sources]).result_sizes
        return self._text.define(size, width, f"{opcode}{'!' * exact} {SsaText.operands(sources)}")

    def vector(self, *components: Operand) -> Source:
        size = next((self._source(each).value.size for each in components if not isinstance(each, int | float)), 32)
        sources = [self._source(each, size) for each in components]
        opcode = f"vec{len(sources)}" if len(sources) > 1 else "mov"
        return self._text.define(size, len(sources), f"{opcode} {SsaText.operands(sources)}")

    def components(self, vector: Source | Variable) -> list[Source]:
        source = self._source(vector)
        return [Source(source.value, (index,)) for index in source.swizzle]

    def intrinsic(
        self, name: str, *operands: Operand, size: int = 32, components: int = 1, **indices: object
    ) -> Source:
        """Any intrinsic that has a result. Indices are written as Mesa prints them: `reduction_op="iadd"`."""
        return self._text.define(size, components, self._call(name, operands, indices))

    def effect(self, name: str, *operands: Operand, **indices: object) -> None:
        """Any intrinsic that has no result."""
        self._text.add(self._call(name, operands, indices))

    # The dispatch and its memory

    def local_index(self) -> Source:
        packed = generation(self.target) >= 11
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
        mask, alignment = SsaText.letters(whole(data.value)), data.value.size // 8
        self.effect(
            "store_ssbo",
            data,
            self.descriptor(binding),
            offset,
            wrmask=mask,
            access="none",
            align_mul=alignment,
            align_offset=0,
        )

    def barrier(self) -> None:
        scope = "WORKGROUP"
        self.effect(
            "barrier",
            execution_scope=scope,
            memory_scope=scope,
            mem_semantics="ACQ|REL",
            mem_modes="shared|ssbo|global",
        )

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

    def _source(self, operand: Operand, size: int = 32) -> Source:
        if isinstance(operand, Variable):
            return whole(self._text.value_of(operand))
        if not isinstance(operand, Source):
            return self.constant(operand, size)
        if operand.value not in self._text.values:
            raise InputError("this value belongs to another builder")
        return operand

    def _whole(self, operand: Operand, size: int = 32) -> Source:
        """Only ALU instructions can pick components."""
        source = self._source(operand, size)
        return source if source == whole(source.value) else self.alu("mov", source)

    def _call(self, name: str, operands: Sequence[Operand], indices: dict[str, object]) -> str:
        sources = SsaText.operands([self._whole(each) for each in operands])
        listed = ", ".join(f"{index}={value}" for index, value in indices.items())
        return " ".join([f"@{name}", *(f"({part})" for part in (sources, listed) if part)])

    def _argument(self, kind: str, base: int, bound: int = 0) -> Source:
        return self.intrinsic(f"load_{kind}_arg_amd", base=base, arg_upper_bound_u32_amd=bound)

    def descriptor(self, binding: int) -> Source:
        pointer = self.alu("pack_64_2x32_split", self._argument("scalar", _DESCRIPTOR_SET), _ADDRESS32_HI)
        return self.intrinsic("load_smem_amd", pointer, 16 * binding, components=4, align_mul=16, align_offset=0)
