"""Values that lie side by side in memory, cut up anew: from what instructions move to NIR's components, or back."""

from .values import Values


class ByteString:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._owners: dict[int, tuple[int, int, int]] = {}  # byte -> (start, size, term)

    def put(self, start: int, size: int, term: int) -> None:
        """The low `size` bytes of a term."""
        self._owners |= dict.fromkeys(range(start, start + size), (start, size, term))

    def get(self, start: int, size: int) -> int:
        """A term of `size` bytes: 1, 2, 4 or 8."""
        values = self._values
        first, length, term = self._owners[start]
        if start + size <= first + length and (start - first) % size == 0:
            return self._part_of(term, start - first, size)
        if size == 4 and length == 1:
            return values.op("pack_32_4x8_split", *(self.get(start + byte, 1) for byte in range(4)))
        low, high = self.get(start, size // 2), self.get(start + size // 2, size // 2)
        if size > 2:
            return values.op("pack_64_2x32_split" if size == 8 else "pack_32_2x16_split", low, high)
        shifted = values.op("ishl", values.op("u2u32", high), values.constant(8))
        return values.op("u2u16", values.op("ior", values.op("u2u32", low), shifted))

    def words(self, start: int, size: int) -> list[int]:
        return [self.get(at, min(size, 4)) for at in range(start, start + size, 4)]

    def _part_of(self, term: int, offset: int, size: int) -> int:
        values, whole = self._values, self._values.graph.sizes[term] // 8
        if whole == size:
            return term
        if whole == 8:
            return self._part_of(values.words(term)[offset // 4], offset % 4, size)
        if size == 2:
            return values.op(f"unpack_32_2x16_split_{'y' if offset else 'x'}", term)
        return values.op("u2u8", values.op("ushr", term, values.constant(8 * offset)) if offset else term)
