"""Matrix products. Each is an Einsum: a label for every axis of the operands and the result."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim
from conv_opt.ir.tensors import element_of
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


class _Labelled(NamedTuple):
    """Axes that are labelled with a number may broadcast."""

    term: Term
    labels: list[str]

    def axes(self, labels: Sequence[str]) -> tuple[int, ...]:
        return tuple(map(self.labels.index, labels))

    def size(self, label: str) -> Dim:
        return self.term.dims[self.labels.index(label)]


@lowers(tf.MatrixProductOp)
def matrix_product(build: HloBuilder, op: tf.MatrixProductOp) -> SSAValue:
    operands: list[_Labelled] = []
    for x, labels, swapped in zip(
        terms_of(build, op.operands), ("ik", "kj"), op.transposes, strict=True
    ):
        batch = [str(axis) for axis in reversed(range(len(x.dims) - 2))]
        adjoint = swapped and isinstance(op, tf.BatchMatrixProductOp)
        x = (x.conjugate() if adjoint else x).convert(element_of(op.result))
        operands.append(_Labelled(x, [*batch, *labels[:: -1 if swapped else 1]]))
    batch = max((operand.labels[:-2] for operand in operands), key=len)
    return _in_order(_product(*operands, wanted=[*batch, "i", "j"]), [*batch, "i", "j"])


@lowers(tf.EinsumOp)
def einsum(build: HloBuilder, op: tf.EinsumOp) -> SSAValue:
    inputs, wanted = op.labels() or ([], [])
    if len(set(wanted)) < len(wanted):
        raise Declined("repeats a label in its result")
    operands: list[_Labelled] = []
    for index, x in enumerate(terms_of(build, op.operands)):
        needed = wanted + [label for i, other in enumerate(inputs) if i != index for label in other]
        operands.append(_summed(_Labelled(x.widened(), inputs[index]), needed))
    return _in_order(_product(*operands, wanted=wanted) if operands[1:] else operands[0], wanted)


def _summed(operand: _Labelled, needed: Sequence[str]) -> _Labelled:
    """Takes the diagonal where a label repeats, and sums over labels that nothing else needs."""
    (x, labels), axes = operand, list[int]()
    for axis, label in enumerate(labels):
        if (first := labels.index(label)) != axis:
            row, column = (x.of(x.build.iota(i32, x.dims, a)) for a in (first, axis))
            x = x.where(row.compare("EQ", column), 0)
        if first != axis or label not in needed:
            axes.append(axis)
    return _Labelled(x.sum(axes), [labels[axis] for axis in x.axes_except(axes)])


def _product(left: _Labelled, right: _Labelled, *, wanted: Sequence[str]) -> _Labelled:
    build, shared = left.term.build, [label for label in left.labels if label in right.labels]
    common = {
        label: build.common_dims((left.size(label),), (right.size(label),))[0]
        for label in shared
        if label.isdigit()
    }
    left, right = (_stretched(operand, common) for operand in (left, right))
    batch = [label for label in shared if label in wanted]
    summed = [label for label in shared if label not in wanted]
    numbers = (left.axes(batch), right.axes(batch), left.axes(summed), right.axes(summed))
    hlo.require_one_element(left.term.value, right.term.value)
    value = build(
        hlo.DotGeneralOp, left.term.value, right.term.value, dot_dimension_numbers=numbers
    )
    sizes = {label: left.size(label) for label in batch}
    sizes |= {
        label: x.size(label) for x in (left, right) for label in x.labels if label not in shared
    }
    return _Labelled(left.term.of(build.declare(value, list(sizes.values()))), list(sizes))


def _stretched(operand: _Labelled, sizes: dict[str, Dim]) -> _Labelled:
    dims = tuple(sizes.get(label, operand.size(label)) for label in operand.labels)
    return _Labelled(operand.term.broadcast_to(dims), operand.labels)


def _in_order(operand: _Labelled, labels: Sequence[str]) -> SSAValue:
    return operand.term.build.transpose(operand.term.value, operand.axes(labels))
