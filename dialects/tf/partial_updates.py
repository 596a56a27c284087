"""Ops that change a part of a tensor, and keep the rest and its shape."""

from xdsl.irdl import operand_def

from conv_opt.dialects.tf.base import to_ints
from conv_opt.dialects.tf.permuting import rows_move
from conv_opt.dialects.tf.sequences import SameShapeOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INDEX, TENSOR
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, renamed_axes, uniform_move
from conv_opt.ir.shapes import Shape, ranked, require
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import Array, np


class _PartialUpdateOp(SameShapeOp):
    def shape_for(self, *operands: Shape) -> Shape:
        raise NotImplementedError

    def infer_shape(self) -> Shape:
        return self.shape_for(*map(shape_of, self.operands))


@define_op
class XlaDynamicUpdateSliceOp(_PartialUpdateOp):
    """The start is moved so that the update lies inside the input."""

    name = "tf.XlaDynamicUpdateSlice"
    input = operand_def(TENSOR)
    update = operand_def(TENSOR)
    indices = operand_def(INDEX)

    def shape_for(self, *operands: Shape) -> Shape:
        input, update, indices = operands
        alike = element_of(self.input) == element_of(self.update)
        require(alike, "needs an update of its input's element type")
        if input is not None:
            shapes.merge(indices, (len(input),))
            sizes = zip(input, ranked(update, len(input)), strict=True)
            fits = all(whole is None or (part or 0) <= whole for whole, part in sizes)
            require(fits, "has an update that is larger than its input")
        return input

    def evaluate(self, input: Array, update: Array, indices: Array) -> Array:
        self.shape_for(input.shape, update.shape, indices.shape)
        starts = to_ints(np.clip(indices, 0, np.subtract(input.shape, update.shape)))
        output = input.copy()
        output[tuple(slice(a, a + n) for a, n in zip(starts, update.shape, strict=True))] = update
        return output

    def permuted(self, p: Permutation) -> Move:
        return rows_move(self, p, 2, operands=(0, 1))


@define_op
class ReverseSequenceOp(_PartialUpdateOp):
    """Reverses the start of each sequence, up to its own length."""

    name = "tf.ReverseSequence"
    input = operand_def(TENSOR)
    seq_lengths = operand_def(INDEX)
    batch_dim = properties.integer(0)
    seq_dim = properties.integer()

    def shape_for(self, *operands: Shape) -> Shape:
        input, lengths = operands
        axes = (self.batch_dim, self.seq_dim)
        require(0 <= min(axes) < max(axes), "needs two different axes that are not negative")
        if input is not None:
            shapes.normal_axis(max(axes), len(input))
            shapes.merge(lengths, (input[self.batch_dim],))
        return input

    def evaluate(self, input: Array, lengths: Array) -> Array:
        self.shape_for(input.shape, lengths.shape)
        output = input.copy()
        sequences = np.moveaxis(output, (self.batch_dim, self.seq_dim), (0, 1))
        for sequence, length in zip(sequences, to_ints(lengths), strict=True):
            require(0 <= length <= len(sequence), "has a length that is out of range")
            sequence[:length] = sequence[:length][::-1]
        return output

    def permuted(self, p: Permutation) -> Move:
        self.infer_shape()
        batch, sequence = renamed_axes((self.batch_dim, self.seq_dim), p)
        return uniform_move(self, p, properties={"batch_dim": batch, "seq_dim": sequence})
