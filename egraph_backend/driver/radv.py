"""Finds RADV and a device for a target, and runs jobs with it in another process."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from attrs import frozen

from ..machine.chips import Chip, find_chip
from ..support.errors import InputError, Location, ToolError
from ..support.processes import python_command
from ..support.temporary import temporary_folder
from .cache.layouts import OLDEST_RELEASE
from .messages import DeviceFacts, Pipeline, Request
from .vulkan.device import Driver
from .vulkan.pipelines import UNOFFERED, inspect_pipeline

_Answer = TypeVar("_Answer")

HOW_TO_INSTALL = (
    "install Mesa 25.0 or later, and from 26.0 on its drm-shim too (Debian: mesa-vulkan-drivers, mesa-drm-shim),"
    " or run scripts/unpack_mesa.sh and name its folder with --mesa or EGB_MESA"
)

_LIBRARY, _SHIM, _LINKER = "libvulkan_radeon.so", "libamdgpu_noop_drm_shim.so", "ld-linux*.so.*"
_LIBRARY_FOLDERS = (".", "lib*", "lib/*", "usr/lib*", "usr/lib/*", "src/amd/*")
_NULL_DEVICE_REMOVED = (26, 0)
_ANY_FAMILY = "polaris10"  # every null device and every drm-shim knows it
# The drm-shim imitates few chips (amdgpu_devices.c). One of these stands in for another that gets the same NIR and ABI.
_STAND_INS = ("bonaire", "polaris10", "navi10", "navi21", "vangogh", "navi31", "gfx1150", "strix1", "gfx1201")
_TIMEOUT = 600
_PCI_WARNING = "invalid pci bus info"  # the compile-only device always says this
# A user's debugging variables would change the code.
_DRIVER_VARIABLES = ("ACO_", "AMD_", "AMDGPU_", "MESA_", "NIR_", "RADV_", "VK_")


class DriverFailure(Exception):
    """The driver's process gave no answer."""


class Route(Enum):
    """How RADV comes by a device."""

    NULL_DEVICE = "its null device"
    DRM_SHIM = "the drm-shim"
    GPU = "the GPU"


@frozen
class Radv:
    library: str  # a path, or a bare name for the system's
    shim: str | None = None

    def device(self, chip: Chip | None = None) -> "Device":
        """One that compiles as `chip` does; without a chip, any."""
        return _find_device(self, chip)

    def ask(
        self,
        route: Route,
        families: tuple[str, ...],
        job: Callable[[Driver], _Answer],
        *,
        variables: Mapping[str, str] | None = None,
        log: Path | None = None,
    ) -> _Answer:
        """Runs `job` with a device of one of the families. `log` gets what the driver prints."""
        with temporary_folder() as folder:
            answer, said = folder / "answer", log or folder / "log"
            command, environment = self._process(route, families)
            try:
                with said.open("wb") as output:
                    done = subprocess.run(
                        [*command, self.library, answer, *families],
                        input=pickle.dumps(job),
                        env={**environment, **(variables or {})},
                        stdout=subprocess.DEVNULL,
                        stderr=output,
                        timeout=_TIMEOUT,
                    )
            except subprocess.TimeoutExpired:
                raise DriverFailure(f"it took more than {_TIMEOUT} seconds") from None
            if done.returncode:
                raise DriverFailure(_failure_text(done.returncode, said.read_text(errors="replace")))
            result: _Answer = pickle.loads(answer.read_bytes())
            return result

    def _process(self, route: Route, families: tuple[str, ...]) -> tuple[list[str], dict[str, str]]:
        command, inherited = python_command(str(__package__))
        environment = {name: value for name, value in inherited.items() if not name.startswith(_DRIVER_VARIABLES)}
        environment["MESA_SHADER_CACHE_DISABLE"] = "true"
        # An unpacked Mesa may bring its own libdrm, or even its own glibc, which only its own linker can load.
        # LD_PRELOAD cannot hold a path with a space, so the shim goes by its name.
        folders = [os.path.dirname(each) for each in (self.library, self.shim or "")]
        if folders[0]:
            environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, (*folders, inherited.get("LD_LIBRARY_PATH"))))
            command[:0] = map(str, sorted(Path(folders[0]).glob(_LINKER))[:1])
        if route is Route.NULL_DEVICE:
            environment["RADV_FORCE_FAMILY"] = families[0]
        elif route is Route.DRM_SHIM:
            environment |= {"LD_PRELOAD": _SHIM, "AMDGPU_GPU_ID": families[0]}
        return command, environment


