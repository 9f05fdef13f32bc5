"""Integers as polynomials with bounds, with fresh unknowns for what is not a polynomial, such as a floor.

Identities of products cancel here, before a solver sees them. Everything is written as SMT-LIB text.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product

from attrs import define, field, frozen

from .polynomials import Monomial, Polynomial

_MAX_TERMS = 600
_MAX_SCALED_TERMS = 40
_NAME = re.compile(r"\b[xmp]\d+\b")


@frozen
class IntTerm:
    polynomial: Polynomial
    low: int
    high: int

    def __add__(self, other: "IntTerm") -> "IntTerm":
        return IntTerm(self.polynomial + other.polynomial, self.low + other.low, self.high + other.high)

    def __sub__(self, other: "IntTerm") -> "IntTerm":
        return self + other * -1

    def __mul__(self, factor: int) -> "IntTerm":
        return IntTerm(self.polynomial.scaled(factor), *sorted((self.low * factor, self.high * factor)))


def fixed(value: int) -> IntTerm:
    return IntTerm(Polynomial.of([((), value)]), value, value)


def literal(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


@define
class IntegerTheory:
    """Unknown N is `xN`, a product of unknowns is `mN`, and a proposition is `pN`."""

    _bounds: list[tuple[int, int]] = field(factory=list)
    _facts: dict[str, list[str]] = field(factory=dict)  # needed only where the name is
    _monomials: dict[Monomial, str] = field(factory=dict)
    _propositions: dict[str, str] = field(factory=dict)
    _indicators: dict[str, IntTerm] = field(factory=dict)
    _floors: dict[tuple[Polynomial, int], IntTerm] = field(factory=dict)
    _compared: dict[Polynomial, None] = field(factory=dict)  # those that some formula compares with 0
    _floored: dict[Monomial, tuple[Polynomial, int]] = field(factory=dict)

    def unknown(self, low: int, high: int) -> IntTerm:
        number = len(self._bounds)
        self._bounds.append((low, high))
        self._facts[f"x{number}"] = [f"(<= {literal(low)} x{number} {literal(high)})"]
        return IntTerm(Polynomial.of([((number,), 1)]), low, high)

    def define(self, unknown: IntTerm, *facts: str) -> IntTerm:
        self._facts[self.text(unknown)] += facts
        return unknown

    def proposition(self, formula: str) -> str:
        if formula not in self._propositions:
            name = self._propositions[formula] = f"p{len(self._propositions)}"
            self._facts[name] = [f"(= {name} {formula})"]
        return self._propositions[formula]

    def indicator(self, formula: str) -> IntTerm:
        if formula not in self._indicators:
            bit = self.unknown(0, 1)
            self._indicators[formula] = self.define(bit, f"(= (= {self.text(bit)} 1) {formula})")
        return self._indicators[formula]

    def within(self, number: IntTerm, low: int, high: int) -> IntTerm:
        """The same number, for a caller who knows that it lies in this range."""
        own = self._bounded(number.polynomial)
        return IntTerm(number.polynomial, max(low, number.low, own.low), min(high, number.high, own.high))

    def product(self, a: IntTerm, b: IntTerm) -> IntTerm:
        if len(a.polynomial.terms) * len(b.polynomial.terms) > _MAX_TERMS:
            a, b = self._named(a), self._named(b)
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return IntTerm(a.polynomial.times(b.polynomial, self._is_bit), min(corners), max(corners))

    def floor(self, number: IntTerm, bits: int) -> IntTerm:
        """number / 2**bits, rounded down."""
        low, high = number.low >> bits, number.high >> bits
        if not bits or low == high:
            return fixed(low) if bits else number
        whole, rest = _divided(number.polynomial, bits)
        return self.within(self._bounded(whole) + self._floor_of_rest(self._bounded(rest), bits), low, high)

    def modulo(self, number: IntTerm, bits: int) -> IntTerm:
        return self.within(number - self.floor(number, bits) * (1 << bits), 0, (1 << bits) - 1)

    def _floor_of_rest(self, number: IntTerm, bits: int) -> IntTerm:
        polynomial, low, high = number.polynomial, number.low >> bits, number.high >> bits
        if low == high:
            return fixed(low)
        if common := min((coefficient & -coefficient).bit_length() - 1 for _, coefficient in polynomial.terms):
            return self.floor(self._bounded(polynomial.mapped(lambda each: each >> common)), bits - common)
        for monomial, coefficient in reversed(polynomial.terms):
            if coefficient == 1 and monomial in self._floored:  # a floor of a floor is one floor
                inner, shift = self._floored[monomial]
                others = polynomial + Polynomial.of([(monomial, -1)])
                return self.floor(self._bounded(inner + others.scaled(1 << shift)), bits + shift)
        if (polynomial, bits) not in self._floors:
            quotient = self._floors[polynomial, bits] = self.unknown(low, high)
            self._floored[quotient.polynomial.terms[0][0]] = polynomial, bits
            rest = number - quotient * (1 << bits)
            self.define(quotient, self.at_most(fixed(0), rest), self.at_most(rest, fixed((1 << bits) - 1)))
        return self._floors[polynomial, bits]

    def _named(self, number: IntTerm) -> IntTerm:
        name = self.unknown(number.low, number.high)
        return self.define(name, f"(= {self.text(name)} {self.text(number)})")

    def _is_bit(self, unknown: int) -> bool:
        return self._bounds[unknown] == (0, 1)

    def _bounded(self, polynomial: Polynomial) -> IntTerm:
        ranges = [sorted(factor * end for end in self._range(monomial)) for monomial, factor in polynomial.terms]
        return IntTerm(polynomial, sum(low for low, _ in ranges), sum(high for _, high in ranges))

    def _range(self, monomial: Monomial) -> tuple[int, int]:
        low = high = 1
        for unknown in monomial:
            corners = [x * y for x in (low, high) for y in self._bounds[unknown]]
            low, high = min(corners), max(corners)
        return low, high

    def text(self, number: IntTerm) -> str:
        terms = [
            name if factor == 1 else f"(* {literal(factor)} {name})"
            for monomial, factor in number.polynomial.terms
            for name in [self._name(monomial)]
        ]
        return f"(+ {' '.join(terms)})" if len(terms) > 1 else terms[0] if terms else "0"

    def _name(self, monomial: Monomial) -> str:
        if len(monomial) < 2:
            return f"x{monomial[0]}" if monomial else "1"
        if monomial not in self._monomials:
            name = self._monomials[monomial] = f"m{len(self._monomials)}"
            self._facts[name] = list(self._linear_facts(monomial, name))
        return self._monomials[monomial]

    def _linear_facts(self, monomial: Monomial, name: str) -> Iterator[str]:
        low, high = self._range(monomial)
        yield f"(<= {literal(low)} {name} {literal(high)})"
        bits = [at for at, unknown in enumerate(monomial) if self._is_bit(unknown)]
        for at in bits[:1] or range(len(monomial)):
            factor, others = f"x{monomial[at]}", self._name((*monomial[:at], *monomial[at + 1 :]))
            for value, result in ((0, "0"), (1, others), (-1, f"(- {others})")):
                if self._bounds[monomial[at]][0] <= value:
                    yield f"(=> (= {factor} {literal(value)}) (= {name} {result}))"

    def compare(self, relation: str, a: IntTerm, b: IntTerm) -> str:
        difference = a - b
        difference = self.within(difference, difference.low, difference.high)
        if relation == "=" and not difference.low <= 0 <= difference.high:
            return "false"
        if relation == "<" and not difference.low < 0 <= difference.high:
            return "true" if difference.high < 0 else "false"
        self._compared[difference.polynomial] = None
        return f"({relation} {self.text(difference)} 0)"

    def at_most(self, a: IntTerm, b: IntTerm) -> str:
        self._compared[(a - b).polynomial] = None
        return f"(<= {self.text(a - b)} 0)"

    def multiplied(self, factors: Iterable[IntTerm]) -> Iterator[str]:
        """Each comparison so far, times each of these natural numbers: linear facts that say much about products."""
        for factor, polynomial in product(factors, list(self._compared)):
            scaled = polynomial.times(factor.polynomial, self._is_bit)
            if len(scaled.terms) <= _MAX_SCALED_TERMS:
                p, u, pu = (self.text(self._bounded(each)) for each in (polynomial, factor.polynomial, scaled))
                yield f"(and (=> (= {p} 0) (= {pu} 0)) (=> (> {p} 0) (>= {pu} {u})) (=> (< {p} 0) (<= {pu} (- {u}))))"

    def script(self, assertions: Iterable[str], linear: bool) -> str:
        """With `linear`, a product of unknowns is one more unknown, of which only linear facts are stated."""
        lines, declared = list(assertions), {}
        products = {
            name: monomial for monomial, name in self._monomials.items() if not any(map(self._is_bit, monomial))
        }
        for line in lines:  # it grows
            for name in _NAME.findall(line):
                if name not in declared:
                    declared[name] = f"(declare-const {name} {'Bool' if name[0] == 'p' else 'Int'})"
                    lines += self._facts[name]
                    if name in products and not linear:
                        lines.append(f"(= {name} (* {' '.join(f'x{unknown}' for unknown in products[name])}))")
        return "\n".join([*declared.values(), *(f"(assert {line})" for line in lines)])

    def evaluate(self, number: IntTerm, model: dict[str, int]) -> int:
        terms = number.polynomial.terms
        return sum(factor * math.prod(model.get(f"x{each}", 0) for each in monomial) for monomial, factor in terms)


def _divided(polynomial: Polynomial, bits: int) -> tuple[Polynomial, Polynomial]:
    """(whole, rest) with polynomial = whole * 2**bits + rest, and the smallest coefficients in the rest."""
    whole = polynomial.mapped(lambda coefficient: coefficient + (1 << bits - 1) - 1 >> bits)
    return whole, polynomial + whole.scaled(-1 << bits)
