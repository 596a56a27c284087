"""Folding the zeros, scales and shifts before a convolution into it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.activations import activation_after
from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.diagnostics import Declined, op_name
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, sole_data_user
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.geometry import Convolution
from conv_opt.ir.interfaces import RearrangeInterface, ReshapeInterface
from conv_opt.ir.layers import (
    Affine,
    AffineInterface,
    Channels,
    ForwardInterface,
    LayerInterface,
    PadInterface,
    affine_of,
    may_be_affine,
    peak,
)
from conv_opt.ir.layout import Permutation, inverse
from conv_opt.ir.permuting import ElementwiseInterface, permutation_of
from conv_opt.ir.tensors import element_of, scalar_in, shape_of
from conv_opt.lazy import Array, np
from conv_opt.passes.fusion.rearranged import channels_after, rearrangement_after
from conv_opt.passes.fusion.weights import (
    MAX_EXPANDED,
    loses_term,
    output_channels,
    require_finite,
    require_in_range,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern, apply_patterns

MAX_SHIFT = 256
"""The mean of 8-bit pixels is below it. A larger shift may cancel most digits of the sum."""

_MAX_LOOKBACK = 16
_QUANTIZERS = ("quantization.", "tf.FakeQuant", "stablehlo.uniform_", "tfl.dequantize")

MayFold = Callable[[Operation, SSAValue, Affine], bool]
"""Takes a scale or shift, its input, and all that is done from there up to the convolution."""


def fold_inputs(function: FuncOp, may_fold: MayFold = lambda op, x, total: True) -> None:
    """Run it after constants are folded, and before `fold_batch_norms`, which merges the biases."""
    apply_patterns(function, FoldInputAffine(may_fold))
    if apply_patterns(function, AbsorbPad()):
        apply_patterns(function, FoldInputAffine(may_fold))


class _Input(NamedTuple):
    """A convolution's input, before the ExpandDims or Transpose that Keras may put there."""

    user: Operation
    axes: tuple[int | None, ...]
    """For each axis of the convolution's own operand, the one here. None is a new one."""

    @property
    def value(self) -> SSAValue:
        return self.user.operands[0]


def _input_of(op: ForwardInterface) -> _Input:
    x = op.operands[0]
    view, rank = x.owner, len(shape_of(x) or ())
    if isinstance(view, RearrangeInterface) and sole_data_user(x) and _is_step(view.operands[0]):
        if (p := permutation_of(view)) and len(p) == rank:
            return _Input(view, p)
        if isinstance(view, ReshapeInterface):
            before, after = map(SizeAnalysis().dims, (view.operands[0], x))
            if len(after) == len(before) + 1:
                for new in range(rank):
                    if after == (*before[:new], 1, *before[new:]):
                        return _Input(view, (*range(new), None, *range(new, rank - 1)))
    return _Input(op, tuple(range(rank)))


def _is_step(x: SSAValue) -> bool:
    """Whether a pad, a scale or a shift gives it."""
    return shape_of(x) is not None and (isinstance(x.owner, PadInterface) or may_be_affine(x.owner))


def _is_quantized(value: SSAValue) -> bool:
    """A quantizer has chosen its ranges for the layer as it is."""
    while isinstance(op := value.owner, RearrangeInterface):
        value = op.operands[0]
    quantizes = isinstance(op, Operation) and op_name(op).startswith(_QUANTIZERS)
    return quantizes or scalar_in(value) is None


class AbsorbPad(Pattern):
    """Conv2D(Pad(x, amounts), w) {VALID}    =>    Conv2D(x, w) {SAME, or EXPLICIT amounts}"""

    ROOT = ForwardInterface

    def rewrite(self, op: ForwardInterface, build: Builder) -> None:
        while isinstance(pad := (input := _input_of(op)).value.owner, PadInterface):
            x, amounts, conv = pad.operands[0], pad.zero_pads(), op.forward_geometry()
            shape = shape_of(x)
            if not (amounts and shape and conv) or any(map(_is_quantized, (x, op.operands[1]))):
                return
            if not len(amounts) == len(shape) == len(shape_of(input.value) or ()) or 0 in shape:
                return
            sizes = tuple(1 if axis is None else shape[axis] for axis in input.axes)
            added = [(0, 0) if axis is None else amounts[axis] for axis in input.axes]
            layout = conv.layout
            if any(added[layout.batch] + added[layout.channel]):
                raise Declined("not folded: a Pad before it pads the batch or the channels")
            pairs = zip(conv.pads, layout.spatial_of(added), strict=True)
            total = tuple((own[0] + more[0], own[1] + more[1]) for own, more in pairs)
            if input.user is not op:
                p = permutation_of(input.user)
                x = (
                    build.transpose(x, p)
                    if p
                    else build.factory.reshape_ones(build, x, shape, sizes)
                )
            op.set_padding(total, layout.spatial_of(sizes))
            set_operand(op, 0, x)


