import gc
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # as `egb` does: the caches are large, and looking through them for cycles is slow

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real shaders and acceptance cases, which is not part of the project."""
    if not (SHARED / "corpus").is_dir():
        pytest.skip("no ../shared")
    return SHARED


@pytest.fixture(scope="session")
def llvm_mc():
    return shutil.which("llvm-mc-22") or pytest.skip("llvm-mc-22 is not installed")


@pytest.fixture(scope="session")
def radv():
    """A RADV that captures can use, and glslang."""
    from egraph_backend import ToolError
    from egraph_backend.driver.radv import find_radv

    if not shutil.which("glslangValidator"):
        pytest.skip("glslang is not installed")
    try:
        find_radv().device()
    except ToolError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def new_mesa(radv):
    """A folder from `scripts/unpack_mesa.sh FOLDER 26`. Its release moves, so no test may rely on its exact output."""
    return os.environ.get("EGB_TEST_NEW_MESA") or pytest.skip("EGB_TEST_NEW_MESA is not set")


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell starts background jobs with SIGINT ignored, and the commands that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
