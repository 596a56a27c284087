"""Shorthands for the tf ops that rewrites insert most."""

from collections.abc import Sequence

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, SSAValue

from conv_opt.dialects.tf.base import ConstOp
from conv_opt.dialects.tf.elementwise import CastOp
from conv_opt.dialects.tf.reshaping import ReshapeOp, TransposeOp
from conv_opt.dialects.tf.slicing import StridedSliceOp
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.lazy import Array
from conv_opt.rewrite.builder import Builder

_MASKS = ("begin_mask", "ellipsis_mask", "end_mask", "new_axis_mask", "shrink_axis_mask")


class TFBuilder(Builder):
    def constant(self, elements: Elements) -> SSAValue:
        return self(ConstOp, value=DenseAttr(elements))

    def array(self, array: Array, element: Attribute) -> SSAValue:
        return self.constant(Elements.from_array(array, element))

    def scalar(self, value: float, element: Attribute = i32) -> SSAValue:
        return self.constant(Elements.from_values([value], (), element))

    def ints(
        self, values: Sequence[int], element: Attribute = i32, shape: Sequence[int] | None = None
    ) -> SSAValue:
        """A vector, unless `shape` says otherwise. Its element type follows its values."""
        shape = (len(values),) if shape is None else shape
        if element == i32 and any(not -(2**31) <= value < 2**31 for value in values):
            element = i64
        return self.constant(Elements.from_values(values, shape, element))

    def transpose(self, value: SSAValue, permutation: Sequence[int]) -> SSAValue:
        return self(TransposeOp, value, self.ints(permutation, i64))

    def reshape(self, value: SSAValue, shape: Sequence[int | None]) -> SSAValue:
        """At most one size may be dynamic."""
        return self(ReshapeOp, value, self.ints([-1 if size is None else size for size in shape]))

    def strided_slice(self, value: SSAValue, *bounds: Sequence[int], **masks: int) -> SSAValue:
        """With every mask spelled out. If one is missing, TensorFlow does not infer the shape."""
        settings = dict.fromkeys(_MASKS, 0) | masks
        return self(StridedSliceOp, value, *map(self.ints, bounds), **settings)

    def as_type(self, value: SSAValue, type: Attribute) -> SSAValue:
        """The value, through a Cast if its type is another."""
        return value if value.type == type else self(CastOp, value, type=type, Truncate=False)
