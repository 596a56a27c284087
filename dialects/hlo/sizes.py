"""Arithmetic on sizes that may only be known at run time.

`SizeAnalysis` tells which are equal. That is how a residual add with a dynamic batch gets by
without a broadcast. Only ops that XLA can evaluate when it fixes the shapes are emitted.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.analysis import sizes as analysis
from conv_opt.analysis.sizes import SizeAnalysis, Symbol, static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.geometry import Window, same_padding
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of, rank_of, scalar_in, shape_of, tensor_type, with_shape
from conv_opt.ir.walking import block_of
from conv_opt.rewrite.builder import Builder

MAX_SIZE = 2**31 - 1
"""StableHLO measures tensors in i32."""
MAX_STEP = 1 << 16
"""Adding a larger step to a size, to round a quotient up, might overflow."""


@dataclass(frozen=True)
class RuntimeSize:
    """An i32 scalar, whose ops are only inserted if it is used. `//` and `%` need it >= 0."""

    build: "SizeBuilder" = field(compare=False)
    symbol: Symbol

    @property
    def is_measured(self) -> bool:
        """Whether it is the size of some tensor, and so not negative."""
        return self.symbol.is_measured

    def shifted(self, offset: int) -> "RuntimeSize":
        return RuntimeSize(self.build, self.symbol.shifted(offset))

    def __add__(self, other: "Dim") -> "Dim":
        if isinstance(other, int):
            return self.shifted(other)
        return self.build.compute(hlo.AddOp, self, other)

    def __sub__(self, other: "Dim") -> "Dim":
        if isinstance(other, int):
            return self.shifted(-other)
        difference = self.symbol.offset - other.symbol.offset
        if other.shifted(difference) == self:
            return difference
        return self.build.compute(hlo.SubtractOp, self, other)

    def __rsub__(self, other: int) -> "Dim":
        return self.build.compute(hlo.SubtractOp, other, self)

    def __neg__(self) -> "Dim":
        return 0 - self

    def __mul__(self, other: "Dim") -> "Dim":
        if other in (0, 1):
            return self if other else 0
        return self.build.compute(hlo.MultiplyOp, self, other)

    def __floordiv__(self, other: "Dim") -> "Dim":
        return self if other == 1 else self.build.compute(hlo.DivideOp, self, other)

    def __rfloordiv__(self, other: int) -> "Dim":
        return self.build.compute(hlo.DivideOp, other, self)

    def __mod__(self, other: int) -> "Dim":
        return 0 if other == 1 else self.build.compute(hlo.RemainderOp, self, other)

    __radd__ = __add__
    __rmul__ = __mul__


Dim = int | RuntimeSize
Dims = tuple[Dim, ...]


def product(dims: Iterable[Dim]) -> Dim:
    dims = tuple(dims)
    total: Dim = prod(size for size in dims if isinstance(size, int))
    for size in dims:
        total = total if isinstance(size, int) else size * total
    return total


def quotient(dividends: Iterable[Dim], divisors: Iterable[Dim]) -> Dim:
    """One product over another, where it divides exactly. Common factors cancel."""
    above, below = list(dividends), list[Dim]()
    for size in divisors:
        if size != 0 and size in above:
            above.remove(size)
        else:
            below.append(size)
    factor, divisor = product(n for n in above if isinstance(n, int)), product(below)
    if divisor == 0:
        raise Declined("it divides a size by zero")
    if isinstance(factor, int) and isinstance(divisor, int) and factor % divisor == 0:
        return product([factor // divisor, *(n for n in above if not isinstance(n, int))])
    return product(above) // divisor


def ceil_quotient(size: Dim, step: int) -> Dim:
    """Of a size that is not negative."""
    if isinstance(size, int) or step <= MAX_STEP:
        return (size + (step - 1)) // step
    return size // step + size.build.minimum(size % step, 1)


def _fit(sizes: Iterable[Dim]) -> bool:
    return all(-MAX_SIZE - 1 <= size <= MAX_SIZE for size in sizes if isinstance(size, int))


def _require_fit(*sizes: Dim) -> None:
    if not _fit(sizes):
        raise Declined("its sizes do not fit in the 32 bits of StableHLO's dynamic shapes")


@lru_cache(maxsize=1024)
def _scalar(spelling: str, value: float, element: Attribute) -> Attribute:
    """The spelling keeps 0.0 and -0.0 apart."""
    return DenseAttr(Elements.from_values([value], (), element))


def _exceeds_i32(value: SSAValue) -> bool:
    scalar = scalar_in(value)
    return scalar is not None and scalar.bits - (scalar.kind == "int") > 31


def _symbolic(size: Dim) -> analysis.Dim:
    return size if isinstance(size, int) else size.symbol


def _is_exact(entry: analysis.Dim) -> bool:
    """Whether an element of an integer tensor is certain to fit in i32."""
    if isinstance(entry, int):
        return _fit([entry])
    return entry.is_axis or not _exceeds_i32(entry.source)


class SizeBuilder(Builder):
    """Builds constants and sizes, each only once. It may move on to later ops of its block."""

    def __init__(self, place: Operation | Block, sizes: SizeAnalysis | None = None) -> None:
        """The builders of nested blocks share `sizes`."""
        super().__init__(place, dialect="stablehlo")
        self.sizes = sizes or SizeAnalysis()

    def constant(self, elements: Elements) -> SSAValue:
        return self.shared(hlo.ConstantOp, value=DenseAttr(elements))

    def scalar(self, value: "float | RuntimeSize", element: Attribute = i32) -> SSAValue:
        if not isinstance(value, RuntimeSize):
            return self.shared(hlo.ConstantOp, value=_scalar(repr(value), value, element))
        symbol = value.symbol
        if symbol.is_axis:
            scalar = self.shared(hlo.GetDimensionSizeOp, symbol.source, dimension=symbol.index)
        else:
            scalar = self._element(symbol.source, symbol.index)
        if symbol.offset:
            scalar = self.shared(hlo.AddOp, scalar, self._size(symbol.offset))
        if element != i32:
            scalar = self.shared(hlo.ConvertOp, scalar, type=tensor_type((), element))
        if element in (i32, i64):
            self.sizes.declare_ints(scalar, [symbol])
        return scalar

    def count(self, dims: Iterable[Dim], element: Attribute) -> SSAValue:
        """The product of sizes, as a scalar. Unlike each of them, it may need 64 bits."""
        factors = [size for size in dims if size != 1]
        if element == i32 or len(factors) < 2 or is_static(static_part(factors)):
            return self.scalar(product(factors), element)
        total, *others = (self.scalar(size, i64) for size in factors)
        for other in others:
            total = self.shared(hlo.MultiplyOp, total, other)
        if element == i64:
            return total
        return self.shared(hlo.ConvertOp, total, type=tensor_type((), element))

    def _size(self, size: Dim) -> SSAValue:
        _require_fit(size)
        return self.scalar(size)

    def ints(
        self, values: Sequence[Dim], element: Attribute = i32, shape: Sequence[int] | None = None
    ) -> SSAValue:
        """A vector, unless `shape` says otherwise."""
        if shape is not None:
            return self.shared(
                hlo.ReshapeOp, self.ints(values, element), type=tensor_type(shape, element)
            )
        known = static_part(values)
        if element == i32 or not is_static(known):
            _require_fit(*values)
        if is_static(known):
            return self.constant(Elements.from_values(known, (len(known),), element))
        one = tensor_type((1,), i32)
        parts = [
            self.ints([n]) if isinstance(n, int)
            else self.shared(hlo.ReshapeOp, self._size(n), type=one)
            for n in values
        ]  # fmt: skip
        vector = self.shared(hlo.ConcatenateOp, *parts, dimension=0) if parts[1:] else parts[0]
        if element != i32:
            vector = self.shared(hlo.ConvertOp, vector, type=tensor_type((len(parts),), element))
        if element in (i32, i64):
            self.sizes.declare_ints(vector, list(map(_symbolic, values)))
        return vector

    def runtime_size(self, scalar: SSAValue) -> RuntimeSize:
        return RuntimeSize(self, Symbol(scalar, 0, is_axis=False))

    def _dim(self, size: analysis.Dim) -> Dim:
        return size if isinstance(size, int) else RuntimeSize(self, size)

    def dims(self, value: SSAValue) -> Dims:
        if is_static(shape := hlo.sizes_of(value)):
            return shape
        return tuple(map(self._dim, self.sizes.dims(value)))

    def declare(self, value: SSAValue, dims: Sequence[Dim | None]) -> SSAValue:
        """Notes the sizes that a new value has, or None where they must be measured. Returns it."""
        # A value from an enclosing block must not come to depend on sizes from this one.
        if not is_static(hlo.sizes_of(value)) and block_of(value) is self.block:
            symbols = [size.symbol if isinstance(size, RuntimeSize) else None for size in dims]
            self.sizes.declare_dims(value, symbols)
        return value

    def entries(self, value: SSAValue) -> Dims:
        """The elements of a small integer tensor that an op takes as sizes or bounds.

        Those that are only known at run time are clamped to i32, so no value may be computed from
        them unless the tensor `holds_sizes`.
        """
        if (ints := self.sizes.ints(value)) is None:
            raise Declined("the length of an operand that holds sizes is not known")
        return tuple(
            self._dim(entry)
            if isinstance(entry, int) or _is_exact(entry)
            else self.runtime_size(self._element(value, index))
            for index, entry in enumerate(ints)
        )

    def _element(self, value: SSAValue, index: int) -> SSAValue:
        """As an i32 scalar."""
        if shape_of(value) != ():
            flat = with_shape(value, (len(self.sizes.ints(value) or ()),))
            value = value if value.type == flat else self.shared(hlo.ReshapeOp, value, type=flat)
            bounds = {"start_indices": (index,), "limit_indices": (index + 1,), "strides": (1,)}
            value = self.shared(hlo.SliceOp, value, **bounds)
            value = self.shared(hlo.ReshapeOp, value, type=with_shape(value, ()))
        if element_of(value) == i32:
            return value
        return self.shared(hlo.ConvertOp, self._saturated(value), type=tensor_type((), i32))

    def _saturated(self, value: SSAValue) -> SSAValue:
        """A slice may end at the largest i64, which must not wrap around."""
        if not _exceeds_i32(value):
            return value
        element, scalar = element_of(value), scalar_in(value)
        value = self.shared(hlo.MinimumOp, value, self.scalar(MAX_SIZE, element))
        if scalar and scalar.kind == "int":
            value = self.shared(hlo.MaximumOp, value, self.scalar(-MAX_SIZE, element))
        return value

    def holds_sizes(self, value: SSAValue) -> bool:
        """Whether it is made of sizes, and its `entries` are exact."""
        ints = self.sizes.ints(value) or ()
        symbols = [entry for entry in ints if isinstance(entry, Symbol)]
        derived = any(symbol.is_axis or rank_of(symbol.source) == 0 for symbol in symbols)
        return derived and all(map(_is_exact, ints))

    def compute(self, op_class: type[TensorOp], *sizes: Dim) -> Dim:
        return self.runtime_size(self.shared(op_class, *map(self._size, sizes)))

    def maximum(self, a: Dim, b: Dim) -> Dim:
        if isinstance(a, int) and isinstance(b, int):
            return max(a, b)
        if b == 0 and isinstance(a, RuntimeSize) and a.is_measured:
            return a
        return self.compute(hlo.MaximumOp, a, b)

    def minimum(self, a: Dim, b: Dim) -> Dim:
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b)
        return a if a == b else self.compute(hlo.MinimumOp, a, b)

    def if_negative(self, size: Dim, then: Dim, otherwise: Dim) -> Dim:
        if isinstance(size, int):
            return then if size < 0 else otherwise
        return otherwise if size.is_measured else self.choose("LT", size, 0, then, otherwise)

    def choose(self, direction: str, a: Dim, b: Dim, then: Dim, otherwise: Dim) -> Dim:
        """`then` where `a` and `b` compare in this direction, such as "EQ"."""
        test = self.shared(hlo.CompareOp, *map(self._size, (a, b)), comparison_direction=direction)
        return self.runtime_size(
            self.shared(hlo.SelectOp, test, *map(self._size, (then, otherwise)))
        )

    def window_pads(self, window: Window, sizes: Sequence[Dim]) -> list[tuple[Dim, Dim]]:
        """`Window.pads`, also where SAME padding with a stride meets a dynamic size."""
        pads = list[tuple[Dim, Dim]](window.pads(tuple(n or 0 for n in static_part(sizes))))
        for axis, size in enumerate(sizes if window.padding == "SAME" else ()):
            extent, stride = window.extent(axis), window.strides[axis]
            if isinstance(size, RuntimeSize) and min(extent, stride) > 1:
                pads[axis] = same_padding(size, extent, stride, self.maximum)
        return pads
