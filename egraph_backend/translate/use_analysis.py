"""Def-use chains, and what translation must know of a value before it reaches the value's users."""

from collections import defaultdict
from functools import cache

from ..nir.cfg import first_block
from ..nir.divergence import analyze_divergence
from ..nir.intrinsics import Effect
from ..nir.lds_races import racing_lds_loads
from ..nir.shader import (
    Alu,
    Body,
    Constant,
    If,
    Instruction,
    Intrinsic,
    Loop,
    Phi,
    Shader,
    Texture,
    Undefined,
    Value,
    blocks,
    intrinsics,
)
from ..saturate.rulebook import RuleBook

_MOST_USERS = 8
_MOST_FOLLOWED = 64
_MOVES = ("mov", "bcsel", "fneg", "fabs", "vec2", "vec3", "vec4")


class UseAnalysis:
    def __init__(self, shader: Shader, book: RuleBook) -> None:
        self._opcodes = book.meanings.library.definitions
        self._selects_scalar = cache(book.selects_scalar)
        self.may_have_helpers = shader.require_full_quads or any(map(_reads_quad, intrinsics(shader.body)))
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
                    if each.result and self._needs_vector_unit(each):
                        made_in_vgprs.append(each.result)
        self._in_vgprs = self._with_followers(made_in_vgprs)
        self.divergence = analyze_divergence(shader, set(filter(self._passes_scalar, self.phis_after_ifs)))

    def belongs_in_vgprs(self, value: Value) -> bool:
        """A uniform value does if only the vector unit can make it: it would have to move on each iteration."""
        return value in self._in_vgprs or self.divergence.value(value)

    def is_only_sign_extended(self, value: Value) -> bool:
        return all(isinstance(user, Alu) and user.opcode in ("i2i32", "i2f32") for user in self.users[value])

    def is_only_used_by_lane(self, value: Value) -> bool:
        """Whether nothing needs it to be uniform: it goes through the vector unit, into stores or divergent values."""
        pending, seen = [value], {value}
        while pending:
            current = pending.pop()
            for user in self.users[current]:
                if isinstance(user, Intrinsic):
                    others = (source.value for role, source in user.roles.items() if role != "data")
                    if user.info.effect not in (Effect.STORE, Effect.ATOMIC) or current in others:
                        return False
                elif isinstance(user, If) or len(seen) > _MOST_FOLLOWED:
                    return False
                elif not self.divergence.value(user.result) and user.result not in seen:
                    if isinstance(user, Phi) or not (user.opcode in _MOVES or self._is_float(user)):
                        return False
                    seen.add(user.result)
                    pending.append(user.result)
        return True

    def feeds_multiply(self, value: Value, depth: int = 2) -> bool:
        users = [user for user in self.users[value] if isinstance(user, Alu)]
        return any(
            user.opcode == "imul" or (depth and user.result.size == 32 and self.feeds_multiply(user.result, depth - 1))
            for user in users[:_MOST_USERS]
        )

    def shares_lane_index(self, mbcnt: Intrinsic) -> bool:
        """Whether it is one of several that count all lanes. They take two instructions each, and a sum takes one."""
        mask = self.definitions[mbcnt.roles["mask"].value]
        users = (each for each in self.users[mbcnt.roles["mask"].value] if isinstance(each, Intrinsic))
        is_full = isinstance(mask, Constant) and mask.values == (2**64 - 1,)
        return is_full and sum(each.name == mbcnt.name for each in users) > 1

    def _passes_scalar(self, phi: Phi) -> bool:
        """An SGPR that only one side of an if writes is as good as undefined for the lanes of the other."""
        defined = [each for each in phi.sources.values() if not isinstance(self.definitions[each.value], Undefined)]
        return len(defined) == 1 and phi.result.size > 1 and phi.result not in self._in_vgprs

    def _note_conditions(self, body: Body) -> None:
        for index, node in enumerate(body):
            if isinstance(node, If):
                self.phis_after_ifs.update(first_block(body[index + 1 : index + 2]).phis)
                self.users[node.condition.value].append(node)
                self._note_conditions(node.then + node.otherwise)
            elif isinstance(node, Loop):
                self._note_conditions(node.body)

    def _needs_vector_unit(self, each: Alu | Intrinsic) -> bool:
        if isinstance(each, Intrinsic):
            return each.info.effect is Effect.LOAD and not each.may_use_scalar_cache
        return self._is_float(each) and not self._selects_scalar(each.opcode, each.result.size)

    def _is_float(self, alu: Alu) -> bool:
        return alu.opcode in self._opcodes and "float" in self._opcodes[alu.opcode].traits

    def _with_followers(self, pending: list[Value]) -> set[Value]:
        """A move stays in the file of its operand. So does a float operation, even if the scalar unit has it."""
        found = set(pending)
        while pending:
            for user in self.users[pending.pop()]:
                if isinstance(user, Phi) or (isinstance(user, Alu) and (user.opcode in _MOVES or self._is_float(user))):
                    pending += {user.result} - found
                    found.add(user.result)
        return found


def _reads_quad(intrinsic: Intrinsic) -> bool:
    is_sample = isinstance(intrinsic, Texture) and intrinsic.has_implicit_derivatives
    return is_sample or intrinsic.name.startswith("quad_") or intrinsic.info.effect is Effect.DERIVATIVE
