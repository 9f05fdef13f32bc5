"""Compiles one shader of a cache from its NIR in the log, and decides whether our code takes the place of ACO's."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve, field, frozen

from ...api import shared_compiler
from ...asm.compiled_program import CompiledProgram
from ...batch import describe_bug
from ...check.checker import CheckOptions, check_code
from ...check.results import Verdict
from ...driver.cache.binary import Binary
from ...driver.cache.container import Entry
from ...driver.cache.records import code_record, fragment_record, vertex_record
from ...driver.cache.splice import splice_entry
from ...machine.chips import find_chip
from ...nir.aco_ir import hardware_stage, listed_code
from ...nir.log import split_texts
from ...nir.reader import parse_shader
from ...nir.shader import Shader
from ...nir.stages import Stage
from ...options import Options
from ...support.errors import BackendError, UnsupportedError
from ..bench.side_by_side import measure_code
from .bindings import with_layout

Figures = Mapping[str, int]

# The figure that stands for a cost model. Any other model counts as the default.
_MEASURES = {"instructions": "instructions", "size": "bytes", "latency": "latency", "registers": "vgprs"}
_HARDWARE_STAGES = ("COMPUTE_SHADER", "PIXEL_SHADER", "VERTEX_SHADER", "NEXT_GEN_GEOMETRY_SHADER")


@frozen
class Policy:
    target: str
    options: Options
    always: bool  # even where ours is no better
    strict: bool  # only where the check agrees
    effort: float


@frozen
class Decision:
    reason: str
    before: Figures | None = None
    after: Figures | None = None
    data: bytes = field(default=b"", repr=False)  # of the new entry, if there is one


class _Doubt(Exception):
    pass


def decide(entry: Entry, binary: Binary, text: str, log: Path, line: int, policy: Policy) -> Decision:
    """`text` is the shader's part of the log, which starts at `line`."""
    try:
        shader = _shader(binary, text, log, line, policy.target)
        program = shared_compiler(policy.options).compile(shader)
        patched = splice_entry(entry, binary, program)
        before, after = _acos_figures(shader, binary), _our_figures(shader, program)
        if worse := "" if policy.always else _no_better(before, after, policy.options):
            return Decision(f"no better: {worse}", before, after)
        passes, reason = _check(shader, program, policy)
        return Decision(reason, before, after, patched.data if passes else b"")
    except _Doubt as doubt:
        return Decision(f"in doubt: {doubt}")
    except BackendError as error:
        return Decision(f"refused: {f'line {error.line}: ' if error.file == str(log) else ''}{error.cause}")
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in egglog is no Exception
        return Decision(f"a bug in egb: {describe_bug(error)}")


def _shader(binary: Binary, text: str, log: Path, line: int, target: str) -> Shader:
    """The ABI has no descriptors and no size of the push constants, so our code reads only what the NIR does."""
    texts, release = split_texts(text), binary.layout.release_name
    if listed_code(texts.listing) != binary.code:
        raise _Doubt("the log has changed meanwhile")
    if hardware_stage(texts.aco_ir) not in _HARDWARE_STAGES or re.search("^name: gs_copy", texts.nir, re.MULTILINE):
        raise UnsupportedError("a stage of tessellation or of a geometry shader is not supported")
    record = code_record(binary, find_chip(target), texts.nir, texts.aco_ir, is_scheduled=True)
    record |= {"target": target, "driver": release, "wave_size": binary.info["wave_size"]}
    if binary.stage is Stage.VERTEX:
        record["vertex"] = vertex_record(binary, texts.nir)
    elif binary.stage is Stage.FRAGMENT:
        record["fragment"] = fragment_record(binary, texts.nir)
    elif record["workgroup_size"] != [binary.info["block_size"] >> 32 * axis & 0xFFFFFFFF for axis in range(3)]:
        raise _Doubt("the log has the same code for another size of workgroup")
    return parse_shader(texts.nir, str(log), None, json.dumps(record), first_line=line)


def _acos_figures(shader: Shader, binary: Binary) -> Figures | None:
    try:
        return _figures(shader, binary.code, binary.config["num_shared_vgprs"], binary.config["scratch_bytes_per_wave"])
    except BackendError:  # an instruction that we never use
        return None


def _our_figures(shader: Shader, program: CompiledProgram) -> Figures:
    size, shared, scratch = (
        int(program.stats[each]) for each in ("code_size", "shared_vgprs", "scratch_bytes_per_wave")
    )
    return _figures(shader, program.code[:size], shared, scratch)


def _figures(shader: Shader, code: bytes, shared_vgprs: int, scratch: int) -> Figures:
    side = measure_code(shader, code, shared_vgprs // 8)
    score = {name: value for name, value in side.score.items() if isinstance(value, int)}
    figures = {
        "instructions": score["alu"] + score["memory"],
        "cycles": score["alu_cycles"],
        "latency": score["latency"],
    }
    return figures | {"bytes": len(code), "vgprs": side.stats["vgprs"], "waves": score["waves"], "scratch": scratch}


def _no_better(before: Figures | None, after: Figures, options: Options) -> str:
    """The cost models price neither occupancy nor spills, so ours must not lose there."""
    measure = _MEASURES.get(options.cost if isinstance(options.cost, str) else "", "cycles")
    if before is None:
        return "ACO's code has an instruction that we cannot price"
    if after[measure] >= before[measure]:
        return f"{'more' if after[measure] > before[measure] else 'as many'} {measure}"
    if after["waves"] < before["waves"]:
        return "fewer waves"
    return "more scratch memory" if after["scratch"] > before["scratch"] else ""


def _check(shader: Shader, program: CompiledProgram, policy: Policy) -> tuple[bool, str]:
    """A check that found nothing to compare is no objection. One that has a suspicion is."""
    checked = with_layout(evolve(shader, abi=evolve(shader.abi, cu_mode=False)))  # our code asks for WGP mode
    options = CheckOptions(policy.options.exact, effort=policy.effort)
    try:
        result = check_code(checked, program.code, options, scratch_size=int(program.stats["scratch_size"]))
    except BackendError as error:
        return False, f"cannot be checked: {error.cause}"
    if result.verdict is Verdict.AGREES:
        return True, "the check agrees"
    if result.verdict is Verdict.DIFFERS or result.is_suspect:
        return False, f"the check objects: {result.causes[0]}"
    return not policy.strict, f"the check is undecided: {result.causes[0]}"
