"""What a shader does with each word that it reads, worked out backwards from the uses.

NIR is untyped, so this is how generated inputs come to be floats where floats are wanted, pointers where pointers are,
and small where they are counts or indices. It only steers the search: a wrong guess is never a wrong verdict.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from enum import IntFlag
from functools import cache
from typing import NamedTuple

from attrs import define, field

from ...interpret.addresses import address_sources, data_sources
from ...interpret.images import SAMPLES
from ...interpret.instructions import stops_wave
from ...interpret.stages import colour_exports
from ...lang.meanings import Settings
from ...launch.draw.exports import PRIMITIVE
from ...launch.images.uses import ImageUse, image_uses
from ...machine.memory_model import Space
from ...nir.cfg import ControlFlow, control_flow
from ...nir.intrinsics import Effect
from ...nir.matrices import matrix_types
from ...nir.scalarize import Component, Operation, Scalar, scalarize
from ...nir.shader import (
    Alu,
    Block,
    Body,
    Constant,
    If,
    Intrinsic,
    Loop,
    Shader,
    Source,
    Undefined,
    Value,
    instructions,
    intrinsics,
    whole,
)
from .float_tolerance import float_operands


class Role(IntFlag):
    DATA = 0
    CONTROL = 1  # it decides a branch or an address
    LOW = 2  # of a pointer
    HIGH = 4
    HALF = 8
    SINGLE = 16
    DOUBLE = 32
    BFLOAT = 64  # its low half becomes the top of a single


POINTER = Role.LOW | Role.HIGH
COMPARISONS = re.compile(r"[iuf](eq|neu?|lt|ge|min|max)")
_FLOAT_ROLES = {16: Role.HALF, 32: Role.SINGLE, 64: Role.DOUBLE}
_ELEMENT_ROLES = {"f16": Role.HALF, "bf16": Role.BFLOAT, "f32": Role.SINGLE}
_FLOATS = Role.HALF | Role.SINGLE | Role.DOUBLE | Role.BFLOAT
_EVERYTHING = _FLOATS | Role.CONTROL | POINTER
_MOVES = re.compile(r"bcsel|mov|fneg|fabs|u2u\d+|(un)?pack_\d.*")
_FIELDS = re.compile(r"extract_.*|[iu]bfe|ushr")  # a narrow field is small, whatever the word
_FROM_LDS = object()  # a node that learns the roles of all loads from the LDS, and passes none on
_MAX_CONSTANT = 1 << 16
_LEAST_HIDDEN = 12  # values behind a checksum


class Input(NamedTuple):
    """A word of the push constants, an axis of the workgroup's ID, a component of what a load brings in, a channel of
    a fragment shader's attribute, or the texels of a binding."""

    kind: str  # "push", "group", "load", "attribute" or "texels"
    place: int  # a byte offset, an axis, the number of the load's result, an attribute, or a set
    component: int = 0  # or the binding


