"""Reshapes that LiteRT's kernels can do without, and that would keep a bias from its layer."""

from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.dialects import tf
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.ir.walking import sole_user
from conv_opt.passes.general.qdq import is_weights
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern


class KeepRows(Pattern):
    """Reshape(MatMul(Reshape(x), w), the leading sizes of x)    =>    BatchMatMulV2(x, w)"""

    ROOT = tf.ReshapeOp

    def rewrite(self, op: tf.ReshapeOp, build: Builder) -> SSAValue | None:
        product = op.tensor.owner
        if not isinstance(product, tf.MatMulOp) or sole_user(op.tensor) is not op:
            return None
        rows, weights = product.operands
        if product.transpose_a or not isinstance(rows.owner, tf.ReshapeOp):
            return None
        x, sizes = rows.owner.tensor, SizeAnalysis()
        if not is_weights(weights) or (rank_of(x) or 0) < 3 or rank_of(op.result) is None:
            return None
        *leading, length = sizes.dims(x)
        if length != sizes.dims(rows)[-1] or tuple(leading) != sizes.dims(op.result)[:-1]:
            return None
        return build(tf.BatchMatMulV2Op, x, weights, adj_y=product.transpose_b, type=op.result.type)


class KeepAxes(Pattern):
    """Reshape(Mean(x, [1, 2]), [n, 1, 1, c])    =>    Mean(x, [1, 2]) {keep_dims}"""

    ROOT = tf.ReshapingOp

    def rewrite(self, op: tf.ReshapingOp, build: Builder) -> SSAValue | None:
        reduction, shape = op.operands[0].owner, shape_of(op.result)
        if not isinstance(reduction, tf.ReductionOp) or sole_user(reduction.result) is not op:
            return None
        if (
            (axes := reduction.axes) is None
            or shape is None
            or shape.count(None) > (0 not in shape)
        ):
            return None
        given = enumerate(shape_of(reduction.input) or ())
        if shape != tuple(1 if axis in axes else size for axis, size in given):
            return None
        return build(type(reduction), *reduction.operands, keep_dims=True, type=op.result.type)
