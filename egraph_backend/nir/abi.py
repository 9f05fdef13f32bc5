"""What the driver and a shader have agreed on, and the NIR dump does not say."""

from collections.abc import Iterable, Mapping

from attrs import evolve, field, frozen

from ..lang.meanings import Settings
from ..lang.primitives import Rounding
from ..machine.chips import Chip, find_chip, target_name
from ..machine.locations import TTMP
from .stages import FragmentState, Stage, VertexState

DEFAULT_ADDRESS32_HI = 0xFFFF8000  # the upper half of 32-bit pointers
WGP_MODE = 1 << 29  # of COMPUTE_PGM_RSRC1
NGG_WGP_MODE = 1 << 27  # of SPI_SHADER_PGM_RSRC1_GS
# The bits of COMPUTE_PGM_RSRC2 that have the hardware pass these.
SYSTEM_SGPRS = {"workgroup_id.x": 1 << 7, "workgroup_id.y": 1 << 8, "workgroup_id.z": 1 << 9, "tg_size": 1 << 10}


@frozen
class Argument:
    """A value that is in registers on entry."""

    name: str
    file: str  # "s" or "v"
    register: int
    size: int  # in registers


# By number. ttmp9 is the workgroup's x; ttmp7 has y in its low half, and in its high half z, or 0 if that is not
# enabled; ttmp8 has the wave's index (Mesa's ac_nir_lower_intrinsics_to_args.c).
TRAP_TEMPORARIES = {
    number: Argument(name, "s", TTMP[number], 1)
    for number, name in ((7, "workgroup_id.yz"), (8, "wave_id"), (9, "workgroup_id.x"))
}
TTMP8_WAVE_INDEX = 25, 5  # its lowest bit and its width


def place_arguments(shapes: Iterable[tuple[str, str, int]], *, aligned: bool = False) -> tuple[Argument, ...]:
    """Gives each name, file and size the next free registers; if `aligned`, from a multiple of its size."""
    free = {"s": 0, "v": 0}
    arguments = []
    for name, file, size in shapes:
        first = free[file] + (-free[file] % size if aligned else 0)
        arguments.append(Argument(name, file, first, size))
        free[file] = first + size
    return tuple(arguments)


@frozen
class Binding:
    set: int
    binding: int
    type: str
    count: int
    offset: int  # of its descriptor: in its set, or among the dynamic descriptors of all sets

    @property
    def is_dynamic(self) -> bool:
        return self.type.endswith("_dynamic")


@frozen
class Guess:
    """Something that a shader's result depends on, and that neither its dump nor an ABI file says."""

    what: str
    line: int


@frozen
class Abi:
    target: str = field(converter=target_name)
    wave_size: int
    arguments: tuple[Argument, ...]  # the `base` of load_scalar_arg_amd and load_vector_arg_amd indexes this
    float_mode: int = 192  # the MODE register
    address32_hi: int = DEFAULT_ADDRESS32_HI
    user_sgprs: int = 0
    bindings: tuple[Binding, ...] = ()
    push_constant_size: int = 0
    constant_data: bytes = b""
    constant_data_offset: int = 0  # where ACO's code for the shader expects it; ours places its own
    is_assumed: bool = False  # the default ABI, for a dump that may have been made for another
    guesses: tuple[Guess, ...] = ()
    trap_enables: frozenset[str] = frozenset()  # those of SYSTEM_SGPRS that are enabled, where they are no arguments
    cu_mode: bool = False  # the driver keeps each workgroup of its own code on one CU, not on a WGP
    keeps_room_for_fmask: bool = True  # in a sampled image's descriptor, even on a chip without; until Mesa 25.3
    entry_float_mode: int | None = None  # that in which the driver starts a wave, if it is another
    stage: Stage = Stage.COMPUTE
    vertex: VertexState | None = field(default=None, hash=False)
    fragment: FragmentState | None = field(default=None, hash=False)
    # Outside compute, the hardware registers that the driver sets for ACO's code: rsrc1, spi_ps_input_ena and so on.
    config: Mapping[str, int] = field(factory=dict, hash=False)

    @property
    def initial_float_mode(self) -> int:
        return self.float_mode if self.entry_float_mode is None else self.entry_float_mode

    @property
    def is_ngg(self) -> bool:
        return bool(self.vertex and self.vertex.ngg)

    @property
    def entry_registers(self) -> tuple[Argument, ...]:
        has_ttmps = self.stage is Stage.COMPUTE and self.chip.has("trap_temporaries")
        return (*(each for each in self.arguments if each.size), *(TRAP_TEMPORARIES.values() if has_ttmps else ()))

    @property
    def enabled(self) -> frozenset[str]:
        """Those of SYSTEM_SGPRS that a wave gets."""
        return self.trap_enables | {each.name for each in self.arguments if each.name in SYSTEM_SGPRS}

    def argument(self, name: str) -> Argument | None:
        return next((each for each in self.entry_registers if each.name == name), None)

    @property
    def dynamic_descriptors_at(self) -> int | None:
        """Their offset from `push_constants_ptr`, if they follow the push constants, as in Mesa 25.0
        (radv_cmd_buffer.c). Later releases pass `dynamic_descriptors_ptr`."""
        if self.argument("dynamic_descriptors_ptr") or not any(each.is_dynamic for each in self.bindings):
            return None
        return self.push_constant_size + -self.push_constant_size % 16

    @property
    def chip(self) -> Chip:
        return find_chip(self.target)

    def settings(self) -> Settings:
        """MODE has two bits each for the rounding of f32 and of f16/f64, then for their denormals."""
        round32, round16, denormals32, denormals16 = (self.float_mode >> shift & 3 for shift in (0, 2, 4, 6))
        rounding = (False, Rounding.UP, Rounding.DOWN, True)
        flushing = evolve(self.chip.settings(self.wave_size), flush32=not denormals32, flush16=not denormals16)
        return evolve(flushing, rtz32=rounding[round32], rtz16=rounding[round16])


@frozen
class AbiFile:
    abi: Abi
    # What it repeats from the dump's header, where it does.
    workgroup_size: tuple[int, ...] | None
    shared_size: int | None
    instruction_float_controls: int | None = None  # all that single instructions preserve, if it is known
    rsrc2: int | None = None
    driver: str = ""
    has_float_mode: bool = True
    texture_dims: Mapping[str, str] = field(factory=dict)  # by SSA name
