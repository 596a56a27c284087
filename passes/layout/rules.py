"""The table of how each op follows a permutation of its axes. Both strategies work from it.

A rule takes an op and the permutation of its widest tensors, and describes the equivalent op
without changing anything. It raises `Declined` or `ShapeError` if there is none.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir.constants import static_int, static_ints
from conv_opt.ir.layout import NCHW, NHWC, Permutation, permute
from conv_opt.ir.shapes import Sizes, compatible, normal_axis, ranked, require
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.passes.layout import axes
from conv_opt.passes.layout.axes import View
from conv_opt.passes.layout.sizes import NamedSizes

INTO = {"NCHW": NHWC.permutation_to(NCHW), "NHWC": NCHW.permutation_to(NHWC)}
"""The permutation into each data format from the other."""


class Move(NamedTuple):
    """What changes in an op. Operands and results go by their index."""

    operands: Mapping[int, View]
    results: Mapping[int, Permutation]
    properties: Mapping[str, object] = {}
    constants: Mapping[int, tuple[int, ...]] = {}
    """New contents of operands that hold axes or amounts."""
    per_axis: Mapping[int, Permutation] = {}
    """Operands with one row per axis, such as sizes. They need not be constant."""
    picked_rows: Mapping[int, tuple[int, ...]] = {}
    """The rows to take of a matrix that is only known at run time. -1 is a row of zeros."""
    obstacle: str = ""
    """Why the move cannot be made, for an op whose result has its operand's axes all the same."""


def move_for(op: Operation, permutation: Permutation) -> Move:
    if (rule := _rule_for(type(op))) is None:
        raise Declined("depends on the order of its axes")
    return rule(op, permutation)


def move_from_operand(op: Operation, permutation: Permutation) -> Move:
    """Like `move_for`, given the permutation of an operand that may have other axes."""
    if isinstance(op, tf.ReshapeOp):
        permutation = _regrouped(*_named_shapes(op), permutation)
    elif isinstance(op, tf.ExpandDimsOp | tf.PackOp):
        new = _new_axis(op, len(permutation) + 1)
        permutation = axes.completed([a + (a >= new) for a in permutation], len(permutation) + 1)
    return move_for(op, permutation)


def data_format_of(op: Operation) -> str | None:
    """Of a layout-sensitive op."""
    return getattr(op, "data_format", None) if _rule_for(type(op)) else None


def switch(op: Operation, data_format: str) -> Move:
    """The move of a layout-sensitive op into the other data format."""
    return move_for(op, INTO[data_format])


def _shape(value: SSAValue) -> Sizes:
    if (shape := shape_of(value)) is None:
        raise Declined("has a tensor of unknown rank")
    return shape


def _check_rank(permutation: Permutation, *values: SSAValue) -> None:
    for value in values:
        if rank_of(value) != len(permutation):
            raise Declined(
                f"has a tensor of {'unknown' if rank_of(value) is None else 'another'} rank"
            )


def _alike(op: Operation, p: Permutation, operands: Iterable[int] = (0,), **changes: Any) -> Move:
    """These operands and all results take the permutation."""
    views = dict.fromkeys(operands, p)
    _check_rank(p, *(op.operands[index] for index in views), *op.results)
    return Move(views, dict.fromkeys(range(len(op.results)), p), **changes)


def _losing(op: Operation, p: Permutation, lost: Sequence[int], **changes: Any) -> Move:
    """The results lack some axes of the first operand."""
    rest = axes.dropping(p, lost)
    _check_rank(p, op.operands[0])
    _check_rank(rest, *op.results)
    return Move({0: p}, dict.fromkeys(range(len(op.results)), rest), **changes)


def _ints(value: SSAValue) -> tuple[int, ...]:
    if rank_of(value) is None or (ints := static_ints(value)) is None:
        raise Declined("has axes or amounts that are only known at run time")
    return ints


def _axes(ints: Iterable[int], p: Permutation) -> list[int]:
    return [normal_axis(axis, len(p)) for axis in ints]


def _axis(value: SSAValue, p: Permutation) -> int:
    require(static_int(value) is not None, "has an axis that is only known at run time")
    return _axes(_ints(value), p)[0]


def _renamed(old: Iterable[int], p: Permutation) -> tuple[int, ...]:
    return tuple(map(p.index, old))


# Ops with a data format.


