"""Ops that give a tensor's elements another shape or order."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import (
    PartialDims,
    SizeAnalysis,
    known_ints,
    measured_dims,
    reshaped_dims,
    static_int,
    static_ints,
)
from conv_opt.dialects.tf.base import (
    COMPLEX,
    FLOATS,
    SIGNED,
    UNSIGNED,
    SingleResultOp,
    define_typed,
    to_ints,
)
from conv_opt.dialects.tf.checks import has_rank, is_axis, literal_ints, same_size
from conv_opt.dialects.tf.permuting import (
    axis_move,
    expanding_move,
    known_axis,
    rows_move,
    with_new_axis,
)
from conv_opt.dialects.tf_type import ShapeAttr
from conv_opt.ir import properties, shapes
from conv_opt.ir.compatibility import compatible
from conv_opt.ir.constraints import INDEX, TENSOR, one_of
from conv_opt.ir.interfaces import RearrangeInterface, ReshapeInterface
from conv_opt.ir.layout import Permutation, is_permutation, permute
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import (
    Move,
    PermuteInterface,
    TransposeInterface,
    matching_permutation,
    reducing_move,
    renamed_axes,
)
from conv_opt.ir.shapes import Shape, ShapeError, Sizes, formatted, normal_axis, ranked, require
from conv_opt.ir.tensors import rank_of, ranked_shape, shape_of, with_shape
from conv_opt.lazy import Array, np


class RearrangingOp(SingleResultOp, RearrangeInterface):
    pass


class ReshapingOp(RearrangingOp, ReshapeInterface):
    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return reshaped_dims(sizes.dims(self.operands[0]), shape_of(self.result) or ())


@define_op
class TransposeOp(RearrangingOp, TransposeInterface):
    name = "tf.Transpose"
    x = operand_def(TENSOR)
    perm = operand_def(INDEX)

    @property
    def permutation(self) -> Permutation | None:
        """With no negative axes. None if it is only known at run time."""
        axes = static_ints(self.perm)
        return None if axes is None else _checked_permutation(axes)

    def check(self) -> None:
        self._check_types()
        if axes := literal_ints(self.perm):
            _checked_permutation(axes)  # TensorFlow finds this out only when it runs the op.

    def _check_types(self) -> None:
        require(
            has_rank(self.perm, 1),
            f"expected perm to be a 1-D Tensor, got perm of rank {rank_of(self.perm)}",
        )
        x, y, length = shape_of(self.x), shape_of(self.result), shapes.count(shape_of(self.perm))
        if x is None or y is None:
            return
        rank = len(x)
        require(
            len(y) == rank,
            f"x should be of the same rank with y, got x of rank {rank}, and y of rank {len(y)}",
        )
        require(
            same_size(length, rank),
            "expected perm to be a 1-D Tensor of size equal to the rank of x, "
            f"got perm of size {length}, and x of rank {rank}",
        )
        for i, (size, axis) in enumerate(zip(y, literal_ints(self.perm) or (), strict=False)):
            require(is_axis(axis, rank), f"perm[{i}]={axis} must be in range [{-rank}, {rank})")
            require(
                same_size(size, x[axis]),
                f"requires y.shape[{i}] ({size}) "
                f"to be equal to x.shape[perm[{axis % rank}]] ({x[axis]})",
            )

    def infer_shape(self) -> Shape:
        if (permutation := self.permutation) is None:
            return None if (rank := rank_of(self.x)) is None else (None,) * rank
        return permute(ranked(shape_of(self.x), len(permutation)), permutation)

    def evaluate(self, x: Array, perm: Array) -> Array:
        return x.transpose(_checked_permutation(to_ints(perm)))

    def constant_permutation(self) -> Permutation | None:
        with suppress(ShapeError):
            return self.permutation
        return None

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        dims, permutation = sizes.dims(self.x), self.permutation
        return permute(dims, permutation) if permutation and len(permutation) == len(dims) else None


def _checked_permutation(axes: Sequence[int]) -> Permutation:
    permutation = tuple(axis + len(axes) if axis < 0 else axis for axis in axes)
    require(is_permutation(permutation), f"has perm {formatted(axes)}, which is not a permutation")
    return permutation


@define_op
class ReshapeOp(ReshapingOp, PermuteInterface):
    name = "tf.Reshape"
    TAKES_ANY_SHAPE: ClassVar = True
    tensor = operand_def(TENSOR)
    shape = operand_def(INDEX)

    def check(self) -> None:
        require(
            has_rank(self.shape, 1), f"requires 'shape' to be rank 1, but got {rank_of(self.shape)}"
        )
        count, sizes = shapes.count(shape_of(self.tensor)), literal_ints(self.shape)
        if sizes is not None:
            expected = _completed(sizes, count)
        else:
            unknown = known_ints(self.shape)
            expected = unknown and (None,) * len(unknown)
        if (result := shape_of(self.result)) is not None:
            _require_count(result, count)
            type = with_shape(self.tensor, expected)
            require(
                compatible(self.result.type, type),
                f"requires 'output' type '{self.result.type}' "
                f"to be cast compatible with expected type '{type}'",
            )

    def infer_shape(self) -> Shape:
        sizes = known_ints(self.shape)
        return None if sizes is None else _resolved(sizes, shapes.count(shape_of(self.tensor)))

    def evaluate(self, tensor: Array, shape: Array) -> Array:
        sizes = _resolved(to_ints(shape), tensor.size)
        # For a -1 beside a 0, TensorFlow leaves out the empty axes on both sides.
        rest = prod(filter(None, tensor.shape)) // prod(filter(None, sizes))
        return tensor.reshape([rest if size is None else size for size in sizes])

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        """An entry that is no measured size may be -1 at run time."""
        declared = shape_of(self.result) or ()
        given = measured_dims(sizes.ints(self.shape), len(declared))
        target = [
            entry if size is None else size for size, entry in zip(declared, given, strict=True)
        ]
        return (
            target
            if rank_of(self.tensor) is None
            else reshaped_dims(sizes.dims(self.tensor), target)
        )

    def permuted(self, p: Permutation) -> Move:
        move = rows_move(self, p, 1, operands=())
        matching = matching_permutation(self.result, self.tensor, p)
        return move if rank_of(self.tensor) is None else move._replace(operands={0: matching})

    def permuted_from_operand(self, p: Permutation) -> Move:
        ranked_shape(self.result)
        return self.permuted(matching_permutation(self.tensor, self.result, p))


def _resolved(sizes: Sizes, count: int | None) -> Sizes:
    _require_count(shape := _completed(sizes, count), count)
    return shape


def _completed(sizes: Sizes, count: int | None) -> Sizes:
    """Reshape's sizes, with the one that is -1 worked out."""
    for i, size in enumerate(sizes):
        require(
            size is None or size >= -1,
            f"requires 'shape' to have dimensions greater than -1, but got {size} at index {i}",
        )
    if not (unknown := [str(i) for i, size in enumerate(sizes) if size == -1]):
        return sizes
    require(
        len(unknown) == 1,
        "requires 'shape' to have at most one dynamic dimension, but got multiple dynamic "
        f"dimensions at indices {' and '.join(unknown[:2])}",
    )
    others, missing = shapes.count([size for size in sizes if size != -1]), None
    if count is not None and others:
        missing, rest = divmod(count, others)
        require(
            not rest,
            f"requires 'tensor' number of elements be a multiple of {others}, but got {count}",
        )
    return tuple(missing if size == -1 else size for size in sizes)


