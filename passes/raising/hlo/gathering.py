"""Gathers and scatters, and the resizes that are written with them."""

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import SizeAnalysis, static_int, static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.sizes import MAX_SIZE
from conv_opt.dialects.hlo import dynamic, gather
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.layout import inverse, permute
from conv_opt.ir.tensors import is_float, rank_of, ranked_shape, shape_of, with_shape
from conv_opt.lazy import np
from conv_opt.passes.raising.hlo.movement import clamped, nearest
from conv_opt.passes.raising.hlo.rules import Rule, reshaped
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()


@RULES.of("gather", "dynamic_gather")
def _gather_one_slice(op: gather.GatheringOp, build: FormulaBuilder) -> SSAValue | None:
    """JAX writes a slice so if the tensor has a symbolic size."""
    _, _, batch, _, targets, _ = op.numbers
    x, axes = op.operand, range(len(ranked_shape(op.operand)))
    if batch or not targets or shapes.count(ranked_shape(op.start_indices)) != len(targets):
        return None
    if isinstance(op, gather.GatherOp):
        lengths, known = build.ints(op.slice_sizes), op.slice_sizes
    else:
        lengths, known = build.convert(op.operands[2], i32), dynamic.entries_of(op.operands[2])
    given = clamped(build, build.reshape(op.start_indices, [len(targets)]), build.scalar(MAX_SIZE))
    starts = dict(zip(targets, build.entries(given), strict=True))
    full = [_takes_all(op, axis) for axis in axes]
    room = build(tf.SubOp, build.shape(x), lengths)
    # Constant bounds keep the Slice from depending on the batch.
    if all(full[axis] or None not in (known[axis], ranked_shape(x)[axis]) for axis in axes):
        lengths = build.ints([-1 if full[axis] else known[axis] or 0 for axis in axes])
        spare = [0 if full[a] else (ranked_shape(x)[a] or 0) - (known[a] or 0) for a in axes]
        room = build.ints(spare)
    first = build(tf.MinimumOp, build.ints([starts.get(axis, 0) for axis in axes]), room)
    part = build(tf.SliceOp, x, first, lengths, type=with_shape(x, known))
    return build.factory.reshape_ones(build, part, known, ranked_shape(op.result))


@RULES.of("gather", "dynamic_gather")
def _gather(op: gather.GatheringOp, build: FormulaBuilder) -> SSAValue:
    """Of single elements along some axes, and of everything along the others."""
    offsets, collapsed, batch, index_batch, targets, (vector,) = op.numbers
    x, indices, shape = op.operand, op.start_indices, ranked_shape(op.result)
    window = op.window_axes(len(ranked_shape(x)))
    lengths = dict(zip(window, permute(shape, offsets), strict=True))
    rest = [axis for axis in range(len(ranked_shape(x))) if axis not in targets + batch]
    if not targets or any(lengths.get(axis, 1) != 1 for axis in targets):
        raise Declined("gathers slices that may overlap")
    if not all(axis not in collapsed and _takes_all(op, axis) for axis in rest):
        raise Declined("gathers parts of an axis that it has no indices for")
    if vector == rank_of(indices):
        indices = build(tf.ExpandDimsOp, indices, build.scalar(vector))
    rank = len(ranked_shape(indices))
    indices = build.transpose(indices, [*(a for a in range(rank) if a != vector), vector])
    indices = clamped(build, indices, build.ints([build.dims(x)[axis] - 1 for axis in targets]))
    if batch:
        # A further column of indices for each batch axis holds the position along it.
        column = (*build.dims(indices)[:-1], 1)
        positions = (build.iota(i32, column, axis - (axis > vector)) for axis in index_batch)
        indices, targets = build.concatenate([indices, *positions], rank - 1), targets + batch
    # The result's axes, in the order in which the tf op gives them.
    outer = [axis for axis in range(len(shape)) if axis not in offsets]
    inner = [offsets[window.index(axis)] for axis in rest]
    if len(targets) == 1:
        indices = build(tf.SqueezeOp, indices, squeeze_dims=[rank - 1])
        value = build(tf.GatherV2Op, x, indices, build.scalar(targets[0]), batch_dims=0)
        order = [*inner[: targets[0]], *outer, *inner[targets[0] :]]
    else:
        value = build(tf.GatherNdOp, build.transpose(x, [*targets, *rest]), indices)
        order = [*outer, *inner]
    value = build.transpose(value, inverse(order))
    return value if len(order) == len(shape) else reshaped(build, value, shape)


