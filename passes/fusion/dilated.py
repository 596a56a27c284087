"""SpaceToBatchND, convolution, BatchToSpaceND as one convolution."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar, cast

from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis, Symbol, static_int, static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Pads, Window
from conv_opt.ir.shapes import Sizes, require
from conv_opt.ir.tensors import is_float, rank_of, shape_of, with_shape
from conv_opt.ir.walking import sole_user
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import attempt, replace_value, retype
from conv_opt.rewrite.pattern import Pattern

T = TypeVar("T")
_NONE = (0, 0)
_UNKNOWN = "not a dilation: its block shape, or its paddings less its crops, are not constant"
_FOLLOWERS = (tf.SqueezeOp, tf.PadOp, tf.BiasAddOp, tf.UnaryOp, tf.BatchToSpaceNDOp)


@dataclass
class MergeDilation(Pattern):
    """BatchToSpaceND(Conv2D(SpaceToBatchND(x, d, paddings), w), d, crops)
    =>  Conv2D(x, w) {dilations = d}, padded by paddings - crops
    """

    ROOT = (tf.SpaceToBatchNDOp, tf.ForwardConvolutionOp)

    for_tflite: bool = False
    """Keeps to what TensorFlow's pass takes: 2-D, floats, and static sizes."""

    def rewrite(self, op: tf.SpaceToBatchNDOp | tf.ForwardConvolutionOp, build: Builder) -> None:
        if isinstance(op, tf.SpaceToBatchNDOp):
            raise Declined(
                "not a dilation: no lone convolution stands between it and BatchToSpaceND"
            )
        if found := _sandwich_around(op):
            with attempt(found.split):
                if self.for_tflite:
                    _check_for_tflite(found)
                _rewrite(found)


class _Sandwich(NamedTuple):
    split: tf.SpaceToBatchNDOp
    expand: tf.ExpandDimsOp | None
    """With `squeeze`, what a 1-D or channel-less convolution is wrapped in."""
    conv: tf.ForwardConvolutionOp
    squeeze: tf.SqueezeOp | None
    between: list[Operation]
    join: tf.BatchToSpaceNDOp

    @property
    def rank(self) -> int:
        return self.conv.RANK - (self.expand is not None)


def _sandwich_around(conv: tf.ForwardConvolutionOp) -> _Sandwich | None:
    expand = owner if isinstance(owner := conv.input.owner, tf.ExpandDimsOp) else None
    if not isinstance(split := (expand or conv).operands[0].owner, tf.SpaceToBatchNDOp):
        return None
    row: list[Operation] = [conv]
    while not isinstance(last := row[-1], tf.BatchToSpaceNDOp):
        user = sole_user(last.results[0])
        if not isinstance(user, _FOLLOWERS) or user.operands[0].owner is not last:
            return None
        row.append(user)
    between = row[1:-1]
    squeeze = between[0] if between and isinstance(between[0], tf.SqueezeOp) else None
    between = between[1:] if squeeze else between
    if (squeeze is None) != (expand is None) or any(isinstance(op, tf.SqueezeOp) for op in between):
        return None
    return _Sandwich(split, expand, conv, squeeze, between, last)


def _check_for_tflite(found: _Sandwich) -> None:
    conv = found.conv
    if conv.RANK != 4 or set(conv.dilations) != {1} or not is_float(conv.input):
        raise Declined("not a dilation: the convolution is 3-D, already dilated, or on integers")
    if not shapes.is_static(shape_of(found.split.input)):
        raise Declined("not a dilation: its input has a dynamic shape")


def _rewrite(found: _Sandwich) -> None:
    split, expand, conv, squeeze, between, join = found
    block, pads = _net_padding(found)
    joined = shapes.ranked(shapes.merge(shape_of(join.result), join.infer_shape()), found.rank)
    input_shape, output_shape = shapes.ranked(shape_of(split.input), found.rank), joined
    if (axis := _expanded_axis(found)) is not None:
        block, pads = _inserted(block, axis, 1), _inserted(pads, axis, _NONE)
        input_shape, output_shape = _inserted(input_shape, axis, 1), _inserted(joined, axis, 1)
    window = _dilated_window(conv, input_shape, block, pads)
    sizes = window.output_sizes(conv.layout.spatial_of(input_shape))
    shapes.merge(sizes, conv.layout.spatial_of(output_shape))

    build, value = Builder(join), split.input
    if expand is not None:
        value = _copy_onto(build, expand, value, input_shape)
    value = _copy_onto(build, conv, value, output_shape)
    _set_window(cast(tf.ConvolutionOp, value.owner), window)
    for op in (squeeze, *between):
        if op is not None and not isinstance(op, tf.PadOp):
            value = _copy_onto(build, op, value, joined)
    replace_value(join.result, retype(value, join.result.type))


def _inserted(values: tuple[T, ...], axis: int, value: T) -> tuple[T, ...]:
    return (*values[:axis], value, *values[axis:])


def _expanded_axis(found: _Sandwich) -> int | None:
    if found.expand is None or found.squeeze is None:
        return None
    rank, axis = found.conv.RANK, static_int(found.expand.dim)
    squeezed = [shapes.normal_axis(dim, rank) for dim in found.squeeze.squeeze_dims]
    if axis is None or squeezed != [shapes.normal_axis(axis, rank)] or squeezed == [0]:
        raise Declined("not a dilation: ExpandDims and Squeeze are not on one axis after the batch")
    return squeezed[0]


