"""Resizing in NCHW. TensorFlow's resize ops only take NHWC, but they treat each channel alone."""

from conv_opt.analysis.sizes import known_ints, static_ints
from conv_opt.dialects import tf
from conv_opt.ir.layout import into_format, permute
from conv_opt.ir.shapes import is_static, ranked
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value, retype
from conv_opt.rewrite.pattern import Pattern


class ResizeWholeImages(Pattern):
    """Undoes what looks like the work of `PlanarOp.permuted`, with transposes that can cancel."""

    ROOT = tf.PlanarOp

    def rewrite(self, op: tf.PlanarOp, build: Builder) -> None:
        users = (use.operation for use in op.result.uses)
        readers = [user for user in users if not isinstance(user, tf.ShapeOp)]
        first, last = op.images.owner, readers[0] if len(readers) == 1 else None
        if not isinstance(first, tf.ReshapeOp) or not isinstance(last, tf.ReshapeOp):
            return
        if not _are_planes(first, op, last):
            return
        there, back = into_format(False, 4), into_format(True, 4)
        resized = build.copy(op, {op.images: build.transpose(first.tensor, there)})
        shape = permute(ranked(shape_of(last.result), 4), there)
        result = retype(resized.result, with_shape(last.result, shape))
        replace_value(last.result, build.transpose(result, back))


def _are_planes(first: tf.ReshapeOp, op: tf.PlanarOp, last: tf.ReshapeOp) -> bool:
    source, planes, target = map(shape_of, (first.tensor, op.images, last.result))
    if not (source and planes and target and len(source) == len(planes) == len(target) == 4):
        return False
    if last.tensor is not op.result or planes[3] != 1 or not source[1] or source[1] != target[1]:
        return False
    return _keeps_sizes(first, 2, 1) and _keeps_sizes(last, 1, 2)


def _keeps_sizes(reshape: tf.ReshapeOp, source: int, target: int) -> bool:
    """Whether two axes of the operand, from `source`, are those of the result from `target`."""
    sizes = (shape_of(reshape.tensor) or ())[source : source + 2]
    if len(sizes) == 2 and is_static(sizes):
        return 0 not in sizes and sizes == (shape_of(reshape.result) or ())[target : target + 2]
    concat = reshape.shape.owner
    if not isinstance(concat, tf.ConcatV2Op) or len(concat.values) < 2:
        return False
    middle = concat.values[1].owner
    return (
        len(known_ints(concat.values[0]) or ()) == target
        and isinstance(middle, tf.SliceOp)
        and (static_ints(middle.begin), static_ints(middle.size)) == ((source,), (2,))
        and isinstance(query := middle.input.owner, tf.ShapeOp)
        and query.input is reshape.tensor
    )
