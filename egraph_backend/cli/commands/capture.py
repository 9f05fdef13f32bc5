"""egb capture"""

import sys
from functools import partial
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...driver.options import CaptureOptions, pipeline_files, refuse_other_sources, settings_file, shader_name, stage_of
from ...support.files import refuse_overwriting
from ..options import PATH, TARGET_NAMES, capture_options, jobs_option
from ..outputs import refuse_same_names, save_each

if TYPE_CHECKING:
    from ...driver.captures import Capture

_INFIXES = {"compute": "", "vertex": ".vs", "fragment": ".fs"}


@click.command("capture")
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@click.option("--target", required=True, metavar="T", help=f"{TARGET_NAMES}.")
@click.option("--out-dir", type=PATH, default=".", help="Where the files go [here].")
@jobs_option
@capture_options
def command(inputs: tuple[Path, ...], target: str, out_dir: Path, jobs: int, capture: CaptureOptions) -> None:
    """Get the NIR, the ABI and ACO's code for GLSL or SPIR-V.

    This writes NAME.nir, NAME.json, NAME.aco.bin and NAME.aco.s; for a vertex and a fragment shader, NAME.vs.* and
    NAME.fs.*. It needs RADV, but no GPU: see `egb doctor`.

    \b
    egb capture examples/scale.comp --target gfx1100 --wave-size 32 --out-dir captured
    egb capture sky.vert sky.frag --target gfx1030 --color-format 0=B8G8R8A8_UNORM
    """
    from ...batch import SOURCE_KINDS, for_each_file, shader_files
    from ...driver.captures import capture_pipeline
    from ...driver.radv import find_radv
    from ...machine.chips import find_chip

    chip = find_chip(target)
    files = list(dict.fromkeys(_last_stage(file, capture) for file in shader_files(inputs, SOURCE_KINDS)))
    refuse_same_names(files)
    settings = [settings_file(file) for file in files if realpath(file.parent) == realpath(out_dir)]
    given = [Path(each) for each in (capture.layout, capture.formats_from) if each]
    outputs = [out_dir / f"{_name(file)}{infix}.json" for file in files for infix in _infixes(file)]
    refuse_overwriting([*settings, *given], outputs)
    find_radv(capture.mesa).device(chip)
    outcomes = for_each_file(partial(capture_pipeline, target=target, options=capture), files, jobs)
    kind = "shaders" if all(stage_of(file) == "compute" for file in files) else "pipelines"
    sys.exit(save_each(outcomes, len(files), out_dir, _contents, f"{kind} captured", _name))


def _last_stage(file: Path, capture: CaptureOptions) -> Path:
    """It stands for its pipeline, and gives it its name: RADV fits a vertex shader to the fragment shader."""
    refuse_other_sources(file)
    return pipeline_files(file, capture)["fragment"] if stage_of(file) == "vertex" and file.exists() else file


def _name(file: Path) -> str:
    return shader_name(file).removesuffix(_INFIXES[stage_of(file)])


def _infixes(file: Path) -> list[str]:
    return [""] if stage_of(file) == "compute" else [".vs", ".fs"]


def _contents(captures: "dict[str, Capture]") -> dict[str, bytes | str]:
    files: dict[str, bytes | str] = {}
    for stage, each in captures.items():
        infix = _INFIXES[stage]
        files |= {f"{infix}.nir": each.nir, f"{infix}.json": each.abi}
        files |= {f"{infix}.aco.bin": each.aco_code, f"{infix}.aco.s": each.aco_listing}
    return files
