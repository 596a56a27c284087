"""Changing the IR: permuted types, tensors and size vectors, and ops that follow a move."""

from collections.abc import Callable, Sequence
from typing import cast

from xdsl.dialects.builtin import NoneAttr, TensorType, UnrankedTensorType, i32, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.constants import static_int, static_ints
from conv_opt.ir.dense import Elements
from conv_opt.ir.layout import Permutation, is_identity, permute
from conv_opt.ir.shapes import ShapeError, Sizes
from conv_opt.ir.tensors import (
    Typed,
    element_of,
    rank_of,
    shape_of,
    type_of,
    with_shape,
)
from conv_opt.passes.layout import axes
from conv_opt.passes.layout.axes import View
from conv_opt.passes.layout.rules import INTO, Move, permute_rows
from conv_opt.rewrite.builder import retype

Pool = dict[object, SSAValue]

_OPAQUE_ELEMENTS = ("quant.", "conv_opt.", "builtin.unregistered")


class PoolingBuilder(tf.TFBuilder):
    """Makes each integer constant once, at the top of its block."""

    def __init__(self, place: Operation, pool: Pool) -> None:
        super().__init__(place)
        assert place.parent is not None
        self._block: Block = place.parent
        self._pool = pool

    def ints(
        self, values: Sequence[int], element: Attribute = i32, shape: Sequence[int] | None = None
    ) -> SSAValue:
        shape = (len(values),) if shape is None else tuple(shape)
        key = (self._block, tuple(values), element, shape)
        if (found := self._pool.get(key)) is None or found.owner.parent is None:
            build = tf.TFBuilder(self._block.first_op or self._block, self.location)
            found = self._pool[key] = build.ints(values, element, shape)
        return found


def can_permute(value: SSAValue) -> bool:
    """An encoding or a quantised element type may name axes."""
    tensor = value.type
    if type(tensor) is TensorType:
        if type(tensor.encoding) is not NoneAttr:
            return False
    elif type(tensor) is not UnrankedTensorType:
        return False
    return not cast(TensorType, tensor).element_type.name.startswith(_OPAQUE_ELEMENTS)


def permutation_of(op: object) -> Permutation | None:
    """Of a transpose, if it is constant and valid."""
    try:
        return op.permutation if isinstance(op, tf.TransposeOp) else None
    except ShapeError:
        return None


def viewed_type(typed: Typed, view: View) -> Attribute:
    shape = shape_of(typed)
    return type_of(typed) if shape is None else with_shape(typed, axes.viewed(shape, view))


def viewed_constant(elements: Elements, view: View) -> Elements:
    """Only decodes the elements if their order changes."""
    shape = [1 if axis is None else elements.shape[axis] for axis in view]
    order = axes.memory_order(elements.shape, view)
    if not elements.is_splat and elements.count and list(order) != sorted(order):
        array = elements.array().transpose(axes.without_new_axes(view))
        elements = Elements.from_array(array, element_of(elements.type))
    return elements.reshaped(shape)


def reshape_ones(build: tf.TFBuilder, value: SSAValue, old: Sizes, shape: Sizes) -> SSAValue:
    """Between two shapes that differ only in their axes of size 1."""
    if old == shape:
        return value
    if None not in shape or (shape.count(None) == 1 and 0 not in shape):
        sizes = build.ints([-1 if size is None else size for size in shape])
        return build(tf.ReshapeOp, value, sizes, type=with_shape(value, shape))
    # A Reshape's constant cannot say this.
    if ones := [axis for axis, size in enumerate(old) if size == 1]:
        value = build(tf.SqueezeOp, value, squeeze_dims=ones)
    for axis, size in enumerate(shape):
        if size == 1:
            value = build(tf.ExpandDimsOp, value, build.ints([axis], shape=()))
    return value


def permute_at_run_time(build: tf.TFBuilder, rows: SSAValue, p: Permutation) -> SSAValue:
    for target, source in (("NCHW", "NHWC"), ("NHWC", "NCHW")):
        if p == INTO[target] and rank_of(rows) != 2 and element_of(rows) in (i32, i64):
            return build(tf.DataFormatVecPermuteOp, rows, dst_format=target, src_format=source)
    return _gathered(build, rows, p)


