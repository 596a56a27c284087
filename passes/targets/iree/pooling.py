"""Windows that IREE misreads, and those on a dynamic batch, where it only pools f32 images."""

from itertools import product
from math import prod

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.movement import padded_shape
from conv_opt.dialects.hlo.regions import only_op
from conv_opt.ir.constants import constant_of
from conv_opt.ir.geometry import dilated
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of, ranked_shape, scalar_in, with_element
from conv_opt.passes.targets.iree.direct import MAX_PARTS
from conv_opt.passes.targets.iree.layer import IreeBuilder
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern

_Combiner = hlo.AddOp | hlo.MaximumOp | hlo.MinimumOp
_PADDING = ("padding", "base_dilations")


def has_pooling_kernel(op: hlo.ReduceWindowOp) -> bool:
    is_plain = _slides_over_images(op) and element_of(op.result) == f32 and not _is_padded(op)
    return is_plain and not sums_a_broadcast(op)


def sums_a_broadcast(op: hlo.ReduceWindowOp) -> bool:
    """IREE then adds up only one element of each window."""
    pending, seen = [op.inputs[0]], set[SSAValue]()
    while pending:
        if (value := pending.pop()) in seen or constant_of(value):
            continue
        seen.add(value)
        if isinstance(value.owner, hlo.ElementwiseOp):
            pending += value.owner.operands
        elif not isinstance(value.owner, hlo.BroadcastInDimOp | hlo.DynamicBroadcastInDimOp):
            return False
    return bool(seen) and not isinstance(only_op(op.body), hlo.MaximumOp | hlo.MinimumOp)


def _slides_over_images(op: hlo.ReduceWindowOp) -> bool:
    sizes, strides = op.window_dimensions, op.window.strides
    if len(sizes) not in (4, 5) or not isinstance(only_op(op.body), _Combiner):
        return False
    return sizes[0] == sizes[-1] == strides[0] == strides[-1] == 1


def _is_padded(op: hlo.ReduceWindowOp) -> bool:
    return any(map(any, op.amounts))


class CropToWindow(Pattern):
    """reduce_window(x[7]) {size = 5, stride = 3}    =>    reduce_window(x[:5]) {size = 5, ...}

    Along an axis with one result, IREE takes the whole axis for the window.
    """

    ROOT = hlo.ReduceWindowOp

    def rewrite(self, op: hlo.ReduceWindowOp, build: Builder) -> None:
        shape, (low, high, gaps) = ranked_shape(op.inputs[0]), op.amounts
        spans = map(dilated, op.window_dimensions, op.window.dilations)
        axes = zip(op.windows(shape), spans, padded_shape(shape, low, high, gaps), strict=True)
        unread = [size - span if count == 1 and size else 0 for count, span, size in axes]
        if not any(unread):
            return
        sized, pads = (
            IreeBuilder(op),
            [(a, b - n) for a, b, n in zip(low, high, unread, strict=True)],
        )
        for index, (x, first) in enumerate(zip(op.inputs, op.init_values, strict=True)):
            set_operand(op, index, sized.pad(x, pads, first, gaps))
        for key in _PADDING:
            op.properties.pop(key, None)


class PoolAnyBatch(Pattern):
    """reduce_window(x: i8) {padding}    =>    convert(reduce_window(pad(convert(x): f32)))
    reduce_window(x), otherwise       =>    maximum(x[0:], x[1:], ...)
    """

    ROOT = hlo.ReduceWindowOp

    def rewrite(self, op: hlo.ReduceWindowOp, build: Builder) -> SSAValue | None:
        combiner, scalar = only_op(op.body), scalar_in(op.operands[0])
        if not isinstance(combiner, _Combiner) or not scalar or scalar is not scalar_in(op.result):
            return None
        needs_taps = sums_a_broadcast(op)
        if not needs_taps and (is_static(ranked_shape(op.operands[0])) or has_pooling_kernel(op)):
            return None
        sized, wraps = IreeBuilder(op), scalar.is_integer and isinstance(combiner, hlo.AddOp)
        fits_f32 = element_of(op.result) == f32 or (8 <= scalar.bits <= 16 and not wraps)
        if fits_f32 and _slides_over_images(op) and not needs_taps:
            result = _in_f32(sized, op, combiner)
        elif prod(op.window_dimensions) <= MAX_PARTS and _slides_on_static_axes(op):
            result = _tap_by_tap(sized, op, combiner)
        else:
            return None
        return sized.as_type(result, op.result.type)


def _slides_on_static_axes(op: hlo.ReduceWindowOp) -> bool:
    counts, window = op.windows(ranked_shape(op.operands[0])), op.window
    axes = zip(counts, window.sizes, window.strides, strict=True)
    return all(count or (count is None and size == step == 1) for count, size, step in axes)


def _padded(build: IreeBuilder, op: hlo.ReduceWindowOp, x: SSAValue, first: SSAValue) -> SSAValue:
    low, high, gaps = op.amounts
    return build.pad(x, list(zip(low, high, strict=True)), first, gaps)


def _in_f32(build: IreeBuilder, op: hlo.ReduceWindowOp, combiner: _Combiner) -> SSAValue:
    x, first = (build.convert(value, f32) for value in op.operands)
    pooling = hlo.ReduceWindowOp.create(
        operands=[_padded(build, op, x, first), first],
        result_types=[with_element(op.result, f32)],
        properties={key: value for key, value in op.properties.items() if key not in _PADDING},
        regions=[hlo.body_applying(type(combiner), f32)],
    )
    return build.convert(build.insert(pooling).result, element_of(op.result))


def _tap_by_tap(build: IreeBuilder, op: hlo.ReduceWindowOp, combiner: _Combiner) -> SSAValue:
    (x, first), window = op.operands, op.window
    image, counts = _padded(build, op, x, first), op.windows(ranked_shape(x))
    parts: list[SSAValue] = []
    for tap in product(*map(range, op.window_dimensions)):
        starts = [index * gap for index, gap in zip(tap, window.dilations, strict=True)]
        axes = zip(starts, counts, window.strides, build.dims(image), strict=True)
        limits = [start + (n - 1) * step + 1 if n else size for start, n, step, size in axes]
        parts.append(build.slice(image, starts, limits, window.strides))
    total = build.broadcast(first, build.dims(parts[0]), [])
    for part in parts:
        total = build(type(combiner), total, part)
    return total
