"""Matrix products of widened int8 tensors, as `tf.XlaDotV2`. With n products in each sum,

    dot(x - a, y - b) = dot(x, y) - (b * sum(x) + a * sum(y) - n * a * b)

Both sides wrap around alike in i32.
"""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr, i32, i64
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.dense import Elements
from conv_opt.ir.layout import is_identity, permute
from conv_opt.ir.shapes import Sizes
from conv_opt.ir.tensors import element_of, shape_of, tensor_type, with_element
from conv_opt.lazy import np
from conv_opt.passes.tensorflow.quantization.widening import int8_input, int8_weights, stored_values
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern


class _Factor(NamedTuple):
    value: SSAValue
    zero_point: int
    labels: Sequence[str]
    """One for each axis, as in an Einsum."""
    constant: Elements | None = None

    @property
    def shape(self) -> Sizes:
        return shape_of(self.value) or ()

    def axes(self, labels: Sequence[str]) -> tuple[int, ...]:
        return tuple(map(self.labels.index, labels))


class UseIntegerProduct(Pattern):
    """MatMul(Cast(x) - z, Cast(w))  =>  XlaDotV2(x, w) - z * sum(w)"""

    ROOT = (tf.MatMulOp, tf.BatchMatMulV2Op, tf.EinsumOp)

    def rewrite(self, op: tf.MatrixProductOp | tf.EinsumOp, build: Builder) -> SSAValue | None:
        if element_of(op.result) != i32 or len(op.operands) != 2:
            return None
        shape = shapes.merge(op.infer_shape(), shape_of(op.result))
        (left, right), wanted = _labels(op)
        x, y = _factor(op, 0, left, build), _factor(op, 1, right, build)
        if isinstance(op, tf.BatchMatMulV2Op):
            x, y = _with_one_batch(build, x, y, wanted[:-2])
        product = _Product(build, x, y, wanted, isinstance(op, tf.EinsumOp))
        return build.as_type(product.result(shape or ()), op.result.type)


def _labels(op: tf.MatrixProductOp | tf.EinsumOp) -> tuple[list[list[str]], list[str]]:
    known = [shape for shape in map(shape_of, op.operands) if shape is not None]
    if len(known) < 2:
        raise Declined("the rank of its operands is not known")
    if isinstance(op, tf.EinsumOp):
        (left, right), wanted = op.labels() or ([], [])
        terms = (left, right, wanted)
        shared = all(sum(label in term for term in terms) > 1 for label in left + right)
        if "..." in op.equation or not shared or any(len(set(t)) < len(t) for t in terms):
            raise Declined("its equation is no plain product of matrices")
        return [left, right], wanted
    batches = [[str(axis) for axis in reversed(range(len(shape) - 2))] for shape in known]
    operands = zip(batches, ("ik", "kj"), op.transposes, strict=True)
    labels = [[*batch, *pair[:: -1 if swapped else 1]] for batch, pair, swapped in operands]
    return labels, [*max(batches, key=len), "i", "j"]


def _factor(
    op: tf.MatrixProductOp | tf.EinsumOp, side: int, labels: list[str], build: Builder
) -> _Factor:
    operand = op.operands[side]
    try:
        weights = int8_weights(operand)
        factor = _Factor(weights.value(build, weights.elements.shape), 0, labels, weights.elements)
    except Declined:
        source, zero_point, _ = int8_input(operand)
        factor = _Factor(_without_identity(source, op), zero_point, labels)
    if shape_of(factor.value) is None:
        raise Declined("the rank of its operands is not known")
    shapes.merge(factor.shape, shape_of(operand))
    return factor


def _without_identity(source: SSAValue, product: tf.MatrixProductOp | tf.EinsumOp) -> SSAValue:
    """It only kept the cast from being folded. TensorFlow leaves that on a MatMul's variable."""
    if not isinstance(copy := source.owner, tf.IdentityOp) or copy.x.type != source.type:
        return source
    return copy.x if constant_attr(copy.x) or not isinstance(product, tf.MatMulOp) else source


def _with_one_batch(build: Builder, x: _Factor, y: _Factor, labels: list[str]) -> list[_Factor]:
    """XLA's product does not broadcast."""
    batches = [factor.shape[:-2] for factor in (x, y)]
    batch = shapes.broadcast(*batches) or ()
    if all(map(shapes.is_static, batches)) and batches[0] == batches[1]:
        return [x, y]
    targets: list[SSAValue | None]
    if all(shapes.is_static(factor.shape) for factor in (x, y)):
        wholes = [[size or 0 for size in batch + f.shape[-2:]] for f in (x, y)]
        targets = [
            None if own == batch else build.ints(whole, i64)
            for own, whole in zip(batches, wholes, strict=True)
        ]
    else:
        (first, first_matrix), (second, second_matrix) = (_split_shape(build, f) for f in (x, y))
        common, axis = build(tf.BroadcastArgsOp, first, second), build.scalar(0)
        targets = [build(tf.ConcatOp, axis, common, m) for m in (first_matrix, second_matrix)]
    stretched: list[_Factor] = []
    for factor, target in zip((x, y), targets, strict=True):
        value, type = factor.value, tensor_type(batch + factor.shape[-2:], element_of(factor.value))
        value = build(tf.BroadcastToOp, value, target, type=type) if target else value
        stretched.append(factor._replace(value=value, labels=[*labels, *factor.labels[-2:]]))
    return stretched


