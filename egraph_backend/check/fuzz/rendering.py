"""From a plan to NIR. Variables start from memory, even ones for each lane and odd ones uniform, and end up stored."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from attrs import define, field

from ...nir.builder import Operand, ShaderBuilder
from ...nir.intrinsics import INTRINSICS
from ...nir.shader import Source
from ...nir.ssa_text import Variable
from .plans import Assign, Atomic, Branch, Exchange, LoadStore, Pressure, Repeat, Statement, Subgroup, reductions_of
from .trees import Call, Number, Slot, Tree, walk

_INPUT, _OUTPUT, _OWN, _COUNTERS = range(4)  # bindings
_COUNTER_BYTES = 32
_READ_ONLY = "readonly|reorderable"
_ALIGNED = {"align_mul": 8, "align_offset": 0}
PUSH_CONSTANTS = 2  # a pointer


@define
class Renderer:
    b: ShaderBuilder
    _variables: dict[Slot, Variable] = field(factory=dict, init=False)
    _index: Source = field(init=False)
    _offset: Source = field(init=False)  # eight bytes for each invocation
    _input: Source = field(init=False)  # its descriptor

    @property
    def _own_bytes(self) -> int:
        """Of each kind of memory, for each invocation. The LDS must hold those of all."""
        return 64 if self.b.workgroup_size <= 512 else 32

    def run(self, plan: tuple[Statement, ...]) -> None:
        b, parts = self.b, list(walk(plan))
        self._index, self._input = b.local_index(), b.descriptor(_INPUT)
        self._offset = b.alu("ishl", self._index, 3)
        used = dict.fromkeys(each for each in parts if isinstance(each, Slot))
        for position, slot in enumerate(used):
            self._variables[slot] = b.variable(self._initial(slot, position))
        if any(isinstance(each, LoadStore) and each.space == "scratch" for each in parts):
            b.scratch_size = self._own_bytes
            for offset in range(0, b.scratch_size, 16):
                self._access("scratch", b.constant(offset), b.vector(self._index, offset, 1, 2))
        if any(isinstance(each, Exchange) or each == "shared" for each in parts):
            b.shared_size = _COUNTER_BYTES + b.workgroup_size * (self._own_bytes + 8)
        self._begin(plan)
        self._body(plan)
        # What no statement changes is left out, but for one, so that something is stored.
        changed = [each.slot for each in parts if hasattr(each, "slot")]
        changed += [slot for each in parts if isinstance(each, LoadStore) for slot in each.slots]
        self._end(list(dict.fromkeys([*changed, *list(used)[:1]])))

    def _begin(self, plan: tuple[Statement, ...]) -> None:
        """Before the first statement."""

    def _end(self, slots: list[Slot]) -> None:
        b, descriptor = self.b, self.b.descriptor(_OUTPUT)
        for position, slot in enumerate(slots):
            value = b.alu("b2i32", self._variables[slot]) if slot.size == 1 else self._variables[slot]
            b.effect("store_ssbo", value, descriptor, self._cell(position), wrmask="x", **_ALIGNED)

    def _cell(self, position: int) -> Source:
        return self.b.alu("iadd", self._offset, position * 8 * self.b.workgroup_size)

    def _initial(self, slot: Slot, position: int) -> Source:
        b = self.b
        offset: Operand
        if slot.number % 2:
            offset, size, access = position * 8 * b.workgroup_size, max(slot.size, 32), f"{_READ_ONLY}|smem-amd"
        else:
            offset, size, access = self._cell(position), 32 if slot.size == 1 else slot.size, _READ_ONLY
        value = b.intrinsic("load_ssbo", self._input, offset, size=size, **_ALIGNED, access=access)
        if 1 < slot.size < size:
            return b.alu(f"u2u{slot.size}", value)
        return b.alu("ine", b.alu("iand", value, 4), 0) if slot.size == 1 else value

    def _tree(self, tree: Tree) -> Operand:
        if isinstance(tree, Call):
            return self.b.alu(tree.opcode, *map(self._tree, tree.operands))
        return self.b.constant(tree.bits, tree.size) if isinstance(tree, Number) else self._variables[tree]

    def _body(self, body: Iterable[Statement]) -> None:
        for statement in body:
            self._statement(statement)

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Assign(slot, value):
                self.b.assign(self._variables[slot], self._tree(value))
            case LoadStore():
                self._load_store(statement)
            case Atomic():
                self._atomic(statement)
            case Subgroup():
                self.b.assign(self._variables[statement.slot], self._subgroup(statement))
            case Exchange():
                self._exchange(statement)
            case Branch():
                self._branch(statement)
            case Repeat():
                with self._repeating(statement):
                    self._body(statement.body)
            case Pressure():
                self._pressure(statement)

    def _steering(self, tree: Tree, *, by_quad: bool) -> Operand:
        """A condition, or the count of a loop."""
        return self._tree(tree)

    def _inside(self, node: Branch | Repeat) -> AbstractContextManager[None]:
        return nullcontext()

    def _branch(self, branch: Branch) -> None:
        b, (first, second) = self.b, branch.jumps
        jumps: dict[str | None, Callable[[], None]] = {"break": b.break_, "continue": b.continue_, None: lambda: None}
        with b.if_(self._steering(branch.condition, by_quad=branch.by_quad)), self._inside(branch):
            self._body(branch.then)
            jumps[first]()
            b.else_()
            self._body(branch.otherwise)
            jumps[None if first else second]()  # with two jumps, what follows could not be reached

    @contextmanager
    def _repeating(self, loop: Repeat) -> Iterator[None]:
        b = self.b
        left = b.variable(b.alu("iand", self._steering(loop.times, by_quad=loop.by_quad), 3))
        with b.loop(), self._inside(loop):
            with b.if_(b.alu("ieq", left, 0)):
                b.break_()
            b.assign(left, b.alu("iadd", left, -1))
            yield

    def _pressure(self, pressure: Pressure) -> None:
        b, total, kind = self.b, self._variables[pressure.slot], Slot(pressure.slot.size, pressure.uniform)
        factor, *values = (b.variable(self._initial(kind, position)) for position in range(pressure.values + 1))
        with self._repeating(pressure.loop._replace(times=Number(32, 2)) if pressure.uniform else pressure.loop):
            for value, neighbour in zip(values, [*values[1:], values[0]], strict=True):
                b.assign(value, self._multiply_add(pressure.product, value, factor, neighbour))
            self._body(pressure.loop.body)
        for value in values:
            b.assign(total, b.alu("iadd", b.alu("ishl", total, 1), value))

    def _multiply_add(self, product: str, first: Operand, second: Operand, addend: Operand) -> Source:
        b = self.b
        if product == "ffma":
            return b.alu(product, first, second, addend)
        if product in ("u2u64", "i2i64"):
            first, second = (b.alu(product, b.alu("u2u32", each)) for each in (first, second))
            product = "imul"
        return b.alu("iadd", b.alu(product, first, second), addend)

    # Memory

    def _address(self, space: str, offset: Source, binding: int) -> list[Source]:
        b = self.b
        if space == "global":
            return [b.alu("pack_64_2x32_split", b.push_constant(0), b.push_constant(1)), offset]
        return [b.descriptor(binding), offset] if space == "ssbo" else [offset]

    def _access(self, space: str, offset: Source, data: Source | tuple[int, int]) -> Source | None:
        """Stores the data, or loads that size and number of components."""
        size, count = (data.value.size, len(data.swizzle)) if isinstance(data, Source) else data
        name, address = "global_amd" if space == "global" else space, self._address(space, offset, _OWN)
        indices: dict[str, object] = {"align_mul": 4 if (size, count) == (16, 2) else size // 8, "align_offset": 0}
        if isinstance(data, Source):
            self.b.effect(f"store_{name}", data, *address, wrmask="xyzw"[:count], **indices)
            return None
        return self.b.intrinsic(f"load_{name}", *address, size=size, components=count, **indices)

    def _load_store(self, access: LoadStore) -> None:
        b, space, variables = self.b, access.space, [self._variables[each] for each in access.slots]
        size, count = access.slots[0].size, len(variables)
        step = 4 if (size, count) == (16, 2) else size // 8
        reach = 0x1000 if space == "input" else self._own_bytes // 2
        offset = b.alu("iand", self._tree(access.place), reach - 1 & -step)
        if space not in ("input", "scratch"):
            offset = b.alu("iadd", b.alu("iadd", b.alu("imul", self._index, self._own_bytes), offset), _COUNTER_BYTES)
        if space == "input":
            loaded: Source | None = b.load(_INPUT, offset, size, count, access=_READ_ONLY)
        else:
            loaded = self._access(space, offset, b.vector(*variables) if access.stores else (size, count))
        for variable, component in zip(variables, () if loaded is None else b.components(loaded), strict=False):
            b.assign(variable, component)

    def _atomic(self, atomic: Atomic) -> None:
        b, variable, size = self.b, self._variables[atomic.slot], atomic.slot.size
        offset = b.alu("iand", self._tree(atomic.place), _COUNTER_BYTES - size // 8)
        address = self._address(atomic.space, offset, _COUNTERS)
        swaps, is_global = atomic.operation == "cmpxchg", atomic.space == "global"
        data = [b.alu("iand", variable, 3), variable] if swaps else [variable]
        operands = [address[0], *data, offset] if is_global else [*address, *data]
        name = f"{atomic.space}_atomic{'_swap' * swaps}{'_amd' * is_global}"
        old = b.intrinsic(name, *operands, size=size, atomic_op=atomic.operation)
        if atomic.returns:
            b.assign(variable, old)

    def _exchange(self, exchange: Exchange) -> None:
        b, variable = self.b, self._variables[exchange.slot]
        start = b.shared_size - 8 * b.workgroup_size
        self._access("shared", b.alu("iadd", self._offset, start), b.vector(variable))
        b.barrier()
        partner = b.alu("umin", b.alu("ixor", self._index, exchange.partner), b.workgroup_size - 1)
        loaded = self._access("shared", b.alu("iadd", b.alu("ishl", partner, 3), start), (exchange.slot.size, 1))
        assert loaded is not None
        b.assign(variable, loaded)
        b.barrier()

    def _subgroup(self, statement: Subgroup) -> Source:
        b, name, detail, size = self.b, statement.name, statement.detail, statement.slot.size
        if not INTRINSICS[name].sources:
            return b.intrinsic(name, size=size)
        operands: list[Operand] = [self._tree(statement.value)]
        cluster = (0, 1, 2, 4, 8, 16, 32)[detail % 7]
        indices: dict[str, object] = {}
        if name in ("ballot", "inverse_ballot", "mbcnt_amd"):
            return self._through_ballot(statement, operands[0])
        if "reduction_op" in INTRINSICS[name].indices:
            choices = reductions_of(size)
            indices = {"reduction_op": choices[detail // 7 % len(choices)]}
            indices |= {"cluster_size": cluster} if name == "reduce" else {}
        elif name in ("shuffle", "quad_broadcast"):
            operands.append(b.alu("iand", self._tree(statement.lane), b.wave_size - 1 if name == "shuffle" else 3))
        elif name in ("read_invocation", "rotate"):
            operands.append(self._uniform(statement.lane, b.wave_size - 1))
            indices = {"cluster_size": cluster} if name == "rotate" else {}
        elif name == "write_invocation_amd":
            operands += [self._uniform(statement.lane, -1), self._uniform(statement.lane, b.wave_size - 1)]
        elif name == "lane_permute_16_amd":
            operands += [self._uniform(statement.lane, -1), detail * 0x9E37]
        elif name == "dpp16_shift_amd":
            indices = {"base": (detail % 15 + 1) * (-1) ** (detail // 15)}
        elif name == "quad_swizzle_amd":
            indices = {"swizzle_mask": "".join(str(detail >> at & 3) for at in (0, 2, 4, 6))}
        elif name == "masked_swizzle_amd":
            indices = {"swizzle_mask": f"((id & {~detail & 31}) | {detail >> 10 & detail & 31}) ^ {detail >> 5 & 31}"}
        return b.intrinsic(name, *operands, size=size, components=1, **indices)

    def _uniform(self, tree: Tree, mask: int) -> Operand:
        if isinstance(tree, Number):
            return self.b.constant(tree.bits & mask, tree.size)
        return self.b.intrinsic("read_first_invocation", self.b.alu("iand", self._tree(tree), mask))

    def _through_ballot(self, statement: Subgroup, value: Operand) -> Source:
        b, name = self.b, statement.name
        mask = b.intrinsic("ballot", b.alu("ine", value, 0) if name == "mbcnt_amd" else value, size=b.wave_size)
        if name == "mbcnt_amd":
            return b.intrinsic(name, mask, self._tree(statement.lane))
        if name == "inverse_ballot":
            return b.intrinsic(name, b.alu("ushr", mask, statement.detail % 4), size=1)
        halves = [b.alu(f"unpack_64_2x32_split_{half}", mask) for half in "xy"] if b.wave_size == 64 else [mask, 0]
        return b.alu("isub", *halves)
