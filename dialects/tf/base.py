"""The base of all tf ops, and constants."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import result_def

from conv_opt import properties
from conv_opt.constants import known_ints
from conv_opt.constraints import TENSOR
from conv_opt.dense import type_of_constant
from conv_opt.interfaces import Checks, ConstantOp, TensorOp, define_op, same_element
from conv_opt.lazy import Array
from conv_opt.shapes import Shape, require
from conv_opt.tensors import rank_of

T = TypeVar("T")

FORMATS_2D = ("NHWC", "NCHW")
FORMATS_3D = ("NDHWC", "NCDHW")


class TFOp(TensorOp):
    def materialize(self, value: Attribute, type: Attribute) -> Operation:
        return ConstOp.make(value=value, type=type)


class SingleResultOp(TFOp):
    output = result_def(TENSOR)


@define_op
class ConstOp(ConstantOp, SingleResultOp):
    name = "tf.Const"
    CHECKS: ClassVar = Checks.RESULTS

    value = properties.attribute()

    def infer(self) -> Sequence[Attribute]:
        type = type_of_constant(self.value)
        require(type and TENSOR.predicate(type), "attribute 'value' must be a constant tensor")
        assert type is not None
        return [type]


def require_same_element(*values: SSAValue) -> None:
    alike = all(same_element(values[0], value) for value in values[1:])
    require(alike, "requires compatible element types for all operands and results")


def require_rank(value: SSAValue, rank: int, what: str) -> None:
    require(rank_of(value) in (None, rank), f"requires {what} to be {rank}D tensor")


def shape_in(sizes: SSAValue) -> Shape:
    """The shape that an operand such as Fill's `dims` holds."""
    shape = known_ints(sizes)
    require(all(size is None or size >= 0 for size in shape or ()), "has a negative size")
    return shape


def to_ints(array: Array) -> tuple[int, ...]:
    return tuple(map(int, array.flat))


def pairs(flat: Sequence[T]) -> tuple[tuple[T, T], ...]:
    require(len(flat) % 2 == 0, "needs two paddings per axis")
    return tuple(zip(flat[::2], flat[1::2], strict=True))
