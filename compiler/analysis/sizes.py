"""What is known of sizes: the shape of a tensor, and the elements of a small integer tensor.

Types don't tell whether one `?` equals another. Here each number that is only known at run time
is a `Symbol`, and equal symbols are equal numbers. Ops contribute through `SizeInterface`.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import cast

from xdsl.ir import Attribute, OpResult, SSAValue

from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.interfaces import SizeInterface
from conv_opt.ir.scalars import Scalar
from conv_opt.ir.shapes import ShapeError, Sizes, is_static
from conv_opt.ir.tensors import is_integer, scalar_in, shape_of

MAX_INTS = 1024
"""Larger integer tensors are data, not shapes or axes."""

_MAX_DEPTH = 32
"""How many ops a question is followed back. Asked in program order, it never gets that far."""

_INTS_PER_STEP = 16
"""A longer tensor is hardly a shape, and counts as several ops, so that a question stays cheap."""


@dataclass(frozen=True, slots=True)
class Symbol:
    """The size of an axis of `source` or else one of its elements, plus a constant."""

    source: SSAValue
    index: int
    is_axis: bool
    offset: int = 0

    @property
    def is_measured(self) -> bool:
        """Whether it is at least the size of some tensor, and so not negative."""
        return self.is_axis and self.offset >= 0

    def shifted(self, amount: int) -> "Symbol":
        return Symbol(self.source, self.index, self.is_axis, self.offset + amount)


Dim = int | Symbol
Dims = tuple[Dim, ...]
PartialDims = Sequence[Dim | None]
"""None is a number of which nothing is known."""


class SizeAnalysis:
    """Answers on demand, and remembers. It is out of date once a value that it saw changes."""

    def __init__(self, *, follows_tensors: bool = True) -> None:
        """Without `follows_tensors`, the size of a tensor is just what its type says."""
        self._follows_tensors = follows_tensors
        self._dims: dict[SSAValue, Dims] = {}
        self._ints: dict[SSAValue, Dims | None] = {}
        self._depth = 0

    def dims(self, value: SSAValue) -> Dims:
        """Raises ShapeError if the rank is not known."""
        if (shape := shape_of(value)) is None:
            raise ShapeError("has a tensor of unknown rank")
        if is_static(shape):
            return shape
        if value not in self._dims:
            self.declare_dims(value, self._inferred_dims(value, len(shape)))
        return self._dims[value]

    def ints(self, value: SSAValue) -> Dims | None:
        """None unless the value is a small integer tensor of a known number of elements."""
        if value not in self._ints:
            self._ints[value] = self._inferred_ints(value) if is_integer(value) else None
        return self._ints[value]

    def static_ints(self, value: SSAValue) -> tuple[int, ...] | None:
        ints = self.ints(value)
        numbers = None if ints is None else static_part(ints)
        return numbers if is_static(numbers) else None

    def declare_dims(self, value: SSAValue, dims: PartialDims) -> None:
        """For whoever has built the value, and so knows better."""
        self._dims[value] = tuple(
            _first_known(size, given, Symbol(value, axis, is_axis=True))
            for axis, (size, given) in enumerate(zip(shape_of(value) or (), dims, strict=True))
        )

    def declare_ints(self, value: SSAValue, ints: Sequence[Dim]) -> None:
        self._ints[value] = tuple(ints)

    def _inferred_dims(self, value: SSAValue, rank: int) -> PartialDims:
        op, dims = value.owner, None
        if self._follows_tensors and isinstance(op, SizeInterface):
            is_described = op.RESULTS_SHARE_DIMS or value is op.results[0]
            with suppress(ShapeError):
                dims = self._ask(op.infer_dims) if is_described else None
        return dims if dims is not None and len(dims) == rank else (None,) * rank

    def _inferred_ints(self, value: SSAValue) -> Dims | None:
        if elements := constant_of(value):
            return elements.values() if elements.count <= MAX_INTS else None
        ints, count = None, shapes.count(shape_of(value))
        if isinstance(op := value.owner, SizeInterface):
            question = partial(op.infer_ints, cast(OpResult, value).index)
            ints = self._ask(question, steps=1 + (count or 0) // _INTS_PER_STEP)
        if ints is None or len(ints) > MAX_INTS:
            if count is None or count > MAX_INTS:
                return None
            ints = (None,) * count
        return tuple(
            Symbol(value, i, is_axis=False) if n is None else n for i, n in enumerate(ints)
        )

    def _ask(
        self, question: Callable[["SizeAnalysis"], PartialDims | None], steps: int = 1
    ) -> PartialDims | None:
        if self._depth >= _MAX_DEPTH:
            return None
        self._depth += steps
        try:
            return question(self)
        finally:
            self._depth -= steps


def _first_known(*dims: Dim | None) -> Dim:
    return next(dim for dim in dims if dim is not None)


def static_part(dims: Iterable[object]) -> Sizes:
    return tuple([dim if isinstance(dim, int) else None for dim in dims])


def known_ints(value: SSAValue) -> Sizes | None:
    """The elements of a small integer tensor, through Shape, Pack, slices and arithmetic.

    An element that is only known at run time is None. So is the whole, if its length is.
    """
    ints = SizeAnalysis(follows_tensors=False).ints(value)
    return None if ints is None else static_part(ints)


def static_ints(value: SSAValue) -> tuple[int, ...] | None:
    """`known_ints`, if every element is known."""
    return SizeAnalysis(follows_tensors=False).static_ints(value)


def static_int(value: SSAValue) -> int | None:
    ints = static_ints(value)
    return ints[0] if ints and len(ints) == 1 else None


def converted(ints: PartialDims | None, type: Attribute) -> PartialDims | None:
    """Integers as a tensor of this type would hold them."""
    if ints is None or (scalar := scalar_in(type)) is None or not scalar.is_integer:
        return None

    def convert(n: Dim | None) -> Dim | None:
        if isinstance(n, int):
            return scalar.unpack(scalar.pack(n))[0]
        return n if n is not None and _fits(n, scalar) else None

    return tuple(map(convert, ints))


def _fits(symbol: Symbol, target: Scalar) -> bool:
    """The size of an axis is taken to fit in i32."""
    if target.kind != "int":
        return False
    if symbol.is_axis:
        return target.bits >= 32
    source = scalar_in(symbol.source)
    return (
        not symbol.offset
        and source is not None
        and source.kind == "int"
        and source.bits <= target.bits
    )


def combined(
    function: Callable[[int, int], int], left: Dims, right: Dims, type: Attribute
) -> PartialDims | None:
    """Element-wise arithmetic in this type. An operand with one element is broadcast."""
    if (scalar := scalar_in(type)) is None:
        return None

    def combine(a: Dim, b: Dim) -> Dim | None:
        if isinstance(a, int) and isinstance(b, int):
            with suppress(ZeroDivisionError):
                return scalar.unpack(scalar.pack(function(a, b)))[0]
        # In narrower or unsigned types, a size plus a constant soon wraps around.
        return _shifted(function, a, b) if scalar.kind == "int" and scalar.bits >= 32 else None

    count = max(len(left), len(right))
    left, right = (side * count if len(side) == 1 else side for side in (left, right))
    return tuple(map(combine, left, right))


_MAX_OFFSET = 1 << 16
"""Adding this much is taken not to wrap around."""


def _shifted(function: Callable[[int, int], int], a: Dim, b: Dim) -> Symbol | None:
    if function is operator.add and isinstance(a, int):
        a, b = b, a
    if function not in (operator.add, operator.sub) or isinstance(a, int) or isinstance(b, Symbol):
        return None
    total = a.shifted(function(0, b))
    return total if abs(total.offset) <= _MAX_OFFSET else None


def reshaped_dims(source: Dims, target: PartialDims) -> PartialDims:
    """Fills in one unknown size of a reshape's result, if it can only be one of the operand's."""
    rest = list(source)
    for symbol in (dim for dim in target if isinstance(dim, Symbol)):
        if symbol not in rest:
            return target
        rest.remove(symbol)
    symbols = [dim for dim in rest if isinstance(dim, Symbol)]
    before, after = (prod(n for n in dims if isinstance(n, int)) for dims in (source, target))
    if len(symbols) != 1 or target.count(None) != 1 or not before or before != after:
        return target
    return [symbols[0] if dim is None else dim for dim in target]


def measured_dims(entries: Dims | None, rank: int) -> PartialDims:
    """The entries of a shape operand that are certain to be sizes, and None for the others."""
    if entries is None or len(entries) != rank:
        return (None,) * rank
    return [entry if _is_size(entry) else None for entry in entries]


def _is_size(entry: Dim) -> bool:
    return entry >= 0 if isinstance(entry, int) else entry.is_measured
