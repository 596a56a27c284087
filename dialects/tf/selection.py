"""Ops that compare values, or choose between them."""

from typing import Any, ClassVar

from xdsl.irdl import operand_def, traits_def
from xdsl.traits import Commutative

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.tf.base import (
    NUMBERS,
    SingleResultOp,
    define_typed,
)
from conv_opt.dialects.tf.checks import require_broadcast, require_same_element, same_size
from conv_opt.dialects.tf.elementwise import BinaryOp, ElementwiseOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.compatibility import compatible
from conv_opt.ir.constraints import BOOL, NUMBER, TENSOR, one_of
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface, uniform_move
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import ranked_shape, shape_of
from conv_opt.lazy import Array, np


class EqualityOp(BinaryOp):
    """Without `incompatible_shape_error`, shapes that don't broadcast give one scalar."""

    PREDICATE: ClassVar = True
    EQUAL: ClassVar[bool]
    traits = traits_def(Commutative())

    incompatible_shape_error = properties.boolean(True)

    def check(self) -> None:
        if self.incompatible_shape_error:
            require_broadcast(self)

    def infer_shape(self) -> Shape:
        return super().infer_shape() if self.incompatible_shape_error else None

    def check_foldable(self, *operands: Array) -> None:
        """The shapes must broadcast, as splats are compared without them."""
        super().infer_shape()

    def evaluate(self, x: Array, y: Array) -> Any:
        try:
            return np.equal(x, y) == self.EQUAL
        except ValueError:
            if self.incompatible_shape_error:
                raise
            return not self.EQUAL


@define_typed(TENSOR, output=BOOL)
class EqualOp(EqualityOp):
    name = "tf.Equal"
    EQUAL: ClassVar = True


@define_typed(TENSOR, output=BOOL)
class NotEqualOp(EqualityOp):
    name = "tf.NotEqual"
    EQUAL: ClassVar = False


@define_typed(one_of(NUMBERS))
class ClipByValueOp(ElementwiseOp):
    name = "tf.ClipByValue"
    BROADCASTS: ClassVar = False
    x = operand_def(NUMBER)
    low = operand_def(NUMBER)
    high = operand_def(NUMBER)

    def check(self) -> None:
        require_same_element(*self.operands, self.result)

    def infer_shape(self) -> Shape:
        return shape_of(self.x)

    def evaluate(self, x: Array, low: Array, high: Array) -> Array:
        fits = {low.shape, high.shape} <= {(), x.shape}
        require(fits, "needs bounds that are scalars or of its operand's shape")
        return np.maximum(np.minimum(x, high), low)


@define_op
class SelectV2Op(ElementwiseOp):
    name = "tf.SelectV2"
    MAIN: ClassVar = 1
    condition = operand_def(BOOL)
    then_value = operand_def(TENSOR)
    else_value = operand_def(TENSOR)

    def check(self) -> None:
        require_broadcast(self)

    def evaluate(self, condition: Array, then_value: Array, else_value: Array) -> Array:
        return np.where(condition, then_value, else_value)


@define_op
class SelectOp(SingleResultOp, PermuteInterface):
    """Not element-wise: a vector as the condition chooses along the first axis."""

    name = "tf.Select"
    MAIN: ClassVar = 1
    condition = operand_def(BOOL)
    then_value = operand_def(TENSOR)
    else_value = operand_def(TENSOR)

    def check(self) -> None:
        alike = compatible(self.then_value.type, self.else_value.type)
        require(alike, "requires t and e have compatible shapes")
        shape, condition = self.infer_shape(), shape_of(self.condition)
        if shape is None or not condition or len(condition) == len(shape):
            return
        require(
            len(condition) == 1,
            "requires that pred is a scalar OR has the same rank as t and e OR is a vector",
        )
        require(shape, "requires that t and e are nonscalar when pred is a vector")
        require(
            same_size(condition[0], shape[0]),
            "requires that, when pred is a vector, the shape matches "
            "the first dimension of t and e",
        )

    def infer_shape(self) -> Shape:
        return shapes.merge(shape_of(self.then_value), shape_of(self.else_value))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.then_value)

    def evaluate(self, condition: Array, then_value: Array, else_value: Array) -> Array:
        fits = then_value.shape == else_value.shape
        shape = then_value.shape
        require(fits and condition.shape in ((), shape[:1], shape), "has shapes that don't fit")
        trailing = (1,) * (then_value.ndim - condition.ndim)
        return np.where(condition.reshape(condition.shape + trailing), then_value, else_value)

    def permuted(self, p: Permutation) -> Move:
        rank = len(ranked_shape(self.condition))
        require(rank != 1 or p[0] == 0, "chooses along the first axis")
        return uniform_move(self, p, (1, 2) if rank <= 1 else (0, 1, 2))
