"""egb targets"""

import click

from ...support.tables import table
from ..options import json_option
from ..outputs import json_text


@click.command("targets")
@json_option
def command(as_json: bool) -> None:
    """List the chips, by LLVM's name and by Mesa's. Either is a target.

    VGPRs and waves are those of one SIMD, in wave64.

    \b
    egb targets
    """
    from ...machine.chips import TARGET_NAMES, TARGETS, find_chip

    listed, rows = [], [("Target", "Generation", "Wave sizes", "VGPRs", "Waves", "Other names")]
    for chip in map(find_chip, TARGETS):
        names = [name for name, target in TARGET_NAMES.items() if target == chip.name != name]
        generation, sizes = chip.generation.upper().replace("_", "."), ", ".join(map(str, chip.wave_sizes))
        rows.append((chip.name, generation, sizes, str(chip.vgpr_file.size), str(chip.most_waves), ", ".join(names)))
        listed.append(
            {
                "name": chip.name,
                "family": chip.family,
                "other_names": names,
                "generation": generation,
                "wave_sizes": chip.wave_sizes,
                "vgprs": chip.vgpr_file.size,
                "waves": chip.most_waves,
            }
        )
    click.echo(json_text(listed) if as_json else "\n".join(table(rows, "< < < > > <")))
