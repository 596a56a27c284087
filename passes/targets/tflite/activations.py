"""The activations for which LiteRT has a builtin, or a shorter form."""

from xdsl.dialects.builtin import f32, i8
from xdsl.ir import SSAValue

from conv_opt.analysis.activations import Activation, slopes_of
from conv_opt.dialects import tf, tfl
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import arrays
from conv_opt.dialects.quant.casts import Quantize, uniform_type
from conv_opt.ir.constants import constant_of, is_positive_zero
from conv_opt.ir.tensors import element_of, rank_of, shape_of
from conv_opt.passes.fusion.activations import shorten_activations
from conv_opt.passes.general import qdq
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern
from conv_opt.rewrite.steps import Step


def _ramp(x: Tensor) -> Tensor:
    """Relu6(x + 3), in int8"""
    return x.of(qdq.round_to(x.build, (x + 3).apply(tf.Relu6Op).value, arrays.asymmetric(0, 6)))


def _is_in_coarse_steps(activation: Activation, x: Tensor) -> bool:
    """Whether it is between int8 casts, and a gate of 256 levels moves it by a step at most."""
    user = activation.result.get_user_of_unique_use()
    types = qdq.source_type(x.value), isinstance(user, Quantize) and uniform_type(user.result)
    if not all(type and type.storage_type == i8 and type.granularity == "tensor" for type in types):
        return False
    return bool(types[1]) and types[1].scales[0] >= 3 / 510


class SelectAsPRelu(Pattern):
    """SelectV2(x >= 0, x, x * slopes)  =>  prelu(x, slopes)

    That is the builtin's definition, so it holds for quantized slopes, and if others use x too.
    """

    ROOT = tf.SelectV2Op

    def rewrite(self, op: tf.SelectV2Op, build: Builder) -> SSAValue | None:
        test, x, product = op.operands[0].owner, op.operands[1], op.operands[2].owner
        if not isinstance(test, tf.GreaterEqualOp) or not isinstance(product, tf.MulOp):
            return None
        (tested, zero), (factor, slopes) = test.operands, product.operands
        if tested is not x or factor is not x or rank_of(zero) != 0 or not is_positive_zero(zero):
            return None
        shape, own = shape_of(x) or (), shape_of(slopes)
        if element_of(x) != f32 or len(shape) != 4 or not own or not qdq.is_weights(slopes):
            return None
        if (elements := constant_of(slopes)) and elements.is_splat:
            return None  # It is a leaky ReLU.
        fits = own == (1, 1, shape[-1])
        return build(tfl.PReluOp, x, slopes, type=op.result.type) if fits else None


def _builtin_activation(activation: Activation, x: Tensor) -> Tensor | None:
    name = activation.name
    if name == "hard_swish" and _is_in_coarse_steps(activation, x):
        # XNNPACK has no int8 HARD_SWISH, and LiteRT's own takes far longer than these three ops.
        gate = _ramp(x) * (1 / 6)
        return x * x.of(qdq.round_to(x.build, gate.value, arrays.asymmetric(0, 1)))
    if name == "hard_swish":
        return x.apply(tfl.HardSwishOp)
    if name in ("gelu", "gelu_tanh"):
        return x.apply(tfl.GeluOp, approximate=name == "gelu_tanh")
    if name == "hard_sigmoid" and qdq.source_type(x.value):
        # It takes two int8 kernels, and 256 levels between them are as many as its result has.
        return _ramp(x) * (1 / 6)
    if name == "hard_sigmoid" and len(activation.ops) > 3:
        return (x + 3).apply(tf.Relu6Op) * (1 / 6)
    if name == "prelu" and (rank := x.rank) in (2, 3, 4):
        slopes = slopes_of(x.value, activation)
        slopes = slopes.reshape((1,) * (rank - slopes.ndim) + slopes.shape)
        if len(slopes) == 1:  # The builtin's slopes have no batch axis.
            return x.apply(tfl.PReluOp, x.like(slopes[0]))
    return None


SHORTEN_ACTIVATIONS = Step.of_steps(
    "shorten-activations",
    [
        Step.of_patterns("select-as-prelu", SelectAsPRelu()),
        shorten_activations(_builtin_activation),
    ],
)
