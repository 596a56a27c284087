"""Einsum as transposes and one batched matrix product, which may then be a layer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Dims, product
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.layout import permute
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import element_of
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


class Labelled(NamedTuple):
    """A tensor with a label for each axis. Those that are labelled with a number may broadcast."""

    tensor: Tensor
    labels: list[str]

    def axes(self, labels: Sequence[str]) -> tuple[int, ...]:
        return tuple(map(self.labels.index, labels))

    def sizes(self, labels: Sequence[str]) -> Dims:
        return permute(self.tensor.dims, self.axes(labels))

    def in_order(self, labels: Sequence[str]) -> Tensor:
        return self.tensor.transpose(self.axes(labels))


Product = Callable[[Labelled, Labelled, Sequence[str]], Labelled]
"""Of two operands, summed over the labels that they share and that are not wanted."""


def contracted(op: tf.EinsumOp, operands: Sequence[Tensor], multiply: Product) -> Tensor:
    if (labels := op.labels()) is None:
        raise Declined("the ranks of its operands are not known")
    inputs, wanted = labels
    require(len(set(wanted)) == len(wanted), "repeats a label in its result")
    factors: list[Labelled] = []
    for index, x in enumerate(operands):
        needed = wanted + [label for i, other in enumerate(inputs) if i != index for label in other]
        factors.append(_summed(Labelled(x, inputs[index]), needed))
    result = multiply(factors[0], factors[1], wanted) if factors[1:] else factors[0]
    return result.in_order(wanted)


def _summed(operand: Labelled, needed: Sequence[str]) -> Labelled:
    """Takes the diagonal where a label repeats, and sums over labels that nothing else needs."""
    (x, labels), axes = operand, list[int]()
    for axis, label in enumerate(labels):
        if (first := labels.index(label)) != axis:
            x = x.where(x.iota(first).equal(x.iota(axis)), 0)
        if first != axis or label not in needed:
            axes.append(axis)
    return Labelled(x.sum(axes), [labels[axis] for axis in x.axes_except(axes)])


@RULES.of(tf.EinsumOp)
def einsum(op: tf.EinsumOp, *operands: Tensor) -> Tensor:
    """Einsum(a, b) {"bij,bkj->bik"}  =>  BatchMatMulV2(a, Transpose(b, [0, 2, 1]))"""
    if any(x.element != element_of(op.result) for x in operands):
        raise Declined("has mixed element types")
    return contracted(op, operands, _matrix_product)


def _matrix_product(left: Labelled, right: Labelled, wanted: Sequence[str]) -> Labelled:
    batch = [label for label in left.labels if label in right.labels and label in wanted]
    summed = [label for label in left.labels if label not in wanted]
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    if any(label.isdigit() for label in summed):
        raise Declined("sums over the axes of '...'")
    a, b = left.in_order(batch + rows + summed), right.in_order(batch + summed + columns)
    # Without batch axes, the right operand broadcasts over any number of row axes.
    fits = len(summed) == len(columns) == 1 and (len(rows) == 1 or (len(rows) > 1 and not batch))
    if not fits:
        a = a.reshape([*left.sizes(batch), *(product(left.sizes(g)) for g in (rows, summed))])
        b = b.reshape([*right.sizes(batch), *(product(right.sizes(g)) for g in (summed, columns))])
    result = a.apply(tf.BatchMatMulV2Op, b, adj_x=False, adj_y=False)
    if not fits:
        result = result.reshape((*result.dims[:-2], *left.sizes(rows), *right.sizes(columns)))
    return Labelled(result, batch + rows + columns)
