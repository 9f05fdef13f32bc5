"""Parallel copies to parts of VGPRs: the order of the moves, and their cycles."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from ...machine.locations import Const, File, Reg, Source, vgpr
from .composing import Byte, compose, insert, run_of
from .move_emitter import MoveEmitter

VGPR_CYCLE_TEMP = "vgpr_cycle_temp"  # holds a value of a cycle, where parts of registers cannot be swapped
VGPR_SHIFT_TEMP = "vgpr_shift_temp"  # holds a source that no instruction can read where it is


def move_bytes(emitter: MoveEmitter, pairs: Sequence[tuple[Reg, Source]], spares: Mapping[str, int]) -> None:
    mover = _Mover(emitter, spares)
    for target, source in pairs:
        for at in range(target.size):
            piece = source.part(at, 1)
            assert isinstance(piece, Reg | Const)
            mover.want(target.start + at, piece)
    mover.run()


def _byte(address: int) -> Reg:
    return Reg(File.VGPR, address, 1)


class _Mover:
    def __init__(self, emitter: MoveEmitter, spares: Mapping[str, int]) -> None:
        self._emitter = emitter
        self._spares = {use: vgpr(number) for use, number in spares.items()}
        self._pending: dict[int, Byte] = {}  # by the target's address
        self._done: set[int] = set()

    def want(self, address: int, source: Byte) -> None:
        self._pending[address] = source
        if source == _byte(address):
            self._mark_done([address])

    def run(self) -> None:
        while self._pending:
            numbers = sorted({address // 4 for address in self._pending})
            # A register that no other is waiting to read may get all its bytes in one instruction.
            awaited = {
                at // 4 for address, source in self._pending.items() for at in _read(source) if at // 4 != address // 4
            }
            if not any(self._advance(number) for number in sorted(numbers, key=awaited.__contains__)):
                self._break_cycle()

    def _mark_done(self, addresses: Sequence[int]) -> None:
        self._done.update(addresses)
        for address in addresses:
            del self._pending[address]

    def _advance(self, number: int) -> bool:
        """Writes as many bytes of the register as one instruction can, or else one run of them."""
        steps = list(self._steps(number))
        for addresses, wanted in steps:
            if compose(self._emitter, vgpr(number), wanted):
                self._mark_done(addresses)
                return True
        for addresses, _ in steps:
            source = run_of([self._pending[address] for address in addresses])
            if source and addresses[-1] - addresses[0] + 1 == source.size:
                target = Reg(File.VGPR, addresses[0], source.size)
                insert(self._emitter, target, source, self._spares.get(VGPR_SHIFT_TEMP))
                self._mark_done(addresses)
                return True
        return False

    def _steps(self, number: int) -> Iterator[tuple[tuple[int, ...], list[Byte | None]]]:
        """The sets of bytes that can be written now, largest first, each with what the register must then hold."""
        register = range(4 * number, 4 * number + 4)
        own = [address for address in register if address in self._pending]
        readers = [(address, at) for address, source in self._pending.items() for at in _read(source) if at in register]
        for count in range(len(own), 0, -1):
            for addresses in combinations(own, count):
                kept = self._done.intersection(register) | {at for reader, at in readers if reader not in addresses}
                if kept.isdisjoint(addresses):
                    wanted = {at: _byte(at) for at in kept} | {at: self._pending[at] for at in addresses}
                    yield addresses, [wanted.get(at) for at in register]

    def _break_cycle(self) -> None:
        """Each target is read by exactly one move, so there are only cycles."""
        target, source = self._widest_move()
        addresses = range(target.start, target.start + target.size)
        if target.size < 4 and (cycle_temp := self._spares.get(VGPR_CYCLE_TEMP)):
            self._emitter.move(cycle_temp, vgpr(source.number))
            for at, address in enumerate(addresses):
                self._pending[address] = cycle_temp.part(source.byte + at, 1)
            return
        self._emitter.swap(target, source)
        self._mark_done(addresses)
        for address, read in list(self._pending.items()):
            if isinstance(read, Reg) and read.start in addresses:
                self.want(address, source.part(read.start - target.start, 1))

    def _widest_move(self) -> tuple[Reg, Reg]:
        for size in (4, 2, 1):
            for address in self._pending:
                source = run_of([self._pending.get(address + at) for at in range(size)])
                if isinstance(source, Reg) and (address | source.start) % size == 0:
                    return Reg(File.VGPR, address, size), source
        raise AssertionError("a cycle has a byte that comes from a register")


def _read(source: Byte) -> list[int]:
    return [source.start] if isinstance(source, Reg) and source.file is File.VGPR else []