def _require_count(shape: Sizes, count: int | None) -> None:
    require(
        same_size(shapes.count(shape), count),
        "requires 'output' number of elements to match 'tensor' number of elements, "
        f"but got {shapes.count(shape)} and {count}",
    )


@define_op
class SqueezeOp(ReshapingOp, PermuteInterface):
    name = "tf.Squeeze"
    input = operand_def(TENSOR)
    squeeze_dims = properties.integers(())

    def check(self) -> None:
        if (rank := rank_of(self.input)) is not None:
            for axis in self.squeeze_dims:
                require(is_axis(axis, rank), f"squeeze dimension {axis} not in [{-rank}, {rank})")

    def _squeezed(self, shape: Shape) -> Shape:
        if shape is None or not self.squeeze_dims:
            return tuple(size for size in shape if size != 1) if shapes.is_static(shape) else None
        axes = {normal_axis(axis, len(shape)) for axis in self.squeeze_dims}
        require(
            all(shape[axis] in (1, None) for axis in axes), "squeezes an axis that is not of size 1"
        )
        return tuple(size for axis, size in enumerate(shape) if axis not in axes)

    def infer_shape(self) -> Shape:
        return self._squeezed(shape_of(self.input))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        dims = sizes.dims(self.input)
        axes = {normal_axis(axis, len(dims)) for axis in self.squeeze_dims}
        return [size for axis, size in enumerate(dims) if axis not in axes] if axes else None

    def evaluate(self, input: Array) -> Array:
        return input.reshape([size or 0 for size in self._squeezed(input.shape) or ()])

    def permuted(self, p: Permutation) -> Move:
        if self.squeeze_dims:
            changed = {"squeeze_dims": sorted(renamed_axes(self.squeeze_dims, p))}
            return reducing_move(self, p, self.squeeze_dims, properties=changed)
        require(None not in (shape := ranked_shape(self.input)), "squeezes axes of a dynamic size")
        return reducing_move(self, p, [axis for axis, size in enumerate(shape) if size == 1])


