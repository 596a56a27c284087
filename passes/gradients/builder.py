"""What gradient rules are written with."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis, known_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.op import TensorOp, declared_properties
from conv_opt.ir.shapes import Sizes
from conv_opt.ir.tensors import element_of, rank_of, shape_of, tensor_type, with_element
from conv_opt.rewrite.builder import Builder

Extent = int | SSAValue
"""A size: a number, or an i32 scalar where it is only known at run time."""
Operand = float | SSAValue
Gradients = Sequence[SSAValue | None]
"""None stands for zeros."""


def ranked_shape(value: SSAValue) -> Sizes:
    if (shape := shape_of(value)) is None:
        raise Declined("the rank of its operands is not known")
    return shape


class GradientBuilder(Builder):
    """Appends to the forward ops. Asked twice for one op, it builds it once."""

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self._sizes = SizeAnalysis()
        for op in block.ops:  # In order, so that it follows a batch size to any depth.
            if op.results and rank_of(op.results[0]):
                self._sizes.dims(op.results[0])

    def __call__(
        self, op_class: Callable[..., Operation], *operands: SSAValue, **settings: Any
    ) -> SSAValue:
        return self.shared(op_class, *operands, **settings)

    def like(self, op: Operation, op_class: type[TensorOp], *operands: SSAValue) -> SSAValue:
        """Another op with the strides, padding and other properties of `op`."""
        return self(op_class, *operands, **shared_properties(op, op_class))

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

    def total(self, gradients: Gradients) -> SSAValue | None:
        present = [gradient for gradient in gradients if gradient is not None]
        return self.add_n(present) if present else None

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

    def cut(self, x: SSAValue, ranges: dict[int, tuple[Extent, Extent]]) -> SSAValue:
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

    # Broadcasting

    def unbroadcast(
        self, gradient: SSAValue, x: SSAValue, others: Sequence[SSAValue], matrix_axes: int = 0
    ) -> SSAValue:
        """Sums a gradient over the axes along which `x` was broadcast against `others`.

        The last `matrix_axes` axes took no part in that.
        """
        others = [other for other in others if other is not x and rank_of(other) != matrix_axes]
        if not others:
            return gradient
        if None in map(rank_of, (gradient, x, *others)):
            axes = self(tf.BroadcastGradientArgsOp, self.shape(x), self.shape(gradient))
            return self.reshape_like(self(tf.SumOp, gradient, axes), x)
        shape, full = ranked_shape(x), ranked_shape(gradient)
        extra, own = len(full) - len(shape), range(len(shape) - matrix_axes)
        ones = [extra + axis for axis in own if shape[axis] == 1 and full[extra + axis] != 1]
        gradient = self.sum(self.sum(gradient, ones, keep_dims=True), range(extra))
        unsure = [axis for axis in own if any(self._may_stretch(x, axis, o) for o in others)]
        return self._sum_where_stretched(gradient, x, unsure) if unsure else gradient

    def _may_stretch(self, x: SSAValue, axis: int, other: SSAValue) -> bool:
        """Whether a dynamic size may turn out to be 1, where the other operand's is not."""
        shape, against = ranked_shape(x), ranked_shape(other)
        there = axis + len(against) - len(shape)
        if shape[axis] is not None or there < 0 or against[there] == 1:
            return False
        return self._sizes.dims(x)[axis] != self._sizes.dims(other)[there]

    def _sum_where_stretched(self, gradient: SSAValue, x: SSAValue, axes: list[int]) -> SSAValue:
        """An axis of n, where `x` has 1 or n, becomes [n, 1] or [1, n], and the first is summed.

        So the axes of the Sum are constant, which those from BroadcastGradientArgs are not.
        """
        split: list[Extent] = []
        for axis, (n, own) in enumerate(zip(self.extents(gradient), self.extents(x), strict=True)):
            if axis in axes:
                split.append(self.compute(tf.FloorDivOp, n, self.compute(tf.MaximumOp, own, 1)))
            split.append(own)
        copies = [axis + before for before, axis in enumerate(axes)]
        return self.sum(self(tf.ReshapeOp, gradient, self.vector(split)), copies)

    def constant(self, elements: Elements) -> SSAValue:
        return self.shared(tf.ConstOp, value=DenseAttr(elements))


_NEUTRAL: dict[type[TensorOp], int] = {tf.AddV2Op: 0, tf.SubOp: 0, tf.MulOp: 1}


def shared_properties(op: Operation, op_class: type[TensorOp]) -> dict[str, Any]:
    return {k: v for k, v in op.properties.items() if k in declared_properties(op_class)}


Rule = Callable[[GradientBuilder, Any, Gradients, Sequence[bool]], Gradients]
"""From an op, its results' gradients and which operands need one, to the operands' gradients."""
OperandRule = Callable[[GradientBuilder, Any, SSAValue], SSAValue | None]
"""From an op with one result, and that result's gradient, to one operand's gradient."""


def per_operand(*rules: OperandRule | None) -> Rule:
    """None, or no rule at the end, is for an operand that holds integers or has no effect."""

    def rule(b: GradientBuilder, op: Any, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        pairs = zip(rules, wanted, strict=False)
        return [each(b, op, only(dys)) if each and is_wanted else None for each, is_wanted in pairs]

    return rule


def only(dys: Gradients) -> SSAValue:
    """The gradient of an op's one result. Without it, no rule is asked."""
    assert dys[0] is not None
    return dys[0]
