"""Ops that rearrange, repeat, pad, join or split tensors."""

from collections.abc import Sequence
from itertools import accumulate

from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, Dims, product, quotient
from conv_opt.ir.shapes import is_static, normal_axis, require
from conv_opt.ir.tensors import shape_of
from conv_opt.passes.conversion.tf_to_hlo.rules import constant_ints, lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term


def axis_in(build: HloBuilder, axis: SSAValue, x: SSAValue, added: int = 0) -> int:
    """The axis of `x` that an operand names, once `x` has gained `added` axes."""
    ints = constant_ints(axis, "axis")
    require(len(ints) == 1, "needs one axis")
    return normal_axis(ints[0], len(build.dims(x)) + added)


def sizes_in(build: HloBuilder, sizes: SSAValue, result: SSAValue) -> Dims:
    """The shape that an operand holds, made as static as the type of the result says it is."""
    entries = build.entries(sizes)
    declared = shape_of(result) or (None,) * len(entries)
    require(len(declared) == len(entries), "has sizes that contradict each other")
    return tuple(entry if n is None else n for entry, n in zip(entries, declared, strict=True))


def inserted(dims: Dims, axis: int) -> Dims:
    return (*dims[:axis], 1, *dims[axis:])


def removed(dims: Dims, axes: Sequence[int]) -> Dims:
    return tuple(size for axis, size in enumerate(dims) if axis not in axes)


@lowers(tf.TransposeOp)
def transpose(build: HloBuilder, op: tf.TransposeOp) -> SSAValue:
    constant_ints(op.perm, "permutation")
    return build.transpose(op.x, op.permutation or ())


@lowers(tf.ReshapeOp)
def reshape(build: HloBuilder, op: tf.ReshapeOp) -> SSAValue:
    source, dims = build.dims(op.tensor), list(sizes_in(build, op.shape, op.result))
    if -1 in dims:
        dims[dims.index(-1)] = quotient(source, [size for size in dims if size != -1])
    elif any(not isinstance(size, int) and not size.is_measured for size in dims):
        # One of these may be -1 at run time, and then their product is negative.
        missing = product(source) // build.maximum(-product(dims), 1)
        dims = [build.if_negative(size, missing, size) for size in dims]
    return build.reshape(op.tensor, dims)


@lowers(tf.SqueezeOp)
def squeeze(build: HloBuilder, op: tf.SqueezeOp) -> SSAValue:
    dims, declared = build.dims(op.input), shape_of(op.result)
    axes = [normal_axis(axis, len(dims)) for axis in op.squeeze_dims]
    kept = removed(dims, axes or [axis for axis, size in enumerate(dims) if size == 1])
    if (
        not axes
        and not is_static(static_part(dims))
        and (declared is None or len(declared) != len(kept))
    ):
        raise Declined("the rank of its result depends on dynamic sizes")
    return build.reshape(op.input, kept)


@lowers(tf.ExpandDimsOp)
def expand_dims(build: HloBuilder, op: tf.ExpandDimsOp) -> SSAValue:
    axis = axis_in(build, op.dim, op.input, added=1)
    return build.reshape(op.input, inserted(build.dims(op.input), axis))


@lowers(tf.EnsureShapeOp)
def ensure_shape(build: HloBuilder, op: tf.EnsureShapeOp) -> SSAValue:
    return build.as_type(op.input, op.infer()[0])


@lowers(tf.ReverseV2Op)
def reverse(build: HloBuilder, op: tf.ReverseV2Op) -> SSAValue:
    rank = len(build.dims(op.tensor))
    return build.reverse(op.tensor, [normal_axis(a, rank) for a in constant_ints(op.axis, "axes")])


@lowers(tf.TileOp)
def tile(build: HloBuilder, op: tf.TileOp) -> SSAValue:
    """[a, b]  =>  broadcast to [m, a, n, b]  =>  [m * a, n * b]"""
    pairs = list(zip(build.entries(op.multiples), build.dims(op.input), strict=True))
    spread = [size for pair in pairs for size in pair]
    copies = build.broadcast(op.input, spread, range(1, len(spread), 2))
    return build.reshape(copies, list(map(product, pairs)))


