"""The base of all tf ops, and constants."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import OpDef, result_def, traits_def

from conv_opt.analysis.sizes import known_ints
from conv_opt.dialects.tf.checks import require_same_element as require_same_element
from conv_opt.ir import properties
from conv_opt.ir.compatibility import same_element
from conv_opt.ir.constraints import TENSOR, Satisfies, one_of
from conv_opt.ir.dense import type_of_constant
from conv_opt.ir.op import ConstantOp, Mismatch, PureOp, TensorOp, define_op
from conv_opt.ir.shapes import Shape, ShapeError, broadcast, require
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import Array
from conv_opt.rewrite.pattern import CanonicalizedBy

T = TypeVar("T")
Op = TypeVar("Op", bound=TensorOp)

FORMATS_2D = ("NHWC", "NCHW")
FORMATS_3D = ("NDHWC", "NCDHW")

# Groups of element types, for `one_of`.
FLOATS = "bf16 f16 f32 f64"
COMPLEX = "c64 c128"
SIGNED = "i8 i16 i32 i64"
UNSIGNED = "ui8 ui16 ui32 ui64"
QUANTIZED = "qi8 qi16 qi32 qui8 qui16"
NUMBERS = f"{FLOATS} {COMPLEX} {SIGNED} {UNSIGNED} {QUANTIZED}"
NARROW_FLOAT = one_of("bf16 f16 f32")


def define_typed(usual: Satisfies, **others: Satisfies) -> Callable[[type[Op]], type[Op]]:
    """`define_op`, with `usual` on every operand and result but those named.

    The ops of a family share their operands, yet TensorFlow gives each its own element types.
    """

    def amend(definition: OpDef) -> None:
        definition.operands = [(n, type(d)(others.get(n, usual))) for n, d in definition.operands]
        definition.results = [(n, type(d)(others.get(n, usual))) for n, d in definition.results]

    return lambda cls: define_op(cls, amend)


def per_axis(rank: int) -> properties.Property[tuple[int, ...]]:
    """A required list of integers. The verifier lets it be longer than `rank`."""
    plain = properties.integers()

    def decode(attribute: Attribute) -> tuple[int, ...]:
        if len(values := plain.decode(attribute)) < rank:
            raise TypeError(f"expected {rank} integers")
        return values

    description = f"{plain.description} with at least {rank} elements"
    return properties.Property(description, decode, plain.encode)


class TFOp(TensorOp):
    traits = traits_def(CanonicalizedBy("conv_opt.dialects.tf.canonicalization"))


class PureTFOp(TFOp, PureOp):
    pass


class SingleResultOp(PureTFOp):
    output = result_def(TENSOR)


@define_op
class ConstOp(ConstantOp, SingleResultOp):
    name = "tf.Const"

    value = properties.attribute()

    def infer(self) -> Sequence[Attribute]:
        type = type_of_constant(self.value)
        require(
            type and TENSOR.predicate(type),
            "attribute 'value' failed to satisfy constraint: constant vector/tensor attribute",
        )
        assert type is not None
        return [type]

    def check(self) -> None:
        """TensorFlow asks only that the shapes of the value and of the result broadcast."""
        [type] = self.infer()
        try:
            broadcast(shape_of(type), shape_of(self.result))
            require(same_element(type, self.result), "has a value of another element type")
        except ShapeError:
            raise Mismatch([type], self.result_types) from None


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


class TensorListOp(SingleResultOp):
    """Apart from its family, so that asking whether a module has any does not define them."""

    def infer_element(self) -> Attribute:
        return element_of(self.result)
