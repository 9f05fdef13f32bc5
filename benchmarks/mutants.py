"""Random changes to one instruction of a program, each a valid instruction of the same length."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from attrs import evolve

from egraph_backend.asm.decode import decode_at
from egraph_backend.asm.encode import encode, text_of
from egraph_backend.emulate.cfg import Cfg, Decoded
from egraph_backend.machine.instruction import Extend, Instruction, Operand
from egraph_backend.machine.legality import encoded_size
from egraph_backend.machine.locations import VCC, Const, Reg
from egraph_backend.machine.machine import Machine
from egraph_backend.machine.specs import Form, Spec, Unit

_NEIGHBOURS = 8  # a wrong register is one that as many instructions before have used
_ATTEMPTS = 200
# Pairs that differ only in fusing, or on a NaN or an infinity. Without --exact, either may be right.
_ALIKE = {
    "_legacy": "",
    "fmac": "mac",
    "fma": "mad",
    "_nge_": "_lt_",
    "_ngt_": "_le_",
    "_nle_": "_gt_",
    "_nlt_": "_ge_",
}
_ALIKE |= {"_nlg_": "_eq_", "_neq_": "_lg_"}


class Mutant(NamedTuple):
    kind: str
    offset: int
    instruction: Instruction
    code: bytes
    text: str


class _Site(NamedTuple):
    instruction: Instruction
    before: Sequence[Decoded]
    machine: Machine
    exact: bool


def mutants(code: bytes, cfg: Cfg, count: int, random: Random, *, exact: bool) -> Iterator[Mutant]:
    """Every instruction is as likely as any other, reached by a run or not. Branches and waits are left alone."""
    machine, every = cfg.machine, list(cfg)
    places = [at for at, each in enumerate(every) if each.instruction.spec.unit is not Unit.CONTROL]
    seen = {code}
    for kind in random.choices(list(KINDS), [5, 2, 2, 1], k=count):
        for at in random.choices(places, k=_ATTEMPTS) if places else ():
            offset, end, old, *_ = every[at]
            half = old.partner if old.partner and random.random() < 0.5 else old
            choices = list(KINDS[kind](_Site(half, every[max(at - _NEIGHBOURS, 0) : at], machine, exact)))
            new = random.choice(choices) if choices else None
            if not new or not new.form or encoded_size(evolve(new, partner=None), new.form, machine) is None:
                continue
            changed = code[:offset] + encode(new if half is old else evolve(old, partner=new), machine) + code[end:]
            if len(changed) == len(code) and changed not in seen:
                seen.add(changed)
                new = decode_at(changed, offset, machine)[0]
                yield Mutant(kind, offset, new, changed, f"{text_of(old, machine)}  ->  {text_of(new, machine)}")
                break


def _signature(spec: Spec, form: Form) -> object:
    sources, results = (
        [(each.kind, each.size) for each in form.sources],
        [(each.file, each.size) for each in form.results],
    )
    return form.encoding, form.base, *sources, None, *results, "writes_exec" in spec.traits


@cache
def _by_signature(machine: Machine) -> dict[object, list[tuple[Spec, Form]]]:
    groups = defaultdict(list)
    for spec in machine.specs.values():
        for form in filter(None, (*spec.forms, spec.dual)):
            groups[_signature(spec, form)].append((spec, form))
    return groups


def _family(spec: Spec) -> str:
    return re.sub("|".join(_ALIKE), lambda found: _ALIKE[found[0]], spec.name)


def _opcodes(site: _Site) -> Iterator[Instruction]:
    """Any other with the same encoding and the same types."""
    old = site.instruction
    assert old.form
    for spec, form in _by_signature(site.machine)[_signature(old.spec, old.form)]:
        if spec is not old.spec and (site.exact or _family(spec) != _family(old.spec)):
            yield evolve(old, spec=spec, form=form)


def _with(instruction: Instruction, changes: dict[int, Operand]) -> Instruction:
    return evolve(instruction, operands=[changes.get(at, each) for at, each in enumerate(instruction.operands)])


def _operands(site: _Site) -> Iterator[Instruction]:
    """Two change places, or one is another register."""
    old = site.instruction
    used = [each.target for one in site.before for each in one.instruction.results]
    used += [each.source for one in site.before for each in one.instruction.operands]
    for at, operand in enumerate(old.operands):
        if at and old.spec.unit in (Unit.VALU, Unit.SALU):
            yield _with(old, {at - 1: operand, at: old.operands[at - 1]})
        if isinstance(reg := operand.source, Reg):
            for other in dict.fromkeys(used):
                if isinstance(other, Reg) and (other.file, other.size) == (reg.file, reg.size) and other.number <= VCC:
                    yield _with(old, {at: operand._replace(source=other)})


def _constants(site: _Site) -> Iterator[Instruction]:
    """One is off by one, or doubled, or halved; or an offset is off by an element."""
    old = site.instruction
    for at, operand in enumerate(old.operands):
        if isinstance(operand.source, Const):
            value, size = operand.source
            for other in (value + 1, value - 1, value << 1, value >> 1):
                yield _with(old, {at: operand._replace(source=Const(other % (1 << 8 * size), size))})
    for name in old.fields.keys() & {"offset"}:
        for step in (4, 16, -4, -16):
            yield evolve(old, fields=old.fields | {name: old.fields[name] + step})


def _modifiers(site: _Site) -> Iterator[Instruction]:
    old = site.instruction
    if old.spec.unit is not Unit.VALU:
        return
    for at, each in enumerate(old.operands):
        others = [each._replace(neg=not each.neg), each._replace(abs=not each.abs), each._replace(swap=not each.swap)]
        if isinstance(reg := each.source, Reg) and reg.size < 4:
            others.append(each._replace(source=reg._replace(start=reg.start ^ reg.size)))
        if each.extend in (Extend.ZERO, Extend.SIGN):
            others.append(each._replace(extend=Extend.ZERO if each.extend is Extend.SIGN else Extend.SIGN))
        yield from (_with(old, {at: other}) for other in others)
    for name in ("clamp", "omod"):
        yield evolve(old, fields=old.fields | {name: int(not old.fields.get(name))})


KINDS: dict[str, Callable[[_Site], Iterator[Instruction]]] = {
    "opcode": _opcodes,
    "operand": _operands,
    "constant": _constants,
    "modifier": _modifiers,
}
