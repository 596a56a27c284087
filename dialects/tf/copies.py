"""Ops whose result is their operand, as it is or in another type."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import i8
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def, var_operand_def, var_result_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, converted
from conv_opt.dialects.tf.base import PureTFOp, TFOp, define_typed
from conv_opt.dialects.tf.checks import require_same_shape, require_same_type
from conv_opt.dialects.tf.elementwise import UnaryOp
from conv_opt.dialects.tf.float_sizes import ints_from_floats
from conv_opt.ir import properties
from conv_opt.ir.constraints import FLOAT, TENSOR
from conv_opt.ir.dense import Elements
from conv_opt.ir.interfaces import CopyInterface
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import element_of, is_integer, scalar_in, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.conversion import convert, fits_integer


class CopyOp(UnaryOp, CopyInterface):
    """An op whose result is its operand."""

    def evaluate(self, x: Array) -> Array:
        return x


@define_op
class IdentityOp(CopyOp):
    name = "tf.Identity"

    def known_results(self) -> Sequence[Elements | None]:
        return ()  # It marks an output or a device, so TensorFlow keeps it too.

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        # Int8 values are weights, not sizes, and stand behind it so that their cast won't fold.
        return None if element_of(self.x) == i8 else sizes.ints(self.x)


@define_op
class StopGradientOp(CopyOp):
    name = "tf.StopGradient"
    STOPS_GRADIENT: ClassVar = True


@define_op
class SnapshotOp(CopyOp):
    name = "tf.Snapshot"


@define_op
class PreventGradientOp(CopyOp):
    name = "tf.PreventGradient"
    STOPS_GRADIENT: ClassVar = True
    message = properties.string("")


@define_typed(FLOAT)
class CheckNumericsOp(TFOp, ElementwiseInterface):
    """Its effect is that it may stop the program."""

    name = "tf.CheckNumerics"
    x = operand_def(FLOAT)
    output = result_def(FLOAT)
    message = properties.string()

    def evaluate(self, x: Array) -> Array:
        require(np.isfinite(x).all(), f"{self.message}: the tensor holds NaN or infinity")
        return x

    def check(self) -> None:
        require_same_type(self)

    def infer_shape(self) -> Shape:
        return shape_of(self.x)


@define_op
class IdentityNOp(PureTFOp, CopyInterface):
    name = "tf.IdentityN"
    inputs = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)

    def infer(self) -> Sequence[Attribute]:
        require(
            len(self.inputs) == len(self.results) or self.parent is None,
            "needs a result per operand",
        )
        return self.operand_types

    def evaluate(self, *inputs: Array) -> Sequence[Array]:
        return inputs

    def known_results(self) -> Sequence[Elements | None]:
        return ()


@define_op
class CastOp(UnaryOp):
    """The result's type says what to cast to, so its constructor needs `type`."""

    name = "tf.Cast"
    Truncate = properties.boolean(False)

    def check(self) -> None:
        require_same_shape(self.x, self.result)

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        if not is_integer(self.x):
            return ints_from_floats(self, sizes)
        return converted(sizes.ints(self.x), self.result.type)

    def evaluate(self, x: Array) -> Array:
        source, target = scalar_in(self.x), scalar_in(self.result)
        if source is None or target is None:
            return x
        if source.kind == "complex" and target.kind != "complex":
            x = np.real(x)
        if self.Truncate and x.dtype.kind == "f" and 0 < target.precision < source.precision:
            fraction, exponent = np.frexp(x)
            return np.ldexp(
                np.trunc(np.ldexp(fraction, target.precision)), exponent - target.precision
            )
        return convert(x, target.dtype)

    def check_foldable(self, *operands: Array) -> None:
        # TensorFlow's kernels leave such a result to the processor, while XLA saturates.
        source, target = scalar_in(self.x), scalar_in(self.result)
        if source and target and target.is_integer and source.kind in ("float", "complex"):
            fits = fits_integer(np.real(operands[0]), target.dtype).all()
            require(fits, "casts a number that is out of its integer type's range")