def _formatted(
    operands: Sequence[int], image_result: bool = True, sizes: int | None = None
) -> "Rule":
    def rule(op: Any, p: Permutation) -> Move:
        images = [op.operands[index] for index in operands] + [op.result] * image_result
        if isinstance(op, tf.PerChannelOp):
            _check_rank(p, *images)
        else:
            # The op itself says that its images have rank 4, even where their types don't.
            fits = len(p) == 4 and all(rank_of(image) in (None, 4) for image in images)
            require(fits, "does not have rank 4")
        properties = {"data_format": _other_format(op, p), **_window(op, p)}
        # Sizes may be just the height and the width, which keep their order.
        whole = sizes is not None and shape_of(op.operands[sizes]) != (2,)
        if whole and sizes is not None:
            require(compatible(shape_of(op.operands[sizes]), (4,)), "does not have four sizes")
        results = {0: p} if image_result else {}
        per_axis = {sizes: p} if whole and sizes is not None else {}
        return Move(dict.fromkeys(operands, p), results, properties, per_axis=per_axis)

    return rule


def _other_format(op: Any, p: Permutation) -> str:
    rank = len(p)
    require(op.data_format in INTO, f"has the format {op.data_format}")
    require(rank == 4 or isinstance(op, tf.BiasAddOp | tf.BiasAddGradOp), "does not have rank 4")
    last_to_first, first_to_last = (0, rank - 1, *range(1, rank - 1)), (0, *range(2, rank), 1)
    other, fitting = (
        ("NCHW", last_to_first) if op.data_format == "NHWC" else ("NHWC", first_to_last)
    )
    require(p == fitting, "has no data format for that order of axes")
    return other


def _window(op: Operation, p: Permutation) -> dict[str, tuple[int, ...]]:
    window: dict[str, tuple[int, ...]] = {}
    for name, width in (("strides", 1), ("dilations", 1), ("ksize", 1), ("explicit_paddings", 2)):
        if name in op.properties and (values := getattr(op, name)):
            require(len(values) == width * len(p), f"has {name} of the wrong length")
            window[name] = permute_rows(values, p)
    return window


def permute_rows(flat: Sequence[int], p: Permutation) -> tuple[int, ...]:
    width = len(flat) // len(p)
    return tuple(flat[axis * width + column] for axis in p for column in range(width))


# Ops that treat all axes alike.


def _elementwise(op: tf.ElementwiseOp, p: Permutation) -> Move:
    _check_rank(p, op.result)
    views: dict[int, View] = {}
    for index, operand in enumerate(op.operands):
        if (rank := rank_of(operand)) == len(p):
            views[index] = p
        elif any(size != 1 for size in _shape(operand)):
            require(rank and rank < len(p), "has an operand of a higher rank than its result")
            views[index] = axes.broadcast_view(p, rank or 0)
    require(len(p) in map(rank_of, op.operands), "has a result of a higher rank than its operands")
    return Move(views, {0: p})


def _select(op: tf.SelectOp, p: Permutation) -> Move:
    rank = len(_shape(op.condition))
    require(rank != 1 or p[0] == 0, "chooses along the first axis")
    return _alike(op, p, (1, 2) if rank <= 1 else (0, 1, 2))


def _broadcast_to(op: tf.BroadcastToOp, p: Permutation) -> Move:
    rank = len(_shape(op.input))
    require(rank <= len(p), "has an operand of a higher rank than its result")
    move = _with_rows(1, operands=())(op, p)
    return move._replace(operands={0: axes.broadcast_view(p, rank)}) if rank else move


def _with_rows(*rows: int, operands: Sequence[int] = (0,)) -> "Rule":
    """For ops that take a vector or matrix with one row per axis."""

    def rule(op: Operation, p: Permutation) -> Move:
        for index in rows:
            length = (shape_of(op.operands[index]) or (None,))[0]
            require(length in (None, len(p)), "does not have one amount per axis")
        return _alike(op, p, operands, per_axis=dict.fromkeys(rows, p))

    return rule


# Ops that name axes.


def _along(axis: int, operands: Sequence[int] | None = None) -> "Rule":
    """Operand `axis` holds one axis or several. By default all other operands are images."""

    def rule(op: Operation, p: Permutation) -> Move:
        index = axis % len(op.operands)
        images = (
            [i for i in range(len(op.operands)) if i != index] if operands is None else operands
        )
        renamed = _renamed(_axes(_ints(op.operands[index]), p), p)
        return _alike(op, p, images, constants={index: renamed})

    return rule


def _reduction(op: tf.ReductionOp, p: Permutation) -> Move:
    reduced = _axes(_ints(op.reduction_indices), p)
    return _losing(op, p, () if op.keep_dims else reduced, constants={1: _renamed(reduced, p)})


def _arg_reduction(op: tf.ArgReductionOp, p: Permutation) -> Move:
    axis = _axis(op.dimension, p)
    return _losing(op, p, [axis], constants={1: (p.index(axis),)})


