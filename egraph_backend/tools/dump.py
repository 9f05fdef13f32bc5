"""What each stage of a compile made, as text, for `egb compile --dump`.

`%12` is a value of the NIR, `t7` another class of the e-graph, and `$v3` or `$s4` a temporary.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from enum import Enum
from typing import Any

from ..asm.compiled_program import CompiledProgram
from ..asm.immediates import immediate_text
from ..asm.operands import register_text
from ..codegen.ir.program import Program
from ..extract.chosen import Chosen
from ..machine.instruction import Instruction, Result
from ..machine.locations import Const, File, Part, Reg, Source, Temp
from ..machine.machine import Machine
from ..machine.specs import DstUnused
from ..nir.shader import Intrinsic, Shader, Value
from ..pipeline import Compiler
from ..saturate.saturation import Saturated
from ..support.tables import table
from ..translate.skeleton import Body, Branch, Discard, Jump, Loop, Region, Skeleton
from ..translate.uses import Use
from .notation import ChoiceNotation, Notation, bit_range, number_text, value_names, with_modifiers


def compile_and_dump(
    compiler: Compiler, shader: Shader, stages: Collection[str], *, is_expression: bool = False
) -> tuple[CompiledProgram, str]:
    """The stages come in the pipeline's order. Of several attempts at code generation, the one that was kept."""
    dump = _Dump(stages, value_names(shader, is_expression=is_expression), compiler.selector(shader).book.machine)
    compiled = compiler.stages(shader, observe=dump.observe).compiled
    if "assemble" in stages:
        dump.texts["assemble"] = compiled.assembly
    return compiled, "\n".join(f"; after {stage}\n{text}" for stage, text in dump.texts.items())


class _Dump:
    """Prints each stage at once, as the next may change what it made."""

    _skeleton: Skeleton

    def __init__(self, stages: Collection[str], names: Mapping[Value, str], machine: Machine) -> None:
        self._stages, self._names, self._machine = stages, names, machine
        self.texts: dict[str, str] = {}
        self._attempts: dict[object, dict[str, str]] = {}  # the texts so far, by the allocated program

    def observe(self, stage: str, made: object) -> None:
        if isinstance(made, Skeleton):
            self._skeleton = made
        if stage == "clean-up":
            self.texts = self._attempts[made]
        if stage in self._stages:
            self.texts[stage] = "".join(f"{line}\n" for line in self._lines(made))
        if stage == "allocate":
            self._attempts[made] = dict(self.texts)

    def _lines(self, made: object) -> Iterator[str]:
        if isinstance(made, Program):
            yield from _blocks(made, self._machine)
        elif isinstance(made, Chosen):
            yield from _chosen_nodes(made, ChoiceNotation(self._skeleton, self._names, made))
        else:
            notation = Notation(self._skeleton, self._names)
            if isinstance(made, Saturated):
                yield f"stopped: {made.stop.value}; rounds: {made.rounds}; terms: {len(made.graph.nodes)}"
            yield "e-graph:"
            yield from _classes(self._skeleton, notation)
            if isinstance(made, Skeleton):
                yield "skeleton:"
                yield from _body(made.body, notation, "  ")


def _classes(skeleton: Skeleton, notation: Notation) -> Iterator[str]:
    """A line for each member. Constants are left out: they show as operands."""
    graph = skeleton.graph
    members: dict[int, dict[str, str]] = defaultdict(dict)  # by class: the text of each term, and its rule
    for term, (function, args) in enumerate(graph.nodes):
        if graph.value_of(term) is not None:
            continue
        if function:
            text = f"{function.name}{'!' if term in graph.flags else ''}({', '.join(map(notation.value, args))})"
        elif term in skeleton.aliases:
            text = f"assume({notation.value(skeleton.aliases[term])})"
        else:
            text = _temporary(skeleton.leaves[term].part) if term in skeleton.leaves else "leaf"
        members[graph.find(term)].setdefault(text, graph.made_by[term])
    for value, terms in members.items():
        name, facts = notation.value(value), f"; {', '.join(notation.facts(value))}"
        for text, rule in terms.items():
            member = f"= {text}  [{rule}]" if rule else f"= {text}"
            yield f"  {name:>6} {member:<40} {facts}".rstrip()
            name = facts = ""


def _body(body: Body, notation: Notation, indent: str) -> Iterator[str]:
    inner, test = indent + "  ", ""
    for node in body:
        match node:
            case Region():
                yield f"{indent}region {node.start}:"
                for step in node.steps:
                    yield inner + _field(step.node, notation) + (f"  ; line {step.line}" if step.line else "")
                test = _field(node.test, notation) if node.test else ""
            case Branch():
                yield f"{indent}if {test}{_divergence(node.divergent)}"
                yield from _body(node.then, notation, inner)
                if node.otherwise:
                    yield f"{indent}else"
                    yield from _body(node.otherwise, notation, inner)
            case Loop():
                yield f"{indent}loop{_divergence(node.divergent_break or node.divergent_continue)}"
                yield from _body(node.body, notation, inner)
            case Discard():
                yield f"{indent}{node.kind} unless {test}"
            case Jump():
                yield indent + node.kind + (f" unless {test}" if node.conditional else "") + _divergence(node.divergent)


def _divergence(is_divergent: bool) -> str:
    return "  ; divergent" if is_divergent else ""


