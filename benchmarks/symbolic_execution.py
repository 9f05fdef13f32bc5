"""Executes machine code symbolically, for one lane that stands for any.

What cannot be followed (a load, another lane, a value that goes round a loop) is an unknown. The execution notes what
each is made from.
"""

import math
import re
from collections.abc import Hashable, Iterable, Set
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, field
from known_bits import evaluated
from symbolic_program import Key, Program, keys_of

from egraph_backend.check.differential.inputs import MOST_GROUPS
from egraph_backend.emulate.cfg import Decoded, uses_dpp
from egraph_backend.emulate.cross_lane import CROSS_LANE
from egraph_backend.emulate.lane_sets import pack
from egraph_backend.emulate.meanings import circuit_of, shape_of
from egraph_backend.emulate.operands import register
from egraph_backend.lang.lanes import compile_lanes
from egraph_backend.lang.terms import Circuit
from egraph_backend.launch.images.fields import generation_of
from egraph_backend.machine.instruction import Instruction, Result
from egraph_backend.machine.locations import NULL, Const, File, Reg, Source, sgpr, vgpr
from egraph_backend.machine.specs import DstUnused, Unit
from egraph_backend.nir.stages import Stage

_BITWISE = re.compile(r"s_(mov|not|and|or|xor|andn[12]|orn[12]|nand|nor|xnor|cselect)_b(32|64)")
_NARROW_LOAD = re.compile(r"(\w+_(?:load|read))_([usi])(byte|short|8|16)")
_QUERIES = 8  # that may fail for one mutant
_MOST_ADDRESSES, _NEAR = 12, 120

_State = dict[Key, int]


class Need(NamedTuple):
    """Values that must be the same in both programs, where the facts hold."""

    values: tuple[int, ...]
    facts: frozenset[int]


