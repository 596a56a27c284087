"""XNNPACK's depthwise kernels have at most 25 taps.

It runs a larger filter as one convolution for each channel, which takes five to ten times as long
for each tap.
"""

from itertools import product
from typing import cast

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from conv_opt.dialects import tfl
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import arrays
from conv_opt.ir import shapes
from conv_opt.ir.tensors import element_of, shape_of, with_element
from conv_opt.ir.walking import sole_user
from conv_opt.passes.general.qdq import is_weights
from conv_opt.passes.targets.tflite.casts import quantized
from conv_opt.passes.targets.tflite.int8 import int8_type
from conv_opt.passes.targets.tflite.stored_weights import dequantized, stored_in
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern

_MAX_TAPS = 25
_MAX_PARTS = 64


def _parts(op: tfl.DepthwiseConv2DOp) -> list[tuple[range, range]]:
    """The rows and the columns of each part of the filter. None if it is best left whole."""
    image, filter = shape_of(op.input), shape_of(op.filter)
    if not (image and shapes.is_static(image[1:]) and shapes.is_static(filter)):
        return []
    _, height, width, channels = filter
    if height * width <= _MAX_TAPS or channels != image[3] or channels == 1 or 0 in image:
        return []
    columns = min(width, _MAX_TAPS)
    parts = list(product(_cut(height, _MAX_TAPS // columns), _cut(width, columns)))
    return parts if len(parts) <= _MAX_PARTS else []


def _cut(size: int, step: int) -> list[range]:
    return [range(start, min(start + step, size)) for start in range(0, size, step)]


class SplitDepthwise(Pattern):
    """depthwise_conv_2d(x, w, b)  =>  the sum of the same for bands of w, and of the padded x"""

    ROOT = tfl.DepthwiseConv2DOp

    def rewrite(self, op: tfl.DepthwiseConv2DOp, build: Builder) -> SSAValue | None:
        is_float = element_of(op.input) == element_of(op.filter) == f32
        if not is_float or not is_weights(op.filter) or not (parts := _parts(op)):
            return None
        x, filter = FormulaBuilder(op).tensors([op.input, op.filter])
        window, sizes = op.window(filter.shape), cast(tuple[int, ...], x.dims[1:3])
        x = x.pad([(0, 0), *window.pads(sizes), (0, 0)])
        # Only the first part has the bias, and only the last sum the activation.
        total, none = _part(op, x, filter, parts[0], op.bias), tfl.absent(build)
        for part in parts[1:]:
            activation = op.fused_activation_function if part is parts[-1] else "NONE"
            term = _part(op, x, filter, part, none)
            total = build(
                tfl.AddOp, total, term, type=op.result.type, fused_activation_function=activation
            )
        return total


def _part(
    op: tfl.DepthwiseConv2DOp, x: Tensor, filter: Tensor, part: tuple[range, range], bias: SSAValue
) -> SSAValue:
    taps = filter
    for axis, own in enumerate(part, 1):
        step, rest = op.dilations[axis - 1], filter.dims[axis] - own.stop
        x = x.slice_axis(axis, own.start * step, x.dims[axis] - rest * step)
        taps = taps.slice_axis(axis, own.start, own.stop)
    settings = op.properties | {"padding": "VALID", "fused_activation_function": "NONE"}
    return x.apply(tfl.DepthwiseConv2DOp, taps, bias, type=op.result.type, **settings).value


class WidenDepthwise(Pattern):
    """dequantize(depthwise_conv_2d(q, w))  =>  the same on dequantize(q), rounded as before

    The parts' sums have no ranges, so they are floats. That is done only where float ops follow
    anyway, as a layer norm does in ConvNeXt.
    """

    ROOT = tfl.DepthwiseConv2DOp
    DIALECT = "tf"

    def rewrite(self, op: tfl.DepthwiseConv2DOp, build: Builder) -> SSAValue | None:
        type, user = int8_type(op.result), sole_user(op.result)
        stored = [each for x in op.operands[1:] if (each := stored_in(x))]
        if not type or len(stored) < 2 or not isinstance(user, tfl.DequantizeOp):
            return None
        if not _parts(op) or not any(
            isinstance(u.operation, tfl.BuiltinOp) for u in user.result.uses
        ):
            return None
        floats = [build.array(arrays.dequantize(*each), f32) for each in stored]
        x, result = dequantized(build, op.input), with_element(op.result, f32)
        return quantized(
            build, build(tfl.DepthwiseConv2DOp, x, *floats, type=result, **op.properties), type
        )
