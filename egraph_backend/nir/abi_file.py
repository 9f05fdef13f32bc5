"""Reads the JSON file that lies beside a NIR dump."""

from typing import Annotated, Literal

from attrs import Factory, asdict, astuple, frozen

from ..machine.chips import find_chip
from ..support.errors import UnsupportedError
from ..support.files import TextFile
from ..support.schema import Document, between, one_of
from .abi import NGG_WGP_MODE, WGP_MODE, Abi, AbiFile, Argument, Binding
from .float_controls import PRESERVE_ALL, USUAL_MODE
from .stages import FragmentState, Stage, VertexState
from .textures import DIMENSIONS

_REGISTERS = {"s": 100, "v": 256}
_Word = Annotated[int, between(0, 2**32 - 1)]


@frozen
class _Argument:
    file: Literal["s", "v"]
    reg: int
    size: Annotated[int, between(0, 16)]  # 0 for what SPI_PS_INPUT_ADDR disables
    base: int | None = None
    name: str | None = None


@frozen
class _Entry:
    args: list[_Argument]
    address32_hi: _Word
    user_sgprs: Annotated[int, between(0, _REGISTERS["s"] - 1)] = 0


@frozen(kw_only=True)
class _Descriptor:
    set: Annotated[int, between(0, 31)]
    binding: _Word
    type: str
    count: Annotated[int, between(0, 2**20 - 1)] = 1
    offset: Annotated[int, between(0, 2**24 - 1)]


@frozen
class _Config:
    float_mode: Annotated[int, between(0, 255)] | None = None
    rsrc1: _Word | None = None
    rsrc2: _Word | None = None
    rsrc3: _Word | None = None
    spi_ps_input_ena: _Word | None = None
    spi_ps_input_addr: _Word | None = None
    spi_shader_col_format: _Word | None = None
    spi_shader_z_format: _Word | None = None
    cb_shader_mask: _Word | None = None
    db_shader_control: _Word | None = None


@frozen
class _PushConstants:
    size: Annotated[int, between(0, 2**16 - 1)] = 0


@frozen
class _Schema:
    target: str
    wave_size: Literal[32, 64]
    abi: _Entry
    driver: str = ""
    config: _Config = _Config()
    descriptors: list[_Descriptor] = Factory(list)
    push_constants: _PushConstants = _PushConstants()
    constant_data: bytes = b""
    constant_data_offset: _Word = 0
    workgroup_size: list[Annotated[int, between(1, 1024)]] = Factory(list)
    shared_size: _Word | None = None
    instruction_float_controls: Annotated[int, between(0, PRESERVE_ALL)] | None = None
    stage: str = "compute"
    vertex: VertexState | None = None
    fragment: FragmentState | None = None
    texture_dims: dict[str, Annotated[str, one_of(DIMENSIONS)]] = Factory(dict)


def parse_abi_file(text: str, file: str) -> AbiFile:
    document = Document.json(TextFile(file, text))
    given = document.read(_Schema)
    chip = find_chip(given.target, document.at("target"))
    if given.wave_size not in chip.wave_sizes:
        raise document.error(f"must be 64 on {given.target}", "wave_size")
    mode, stage = given.config.float_mode, _stage(given, document)
    config = {name: value for name, value in asdict(given.config).items() if value is not None}
    is_compute, is_ngg = stage is Stage.COMPUTE, bool(given.vertex and given.vertex.ngg)
    wgp_mode = WGP_MODE if is_compute else NGG_WGP_MODE
    abi = Abi(
        given.target,
        given.wave_size,
        _arguments(given.abi.args, document),
        _float_mode(USUAL_MODE if mode is None else mode, document),
        given.abi.address32_hi,
        given.abi.user_sgprs,
        tuple(Binding(*astuple(each)) for each in given.descriptors),
        given.push_constants.size,
        given.constant_data,
        given.constant_data_offset,
        cu_mode=(is_compute or is_ngg) and chip.has("wgp_mode") and not config.get("rsrc1", wgp_mode) & wgp_mode,
        stage=stage,
        vertex=given.vertex if stage is Stage.VERTEX else None,
        fragment=given.fragment if stage is Stage.FRAGMENT else None,
        config={} if is_compute else config,
    )
    size, controls = tuple(given.workgroup_size) or None, given.instruction_float_controls
    rsrc2 = given.config.rsrc2
    return AbiFile(abi, size, given.shared_size, controls, rsrc2, given.driver, mode is not None, given.texture_dims)


def _stage(given: _Schema, document: Document) -> Stage:
    stage = next((each for each in Stage if each.value == given.stage), None)
    if not stage:
        cause = f"the stage {given.stage[:40]!r} is not supported, only compute, vertex and fragment"
        raise UnsupportedError(cause, document.at("stage"))
    if (stage is Stage.VERTEX and not given.vertex) or (stage is Stage.FRAGMENT and not given.fragment):
        raise document.error(f"needs the key `{stage.value}`, with the state of that stage")
    return stage


def _arguments(listed: list[_Argument], document: Document) -> tuple[Argument, ...]:
    arguments = []
    taken: set[tuple[str, int]] = set()
    for base, item in enumerate(listed):
        if item.base not in (None, base):
            raise document.error(f"must be {base}, not {item.base}", "abi", "args", base, "base")
        if not 0 <= item.reg <= (last := _REGISTERS[item.file] - item.size):
            raise document.error(f"must be from 0 to {last}, not {item.reg}", "abi", "args", base, "reg")
        registers = {(item.file, number) for number in range(item.reg, item.reg + item.size)}
        if registers & taken:
            raise document.error("shares a register with an earlier argument", "abi", "args", base)
        taken |= registers
        arguments.append(Argument(item.name or f"argument[{base}]", item.file, item.reg, item.size))
    return tuple(arguments)


def _float_mode(mode: int, document: Document) -> int:
    if any(mode >> shift & 3 not in (0, 3) for shift in (0, 2, 4, 6)):
        supported = "round to nearest even or toward zero, and keep or flush all denormals of a size"
        cause = f"float mode {mode} is not supported; a mode must {supported}"
        raise UnsupportedError(cause, document.at("config", "float_mode"))
    return mode
