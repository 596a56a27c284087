"""Non-maximum suppression, on LiteRT's builtin."""

from math import inf

from xdsl.dialects.builtin import f32, i32

from conv_opt.analysis.sizes import static_int
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import tensor_type
from conv_opt.lazy import np
from conv_opt.passes.decompose.suppression import largest
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


def _suppress(
    boxes: Tensor, scores: Tensor, limit: Tensor, overlap: Tensor, floor: Tensor
) -> tuple[Tensor, Tensor]:
    """`limit` indices, and how many of them are valid.

    The builtin takes equal scores in any order, so it is given their ranks. And it drops a box that
    overlaps by just the threshold, which TensorFlow keeps.
    """
    threshold = constant_of(overlap.value)
    if threshold is None or not 0 <= threshold.array().item() < 1 or boxes.element != f32:
        raise Declined("it needs f32 boxes, and a constant threshold of overlap below 1")
    above = boxes.like(np.nextafter(threshold.array().reshape(()), np.float32(1)))
    if (count := scores.dims[0]) == 0:
        raise Declined("it has no boxes")
    ordered, order = largest(scores.where(scores > floor, -inf), count)
    ranks = (order.like(count) - scores.iota(0)).convert(f32).where(ordered > floor, 0)
    types = [tensor_type((static_int(limit.value),), i32), tensor_type((), i32)]
    operands = (boxes.take(order, 0), ranks, limit, above, boxes.like(0))
    chosen, valid = boxes.build.results_of(tfl.NonMaxSuppressionV4Op, *operands, type=types)
    # One more entry gives the padding a row to read, where there are no boxes.
    return order.pad_axis(0, 0, 1).take(chosen, 0), valid


@RULES.of(tf.NonMaxSuppressionV2Op, tf.NonMaxSuppressionV3Op, tf.NonMaxSuppressionV4Op)
def suppress(op: tf.SuppressionOp, boxes: Tensor, *others: Tensor) -> Results:
    indices, valid = _suppress(boxes, *[*others, boxes.like(-inf)][:4])
    if op.is_padded:
        return indices.where(indices.iota(0) < valid, 0), valid
    return indices.slice_axis(0, 0, valid.entries()[0]), valid
