"""-tfl-optimize"""

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import quantization, tfl
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_attr, constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.layers import Affine, AffineInterface, Channels, affine_of
from conv_opt.ir.layout import into_format
from conv_opt.ir.permuting import permutation_of
from conv_opt.ir.tensors import element_of, shape_of, with_element
from conv_opt.ir.walking import sole_user
from conv_opt.lazy import Array, np
from conv_opt.options import option, unsupported
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.fusion.weights import require_finite, require_harmless_bias, scaled_along
from conv_opt.passes.general.canonicalize import canonicalization_patterns
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.passes.targets.tflite.layers import FuseActivation, absorb, check_fusable
from conv_opt.passes.tensorflow.tflite.constants import tidy_constants
from conv_opt.passes.tensorflow.tflite.inputs import FuseInputArithmetic, FusePad, fuse_hard_swishes
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import (
    attempt,
    move,
    replace_value,
    set_operand,
)
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_FILTER = 1
"""Its place among the operands of all three convolutions. The bias comes last."""


@dataclass(frozen=True)
class Optimize(FunctionPass):
    """Fuse the padding, scales, biases and activation around a tfl convolution into it."""

    name = "tfl-optimize"

    enable_canonicalization: bool = option(True, "Also apply the identities of -canonicalize")
    disable_fuse_mul_and_fc: bool = option(False, "Either way, fully_connected stays as it is")
    enable_strict_qdq_mode: bool = unsupported(False, "quantized filters are always rescaled")
    disabled_patterns: str = unsupported("", "every pattern is applied")
    enabled_patterns: str = unsupported("", "every pattern is applied")
    list_patterns: bool = unsupported(False, "no list is printed")

    def apply_to_function(self, function: FuncOp) -> None:
        identities = [canonicalization_patterns] if self.enable_canonicalization else []
        fuse_hard_swishes(function)
        fusions = (FuseActivation(), FuseArithmetic(), HoistBias())
        apply_patterns(function, FoldConstants(), *fusions, *identities)
        apply_patterns(function, FuseInputArithmetic())
        apply_patterns(function, FusePad())
        tidy_constants(function)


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
                check_fusable(conv, op)
                if op.fused_activation_function not in ("NONE", *tfl.CLAMPS):
                    raise Declined("not fused: the runtime ignores its activation")
                if channels is None:
                    raise Declined("not fused: the convolution has a dynamic number of channels")
                if is_constant:
                    with op.as_tf() as tf_op:
                        affine = affine_of(
                            cast(AffineInterface, tf_op), value, Channels(4, 3, channels)
                        )
                    _fold_into_weights(conv, affine, channels)
                else:
                    _take_as_bias(conv, op, other, channels)
                absorb(conv, op, op.fused_activation_function)
                return


class HoistBias(Pattern):
    """add(transpose(conv_2d(x, w, b), NCHW), c)  =>  transpose(add(conv_2d(x, w, b), c), NCHW)

    As in TensorFlow, c then joins b unless that is absent.
    """

    ROOT = tfl.AddOp

    def rewrite(self, op: tfl.AddOp, build: Builder) -> None:
        transpose, bias = op.lhs.owner, constant_of(op.rhs)
        if not isinstance(transpose, tfl.TransposeOp) or sole_user(op.lhs) is not op:
            return
        conv, image = transpose.input.owner, transpose.input
        if not isinstance(conv, tfl.ForwardConvolutionOp) or op.lhs.type != op.result.type:
            return
        if not bias or bias.shape != (1, bias.count, 1, 1) or bias.count != _channels(conv):
            return
        if transpose.constant_permutation() == into_format(channels_first=True, rank=4):
            vector = build.constant(bias.reshaped((1, 1, 1, bias.count)))
            activation = op.fused_activation_function
            add = tfl.AddOp(image, vector, type=image.type, fused_activation_function=activation)
            moved = build.copy(transpose, {image: build.insert(add).result})
            replace_value(op.result, moved.result)
            if not tfl.is_absent(conv.bias):
                with attempt(add):
                    FuseArithmetic().rewrite(add, build)


def _channels(conv: tfl.ConvolutionOp) -> int | None:
    declared = shapes.ranked(shape_of(conv.result), 4)[-1]
    return declared or shapes.ranked(shape_of(conv.operands[_FILTER]), 4)[conv.CHANNEL_AXIS]


def _take_as_bias(conv: tfl.ConvolutionOp, add: Operation, bias: SSAValue, channels: int) -> None:
    """add(conv_2d(x, w, zeros), b)  =>  conv_2d(x, w, b), for a b that comes at run time"""
    if (old := _constant_bias(conv, channels)) is not None and old.any():
        raise Declined("not fused: it is not a constant, and the convolution has a bias already")
    move(conv, add)
    set_operand(conv, len(conv.operands) - 1, bias)


def _fold_into_weights(conv: tfl.ConvolutionOp, affine: Affine, channels: int) -> None:
    """The weights become new constants, as other ops may share the old ones."""
    # A scalar suits a bias of any length, and TensorFlow's suites have wrong ones.
    length = channels
    if all(part is None or not part.ndim for part in (affine.scale, affine.shift)):
        length = shapes.count(shape_of(conv.operands[-1])) or channels
    before, bias = Affine(shift=_constant_bias(conv, length)), None
    if (shift := before.then(affine).shift) is not None:
        with np.errstate(all="ignore"):
            bias = Elements.from_array(np.asarray(shift), element_of(conv.result))
        require_finite(shift, bias.scalar)
        require_harmless_bias(before, affine, bias.scalar)
    if affine.scales and affine.scale is not None:
        set_operand(conv, _FILTER, _scaled_filter(conv, affine.scale, channels))
    if bias is not None:
        vector = Builder(conv, dialect="tfl").constant(bias.reshaped((length,)))
        set_operand(conv, len(conv.operands) - 1, vector)


def _scaled_filter(conv: tfl.ConvolutionOp, scale: Array, channels: int) -> SSAValue:
    """Behind quantize and dequantize, and perhaps a transpose, its steps are scaled with it."""
    source, axis = conv.operands[_FILTER], conv.CHANNEL_AXIS
    if isinstance(op := source.owner, tfl.TransposeOp) and len(p := permutation_of(op) or ()) == 4:
        source, axis = op.input, p[axis]
    back = source.owner
    quantize = back.input.owner if isinstance(back, tfl.DequantizeOp) else None
    if not isinstance(quantize, tfl.QuantizeOp):
        source, axis, quantize = conv.operands[_FILTER], conv.CHANNEL_AXIS, None
    filter = _float_constant(conv, quantize.input if quantize else source, "filter")
    if shapes.ranked(filter.shape, 4)[axis] != channels:
        raise Declined("not fused: the convolution's filter is for another number of channels")
    build = Builder(cast(Operation, back) if quantize else conv, dialect="tfl")
    scaled = build.constant(scaled_along(filter, axis, scale))
    if quantize is None:
        return scaled
    element = quantization.rescaled(element_of(quantize.result), scale.ravel().tolist(), axis)
    type = with_element(quantize.result, element)
    stored = build(tfl.QuantizeOp, scaled, type=type, qtype=type)
    floats = build(tfl.DequantizeOp, stored, type=source.type)
    if source is conv.operands[_FILTER]:
        return floats
    return Builder(conv).copy(cast(Operation, op), {source: floats}).results[0]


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
