"""What every lowering of a convolution needs to know about it before it starts."""

from dataclasses import replace
from typing import cast

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Convolution, dilated
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import element_of, scalar_in, shape_of


def sizes_operand(op: tf.ConvolutionOp) -> SSAValue | None:
    if isinstance(op, tf.BackpropInputOp):
        return op.input_sizes
    return op.filter_sizes if isinstance(op, tf.BackpropFilterOp) else None


def checked_geometry(op: tf.ConvolutionOp) -> Convolution:
    """The op's geometry, with a static filter and a static number of groups."""
    conv, sizes = op.geometry, sizes_operand(op)
    elements = {element_of(value) for value in (*op.operands, op.result) if value is not sizes}
    if len(elements) > 1 or not scalar_in(op.result):
        raise Declined("has mixed or quantized element types")
    if not shapes.is_static(conv.filter_shape):
        raise Declined("has a filter with a dynamic size")
    if not conv.groups:
        raise Declined("has an input whose number of channels is unknown or zero")
    if isinstance(op, tf.BackpropInputOp) and not padding_is_static(op, conv):  # noqa: SIM102
        if not shapes.is_static(shape := shape_of(op.input_sizes)) or len(shape) != 1:
            raise Declined("has input sizes of unknown length, and a result that does not tell")
    return conv


def padding_is_static(op: tf.ConvolutionOp, conv: Convolution) -> bool:
    try:
        _ = conv.pads if isinstance(op, tf.ForwardConvolutionOp) else conv.transposed_pads
    except ShapeError:
        return False
    return True


def uncropped(conv: Convolution) -> Convolution:
    """A stand-in for a convolution whose input has dynamic sizes.

    Its transposed padding, for a gradient of any size, gives the gradient of the largest padded
    input that fits. The wanted gradient is a slice of that.
    """
    window, layout = conv.window, conv.layout
    extents = map(dilated, cast(tuple[int, ...], window.sizes), window.dilations)
    sizes = [extent + stride - 1 for extent, stride in zip(extents, window.strides, strict=True)]
    shape = layout.arrange(conv.input_shape[layout.batch], sizes, conv.input_channels)
    return replace(conv, window=replace(window, padding="VALID"), input_shape=shape)