def _gather(op: tf.GatherV2Op, p: Permutation) -> Move:
    rank, axis = len(_shape(op.indices)), _axis(op.axis, p)
    require(rank <= 1 and not op.batch_dims, "has indices with several axes")
    return _losing(op, p, [] if rank else [axis], constants={2: (p.index(axis),)})


def _unpack(op: tf.UnpackOp, p: Permutation) -> Move:
    axis = normal_axis(op.axis, len(p))
    return _losing(op, p, [axis], properties={"axis": p.index(axis)})


def _squeeze(op: tf.SqueezeOp, p: Permutation) -> Move:
    if op.squeeze_dims:
        lost = _axes(op.squeeze_dims, p)
        return _losing(op, p, lost, properties={"squeeze_dims": sorted(_renamed(lost, p))})
    require(None not in (shape := _shape(op.input)), "squeezes axes of a dynamic size")
    return _losing(op, p, [axis for axis, size in enumerate(shape) if size == 1])


def _new_axis(op: tf.ExpandDimsOp | tf.PackOp, rank: int) -> int:
    return (
        normal_axis(op.axis, rank)
        if isinstance(op, tf.PackOp)
        else _axis(op.dim, axes.identity(rank))
    )


def _gaining(op: tf.ExpandDimsOp | tf.PackOp, p: Permutation) -> Move:
    axis = _new_axis(op, len(p))
    rest, parts = axes.dropping(p, [axis]), op.values if isinstance(op, tf.PackOp) else [op.input]
    _check_rank(p, op.result)
    _check_rank(rest, *parts)
    move = Move(dict.fromkeys(range(len(parts)), rest), {0: p})
    if isinstance(op, tf.PackOp):
        return move._replace(properties={"axis": p.index(axis)})
    return move._replace(constants={1: (p.index(axis),)})


def _regrouped(source: Sizes, target: Sizes, p: Permutation) -> Permutation:
    require(len(source) == len(p), "has a tensor of another rank")
    require(0 not in source + target, "has an empty tensor")
    if (matching := axes.through_reshape(source, target, p)) is None:
        raise Declined("merges or splits axes that the other layout tears apart")
    return matching


def _reshape(op: tf.ReshapeOp, p: Permutation) -> Move:
    move, (source, target) = _with_rows(1, operands=())(op, p), _named_shapes(op)
    matching = _regrouped(target, source, p)
    return move if rank_of(op.tensor) is None else move._replace(operands={0: matching})


def _named_shapes(op: tf.ReshapeOp) -> tuple[Sizes, Sizes]:
    """Of the operand and the result. An operand of unknown rank counts as flat."""
    require(rank_of(op.result) is not None, "has a tensor of unknown rank")
    names = NamedSizes()
    return (None,) if rank_of(op.tensor) is None else names.shape(op.tensor), names.shape(op.result)


def _strided_slice(op: tf.StridedSliceOp, p: Permutation) -> Move:
    _check_rank(p, op.input)
    lost, changes = _permuted_index(op, p)
    return _losing(op, p, lost, **changes)


def _strided_slice_gradient(op: tf.StridedSliceGradOp, p: Permutation) -> Move:
    whole = _with_rows(0, operands=())(op, p)
    lost, changes = _permuted_index(op, p)
    _check_rank(rest := axes.dropping(p, lost), op.dy)
    move = Move({4: rest}, whole.results, **changes)
    return move._replace(per_axis={**whole.per_axis, **move.per_axis})


def _permuted_index(op: tf.StridingOp, p: Permutation) -> tuple[list[int], dict[str, Any]]:
    """The axes that the slice lacks, and the changes to the op's bounds and masks."""
    require(not op.new_axis_mask, "adds axes")
    if not op.ellipsis_mask and all(shape_of(bound) == (len(p),) for bound in op.operands[1:4]):
        names = ("begin_mask", "end_mask", "shrink_axis_mask")
        bits = {name: [getattr(op, name) >> axis & 1 for axis in range(len(p))] for name in names}
        changes = {"per_axis": dict.fromkeys((1, 2, 3), p)}
    else:
        bounds, bits = _spelled_out(op, len(p))
        changes = {"constants": {1 + i: permute(row, p) for i, row in enumerate(bounds)}}
    masks = {name: sum(row[axis] << i for i, axis in enumerate(p)) for name, row in bits.items()}
    lost = [axis for axis, bit in enumerate(bits["shrink_axis_mask"]) if bit]
    return lost, {"properties": {**masks, "ellipsis_mask": 0}, **changes}


