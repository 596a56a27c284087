"""Ops that make a tensor larger, by repeating or padding it."""

from typing import ClassVar

from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, measured_dims, static_ints
from conv_opt.dialects.tf.base import SingleResultOp, pairs, shape_in, to_ints
from conv_opt.dialects.tf.checks import has_rank, literal_ints, same_size
from conv_opt.dialects.tf.permuting import rows_move
from conv_opt.dialects.tf.reshaping import RearrangingOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.axes import broadcast_view
from conv_opt.ir.constants import is_positive_zero
from conv_opt.ir.constraints import INDEX, TENSOR
from conv_opt.ir.geometry import Pads
from conv_opt.ir.layers import PadInterface
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface
from conv_opt.ir.shapes import Shape, ranked, require
from conv_opt.ir.tensors import rank_of, ranked_shape, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import check_size
from conv_opt.numerics.windows import pad


@define_op
class TileOp(RearrangingOp, PermuteInterface):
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
        check_size((input.size, *to_ints(multiples)))
        return np.tile(input, to_ints(multiples))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        axes = zip(sizes.dims(self.input), sizes.ints(self.multiples) or (), strict=False)
        return [size if times == 1 else None for size, times in axes]

    def permuted(self, p: Permutation) -> Move:
        return rows_move(self, p, 1)


@define_op
class BroadcastToOp(RearrangingOp, PermuteInterface):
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

    def permuted(self, p: Permutation) -> Move:
        rank = len(ranked_shape(self.input))
        require(rank <= len(p), "has an operand of a higher rank than its result")
        move = rows_move(self, p, 1, operands=())
        return move._replace(operands={0: broadcast_view(p, rank)}) if rank else move


@define_op
class FillOp(RearrangingOp, PermuteInterface):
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

    def permuted(self, p: Permutation) -> Move:
        return rows_move(self, p, 0, operands=())

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return measured_dims(sizes.ints(self.dims), len(sizes.dims(self.result)))


class PaddingOp(SingleResultOp, PermuteInterface):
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

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        axes = zip(sizes.dims(self.input), self.pads or (), strict=False)
        return [size if amounts == (0, 0) else None for size, amounts in axes]

    def permuted(self, p: Permutation) -> Move:
        return rows_move(self, p, 1)


class ConstantPaddingOp(PaddingOp, PadInterface):
    def zero_pads(self) -> Pads | None:
        pads = self.pads if all(map(is_positive_zero, self.operands[2:])) else None
        return pads if pads and min(map(min, pads)) >= 0 else None


@define_op
class PadOp(ConstantPaddingOp):
    name = "tf.Pad"

    def evaluate(self, input: Array, paddings: Array) -> Array:
        return pad(input, self._amounts(input, paddings))


@define_op
class PadV2Op(ConstantPaddingOp):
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