@frozen
class Device:
    radv: Radv
    route: Route
    facts: DeviceFacts

    def __str__(self) -> str:
        route = f"the {self.facts.family} GPU only" if self.route is Route.GPU else self.route.value
        return f"{self.facts.driver} in {self.radv.library}, with {route}"

    def run(
        self, job: Callable[[Driver], _Answer], *, variables: Mapping[str, str] | None = None, log: Path | None = None
    ) -> _Answer:
        return self.radv.ask(self.route, (self.facts.family,), job, variables=variables, log=log)

    def compile(self, request: Request, timed_runs: int, at: Location) -> Pipeline:
        try:
            return self.run(partial(inspect_pipeline, request=request, timed_runs=timed_runs))
        except DriverFailure as failure:
            _, is_format, rest = str(failure).partition(UNOFFERED)
            cause = (
                UNOFFERED + rest if is_format else f"RADV could not compile it (is it valid for spirv-val?): {failure}"
            )
            raise InputError(cause, at) from None


def find_radv(mesa: str | os.PathLike[str] | None = None) -> Radv:
    """`mesa`, or else EGB_MESA, is the library or a folder where Mesa is unpacked, installed or built."""
    if sys.platform != "linux":
        raise ToolError("RADV runs on Linux only; capture there, and compile the NIR here")
    if not (named := mesa or os.environ.get("EGB_MESA")):
        return Radv(_LIBRARY, _find_library(Path("/usr"), _SHIM))
    root = Path(named).absolute()
    if root.is_file():
        return Radv(str(root), _find_library(root.parent, _SHIM))
    if not (library := _find_library(root, _LIBRARY)):
        raise ToolError(f"there is no {_LIBRARY} here", Location(str(named)))
    return Radv(library, _find_library(root, _SHIM))


def _find_library(root: Path, name: str) -> str | None:
    """Where a system has both, 64-bit libraries come before 32-bit ones."""
    found = [path for folders in _LIBRARY_FOLDERS for path in sorted(root.glob(f"{folders}/{name}"))]
    return str(min(found, key=lambda path: "64" not in path.parent.name)) if found else None


@cache
def _find_device(radv: Radv, chip: Chip | None) -> Device:
    cause = "it has no device"
    for route, families in _attempts(radv, chip):
        try:
            device = Device(radv, route, radv.ask(route, families, Driver.facts))
        except DriverFailure as failure:
            cause = str(failure)
            continue
        if device.facts.release < OLDEST_RELEASE:
            raise ToolError(f"this RADV is {device.facts.driver}, which is too old; {HOW_TO_INSTALL}")
        if route is not Route.NULL_DEVICE or device.facts.release < _NULL_DEVICE_REMOVED:  # or it has found a GPU
            return device
    if chip is None:
        raise ToolError(f"RADV cannot be used: {cause}; {HOW_TO_INSTALL}")
    found = radv.device()
    remedy = "capture on that GPU, or with the null device of Mesa 25 (scripts/unpack_mesa.sh FOLDER 25)"
    remedy = HOW_TO_INSTALL if found.route is Route.GPU else remedy
    raise ToolError(f"{found}, cannot compile for {chip.name} ({chip.family}); {remedy}")


def _attempts(radv: Radv, chip: Chip | None) -> Iterator[tuple[Route, tuple[str, ...]]]:
    """Releases differ in their names for a chip. A stand-in comes last, since ACO may make other code for it."""
    imitations = [Route.NULL_DEVICE, Route.DRM_SHIM] if radv.shim else [Route.NULL_DEVICE]
    names = (chip.family, *chip.aliases) if chip else ()
    if chip and radv.shim and chip.has("mistaken_by_null_device"):
        imitations = [Route.DRM_SHIM]
    yield from ((route, (name,)) for name in names or [_ANY_FAMILY] for route in imitations)
    yield Route.GPU, names
    for name in _STAND_INS:
        if chip and name not in names and _may_stand_in(find_chip(name), chip):
            yield from ((route, (name,)) for route in imitations)


def _may_stand_in(other: Chip, chip: Chip) -> bool:
    """A vertex shader's NIR also depends on whether the chip wants to be asked for room for the exports."""
    asks = "ngg_passthrough_no_message"
    return chip.shares_nir_with(other) and chip.has(asks) == other.has(asks)


def _failure_text(status: int, log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if _PCI_WARNING not in line]
    said = " ".join(lines[-6:])[-500:]
    died = f"it died ({signal.strsignal(-status)})" if status < 0 else ""
    return "; ".join(filter(None, (said, died))) or f"it exited with status {status}"
