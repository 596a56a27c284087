"""The base of all tfl ops, constants, and fused activations."""

from collections.abc import Sequence
from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import NoneType, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import result_def, traits_def
from xdsl.traits import Pure

from conv_opt.dialects import dynamic_range
from conv_opt.dialects.quant import arrays
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.dialects.tf.factory import TFFactory
from conv_opt.ir import properties
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.dense import DenseAttr, as_stock, type_of_constant
from conv_opt.ir.op import Checks, ConstantOp, PureOp, TensorOp, define_op
from conv_opt.ir.shapes import ShapeError, require
from conv_opt.ir.tensors import element_of, is_quantized
from conv_opt.lazy import Array, np
from conv_opt.rewrite.builder import Builder

CLAMPS: dict[str, tuple[int, int | None]] = {
    "RELU": (0, None),
    "RELU_N1_TO_1": (-1, 1),
    "RELU6": (0, 6),
}
"""The activations that the runtime can fuse, with their lowest and highest results."""


def activate(activation: str, x: Array) -> Array:
    if activation == "NONE":
        return x
    require(activation in CLAMPS, f"has the activation {activation}, which the runtime ignores")
    return np.clip(x, *CLAMPS[activation])


def _to_real(array: Any, type: Attribute) -> Any:
    return arrays.dequantize(array, uniform) if (uniform := uniform_type(type)) else array


def _to_stored(array: Any, type: Attribute) -> Any:
    return arrays.quantize(np.asarray(array), uniform) if (uniform := uniform_type(type)) else array


def arith_constant(value: Attribute) -> Operation:
    """TFLite's passes write constants as `arith.constant`, whose type is its value's."""
    # That dialect is slow to import, and reading tfl ops does not need it.
    from xdsl.dialects import arith

    type = type_of_constant(value)
    assert type is not None
    value = as_stock(value) if isinstance(value, DenseAttr) else value
    return arith.ConstantOp.create(properties={"value": value}, result_types=[type])


class TFLFactory(TFFactory):
    """Only its constants are not the tf dialect's, as TFLite's passes write them."""

    def materialize_constant(self, value: Attribute, type: Attribute) -> Operation | None:
        if type_of_constant(value) == type:
            return arith_constant(value)
        return PseudoConstOp(value=value, type=type)


class BuiltinOp(PureOp):
    """An op of the runtime. On quantized tensors it computes as on the numbers they stand for."""

    READS_QUANTIZED: ClassVar = True

    def compute(self, *args: Any, **kwargs: Any) -> Any:
        """`evaluate`, on real numbers."""
        raise ValueError("cannot be evaluated")

    def real_operands(self, operands: Sequence[Any]) -> list[Any]:
        return list(map(_to_real, operands, self.operand_types))

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        results = self.compute(*self.real_operands(args))
        if isinstance(results, list | tuple):
            return list(map(_to_stored, cast(Sequence[Any], results), self.result_types))
        return _to_stored(results, self.result.type)

    def infer_element(self) -> Attribute:
        """The parameters of a quantized result don't follow from those of the operands."""
        return element_of(self.result) if is_quantized(self.result) else super().infer_element()


class TFLOp(BuiltinOp):
    output = result_def(TENSOR)


class FusingOp(TFLOp):
    """An op that applies an activation to its result."""

    fused_activation_function = properties.string(among=("NONE", *CLAMPS, "TANH", "SIGN_BIT"))


class LayerOp(FusingOp):
    """Its second operand is its filter, and its last one its bias, or none."""

    CHANNEL_AXIS: ClassVar[int] = 0
    """The filter's axis that runs along the result's channels."""

    @property
    def is_hybrid(self) -> bool:
        """Whether it quantizes each sample of its input as it runs."""
        return is_quantized(self.operands[1]) and not is_quantized(self.operands[self.MAIN])

    def real_operands(self, operands: Sequence[Any]) -> list[Any]:
        real = super().real_operands(operands)
        if self.is_hybrid:
            x = real[self.MAIN]
            samples = x.reshape(-1, real[1].shape[1]) if real[1].ndim == 2 else x
            rounding = dynamic_range.DynamicQuantizeOp.create()
            real[self.MAIN] = rounding.evaluate(samples).reshape(x.shape)
        return real


@define_op
class PseudoConstOp(ConstantOp, TFLOp):
    name = "tfl.pseudo_const"
    CHECKS: ClassVar = Checks.RESULTS
    value = properties.attribute()

    def infer(self) -> Sequence[Attribute]:
        if (type := type_of_constant(self.value)) is None:
            raise ShapeError("attribute 'value' must be a constant tensor")
        return [type]

    def result_names(self) -> tuple[str, ...]:
        return ()


@define_op
class NoValueOp(TensorOp):
    """Stands for an operand that is left out."""

    name = "tfl.no_value"
    traits = traits_def(Pure())
    none = result_def(NoneType)
    value = properties.attribute(None)

    def infer(self) -> Sequence[Attribute]:
        return [NoneType()]

    def evaluate(self) -> None:
        return None


def absent(build: Builder) -> SSAValue:
    return build(NoValueOp, value=UnitAttr())


def is_absent(value: SSAValue) -> bool:
    return isinstance(value.type, NoneType)
