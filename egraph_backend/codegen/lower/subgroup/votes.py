"""Operations on which lanes are active, and on a boolean of each."""

from ....machine.locations import SCC, Const, File, Part, Source
from ....machine.specs import Unit
from .lanes import Data, Lanes, number


def ballot(lanes: Lanes, boolean: Data) -> Data:
    if isinstance(boolean, Const):
        return lanes.mask("s_mov", lanes.active) if boolean.value and not lanes.exec_is_full else boolean
    if lanes.exec_is_full or _was_compared_here(lanes, boolean):
        return boolean
    return lanes.mask("s_and", boolean, lanes.active)


def _was_compared_here(lanes: Lanes, mask: Part) -> bool:
    """A comparison leaves zeros for the inactive lanes."""
    for instruction in lanes.earlier():
        if any(isinstance(each.target, Part) and each.target.temp is mask.temp for each in instruction.results):
            return instruction.spec.unit is Unit.VALU and instruction.spec.name.startswith("v_cmp_")
    return False


def vote(lanes: Lanes, boolean: Data, *, of_all: bool) -> Part:
    """It holds for all lanes if it fails for none."""
    builder, result = lanes.builder, lanes.builder.mask()
    choices: list[Source] = [lanes.everyone, number(0, result.size)]
    builder.emit(lanes.machine.mask_spec("s_andn2" if of_all else "s_and"), [builder.mask()], [lanes.active, boolean])
    builder.emit(lanes.machine.mask_spec("s_cselect"), [result], [*(choices[::-1] if of_all else choices), SCC])
    return result


def quad_vote_any(lanes: Lanes, boolean: Data) -> Part:
    return lanes.mask("s_wqm", ballot(lanes, boolean))


def quad_vote_all(lanes: Lanes, boolean: Data) -> Part:
    return lanes.mask("s_not", lanes.mask("s_wqm", lanes.mask("s_andn2", lanes.active, boolean)))


def first_invocation(lanes: Lanes) -> Data:
    return number(0) if lanes.exec_is_full else lanes.select("find_lsb", lanes.active, file=File.SGPR)


def last_invocation(lanes: Lanes) -> Data:
    if lanes.exec_is_full:
        return number(lanes.count - 1)
    leading_zeros = lanes.select("ufind_msb_rev", lanes.active, file=File.SGPR)
    return lanes.select("isub", number(lanes.count - 1), leading_zeros, file=File.SGPR)


def only_lane(lanes: Lanes, lane: Data) -> Data:
    size = lanes.machine.mask_size
    if isinstance(lane, Const):
        return number(1 << lane.value % lanes.count, size)
    return lanes.select_once("ishl", number(1, size), lane, file=File.SGPR)