class _Blocks(NamedTuple):
    """What a SpaceToBatchND or BatchToSpaceND does, with an entry for every axis of its operand."""

    sizes: tuple[int, ...]
    amounts: Pads
    """The constant part of the paddings or crops."""
    unknowns: tuple[tuple[object, object], ...]
    """What is added to that at run time, or None."""

    @staticmethod
    def of(op: tf.BatchShuffleOp, rank: int) -> "_Blocks":
        """For images of any size, TensorFlow pads by `base + extra` and crops by `extra`."""
        block = static_ints(op.block_shape)
        amounts = SizeAnalysis(follows_tensors=False).ints(op.amounts)
        if block is None or amounts is None:
            raise Declined(_UNKNOWN)
        rest = rank - 1 - len(block)
        fits = rest >= 0 and len(amounts) == 2 * len(block) and rank_of(op.input) in (rank, None)
        fits = fits and all(isinstance(n, Symbol) or n >= 0 for n in amounts)
        require(fits, "has paddings or crops that don't fit")
        amounts = (0, 0, *amounts, *[0, 0] * rest)
        offsets = [n if isinstance(n, int) else n.offset for n in amounts]
        unknowns = [None if isinstance(n, int) else n.shifted(-n.offset) for n in amounts]
        return _Blocks((1, *block, *[1] * rest), tf.pairs(offsets), tf.pairs(unknowns))

    def leaves_alone(self, axis: int) -> bool:
        return tuple(part[axis] for part in self) == (1, _NONE, (None, None))


def _net_padding(found: _Sandwich) -> tuple[tuple[int, ...], Pads]:
    """The block sizes, and the paddings less the crops, which may be negative."""
    split, join = _Blocks.of(found.split, found.rank), _Blocks.of(found.join, found.rank)
    if split.sizes != join.sizes:
        raise Declined("not a dilation: BatchToSpaceND has another block shape")
    if split.unknowns != join.unknowns:
        raise Declined(_UNKNOWN)
    crops = join.amounts
    for op in reversed(found.between):
        if isinstance(op, tf.PadOp):
            if any(map(any, join.unknowns)):
                raise Declined(_UNKNOWN)
            crops = _crops_before(op, join.sizes, crops)
        elif isinstance(op, tf.BiasAddOp):
            axis = op.channel_axis(found.rank)
            if not (split.leaves_alone(axis) and join.leaves_alone(axis)):
                raise Declined("not a dilation: a bias is added along an axis that was split")
    return split.sizes, _added(split.amounts, crops, [-1] * found.rank)


def _crops_before(pad: tf.PadOp, block: tuple[int, ...], crops: Pads) -> Pads:
    """Zeros that are put around the convolution's result must all be cropped again."""
    amounts = pad.pads
    if amounts is not None and len(amounts) == len(block) and min(map(min, amounts)) >= 0:
        left = _added(crops, amounts, [-size for size in block])
        if min(map(min, left)) >= 0:
            return left
    raise Declined("not a dilation: a Pad puts zeros into the convolution's result")


def _added(first: Pads, second: Pads, factors: list[int]) -> Pads:
    rows = zip(first, second, factors, strict=True)
    return tuple((a[0] + factor * b[0], a[1] + factor * b[1]) for a, b, factor in rows)


def _dilated_window(
    conv: tf.ForwardConvolutionOp, input_shape: Sizes, block: tuple[int, ...], pads: Pads
) -> Window:
    layout, inner = conv.layout, conv.unchecked(None, shape_of(conv.filter))
    if set(conv.strides) != {1}:
        raise Declined("not a dilation: the convolution has a stride")
    if (block[layout.channel], pads[layout.channel]) != (1, _NONE):
        raise Declined("not a dilation: the channels are split, padded or cropped")
    rates = layout.spatial_of(block)
    # One element of padding in the split tensor stands for a whole block of them.
    total = _added(layout.spatial_of(pads), inner.pads, list(rates))
    if min(map(min, total)) < 0:
        raise Declined("not a dilation: BatchToSpaceND crops more than was padded")
    dilations = tuple(a * b for a, b in zip(inner.window.dilations, rates, strict=True))
    window = replace(inner.window, dilations=dilations, padding=total)
    for named in (replace(window, padding="VALID"), replace(window, padding="SAME")):
        if named.pads(layout.spatial_of(input_shape)) == total:
            return named
    if conv.RANK != 4:
        raise Declined("not a dilation: Conv3D cannot express this padding")
    return window


def _copy_onto(build: Builder, op: Operation, value: SSAValue, shape: Sizes) -> SSAValue:
    copy = build.copy(op, {op.operands[0]: value})
    return retype(copy.results[0], with_shape(op.results[0], shape))


def _set_window(op: tf.ConvolutionOp, window: Window) -> None:
    op.dilations = op.layout.arrange(1, window.dilations, 1)
    if isinstance(window.padding, str):
        op.padding, flat = window.padding, ()
    else:
        op.padding, flat = "EXPLICIT", sum(op.layout.arrange(_NONE, window.padding, _NONE), ())
    if flat or "explicit_paddings" in op.properties:
        cast(tf.Conv2DOp, op).explicit_paddings = flat