@RULES.of("scatter")
def _scatter(op: gather.ScatterOp, build: FormulaBuilder) -> SSAValue:
    """Of one slice that replaces a fixed part, as `x.at[:, 1].set(y)` is printed."""
    _, _, batch, _, targets, _ = op.numbers
    x, block, given = op.input, op.update_computation.block, static_ints(op.scatter_indices)
    replaces = terminator_of(block).operands[0] is block.args[1]
    if batch or not replaces or given is None or not 0 < len(given) == len(targets):
        raise Declined("does more than replace one slice at a constant place")
    axes, starts = range(len(ranked_shape(x))), dict(zip(targets, given, strict=True))
    window = zip(
        op.window_axes(len(axes)), permute(ranked_shape(op.updates), op.numbers[0]), strict=True
    )
    shape = tuple((dict.fromkeys(axes, 1) | dict(window)).values())
    # A scatter drops what lies outside, where the tf op would move it inside.
    for axis, start in starts.items():
        size, length = ranked_shape(x)[axis], shape[axis]
        if size is None or length is None or not 0 <= start <= size - length:
            raise Declined("may update elements outside its operand")
    update = build.factory.reshape_ones(build, op.updates, ranked_shape(op.updates), shape)
    return build(
        tf.XlaDynamicUpdateSliceOp, x, update, build.ints([starts.get(a, 0) for a in axes])
    )


def _takes_all(op: gather.GatheringOp, axis: int) -> bool:
    if isinstance(op, gather.GatherOp):
        return op.slice_sizes[axis] == ranked_shape(op.operand)[axis]
    analysis = SizeAnalysis()
    lengths = analysis.ints(op.operands[2])
    return lengths is not None and lengths[axis] == analysis.dims(op.operand)[axis]


class GatherAsResize(Pattern):
    """GatherV2(x, [0, 0, 1, 1, ...], height or width)    =>    ResizeNearestNeighbor(x)"""

    ROOT = tf.GatherV2Op

    def rewrite(self, op: tf.GatherV2Op, build: Builder) -> SSAValue | None:
        indices, axis, shape = constant_of(op.indices), static_int(op.axis), shape_of(op.params)
        if not (indices and shape and len(shape) == 4 and axis in (1, 2) and is_float(op.params)):
            return None
        size, old = shape[1:3], shape[axis]
        if op.batch_dims or len(indices.shape) != 1 or not (old and shapes.is_static(size)):
            return None
        factor = indices.count // old
        if factor < 2 or not np.array_equal(indices.array(), np.arange(old).repeat(factor)):
            return None
        size = (indices.count, size[1]) if axis == 1 else (size[0], indices.count)
        return nearest(build, op.params, size)


class MergeResizes(Pattern):
    """Resize(Resize(x, [2h, w]), [2h, 2w])    =>    Resize(x, [2h, 2w])"""

    ROOT = tf.ResizeNearestNeighborOp

    def rewrite(self, op: tf.ResizeNearestNeighborOp, build: Builder) -> None:
        inner = op.images.owner
        if isinstance(inner, tf.ResizeNearestNeighborOp) and inner.properties == op.properties:
            steps = (shape_of(x) or (None,) * 4 for x in (inner.images, op.images, op.result))
            axes = list(zip(*steps, strict=True))[1:3]
            if all(middle is not None and middle in (first, last) for first, middle, last in axes):
                set_operand(op, 0, inner.images)
