"""What the forms of all units read from an instruction's definition."""

from ..lang.declarations import Definition, Parameter


def kind_of(parameter: Parameter, definition: Definition) -> str:
    return "i64" if parameter.type == "b64" and "_i64" in definition.name else parameter.type


def size_of(parameter: Parameter, wave_size: int) -> int:
    """In bytes."""
    return wave_size // 8 if parameter.type == "mask" else max(1, int(parameter.size) // 8)


def tied_operand(definition: Definition) -> int | None:
    """An operand named `acc` is in the register of the result."""
    return next((index for index, each in enumerate(definition.parameters) if each.name == "acc"), None)
