"""What a user may choose about a compile."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from attrs import Attribute, field, frozen
from attrs.validators import optional

from .support.errors import InputError, suggestion
from .support.files import TextFile
from .support.plugins import Plugin

if TYPE_CHECKING:  # `egb --help` loads this module, and must not load the compiler
    from .extract.extractors import ExtractorChoice
    from .extract.models import ModelChoice

_Name = str | os.PathLike[str] | TextFile
_PRESET_EXTRACTORS = ("flow", "local", "local", "windowed")  # by level
_BUDGET_LIMITS = {
    "rounds": (0, 32),
    "growth": (1.0, 1000.0),
    "spare_terms": (0, 1_000_000),
    "members": (1, 1000),
    "exploring": (0, 1_000_000),
    "spare_rounds": (0, 32),
}

Parameters = tuple[tuple[str, Any], ...]


def _files(given: _Name | Iterable[_Name]) -> tuple[TextFile, ...]:
    names = [given] if isinstance(given, str | os.PathLike | TextFile) else given
    return tuple(dict.fromkeys(map(TextFile.of, names)))


def _names(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _optional_file(given: _Name | None) -> TextFile | None:
    return None if given is None else TextFile.of(given)


def _model(given: ModelChoice | os.PathLike[str]) -> ModelChoice:
    if isinstance(given, os.PathLike) or (isinstance(given, str) and given.lower().endswith(".toml")):
        return TextFile.of(given)
    return Plugin.of(given) if isinstance(given, str) and ":" in given else given


def _extractor(given: ExtractorChoice | None) -> ExtractorChoice | None:
    return Plugin.of(given) if isinstance(given, str) and ":" in given else given


def _parameters(given: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> Parameters:
    return tuple((name, tuple(each) if isinstance(each, list) else each) for name, each in sorted(dict(given).items()))


def _budget(_: object, _option: Attribute[Parameters], parameters: Parameters) -> None:
    for name, value in parameters:
        if name not in _BUDGET_LIMITS:
            hint = suggestion(name, _BUDGET_LIMITS) or f"; there are {', '.join(_BUDGET_LIMITS)}"
            raise InputError(f"there is no budget `{name}`{hint}")
        low, high = _BUDGET_LIMITS[name]
        if type(value) not in (int, type(low)) or not low <= value <= high:
            kind = "an integer" if isinstance(low, int) else "a number"
            raise InputError(f"the budget `{name}` must be {kind} from {low:.0f} to {high:.0f}, not {value!r}")


def _within(low: int, high: int) -> Callable[[object, Attribute[Any], Any], None]:
    def check(_: object, option: Attribute[Any], value: object) -> None:
        if value not in range(low, high + 1) or isinstance(value, float):
            raise InputError(f"`{option.name}` must be an integer from {low} to {high}, not {value!r}")

    return check


def _seconds(_: object, option: Attribute[float], value: object) -> None:
    if not (isinstance(value, int | float) and 0 < value <= 1e6):
        raise InputError(f"`{option.name}` must be a positive number of seconds, up to a million, not {value!r}")


@frozen(kw_only=True)
class Options:
    """Files are read at once, so that the same options mean the same in any process and on any machine."""

    level: int = field(default=2, validator=_within(0, 3))  # -O0 to -O3
    exact: bool = False  # no rewrite that could change a float result
    verify: bool = False  # check the register allocation symbolically
    max_vgprs: int | None = field(default=None, validator=optional(_within(1, 256)))
    max_sgprs: int | None = field(default=None, validator=optional(_within(1, 106)))
    rules: tuple[TextFile, ...] = field(default=(), converter=_files)  # more rules, which are proved before any is used
    without: tuple[str, ...] = field(default=(), converter=_names)  # rules and families to turn off
    proof_timeout: float = field(default=60.0, validator=_seconds)  # for each of `rules`
    machine: TextFile | None = field(default=None, converter=_optional_file)  # a what-if file
    budget: Parameters = field(default=(), converter=_parameters, validator=_budget)  # in place of the level's
    # A user's objects need not be hashable.
    cost: ModelChoice = field(default="vector", converter=_model, hash=False)
    cost_parameters: Parameters = field(default=(), converter=_parameters, hash=False)
    extractor: ExtractorChoice | None = field(default=None, converter=_extractor, hash=False)  # None: the level's
    ilp_timeout: float = field(default=60.0, validator=_seconds)  # for each shader; no other clock can change code

    @property
    def chosen_extractor(self) -> ExtractorChoice:
        return _PRESET_EXTRACTORS[self.level] if self.extractor is None else self.extractor

    @property
    def saturation(self) -> Hashable:
        """Compilers that agree on this can share what they explore."""
        return self.level, self.exact, self.rules, self.without, self.machine, self.budget
