"""-tfl-optimize"""

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tfl
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_attr, constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.layers import Affine, AffineInterface, Channels, affine_of
from conv_opt.ir.tensors import element_of, is_float, refined, shape_of
from conv_opt.lazy import Array, np
from conv_opt.options import option, unsupported
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.conversion.tf_to_tfl.base import tidy_constants
from conv_opt.passes.fusion.weights import require_finite, require_harmless_bias, scaled_along
from conv_opt.passes.general.canonicalize import canonicalization_patterns
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_if_dead, move, replace, retype, set_operand
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_FILTER = 1
"""Its place among the operands of all three convolutions. The bias comes last."""


@dataclass(frozen=True)
class Optimize(FunctionPass):
    """Fuse the bias, the per-channel scale and the activation that follow a tfl convolution."""

    name = "tfl-optimize"

    enable_canonicalization: bool = option(True, "Also apply the identities of -canonicalize")
    disable_fuse_mul_and_fc: bool = option(False, "Either way, fully_connected stays as it is")
    enable_strict_qdq_mode: bool = unsupported(False, "quantize and dequantize ops are not read")
    disabled_patterns: str = unsupported("", "every pattern is applied")
    enabled_patterns: str = unsupported("", "every pattern is applied")
    list_patterns: bool = unsupported(False, "no list is printed")

    def apply_to_function(self, function: FuncOp) -> None:
        identities = [canonicalization_patterns] if self.enable_canonicalization else []
        apply_patterns(function, FoldConstants(), FuseActivation(), FuseArithmetic(), *identities)
        tidy_constants(function)


class FuseActivation(Pattern):
    """relu(conv_2d(x, w, b))  =>  conv_2d(x, w, b) {RELU}, and likewise after add and its kin"""

    ROOT = tfl.ActivationOp

    def rewrite(self, op: tfl.ActivationOp, build: Builder) -> None:
        if isinstance(producer := op.x.owner, tfl.FusingOp):
            _check_fusable(producer, op)
            _absorb(producer, op, op.FUSED)


class FuseArithmetic(Pattern):
    """add(conv_2d(x, w, b), c) {RELU}  =>  conv_2d(x, w, b + c) {RELU}
    mul(conv_2d(x, w, b), c)         =>  conv_2d(x, w * c, b * c)
    """

    ROOT = tfl.ArithmeticOp

    def rewrite(self, op: tfl.ArithmeticOp, build: Builder) -> None:
        for value, other in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
            if not isinstance(conv := value.owner, tfl.ConvolutionOp):
                continue
            is_constant, channels = constant_attr(other) is not None, _channels(conv)
            if is_constant or (isinstance(op, tfl.AddOp) and shape_of(other) == (channels,)):
                _check_fusable(conv, op)
                if op.fused_activation_function not in ("NONE", *tfl.CLAMPS):
                    raise Declined("not fused: the runtime ignores its activation")
                if channels is None:
                    raise Declined("not fused: the convolution has a dynamic number of channels")
                if is_constant:
                    with op.twin() as twin:
                        affine = affine_of(
                            cast(AffineInterface, twin), value, Channels(4, 3, channels)
                        )
                    _fold_into_weights(conv, affine, channels)
                else:
                    _take_as_bias(conv, op, other, channels)
                _absorb(conv, op, op.fused_activation_function)
                return


def _channels(conv: tfl.ConvolutionOp) -> int | None:
    declared = shapes.ranked(shape_of(conv.result), 4)[-1]
    return declared or shapes.ranked(shape_of(conv.operands[_FILTER]), 4)[conv.CHANNEL_AXIS]


def _check_fusable(producer: tfl.FusingOp, user: tfl.TFLOp) -> None:
    if not producer.result.has_one_use() or producer.parent is not user.parent:
        raise Declined("not fused: its input is shared, or comes from another block")
    if producer.fused_activation_function != "NONE":
        raise Declined("not fused: an activation comes before it")
    if not is_float(user.result) or {*map(element_of, user.operands)} != {element_of(user.result)}:
        raise Declined("not fused: its elements are not floats of one type")
    # The producer takes the user's type, which must not contradict what it computes.
    for type in producer.infer() if producer.CHECKS else producer.result_types:
        refined(user.result.type, type)


def _absorb(producer: tfl.FusingOp, user: Operation, activation: str) -> None:
    producer.fused_activation_function = activation
    operands = [value for value in user.operands if value is not producer.result]
    replace(user, [retype(producer.result, user.results[0].type)])
    erase_if_dead(operands)


def _take_as_bias(conv: tfl.ConvolutionOp, add: Operation, bias: SSAValue, channels: int) -> None:
    """add(conv_2d(x, w, zeros), b)  =>  conv_2d(x, w, b), for a b that comes at run time"""
    if (old := _constant_bias(conv, channels)) is not None and old.any():
        raise Declined("not fused: it is not a constant, and the convolution has a bias already")
    move(conv, add)
    set_operand(conv, len(conv.operands) - 1, bias)


def _fold_into_weights(conv: tfl.ConvolutionOp, affine: Affine, channels: int) -> None:
    """The weights become new constants, as other ops may share the old ones."""
    folded: dict[int, Elements] = {}
    if affine.scales and affine.scale is not None:
        filter = _float_constant(conv, conv.operands[_FILTER], "filter")
        if filter.shape[conv.CHANNEL_AXIS] != channels:
            raise Declined("not fused: the convolution's filter is for another number of channels")
        folded[_FILTER] = scaled_along(filter, conv.CHANNEL_AXIS, affine.scale)
    before = Affine(shift=_constant_bias(conv, channels))
    if (shift := before.then(affine).shift) is not None:
        with np.errstate(all="ignore"):
            bias = Elements.from_array(np.asarray(shift), element_of(conv.result))
        require_finite(shift, bias.scalar)
        require_harmless_bias(before, affine, bias.scalar)
        folded[len(conv.operands) - 1] = bias.reshaped((channels,))
    for index, elements in folded.items():
        set_operand(conv, index, Builder(conv, dialect="tfl").constant(elements))


def _constant_bias(conv: tfl.ConvolutionOp, channels: int) -> Array | None:
    """One value per channel, or one for all. None if the convolution has no bias."""
    if tfl.is_absent(conv.operands[-1]):
        return None
    bias = _float_constant(conv, conv.operands[-1], "bias")
    if bias.count != channels:
        raise Declined("not fused: the convolution's bias is for another number of channels")
    return bias.reshaped(() if bias.is_splat else (channels,)).array()


def _float_constant(conv: tfl.ConvolutionOp, value: SSAValue, what: str) -> Elements:
    elements = constant_of(value)
    if elements is None or not elements.count or element_of(value) != element_of(conv.result):
        raise Declined(f"not fused: the convolution's {what} is not a float constant")
    return elements
