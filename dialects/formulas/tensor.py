"""Tensors in formulas, written as in NumPy: `x * (1 - y)` inserts the ops."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from xdsl.dialects.builtin import f32, i1, i32
from xdsl.ir import Attribute, SSAValue

from conv_opt.analysis.sizes import static_ints, static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.composite.specs import dtype_name
from conv_opt.dialects.formulas.sizes import Amounts, Dim, Dims, RuntimeSize, product
from conv_opt.ir.geometry import Window
from conv_opt.ir.op import TensorOp
from conv_opt.ir.scalars import Scalar
from conv_opt.ir.shapes import Shape, ShapeError, is_static, normal_axis, require
from conv_opt.ir.tensors import element_of, is_integer, rank_of, scalar_in, shape_of
from conv_opt.lazy import Array

if TYPE_CHECKING:
    from conv_opt.dialects.formulas.builder import FormulaBuilder

Reduction = type[tf.ReductionOp]


class Tensor:
    """A value whose type is known, and whose elements are not. Its methods insert ops."""

    __array_ufunc__ = None  # So that NumPy leaves `array * tensor` to us.

    def __init__(self, build: FormulaBuilder, value: SSAValue) -> None:
        self.build = build
        self.value = value

    def __repr__(self) -> str:
        return f"Tensor({self.value.type})"

    # What is known of it

    @property
    def shape(self) -> Shape:
        return shape_of(self.value)

    @property
    def rank(self) -> int | None:
        return rank_of(self.value)

    @property
    def dims(self) -> Dims:
        """Its sizes, with which one can compute even if they are dynamic. They need a rank."""
        return self.build.dims(self.value)

    @property
    def axes(self) -> range:
        return range(len(self.dims))

    def axes_except(self, axes: Sequence[int]) -> list[int]:
        return [axis for axis in self.axes if axis not in axes]

    @property
    def element(self) -> Attribute:
        return element_of(self.value)

    @property
    def dtype(self) -> str:
        return dtype_name(self.element)

    @property
    def scalar(self) -> Scalar:
        if (scalar := scalar_in(self.value)) is None:
            raise Declined(f"has elements of type {self.element}, which are no plain numbers")
        return scalar

    def entries(self) -> Dims:
        """The elements of a small integer tensor that an op takes as sizes or bounds."""
        return self.build.entries(self.value)

    def constant_ints(self, what: str) -> tuple[int, ...]:
        if (ints := static_ints(self.value)) is None:
            raise Declined(f"needs a constant as its {what}")
        return ints

    def axis_of(self, x: Tensor, added: int = 0) -> int:
        """The axis of `x` that this tensor names, once `x` has gained `added` axes."""
        ints = self.constant_ints("axis")
        require(len(ints) == 1, "needs one axis")
        return normal_axis(ints[0], len(x.dims) + added)

    # Other tensors

    def of(self, value: SSAValue) -> Tensor:
        return Tensor(self.build, value)

    def like(self, other: Operand) -> Tensor:
        """Numbers become a tensor of this one's element type."""
        return self.build.tensor(other, self.element)

    def full(self, number: float, dims: Sequence[Dim] | None = None) -> Tensor:
        return self.like(number).broadcast_to(self.dims if dims is None else dims)

    def iota(self, axis: int, element: Attribute = i32) -> Tensor:
        """Of this shape: each element's position along the axis."""
        return self.of(self.build.iota(element, self.dims, axis))

    def count(self, axes: Sequence[int]) -> Tensor:
        """How many elements lie along these axes, as a scalar of this tensor's element type."""
        sizes = [self.dims[axis] for axis in axes]
        if is_static(static_part(sizes)):
            return self.like(product(sizes))
        return self.of(self.build.count(sizes, self.element))

    def declare(self, dims: Sequence[Dim | None]) -> Tensor:
        """Notes what its dynamic sizes are equal to."""
        return self.of(self.build.declare(self.value, dims))

    # Element by element

    def apply(self, op_class: type[TensorOp], *others: Any, **settings: Any) -> Tensor:
        """Any op, with this tensor as its first operand. See `FormulaBuilder.apply`."""
        return self.build.apply(op_class, self, *others, **settings)

    def convert(self, element: Attribute) -> Tensor:
        return self.of(self.build.convert(self.value, element))

    def widened(self) -> Tensor:
        """TensorFlow computes in f32 on 16-bit floats, and rounds once at the end."""
        return self.convert(f32) if (self.scalar.kind, self.scalar.bits) == ("float", 16) else self

    def as_index(self) -> Tensor:
        """In a type that holds any size."""
        return self.convert(i32) if self.scalar.bits < 32 else self

    def __add__(self, other: Operand) -> Tensor:
        return self.apply(tf.AddV2Op, other)

    def __radd__(self, other: Operand) -> Tensor:
        return self.build.apply(tf.AddV2Op, other, self)

    def __sub__(self, other: Operand) -> Tensor:
        return self.apply(tf.SubOp, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return self.build.apply(tf.SubOp, other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return self.apply(tf.MulOp, other)

    def __rmul__(self, other: Operand) -> Tensor:
        return self.build.apply(tf.MulOp, other, self)

    def __truediv__(self, other: Operand) -> Tensor:
        """Integers round towards zero."""
        return self.apply(self._division, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return self.build.apply(self._division, other, self)

    @property
    def _division(self) -> type[TensorOp]:
        return tf.DivOp if is_integer(self.value) else tf.RealDivOp

    def __floordiv__(self, other: Operand) -> Tensor:
        return self.apply(tf.FloorDivOp, other)

    def __mod__(self, other: Operand) -> Tensor:
        return self.apply(tf.FloorModOp, other)

    def __pow__(self, other: Operand) -> Tensor:
        return self.apply(tf.PowOp, other)

    def __neg__(self) -> Tensor:
        return self.apply(tf.NegOp)

    def __abs__(self) -> Tensor:
        return self.apply(tf.AbsOp)

    def __and__(self, other: Operand) -> Tensor:
        return self.apply(tf.LogicalAndOp if self.element == i1 else tf.BitwiseAndOp, other)

    def __or__(self, other: Operand) -> Tensor:
        return self.apply(tf.LogicalOrOp if self.element == i1 else tf.BitwiseOrOp, other)

    def __invert__(self) -> Tensor:
        return self.apply(tf.LogicalNotOp if self.element == i1 else tf.InvertOp)

    def __lt__(self, other: Operand) -> Tensor:
        return self.apply(tf.LessOp, other)

    def __le__(self, other: Operand) -> Tensor:
        return self.apply(tf.LessEqualOp, other)

    def __gt__(self, other: Operand) -> Tensor:
        return self.apply(tf.GreaterOp, other)

    def __ge__(self, other: Operand) -> Tensor:
        return self.apply(tf.GreaterEqualOp, other)

    def equal(self, other: Operand) -> Tensor:
        return self.apply(tf.EqualOp, other)

    def not_equal(self, other: Operand) -> Tensor:
        return self.apply(tf.NotEqualOp, other)

    def __eq__(self, other: object) -> bool:
        raise ShapeError("cannot compare a tensor with == or !=: use Equal or NotEqual")

    def __bool__(self) -> NoReturn:
        raise ShapeError("cannot branch on a tensor, only on attributes and types: use SelectV2")

    def is_nan(self) -> Tensor:
        return self.not_equal(self)

    def where(self, condition: Tensor, otherwise: Operand) -> Tensor:
        """This tensor where the condition holds, and the other elsewhere."""
        return condition.apply(tf.SelectV2Op, self, self.like(otherwise))

    def maximum(self, other: Operand) -> Tensor:
        return self.apply(tf.MaximumOp, other)

    def minimum(self, other: Operand) -> Tensor:
        return self.apply(tf.MinimumOp, other)

    def clip(self, low: Operand, high: Operand) -> Tensor:
        return self.maximum(low).minimum(high)

    def exp(self) -> Tensor:
        return self.apply(tf.ExpOp)

    def log(self) -> Tensor:
        return self.apply(tf.LogOp)

    def sqrt(self) -> Tensor:
        return self.apply(tf.SqrtOp)

    def rsqrt(self) -> Tensor:
        return self.apply(tf.RsqrtOp)

    def sign(self) -> Tensor:
        return self.apply(tf.SignOp)

    def floor(self) -> Tensor:
        return self.apply(tf.FloorOp)

    def ceil(self) -> Tensor:
        return self.apply(tf.CeilOp)

    def truncated(self) -> Tensor:
        """Rounded towards zero."""
        return self.ceil().where(self < 0, self.floor())

    def rounded_away(self) -> Tensor:
        """Rounded to nearest, with ties away from zero."""
        whole = self.truncated()
        return (whole + self.sign()).where(abs(self - whole) >= 0.5, whole)

    def conjugate(self) -> Tensor:
        return self.apply(tf.ConjOp) if self.scalar.kind == "complex" else self

    # Along axes

    def identity_of(self, reduction: Reduction) -> float:
        """The number that a reduction can take in without changing its result."""
        scalar, lowest, highest = self.scalar, -inf, inf
        if scalar.kind not in ("float", "complex"):
            lowest = -(1 << scalar.bits - 1) if scalar.kind == "int" else 0
            highest = lowest + (1 << scalar.bits) - 1
        identities = {tf.MaxOp: lowest, tf.MinOp: highest, tf.ProdOp: 1, tf.AllOp: 1}
        return identities.get(reduction, 0)

    def reduce(self, reduction: Reduction, axes: Sequence[int], keep: bool = False) -> Tensor:
        """With `keep`, the axes stay and have size 1."""
        return self.of(self.build.reduce(self.value, reduction, axes, keep)) if axes else self

    def sum(self, axes: Sequence[int], keep: bool = False) -> Tensor:
        return self.reduce(tf.SumOp, axes, keep)

    def mean(self, axes: Sequence[int], keep: bool = False) -> Tensor:
        return self.reduce(tf.MeanOp, axes, keep)

    def max(self, axes: Sequence[int], keep: bool = False) -> Tensor:
        return self.reduce(tf.MaxOp, axes, keep)

    def min(self, axes: Sequence[int], keep: bool = False) -> Tensor:
        return self.reduce(tf.MinOp, axes, keep)

    def pool(self, reduction: Reduction, window: Window) -> Tensor:
        return self.of(self.build.pool(self.value, reduction, window))

    # Moving elements

    def reshape(self, dims: Sequence[Dim | None]) -> Tensor:
        return self.of(self.build.reshape(self.value, dims))

    def expand(self, axis: int) -> Tensor:
        """With a new axis of size 1."""
        return self.reshape((*self.dims[:axis], 1, *self.dims[axis:]))

    def squeeze(self, axes: Sequence[int]) -> Tensor:
        return self.reshape([self.dims[axis] for axis in self.axes_except(axes)])

    def transpose(self, permutation: Sequence[int]) -> Tensor:
        return self.of(self.build.transpose(self.value, permutation))

    def reverse(self, axes: Sequence[int]) -> Tensor:
        return self.of(self.build.reverse(self.value, axes))

    def broadcast(self, dims: Sequence[Dim], axes: Sequence[int]) -> Tensor:
        """Repeated to a shape of which it spans these axes."""
        return self.of(self.build.broadcast(self.value, dims, axes))

    def broadcast_to(self, dims: Sequence[Dim]) -> Tensor:
        return self.of(self.build.broadcast_to(self.value, dims))

    def along(self, axes: Sequence[int], whole: Tensor) -> Tensor:
        return self.broadcast(whole.dims, axes)

    def pad(
        self, pads: Amounts, value: Operand = 0, interior: Sequence[int] | None = None
    ) -> Tensor:
        """Negative amounts crop. `interior` puts that many values between the elements."""
        return self.of(self.build.pad(self.value, pads, self.like(value).value, interior))

    def pad_axis(self, axis: int, before: Dim, after: Dim, value: Operand = 0) -> Tensor:
        return self.pad([(before, after) if a == axis else (0, 0) for a in self.axes], value)

    def slice(
        self, starts: Sequence[Dim], limits: Sequence[Dim], strides: Sequence[int] | None = None
    ) -> Tensor:
        return self.of(self.build.slice(self.value, starts, limits, strides))

    def slice_axis(self, axis: int, start: Dim, limit: Dim) -> Tensor:
        return self.of(self.build.slice_axis(self.value, axis, start, limit))

    def part(self, axis: int, index: int) -> Tensor:
        """It keeps the axis, and so broadcasts against the whole."""
        return self.slice_axis(axis, index, index + 1)

    def take(self, indices: Operand, axis: int, batch_dims: int = 0) -> Tensor:
        """Indices must be in range."""
        positions = self.build.tensor(indices, i32)
        return self.of(self.build.take(self.value, positions.value, axis, batch_dims))


Operand: TypeAlias = "Tensor | SSAValue | float | RuntimeSize | Array"


def where(condition: Tensor, then: Operand, otherwise: Operand) -> Tensor:
    """One of the two may be a number."""
    typed = next(each for each in (then, otherwise) if isinstance(each, Tensor))
    return typed.like(then).where(condition, otherwise)


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    return parts[0].of(parts[0].build.concatenate([part.value for part in parts], axis))