@define(eq=False)
class Execution:
    program: Program
    changes: dict[int, Instruction] = field(factory=dict)
    original: "Execution | None" = None
    apart: Set[int] = frozenset()  # the original's unknowns that this one does not share
    needs: dict[tuple[int | None, Hashable], Need] = field(factory=dict)  # by the unknown that needs them, if any
    behind: dict[int, list[tuple[int | None, Hashable]]] = field(factory=dict)
    written: dict[int, _State] = field(factory=dict)  # by each instruction
    variant: set[tuple[int, Key]] = field(factory=set)  # the invariants that it does not keep
    choices: dict[tuple[int, int, int], int] = field(factory=dict)  # by block and edge: whether control came that way
    _entries: dict[int, _State] = field(factory=dict)  # of the loops
    _state: _State = field(factory=dict)
    _facts: frozenset[int] = frozenset()
    _pending: _State = field(factory=dict)
    _queries: int = _QUERIES

    def run(self) -> "Execution":
        program, graph = self.program, self.program.graph
        self._enter()
        edges: dict[int, list[tuple[_State, frozenset[int]]]] = {0: [(self._state, self._facts)]}
        for at in (each for each in program.order if each in edges):
            self._join(at, edges[at])
            block = program.cfg.blocks[at]
            for each in block.code:
                self._execute(each)
            taken = self._condition(block.code[-1]) if block.taken is not None else graph.const(0, 1)
            self._need(None, (at, "branch"), [taken])
            for to, fact in ((block.taken, taken), (block.falls_to, graph.negation(taken))):
                if to is not None and graph.value(fact) != 0:
                    is_idle = block.code[-1].name == ("s_cbranch_execz" if fact == taken else "s_cbranch_execnz")
                    facts = {fact, graph.negation(self._active)} if is_idle else {fact}
                    edges.setdefault(to, []).append((self._state, self._facts | facts))
                    self._feed_loop(to, at)
        return self

    def _unknown(self, name: Hashable, size: int) -> int:
        shared = self.program.unknown(name, size)
        return self.program.unknown((name, "apart"), size) if shared in self.apart else shared

    def _enter(self) -> None:
        shader, graph = self.program.shader, self.program.graph
        limits, lanes = dict(zip("xyz", shader.workgroup_size, strict=True)), math.prod(shader.workgroup_size)
        for each in shader.abi.arguments:
            key, (stem, _, axis) = (each.file, each.register), each.name.partition(".")
            value = self._word(key)
            if each.name == "tg_size":
                waves = graph.const(-(-math.prod(shader.workgroup_size) // shader.abi.wave_size), 6)
                self._state[key] = graph.node("concat", 32, graph.bits(value, 6, 26), waves)
            elif stem == "local_invocation_id":
                mask = sum((1 << (size - 1).bit_length()) - 1 << 10 * at for at, size in enumerate(limits.values()))
                mask = (1 << (limits[axis] - 1).bit_length()) - 1 if axis in limits else mask
                self._state[key] = graph.apply("&", value, graph.const(mask, 32))
                if axis not in ("y", "z") and shader.stage is Stage.COMPUTE and limits["x"] == lanes > 1:
                    self._state[key] = graph.apply("&", self._flat_index, graph.const(mask, 32))
            elif each.name in ("workgroup_id.y", "workgroup_id.z"):
                self._state[key] = graph.apply("&", value, graph.const(MOST_GROUPS[1], 32))
        is_whole = shader.stage is Stage.COMPUTE and not shader.internal
        if is_whole and (lanes % shader.abi.wave_size == 0 or lanes < shader.abi.wave_size):
            for at, key in enumerate(keys_of(self.program.cfg.machine.exec)):
                self._state[key] = graph.const((1 << lanes) - 1 >> 32 * at, 32)

    @property
    def _position(self) -> list[int]:
        """Of the lane in its wave, and of that in its workgroup."""
        size = self.program.cfg.machine.wave_size.bit_length() - 1
        return [self._unknown("lane", size), self._unknown("wave", 10 - size)]

    @property
    def _flat_index(self) -> int:
        return self.program.graph.resized(self.program.graph.joined(self._position), 32)

    def _mask_of(self, bit: int, name: Hashable) -> int:
        """It is known in full if it depends only on where the lane is."""
        graph, size = self.program.graph, self.program.cfg.machine.wave_size
        waiting, seen = [bit], set()
        while waiting and len(seen) < _NEAR:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                waiting += graph.gates[node].args
        if waiting or any(graph.gates[each].op == "input" and each not in self._position for each in seen):
            mask = self._unknown((name, "mask"), size)
            self._need(mask, name, [bit])
            return mask
        positions = dict(zip(self._position[::-1], np.divmod(np.arange(1024, dtype=np.uint64), size), strict=True))
        first, *others = map(pack, evaluated(graph, [bit], positions)[0].reshape(-1, size))
        mask = graph.const(first, size)
        for wave, each in enumerate(others, start=1):
            mask = (
                mask
                if each == first
                else graph.select(graph.equals(self._position[1], wave), graph.const(each, size), mask)
            )
        return mask

    def _join(self, at: int, edges: list[tuple[_State, frozenset[int]]]) -> None:
        """A mutant's branches must go as the original's do, so it has the same choices."""
        graph, state = self.program.graph, dict(edges[0][0])
        self._facts = frozenset.intersection(*(facts for _, facts in edges))
        first, *others = (graph.all_of(sorted(facts - self._facts)) for _, facts in edges)
        for number, ((other, _), own) in enumerate(zip(edges[1:], others, strict=True)):
            choice, before = graph.apply("&", self._unknown((at, number), 1), own), dict(state)
            choice = choice if number else graph.apply("|", choice, graph.negation(first))
            edge = at, number, len(edges)
            choice = self.choices[edge] = (self.original or self).choices.get(edge, choice)
            for key in sorted(key for key in before.keys() | other.keys() if before.get(key) != other.get(key)):
                state[key] = graph.select(choice, self._word(key, other), self._word(key, before))
        self._state = state
        self._feed_loop(at, -1)
        entry = {key: self._word(key) for key in self.program.carried(at)}
        for key, value in entry.items():
            state[key] = value if (at, key) in self.program.invariant else self._unknown((at, key), self._size(key))
        self._entries[at] = entry

    def _feed_loop(self, header: int, source: int) -> None:
        for key in self.program.carried(header):
            if (header, key) not in self.program.invariant:
                self._need(self._unknown((header, key), self._size(key)), source, [self._word(key)])
            elif header in self._entries and self._word(key) != self._entries[header][key]:
                self.variant.add((header, key))

    def _need(self, unknown: int | None, place: Hashable, values: Iterable[int]) -> None:
        self.needs[unknown, place] = Need(tuple(values), self._facts)
        if unknown is not None:
            self.behind.setdefault(unknown, []).append((unknown, place))

    def _condition(self, last: Decoded) -> int:
        graph, machine = self.program.graph, self.program.cfg.machine
        if not (found := re.fullmatch(r"s_cbranch_(scc|vcc|exec)(0|1|z|nz)", last.name)):
            return graph.const(1, 1)
        tested = {"scc": Reg(File.SCC, 0, 1), "vcc": machine.vcc, "exec": machine.exec}[found[1]]
        is_zero = graph.equals(self._read(tested), 0)
        return is_zero if found[2] in "0z" else graph.negation(is_zero)

    def _size(self, key: Key) -> int:
        return 1 if key[0] in ("scc", "lane") else 32

    def _word(self, key: Key, state: _State | None = None) -> int:
        graph, state = self.program.graph, self._state if state is None else state
        if key in state:
            return state[key]
        if key[0] == "lane":
            words = [self._word(("s", key[1] + at), state) for at in range(self.program.cfg.machine.wave_size // 32)]
            is_uniform = {graph.value(each) for each in words} in ({0}, {2**32 - 1})
            return graph.bits(words[0], 0, 1) if is_uniform else self._lane_of(words)
        return graph.const(0, 32) if key == ("s", NULL) else self._unknown(key, self._size(key))

    def _lane_of(self, words: list[int]) -> int:
        graph = self.program.graph
        lane = self._unknown("lane", 4 + len(words))
        return graph.bits(graph.apply(">>", graph.joined(words), lane), 0, 1)

    def _lane(self, source: Source | None) -> int:
        if isinstance(source, Reg):
            return self._word(("lane", source.number))
        return self._word(
            ("lane", 0), {("s", at): self.program.graph.const(source.value >> 32 * at, 32) for at in (0, 1)}
        )

    @property
    def _active(self) -> int:
        return self._lane(self.program.cfg.machine.exec)

    def _words(self, source: Source | None, *, own_lane: bool = True) -> list[int]:
        graph = self.program.graph
        if not isinstance(source, Reg):
            return [graph.const(source.value, 8 * source.size)] if isinstance(source, Const) else []
        words = [self._word(key) for key in keys_of(source)]
        if source.file is File.VGPR and own_lane:
            words = [self._as_active_lanes_see(each) for each in words]
        is_part = source.size < 4 and source.file is not File.SCC
        return [graph.bits(words[0], 8 * source.byte, 8 * source.size)] if is_part else words

    def _as_active_lanes_see(self, word: int) -> int:
        """They have what was written under their mask, or under a wider one."""
        known = self.program.conjuncts(self._active)
        while (written := self.program.written.get(word)) and self.program.conjuncts(written[0]) <= known:
            word = written[1]
        return word

    def _read(self, source: Source | None) -> int:
        return self.program.graph.joined(self._words(source))

    def _write(self, result: Result, value: int, name: Hashable) -> None:
        graph, reg = self.program.graph, result.target
        assert isinstance(reg, Reg)
        if reg.file is File.VGPR and reg.size < 4:
            low, size = 8 * reg.byte, 8 * reg.size
            rests = {
                DstUnused.KEEP: self._read(vgpr(reg.number)),
                DstUnused.ANY: self._unknown((name, "rest"), 32),
            }
            wide = graph.resized(graph.bits(value, 0, size), 32, "sext" if result.unused is DstUnused.SIGN else "zext")
            kept = graph.apply(
                "&", rests.get(result.unused, graph.const(0, 32)), graph.const(~((1 << size) - 1 << low), 32)
            )
            value = graph.apply("|", kept, graph.apply("<<", wide, graph.const(low, 32)))
        for at, key in enumerate(keys_of(reg)):
            word = graph.bits(value, 32 * at, self._size(key))
            if reg.file is File.VGPR:
                self._pending[key] = graph.select(self._active, word, self._word(key))
                if self._pending[key] != word and graph.gates[self._pending[key]].op == "select":
                    self.program.written[self._pending[key]] = self._active, word
            elif key != ("s", NULL):
                self._pending[key] = word

    def _execute(self, decoded: Decoded) -> None:
        self._pending = pending = {}
        for number, half in enumerate(self.changes.get(decoded.offset, decoded.instruction).halves):
            spec, name = half.spec, (decoded.offset, number)
            has_meaning = "combines" in spec.traits or (spec.definition and spec.definition.body.result)
            has_meaning = has_meaning or (spec.definition and spec.definition.body.lets)
            if (
                has_meaning
                and spec.unit in (Unit.VALU, Unit.SALU)
                and spec.name not in CROSS_LANE
                and not uses_dpp(half)
            ):
                (self._vector if spec.unit is Unit.VALU else self._scalar)(half, name)
            elif spec.name in ("v_readlane_b32", "v_writelane_b32") and isinstance(half.operands[1].source, Const):
                self._one_lane(half, name)
            elif spec.unit is not Unit.CONTROL or spec.name.startswith("s_sendmsg"):
                self._opaque(half, name)
        known = self.original.written.get(decoded.offset, pending) if self.original else pending
        if known != pending and known.keys() == pending.keys() and self._queries:
            is_same = self.program.queries.are_equal([*known.values()], [pending[key] for key in known], self._facts)
            pending, self._queries = (known, self._queries) if is_same else (pending, self._queries - 1)
        for file, number in pending:
            for back in (0, 1) if file == "s" else ():
                self._state.pop(("lane", number - back), None)
        self._state.update(pending)
        self.written[decoded.offset] = pending

    def _applied(self, circuit: Circuit, operands: list[int]) -> list[int]:
        graph = self.program.graph
        nodes = [
            graph.resized(each, gate.size) for each, gate in zip(operands, circuit.gates[: circuit.inputs], strict=True)
        ]
        if nodes and None not in (values := [graph.value(each) for each in nodes]):
            results = compile_lanes(circuit)(*(np.array([each], np.uint64) for each in values))
            return [
                graph.const(int(each[0]), circuit.gates[at].size)
                for each, at in zip(results, circuit.outputs, strict=True)
            ]
        for op, size, args, data in circuit.gates[circuit.inputs :]:
            given = [nodes[at] for at in args]
            nodes.append(graph.node(op, size, *given, data=data) if args else graph.const(data, size))
        return [nodes[at] for at in circuit.outputs]

    def _meaning(self, instruction: Instruction, operands: list[int], name: Hashable) -> list[int]:
        """Where it is undefined, it gives something of its own."""
        graph, count = self.program.graph, len(instruction.results)
        values = self._applied(circuit_of(shape_of(instruction, self.program.shader.abi.settings()))[0], operands)
        for undefined in values[count:]:
            junk = [self._unknown((name, instruction.spec.name, *operands), graph.size(each)) for each in values]
            return [graph.select(undefined, *pair) for pair in zip(junk[:count], values, strict=False)]
        return values

    def _vector(self, instruction: Instruction, name: Hashable) -> None:
        graph, machine = self.program.graph, self.program.cfg.machine
        assert instruction.spec.definition
        pairs = zip(instruction.operands, instruction.spec.definition.parameters, strict=True)
        operands = [(self._lane if parameter.type == "mask" else self._read)(each.source) for each, parameter in pairs]
        for result, value in zip(instruction.results, self._meaning(instruction, operands, name), strict=True):
            assert isinstance(result.target, Reg)
            if result.target.file is File.VGPR:
                self._write(result, value, name)
                continue
            mask = self._mask_of(bit := graph.apply("&", value, self._active), name)
            for reg in [result.target] + [machine.exec] * ("writes_exec" in instruction.spec.traits):
                self._write(Result(reg), mask, name)
                self._pending["lane", reg.number] = bit

    def _scalar(self, instruction: Instruction, name: Hashable) -> None:
        graph, machine, traits = self.program.graph, self.program.cfg.machine, instruction.spec.traits
        if "combines" in traits:  # it saves exec, and sets it
            (saved, scc), operand = instruction.results, instruction.operands[0]
            assert isinstance(saved.target, Reg)
            mask = sgpr(machine.exec.number, saved.target.size // 4)
            operands = [operand, operand._replace(source=mask)][:: -1 if "exec_first" in traits else 1]
            step = evolve(instruction, spec=machine.specs[str(traits["combines"][0])], operands=operands)
            move = Instruction(machine.specs[f"s_mov_b{8 * mask.size}"], [saved], [operand._replace(source=mask)])
            self._scalar(step if "gives_new_exec" in traits else move, name)
            self._scalar(evolve(step, results=[Result(mask), scc]), name)
            return
        sources = [each.source for each in instruction.operands]
        values = self._meaning(instruction, [self._read(each) for each in sources], name)
        for result, value in zip(instruction.results, values, strict=True):
            self._write(result, value, name)
        if (found := _BITWISE.fullmatch(instruction.spec.name)) and int(found[2]) == machine.wave_size:
            bits = [
                self._read(each) if each.size == 1 else graph.resized(self._lane(each), machine.wave_size, "sext")
                for each in sources
            ]
            bit = graph.bits(self._meaning(instruction, bits, name)[0], 0, 1)
            self._pending["lane", instruction.results[0].target.number] = bit

    def _one_lane(self, instruction: Instruction, name: Hashable) -> None:
        """Whether it is active or not."""
        graph, (source, index) = self.program.graph, instruction.operands[:2]
        (key,) = keys_of(register(instruction.results[0].target))
        lane, given = self._position[0], self._words(source.source, own_lane=False)[0]
        is_chosen = graph.equals(lane, index.source.value)
        if key[0] == "v":
            self._pending[key] = graph.select(is_chosen, given, self._word(key))
            self.program.placed[self._pending[key]] = {**self.program.placed.get(self._word(key), {}), is_chosen: given}
        elif (spilled := self.program.placed.get(given, {}).get(is_chosen)) is not None:
            self._pending[key] = spilled
        else:
            self._pending[key] = self._unknown((name, key), 32)
            self._need(self._pending[key], name, [is_chosen, graph.select(is_chosen, given, graph.const(0, 32))])

    def _opaque(self, instruction: Instruction, name: Hashable) -> None:
        graph, spec = self.program.graph, instruction.spec
        crosses = spec.name in CROSS_LANE or spec.unit in (Unit.VALU, Unit.SALU) or "whole_quads" in spec.traits
        sources = [each.source for each in instruction.operands]
        if "image" in spec.traits and not generation_of(self.program.cfg.machine.chip).instructions_have_dim:
            sources += [
                vgpr(sources[-1].number + each) for each in range(1, _MOST_ADDRESSES)
            ]  # it names only the first
        operands = [word for each in sources for word in self._words(each, own_lane=not crosses)]
        if spec.unit in (Unit.VMEM, Unit.LDS) and not crosses:
            operands = [graph.select(self._active, each, graph.const(0, graph.size(each))) for each in operands]
        if spec.unit is Unit.SMEM and len(sources) == 2 and not _NARROW_LOAD.fullmatch(spec.name):
            for at in {0, len(operands) - 1 if sources[1] else 0}:  # it drops two bits of its base and of its offset
                operands[at] = graph.apply("&", operands[at], graph.const(-4, 32))
        narrow = _NARROW_LOAD.fullmatch(spec.name)
        modifiers = [each._replace(source=None) for each in instruction.operands]
        operation = narrow.group(1, 3) if narrow else spec.name.replace("flat_store", "global_store")
        what = operation, *sorted(instruction.fields.items()), *modifiers
        operands += [self._unknown(what, 1)] + [self._active] * (spec.unit not in (Unit.SALU, Unit.SMEM))
        if not (crosses or "load" in spec.name or "read" in spec.name) or not instruction.results:
            self._need(None, name, operands)
        for result in instruction.results:
            reg = result.target
            for at, key in enumerate(keys_of(reg) if isinstance(reg, Reg) else ()):
                value = self._unknown((name, key), self._size(key))
                self._need(value, name, operands + [self._word(key)] * crosses * (key[0] == "v"))
                if narrow:
                    part = graph.bits(value, 0, 8 if narrow[3] in ("byte", "8") else 16)
                    value = graph.resized(part, 32, "zext" if narrow[2] == "u" else "sext")
                if crosses:  # it may write a lane that is not active
                    self._pending[key] = value
                else:
                    self._write(result._replace(target=reg.part(4 * at, min(reg.size, 4))), value, name)