def _spelled_out(op: tf.StridingOp, rank: int) -> tuple[list[Any], dict[str, list[int]]]:
    """The begins, ends and strides, and the masks' bits, with an entry for every axis."""
    index = op.index_for(rank, *map(_ints, op.operands[1:4]))
    slices = [e if isinstance(e, slice) else slice(e, (e or 0) + 1, 1) for e in index]
    bounds = list(zip(*((s.start or 0, s.stop or 0, s.step) for s in slices), strict=True))
    return bounds, {
        "begin_mask": [s.start is None for s in slices],
        "end_mask": [s.stop is None for s in slices],
        "shrink_axis_mask": [isinstance(entry, int) for entry in index],
    }


def _batch_shuffle(op: tf.BatchShuffleOp, p: Permutation) -> Move:
    """In NCHW the channels become one more blocked axis, with a block of 1."""
    block, amounts = (*_ints(op.block_shape), 1), static_ints(op.amounts)
    fits = len(block) <= len(p) and shape_of(op.amounts) == (len(block) - 1, 2)
    require(fits, "has a block_shape that doesn't fit its input")
    pairs = [*(tf.pairs(amounts) if amounts else [None] * (len(block) - 1)), (0, 0)]
    rows = [axis - 1 if axis < len(block) else -1 for axis in p[1:]]
    blocked = [row for row in rows if block[row] != 1]
    require(p[0] == 0 and blocked == sorted(blocked), "orders the batch by its blocked axes")
    while len(rows) > 1 and (block[rows[-1]], pairs[rows[-1]]) == (1, (0, 0)):
        rows.pop()
    constants = {1: permute(block, rows)}
    if not amounts:
        return _alike(op, p, constants=constants, picked_rows={2: tuple(rows)})
    return _alike(op, p, constants=constants | {2: tuple(n for r in rows for n in pairs[r] or ())})


def _last_axis(op: tf.LastAxisOp, p: Permutation) -> Move:
    return _alike(op, p, obstacle="" if p[-1] == len(p) - 1 else "works along the last axis")


def _resize(op: tf.ResizeOp, p: Permutation) -> Move:
    """In NCHW each channel is resized as an image of its own: see `planes`."""
    batch, _, _, channels = ranked(shape_of(op.images), 4)
    kept = compatible((batch, None, None, channels), shape_of(op.result))
    require(kept, "changes the batch or the channels")
    fits = p == INTO["NCHW"] and channels is not None and channels > 1
    return _alike(op, p, obstacle="" if fits else "only takes NHWC")


Rule = Callable[[Any, Permutation], Move]

_RULES: dict[type[Operation], Rule] = {
    tf.ForwardConvolutionOp: _formatted([0]),
    tf.BackpropInputOp: _formatted([2], sizes=0),
    tf.BackpropFilterOp: _formatted([0, 2], image_result=False),
    tf.MaxPoolingOp: _formatted([0]),
    tf.AveragePoolingOp: _formatted([0]),
    tf.MaxPoolingGradientOp: _formatted([0, 1, 2]),
    tf.AveragePoolingGradientOp: _formatted([1], sizes=0),
    tf.BatchNormOp: _formatted([0]),
    tf.BatchNormGradientOp: _formatted([0, 1]),
    tf.BiasAddOp: _formatted([0]),
    tf.BiasAddGradOp: _formatted([0], image_result=False),
    tf.PixelShuffleOp: _formatted([0]),
    tf.ElementwiseOp: _elementwise,
    tf.SelectOp: _select,
    tf.BroadcastToOp: _broadcast_to,
    tf.FillOp: _with_rows(0, operands=()),
    tf.PaddingOp: _with_rows(1),
    tf.TileOp: _with_rows(1),
    tf.SliceOp: _with_rows(1, 2),
    tf.StridedSliceOp: _strided_slice,
    tf.StridedSliceGradOp: _strided_slice_gradient,
    tf.ConcatV2Op: _along(-1),
    tf.SplitOp: _along(0),
    tf.SplitVOp: _along(2, operands=[0]),
    tf.ReverseV2Op: _along(1),
    tf.ReductionOp: _reduction,
    tf.ArgReductionOp: _arg_reduction,
    tf.GatherV2Op: _gather,
    tf.UnpackOp: _unpack,
    tf.SqueezeOp: _squeeze,
    tf.PackOp: _gaining,
    tf.ExpandDimsOp: _gaining,
    tf.ReshapeOp: _reshape,
    tf.BatchShuffleOp: _batch_shuffle,
    tf.LastAxisOp: _last_axis,
    tf.ResizeOp: _resize,
}


@cache
def _rule_for(op_class: type[Operation]) -> Rule | None:
    return next((_RULES[base] for base in op_class.__mro__ if base in _RULES), None)
