"""Byte-addressed memory that the lanes of a wave read and write together.

Every byte has a poison byte beside it, whose set bits are undefined. Callers pass only the lanes that take part.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..lang.lane_integers import Lanes
from .errors import Fault

Bytes = NDArray[np.uint8]
Indices = NDArray[np.intp]
OnLoad = Callable[[Lanes, int], None]  # is told the addresses, and the length in bytes

PAGE_SIZE = 1024
ADDRESS_MASK = (1 << 48) - 1  # the bits above repeat the highest of these
_STEPS = np.arange(PAGE_SIZE)
_ADDRESS_BITS, _PAGE_BITS = np.array(ADDRESS_MASK), np.array(10)  # numpy is quickest with arrays of no dimensions
_FORMATS = {1: "u1", 2: "<u2", 4: "<u4", 8: "<u8"}


class Origin(NamedTuple):
    """Who stores."""

    site: int  # a line of the NIR, or a byte offset in the code
    workgroup: tuple[int, int, int]
    wave: int
    lanes: Indices  # one for each address


class Store(NamedTuple):
    origin: Origin
    addresses: Lanes
    data: Bytes  # a row for each address
    poison: Bytes | int

    @property
    def length(self) -> int:
        return int(self.data.shape[1])

    @property
    def byte_addresses(self) -> Lanes:
        addresses: Lanes = np.add.outer(self.addresses, np.arange(self.length, dtype=np.uint64))
        return addresses


class Page(NamedTuple):
    data: Bytes | int
    poison: Bytes | int = 0


UNDEFINED = Page(0, 0xFF)


class Memory(ABC):
    _data: Bytes
    _poison: Bytes
    stores: list[Store] | None = None  # set it to a list to log each store that names its origin
    on_load: OnLoad | None = None
    writable: range | None = None  # if set, a store that names its origin and goes elsewhere is only logged

    @abstractmethod
    def _locate(self, addresses: Lanes, length: int, *, writing: bool) -> Indices:
        """Where in the arrays the `length` bytes at each address are; a row for each address."""

    def load(self, addresses: Lanes, size: int, count: int = 1) -> tuple[Lanes, Lanes]:
        """`count` elements of `size` bytes at each address. Values and poison have a row for each element."""
        data, poison = self.load_bytes(addresses, size * count)
        return to_elements(data, size), to_elements(poison, size)

    def load_bytes(self, addresses: Lanes, length: int) -> tuple[Bytes, Bytes]:
        """Values and poison have a row for each address."""
        if self.on_load:
            self.on_load(addresses, length)
        at = self._locate(addresses, length, writing=False)
        return self._data.take(at), self._poison.take(at)

    def store(
        self, addresses: Lanes, size: int, values: Lanes, poison: Lanes | None = None, origin: Origin | None = None
    ) -> None:
        """`values` has a row for each element, or is a single row. Where lanes collide, the highest wins."""
        data, marks = to_bytes(values, size), 0 if poison is None else to_bytes(poison, size)
        if (
            self.writable is None
            or not origin
            or (len(addresses) and int(addresses[0]) & ADDRESS_MASK in self.writable)
        ):
            at = self._locate(addresses, data.shape[1], writing=True)
            self._data[at], self._poison[at] = data, marks
        if origin and self.stores is not None and len(addresses):
            self.stores.append(Store(origin, addresses & np.uint64(ADDRESS_MASK), data, marks))


class GlobalMemory(Memory):
    """A sparse address space. A page that nothing was put in comes from `background`, if that has one."""

    def __init__(self, background: Callable[[int], Page | None]) -> None:
        self._background = background
        self._starts: dict[int, int] = {}  # of each page in the arrays
        self._data = np.zeros(64 * PAGE_SIZE, np.uint8)
        self._poison = np.zeros_like(self._data)

    def put(self, address: int, content: bytes) -> None:
        """What else is in its pages stays as it was, or is undefined."""
        address &= ADDRESS_MASK
        for page in range(address // PAGE_SIZE, -(-(address + len(content)) // PAGE_SIZE)):
            if page not in self._starts:
                self._fill(page, self._background(page * PAGE_SIZE) or UNDEFINED)
            skipped = max(address - page * PAGE_SIZE, 0)
            part = content[page * PAGE_SIZE + skipped - address : (page + 1) * PAGE_SIZE - address]
            place = slice(self._starts[page] + skipped, self._starts[page] + skipped + len(part))
            self._data[place], self._poison[place] = np.frombuffer(part, np.uint8), 0

    def get(self, address: int, length: int) -> bytes:
        first = (address & ADDRESS_MASK) // PAGE_SIZE
        starts = [self._start(page) for page in range(first, first + -(-length // PAGE_SIZE))]
        return b"".join(self._data[start : start + PAGE_SIZE].tobytes() for start in starts)[:length]

    def define(self, addresses: Lanes, length: int) -> None:
        """Takes the poison off the `length` bytes at each address."""
        at = self._locate(addresses, length, writing=True)
        self._poison[at] = 0

    def reset(self, addresses: range) -> None:
        """Gives the pages in use in this range their background again."""
        for page in self._starts:
            if page * PAGE_SIZE in addresses:
                self._fill(page, self._fresh(page))

    def _locate(self, addresses: Lanes, length: int, *, writing: bool) -> Indices:
        flat = addresses.astype(np.intp) & _ADDRESS_BITS
        pages = (flat >> _PAGE_BITS).tolist()
        if length > 1 and pages != (flat + _STEPS[length - 1, ...] >> _PAGE_BITS).tolist():
            each_byte = addresses[:, None] + _STEPS[:length].astype(np.uint64)
            return self._locate(each_byte.ravel(), 1, writing=writing).reshape(-1, length)
        moves = {page: self._start(page) - page * PAGE_SIZE for page in dict.fromkeys(pages)}
        flat += moves[pages[0]] if len(moves) == 1 else np.fromiter(map(moves.__getitem__, pages), np.intp, len(pages))
        located: Indices = flat[:, None] + _STEPS[:length]
        return located

    def _start(self, page: int) -> int:
        if page not in self._starts:
            self._fill(page, self._fresh(page))
        return self._starts[page]

    def _fresh(self, page: int) -> Page:
        content = self._background(page * PAGE_SIZE)
        if content is None:
            raise Fault(f"there is no memory near {page * PAGE_SIZE:#x}")
        return content

    def _fill(self, page: int, content: Page) -> None:
        start = self._starts.setdefault(page, len(self._starts) * PAGE_SIZE)
        if start == len(self._data):
            self._data, self._poison = (np.concatenate([each, each]) for each in (self._data, self._poison))
        self._data[start : start + PAGE_SIZE] = content.data
        self._poison[start : start + PAGE_SIZE] = content.poison


class LocalMemory(Memory):
    """The LDS of a workgroup. Beyond its size, loads give zero and stores are dropped.

    `spare` undefined bytes come first: those that it gets by rounding up.
    """

    def __init__(self, size: int, content: bytes | None = None, spare: int = 0) -> None:
        self.size = size + spare
        # Two more bytes: the zero that loads out of range read, and where stores out of range land.
        self._data = np.zeros(self.size + 2, np.uint8)
        self._poison = np.zeros_like(self._data)
        self._poison[0 if content is None else size : self.size] = 0xFF
        if content is not None:
            self._data[:size] = np.resize(np.frombuffer(content, np.uint8), size)

    def _locate(self, addresses: Lanes, length: int, *, writing: bool) -> Indices:
        at = addresses.astype(np.intp)[:, None] + _STEPS[:length] & 0xFFFFFFFF
        return np.where(at < self.size, at, self.size + writing)


def require_canonical(addresses: Lanes) -> None:
    """Pointers have 48 bits, sign-extended. No memory is mapped in the hole between the two halves."""
    if len(stray := addresses[addresses + np.uint64(1 << 47) > ADDRESS_MASK]):
        raise Fault(f"there is no memory near {stray[0]:#x}")


def in_lane_order(addresses: Lanes) -> Iterator[Indices]:
    """Splits the lanes of an atomic into rounds with no address twice, so that each address sees lane order."""
    rounds: defaultdict[int, list[int]] = defaultdict(list)
    seen: Counter[int] = Counter()
    for lane, address in enumerate(addresses.tolist()):
        rounds[seen[address]].append(lane)
        seen[address] += 1
    return (np.array(lanes) for lanes in rounds.values())


def to_elements(data: Bytes, size: int) -> Lanes:
    return data.view(_FORMATS[size]).T.astype(np.uint64, order="C")


def to_bytes(values: Lanes, size: int) -> Bytes:
    return np.atleast_2d(values).T.astype(_FORMATS[size], order="C").view(np.uint8)
