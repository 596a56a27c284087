"""Constants, shapes, and the ops that move elements."""

from contextlib import suppress
from functools import reduce
from typing import Any

from xdsl.dialects.builtin import f32, i1, i32, i64

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.indexing import indexed
from conv_opt.dialects.formulas.rules import Results
from conv_opt.dialects.formulas.sizes import MAX_SIZE, Dim, ceil_quotient, product, quotient
from conv_opt.dialects.formulas.tensor import Operand, Tensor, concatenate
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import is_static, normal_axis, require
from conv_opt.ir.tensors import with_shape
from conv_opt.lazy import np
from conv_opt.passes.decompose.scattering import depth_of
from conv_opt.rewrite.rules import Rules
from conv_opt.tools.formats.limits import require_rank, require_sane
from conv_opt.tools.formats.onnx.node import Node, Rule, array_of, is_given, required_array

RULES = Rules[Rule]()

_CONSTANTS = {"value_float": f32, "value_floats": f32, "value_int": i64, "value_ints": i64}


@RULES.of("Constant")
def constant(node: Node) -> Tensor:
    for key, element in _CONSTANTS.items():
        if (value := node.get(key)) is not None:
            return node.build.tensor(np.array(value), element)
    if (tensor := node.get("value")) is None:
        raise Declined("its value is sparse, or text")
    return node.scope.constant(tensor)


@RULES.of("ConstantOfShape")
def fill(node: Node, shape: Tensor) -> Tensor:
    given, dims = node.get("value"), shape.entries()
    value = node.build.tensor(0, f32) if given is None else node.scope.constant(given).reshape(())
    require_sane(known := static_part(dims))
    if is_static(known) and (elements := constant_of(value.value)):
        return value.of(
            value.build.constant(Elements(with_shape(elements.type, known), elements.raw))
        )
    return value.broadcast_to(dims)


@RULES.of("Identity")
def identity(node: Node, x: Tensor) -> Tensor:
    return x


@RULES.of("Dropout")
def dropout(
    node: Node, x: Tensor, ratio: Tensor | None = None, trains: Tensor | None = None
) -> Results:
    if trains is not None and required_array(trains, "training mode").any():
        raise Declined("it is in training mode")
    node.ignore("ratio", "seed")
    return [
        x,
        *[x.of(x.build.fill(1, i1 if node.opset >= 10 else x.element, x.dims))] * node.wants(1),
    ]


@RULES.of("Shape")
def shape(node: Node, x: Tensor) -> Tensor:
    return x.of(x.build.ints(x.dims[node.get("start", 0) : node.get("end")], i64))


@RULES.of("Size")
def size(node: Node, x: Tensor) -> Tensor:
    return x.of(x.build.count(x.dims, i64))


@RULES.of("Range")
def count_up(node: Node, *bounds: Tensor) -> Tensor:
    start, limit, delta = (x.reshape(()).widened() for x in bounds)
    # tf refuses a range that leads away from its limit, where this one is empty.
    limit = limit.maximum(start).where(delta > 0, limit.minimum(start))
    return start.apply(tf.RangeOp, limit, delta).convert(bounds[0].element)


# Shapes


