"""Checks that a parsed shader makes sense: sizes, indices, phis, dominance, and its fit to the ABI."""

from collections.abc import Iterable

from attrs import define, field

from ..lang.library import shipped_meanings
from ..lang.meanings import Meanings
from ..machine.memory_model import Space
from ..support.errors import InputError, UnsupportedError, suggestion
from .abi import TRAP_TEMPORARIES
from .cfg import ControlFlow, control_flow
from .indices import check_indices
from .intrinsics import STAGES, TEXTURE_OPCODES, Divergent, Effect
from .matrices import check_matrices, check_transposed_load
from .opcodes import LOWERING_HINT, nir_opcodes, refusal
from .scalarize import VECTOR_OPCODES, Component, Literal, Scalar, scalarize
from .shader import Alu, Block, Intrinsic, Phi, Shader, Source, Texture, Value, shape_text

_OTHER_ABI = "is the ABI file that of another shader?"


def validate(shader: Shader) -> None:
    _Validator(shader, control_flow(shader.body), Meanings(shipped_meanings(), shader.abi.settings())).run()


@define
class _Validator:
    shader: Shader
    flow: ControlFlow
    meanings: Meanings
    _def_blocks: dict[Value, Block] = field(factory=dict)
    _accepted: set[tuple[object, ...]] = field(factory=set)  # a shader has few distinct forms of instruction

    def run(self) -> None:
        def_blocks = self._def_blocks
        for block in self.flow.predecessors:
            def_blocks.update({phi.result: block for phi in block.phis})
            for each in block.instructions:
                if isinstance(each, Alu | Intrinsic):
                    self._check_uses(each.sources, block, each.line)
                    self._check_form(each)
                if each.result:
                    def_blocks[each.result] = block
        for block, branch in self.flow.branches.items():
            self._check_uses([branch.condition], block, branch.line)
            if (branch.condition.value.size, len(branch.condition.swizzle)) != (1, 1):
                raise self._error("the condition of an if is one boolean", branch.line)
        for block, predecessors in self.flow.predecessors.items():
            for phi in block.phis:
                self._check_phi(phi, predecessors)

    def _error(self, cause: str, line: int) -> InputError:
        return InputError(cause, self.shader.at(line))

    def _check_uses(self, sources: Iterable[Source], block: Block, line: int) -> None:
        for source in sources:
            def_block = self._def_blocks[source.value]
            if def_block is not block and not self.flow.dominates(def_block, block):
                cause = f"%{source.value.number} is defined in {def_block.label}, which does not dominate {block.label}"
                raise self._error(cause, line)

    def _check_phi(self, phi: Phi, predecessors: list[Block]) -> None:
        labels = [block.label for block in predecessors]
        if sorted(labels) != sorted(phi.sources):
            raise self._error(f"this phi needs one source for each predecessor: {', '.join(labels)}", phi.line)
        for block in predecessors:
            source = phi.sources[block.label]
            self._check_uses([source], block, phi.line)
            if (source.value.size, len(source.swizzle)) != (phi.result.size, phi.result.components):
                raise self._error(f"%{source.value.number} and this phi differ in size", phi.line)

    def _check_form(self, each: Alu | Intrinsic) -> None:
        result = each.result and (each.result.size, each.result.components)
        name = each.opcode if isinstance(each, Alu) else id(each.indices)  # the parser shares them by name and text
        form = (name, result, *[(source.value.size, len(source.swizzle)) for source in each.sources])
        if form not in self._accepted:
            if isinstance(each, Alu):
                self._check_alu(each)
            else:
                self._check_shapes(each)
                if isinstance(each, Texture):
                    self._check_roles(each)
                check_indices(each, at := self.shader.at(each.line))
                if operation := each.indices.get("reduction_op"):  # it must exist at this size
                    self.meanings.function(str(operation), (each.sources[0].value.size,) * 2, at)
                self._check_against_abi(each)
            self._accepted.add(form)

    def _check_alu(self, alu: Alu) -> None:
        vector, at = VECTOR_OPCODES.get(alu.opcode), self.shader.at(alu.line)
        if vector:
            widths = vector.widths
        else:
            definitions = nir_opcodes()
            if alu.opcode not in definitions:
                hint = suggestion(alu.opcode, definitions)
                raise refusal(alu.opcode, at) or UnsupportedError(f"unknown opcode `{alu.opcode}`{hint}", at)
            widths = (alu.result.components,) * len(definitions[alu.opcode].parameters)
        if len(widths) != len(alu.sources):
            raise InputError(f"`{alu.opcode}` takes {len(widths)} operands, not {len(alu.sources)}", at)
        for source, width in zip(alu.sources, widths, strict=True):
            if len(source.swizzle) != width:
                raise InputError(f"`{alu.opcode}` reads {width} components of %{source.value.number} here", at)
        sizes = [self._size(scalar, alu.line) for scalar in scalarize(alu)]
        if sizes != [alu.result.size] * alu.result.components:
            gives = shape_text(next((size for size in sizes if size != alu.result.size), sizes[0]), len(sizes))
            declared = shape_text(alu.result.size, alu.result.components)
            raise InputError(f"`{alu.opcode}` gives {gives} bits here, but its result is declared as {declared}", at)

    def _size(self, scalar: Scalar, line: int) -> int:
        if isinstance(scalar, Component):
            return scalar.value.size
        if isinstance(scalar, Literal):
            return scalar.size
        sizes = [self._size(operand, line) for operand in scalar.operands]
        return self.meanings.function(scalar.opcode, sizes, self.shader.at(line)).result_sizes[0]

    def _check_shapes(self, intrinsic: Intrinsic) -> None:
        info = intrinsic.info
        sources = tuple(shape_text(source.value.size, len(source.swizzle)) for source in intrinsic.sources)
        result = shape_text(intrinsic.result.size, intrinsic.result.components) if intrinsic.result else None
        if not info.accepts(sources, result):
            given = f"({', '.join(sources)}) -> {result or 'nothing'}"
            cause = f"`{intrinsic.name}` has the sizes {info.signature}, not {given}"
            if "descriptor" in info.sources and "32x4" not in sources:
                cause += f". If its buffer is still an index, {LOWERING_HINT}"
            raise self._error(cause, intrinsic.line)

    def _check_roles(self, texture: Texture) -> None:
        name, allowed = texture.name, TEXTURE_OPCODES[texture.name].split()
        if missing := [role[:-1] for role in allowed if role.endswith("!") and role[:-1] not in texture.role_names]:
            raise self._error(f"`{name}` needs the source `{missing[0]}`", texture.line)
        coordinates = "backend1" if texture.has_implicit_derivatives and "coord" not in texture.role_names else "coord"
        for role in texture.role_names:
            if role not in ("texture_handle", coordinates, *allowed) and f"{role}!" not in allowed:
                cause = f"`{name}` with the source `{role}` is not supported"
                raise UnsupportedError(cause, self.shader.at(texture.line))

    def _check_against_abi(self, intrinsic: Intrinsic) -> None:
        shader, abi, name, line = self.shader, self.shader.abi, intrinsic.name, intrinsic.line
        if abi.stage not in STAGES.get(intrinsic.info.effect, (abi.stage,)):
            raise UnsupportedError(f"`{name}` is not supported in a {abi.stage.value} shader", shader.at(line))
        if intrinsic.reads_ttmp:
            if TRAP_TEMPORARIES.get(base := intrinsic.number("base")) not in abi.entry_registers:
                raise self._error(f"{abi.target} passes nothing in ttmp{base}; is the dump for another target?", line)
        elif intrinsic.info.effect is Effect.ARGUMENT and intrinsic.result:
            base, file = intrinsic.number("base"), "s" if intrinsic.info.divergent is Divergent.NEVER else "v"
            argument = abi.arguments[base] if 0 <= base < len(abi.arguments) else None
            if not argument or (argument.file, argument.size) != (file, intrinsic.result.components):
                wanted = f"{intrinsic.result.components} {file.upper()}GPR"
                raise self._error(f"the ABI has no argument {base} of {wanted}; {_OTHER_ABI}", line)
        elif intrinsic.info.effect is Effect.MATRIX:
            check_matrices(intrinsic, abi, shader.at(line))
        elif name == "load_global_tr_amd":
            check_transposed_load(intrinsic, abi, shader.at(line))
        elif name == "load_num_workgroups" and not (
            abi.argument("num_workgroups") or abi.argument("num_workgroups_ptr")
        ):
            raise self._error(f"the ABI does not pass the number of workgroups; {_OTHER_ABI}", line)
        elif name == "load_subgroup_id" and not (abi.argument("tg_size") or abi.argument("wave_id")):
            raise self._error(f"the ABI does not pass `tg_size`; {_OTHER_ABI}", line)
        elif name == "load_constant" and not abi.constant_data:
            raise self._error("the dump lacks the bytes of the constant data; they come from the ABI file", line)
        elif intrinsic.info.space is Space.SCRATCH and not shader.scratch_size:
            raise self._error("scratch memory needs its size in the header, as in `scratch: 256`", line)
        elif name == "inverse_ballot" and intrinsic.sources[0].value.size < abi.wave_size:
            raise self._error(f"this mask is not that of a wave of {abi.wave_size} lanes; {_OTHER_ABI}", line)
