"""Large shaders of several shapes, as NIR text for the ABI of examples/scale.json."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_INTEGER_OPCODES = ("iadd", "isub", "imul", "iand", "ior", "ixor", "ishl", "ushr", "umin")
_FLOAT_OPCODES = ("fadd", "fmul", "fmax")
_LIVE_VALUES = 12


class Writer:
    def __init__(self) -> None:
        self.lines = ["workgroup_size: 64, 1, 1", "impl main {", "block b0:"]
        self.count = 0  # of instructions
        self.block = 0
        table = self.emit("pack_64_2x32_split", self._argument("scalar", 1), self.constant(0xFFFF8000), size="64")
        self._source, self._result = (
            self.emit(f"@load_smem_amd ({table}, {self.constant(at)}) (align_mul=16, align_offset=0)", size="32x4")
            for at in (0, 16)
        )
        self.uniform = self._argument("scalar", 2)
        self._offset = self.emit("ishl", self._argument("vector", 7), self.constant(2))

    def emit(self, operation: str, *sources: str, size: str = "32") -> str:
        self.count += 1
        self.lines.append(f"{size} %{self.count} = {operation} {', '.join(sources)}")
        return f"%{self.count}"

    def constant(self, bits: int) -> str:
        return self.emit(f"load_const ({bits:#010x})")

    def load(self) -> str:
        return self.emit(f"@load_ssbo ({self._source}, {self._address()}) (access=readonly|reorderable, align_mul=4)")

    def load_uniform(self) -> str:
        indices = "access=readonly|reorderable|smem-amd, align_mul=4"
        return self.emit(f"@load_ssbo ({self._source}, {self.constant(256 * self.count)}) ({indices})")

    def store(self, value: str) -> None:
        self.lines.append(f"@store_ssbo ({value}, {self._result}, {self._address()}) (wrmask=x, align_mul=4)")
        self.count += 1

    def choose(self, condition: str, then: Callable[[], str], otherwise: str) -> str:
        """The value of `then` where the condition holds."""
        with self._region(f"if {condition} {{"):
            value, first = then(), self.block
            self._start_block("} else {")
            second = self.block
        return self.emit(f"phi b{first}: {value}, b{second}: {otherwise}")

    def repeat(self, start: str, step: Callable[[str], str]) -> str:
        return self.repeat_all([start], lambda values: [step(*values)])[0]

    def repeat_all(self, starts: list[str], step: Callable[[list[str]], list[str]]) -> list[str]:
        """Applies `step` until the first value is below a uniform one."""
        before = self.block
        with self._region("loop {"):
            phi_line, values = len(self.lines), [self.emit("phi") for _ in starts]
            with self._region(f"if {self.emit('ult', values[0], self.uniform, size='1')} {{"):
                self.lines.append("break")
                exit_block = self.block
                self._start_block("} else {")
            for line, (start, following) in enumerate(zip(starts, step(values), strict=True), phi_line):
                self.lines[line] += f"b{before}: {start}, b{self.block}: {following}"
        return [self.emit(f"phi b{exit_block}: {value}") for value in values]

    def text(self) -> str:
        return "\n".join([*self.lines, "}", ""])

    def _argument(self, kind: str, base: int) -> str:
        return self.emit(f"@load_{kind}_arg_amd (base={base}, arg_upper_bound_u32_amd=0)")

    def _address(self) -> str:
        return self.emit("iadd", self._offset, self.constant(256 * self.count))

    @contextmanager
    def _region(self, opening: str) -> Iterator[None]:
        self._start_block(opening)
        yield
        self._start_block("}")

    def _start_block(self, after: str) -> None:
        self.block += 1
        self.lines += [after, f"block b{self.block}:"]


def mixed(size: int) -> Writer:
    """Like an unrolled kernel: loads, integer and float arithmetic, ifs, loops and stores. Every value is used."""
    writer, rng = Writer(), random.Random(0)
    live = [writer.load() for _ in range(_LIVE_VALUES)]

    def arithmetic(value: str) -> str:
        opcodes = rng.choice((_INTEGER_OPCODES, _FLOAT_OPCODES))
        for _ in range(4):
            is_constant = opcodes is _INTEGER_OPCODES and rng.random() < 0.3
            other = writer.constant(rng.randrange(1, 9)) if is_constant else rng.choice([*live, writer.uniform])
            value = writer.emit(rng.choice(opcodes), value, other)
        return value

    while writer.count < size:
        index, kind = rng.randrange(_LIVE_VALUES), rng.random()
        value = live[index]
        if kind < 0.2:
            writer.store(value)
            live[index] = writer.load()
        elif kind < 0.28:
            condition = writer.emit("ult", value, live[index - 1], size="1")
            live[index] = writer.choose(condition, lambda value=value: arithmetic(value), value)
        elif kind < 0.3:
            live[index] = writer.repeat(value, arithmetic)
        else:
            live[index] = arithmetic(value)
    for value in live:
        writer.store(value)
    return writer


def chain(opcode: str, size: int) -> Writer:
    """One long sum or product of loaded values, a uniform one and constants: the worst case for reassociation."""
    writer = Writer()
    value = writer.load()
    while writer.count < size:
        loaded = writer.load()
        constant = writer.constant(writer.count | 1 | 0x3F800000 * opcode.startswith("f"))
        for term in (loaded, constant, writer.uniform, loaded):
            value = writer.emit(opcode, value, term)
    writer.store(value)
    return writer


def crowded(count: int, *, uniform: bool = False) -> Writer:
    """More values than registers, live round a loop. Each meets a multiply-add, which wants it in a register pair."""
    writer = Writer()

    def step(values: list[str]) -> list[str]:
        pairs = zip(values, [*values[1:], values[0]], strict=True)
        return [writer.emit("iadd", writer.emit("imul", value, writer.uniform), other) for value, other in pairs]

    values = writer.repeat_all([writer.load_uniform() if uniform else writer.load() for _ in range(count)], step)
    total = writer.load()
    for value in values:
        total = writer.emit("iadd", writer.emit("imul", total, writer.uniform), value)
    writer.store(total)
    return writer


def nested(depth: int) -> Writer:
    """Divergent ifs inside one another, with a loop at every fourth level."""
    writer = Writer()

    def level(value: str, left: int) -> str:
        value = writer.emit("ixor", writer.emit("imul", value, writer.uniform), writer.load())
        if not left:
            return value
        if left % 4 == 0:
            return writer.repeat(value, lambda inner: level(inner, left - 1))
        return writer.choose(writer.emit("ult", value, writer.load(), size="1"), lambda: level(value, left - 1), value)

    writer.store(level(writer.load(), depth))
    return writer
