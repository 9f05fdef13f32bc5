"""Finds RADV, and sends requests to it in another process."""

import os
import pickle
import re
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from attrs import frozen

from ..machine.chips import find_chip
from ..support.errors import InputError, Location, ToolError
from ..support.processes import python_command
from ..support.temporary import temporary_folder
from .messages import DeviceFacts, Pipeline, Request

SUPPORTED_MESA = "25.0"
HOW_TO_INSTALL = (
    f"install Mesa {SUPPORTED_MESA} (Debian: mesa-vulkan-drivers, from bookworm-backports on Debian 12),"
    " or unpack it and name its folder with --mesa or EGB_MESA"
)

_LIBRARY = "libvulkan_radeon.so"
_LIBRARY_FOLDERS = (".", "lib*", "lib/*", "usr/lib*", "usr/lib/*", "src/amd/vulkan")
_OLD_TARGET = "gfx803"  # every RADV knows it, so it can be asked for its version
_TIMEOUT = 600
_PCI_WARNING = "invalid pci bus info"  # the compile-only device always says this
# A user's debugging variables would change the code.
_DRIVER_VARIABLES = ("ACO_", "AMD_", "MESA_", "NIR_", "RADV_", "VK_")


class DriverFailure(Exception):
    """The driver's process gave no answer."""


@frozen
class Radv:
    library: str  # a path, or a bare name for the system's

    def facts(self, target: str = _OLD_TARGET) -> DeviceFacts:
        try:
            return _facts(self, target)
        except DriverFailure as failure:
            raise ToolError(f"RADV cannot be used: {failure}; {HOW_TO_INSTALL}") from None

    def require_supported(self) -> None:
        driver = self.facts().driver
        if not re.match(rf"Mesa {re.escape(SUPPORTED_MESA)}\.", driver):
            missing = "the entry registers, float mode and constant data, which Vulkan has no query for"
            cause = f"this RADV is {driver}, and only from Mesa {SUPPORTED_MESA}'s pipeline cache can egb read"
            raise ToolError(f"{cause} {missing}; {HOW_TO_INSTALL}")

    def compile(self, request: Request, target: str, at: Location) -> Pipeline:
        try:
            pipeline: Pipeline = self.ask(request, target)
        except DriverFailure as failure:
            raise InputError(f"RADV could not compile it (is it valid for spirv-val?): {failure}", at) from None
        return pipeline

    def ask(self, request: Request | None, target: str) -> Any:
        with temporary_folder() as folder:
            answer = folder / "answer"
            command, environment = python_command(f"{__package__}.device")
            try:
                done = subprocess.run(
                    [*command, self.library, answer],
                    input=pickle.dumps(request),
                    env=self._environment(environment, target),
                    capture_output=True,
                    timeout=_TIMEOUT,
                )
            except subprocess.TimeoutExpired:
                raise DriverFailure(f"it took more than {_TIMEOUT} seconds") from None
            if done.returncode:
                raise DriverFailure(_failure_text(done))
            return pickle.loads(answer.read_bytes())

    def _environment(self, inherited: dict[str, str], target: str) -> dict[str, str]:
        kept = {name: value for name, value in inherited.items() if not name.startswith(_DRIVER_VARIABLES)}
        if folder := os.path.dirname(self.library):  # an unpacked Mesa may bring its own libdrm
            kept["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, (folder, kept.get("LD_LIBRARY_PATH"))))
        return kept | {"RADV_FORCE_FAMILY": find_chip(target).family, "MESA_SHADER_CACHE_DISABLE": "true"}


def find_radv(mesa: str | os.PathLike[str] | None = None) -> Radv:
    """`mesa`, or else EGB_MESA, is the library or a folder where Mesa is unpacked, installed or built."""
    if sys.platform != "linux":
        raise ToolError("RADV runs on Linux only; capture there, and compile the NIR here")
    if not (named := mesa or os.environ.get("EGB_MESA")):
        return Radv(_LIBRARY)
    root = Path(named).absolute()
    found = [root] if root.is_file() else [path for each in _LIBRARY_FOLDERS for path in _libraries(root, each)]
    if not found:
        raise ToolError(f"there is no {_LIBRARY} here", Location(str(named)))
    return Radv(str(found[0]))


def _libraries(root: Path, folders: str) -> list[Path]:
    """Where a system has both, 64-bit libraries come before 32-bit ones."""
    return sorted(root.glob(f"{folders}/{_LIBRARY}"), key=lambda path: ("64" not in path.parent.name, path))


@cache
def _facts(radv: Radv, target: str) -> DeviceFacts:
    facts: DeviceFacts = radv.ask(None, target)
    return facts


def _failure_text(done: "subprocess.CompletedProcess[bytes]") -> str:
    lines = [line.strip() for line in done.stderr.decode(errors="replace").splitlines() if _PCI_WARNING not in line]
    said = " ".join(lines[-6:])[-500:]
    died = f"it died ({signal.strsignal(-done.returncode)})" if done.returncode < 0 else ""
    return "; ".join(filter(None, (said, died))) or f"it exited with status {done.returncode}"
