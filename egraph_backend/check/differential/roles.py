"""What a shader does with each word that it reads, worked out backwards from the uses.

NIR is untyped, so this is how generated inputs come to be floats where floats are wanted, pointers where pointers are,
and small where they are counts or indices. It only steers the search: a wrong guess is never a wrong verdict.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from copy import copy
from enum import IntFlag
from functools import cache

from attrs import define, field

from ...interpret.addresses import address_sources, data_sources
from ...interpret.images import SAMPLES
from ...lang.meanings import Settings
from ...launch.images.uses import ImageUse, image_uses
from ...machine.memory_model import Space
from ...nir.cfg import ControlFlow, control_flow
from ...nir.intrinsics import Effect
from ...nir.matrices import matrix_types
from ...nir.scalarize import Component, Operation, Scalar, scalarize
from ...nir.shader import Alu, Block, Body, If, Intrinsic, Loop, Shader, Source, Value, whole
from .float_tolerance import float_operands
from .origins import Input, descriptor_offsets, input_of
from .outline import Outline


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
_MAX_CONSTANT, _WIDE_FIELD = 1 << 16, 16


@define(eq=False)
class Roles:
    shader: Shader
    runs_helpers: bool | None = None  # whether the code does, if that is known
    exact: bool = True  # whether floats must be just what the NIR says
    outline: Outline = field(init=False)
    inputs: dict[Input, Role] = field(factory=dict, init=False)
    compared: list[int] = field(factory=list, init=False)  # the constants with which the shader compares
    origins: dict[Component, Input] = field(factory=dict, init=False)
    sizes: dict[Input, int] = field(factory=dict, init=False)  # in bits
    varying: set[Input] = field(factory=set, init=False)  # between the lanes, or the iterations of a loop
    steering: set[Value] = field(init=False)  # what a branch, a comparison or an address depends on
    steering_inputs: list[Input] = field(init=False)
    descriptors: set[int] = field(init=False)  # the constant offsets at which they are loaded
    interpolated: set[Input] = field(factory=set, init=False)
    image_uses: list[ImageUse] = field(init=False)
    checksums: set[Alu] = field(init=False)
    settings: Settings = field(init=False)
    flow: ControlFlow = field(init=False)
    loop_before: dict[Block, Loop] = field(init=False)
    _roots: list[Hashable] = field(factory=list, init=False)
    _widened: dict[Hashable, Hashable] = field(factory=dict, init=False)  # what a value shifted up by 16 comes from
    _operands: dict[Hashable, list[tuple[Hashable, Role]]] = field(factory=lambda: defaultdict(list), init=False)
    _demands: list[tuple[Hashable, Role]] = field(factory=list, init=False)
    _causes: dict[Hashable, list[Input]] = field(factory=dict, init=False)

    def __attrs_post_init__(self) -> None:
        self.outline = Outline(self.shader)
        self.image_uses = list(image_uses(self.shader))
        self._add_body(self.shader.body, [], [])
        for use in self.image_uses:
            self._add_texels(use)
        roles: dict[Hashable, int] = defaultdict(int)
        while self._demands:
            node, role = self._demands.pop()
            if new := role & ~roles[node]:
                roles[node] |= new
                self._demands += [(operand, new & passed) for operand, passed in self._operands.get(node, ())]
                if new & Role.SINGLE and node in self._widened:
                    self._demand([self._widened[node]], Role.BFLOAT)
        self.inputs = {each: Role(roles[each]) for each in self.inputs}
        steering = self._backward_slice(self._roots)
        self.steering = {each.value for each in steering if isinstance(each, Component)}
        self.steering_inputs = [each for each in steering if isinstance(each, Input)]
        self.checksums, self.descriptors = self.outline.checksums(), descriptor_offsets(self.outline)
        self.settings, self.flow = self.shader.abi.settings(), control_flow(self.shader.body)
        self.loop_before = {block: loop for loop, block in self.flow.exit_of.items()}

    def with_all_steering(self) -> "Roles":
        """Under which a run records every input, and a path has an unknown for each."""
        roles = copy(self)
        roles.steering, roles.steering_inputs = set(self.outline.definitions), list(self.inputs)
        return roles

    def float_size(self, what: Input) -> int | None:
        """Of the floats that it holds, if any."""
        return _float_size(self.inputs.get(what, Role.CONTROL))

    def varies(self, branch: object) -> bool:
        return isinstance(branch, If) and branch.condition.value in self.outline.varying

    def causes(self, site: Block | Loop | int) -> list[Input]:
        """The inputs that decide whether a block is entered or a loop left, or a line's branch or access."""
        if site not in self._causes:
            self._causes[site] = [each for each in self._backward_slice([site]) if isinstance(each, Input)]
        return self._causes[site]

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
            for label, source in phi.sources.items():
                for index, operand in enumerate(_components(source)):
                    self._link(Component(phi.result, index), [operand], _EVERYTHING)
                    self._link(Component(phi.result, index), [label])
        for each in block.instructions:
            if isinstance(each, Alu):
                for index, scalar in enumerate(scalarize(each)):
                    self._add_scalar(Component(each.result, index), scalar)
            elif isinstance(each, Intrinsic):
                self._add_intrinsic(each)
                self._link(each.line, guards)

    def _add_scalar(self, node: Hashable, scalar: Scalar) -> None:
        if not isinstance(scalar, Operation):
            self._link(node, [scalar], _EVERYTHING)
            return
        opcode, constants = (
            scalar.opcode,
            [each for each in map(self.outline.constant, scalar.operands) if each is not None],
        )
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
        if info.effect is Effect.MATRIX:
            self._add_matrix_product(intrinsic, results)
            return
        if info.effect is Effect.INPUT:
            self._add_attributes(intrinsic, results)
            return
        self._demand_floats(intrinsic)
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
        for node in results:
            self._link(node, steering)
            if memory:
                self._link(node, [memory], _FLOATS)
            if found := input_of(self.outline, intrinsic, node.index):
                self.inputs[found], self.origins[node], self.sizes[found] = Role.DATA, found, node.value.size
                if node.value in self.outline.varying:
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

    def _add_attributes(self, load: Intrinsic, results: list[Component]) -> None:
        offset = self.outline.constant(next(_components(load.roles["offset"]))) or 0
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


@cache
def _float_size(role: Role) -> int | None:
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
    if opcode == "ushr" and constants and max(constants) < _WIDE_FIELD:  # as a size is turned into a count
        return Role.CONTROL | _FLOATS
    if _FIELDS.fullmatch(opcode) or (opcode == "iand" and constants and max(constants) < _MAX_CONSTANT):
        return _FLOATS
    if float_operands(opcode):
        return Role.CONTROL if opcode.startswith(("f2u", "f2i", "fmul", "frcp")) else Role.DATA  # as in a division
    return Role.CONTROL | _FLOATS if opcode in ("ishl", "iand", "insert_u16") else Role.CONTROL