@dataclass
class FoldInputAffine(Pattern):
    """Conv2D(x * s + t, w)    =>    BiasAdd(Conv2D(x, w * s), sum(w * t))

    The zeros that a convolution pads with are not shifted, so then only a scale is folded.
    """

    ROOT = ForwardInterface

    may_fold: MayFold

    def rewrite(self, op: ForwardInterface, build: Builder) -> None:
        input, scalar = _input_of(op), scalar_in(op.results[0])
        if not may_be_affine(input.value.owner) or (conv := op.forward_geometry()) is None:
            return
        # Unless the type tells the channels, it may be a constant that broadcasts `x` to them.
        if (shape := shape_of(input.value)) is None:
            return
        weights, axis = constant_of(op.operands[1]), input.axes[conv.layout.channel]
        if weights is None or axis is None or not ((size := shape[axis]) and conv.groups):
            return
        # Folded weights would be rounded to 16 bits, and a bias would cancel too many of those.
        if scalar is None or scalar.kind != "float" or scalar.bits < 32:
            return
        if weights.scalar is not scalar or (weights.is_splat and weights.count > MAX_EXPANDED):
            return
        channels = Channels(len(shape), axis, size)
        may_shift = not is_padded(conv) and not keeps_sign(weights)
        x, affine = _steps_before(input.value, channels, may_shift, self.may_fold)
        if x is input.value or _is_quantized(x):
            return
        scaled, bias = fold_into_filter(weights, op.filter_order(), conv, affine)
        if bias is not None:
            _add_bias(op, bias)
        if scaled is not weights:
            set_operand(op, 1, build.constant(scaled))
        set_operand(input.user, 0, x)


def is_padded(conv: Convolution) -> bool:
    try:
        return any(amount > 0 for pair in conv.pads for amount in pair)
    except shapes.ShapeError:
        return True


def keeps_sign(weights: Elements) -> bool:
    """A blur of `1 - mask` is never negative. As a bias minus a blur, it can be."""
    values = weights.array()
    return bool((values >= 0).all() or (values <= 0).all())


def _steps_before(
    x: SSAValue, channels: Channels, may_shift: bool, may_fold: MayFold
) -> tuple[SSAValue, Affine]:
    """The longest row of scales and shifts that ends in `x`: its input, and what it does."""
    total = Affine()
    while may_be_affine(op := x.owner) and x is op.results[0] and sole_data_user(x):
        source = _data_operand(op)
        if source is None or source.type != x.type or _belongs_to_earlier_layer(op):
            break
        try:
            step = affine_of(op, source, channels)
        except (Declined, shapes.ShapeError):
            break
        if loses_term(step, total):
            break
        longer = step.then(total)
        shift = 0 if longer.shift is None else peak(longer.shift)
        if step.underflows_with(total) or not shift <= (MAX_SHIFT if may_shift else 0):
            break
        if not may_fold(op, source, longer):
            break
        x, total = source, longer
    return x, total


def _data_operand(op: Operation) -> SSAValue | None:
    return next((value for value in op.operands if compact_constant(value) is None), None)


def _belongs_to_earlier_layer(op: AffineInterface) -> bool:
    """As its bias or batch norm, or as a step of an activation, like the `/ 6` of hard swish."""
    x, values = _data_operand(op), list[SSAValue](op.results)
    for _ in range(_MAX_LOOKBACK):
        if x is None or not sole_data_user(x):
            break
        if isinstance(owner := x.owner, LayerInterface):
            return True
        passes = may_be_affine(owner) or isinstance(owner, RearrangeInterface)
        x = _data_operand(owner) if passes and isinstance(owner, Operation) else None
    for value in values:
        if isinstance(owner := value.owner, ElementwiseInterface) and len(values) < _MAX_LOOKBACK:
            values += (v for v in owner.operands if v not in values and not compact_constant(v))
    return any(found and op in found.ops for found in map(activation_after, values[1:]))


def fold_into_filter(
    weights: Elements, order: Permutation, conv: Convolution, affine: Affine
) -> tuple[Elements, Elements | None]:
    """The filter and the bias that take over what is done to each channel of the input.

    `order` gives the weights the axes that `conv` states.
    """
    ordered, element = weights.array().transpose(order), element_of(weights.type)
    groups, inputs = conv.groups or 1, conv.grouped_filter_shape[-2] or 1
    outputs = (conv.output_channels or 0) // groups
    split = ordered.reshape(-1, inputs, groups, outputs)

    def spread(values: Array) -> Array:
        return np.broadcast_to(values, (groups * inputs,)).reshape(groups, inputs).T[:, :, None]

    bias = None
    with np.errstate(all="ignore"):
        if affine.shift is not None and affine.shift.any():
            sums = (split.sum(0, np.float64) * spread(affine.shift)).sum(0).ravel()
            require_finite(sums, weights.scalar)
            bias = Elements.from_array(sums, element)
        if affine.scale is not None and affine.scales:
            peaks = np.abs(split).max((0, 3), keepdims=True).astype(np.float64)
            require_in_range(peaks * np.abs(spread(affine.scale)), weights.scalar)
            product = (split * spread(affine.scale)).reshape(ordered.shape)
            weights = Elements.from_array(product.transpose(inverse(order)), element)
    return weights, bias


def _add_bias(layer: LayerInterface, bias: Elements) -> None:
    """Where the layer's own bias is, so that `fold_batch_norms` makes one of them."""
    last, channels = layer, output_channels(layer)
    if (moved := rearrangement_after(layer)) and may_be_affine(sole_data_user(moved.results[0])):
        last, channels = moved, channels_after(moved, channels)
    result, build = last.results[0], Builder.after(last)
    uses, axis = list(result.uses), -1 if channels.are_last else channels.axis
    total = build.factory.add_bias(build, result, build.constant(bias), axis, result.type)
    for use in uses:
        use.operation.operands[use.index] = total
