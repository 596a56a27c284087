"""Lowers convolutions, matrix products and pooling, and fuses their biases."""

from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.tensors import element_of, is_float, rank_of, ranked_shape, refined, shape_of
from conv_opt.ir.walking import sole_user
from conv_opt.passes.general.folding import fold
from conv_opt.passes.general.qdq import is_weights
from conv_opt.passes.targets.tflite.builtins import as_i32
from conv_opt.passes.targets.tflite.convolutions import LowerBackpropInput, LowerForwardConvolution
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_if_dead, move, replace, retype, set_operand
from conv_opt.rewrite.pattern import Legalization, Pattern

FILTER = 1
"""Its place among the operands of every layer. The bias comes last."""

_MAX_PRODUCT_RANK = 5


class _Forward(LowerForwardConvolution):
    DIALECT = "tf"  # Its constants stay undecoded.


class _Transposed(LowerBackpropInput):
    DIALECT = "tf"


def layer_lowerings() -> list[Pattern]:
    return [_Forward([f32]), _Transposed(), LowerVolume(), LowerProduct(), LowerPool()]


def _require_f32(*values: SSAValue) -> None:
    for value in values:
        if element_of(value) != f32:
            raise Declined(f"LiteRT's kernel takes no {element_of(value)}")


@dataclass
class LowerVolume(Legalization):
    """Conv3D(x, w)  =>  conv_3d(x, w, none), and likewise the transposed convolution"""

    ROOT = (tf.Conv3DOp, tf.Conv3DBackpropInputV2Op)

    assume_one_group: bool = False
    """Where the channels are dynamic, as TensorFlow's pass does."""

    def rewrite(self, op: tf.ConvolutionOp, build: Builder) -> SSAValue:
        conv, operands = op.geometry, list(op.operands)
        _require_f32(op.result, *operands[-2:])
        plain = conv.groups == 1 or (conv.groups is None and self.assume_one_group)
        if op.data_format != "NDHWC" or not plain:
            raise Declined("LiteRT's kernel needs NDHWC, and has no groups")
        settings: dict[str, Any] = {"fused_activation_function": "NONE", "padding": op.padding}
        for axis, letter in enumerate("dhw"):
            settings[f"stride_{letter}"] = conv.window.strides[axis]
            settings[f"dilation_{letter}_factor"] = conv.window.dilations[axis]
        kind, bias = tfl.Conv3DOp, tfl.absent(build)
        if isinstance(op, tf.BackpropInputOp):
            kind, operands[0] = tfl.Conv3DTransposeOp, as_i32(build, operands[0])
        return build(kind, *operands, bias, type=op.result.type, **settings)


class LowerProduct(Legalization):
    """MatMul(x, constant)  =>  fully_connected(x, Transpose(constant), none)
    MatMul(x, y)         =>  batch_matmul(x, y)
    """

    ROOT = tf.MatrixProductOp

    def rewrite(self, op: tf.MatrixProductOp, build: Builder) -> SSAValue:
        op.infer()
        x, y = op.operands
        _require_f32(x, y, op.result)
        (flips_x, flips_y), rank = op.transposes, max(len(ranked_shape(x)), len(ranked_shape(y)))
        if rank_of(y) == 2 and is_weights(y) and shapes.count(shape_of(y)):
            return _fully_connected(op, build, rank)
        if rank > _MAX_PRODUCT_RANK:
            raise Declined(f"LiteRT's kernel goes up to rank {_MAX_PRODUCT_RANK}")
        return build(tfl.BatchMatMulOp, x, y, type=op.result.type, adj_x=flips_x, adj_y=flips_y)


def _fully_connected(op: tf.MatrixProductOp, build: Builder, rank: int) -> SSAValue:
    (x, y), (flips_x, flips_y) = op.operands, op.transposes
    if flips_x:
        x = build(tfl.TransposeOp, x, build.ints([*range(rank - 2), rank - 1, rank - 2]))
    filter = y if flips_y else build(tf.TransposeOp, y, build.ints([1, 0]))
    dense = build(
        tfl.FullyConnectedOp,
        *(x, filter, tfl.absent(build)),
        type=op.result.type,
        fused_activation_function="NONE",
        keep_num_dims=rank > 2,
        weights_format="DEFAULT",
    )
    if not flips_y and isinstance(transpose := filter.owner, Operation):
        fold(transpose)
    return dense