@define(eq=False)
class Roles:
    shader: Shader
    runs_helpers: bool | None = None  # whether the code does, if that is known
    inputs: dict[Input, Role] = field(factory=dict, init=False)
    compared: list[int] = field(factory=list, init=False)  # the constants with which the shader compares
    origins: dict[Component, Input] = field(factory=dict, init=False)
    sizes: dict[Input, int] = field(factory=dict, init=False)  # in bits
    varying: set[Input | Value] = field(factory=set, init=False)  # between the lanes, or the iterations of a loop
    steering: set[Value] = field(init=False)  # what a branch, a comparison or an address depends on
    steering_inputs: list[Input] = field(init=False)
    phi_copies: dict[str, list[tuple[Value, Source]]] = field(factory=dict, init=False)  # at the end of each block
    descriptors: set[int] = field(factory=set, init=False)  # the constant offsets at which they are loaded
    stores: set[int] = field(factory=set, init=False)  # the lines that write to a buffer or an image, or export
    fills: set[int] = field(factory=set, init=False)  # those of them that write constants
    exports: dict[int, list[Intrinsic]] = field(factory=dict, init=False)  # those with data to compare, by target
    discards: set[int] = field(factory=set, init=False)  # their lines
    interpolated: set[Input] = field(factory=set, init=False)
    image_uses: list[ImageUse] = field(init=False)
    checksums: set[Alu] = field(init=False)
    shared_role: Role = field(init=False)  # of all that is loaded from the LDS
    waves_interact: bool = field(default=False, init=False)
    settings: Settings = field(init=False)
    flow: ControlFlow = field(init=False)
    loop_before: dict[Block, Loop] = field(init=False)
    _constants: set[Value] = field(factory=set, init=False)
    _labels: set[str] = field(factory=set, init=False)  # of the blocks so far
    _roots: list[Hashable] = field(factory=list, init=False)
    _widened: dict[Hashable, Hashable] = field(factory=dict, init=False)  # what a value shifted up by 16 comes from
    _operands: dict[Hashable, list[tuple[Hashable, Role]]] = field(factory=lambda: defaultdict(list), init=False)
    _demands: list[tuple[Hashable, Role]] = field(factory=list, init=False)
    _definitions: dict[Value, Alu | Intrinsic | Constant] = field(factory=dict, init=False)
    _causes: dict[Hashable, list[Input]] = field(factory=dict, init=False)

    def __attrs_post_init__(self) -> None:
        for each in instructions(self.shader.body):
            if isinstance(each, Alu | Intrinsic | Constant) and each.result:
                self._definitions[each.result] = each
        self.image_uses = list(image_uses(self.shader))
        self._add_body(self.shader.body, [], [])
        for use in self.image_uses:
            self._add_texels(use)
        self.stores |= set() if self.exports else self.discards
        roles: dict[Hashable, int] = defaultdict(int)
        while self._demands:
            node, role = self._demands.pop()
            if new := role & ~roles[node]:
                roles[node] |= new
                self._demands += [(operand, new & passed) for operand, passed in self._operands.get(node, ())]
                if new & Role.SINGLE and node in self._widened:
                    self._demand([self._widened[node]], Role.BFLOAT)
        self.inputs = {each: Role(roles[each]) for each in self.inputs}
        self.shared_role = Role(roles[_FROM_LDS])
        steering = self._backward_slice(self._roots)
        self.steering = {each.value for each in steering if isinstance(each, Component)}
        self.steering_inputs = [each for each in steering if isinstance(each, Input)]
        self.checksums = self._checksums()
        self.settings, self.flow = self.shader.abi.settings(), control_flow(self.shader.body)
        self.loop_before = {block: loop for loop, block in self.flow.exit_of.items()}

    def float_size(self, what: Input) -> int | None:
        """Of the floats that it holds, if any."""
        return float_size_of(self.inputs.get(what, Role.CONTROL))

    def is_constant(self, source: Source, position: int) -> bool:
        """Of a component. One that the source does not have counts as such."""
        maker = self._definitions.get(source.value)
        if position < len(source.swizzle) and isinstance(maker, Alu) and maker.opcode.startswith("vec"):
            return self._are_constant([maker.sources[source.swizzle[position]]])
        return position >= len(source.swizzle) or self._are_constant([source])

    def causes(self, site: Block | Loop | int) -> list[Input]:
        """The inputs that decide whether a block is entered or a loop left, or a line's branch or access."""
        if site not in self._causes:
            self._causes[site] = [each for each in self._backward_slice([site]) if isinstance(each, Input)]
        return self._causes[site]

    def _checksums(self) -> set[Alu]:
        """The tests for equality that are all that shows of a long computation. They hide it unless they hold."""
        every = list(self._definitions.values()) + list(intrinsics(self.shader.body))
        sources = {each.result: list(each.sources) for each in every if isinstance(each, Alu | Intrinsic)}
        for phi, source in (each for copies in self.phi_copies.values() for each in copies):
            sources.setdefault(phi, []).append(source)
        tests = [each for each in every if isinstance(each, Alu) and each.opcode in ("ieq", "ine")]

        def reached(roots: Iterable[Source]) -> set[Value]:
            found, work = set(), [each.value for each in roots]
            while work:
                if (value := work.pop()) not in found and value.size > 1 and value not in self._constants:
                    found.add(value)
                    work += [each.value for each in sources.get(value, ())]
            return found

        shown = reached(one for each in every if isinstance(each, Intrinsic) for one in each.sources)
        tests = [each for each in tests if not any(one.value in self._constants for one in each.sources)]
        return {each for each in tests if len(reached(each.sources) - shown) >= _LEAST_HIDDEN}

    def _backward_slice(self, nodes: list[Hashable]) -> list[Hashable]:
        found, work = dict.fromkeys(nodes), list(nodes)
        while work:
            fresh = {each: None for each, _ in self._operands.get(work.pop(), ()) if each not in found}
            found |= fresh
            work += fresh
        return list(found)

    def _link(self, node: Hashable, operands: Iterable[Hashable], passed: Role = Role.DATA) -> None:
        self._operands[node] += [(operand, passed) for operand in operands]

    def _demand(self, nodes: Iterable[Hashable], role: Role) -> None:
        self._demands += [(node, role) for node in nodes]

    def _add_body(self, body: Body, guards: list[Hashable], exits: list[Hashable]) -> None:
        """`exits` gathers the conditions under which the innermost loop is left."""
        for node in body:
            if isinstance(node, Block):
                self._add_block(node, guards)
                exits += guards[-1:] if node.jump else []
            elif isinstance(node, If):
                self._demand(_components(node.condition), Role.CONTROL)
                self._link(node.line, _components(node.condition))
                self._roots.append(node.line)
                for side in (node.then, node.otherwise):
                    self._add_body(side, [*guards, node.line], exits)
            else:
                inner: list[Hashable] = []
                self._add_body(node.body, [*guards, node], inner)
                self._link(node, inner)

    def _add_block(self, block: Block, guards: list[Hashable]) -> None:
        self._link(block, guards[-1:])
        self._link(block.label, [block])
        for phi in block.phis:
            is_header = any(label not in self._labels for label in phi.sources)
            if is_header or any(each.value in self.varying for each in phi.sources.values()):
                self.varying.add(phi.result)
            for label, source in phi.sources.items():
                self.phi_copies.setdefault(label, []).append((phi.result, source))
                for index, operand in enumerate(_components(source)):
                    self._link(Component(phi.result, index), [operand], _EVERYTHING)
                    self._link(Component(phi.result, index), [label])
        self._labels.add(block.label)
        for each in block.instructions:
            if isinstance(each, Constant | Undefined) or (isinstance(each, Alu) and self._are_constant(each.sources)):
                self._constants.add(each.result)
            elif isinstance(each, Alu | Intrinsic) and each.result:
                is_own = isinstance(each, Intrinsic) and (
                    each.name in ("load_vector_arg_amd", "mbcnt_amd") or each.info.effect is Effect.INPUT
                )
                if is_own or any(source.value in self.varying for source in each.sources):
                    self.varying.add(each.result)
            if isinstance(each, Alu):
                for index, scalar in enumerate(scalarize(each)):
                    self._add_scalar(Component(each.result, index), scalar)
            elif isinstance(each, Intrinsic):
                self._add_intrinsic(each)
                self._link(each.line, guards)

    def _are_constant(self, sources: Iterable[Source]) -> bool:
        return all(each.value in self._constants for each in sources)

    def _constant(self, scalar: Scalar) -> int | None:
        maker = self._definitions.get(scalar.value) if isinstance(scalar, Component) else None
        return maker.values[scalar.index] if isinstance(maker, Constant) and isinstance(scalar, Component) else None

    def _add_scalar(self, node: Hashable, scalar: Scalar) -> None:
        if not isinstance(scalar, Operation):
            self._link(node, [scalar], _EVERYTHING)
            return
        opcode, constants = scalar.opcode, [each for each in map(self._constant, scalar.operands) if each is not None]
        if COMPARISONS.fullmatch(opcode):
            self.compared += [each for each in constants if each not in self.compared]
            self._roots.append(node)
        if (opcode, constants) in (("ishl", [16]), ("insert_u16", [1])):
            self._widened[node] = scalar.operands[0]
        for position, operand in enumerate(scalar.operands):
            if isinstance(operand, Operation):
                self._add_scalar(operand, operand)
            if position in float_operands(opcode) or opcode.startswith("unpack_half"):
                size = operand.value.size if isinstance(operand, Component) else 32
                self._demand([operand], _FLOAT_ROLES[16 if opcode.startswith("unpack_half") else size])
            self._link(node, [operand], _passed(opcode, position, constants))

    def _add_intrinsic(self, intrinsic: Intrinsic) -> None:
        info, result = intrinsic.info, intrinsic.result
        results = [Component(result, index) for index in range(result.components)] if result else []
        self.waves_interact |= info.space is Space.LDS or stops_wave(intrinsic)
        if info.effect is Effect.MATRIX:
            self._add_matrix_product(intrinsic, results)
            return
        if info.effect is Effect.INPUT:
            self._add_attributes(intrinsic, results)
            return
        self._demand_floats(intrinsic)
        if info.effect is Effect.EXPORT:
            for export in colour_exports(intrinsic):
                self._add_export(export)
        elif info.effect is Effect.DISCARD:
            self.discards.add(intrinsic.line)
        addresses = address_sources(intrinsic) if info.space or info.effect is Effect.DISCARD else intrinsic.sources[1:]
        steering = [each for source in addresses for each in _components(source)]
        self._demand(steering, Role.CONTROL)
        if "pointer" in info.sources:
            self._demand(steering[:1], POINTER)
        self._link(intrinsic.line, steering)
        self._roots.append(intrinsic.line)
        memory = info.space if info.space in (Space.LDS, Space.SCRATCH) else None
        if memory:
            self._link(memory, (each for one in data_sources(intrinsic) for each in _components(one)), _FLOATS)
        elif info.effect in (Effect.STORE, Effect.ATOMIC):
            self.stores.add(intrinsic.line)
            if self._are_constant(data_sources(intrinsic)):
                self.fills.add(intrinsic.line)
        for node in results:
            self._link(node, steering)
            if memory:
                self._link(node, [memory], _FLOATS)
                self._link(node, [_FROM_LDS] * (memory is Space.LDS), _EVERYTHING)
            elif found := self._input(intrinsic, node.index):
                self.inputs[found], self.origins[node], self.sizes[found] = Role.DATA, found, node.value.size
                if node.value in self.varying:
                    self.varying.add(found)
                self._link(node, [found], _EVERYTHING)
            elif not info.space and intrinsic.sources:
                self._link(node, _components(intrinsic.sources[0]), _EVERYTHING)
                if intrinsic.operation.startswith("f"):
                    self._demand([node], _FLOAT_ROLES[node.value.size])

    def _demand_floats(self, intrinsic: Intrinsic) -> None:
        """Of the sources of a sample, a derivative or a store of texels."""
        roles, floats = intrinsic.roles, list[str]()
        if intrinsic.name in SAMPLES:
            floats = [each for each in roles if each not in ("texture_handle", "sampler_handle", "offset", "backend2")]
        elif intrinsic.info.effect is Effect.DERIVATIVE or "float" in str(intrinsic.indices.get("src_type")):
            floats = ["data"]
        for role in floats:
            self._demand(_components(roles[role]), _FLOAT_ROLES[roles[role].value.size])

    def _add_export(self, export: Intrinsic) -> None:
        if export.number("wrmask") and export.number("base") != PRIMITIVE:
            self.exports.setdefault(export.number("base"), []).append(export)
            self.stores.add(export.line)
            if self._are_constant(export.sources):
                self.fills.add(export.line)

    def _add_attributes(self, load: Intrinsic, results: list[Component]) -> None:
        offset = self._constant(next(_components(load.roles["offset"]))) or 0
        for node in results:
            words = -(-node.value.size // 32)
            first = 4 * (load.number("base") + offset) + load.number("component") + words * node.index
            for found in (Input("attribute", *divmod(first + each, 4)) for each in range(words)):
                self.inputs[found], self.sizes[found] = Role.DATA, 32
                self.varying.add(found)
                self._link(node, [found], _EVERYTHING)
                if node.value.size == 32:
                    self.origins[node] = found
                if "barycentrics" in load.roles:
                    self.interpolated.add(found)
                    self._demand([found], _FLOAT_ROLES[node.value.size])

    def _add_texels(self, use: ImageUse) -> None:
        found, result = Input("texels", use.image.set, use.image.binding), use.instruction.result
        self.inputs[found], self.sizes[found] = Role.DATA, 32
        self.varying.add(found)
        passed = Role.CONTROL if use.base_type == "float" else _EVERYTHING
        for node in _components(whole(result)) if result else ():
            self._link(node, [found], passed)
        if use.base_type == "float" and use.instruction.name != "lod":
            self._demand([found], Role.SINGLE)

    def _add_matrix_product(self, intrinsic: Intrinsic, results: list[Component]) -> None:
        for source, kind in zip(intrinsic.sources, matrix_types(intrinsic)[:3], strict=True):
            self._demand(_components(source), _ELEMENT_ROLES.get(kind, Role.DATA))
            for node in results:
                self._link(node, _components(source))

    def _input(self, intrinsic: Intrinsic, component: int) -> Input | None:
        if intrinsic.name == "load_workgroup_id":
            return Input("group", component)
        if self._argument(intrinsic).startswith("workgroup_id."):  # of `yz`, z stays 0
            return Input("group", "xyz".index(self._argument(intrinsic).partition(".")[2][0]))
        if pushed := re.fullmatch(r"push_constant\[(\d{1,5})\]", self._argument(intrinsic)):
            return Input("push", int(pushed[1]) + 4 * component)
        if "table" in intrinsic.info.sources:
            pointer, offset = self._definitions.get(intrinsic.roles["table"].value), intrinsic.roles["offset"]
            low = self._definitions.get(pointer.sources[0].value) if isinstance(pointer, Alu) else pointer
            table, start = self._argument(low), self._constant(next(_components(offset)))
            start = None if start is None else start + intrinsic.number("base")
            dynamic_at = self.shader.abi.dynamic_descriptors_at
            pushed_end = _MAX_CONSTANT if dynamic_at is None else dynamic_at
            if table == "push_constants_ptr" and start is not None and start + 4 * component < pushed_end:
                return Input("push", start + 4 * component)
            if table.startswith("descriptor_set") and start is not None:
                self.descriptors.add(start)
            if table.startswith(("descriptor_set", "push_constants", "dynamic_descriptors")):
                return None
        is_load = intrinsic.info.sources.keys() & {"descriptor", "pointer", "table"}
        return Input("load", intrinsic.result.number, component) if is_load and intrinsic.result else None

    def _argument(self, instruction: object) -> str:
        if isinstance(instruction, Intrinsic) and instruction.info.effect is Effect.ARGUMENT:
            return self.shader.argument(instruction).name
        return ""


@cache
def float_size_of(role: Role) -> int | None:
    return 32 if role & Role.BFLOAT else next((size for size, each in _FLOAT_ROLES.items() if each & role), None)


def _components(source: Source) -> Iterator[Component]:
    return (Component(source.value, index) for index in source.swizzle)


def _passed(opcode: str, position: int, constants: list[int]) -> Role:
    """The roles of a result that its operand has too."""
    if opcode == "pack_64_2x32_split":
        return _EVERYTHING & ~(Role.LOW if position else Role.HIGH)
    if opcode in ("u2u64", "i2i64") or (opcode == "bcsel" and not position):
        return Role.CONTROL
    if _MOVES.fullmatch(opcode):
        return _EVERYTHING
    if opcode == "iadd":
        return Role.CONTROL | POINTER
    if _FIELDS.fullmatch(opcode) or (opcode == "iand" and constants and max(constants) < _MAX_CONSTANT):
        return _FLOATS
    if float_operands(opcode):
        return Role.CONTROL if opcode.startswith(("f2u", "f2i", "fmul", "frcp")) else Role.DATA  # as in a division
    return Role.CONTROL | _FLOATS if opcode in ("ishl", "iand", "insert_u16") else Role.CONTROL
