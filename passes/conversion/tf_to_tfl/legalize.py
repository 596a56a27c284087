"""-tfl-legalize-tf"""

from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import f32, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.ir import shapes
from conv_opt.ir.constants import static_ints
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, rank_of, refined, shape_of
from conv_opt.options import option, unsupported
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.conversion.tf_to_tfl.convolutions import lower_backprop_input
from conv_opt.passes.conversion.tf_to_tfl.sweep import Rule, apply_rules

_MAX_RANK = 4
"""What every version of the runtime can broadcast, transpose and pad."""


@dataclass(frozen=True)
class LegalizeTF(FunctionPass):
    """Lower Conv2DBackpropInput, and the arithmetic and activations around convolutions, to tfl."""

    name = "tfl-legalize-tf"

    run_tfl_runtime_verification: bool = option(
        True, "Either way, only what the runtime can run is lowered"
    )
    preserve_assert_op: bool = unsupported(True, "tf.Assert is always kept")

    def apply_to_function(self, function: FuncOp) -> None:
        apply_rules(function, _RULES)


def _require_f32(*values: SSAValue) -> None:
    if any(element_of(value) != f32 for value in values):
        raise Declined("only f32 is lowered to TFLite")


def _require_low_rank(*values: SSAValue) -> None:
    if any(rank is None or rank > _MAX_RANK for rank in map(rank_of, values)):
        raise Declined(f"its rank is not known to be at most {_MAX_RANK}")


def _arithmetic(kind: type[tfl.ArithmeticOp], op: TensorOp, build: tfl.TFLBuilder) -> SSAValue:
    """AddV2(x, y)  =>  add(x, y)"""
    _require_f32(*op.operands, op.result)
    _require_low_rank(*op.operands)
    shapes.merge(shape_of(op.result), shapes.broadcast(*map(shape_of, op.operands)))
    return build(kind, *op.operands, type=op.result.type, fused_activation_function="NONE")


def _bias_add(op: tf.BiasAddOp, build: tfl.TFLBuilder) -> SSAValue:
    """BiasAdd(x, b)  =>  add(x, b)"""
    if op.data_format != "NHWC":
        raise Declined("TFLite needs NHWC: run --to-nhwc first")
    return _arithmetic(tfl.AddOp, op, build)


def _activation(kind: type[tfl.ActivationOp], op: tf.UnaryOp, build: tfl.TFLBuilder) -> SSAValue:
    """Relu(x)  =>  relu(x)"""
    _require_f32(op.x, op.result)
    return build(kind, op.x, type=op.result.type)


def _moving(kind: type[tfl.TwinOp], op: TensorOp, build: tfl.TFLBuilder) -> SSAValue:
    """Transpose(x, i64 axes)  =>  transpose(x, i32 axes), and likewise Reshape and Pad"""
    x, amounts = op.operands
    _require_f32(x, op.result)
    if not isinstance(op, tf.ReshapeOp):
        _require_low_rank(x)
    type, inferred = op.result.type, op.infer()
    if all(isinstance(use.operation, tfl.ConvolutionOp) for use in op.result.uses):
        type = refined(type, *inferred)
    # TensorFlow takes negative axes, and 64 bits.
    ints = op.permutation if isinstance(op, tf.TransposeOp) else static_ints(amounts)
    if ints is not None and max(ints, default=0) < 2**31:
        amounts = build.ints(ints, shape=(len(ints) // 2, 2) if kind is tfl.PadOp else None)
    elif element_of(amounts) != i32 or isinstance(op, tf.TransposeOp):
        raise Declined("its second operand is not a 32-bit constant")
    return build(kind, x, amounts, type=type)


def _left(reason: str) -> Rule:
    def rule(op: Operation, build: tfl.TFLBuilder) -> SSAValue:
        raise Declined(reason)

    return rule


_RULES: dict[type[Operation], Rule] = {
    tf.Conv2DBackpropInputOp: lower_backprop_input,
    tf.BiasAddOp: _bias_add,
    tf.AddOp: partial(_arithmetic, tfl.AddOp),
    tf.AddV2Op: partial(_arithmetic, tfl.AddOp),
    tf.SubOp: partial(_arithmetic, tfl.SubOp),
    tf.MulOp: partial(_arithmetic, tfl.MulOp),
    tf.DivOp: partial(_arithmetic, tfl.DivOp),
    tf.RealDivOp: partial(_arithmetic, tfl.DivOp),
    tf.ReluOp: partial(_activation, tfl.ReluOp),
    tf.Relu6Op: partial(_activation, tfl.Relu6Op),
    tf.TransposeOp: partial(_moving, tfl.TransposeOp),
    tf.ReshapeOp: partial(_moving, tfl.ReshapeOp),
    tf.PadOp: partial(_moving, tfl.PadOp),
    **dict.fromkeys(
        (
            tf.Conv2DBackpropFilterOp,
            tf.DepthwiseConv2dNativeBackpropFilterOp,
            tf.Conv3DOp,
            tf.Conv3DBackpropInputV2Op,
            tf.Conv3DBackpropFilterV2Op,
        ),
        _left("3-D convolutions and gradients of filters are not lowered to TFLite"),
    ),
    **dict.fromkeys(
        (tf.Conv2DOp, tf.DepthwiseConv2dNativeOp),
        _left("forward convolutions are the job of -tfl-prepare-tf"),
    ),
    tf.DepthwiseConv2dNativeBackpropInputOp: _left(
        "tfl.transpose_conv has no groups: run --backprop-to-conv=target=tf first"
    ),
}