def _split_shape(build: Builder, factor: _Factor) -> tuple[SSAValue, SSAValue]:
    """The sizes of its batch, and those of its matrices."""
    shape, rank = factor.shape, len(factor.shape)
    if shapes.is_static(shape):
        return build.ints(shape[:-2], i64), build.ints(shape[-2:], i64)
    sizes = build(tf.ShapeOp, factor.value, type=tensor_type((rank,), i64))
    batch = build(tf.SliceOp, sizes, build.ints([0]), build.ints([rank - 2]))
    return batch, build(tf.SliceOp, sizes, build.ints([rank - 2]), build.ints([2]))


class _Product:
    def __init__(
        self, build: Builder, x: _Factor, y: _Factor, wanted: list[str], is_einsum: bool
    ) -> None:
        self.build, self.x, self.y = build, x, y
        self.wanted, self.is_einsum = wanted, is_einsum
        shared = [label for label in x.labels if label in y.labels]
        self.batch = [label for label in shared if label in wanted]
        self.summed = [label for label in shared if label not in wanted]
        self.labels = [*self.batch, *(n for n in (*x.labels, *y.labels) if n not in shared)]

    def result(self, shape: Sizes) -> SSAValue:
        build, x, y = self.build, self.x, self.y
        type = tensor_type(permute(shape, list(map(self.wanted.index, self.labels))), i32)
        numbers = [f.axes(labels) for labels in (self.batch, self.summed) for f in (x, y)]
        total = build(
            tf.XlaDotV2Op,
            x.value,
            y.value,
            type=type,
            dimension_numbers=tf.XlaDotV2Op.encode(numbers),
            precision_config="",
        )
        if (excess := self._excess()) is not None:
            total = build(tf.SubOp, total, excess.value, type=type)
        order = list(map(self.labels.index, self.wanted))
        return total if is_identity(order) else build.transpose(total, order)

    def _excess(self) -> Tensor | None:
        x, y = self.x, self.y
        pairs = ((x, y.zero_point), (y, x.zero_point))
        terms = [self._scaled_sums(factor, times) for factor, times in pairs if times]
        if len(terms) < 2:
            return terms[0] if terms else None
        both = terms[0].apply(tf.AddOp, terms[1])
        return both - self._scaled_count(x.zero_point * y.zero_point)

    def _scaled_sums(self, factor: _Factor, times: int) -> Tensor:
        """Over the contracted axes, in a shape that broadcasts against the product."""
        build = FormulaBuilder.beside(self.build)
        if factor.constant:
            return Tensor(
                build, build.constant(self._constant_sums(factor, factor.constant, times))
            )
        wide = build.as_type(factor.value, with_element(factor.value, i32))
        if self.is_einsum:
            return Tensor(build, self._times_ones(factor, wide)) * times
        sums = build(tf.SumOp, wide, build.ints(factor.axes(self.summed), i64), keep_dims=False)
        lacking = build.scalar(-1 if factor is self.x else -2)
        return Tensor(build, build(tf.ExpandDimsOp, sums, lacking)) * times

    def _constant_sums(self, factor: _Factor, constant: Elements, times: int) -> Elements:
        # It may have been broadcast along the leading axes of its batch since.
        shape = (1,) * (len(factor.labels) - len(constant.shape)) + constant.shape
        sizes = dict(zip(factor.labels, shape, strict=True))
        values = stored_values(constant).astype(np.int64) * times
        if constant.is_splat:
            sums = values * prod(sizes[label] for label in self.summed)
        else:
            order = factor.axes([n for n in (*self.summed, *self.labels) if n in sizes])
            sums = values.reshape(shape).transpose(order).sum(tuple(range(len(self.summed))))
        return Elements.from_array(sums, i32).reshaped([sizes.get(n, 1) for n in self.labels])

    def _times_ones(self, factor: _Factor, wide: SSAValue) -> SSAValue:
        """An Einsum sums and arranges the axes at once."""
        lacking = [label for label in self.labels if label not in factor.labels]
        sizes = (*permute(factor.shape, factor.axes(self.summed)), *[1] * len(lacking))
        if not shapes.is_static(sizes):
            raise Declined("it sums over a dynamic size")
        ones = self.build.constant(Elements.from_values([1], sizes, i32))
        operands, terms = [wide, ones], ["".join(factor.labels), "".join(self.summed + lacking)]
        if factor is not self.x:
            operands.reverse()
            terms.reverse()
        equation = f"{','.join(terms)}->{''.join(self.labels)}"
        einsum = self.build.insert(tf.EinsumOp(*operands, equation=equation))
        einsum.attributes["__tf_quant_created_einsum"] = UnitAttr()
        return einsum.result

    def _scaled_count(self, times: int) -> Tensor:
        """The number of products in each sum."""
        build, axes = FormulaBuilder.beside(self.build), self.y.axes(self.summed)
        if (count := shapes.count(permute(self.y.shape, axes))) is not None:
            return Tensor(build, build.scalar(count * times))
        shape = build(tf.ShapeOp, self.y.value, type=tensor_type((len(self.y.shape),), i64))
        sizes: list[Tensor] = []
        for axis in axes:
            bounds = (build.ints([bound], i64) for bound in (axis, axis + 1, 1))
            sizes.append(Tensor(build, build(tf.StridedSliceOp, shape, *bounds)).convert(i32))
        return reduce(Tensor.__mul__, sizes) * times