def _field(item: Any, notation: Notation) -> str:
    """A node of the skeleton, or any part of one."""
    match item:
        case Use():
            return f"{notation.value(item.value)}:{item.place.name.lower()}"
        case Temp():
            return _defined(item.whole)
        case Part():
            return _temporary(item)
        case Const():
            return number_text(item.value)
        case Intrinsic():
            return f"@{item.name}({', '.join(f'{name}={value}' for name, value in item.indices.items())})"
        case Enum():
            return item.name.lower()
        case tuple() if hasattr(item, "_fields"):
            return _record(item, notation)
        case tuple() | list():
            return f"[{', '.join(_field(each, notation) for each in item)}]"
        case frozenset():
            return f"[{', '.join(sorted(_field(each, notation) for each in item))}]"
    return str(item)


def _record(record: Any, notation: Notation) -> str:
    """Without the fields that are empty, or have their default values."""
    fields = (
        f"{name}={_field(value, notation)}"
        for name, value in record._asdict().items()
        if value not in (None, [], ()) and (name, value) not in record._field_defaults.items()
    )
    return f"{type(record).__name__}({', '.join(fields)})"


def _chosen_nodes(chosen: Chosen, notation: ChoiceNotation) -> Iterator[str]:
    """The inner instructions of a rule's right side have no names. They show in their user, and count in its cost."""

    def cost_of(number: int) -> float:
        unnamed = [each for each in chosen.children(number) if each not in seen and not is_named(each)]
        seen.update(unnamed)
        return chosen.problem.classes[number][chosen.selection[number]].cost + sum(map(cost_of, unnamed))

    def is_named(number: int) -> bool:
        return isinstance(chosen.graph.keys[number][0], int)

    seen: set[int] = set()
    rows = []
    for number in chosen.needed:
        (value, place), choice = chosen.graph.keys[number], chosen.choice(number)
        if not isinstance(value, int):
            continue
        assert place
        name, text, cost = notation.value(value), notation.node(number, choice, {}), cost_of(number)
        if text != name or cost:  # else it is already where it is needed
            rule = f"  [{choice.match.rule}]" if choice.match else ""
            rows.append((f"{cost:.2f}", f"{name}:{place.name.lower()}", f"= {text}{rule}"))
    yield f"cost: {chosen.cost:.2f}"
    yield from (f"  {line}" for line in table(rows, "> > <", " "))


def _blocks(program: Program, machine: Machine) -> Iterator[str]:
    for block in program.blocks:
        notes = [f"loop depth {block.loop_depth}"] if block.loop_depth else []
        if block.successors:
            notes.append(f"to {_block_names(block.successors)}")
        if block.lane_successors != block.successors:
            notes.append(f"lanes to {_block_names(block.lane_successors) or 'none'}")
        yield f"BB{block.index}:" + (f"  ; {', '.join(notes)}" if notes else "")
        yield from (f"  {_instruction(each, machine)}" for each in block.instructions)


def _block_names(indices: list[int]) -> str:
    return " ".join(f"BB{index}" for index in indices)


def _instruction(instruction: Instruction, machine: Machine) -> str:
    is_packed = instruction.spec.name.startswith("v_pk_")
    results = ", ".join(_result(each, machine) for each in instruction.results if each.target)
    operands = (with_modifiers(_source(each.source, machine), each, packed=is_packed) for each in instruction.operands)
    words = [results and f"{results} =", instruction.spec.name, ", ".join(operands), *_immediates(instruction, machine)]
    if instruction.partner:
        words += ["::", _instruction(instruction.partner, machine)]
    return " ".join(filter(None, words))


def _immediates(instruction: Instruction, machine: Machine) -> Iterator[str]:
    for name, value in instruction.fields.items():
        if name == "target":
            yield f"BB{value}"
        elif name == "imm":
            yield from immediate_text(instruction.spec, value, machine)
        elif name == "dpp_ctrl":
            yield f"dpp_ctrl:{value:#x}"
        elif value:
            yield f"{name}:{number_text(int(value))}"


def _result(result: Result, machine: Machine) -> str:
    text = _defined(result.target, machine) if isinstance(result.target, Part) else _source(result.target, machine)
    if result.insert:
        text += f"(insert {bit_range(*result.insert)})"
    return text if result.unused is DstUnused.ANY else f"{text}({result.unused.value} unused)"


def _source(source: Source | None, machine: Machine) -> str:
    match source:
        case None:
            return "off"
        case Const():
            return number_text(source.value)
        case Part():
            return _temporary(source)
        case Reg(File.SCC):
            return "scc"
    is_whole = source.start % 4 == source.size % 4 == 0
    return register_text(source, machine) + ("" if is_whole else bit_range(source.byte, source.size))


def _temporary(part: Part) -> str:
    name = f"${part.file.value}{part.temp.number}"
    return name if part == part.temp.whole else name + bit_range(part.offset, part.size)


def _defined(part: Part, machine: Machine | None = None) -> str:
    """With its bits, unless it is one register; and with the register that it is fixed to."""
    text = _temporary(part)
    if part == part.temp.whole and part.size != 4 and part.file is not File.SCC:
        text += f":{8 * part.size}"
    return f"{text}@{_source(part.temp.fixed, machine)}" if machine and part.temp.fixed else text
