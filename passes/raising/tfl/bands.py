"""A .tflite file of ours holds a large depthwise filter in bands, which only XNNPACK needs."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.ir import shapes
from conv_opt.ir.tensors import shape_of
from conv_opt.passes.raising.tfl.weights import joined
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern


class _Band(NamedTuple):
    layer: tf.DepthwiseConv2dNativeOp
    image: SSAValue
    rows: range
    """Of the image, which the layer reads."""
    taps: tuple[int, ...]


class JoinBands(Pattern):
    """Depthwise(x[:, :-2], v) + Depthwise(x[:, 3:], w)  =>  Depthwise(x, ConcatV2(v, w))"""

    ROOT = tf.AddV2Op

    def rewrite(self, op: tf.BinaryOp, build: Builder) -> SSAValue | None:
        bias = op.x.owner if isinstance(op.x.owner, tf.BiasAddOp) and op.x.has_one_use() else None
        upper, lower = _band(bias.operands[0] if bias else op.x), _band(op.y)
        if not (upper and lower and upper.image is lower.image and op.x.type == op.y.type):
            return None
        is_alike = upper.layer.strides == lower.layer.strides and upper.taps[1:] == lower.taps[1:]
        if not is_alike or lower.rows.start != upper.rows.start + upper.taps[0]:
            return None
        given = (upper.image, upper.layer.filter, lower.layer.filter)
        image, *filters = FormulaBuilder(op).tensors(given)
        if (filter := joined(*filters)) is None:
            return None
        rows = image.slice_axis(1, upper.rows.start, lower.rows.stop)
        y = rows.apply(type(upper.layer), filter, **upper.layer.properties)
        return (y.apply(tf.BiasAddOp, bias.bias, **bias.properties) if bias else y).value


def _band(y: SSAValue) -> _Band | None:
    if not isinstance(layer := y.owner, tf.DepthwiseConv2dNativeOp) or not y.has_one_use():
        return None
    is_basic = (layer.padding, layer.data_format, max(layer.dilations)) == ("VALID", "NHWC", 1)
    if not (is_basic and isinstance(part := layer.input.owner, tf.SliceOp)):
        return None
    taps, begin = shape_of(layer.filter), static_ints(part.begin)
    image, own = (shapes.ranked(shape_of(x), 4) for x in (part.input, part.result))
    takes_batch = image[0] == own[0] and (own[0] or (static_ints(part.size) or (0,))[0] == -1)
    sizes = own[1:]
    if not (begin and takes_batch and shapes.is_static(taps) and shapes.is_static(sizes)):
        return None
    is_rows = image[2:] == own[2:] and not any((begin[0], *begin[2:]))
    rows = range(begin[1], begin[1] + sizes[0])
    return _Band(layer, part.input, rows, taps) if is_rows else None
