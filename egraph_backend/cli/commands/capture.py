"""egb capture"""

import sys
from functools import partial
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...driver.options import CaptureOptions, refuse_other_languages, settings_file
from ..options import PATH, TARGET_NAMES, capture_options, jobs_option
from ..outputs import refuse_overwriting, refuse_same_names, save_each

if TYPE_CHECKING:
    from ...driver.captures import Capture


@click.command("capture")
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@click.option("--target", required=True, metavar="T", help=f"{TARGET_NAMES}.")
@click.option("--out-dir", type=PATH, default=".", help="Where the files go [here].")
@jobs_option
@capture_options
def command(inputs: tuple[Path, ...], target: str, out_dir: Path, jobs: int, capture: CaptureOptions) -> None:
    """Get the NIR, the ABI and ACO's code for GLSL or SPIR-V.

    This writes NAME.nir, NAME.json, NAME.aco.bin and NAME.aco.s. It needs RADV, but no GPU: see `egb doctor`.

    \b
    egb capture examples/scale.comp --target gfx1100 --wave-size 32 --out-dir captured
    """
    from ...batch import for_each_file, shader_files
    from ...driver.captures import capture_shader
    from ...driver.radv import find_radv
    from ...machine.chips import find_chip

    chip = find_chip(target)
    files = shader_files(inputs, (".spv", ".comp"))
    for file in files:
        refuse_other_languages(file)
    refuse_same_names(files)
    settings = [settings_file(file) for file in files if realpath(file.parent) == realpath(out_dir)]
    layout = Path(capture.layout) if capture.layout else None
    refuse_overwriting([*settings, layout], [out_dir / f"{file.stem}.json" for file in files])
    find_radv(capture.mesa).device(chip)
    outcomes = for_each_file(partial(capture_shader, target=target, options=capture), files, jobs)
    sys.exit(save_each(outcomes, len(files), out_dir, _contents, "captured"))


def _contents(captured: "Capture") -> dict[str, bytes | str]:
    return {".nir": captured.nir, ".json": captured.abi, ".aco.bin": captured.aco_code, ".aco.s": captured.aco_listing}
