"""Ops that rearrange, repeat or pad one tensor."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.dialects.tf.base import (
    COMPLEX,
    FLOATS,
    SIGNED,
    UNSIGNED,
    SingleResultOp,
    define_typed,
    pairs,
    shape_in,
    to_ints,
)
from conv_opt.dialects.tf.checks import has_rank, is_axis, literal_ints, same_size
from conv_opt.dialects.tf_type import ShapeAttr
from conv_opt.ir import properties, shapes
from conv_opt.ir.constants import known_ints, static_int, static_ints
from conv_opt.ir.constraints import INDEX, TENSOR, one_of
from conv_opt.ir.layout import Permutation, is_permutation, permute
from conv_opt.ir.op import Known, compatible, define_op
from conv_opt.ir.shapes import Shape, Sizes, normal_axis, ranked, require, spell
from conv_opt.ir.tensors import rank_of, shape_of, with_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics.interpreter import MAX_ELEMENTS
from conv_opt.numerics.windows import pad


class RearrangingOp(SingleResultOp):
    REARRANGES: ClassVar = True


class ReshapingOp(RearrangingOp):
    """The elements keep their order."""

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        return known(self.operands[0])


@define_op
class TransposeOp(RearrangingOp):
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


def _checked_permutation(axes: Sequence[int]) -> Permutation:
    permutation = tuple(axis + len(axes) if axis < 0 else axis for axis in axes)
    require(is_permutation(permutation), f"has perm {spell(axes)}, which is not a permutation")
    return permutation


@define_op
class ReshapeOp(ReshapingOp):
    name = "tf.Reshape"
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
        return tensor.reshape([size or 0 for size in _resolved(to_ints(shape), tensor.size)])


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
class SqueezeOp(ReshapingOp):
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

    def evaluate(self, input: Array) -> Array:
        return input.reshape([size or 0 for size in self._squeezed(input.shape) or ()])


@define_op
class ExpandDimsOp(ReshapingOp):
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
class ReverseV2Op(RearrangingOp):
    name = "tf.ReverseV2"
    tensor = operand_def(TENSOR)
    axis = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        return shape_of(self.tensor)

    def evaluate(self, tensor: Array, axis: Array) -> Array:
        return np.flip(tensor, to_ints(axis))


@define_op
class TileOp(RearrangingOp):
    name = "tf.Tile"
    input = operand_def(TENSOR)
    multiples = operand_def(INDEX)

    def check(self) -> None:
        require(
            has_rank(self.multiples, 1),
            f"expected multiples to be rank 1, got rank = {rank_of(self.multiples)}",
        )
        input, output = shape_of(self.input), shape_of(self.result)
        if input is None:
            return
        rank, length = len(input), shapes.count(shape_of(self.multiples))
        require(
            same_size(length, rank),
            "expected size of multiples equal to rank of input, "
            f"got multiples of size {length}, and input of rank {rank}",
        )
        if output is None:
            return
        require(
            len(output) == rank,
            "expected rank of input to equal to rank of output, "
            f"got input of rank {rank}, and output of rank {len(output)}",
        )
        for i, times in enumerate((literal_ints(self.multiples) or ())[:rank]):
            require(
                times >= 0, f"expected multiples to be non-negative, got multiples[{i}] = {times}"
            )
            require(
                same_size(shapes.count((input[i], times)), output[i]),
                f"requires input.shape[{i}] ({input[i]}) * {times} "
                f"to be equal to output.shape[{i}] ({output[i]})",
            )

    def infer_shape(self) -> Shape:
        if (multiples := shape_in(self.multiples)) is None:
            return None if (rank := rank_of(self.input)) is None else (None,) * rank
        return tuple(
            map(
                shapes.count,
                zip(ranked(shape_of(self.input), len(multiples)), multiples, strict=True),
            )
        )

    def evaluate(self, input: Array, multiples: Array) -> Array:
        require(multiples.shape == (input.ndim,), "needs one multiple per axis")
        require(input.size * prod(to_ints(multiples)) <= MAX_ELEMENTS, "is too large to evaluate")
        return np.tile(input, to_ints(multiples))


@define_op
class BroadcastToOp(RearrangingOp):
    name = "tf.BroadcastTo"
    input = operand_def(TENSOR)
    shape = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        shape, source = shape_in(self.shape), shape_of(self.input)
        require(
            shapes.compatible(shapes.broadcast(source, shape), shape),
            "cannot broadcast its input to that shape",
        )
        return shape

    def evaluate(self, input: Array, shape: Array) -> Array:
        return np.broadcast_to(input, to_ints(shape))


@define_op
class FillOp(RearrangingOp):
    name = "tf.Fill"
    MAIN: ClassVar = 1
    dims = operand_def(INDEX)
    value = operand_def(TENSOR)

    def check(self) -> None:
        require(has_rank(self.dims, 1), "requires dims to be a 1D tensor")
        require(rank_of(self.value) in (None, 0), "requires value to be a scalar")

    def infer_shape(self) -> Shape:
        return shape_in(self.dims)

    def evaluate(self, dims: Array, value: Array) -> Array:
        return np.broadcast_to(value.reshape(()), to_ints(dims))


class PaddingOp(SingleResultOp):
    input = operand_def(TENSOR)
    paddings = operand_def(INDEX)

    def check(self) -> None:
        require(has_rank(self.paddings, 2), "failed to verify that operand 1 is 2-D")

    @property
    def pads(self) -> tuple[tuple[int, int], ...] | None:
        flat = static_ints(self.paddings)
        return None if flat is None else pairs(flat)

    def infer_shape(self) -> Shape:
        if (flat := shape_in(self.paddings)) is None:
            return None if (rank := rank_of(self.input)) is None else (None,) * rank
        amounts = pairs(flat)
        shape = ranked(shape_of(self.input), len(amounts))
        return tuple(shapes.total((size, *pair)) for size, pair in zip(shape, amounts, strict=True))

    def _amounts(self, input: Array, paddings: Array) -> tuple[tuple[int, int], ...]:
        require(paddings.shape == (input.ndim, 2), "needs two paddings per axis")
        require((paddings >= 0).all(), "has negative paddings")
        return pairs(to_ints(paddings))


@define_op
class PadOp(PaddingOp):
    name = "tf.Pad"

    def evaluate(self, input: Array, paddings: Array) -> Array:
        return pad(input, self._amounts(input, paddings))


@define_op
class PadV2Op(PaddingOp):
    name = "tf.PadV2"
    input = operand_def(TENSOR)
    paddings = operand_def(INDEX)
    constant_values = operand_def(TENSOR)

    def evaluate(self, input: Array, paddings: Array, value: Array) -> Array:
        return pad(input, self._amounts(input, paddings), value.reshape(()))


@define_op
class MirrorPadOp(PaddingOp):
    name = "tf.MirrorPad"
    mode = properties.string(among=("REFLECT", "SYMMETRIC"))

    def evaluate(self, input: Array, paddings: Array) -> Array:
        amounts, reflects = self._amounts(input, paddings), self.mode == "REFLECT"
        room = zip(amounts, input.shape, strict=True)
        require(
            all(max(pair) <= max(size - reflects, 0) for pair, size in room),
            "pads by more than it can mirror",
        )
        return np.pad(input, amounts, "reflect" if reflects else "symmetric") if amounts else input
