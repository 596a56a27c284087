"""Formulas on convolutions and pooling, which the targets with one layout share."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir import shapes
from conv_opt.ir.layout import into_format, permute, permute_rows
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.passes.general import qdq

WINDOWED = (tf.ForwardConvolutionOp, tf.BackpropInputOp, tf.MaxPoolingOp, tf.AveragePoolingOp)


def reapply(op: TensorOp, *operands: Tensor | Sequence[Dim], **changes: Any) -> Tensor:
    """The same op on other operands."""
    build = next(x.build for x in operands if isinstance(x, Tensor))
    if "padding" in changes and "explicit_paddings" in op.properties:
        changes["explicit_paddings"] = ()
    return build.apply(type(op), *operands, **(op.properties | changes))


def in_format(op: Any, *given: Tensor, channels_first: bool) -> Tensor | None:
    """For what the layout pass has left:  op(x) {NCHW}  =>  Transpose(op(Transpose(x)) {NHWC})"""
    if op.has_format(channels_first):
        return None
    order, operands, build = into_format(channels_first, op.RANK), list(given), given[0].build
    main: int = op.MAIN
    operands[main] = operands[main].transpose(order)
    if isinstance(op, tf.BackpropInputOp) and shape_of(op.input_sizes) != (2,):
        operands[0] = build.tensor(build.factory.permute_rows(build, op.input_sizes, order))
    settings: dict[str, Any] = {"data_format": "".join(permute(op.data_format, order))}
    for key in ("strides", "dilations", "ksize", "explicit_paddings"):
        if values := getattr(op, key, ()):
            settings[key] = permute_rows(values, order)
    type = with_shape(op.result, permute(shapes.ranked(shape_of(op.result), op.RANK), order))
    moved = reapply(op, *operands, type=type, **settings)
    return moved.transpose(into_format(not channels_first, op.RANK))


def constant_window(op: tf.MaxPoolV2Op, x: Tensor, *_: Tensor) -> Tensor | None:
    if (window := op.window) is None:
        return None
    return x.apply(tf.MaxPoolOp, ksize=window.sizes, strides=window.strides, **op.properties)


def is_rectified(x: SSAValue) -> bool:
    """Whether it is never negative, so that a max pool may be padded with zeros."""
    if type := qdq.source_type(x):
        return type.zero_points == type.storage_range[:1]
    return isinstance(x.owner, tf.ReluOp | tf.Relu6Op)