@lowers(tf.BroadcastToOp)
def broadcast_to(build: HloBuilder, op: tf.BroadcastToOp) -> SSAValue:
    return build.broadcast_to(op.input, sizes_in(build, op.shape, op.result))


@lowers(tf.FillOp)
def fill(build: HloBuilder, op: tf.FillOp) -> SSAValue:
    return build.broadcast_to(op.value, sizes_in(build, op.dims, op.result))


def pads_in(build: HloBuilder, paddings: SSAValue) -> tuple[tuple[Dim, Dim], ...]:
    return tf.pairs(build.entries(paddings))


@lowers(tf.PadOp, tf.PadV2Op)
def pad(build: HloBuilder, op: tf.PadOp | tf.PadV2Op) -> SSAValue:
    value = (
        op.constant_values if isinstance(op, tf.PadV2Op) else Term(build, op.input).like(0).value
    )
    return build.pad(op.input, pads_in(build, op.paddings), build.reshape(value, ()))


@lowers(tf.MirrorPadOp)
def mirror_pad(build: HloBuilder, op: tf.MirrorPadOp) -> SSAValue:
    """Along each axis, x  =>  concatenate(reverse(its start), x, reverse(its end))"""
    x, edge = op.input, int(op.mode == "REFLECT")
    for axis, (before, after) in enumerate(pads_in(build, op.paddings)):
        first = _mirrored(build, x, axis, edge, before)
        last = _mirrored(build, x, axis, build.dims(x)[axis] - edge - after, after)
        x = build.concatenate([*first, x, *last], axis)
    return x


def _mirrored(build: HloBuilder, x: SSAValue, axis: int, start: Dim, size: Dim) -> list[SSAValue]:
    return [build.reverse(build.slice_axis(x, axis, start, start + size), [axis])] if size else []


@lowers(tf.ConcatenationOp)
def concatenate(build: HloBuilder, op: tf.ConcatenationOp) -> SSAValue:
    hlo.require_one_element(*op.values)
    return build.concatenate(op.values, axis_in(build, op.axis, op.values[0]))


@lowers(tf.PackOp)
def pack(build: HloBuilder, op: tf.PackOp) -> SSAValue:
    hlo.require_one_element(*op.values)
    axis = normal_axis(op.axis, len(build.dims(op.values[0])) + 1)
    parts = [build.reshape(value, inserted(build.dims(value), axis)) for value in op.values]
    return build.concatenate(parts, axis)


def _parts(build: HloBuilder, x: SSAValue, axis: int, sizes: Sequence[Dim]) -> list[SSAValue]:
    edges: list[Dim] = [0, *accumulate(sizes)]
    return [build.slice_axis(x, axis, *bounds) for bounds in zip(edges, edges[1:], strict=False)]


@lowers(tf.SplitOp)
def split(build: HloBuilder, op: tf.SplitOp) -> list[SSAValue]:
    axis, count = axis_in(build, op.split_dim, op.value), len(op.results)
    return _parts(build, op.value, axis, [build.dims(op.value)[axis] // count] * count)


@lowers(tf.SplitVOp)
def split_unevenly(build: HloBuilder, op: tf.SplitVOp) -> list[SSAValue]:
    axis, sizes = axis_in(build, op.split_dim, op.value), build.entries(op.size_splits)
    rest = build.dims(op.value)[axis] - sum(sizes) - 1
    return _parts(build, op.value, axis, [build.if_negative(size, rest, size) for size in sizes])


@lowers(tf.UnpackOp)
def unpack(build: HloBuilder, op: tf.UnpackOp) -> list[SSAValue]:
    axis = normal_axis(op.axis, len(dims := build.dims(op.value)))
    parts = _parts(build, op.value, axis, [1] * len(op.results))
    return [build.reshape(part, removed(dims, [axis])) for part in parts]
