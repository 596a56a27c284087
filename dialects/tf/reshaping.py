"""Ops that rearrange, repeat or pad one tensor."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt import properties, shapes
from conv_opt.constants import known_ints, static_int, static_ints
from conv_opt.constraints import INDEX, TENSOR
from conv_opt.dialects.tf.base import SingleResultOp, pairs, require_rank, shape_in, to_ints
from conv_opt.dialects.tf_type import ShapeAttr
from conv_opt.interfaces import Checks, Known, define_op
from conv_opt.layout import Permutation, is_permutation, permute
from conv_opt.lazy import Array, np
from conv_opt.numerics.windows import pad
from conv_opt.shapes import Shape, Sizes, normal_axis, ranked, require, spell
from conv_opt.tensors import rank_of, shape_of


class RearrangingOp(SingleResultOp):
    REARRANGES: ClassVar = True


class ReshapingOp(RearrangingOp):
    """The elements keep their order."""

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        return known(self.operands[0])


@define_op
class TransposeOp(RearrangingOp):
    name = "tf.Transpose"
    CHECKS: ClassVar = Checks.RESULTS
    x = operand_def(TENSOR)
    perm = operand_def(INDEX)

    @property
    def permutation(self) -> Permutation | None:
        """With no negative axes. None if it is only known at run time."""
        axes = static_ints(self.perm)
        return None if axes is None else _checked_permutation(axes)

    def infer_shape(self) -> Shape:
        require_rank(self.perm, 1, "perm")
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
    CHECKS: ClassVar = Checks.RESULTS
    tensor = operand_def(TENSOR)
    shape = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        require_rank(self.shape, 1, "'shape'")
        sizes = known_ints(self.shape)
        return None if sizes is None else _resolved(sizes, shapes.count(shape_of(self.tensor)))

    def evaluate(self, tensor: Array, shape: Array) -> Array:
        return tensor.reshape([size or 0 for size in _resolved(to_ints(shape), tensor.size)])


def _resolved(sizes: Sizes, count: int | None) -> Sizes:
    """Reshape's sizes, with the one that is -1 worked out."""
    require(
        all(size is None or size >= -1 for size in sizes),
        "requires 'shape' to have dimensions greater than -1",
    )
    require(sizes.count(-1) <= 1, "requires 'shape' to have at most one dynamic dimension")
    others = shapes.count([size for size in sizes if size != -1])
    if -1 in sizes:
        missing = shapes.quotient(count, others) if others else None
        return tuple(missing if size == -1 else size for size in sizes)
    require(
        count is None or others in (None, count),
        f"requires 'output' number of elements to match 'tensor' number of elements, but got {others} and {count}",
    )
    return sizes


@define_op
class SqueezeOp(ReshapingOp):
    name = "tf.Squeeze"
    input = operand_def(TENSOR)
    squeeze_dims = properties.integers(())

    def check(self) -> None:
        if (rank := rank_of(self.input)) is not None:
            for axis in self.squeeze_dims:
                normal_axis(axis, rank)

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


@define_op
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
    CHECKS: ClassVar = Checks.RESULTS
    input = operand_def(TENSOR)
    multiples = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        require_rank(self.multiples, 1, "multiples")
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
        require_rank(self.dims, 1, "dims")
        require(rank_of(self.value) in (None, 0), "requires value to be a scalar")

    def infer_shape(self) -> Shape:
        return shape_in(self.dims)

    def evaluate(self, dims: Array, value: Array) -> Array:
        return np.broadcast_to(value.reshape(()), to_ints(dims))


class PaddingOp(SingleResultOp):
    input = operand_def(TENSOR)
    paddings = operand_def(INDEX)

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
