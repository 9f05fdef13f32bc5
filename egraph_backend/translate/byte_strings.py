"""Values that lie side by side in memory, regrouped from the words of an access to NIR's components, or back."""

from .context import Context


class ByteString:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._owners: dict[int, tuple[int, int, int]] = {}  # byte -> (start, size, term)

    def put(self, start: int, size: int, term: int) -> None:
        """The low `size` bytes of a term."""
        self._owners |= dict.fromkeys(range(start, start + size), (start, size, term))

    def put_words(self, words: list[int]) -> None:
        for index, word in enumerate(words):
            self.put(4 * index, 4, word)

    def get(self, start: int, size: int) -> int:
        """A term of `size` bytes: 1, 2, 4 or 8."""
        ctx = self._ctx
        first, length, term = self._owners[start]
        if start + size <= first + length and (start - first) % size == 0:
            return self._part_of(term, start - first, size)
        if size == 4 and length == 1:
            return ctx.op("pack_32_4x8_split", *(self.get(start + byte, 1) for byte in range(4)))
        low, high = self.get(start, size // 2), self.get(start + size // 2, size // 2)
        if size > 2:
            return ctx.op("pack_64_2x32_split" if size == 8 else "pack_32_2x16_split", low, high)
        shifted = ctx.op("ishl", ctx.op("u2u32", high), ctx.constant(8))
        return ctx.op("u2u16", ctx.op("ior", ctx.op("u2u32", low), shifted))

    def words(self, start: int, size: int) -> list[int]:
        return [self.get(at, min(size, 4)) for at in range(start, start + size, 4)]

    def _part_of(self, term: int, offset: int, size: int) -> int:
        ctx, whole = self._ctx, self._ctx.graph.sizes[term] // 8
        if whole == size:
            return term
        if whole == 8:
            return self._part_of(ctx.words(term)[offset // 4], offset % 4, size)
        if size == 2:
            return ctx.op(f"unpack_32_2x16_split_{'y' if offset else 'x'}", term)
        return ctx.op("u2u8", ctx.op("ushr", term, ctx.constant(8 * offset)) if offset else term)
