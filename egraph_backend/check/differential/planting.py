"""Puts what a lane is to load into memory before a run.

A byte otherwise gets its value from the first lane that loads it, and after a change to the inputs that may be another.
And if the NIR leaves its path and the code does not, the code would go on with noise, and most often come to nothing.
"""

import numpy as np

from ...machine.memory_model import Space
from .inputs import Planted
from .paths import LanePath
from .solving import Changes, as_bits
from .symbolic import Valuation, cone


def planted(path: LanePath, changes: Changes) -> list[Planted]:
    """The loads that the path has followed, at the addresses that the changes give them."""
    loads = []
    for event in (each for each in path.events if each.accesses and path.has_followed(each)):
        part = (access := event.accesses[0]).part
        if access.key and path.lane in part.lanes and part.intrinsic.info.space is not Space.IMAGE:
            nodes = [path.value(event, each) for each in range(len(event.vector))]
            loads.append((part, path.address(event), nodes[: part.elements * part.size * 8 // event.size]))
    roots = [each for _, address, nodes in loads for each in (address, *nodes)]
    given = {each: np.array([value], np.uint64) for each, value in changes.items()}
    values, found = Valuation(given, cone(roots, as_bits(list(changes)))), []
    for part, address, nodes in loads:
        start = int(part.addresses[part.lanes.searchsorted(path.lane)]) + int(values[address][0]) - address.value
        content = b"".join(int(values[each][0]).to_bytes(each.size // 8, "little") for each in nodes)
        found.append(Planted(part.intrinsic.info.space is Space.LDS, start, content))
    return found
