"""-tfl-legalize-tf"""

from dataclasses import dataclass

from xdsl.dialects.builtin import f32, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, rank_of, refined, shape_of
from conv_opt.options import option, unsupported
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.passes.targets.tflite.convolutions import LowerBackpropInput, LowerConvolution
from conv_opt.passes.targets.tflite.layers import LowerVolume
from conv_opt.passes.tensorflow.tflite.constants import tidy_constants
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_MAX_RANK = 4
"""What every version of the runtime can broadcast, transpose and pad."""

_ARITHMETIC = {"+": tfl.AddOp, "-": tfl.SubOp, "*": tfl.MulOp, "/": tfl.DivOp}
_MOVEMENTS: dict[type[Operation], type[tfl.SingleTFBasedOp]] = {
    tf.TransposeOp: tfl.TransposeOp,
    tf.ReshapeOp: tfl.ReshapeOp,
    tf.PadOp: tfl.PadOp,
}


@dataclass(frozen=True)
class LegalizeTF(FunctionPass):
    """Lower transposed and 3-D convolutions, and the arithmetic and activations around, to tfl."""

    name = "tfl-legalize-tf"

    run_tfl_runtime_verification: bool = option(
        True, "Either way, only what the runtime can run is lowered"
    )
    preserve_assert_op: bool = unsupported(True, "tf.Assert is always kept")

    def apply_to_function(self, function: FuncOp) -> None:
        lowerings = (LowerBackpropInput(), LowerArithmetic(), LowerActivation(), LowerMovement())
        volumes = LowerVolume(assume_one_group=True)
        apply_patterns(function, FoldConstants(), *lowerings, volumes, ExplainConvolution())
        tidy_constants(function)


def _require_f32(*values: SSAValue) -> None:
    if any(element_of(value) != f32 for value in values):
        raise Declined("only f32 is lowered to TFLite")


def _require_low_rank(*values: SSAValue) -> None:
    if any(rank is None or rank > _MAX_RANK for rank in map(rank_of, values)):
        raise Declined(f"its rank is not known to be at most {_MAX_RANK}")


class LowerArithmetic(LowerConvolution):
    """AddV2(x, y)  =>  add(x, y)"""

    ROOT = (tf.ArithmeticOp, tf.BiasAddOp)

    def legalize(self, op: tf.ArithmeticOp | tf.BiasAddOp, build: Builder) -> SSAValue:
        if isinstance(op, tf.BiasAddOp) and op.data_format != "NHWC":
            raise Declined("TFLite needs NHWC: run --to-nhwc first")
        kind = tfl.AddOp if isinstance(op, tf.BiasAddOp) else _ARITHMETIC[op.OPERATOR]
        _require_f32(*op.operands, op.result)
        _require_low_rank(*op.operands)
        shapes.merge(shape_of(op.result), shapes.broadcast(*map(shape_of, op.operands)))
        return build(kind, *op.operands, type=op.result.type, fused_activation_function="NONE")


class LowerActivation(LowerConvolution):
    """Relu(x)  =>  relu(x)"""

    ROOT = (tf.ReluOp, tf.Relu6Op)

    def legalize(self, op: tf.ActivationOp, build: Builder) -> SSAValue:
        _require_f32(op.x, op.result)
        return build(
            tfl.ReluOp if op.ACTIVATION == "relu" else tfl.Relu6Op, op.x, type=op.result.type
        )


class LowerMovement(LowerConvolution):
    """Transpose(x, i64 axes)  =>  transpose(x, i32 axes), and likewise Reshape and Pad"""

    ROOT = tuple(_MOVEMENTS)

    def legalize(self, op: TensorOp, build: Builder) -> SSAValue:
        kind, (x, amounts) = _MOVEMENTS[type(op)], op.operands
        _require_f32(x, op.result)
        if not isinstance(op, tf.ReshapeOp):
            _require_low_rank(x)
        result, inferred = op.result.type, op.infer()
        if all(isinstance(use.operation, tfl.ConvolutionOp) for use in op.result.uses):
            result = refined(result, *inferred)
        # TensorFlow takes negative axes, and 64 bits.
        ints = op.permutation if isinstance(op, tf.TransposeOp) else static_ints(amounts)
        if ints is not None and max(ints, default=0) < 2**31:
            amounts = build.ints(ints, shape=(len(ints) // 2, 2) if kind is tfl.PadOp else None)
        elif element_of(amounts) != i32 or isinstance(op, tf.TransposeOp):
            raise Declined("its second operand is not a 32-bit constant")
        return build(kind, x, amounts, type=result)


class ExplainConvolution(Pattern):
    """Says why this pass leaves the other convolutions."""

    def looks_at(self, op_class: type[Operation]) -> bool:
        lowered = (tf.Conv2DBackpropInputOp, *LowerVolume.ROOT)
        return issubclass(op_class, tf.ConvolutionOp) and op_class not in lowered

    def rewrite(self, op: tf.ConvolutionOp, build: Builder) -> None:
        if isinstance(op, tf.BackpropFilterOp):
            raise Declined("gradients of filters are not lowered to TFLite")
        if isinstance(op, tf.ForwardConvolutionOp):
            raise Declined("forward convolutions are the job of -tfl-prepare-tf")
        raise Declined("tfl.transpose_conv has no groups: run --backprop-to-conv=target=tf first")
