"""A builder for formulas in tf ops, on tensors whose sizes may be dynamic."""

from collections.abc import Mapping, Sequence
from functools import reduce

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, SSAValue

from conv_opt.analysis.sizes import known_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import Sizes
from conv_opt.ir.tensors import element_of, rank_of, shape_of, tensor_type, with_element
from conv_opt.rewrite.builder import Builder

Extent = int | SSAValue
"""A size: a number, or an i32 scalar where it is only known at run time."""
Operand = float | SSAValue

_NEUTRAL: dict[type[TensorOp], int] = {tf.AddV2Op: 0, tf.SubOp: 0, tf.MulOp: 1}


def ranked_shape(value: SSAValue) -> Sizes:
    if (shape := shape_of(value)) is None:
        raise Declined("the rank of its operands is not known")
    return shape


class ExpressionBuilder(Builder):
    # Arithmetic. A number takes the element type of the tensor beside it.

    def binary(self, op_class: type[TensorOp], x: Operand, y: Operand) -> SSAValue:
        return self(op_class, *self._tensors(x, y))

    def _tensors(self, *terms: Operand) -> list[SSAValue]:
        element = next(element_of(term) for term in terms if isinstance(term, SSAValue))
        return [self._tensor(term, element) for term in terms]

    def _tensor(self, term: Operand, element: Attribute) -> SSAValue:
        return term if isinstance(term, SSAValue) else self.scalar(term, element)

    def add(self, x: Operand, y: Operand) -> SSAValue:
        return self.binary(tf.AddV2Op, x, y)

    def sub(self, x: Operand, y: Operand) -> SSAValue:
        return self.binary(tf.SubOp, x, y)

    def mul(self, x: Operand, y: Operand) -> SSAValue:
        return self.binary(tf.MulOp, x, y)

    def div(self, x: Operand, y: Operand) -> SSAValue:
        return self.binary(tf.RealDivOp, x, y)

    def neg(self, x: SSAValue) -> SSAValue:
        return self(tf.NegOp, x)

    def zeros_like(self, x: SSAValue) -> SSAValue:
        return self(tf.ZerosLikeOp, x)

    def where(self, condition: SSAValue, x: Operand, y: Operand) -> SSAValue:
        return self(tf.SelectV2Op, condition, *self._tensors(x, y))

    def cast(self, term: Operand, element: Attribute) -> SSAValue:
        value = self._tensor(term, element)
        return self.as_type(value, with_element(value, element))

    def sum(self, x: SSAValue, axes: Sequence[int], keep_dims: bool = False) -> SSAValue:
        return self(tf.SumOp, x, self.ints(axes), keep_dims=keep_dims) if axes else x

    def add_n(self, terms: Sequence[SSAValue]) -> SSAValue:
        return self(tf.AddNOp, *terms) if len(terms) > 1 else terms[0]

    # Sizes. What is static is worked out here, and the rest at run time.

    def shape(self, x: SSAValue) -> SSAValue:
        shape = shape_of(x)
        return self.ints(shape) if shapes.is_static(shape) else self(tf.ShapeOp, x)

    def sizes_of(self, *values: SSAValue) -> Sequence[SSAValue]:
        """A shape for each: constants, or else from one ShapeN."""
        if all(shapes.is_static(shape_of(value)) for value in values):
            return list(map(self.shape, values))
        types = [tensor_type((rank_of(value),), i32) for value in values]
        queried = self.insert(tf.ShapeNOp(*values, type=types)).results
        static = [shapes.is_static(shape_of(value)) for value in values]
        return [self.shape(v) if s else q for v, s, q in zip(values, static, queried, strict=True)]

    def extents(self, x: SSAValue) -> list[Extent]:
        sizes = enumerate(ranked_shape(x))
        return [self._entry(self.shape(x), axis) if n is None else n for axis, n in sizes]

    def entries(self, indices: SSAValue, count: int) -> list[Extent]:
        """The elements of an operand such as `begin` or `paddings`."""
        known = shapes.ranked(known_ints(indices), count)
        if shapes.is_static(known):
            return list(known)
        flat = self.reshape(self.cast(indices, i32), [count])
        return [self._entry(flat, i) if n is None else n for i, n in enumerate(known)]

    def _entry(self, vector: SSAValue, index: int) -> SSAValue:
        return tf.strided_slice(self, vector, [index], [index + 1], [1], shrink_axis_mask=1)

    def compute(self, op_class: type[tf.BinaryOp], *extents: Extent) -> Extent:
        """`compute(tf.SubOp, a, b, c)` is a - b - c."""

        def step(x: Extent, y: Extent) -> Extent:
            if isinstance(x, int) and isinstance(y, int) and op_class.ON_INTS:
                return op_class.ON_INTS(x, y)
            return x if y == _NEUTRAL.get(op_class) else self.binary(op_class, x, y)

        return reduce(step, extents)

    def vector(self, extents: Sequence[Extent]) -> SSAValue:
        static = [extent for extent in extents if isinstance(extent, int)]
        if len(static) == len(extents):
            return self.ints(static)
        return self(tf.PackOp, *(self._tensor(extent, i32) for extent in extents))

    def reshape_to(self, x: SSAValue, extents: Sequence[Extent]) -> SSAValue:
        sizes = tuple(extent if isinstance(extent, int) else None for extent in extents)
        if sizes.count(None) > 1 or (None in sizes and 0 in sizes):
            return self(tf.ReshapeOp, x, self.vector(extents))
        return x if shape_of(x) == sizes else self.reshape(x, sizes)

    def reshape_like(self, x: SSAValue, other: SSAValue) -> SSAValue:
        if (shape := shape_of(other)) is None or shape.count(None) > 1:
            return self(tf.ReshapeOp, x, self.shape(other))
        return self.reshape_to(x, self.extents(other))

    def cut(self, x: SSAValue, ranges: Mapping[int, tuple[Extent, Extent]]) -> SSAValue:
        """`ranges` has the start and the length for each axis that is not taken whole."""
        whole = [(0, -1 if size is None else size) for size in ranked_shape(x)]
        wanted = [ranges.get(axis, rest) for axis, rest in enumerate(whole)]
        if wanted == whole:
            return x
        return self(tf.SliceOp, x, *map(self.vector, zip(*wanted, strict=True)))

    def pad(self, x: SSAValue, amounts: dict[int, tuple[Extent, Extent]]) -> SSAValue:
        rank = len(ranked_shape(x))
        flat = [amount for axis in range(rank) for amount in amounts.get(axis, (0, 0))]
        static = [amount for amount in flat if isinstance(amount, int)]
        if len(static) < len(flat):
            return self(tf.PadOp, x, self.reshape(self.vector(flat), (rank, 2)))
        return self(tf.PadOp, x, self.ints(static, shape=(rank, 2))) if any(static) else x
