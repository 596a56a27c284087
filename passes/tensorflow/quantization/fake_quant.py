"""-quant-convert-fake-quant-to-qdq"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.quant import UniformType
from conv_opt.ir.constants import constant_of
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import shape_of
from conv_opt.lazy import Array, np
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general import qdq
from conv_opt.passes.general.folding import hoist_constants
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern, apply_patterns


@dataclass(frozen=True)
class ConvertFakeQuantToQDQ(FunctionPass):
    """Turn 8-bit FakeQuant ops with constant ranges into a qcast and a dcast."""

    name = "quant-convert-fake-quant-to-qdq"

    def apply_to_function(self, function: FuncOp) -> None:
        apply_patterns(function, _SkipCopiesOfRange())
        apply_patterns(function, FakeQuantToCasts())
        hoist_constants(function)


class _SkipCopiesOfRange(Pattern):
    """FakeQuant(x, Identity(min), Identity(max))  =>  FakeQuant(x, min, max)"""

    ROOT = tf.FakeQuantOp

    def rewrite(self, op: tf.FakeQuantOp, build: Builder) -> None:
        for index, end in enumerate(op.range_operands, start=1):
            if isinstance(copy := end.owner, tf.IdentityOp) and constant_of(copy.x):
                set_operand(op, index, copy.x)


class FakeQuantToCasts(Pattern):
    """FakeQuant(x, min, max)  =>  dcast(qcast(x))"""

    ROOT = tf.FakeQuantOp

    def rewrite(self, op: tf.FakeQuantOp, build: Builder) -> SSAValue:
        if op.num_bits != 8:
            raise Declined("not converted: it does not have 8 bits")
        op.infer()
        trained, x = qdq.trained_type(op), op.operands[0]
        (first, last), (low, high) = trained.storage_range, _ends(op)
        require(low.shape == high.shape == trained.scale_shape, "has a range of the wrong rank")
        if op.PER_CHANNEL and (shape_of(x) or (None,))[-1] is None:
            raise Declined("not converted: its number of channels is dynamic")
        type = UniformType.of(
            (high - low) / (last - first),  # TensorFlow's types keep it as a double.
            np.reshape(trained.zero_points, trained.scale_shape),
            axis=trained.axis,
            narrow_range=op.narrow_range,
        )
        return build.factory.dequantize(build, qdq.quantize(build, x, type), op.result.type)


def _ends(op: tf.FakeQuantOp) -> list[Array]:
    if isinstance(op, tf.FakeQuantWithMinMaxArgsOp):
        return [np.array(op.min), np.array(op.max)]
    return [end.array().astype(np.float64) for end in map(constant_of, op.range_operands) if end]
