"""Functions of one positive number, in a normal form that can be compared.

An expression is a sum of terms, and a term is a coefficient times a product of factors. Two
expressions with the same form are the same function but for rounding. The converse does not hold:
like terms stay apart, since `x + 1e8 - 1e8` rounds `x`, and `1 + 1e-9` hides an epsilon.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from conv_opt.lazy import Array, np

_MAX_LENGTH = 32
"""Of a sum or a product. Repeated squaring would otherwise take exponential time."""


class NoNormalForm(Exception):
    pass


class Factor(NamedTuple):
    function: str
    arguments: tuple[Expression, ...]
    structure: int
    """A hash of all but the coefficients, by which factors and terms are ordered."""


class Term(NamedTuple):
    coefficient: Any
    """A number, or an array with one per channel."""
    factors: tuple[Factor, ...]

    @property
    def structure(self) -> int:
        return hash(tuple(factor.structure for factor in self.factors))


class Expression:
    def __init__(self, terms: Iterable[Term]) -> None:
        self.terms = tuple(sorted(terms, key=lambda term: term.structure))
        structures = tuple(term.structure for term in self.terms)
        sizes = [len(self.terms), *(len(term.factors) for term in self.terms)]
        if len(set(structures)) < len(structures) or max(sizes) > _MAX_LENGTH:
            raise NoNormalForm
        self.structure = hash(structures)

    @property
    def number(self) -> float | None:
        """Its value, if it is one constant for all channels."""
        if not self.terms:
            return 0.0
        (coefficient, factors), *others = self.terms
        return None if others or factors or np.ndim(coefficient) else float(coefficient)

    @property
    def slope(self) -> Any:
        """What it multiplies the variable by, or None if it does more than that."""
        if not self.terms:
            return 0.0
        (coefficient, factors), *others = self.terms
        is_linear = not others and [factor.function for factor in factors] == ["variable"]
        return coefficient if is_linear else None

    def __add__(self, other: Expression | float) -> Expression:
        other = _expression(other)
        a, b = self.slope, other.slope
        if a is not None and b is not None and np.all(abs(a) == abs(b)):
            return VARIABLE * constant(a + b)  # x + x and x - x do not round.
        if {term.structure for term in self.terms} & {term.structure for term in other.terms}:
            return apply("sum", self, other)
        return Expression((*self.terms, *other.terms))

    def __mul__(self, other: Expression | float) -> Expression:
        left, right = self, _expression(other)
        if not left.terms or not right.terms:
            factors = (factor for term in left.terms + right.terms for factor in term.factors)
            if any(factor.function != "variable" for factor in factors):
                raise NoNormalForm  # Zero times NaN is not zero.
        elif len(left.terms) > 1 and len(right.terms) > 1:
            left, right = apply("sum", left), apply("sum", right)  # Expanding makes like terms.
        return Expression(_product(a, b) for a in left.terms for b in right.terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Expression:
        return self * -1

    def __sub__(self, other: Expression | float) -> Expression:
        return self + -other

    def __rsub__(self, other: float) -> Expression:
        return -self + other

    def __truediv__(self, other: Expression | float) -> Expression:
        number = (other := _expression(other)).number
        return self * (1 / number if number else apply("reciprocal", other))

    def __rtruediv__(self, other: float) -> Expression:
        return constant(other) / self

    def __pow__(self, other: Expression | float) -> Expression:
        if (exponent := _expression(other).number) not in (2, 3):
            raise NoNormalForm
        return self * self if exponent == 2 else self * self * self

    def __abs__(self) -> Expression:
        return self.maximum(-self)

    def __lt__(self, other: Expression | float) -> Expression:
        return self._compare("less", other, lambda a, b: a < b)

    def __le__(self, other: Expression | float) -> Expression:
        return self._compare("less or equal", other, lambda a, b: a <= b)

    def __gt__(self, other: Expression | float) -> Expression:
        return _expression(other) < self

    def __ge__(self, other: Expression | float) -> Expression:
        return _expression(other) <= self

    def _compare(
        self, name: str, other: Expression | float, holds: Callable[[Any, Any], Any]
    ) -> Expression:
        """1 or 0 where the signs decide."""
        a, b = self.slope, (other := _expression(other)).slope
        if a is None or b is None:
            return apply(name, self, other)
        return constant(holds(a, b) * 1.0)

    def where(self, condition: Expression, otherwise: Expression | float) -> Expression:
        if (verdict := condition.number) is None:
            return apply("select", condition, self, _expression(otherwise))
        return self if verdict else _expression(otherwise)

    def exp(self) -> Expression:
        return apply("exp", self)

    def maximum(self, other: Expression | float) -> Expression:
        return self._extremum(_expression(other), larger=True)

    def minimum(self, other: Expression | float) -> Expression:
        return self._extremum(_expression(other), larger=False)

    def _extremum(self, other: Expression, larger: bool) -> Expression:
        if (a := self.slope) is not None and (b := other.slope) is not None:
            return VARIABLE * constant(np.maximum(a, b) if larger else np.minimum(a, b))
        for x, bound in ((self, other.number), (other, self.number)):
            if bound is not None and math.isfinite(bound):
                return x._clipped(bound, math.inf) if larger else x._clipped(-math.inf, bound)
        raise NoNormalForm

    def _clipped(self, low: float, high: float) -> Expression:
        """Clips in a row become one, and a bound that the sign rules out goes."""
        if (number := self.number) is not None:
            return constant(min(max(number, low), high))
        x = self
        match self.terms:
            case [Term(float(1), [Factor("clip", [x, *bounds])])]:
                low, high = (min(max(bound.number or 0.0, low), high) for bound in bounds)
            case _:
                pass
        if x.slope is not None and np.all(x.slope > 0) and low <= 0:
            low = -math.inf
        if x.slope is not None and np.all(x.slope < 0) and high >= 0:
            high = math.inf
        if (low, high) == (-math.inf, math.inf):
            return x
        return apply("clip", x, constant(low), constant(high))


def constant(value: float | Array) -> Expression:
    coefficient = value if np.ndim(value) else float(value)
    return Expression([Term(coefficient, ())] if np.any(value) else [])


def apply(function: str, *arguments: Expression) -> Expression:
    """A function of which nothing is known but its name."""
    structure = hash((function, *(argument.structure for argument in arguments)))
    return Expression([Term(1.0, (Factor(function, arguments, structure),))])


VARIABLE = apply("variable")


def _expression(value: Expression | float) -> Expression:
    return value if isinstance(value, Expression) else constant(value)


def _product(a: Term, b: Term) -> Term:
    factors = sorted((*a.factors, *b.factors), key=lambda factor: factor.structure)
    return Term(a.coefficient * b.coefficient, tuple(factors))


def matches(found: Expression, known: Expression, tolerance: float) -> bool:
    """`tolerance` is the relative error of a coefficient, such as 1/6, that a float cannot hold."""
    if found.structure != known.structure or len(found.terms) != len(known.terms):
        return False
    return all(
        _is_rounding_of(a.coefficient, b.coefficient, tolerance)
        and [f.function for f in a.factors] == [f.function for f in b.factors]
        and all(
            matches(x, y, tolerance)
            for f, g in zip(a.factors, b.factors, strict=True)
            for x, y in zip(f.arguments, g.arguments, strict=True)
        )
        for a, b in zip(found.terms, known.terms, strict=True)
    )


def _is_rounding_of(found: Any, known: float, tolerance: float) -> bool:
    if np.ndim(found):
        return bool(np.all(found == known))
    is_exact = math.isinf(known) or (2 * known).is_integer()
    return found == known if is_exact else abs(found - known) <= tolerance * abs(known)
