"""Ops on the bits of elements."""

from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, traits_def
from xdsl.traits import Commutative

from conv_opt.dialects.tf.base import NUMBERS, SIGNED, UNSIGNED, SingleResultOp, define_typed
from conv_opt.dialects.tf.elementwise import BinaryOp, UnaryOp
from conv_opt.ir import shapes
from conv_opt.ir.constraints import TENSOR, one_of
from conv_opt.ir.layout import Permutation
from conv_opt.ir.permuting import Move, PermuteInterface, uniform_move
from conv_opt.ir.shapes import Shape, ShapeError, require
from conv_opt.ir.tensors import dtype_of, element_of, scalar_in, shape_of
from conv_opt.lazy import Array, np

_define = define_typed(one_of(f"{SIGNED} {UNSIGNED}"))


class BitwiseOp(BinaryOp):
    MIXES: ClassVar = True
    traits = traits_def(Commutative())


@_define
class BitwiseAndOp(BitwiseOp):
    name = "tf.BitwiseAnd"

    def evaluate(self, x: Array, y: Array) -> Array:
        return x & y


@_define
class BitwiseOrOp(BitwiseOp):
    name = "tf.BitwiseOr"

    def evaluate(self, x: Array, y: Array) -> Array:
        return x | y


@_define
class BitwiseXorOp(BitwiseOp):
    name = "tf.BitwiseXor"

    def evaluate(self, x: Array, y: Array) -> Array:
        return x ^ y


@_define
class InvertOp(UnaryOp):
    name = "tf.Invert"

    def evaluate(self, x: Array) -> Array:
        return ~x


class ShiftOp(BinaryOp):
    """As in TensorFlow's kernels, the amount is clamped to between 0 and the width less one."""

    MIXES: ClassVar = True
    LEFT: ClassVar[bool]

    def evaluate(self, x: Array, y: Array) -> Array:
        amount = np.clip(y, 0, 8 * x.itemsize - 1)
        return x << amount if self.LEFT else x >> amount


@_define
class LeftShiftOp(ShiftOp):
    name = "tf.LeftShift"
    LEFT: ClassVar = True


@_define
class RightShiftOp(ShiftOp):
    name = "tf.RightShift"
    LEFT: ClassVar = False


@define_typed(one_of(NUMBERS))
class BitcastOp(SingleResultOp, PermuteInterface):
    """Narrower elements add a last axis and wider ones take it. Its constructor needs `type`."""

    name = "tf.Bitcast"
    READS_BITS: ClassVar = True
    input = operand_def(TENSOR)

    def check(self) -> None:
        if shapes.is_static(shape_of(self.input)) and shapes.is_static(shape_of(self.result)):
            kinds = (scalar_in(self.input), scalar_in(self.result))
            if all(scalar and scalar.kind != "complex" for scalar in kinds):
                fits = self.infer_shape() == shape_of(self.result)
                require(fits, "has a result whose shape does not hold the bits of its operand")

    def widths(self) -> tuple[int, int]:
        """In bytes: of the operand's elements, and of the result's."""
        source, target = scalar_in(self.input), scalar_in(self.result)
        if not source or not target or min(source.bits, target.bits) < 8:
            raise ShapeError("needs numbers of whole bytes")
        return source.size, target.size

    def _shape_for(self, shape: Shape) -> Shape:
        source, target = self.widths()
        if shape is None or source == target:
            return shape
        if source > target:
            return (*shape, source // target)
        parts = target // source
        require(shapes.compatible(shape[-1:], (parts,)), f"needs a last axis of size {parts}")
        return shape[:-1]

    def infer_shape(self) -> Shape:
        return self._shape_for(shape_of(self.input))

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def evaluate(self, x: Array) -> Array:
        shape = [size or 0 for size in self._shape_for(x.shape) or ()]
        return x.flatten().view(dtype_of(self.result)).reshape(shape)

    def permuted(self, p: Permutation) -> Move:
        require(len(set(self.widths())) == 1, "changes the width of its elements")
        return uniform_move(self, p)