@define_op
class ExpandDimsOp(ReshapingOp, PermuteInterface):
    name = "tf.ExpandDims"
    input = operand_def(TENSOR)
    dim = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        shape, axis = shape_of(self.input), static_int(self.dim)
        if shape is None or axis is None:
            return None if shape is None else (None,) * (len(shape) + 1)
        axis = normal_axis(axis, len(shape) + 1)
        return (*shape[:axis], 1, *shape[axis:])

    def evaluate(self, input: Array, dim: Array) -> Array:
        return np.expand_dims(input, dim.item())

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        if (axis := static_int(self.dim)) is None:
            return None
        axis = normal_axis(axis, len(dims := sizes.dims(self.input)) + 1)
        return (*dims[:axis], 1, *dims[axis:])

    def permuted(self, p: Permutation) -> Move:
        axis = known_axis(self.dim, len(p))
        return expanding_move(self, p, axis, 1, constants={1: (p.index(axis),)})

    def permuted_from_operand(self, p: Permutation) -> Move:
        return self.permuted(with_new_axis(p, known_axis(self.dim, len(p) + 1)))


def _to_shape(attribute: Attribute) -> Shape:
    return properties.expect(attribute, ShapeAttr).data


@define_op
class EnsureShapeOp(ReshapingOp):
    name = "tf.EnsureShape"
    input = operand_def(TENSOR)
    shape = properties.Property("TensorFlow shape attribute", _to_shape, ShapeAttr)

    def infer_shape(self) -> Shape:
        return shapes.merge(shape_of(self.input), self.shape)

    def evaluate(self, input: Array) -> Array:
        shapes.merge(input.shape, self.shape)
        return input


@define_typed(one_of(f"{FLOATS} {COMPLEX} {SIGNED} {UNSIGNED} i1 string"), axis=INDEX)
class ReverseV2Op(RearrangingOp, PermuteInterface):
    name = "tf.ReverseV2"
    tensor = operand_def(TENSOR)
    axis = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        return shape_of(self.tensor)

    def evaluate(self, tensor: Array, axis: Array) -> Array:
        return np.flip(tensor, to_ints(axis))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.tensor)

    def permuted(self, p: Permutation) -> Move:
        return axis_move(self, p, 1, [0])
