"""Arithmetic on tf tensors, written with Python's operators."""

from dataclasses import dataclass

from xdsl.ir import Attribute, SSAValue

from conv_opt.dialects import tf
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, with_element
from conv_opt.rewrite.builder import Builder


@dataclass(frozen=True)
class Term:
    """A number beside a term takes that term's element type."""

    build: Builder
    value: SSAValue

    def of(self, other: "Term | float") -> "Term":
        if isinstance(other, Term):
            return other
        return Term(self.build, self.build.scalar(other, element_of(self.value)))

    def apply(self, op_class: type[TensorOp], *others: "Term | float") -> "Term":
        operands = [self.of(other).value for other in others]
        return Term(self.build, self.build(op_class, self.value, *operands))

    def cast(self, element: Attribute) -> "Term":
        return Term(self.build, self.build.as_type(self.value, with_element(self.value, element)))

    def at_least(self, low: "Term | float") -> "Term":
        return self.apply(tf.MaximumOp, low)

    def at_most(self, high: "Term | float") -> "Term":
        return self.apply(tf.MinimumOp, high)

    def __add__(self, other: "Term | float") -> "Term":
        return self.apply(tf.AddV2Op, other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self.apply(tf.SubOp, other)

    def __rsub__(self, other: float) -> "Term":
        return self.of(other) - self

    def __mul__(self, other: "Term | float") -> "Term":
        return self.apply(tf.MulOp, other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self.apply(tf.DivOp, other)

    def __floordiv__(self, other: int) -> "Term":
        return self.apply(tf.FloorDivOp, other)

    def __mod__(self, other: int) -> "Term":
        return self.apply(tf.FloorModOp, other)
