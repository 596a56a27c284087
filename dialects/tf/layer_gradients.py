"""The gradients of mirror padding and of local response normalization."""

from functools import reduce

from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, static_ints
from conv_opt.dialects.tf.base import (
    NARROW_FLOAT,
    SingleResultOp,
    define_typed,
    pairs,
    shape_in,
    to_ints,
)
from conv_opt.dialects.tf.checks import has_rank
from conv_opt.dialects.tf.normalization import LocalResponseOp
from conv_opt.dialects.tf.permuting import rows_move
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import FLOAT, INDEX, TENSOR
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface
from conv_opt.ir.shapes import Shape, Size, Sizes, ranked, require
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.pooling import reduce_window


@define_op
class MirrorPadGradOp(SingleResultOp, PermuteInterface):
    """Cuts the borders off, and adds each to the elements that it mirrors."""

    name = "tf.MirrorPadGrad"
    input = operand_def(TENSOR)
    paddings = operand_def(INDEX)
    mode = properties.string(among=("REFLECT", "SYMMETRIC"))

    def check(self) -> None:
        require(has_rank(self.paddings, 2), "failed to verify that operand 1 is 2-D")

    def _inner_size(self, size: Size, before: Size, after: Size) -> Size:
        if size is None or before is None or after is None:
            return None
        require(min(before, after) >= 0, "has negative paddings")
        inner = size - before - after
        room = max(inner - (self.mode == "REFLECT"), 0)
        require(max(before, after) <= room, "has wider borders than it can mirror")
        return inner

    def _inner_shape(self, shape: Shape, flat: Sizes) -> Sizes:
        axes = zip(ranked(shape, len(flat) // 2), pairs(flat), strict=True)
        return tuple(self._inner_size(size, *pair) for size, pair in axes)

    def infer_shape(self) -> Shape:
        shapes.merge(shape_of(self.paddings), (rank := rank_of(self.input), 2))
        if (flat := shape_in(self.paddings)) is None:
            return None if rank is None else (None,) * rank
        return self._inner_shape(shape_of(self.input), flat)

    def evaluate(self, input: Array, paddings: Array) -> Array:
        require(paddings.shape == (input.ndim, 2), "needs two paddings per axis")
        self._inner_shape(input.shape, to_ints(paddings))
        edge = int(self.mode == "REFLECT")
        for axis, (before, after) in enumerate(pairs(to_ints(paddings))):
            rows = input.swapaxes(0, axis)
            first, inner, last = np.split(rows, [before, len(rows) - after])
            inner = inner.copy()
            inner[edge:][:before] += first[::-1]
            inner[::-1][edge:][:after] += last
            input = inner.swapaxes(0, axis)
        return input

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        axes = zip(sizes.dims(self.input), pairs(static_ints(self.paddings) or ()), strict=False)
        return [size if amounts == (0, 0) else None for size, amounts in axes]

    def permuted(self, p: Permutation) -> Move:
        return rows_move(self, p, 1)


@define_typed(NARROW_FLOAT)
class LRNGradOp(LocalResponseOp):
    name = "tf.LRNGrad"
    input_grads = operand_def(FLOAT)
    input_image = operand_def(FLOAT)
    output_image = operand_def(FLOAT)

    def infer_shape(self) -> Shape:
        shape = reduce(shapes.merge, map(shape_of, self.operands))
        return self.window.output_sizes(ranked(shape, 4))

    def evaluate(self, dy: Array, x: Array, y: Array) -> Array:
        require(dy.shape == ranked(x.shape, 4) == y.shape, "needs operands of one shape")
        norm = self.bias + self.alpha * reduce_window(self.window, x * x, np.add, 0)
        pull = reduce_window(self.window, dy * y / norm, np.add, 0)
        return dy * norm**-self.beta - 2 * self.alpha * self.beta * x * pull