@RULES.of("Reshape")
def reshape(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    """A 0 copies the input's size, and -1 takes up the rest."""
    build, copies = x.build, not node.get("allowzero")
    dims = [x.dims[a] if copies and n == 0 else n for a, n in enumerate(shape.entries())]
    is_size = [n >= 0 if isinstance(n, int) else n.is_measured for n in dims]
    if all(is_size):
        return x.reshape(dims)
    if sum(not isinstance(n, int) or n < 0 for n in dims) == 1:
        return x.reshape([n if fits else None for n, fits in zip(dims, is_size, strict=True)])
    if -1 in dims and sum(is_size) == len(dims) - 1:
        with suppress(Declined):
            rest = quotient(x.dims, [n for n in dims if n != -1])
            if isinstance(rest, int):
                return x.reshape([rest if n == -1 else n for n in dims])
    for axis, n in enumerate(dims[: len(x.dims)] if copies else ()):
        if not isinstance(n, int) and not n.is_measured:
            dims[axis] = build.choose(tf.EqualOp, n, 0, x.dims[axis], n)
    return x.apply(tf.ReshapeOp, dims)


@RULES.of("Flatten")
def flatten(node: Node, x: Tensor) -> Tensor:
    axis = node.get("axis")
    require(abs(axis) <= len(x.dims), "has an axis that is out of range")
    return x.reshape((product(x.dims[:axis]), product(x.dims[axis:])))


@RULES.of("Squeeze")
def squeeze(node: Node, x: Tensor, given: Tensor | None = None) -> Tensor:
    if not (axes := node.ints("axes", given)) and not is_static(x.shape):
        raise Declined("the rank of its result depends on dynamic sizes: give --input-shape")
    axes = [normal_axis(a, len(x.dims)) for a in axes or [a for a in x.axes if x.dims[a] == 1]]
    return x.apply(tf.SqueezeOp, squeeze_dims=axes) if axes else x


@RULES.of("Unsqueeze")
def unsqueeze(node: Node, x: Tensor, given: Tensor | None = None) -> Tensor:
    axes = node.ints("axes", given) or ()
    require_rank(len(x.dims) + len(axes))
    for axis in sorted(normal_axis(axis, len(x.dims) + len(axes)) for axis in axes):
        x = x.apply(tf.ExpandDimsOp, axis)
    return x


@RULES.of("Transpose")
def transpose(node: Node, x: Tensor) -> Tensor:
    order = node.get("perm", x.axes[::-1])
    require(sorted(order) == list(x.axes), "needs a permutation of its axes")
    return x.transpose(order)


@RULES.of("Expand")
def expand(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    dims = x.build.common_dims(x.dims, shape.entries())
    require_sane(static_part(dims))
    return x.broadcast_to(dims)


@RULES.of("Tile")
def tile(node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    return x.apply(tf.TileOp, repeats.entries())


@RULES.of("DepthToSpace", "SpaceToDepth")
def shuffle_pixels(node: Node, x: Tensor) -> Tensor:
    """PyTorch's order of channels, CRD, has the place in the block last, and tf's has it first."""
    block, to_space = node.get("blocksize"), node.kind == "DepthToSpace"
    op_class = tf.DepthToSpaceOp if to_space else tf.SpaceToDepthOp
    if node.choice("mode", {"DCR": True, "CRD": False}, "DCR"):
        return x.apply(op_class, block_size=block, data_format="NCHW")
    deep = x if to_space else x.apply(op_class, block_size=block, data_format="NCHW")
    sizes = (deep.dims[1] // block**2, block**2)
    order = x.build.grid([deep.dims[1]])[0].reshape(sizes if to_space else sizes[::-1])
    deep = deep.take(order.transpose((1, 0)).reshape([deep.dims[1]]), 1)
    return deep.apply(op_class, block_size=block, data_format="NCHW") if to_space else deep


# Joining, cutting and padding


@RULES.of("Concat")
def join(node: Node, *parts: Tensor) -> Tensor:
    axis = node.axis(parts[0])
    return concatenate([part for part in parts if part.dims[axis] != 0] or parts[:1], axis)


@RULES.of("Split")
def split(node: Node, x: Tensor, given: Tensor | None = None) -> Results:
    """Without sizes, only the last part may be smaller."""
    axis, sizes = node.axis(x), given.entries() if is_given(given) else node.get("split")
    whole, count = x.dims[axis], node.outputs
    require(node.get("num_outputs", count) == count, "has another number of outputs than it says")
    if not sizes:
        each = ceil_quotient(whole, count)
        sizes = [*[each] * (count - 1), whole - each * (count - 1)]
    require(len(sizes) == count, "needs a size for each output")
    types = [
        with_shape(x.value, static_part((*x.dims[:axis], n, *x.dims[axis + 1 :]))) for n in sizes
    ]
    return x.build.results_of(tf.SplitVOp, x, list(sizes), axis, type=types) if count > 1 else x


@RULES.of("Slice")
def slice_axes(node: Node, x: Tensor, *given: Tensor | None) -> Tensor:
    first, last, axes, steps = (*given, None, None, None, None)[:4]
    starts, ends = (
        node.get(k) if v is None else v.entries() for k, v in (("starts", first), ("ends", last))
    )
    index: list[Any] = [slice(None, None, 1)] * len(x.dims)
    chosen = node.ints("axes", axes) or range(len(starts))
    strides = [1] * len(starts) if steps is None else steps.constant_ints("steps")
    for axis, start, end, step in zip(chosen, starts, ends, strides, strict=True):
        require(step != 0, "has a step of 0")
        if step < 0 and end in (2**31 - 1, 2**63 - 1):
            raise Declined("it steps back to the largest integer, on which runtimes differ")
        size = x.dims[axis := normal_axis(axis, len(x.dims))]
        start, end = (
            max(-MAX_SIZE, min(n, MAX_SIZE)) if isinstance(n, int) else n for n in (start, end)
        )
        if step < 0 and not (isinstance(start, int) and start >= -1):
            start = x.build.maximum(start, -size)  # NumPy would take nothing from further back.
        index[axis] = slice(start, end, max(-MAX_SIZE, min(step, MAX_SIZE)))
    if not all(isinstance(n, int | None) for entry in index for n in (entry.start, entry.stop)):
        return indexed(x, index)
    whole = sum(1 << axis for axis, entry in enumerate(index) if entry.start is None)
    bounds = zip(*((entry.start or 0, entry.stop or 0, entry.step) for entry in index), strict=True)
    return x.apply(tf.StridedSliceOp, *bounds, **tf.slice_masks(begin_mask=whole, end_mask=whole))


@RULES.of("Pad")
def pad(node: Node, x: Tensor, *given: Tensor | None) -> Tensor:
    amounts, value, axes = (*given, None, None, None)[:3]
    flat = node.get("pads") if amounts is None else amounts.entries()
    chosen = [normal_axis(axis, len(x.dims)) for axis in node.ints("axes", axes) or x.axes]
    found = dict(
        zip(chosen, zip(flat[: len(chosen)], flat[len(chosen) :], strict=True), strict=True)
    )
    pads = [found.get(axis, (0, 0)) for axis in x.axes]
    filler = value.reshape(()) if is_given(value) else node.get("value", 0)
    if (mode := node.get("mode")) == "constant":
        return x.pad(pads, filler)
    x = x.pad([(x.build.minimum(low, 0), x.build.minimum(high, 0)) for low, high in pads])
    pads = [(x.build.maximum(low, 0), x.build.maximum(high, 0)) for low, high in pads]
    flat = static_part(n for pair in pads for n in pair)
    if mode == "reflect" and is_static(flat):
        room = (size for size in static_part(x.dims) for _ in range(2))
        if all(size is None or n < size for n, size in zip(flat, room, strict=True)):
            return x.apply(tf.MirrorPadOp, x.build.ints(flat, shape=(len(pads), 2)), mode="REFLECT")
    for axis, (low, high) in enumerate(pads):
        if low or high:
            size = x.dims[axis]
            x = x.take(folded(x.build.grid([low + size + high])[0] - low, size, mode), axis)
    return x


def folded(index: Tensor, size: Dim, mode: str) -> Tensor:
    """An index that may lie outside an axis, brought into it."""
    if mode == "edge":
        return index.clip(0, size - 1)
    if mode == "wrap":
        return index % size
    require(mode in ("reflect", "symmetric"), f"has the mode '{mode}'")
    last = index.like(size * 2 - 1) if mode == "symmetric" else index.like(size * 2 - 2)
    turned = index % (last + 1 if mode == "symmetric" else last.maximum(1))
    return turned.where(turned < size, last - turned)


# Indexing. Negative indices count from the end.


def _from_start(indices: Tensor, size: Operand) -> Tensor:
    return (indices + size).where(indices < 0, indices).convert(i32)


@RULES.of("Gather")
def gather(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    axis, known = node.axis(x), array_of(indices)
    if known is not None and known.ndim == 0 and len(x.dims) > 1:
        size, at = x.dims[axis], known.item()
        require(
            not isinstance(size, int) or -size <= at < size, "has an index that is out of range"
        )
        return indexed(x, [at if a == axis else slice(None, None, 1) for a in x.axes])
    if known is not None and known.min(initial=0) >= 0:
        return x.take(indices.convert(i32), axis)
    return x.take(_from_start(indices, x.dims[axis]), axis)


@RULES.of("GatherElements")
def gather_elements(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    places, axis = x.build.grid(indices.dims), node.axis(x)
    places[axis] = _from_start(indices, x.dims[axis])
    flat = reduce(Tensor.__add__, (at * product(x.dims[a + 1 :]) for a, at in enumerate(places)))
    return x.reshape([product(x.dims)]).take(flat, 0)


def _positions(x: Tensor, indices: Tensor, first: int = 0) -> Tensor:
    return _from_start(indices, x.build.ints(x.dims[first:][: depth_of(indices)], indices.element))


@RULES.of("GatherND")
def gather_nd(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    batch = node.get("batch_dims", 0)
    counters = x.build.grid((*indices.dims[:-1], 1))[:batch] if batch else []
    positions = concatenate([*counters, _positions(x, indices, batch)], indices.axes[-1])
    return x.apply(tf.GatherNdOp, positions)


_SCATTERS: dict[str, type[TensorOp]] = {
    "none": tf.TensorScatterUpdateOp,
    "add": tf.TensorScatterAddOp,
    "max": tf.TensorScatterMaxOp,
    "min": tf.TensorScatterMinOp,
}


@RULES.of("ScatterND")
def scatter_nd(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    op_class = node.choice("reduction", _SCATTERS, "none")
    return x.apply(op_class, _positions(x, indices), updates, type=x.value.type)


@RULES.of("Scatter", "ScatterElements")
def scatter_elements(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    places, axis = x.build.grid(indices.dims, indices.element), node.axis(x)
    places[axis] = _from_start(indices, x.dims[axis]).convert(indices.element)
    last = len(indices.dims)
    return scatter_nd(node, x, concatenate([at.expand(last) for at in places], last), updates)


@RULES.of("OneHot")
def one_hot(node: Node, indices: Tensor, depth: Tensor, values: Tensor) -> Tensor:
    axis, [count] = node.axis(indices, added=1), depth.convert(i32).entries()
    places = indices.convert(i64).expand(axis)
    places = (places + count).where(places < 0, places)
    classes = places.build.grid([count], i64)[0].reshape((count, *[1] * (len(indices.dims) - axis)))
    off, on = (values.part(0, index).reshape(()) for index in (0, 1))
    return on.where(places.equal(classes), off)


@RULES.of("NonZero")
def non_zero(node: Node, x: Tensor) -> Tensor:
    return x.apply(tf.WhereOp).transpose((1, 0))


@RULES.of("Trilu")
def triangle(node: Node, x: Tensor, k: Tensor | None = None) -> Tensor:
    row, column = x.build.grid(x.dims[-2:], i64)
    offset = column - row - (0 if k is None else k.reshape(()))
    return x.where(offset >= 0 if node.get("upper") else offset <= 0, 0)
