"""The canonicalization patterns of the StableHLO ops."""

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, source_of
from conv_opt.ir.folding import evaluated
from conv_opt.ir.layout import is_identity, permute
from conv_opt.ir.tensors import scalar_in, shape_of
from conv_opt.lazy import np
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Simplification

_MAX_STEPS = 64


class DropIdleConvert(Simplification):
    """convert(x) to the type of x    =>    x"""

    ROOT = hlo.ConvertOp

    def rewrite(self, op: hlo.ConvertOp, build: Builder) -> SSAValue:
        return op.operand


class MergeReshapes(Simplification):
    """reshape(reshape(x))    =>    reshape(x), or x if that has the shape"""

    ROOT = hlo.ReshapeOp

    def rewrite(self, op: hlo.ReshapeOp, build: Builder) -> SSAValue:
        if isinstance(inner := op.operand.owner, hlo.ReshapeOp):
            set_operand(op, 0, inner.operand)
        return op.operand


class MergeTransposes(Simplification):
    """transpose(transpose(x, p), q)    =>    transpose(x, p[q]), or x if that moves nothing"""

    ROOT = hlo.TransposeOp

    def rewrite(self, op: hlo.TransposeOp, build: Builder) -> SSAValue | None:
        x, permutation = op.operand, op.permutation
        if isinstance(inner := x.owner, hlo.TransposeOp):
            x, permutation = inner.operand, permute(inner.permutation, permutation)
        if is_identity(permutation):
            return x
        if x is op.operand:
            return None
        return build(hlo.TransposeOp, x, permutation=permutation, type=op.result.type)


class MergeBroadcasts(Simplification):
    """broadcast(broadcast(x, a), b)    =>    broadcast(x, b[a]), or x if that repeats nothing"""

    ROOT = hlo.BroadcastInDimOp

    def rewrite(self, op: hlo.BroadcastInDimOp, build: Builder) -> SSAValue | None:
        if isinstance(inner := op.operand.owner, hlo.BroadcastInDimOp):
            op.broadcast_dimensions = permute(op.broadcast_dimensions, inner.broadcast_dimensions)
            set_operand(op, 0, inner.operand)
        return op.operand if is_identity(op.broadcast_dimensions) else None


class MeasureEarlier(Simplification):
    """get_dimension_size(add(x, broadcast(b)))    =>    get_dimension_size(x)

    The values inside a layer then have no other users.
    """

    ROOT = hlo.GetDimensionSizeOp

    def rewrite(self, op: hlo.GetDimensionSizeOp, build: Builder) -> None:
        x = op.operand
        for _ in range(_MAX_STEPS):
            operands = x.owner.operands if isinstance(x.owner, hlo.ElementwiseOp) else ()
            whole = (v for v in operands if shape_of(v) == shape_of(x))
            if (found := next((v for v in whole if source_of(v).value is v), None)) is None:
                break
            x = found
        set_operand(op, 0, x)


class FoldBeforeBroadcast(Simplification):
    """rsqrt(broadcast(variance))    =>    broadcast(rsqrt(variance)), with the constant folded"""

    ROOT = hlo.ElementwiseOp | hlo.ConvertOp

    def rewrite(self, op: hlo.SingleResultOp, build: Builder) -> SSAValue | None:
        whole = (x.owner for x in op.operands if shape_of(x) == shape_of(op.result))
        spread = next((each for each in whole if isinstance(each, hlo.Broadcasting)), None)
        if spread is None or not all(map(scalar_in, (*op.operands, op.result))):
            return None
        constants = [elements for x in op.operands if (elements := compact_constant(x))]
        if len(constants) < len(op.operands):
            return None
        shape = np.broadcast_shapes(*(elements.shape for elements in constants))
        if shapes.count(shape) != max(elements.count for elements in constants):
            raise Declined("not folded: its result is larger than its operands")
        (result,) = evaluated(op, [np.broadcast_to(c.array(), shape) for c in constants], False)
        folded = build.constant(result)
        if shape == shape_of(op.result):
            return folded
        settings = {"broadcast_dimensions": range(len(shape)), "type": op.result.type}
        return build(type(spread), folded, *spread.operands[1:], **settings)


PATTERNS = (
    MergeReshapes(),
    DropIdleConvert(),
    MergeTransposes(),
    MergeBroadcasts(),
    MeasureEarlier(),
    FoldBeforeBroadcast(),
)