def _gathered(build: tf.TFBuilder, rows: SSAValue, p: Permutation) -> SSAValue:
    return build(tf.GatherV2Op, rows, build.ints(p), build.ints([0], shape=()), type=rows.type)


def permuted_rows(build: tf.TFBuilder, rows: SSAValue, p: Permutation) -> SSAValue:
    """Sizes or amounts with one row per axis, permuted with as little work as possible."""
    if earlier := vector_permutation(rows.owner, len(p)):
        rows, p = cast(Operation, rows.owner).operands[0], permute(earlier, p)
    if is_identity(p):
        return rows
    ints, shape = static_ints(rows), shape_of(rows)
    if ints and shapes.is_static(shape) and shape[:1] == (len(p),):
        return build.ints(permute_rows(ints, p), element_of(rows), shape)
    if isinstance(pack := rows.owner, tf.PackOp) and pack.axis == 0 and len(pack.values) == len(p):
        return build(tf.PackOp, *permute(pack.values, p), axis=0, type=rows.type)
    # TensorFlow's shape inference sees through GatherV2, but not through DataFormatVecPermute.
    # Only the latter also takes a vector that turns out to hold just a height and a width.
    return (_gathered if shape == (len(p),) else permute_at_run_time)(build, rows, p)


def vector_permutation(op: object, length: int) -> Permutation | None:
    """Of a GatherV2 that reorders a vector, or a DataFormatVecPermute between NHWC and NCHW."""
    if isinstance(op, tf.GatherV2Op) and shape_of(op.params) == shape_of(op.indices) == (length,):
        order, plain = static_ints(op.indices), static_int(op.axis) == 0 and not op.batch_dims
        return order if plain and order and sorted(order) == list(range(length)) else None
    if not isinstance(op, tf.DataFormatVecPermuteOp) or not shape_of(op.x) == (length,) == (4,):
        return None
    return INTO[op.dst_format] if {op.src_format, op.dst_format} == INTO.keys() else None


def edit(op: Operation, move: Move, build: tf.TFBuilder) -> None:
    """Makes the move's changes to properties, axes and amounts. The tensors are the caller's."""
    for name, value in move.properties.items():
        setattr(op, name, value)
    for index, values in move.constants.items():
        old = op.operands[index]
        shape = shape_of(old) or ()
        if not shapes.is_static(shape) or shapes.count(shape) != len(values):
            shape = (len(values) // 2, 2) if len(shape) == 2 else (len(values),)
        op.operands[index] = build.ints(values, element_of(old), shape)
    for index, permutation in move.per_axis.items():
        op.operands[index] = permuted_rows(build, op.operands[index], permutation)
    for index, rows in move.picked_rows.items():
        padded = build(tf.PadOp, op.operands[index], build.ints([1, 0, 0, 0], shape=(2, 2)))
        picks = build.ints([row + 1 for row in rows])
        op.operands[index] = build(tf.GatherV2Op, padded, picks, build.ints([0], shape=()))


def check_types(op: Operation, move: Move) -> None:
    values = [*(op.operands[i] for i in move.operands), *(op.results[i] for i in move.results)]
    if not all(map(can_permute, values)):
        raise Declined("has a type that may depend on the order of its axes")


def builder_after(op: Operation) -> tf.TFBuilder:
    assert op.parent is not None
    return tf.TFBuilder(op.next_op or op.parent, op.location)


def transposed(build: tf.TFBuilder, value: SSAValue, perm: SSAValue) -> SSAValue:
    """A tensor of unknown rank gives another, as in TensorFlow."""
    return build(tf.TransposeOp, value, perm, type=value.type if rank_of(value) is None else None)


def transpose_back(
    build: tf.TFBuilder, result: SSAValue, p: Permutation, back: SSAValue
) -> SSAValue:
    """Permutes a result's type by `p`, and gives its users the old form through a transpose."""
    return restore(
        result,
        viewed_type(result, p),
        lambda new, type: build(tf.TransposeOp, new, back, type=type),
    )


def restore(
    result: SSAValue, type: Attribute, convert: Callable[[SSAValue, Attribute], SSAValue]
) -> SSAValue:
    """Gives a result another type, and its users what `convert` makes of it, in the old type."""
    old, result = result.type, retype(result, type)
    uses, restored = list(result.uses), convert(result, old)
    for use in uses:
        use.operation.operands[use.index] = restored
    return restored
