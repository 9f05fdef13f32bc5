"""Def-use chains, and what translation must know of a value before it reaches the value's users."""

from collections import defaultdict

from ..lang.library import Library
from ..nir.cfg import first_block
from ..nir.divergence import analyze_divergence
from ..nir.intrinsics import Effect
from ..nir.lds_races import racing_lds_loads
from ..nir.shader import Alu, Body, If, Instruction, Intrinsic, Loop, Phi, Shader, Value, blocks

_MOST_USERS = 8
_MOVES = ("mov", "bcsel", "fneg", "fabs", "vec2", "vec3", "vec4")


class UseAnalysis:
    def __init__(self, shader: Shader, library: Library) -> None:
        self.divergence = analyze_divergence(shader)
        self.racing_lds_loads = racing_lds_loads(shader)
        self.users: dict[Value, list[Alu | Intrinsic | Phi | If]] = defaultdict(list)
        self.definitions: dict[Value, Instruction | Phi] = {}
        self.phis_after_ifs: set[Phi] = set()
        self._note_conditions(shader.body)
        made_in_vgprs = []
        for block in blocks(shader.body):
            self.definitions.update({each.result: each for each in (*block.phis, *block.instructions) if each.result})
            for phi in block.phis:
                for source in phi.sources.values():
                    self.users[source.value].append(phi)
            for each in block.instructions:
                if isinstance(each, Alu | Intrinsic):
                    for source in each.sources:
                        self.users[source.value].append(each)
                    if each.result and _needs_vector_unit(each, library):
                        made_in_vgprs.append(each.result)
        self._in_vgprs = self._through_moves(made_in_vgprs)

    def belongs_in_vgprs(self, value: Value) -> bool:
        """A uniform value does if only the vector unit can make it: it would have to move on each iteration."""
        return value in self._in_vgprs or self.divergence.value(value)

    def is_only_sign_extended(self, value: Value) -> bool:
        return all(isinstance(user, Alu) and user.opcode in ("i2i32", "i2f32") for user in self.users[value])

    def feeds_multiply(self, value: Value, depth: int = 2) -> bool:
        users = [user for user in self.users[value] if isinstance(user, Alu)]
        return any(
            user.opcode == "imul" or (depth and user.result.size == 32 and self.feeds_multiply(user.result, depth - 1))
            for user in users[:_MOST_USERS]
        )

    def _note_conditions(self, body: Body) -> None:
        for index, node in enumerate(body):
            if isinstance(node, If):
                self.phis_after_ifs.update(first_block(body[index + 1 : index + 2]).phis)
                self.users[node.condition.value].append(node)
                self._note_conditions(node.then + node.otherwise)
            elif isinstance(node, Loop):
                self._note_conditions(node.body)

    def _through_moves(self, pending: list[Value]) -> set[Value]:
        found = set(pending)
        while pending:
            for user in self.users[pending.pop()]:
                if isinstance(user, Phi) or (isinstance(user, Alu) and user.opcode in _MOVES):
                    pending += {user.result} - found
                    found.add(user.result)
        return found


def _needs_vector_unit(instruction: Alu | Intrinsic, library: Library) -> bool:
    if isinstance(instruction, Intrinsic):
        return instruction.info.effect is Effect.LOAD and not instruction.may_use_scalar_cache
    definition = library.definitions.get(instruction.opcode)
    return bool(definition and "float" in definition.traits)
