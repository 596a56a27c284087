"""Arithmetic on sizes that may only be known at run time.

`SizeAnalysis` tells which are equal. That is how a residual add with a dynamic batch gets by
without a broadcast.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.analysis import sizes as analysis
from conv_opt.analysis.sizes import SizeAnalysis, Symbol, static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.geometry import Window, same_padding
from conv_opt.ir.op import TensorOp
from conv_opt.ir.scalars import scalar_of
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import (
    element_of,
    rank_of,
    scalar_in,
    shape_of,
    tensor_type,
    with_element,
)
from conv_opt.ir.walking import block_of
from conv_opt.rewrite.builder import Builder

MAX_SIZE = 2**31 - 1
"""Tensors are measured in i32."""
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
        return self.build.compute(tf.AddV2Op, self, other)

    def __sub__(self, other: "Dim") -> "Dim":
        if isinstance(other, int):
            return self.shifted(-other)
        difference = self.symbol.offset - other.symbol.offset
        if other.shifted(difference) == self:
            return difference
        return self.build.compute(tf.SubOp, self, other)

    def __rsub__(self, other: int) -> "Dim":
        return self.build.compute(tf.SubOp, other, self)

    def __neg__(self) -> "Dim":
        return 0 - self

    def __mul__(self, other: "Dim") -> "Dim":
        if other in (0, 1):
            return self if other else 0
        return self.build.compute(tf.MulOp, self, other)

    def __floordiv__(self, other: "Dim") -> "Dim":
        return self if other == 1 else self.build.compute(tf.FloorDivOp, self, other)

    def __rfloordiv__(self, other: int) -> "Dim":
        return self.build.compute(tf.FloorDivOp, other, self)

    def __mod__(self, other: int) -> "Dim":
        return 0 if other == 1 else self.build.compute(tf.FloorModOp, self, other)

    __radd__ = __add__
    __rmul__ = __mul__


Dim = int | RuntimeSize
Dims = tuple[Dim, ...]

Amounts = Sequence[tuple[Dim, Dim]]
"""Of padding, before and after each axis."""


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


def require_fit(*sizes: Dim) -> None:
    if not _fit(sizes):
        raise Declined("its sizes do not fit in the 32 bits of dynamic shapes")


@lru_cache(maxsize=1024)
def _scalar(spelling: str, value: float, element: Attribute) -> Attribute:
    """The spelling keeps 0.0 and -0.0 apart."""
    if (scalar := scalar_of(element)) is None:
        raise Declined(f"has elements of type {element}, which are no plain numbers")
    if scalar.kind == "complex":
        raw = scalar.part.pack(value) + scalar.part.pack(0)
        return DenseAttr(Elements(tensor_type((), element), raw))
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

    DIALECT: ClassVar[str] = "tf"
    CONSTANT: ClassVar[type[TensorOp]] = tf.ConstOp

    def __init__(self, place: Operation | Block, sizes: SizeAnalysis | None = None) -> None:
        """Without `sizes`, it measures the tensors that it is given, and so refers to no other."""
        super().__init__(place, dialect=self.DIALECT)
        self.sizes = sizes or SizeAnalysis(follows_tensors=False)

    @classmethod
    def beside(cls, build: Builder, sizes: SizeAnalysis | None = None) -> Self:
        """Inserts where the other builder does. Either knows what both have inserted."""
        new = cls(build.place, sizes)
        new.continue_from(build)
        return new

    # The ops that differ between dialects

    def _on_scalars(self, op_class: type[TensorOp], *scalars: SSAValue) -> SSAValue:
        return self.shared(op_class, *scalars)

    def _converted(self, x: SSAValue, element: Attribute) -> SSAValue:
        return self.shared(tf.CastOp, x, type=with_element(x, element))

    def _measured(self, x: SSAValue, axis: int) -> SSAValue:
        return self._picked(self.shared(tf.ShapeOp, x), axis)

    def _picked(self, vector: SSAValue, index: int) -> SSAValue:
        if rank_of(vector) != 1:
            vector = self.shared(tf.ReshapeOp, vector, self.ints([-1]))
        bounds = map(self.ints, ([index], [index + 1], [1]))
        return self.shared(tf.StridedSliceOp, vector, *bounds, **tf.slice_masks(shrink_axis_mask=1))

    def _packed(self, sizes: Sequence[Dim], shape: Sequence[int]) -> SSAValue:
        vector = self.shared(tf.PackOp, *map(self._size, sizes))
        return vector if len(shape) == 1 else self.shared(tf.ReshapeOp, vector, self.ints(shape))

    def shape(self, x: SSAValue, element: Attribute = i32) -> SSAValue:
        if is_static(shape := shape_of(x)):
            return self.ints(shape, element)
        return self.shared(tf.ShapeOp, x, type=tensor_type((rank_of(x),), element))

    # From sizes to values

    def constant(self, elements: Elements) -> SSAValue:
        return self.shared(self.CONSTANT, value=DenseAttr(elements))

    def scalar(self, value: "float | RuntimeSize", element: Attribute = i32) -> SSAValue:
        if not isinstance(value, RuntimeSize):
            return self.shared(self.CONSTANT, value=_scalar(repr(value), value, element))
        symbol = value.symbol
        scalar = (self._measured if symbol.is_axis else self._element)(symbol.source, symbol.index)
        if symbol.offset:
            scalar = self._on_scalars(tf.AddV2Op, scalar, self._size(symbol.offset))
        if element != i32:
            scalar = self._converted(scalar, element)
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
            total = self._on_scalars(tf.MulOp, total, other)
        return total if element == i64 else self._converted(total, element)

    def _size(self, size: Dim) -> SSAValue:
        require_fit(size)
        return self.scalar(size)

    def ints(
        self, values: Sequence[Dim], element: Attribute = i32, shape: Sequence[int] | None = None
    ) -> SSAValue:
        """A vector, unless `shape` says otherwise."""
        if is_static(known := static_part(values)):
            return super().ints(known, element, shape)
        vector = self._packed(values, (len(values),) if shape is None else shape)
        if element != i32:
            vector = self._converted(vector, element)
        if element in (i32, i64):
            self.sizes.declare_ints(vector, list(map(_symbolic, values)))
        return vector

    # From values to sizes

    def runtime_size(self, scalar: SSAValue) -> RuntimeSize:
        return RuntimeSize(self, Symbol(scalar, 0, is_axis=False))

    def _dim(self, size: analysis.Dim) -> Dim:
        return size if isinstance(size, int) else RuntimeSize(self, size)

    def dims(self, value: SSAValue) -> Dims:
        if is_static(shape := shape_of(value)):
            return shape
        return tuple(map(self._dim, self.sizes.dims(value)))

    def declare(self, value: SSAValue, dims: Sequence[Dim | None]) -> SSAValue:
        """Notes the sizes that a new value has, or None where they must be measured. Returns it."""
        # A value from an enclosing block must not come to depend on sizes from this one.
        if None in (shape_of(value) or ()) and block_of(value) is self.block:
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
        value = value if shape_of(value) == () else self._picked(value, index)
        return value if element_of(value) == i32 else self._converted(self._saturated(value), i32)

    def _saturated(self, value: SSAValue) -> SSAValue:
        """A slice may end at the largest i64, which must not wrap around."""
        if not _exceeds_i32(value):
            return value
        element, scalar = element_of(value), scalar_in(value)
        value = self._on_scalars(tf.MinimumOp, value, self.scalar(MAX_SIZE, element))
        if scalar and scalar.kind == "int":
            value = self._on_scalars(tf.MaximumOp, value, self.scalar(-MAX_SIZE, element))
        return value

    def holds_sizes(self, value: SSAValue) -> bool:
        """Whether it is made of sizes, and its `entries` are exact."""
        ints = self.sizes.ints(value) or ()
        symbols = [entry for entry in ints if isinstance(entry, Symbol)]
        derived = any(symbol.is_axis or rank_of(symbol.source) == 0 for symbol in symbols)
        return derived and all(map(_is_exact, ints))

    # Arithmetic

    def compute(self, op_class: type[TensorOp], *sizes: Dim) -> Dim:
        return self.runtime_size(self._on_scalars(op_class, *map(self._size, sizes)))

    def maximum(self, a: Dim, b: Dim) -> Dim:
        if isinstance(a, int) and isinstance(b, int):
            return max(a, b)
        if b == 0 and isinstance(a, RuntimeSize) and a.is_measured:
            return a
        return self.compute(tf.MaximumOp, a, b)

    def minimum(self, a: Dim, b: Dim) -> Dim:
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b)
        if b == 0 and isinstance(a, RuntimeSize) and a.is_measured:
            return 0
        return a if a == b else self.compute(tf.MinimumOp, a, b)

    def if_negative(self, size: Dim, then: Dim, otherwise: Dim) -> Dim:
        if isinstance(size, int):
            return then if size < 0 else otherwise
        return otherwise if size.is_measured else self.choose(tf.LessOp, size, 0, then, otherwise)

    def choose(self, comparison: type[TensorOp], a: Dim, b: Dim, then: Dim, otherwise: Dim) -> Dim:
        """`then` where the comparison holds for `a` and `b`."""
        test = self._on_scalars(comparison, *map(self._size, (a, b)))
        chosen = self._on_scalars(tf.SelectV2Op, test, *map(self._size, (then, otherwise)))
        return self.runtime_size(chosen)

    def common_dims(self, *operands: Dims) -> Dims:
        """The shape that these broadcast to. A dynamic size may turn out to be 1."""
        common = list(max(operands, key=len))
        for dims in operands:
            for axis, size in enumerate(dims, len(common) - len(dims)):
                so_far = common[axis]
                if size in (1, so_far):
                    continue
                if so_far == 1 or isinstance(size, int):
                    shapes.broadcast(static_part([so_far]), static_part([size]))
                    common[axis] = size
                elif not isinstance(so_far, int):
                    common[axis] = self.choose(tf.EqualOp, so_far, 1, size, so_far)
        return tuple(common)

    def window_pads(self, window: Window, sizes: Sequence[Dim]) -> list[tuple[Dim, Dim]]:
        """`Window.pads`, also where SAME padding with a stride meets a dynamic size."""
        pads = list[tuple[Dim, Dim]](window.pads(tuple(n or 0 for n in static_part(sizes))))
        for axis, size in enumerate(sizes if window.padding == "SAME" else ()):
            extent, stride = window.extent(axis), window.strides[axis]
            if isinstance(size, RuntimeSize) and min(extent, stride) > 1:
                pads[axis] = same_padding(size, extent, stride, self.maximum)
        return pads