class LowerPool(Legalization):
    """MaxPool(x)  =>  max_pool_2d(x)"""

    ROOT = (tf.MaxPoolOp, tf.AvgPoolOp)

    def rewrite(self, op: tf.MaxPoolOp | tf.AvgPoolOp, build: Builder) -> SSAValue:
        op.infer()
        _require_f32(op.input)
        if op.data_format != "NHWC" or {*op.ksize[::3], *op.strides[::3]} != {1}:
            raise Declined("its window spans the batch or the channels")
        return build(
            tfl.MaxPool2DOp if isinstance(op, tf.MaxPoolOp) else tfl.AveragePool2DOp,
            op.input,
            type=op.result.type,
            filter_height=op.ksize[1],
            filter_width=op.ksize[2],
            fused_activation_function="NONE",
            padding=op.padding,
            stride_h=op.strides[1],
            stride_w=op.strides[2],
        )


class FuseBias(Pattern):
    """add(fully_connected(x, w, none), b)  =>  fully_connected(x, w, b)

    Constant scales and shifts have been folded already, so a layer has one bias at most.
    """

    ROOT = tfl.AddOp

    def rewrite(self, op: tfl.AddOp, build: Builder) -> None:
        for value, bias in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
            if not isinstance(layer := value.owner, tfl.LayerOp) or sole_user(value) is not op:
                continue
            # The bias of an integer kernel has another type than the operand of an add.
            if layer.fused_activation_function != "NONE" or has_bias(layer) or not is_float(value):
                continue
            channels = channels_of(layer)
            # LiteRT's converter would compare this op's bias with the input's channels.
            if (
                isinstance(layer, tfl.Conv3DTransposeOp)
                and channels != ranked_shape(layer.filter)[4]
            ):
                continue
            if channels and shape_of(bias) == (channels,) and value.type == op.result.type:
                move(layer, op)
                set_operand(layer, len(layer.operands) - 1, bias)
                layer.fused_activation_function = op.fused_activation_function
                replace(op, [value])
                erase_if_dead([bias])
                return


class SupplyBias(Pattern):
    """conv_2d(x, w, none)  =>  conv_2d(x, w, zeros), as the kernel insists on a bias"""

    ROOT = tfl.ForwardConvolutionOp
    DIALECT = "tf"

    def rewrite(self, op: tfl.ForwardConvolutionOp, build: Builder) -> None:
        if tfl.is_absent(op.bias) and element_of(op.input) == f32 and (size := channels_of(op)):
            set_operand(op, 2, build.constant(Elements.from_values([0], (size,), f32)))


def channels_of(layer: tfl.LayerOp) -> int | None:
    return ranked_shape(layer.operands[FILTER])[layer.CHANNEL_AXIS]


def has_bias(layer: tfl.LayerOp) -> bool:
    if tfl.is_absent(bias := layer.operands[-1]):
        return False
    elements: Elements | None = constant_of(bias)
    return elements is None or elements.splat_value() != 0


class FuseActivation(Pattern):
    """relu(conv_2d(x, w, b))  =>  conv_2d(x, w, b) {RELU}, and likewise after add and its kin"""

    ROOT = tfl.ActivationOp

    def rewrite(self, op: tfl.ActivationOp, build: Builder) -> None:
        if isinstance(producer := op.x.owner, tfl.FusingOp):
            check_fusable(producer, op)
            absorb(producer, op, op.FUSED)


def check_fusable(producer: tfl.FusingOp, user: tfl.TFLOp) -> None:
    if not producer.result.has_one_use() or producer.parent is not user.parent:
        raise Declined("not fused: its input is shared, or comes from another block")
    if producer.fused_activation_function != "NONE":
        raise Declined("not fused: an activation comes before it")
    if not is_float(user.result) or {*map(element_of, user.operands)} != {element_of(user.result)}:
        raise Declined("not fused: its elements are not floats of one type")
    # The producer takes the user's type, which must not contradict what it computes.
    for type in producer.infer() if producer.CHECKS else producer.result_types:
        refined(user.result.type, type)


def absorb(producer: tfl.FusingOp, user: Operation, activation: str) -> None:
    producer.fused_activation_function = activation
    operands = [value for value in user.operands if value is not producer.result]
    replace(user, [retype(producer.result, user.results[0].type)])
    erase_if_dead(operands)
