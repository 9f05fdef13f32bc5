"""Reads the JSON file that lies beside a NIR dump."""

from attrs import frozen

from ..errors import UnsupportedError
from ..json_input import Json
from .abi import Abi, Argument, Binding, generation

_REGISTERS = {"s": 100, "v": 256}


@frozen
class AbiFile:
    abi: Abi
    # What it repeats from the dump's header, where it does.
    workgroup_size: tuple[int, ...] | None
    shared_size: int | None


def parse_abi_file(text: str, file: str) -> AbiFile:
    root = Json.parse(text, file)
    target, wave_size = root["target"].string(), root["wave_size"].choice((32, 64))
    if generation(target, root.at) < 10 and wave_size == 32:
        raise root["wave_size"].error(f"must be 64 on {target}")
    entry = root["abi"]
    abi = Abi(
        target,
        wave_size,
        _arguments(entry["args"]),
        _float_mode(root.get("config", {}).get("float_mode", 192)),
        entry["address32_hi"].integer(2**32),
        entry.get("user_sgprs", 0).integer(_REGISTERS["s"]),
        tuple(map(_binding, root.get("descriptors", []).items())),
        root.get("push_constants", {}).get("size", 0).integer(2**16),
        root.get("constant_data", "").hex_bytes(),
        root.get("constant_data_offset", 0).integer(2**32),
    )
    workgroup_size = tuple(each.integer(1025, low=1) for each in root.get("workgroup_size", []).items())
    shared_size = root["shared_size"].integer(2**32) if "shared_size" in root else None
    return AbiFile(abi, workgroup_size or None, shared_size)


def _arguments(listed: Json) -> tuple[Argument, ...]:
    arguments = []
    taken: set[tuple[str, int]] = set()
    for base, item in enumerate(listed.items()):
        item.get("base", base).choice((base,))
        file, size = item["file"].choice(("s", "v")), item["size"].integer(17, low=1)
        first = item["reg"].integer(_REGISTERS[file] - size + 1)
        registers = {(file, number) for number in range(first, first + size)}
        if registers & taken:
            raise item.error("shares a register with an earlier argument")
        taken |= registers
        arguments.append(Argument(item.get("name", f"argument[{base}]").string(), file, first, size))
    return tuple(arguments)


def _float_mode(item: Json) -> int:
    mode = item.integer(256)
    if any(mode >> shift & 3 not in (0, 3) for shift in (0, 2, 4, 6)):
        supported = "round to nearest even or toward zero, and keep or flush all denormals of a size"
        raise UnsupportedError(f"float mode {mode} is not supported; a mode must {supported}", item.at)
    return mode


def _binding(item: Json) -> Binding:
    return Binding(
        item["set"].integer(32),
        item["binding"].integer(2**32),
        item["type"].string(),
        item.get("count", 1).integer(2**20),
        item["offset"].integer(2**24),
    )
