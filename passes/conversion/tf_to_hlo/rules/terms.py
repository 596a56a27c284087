"""Formulas on tensors, written as in NumPy: `x * (1 - y)` inserts the ops and the broadcasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dims, RuntimeSize, product
from conv_opt.ir.dense import Elements
from conv_opt.ir.op import TensorOp
from conv_opt.ir.scalars import Scalar
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of, scalar_in, tensor_type


@dataclass(eq=False)
class Term:
    build: HloBuilder
    value: SSAValue

    @property
    def dims(self) -> Dims:
        return self.build.dims(self.value)

    @property
    def element(self) -> Attribute:
        return element_of(self.value)

    @property
    def scalar(self) -> Scalar:
        if (scalar := scalar_in(self.value)) is None:
            raise Declined(f"StableHLO has no elements of type {self.element}")
        return scalar

    def of(self, value: SSAValue) -> "Term":
        return Term(self.build, value)

    def like(self, other: "Operand") -> "Term":
        """A number becomes a scalar of this term's element type."""
        if isinstance(other, Term):
            return other
        if self.scalar.kind == "complex" and not isinstance(other, RuntimeSize):
            raw = self.scalar.part.pack(other) + self.scalar.part.pack(0)
            return self.of(self.build.constant(Elements(tensor_type((), self.element), raw)))
        return self.of(self.build.scalar(other, self.element))

    def full(self, number: float) -> "Term":
        return self.like(number).broadcast_to(self.dims)

    def broadcast_to(self, dims: Dims) -> "Term":
        return self.of(self.build.broadcast_to(self.value, dims))

    def along(self, axes: Sequence[int], whole: "Term") -> "Term":
        """Repeated to the shape of `whole`, of which it spans these axes."""
        return self.of(self.build.broadcast(self.value, whole.dims, axes))

    def convert(self, element: Attribute) -> "Term":
        return self.of(self.build.convert(self.value, element))

    def widened(self) -> "Term":
        """TensorFlow computes in f32 on 16-bit floats, and rounds once at the end."""
        return self.convert(f32) if (self.scalar.kind, self.scalar.bits) == ("float", 16) else self

    def apply(self, op_class: type[TensorOp], *others: "Operand", **settings: Any) -> "Term":
        """An element-wise op on this term and the others."""
        build, terms = self.build, [self, *map(self.like, others)]
        dims = build.common_dims(*(term.dims for term in terms))
        op = op_class(*(build.broadcast_to(term.value, dims) for term in terms), **settings)
        build.insert(op).check()
        return self.of(build.declare(op.result, dims))

    def __add__(self, other: "Operand") -> "Term":
        return self.apply(hlo.AddOp, other)

    def __sub__(self, other: "Operand") -> "Term":
        return self.apply(hlo.SubtractOp, other)

    def __rsub__(self, other: float) -> "Term":
        return self.like(other) - self

    def __mul__(self, other: "Operand") -> "Term":
        return self.apply(hlo.MultiplyOp, other)

    def __truediv__(self, other: "Operand") -> "Term":
        """Integers round towards zero."""
        return self.apply(hlo.DivideOp, other)

    def __rtruediv__(self, other: float) -> "Term":
        return self.like(other) / self

    def __neg__(self) -> "Term":
        return self.apply(hlo.NegateOp)

    def __abs__(self) -> "Term":
        return self.apply(hlo.AbsOp)

    def __and__(self, other: "Operand") -> "Term":
        return self.apply(hlo.AndOp, other)

    def __or__(self, other: "Operand") -> "Term":
        return self.apply(hlo.OrOp, other)

    def compare(self, direction: str, other: "Operand") -> "Term":
        return self.apply(hlo.CompareOp, other, comparison_direction=direction)

    def __lt__(self, other: "Operand") -> "Term":
        return self.compare("LT", other)

    def __gt__(self, other: "Operand") -> "Term":
        return self.compare("GT", other)

    def maximum(self, other: "Operand") -> "Term":
        return self.apply(hlo.MaximumOp, other)

    def minimum(self, other: "Operand") -> "Term":
        return self.apply(hlo.MinimumOp, other)

    def exp(self) -> "Term":
        return self.apply(hlo.ExponentialOp)

    def truncated(self) -> "Term":
        """Rounded towards zero."""
        return self.apply(hlo.CeilOp).where(self < 0, self.apply(hlo.FloorOp))

    def where(self, condition: "Term", otherwise: "Operand") -> "Term":
        return condition.apply(hlo.SelectOp, self, self.like(otherwise))

    def is_nan(self) -> "Term":
        return self.compare("NE", self)

    def conjugate(self) -> "Term":
        if self.scalar.kind != "complex":
            return self
        return self.apply(hlo.RealOp).apply(hlo.ComplexOp, -self.apply(hlo.ImagOp))

    def identity_of(self, combine: type[hlo.ElementwiseOp]) -> SSAValue:
        """The scalar that `combine` can take in without changing its result."""
        scalar = self.scalar
        lowest, highest = -float("inf"), float("inf")
        if scalar.kind not in ("float", "complex"):
            lowest = -(1 << scalar.bits - 1) if scalar.kind == "int" else 0
            highest = lowest + (1 << scalar.bits) - 1
        identities: dict[type, float] = {
            hlo.MaximumOp: lowest,
            hlo.MinimumOp: highest,
            hlo.MultiplyOp: 1,
            hlo.AndOp: 1,
        }
        return self.like(identities.get(combine, 0)).value

    def reduce(self, combine: type[hlo.ElementwiseOp], axes: Sequence[int]) -> "Term":
        if not axes:
            return self
        initial, body = self.identity_of(combine), hlo.body_applying(combine, self.element)
        total = self.build(hlo.ReduceOp, self.value, initial, dimensions=axes, regions=[body])
        return self.of(self.build.declare(total, [self.dims[a] for a in self.axes_except(axes)]))

    def sum(self, axes: Sequence[int]) -> "Term":
        return self.reduce(hlo.AddOp, axes)

    def mean(self, axes: Sequence[int]) -> "Term":
        return self.sum(axes) / self.count(axes)

    def count(self, axes: Sequence[int]) -> "Term":
        """How many elements lie along these axes, as a scalar of this term's element type."""
        sizes = [self.dims[axis] for axis in axes]
        if is_static(static_part(sizes)):
            return self.like(product(sizes))
        return self.of(self.build.count(sizes, self.element))

    def axes_except(self, axes: Sequence[int]) -> list[int]:
        return [axis for axis in range(len(self.dims)) if axis not in axes]


Operand = Term | float | RuntimeSize


def terms_of(build: HloBuilder, values: Sequence[SSAValue]) -> list[Term]:
    return [Term(build, value) for value in values]
