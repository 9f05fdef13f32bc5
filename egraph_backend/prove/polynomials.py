"""Polynomials with integer coefficients, in numbered unknowns."""

from collections.abc import Callable, Iterable

from attrs import frozen

Monomial = tuple[int, ...]  # its unknowns, in order


@frozen(cache_hash=True)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...]  # in order, and none with a coefficient of 0

    @staticmethod
    def of(terms: Iterable[tuple[Monomial, int]]) -> "Polynomial":
        sums: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            sums[monomial] = sums.get(monomial, 0) + coefficient
        return Polynomial(tuple(sorted(term for term in sums.items() if term[1])))

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return Polynomial.of((*self.terms, *other.terms))

    def scaled(self, factor: int) -> "Polynomial":
        return self.mapped(lambda coefficient: coefficient * factor)

    def mapped(self, change: Callable[[int], int]) -> "Polynomial":
        return Polynomial.of((monomial, change(coefficient)) for monomial, coefficient in self.terms)

    def times(self, other: "Polynomial", is_bit: Callable[[int], bool]) -> "Polynomial":
        """An unknown that is 0 or 1 is its own square."""
        return Polynomial.of(
            (tuple(sorted((*left, *(each for each in right if each not in left or not is_bit(each))))), a * b)
            for left, a in self.terms
            for right, b in other.terms
        )
