"""What -tfl-optimize does to the ops before a convolution."""

from dataclasses import replace
from typing import cast

from xdsl.dialects.builtin import f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from conv_opt.analysis.activations import activation_after
from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf, tfl
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.geometry import Window
from conv_opt.ir.layers import AffineInterface, Channels, affine_of, peak
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.ir.walking import ops_of, sole_user
from conv_opt.lazy import np
from conv_opt.passes.fusion.inputs import MAX_SHIFT
from conv_opt.passes.fusion.weights import require_finite, scaled_along
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value, set_operand
from conv_opt.rewrite.pattern import Pattern


def fuse_hard_swishes(function: FuncOp) -> None:
    """x * add(x, 3) {RELU6} * (1 / 6)    =>    hard_swish(x), however it is written"""
    for op in ops_of(function):
        for x in op.operands if isinstance(op, tfl.AddOp) and op.parent else ():
            found = activation_after(x) if element_of(x) == f32 and not constant_of(x) else None
            if found and found.name == "hard_swish" and len(found.ops) > 1:
                build = Builder(found.ops[-1])
                replace_value(found.result, build(tfl.HardSwishOp, x, type=found.result.type))
                break


class FusePad(Pattern):
    """conv_2d(pad(x, what SAME would add), w) {VALID}    =>    conv_2d(x, w) {SAME}"""

    ROOT = (tfl.ForwardConvolutionOp, tfl.Conv3DOp)

    def rewrite(self, op: tfl.ForwardConvolutionOp | tfl.Conv3DOp, build: Builder) -> None:
        if not isinstance(pad := op.input.owner, tfl.PadOp) or op.padding != "VALID":
            return
        window, amounts = replace(_window(op), padding="SAME"), static_ints(pad.padding)
        sizes = shapes.ranked(shape_of(pad.input), len(window.sizes) + 2)[1:-1]
        # An integer pad must not change the scale on its way.
        if not amounts or element_of(pad.input) != element_of(pad.result) or 0 in sizes:
            return
        if tf.pairs(amounts) == ((0, 0), *window.pads(sizes), (0, 0)):
            op.padding = "SAME"
            set_operand(op, 0, pad.input)


def _window(op: tfl.ForwardConvolutionOp | tfl.Conv3DOp) -> Window:
    if isinstance(op, tfl.ForwardConvolutionOp):
        return op.window(shape_of(op.filter))
    with op.as_tf() as tf_op:
        return cast(tf.Conv3DOp, tf_op).unchecked(None, shape_of(op.filter)).window


class FuseInputArithmetic(Pattern):
    """conv_2d(add(x, c), w, b) {VALID}    =>    conv_2d(x, w, b + c * sum(w)), for a scalar c
    conv_2d(mul(x, c), w, b)            =>    conv_2d(x, w * c, b)
    """

    ROOT = tfl.ForwardConvolutionOp

    def rewrite(self, op: tfl.ForwardConvolutionOp, build: Builder) -> None:
        while isinstance(step := op.input.owner, tfl.ArithmeticOp) and _fuse(step, op, build):
            set_operand(op, 0, step.lhs)


def _fuse(step: tfl.ArithmeticOp, conv: tfl.ForwardConvolutionOp, build: Builder) -> bool:
    number, filter = constant_of(step.rhs), constant_of(conv.filter)
    if not (number and number.count == 1 and filter and filter.count and len(filter.shape) == 4):
        return False
    plain = step.fused_activation_function == "NONE" and step.lhs.type == step.result.type
    if not plain or {element_of(conv.input), element_of(conv.filter)} != {f32}:
        return False
    if sole_user(step.result) is not conv:
        return False
    with step.as_tf() as tf_op:
        affine = affine_of(cast(AffineInterface, tf_op), step.lhs, Channels(4, 3, 1))
    if affine.scale is not None:
        set_operand(conv, 1, _constant(build, scaled_along(filter, 0, affine.scale)))
        return True
    channels, bias = filter.shape[conv.CHANNEL_AXIS], constant_of(conv.bias)
    has_room = tfl.is_absent(conv.bias) or (bias is not None and bias.shape == (channels,))
    if affine.shift is None or not peak(affine.shift) <= MAX_SHIFT:
        return False
    if conv.padding != "VALID" or not has_room:
        return False
    others = tuple(axis for axis in range(4) if axis != conv.CHANNEL_AXIS)
    total = filter.array().sum(others, np.float64) * affine.shift + (bias.array() if bias else 0)
    require_finite(total, filter.scalar)
    set_operand(conv, 2, _constant(build, Elements.from_array(total, f32)))
    return True


def _constant(build: Builder, elements: Elements) -> SSAValue:
    """TensorFlow writes these as `pseudo_const`, and its suites expect that."""
    return build(tfl.PseudoConstOp, value=DenseAttr(elements))
