"""Convolutions and matrix products."""

from collections.abc import Sequence
from typing import Any, cast

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, with_shape
from conv_opt.passes.backprop.hlo_convolution import lower_convolution
from conv_opt.passes.fusion.einsum import Labelled, contracted
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.ConvolutionOp)
def convolution(op: tf.ConvolutionOp, *operands: Tensor) -> Tensor:
    x = operands[op.MAIN]
    output = x.of(lower_convolution(op, "stablehlo", cast(HloBuilder, x.build)))
    if isinstance(op, tf.BackpropFilterOp):
        return output
    return output.declare([n if a == op.layout.batch else None for a, n in enumerate(x.dims)])


@RULES.of(tf.MatrixProductOp)
def matrix_product(op: tf.MatrixProductOp, *operands: Tensor) -> Tensor:
    factors: list[Labelled] = []
    for x, labels, swapped in zip(operands, ("ik", "kj"), op.transposes, strict=True):
        batch = [str(axis) for axis in reversed(x.axes[:-2])]
        adjoint = swapped and isinstance(op, tf.BatchMatrixProductOp)
        x = (x.conjugate() if adjoint else x).convert(element_of(op.result))
        factors.append(Labelled(x, [*batch, *labels[:: -1 if swapped else 1]]))
    wanted = [*max((factor.labels[:-2] for factor in factors), key=len), "i", "j"]
    return _dot_general(factors[0], factors[1], wanted).in_order(wanted)


@RULES.of(tf.EinsumOp)
def einsum(op: tf.EinsumOp, *operands: Tensor) -> Tensor:
    return contracted(op, [x.widened() for x in operands], _dot_general)


def _dot_general(left: Labelled, right: Labelled, wanted: Sequence[str]) -> Labelled:
    build, shared = left.tensor.build, [label for label in left.labels if label in right.labels]
    common = {
        label: build.common_dims(left.sizes([label]), right.sizes([label]))[0]
        for label in shared
        if label.isdigit()
    }
    left, right = (_stretched(factor, common) for factor in (left, right))
    batch = [label for label in shared if label in wanted]
    summed = [label for label in shared if label not in wanted]
    rows, columns = ([label for label in x.labels if label not in shared] for x in (left, right))
    numbers = (left.axes(batch), right.axes(batch), left.axes(summed), right.axes(summed))
    hlo.require_one_element(*(values := (left.tensor.value, right.tensor.value)))
    result = build.tensor(build(hlo.DotGeneralOp, *values, dot_dimension_numbers=numbers))
    dims = (*left.sizes(batch + rows), *right.sizes(columns))
    return Labelled(result.declare(dims), batch + rows + columns)


def _stretched(factor: Labelled, sizes: dict[str, Dim]) -> Labelled:
    x, labels = factor
    return Labelled(x.broadcast_to(list(map(sizes.get, labels, x.dims))), labels)


@RULES.of(tf.XlaConvV2Op)
def xla_convolution(op: tf.XlaConvV2Op, lhs: Tensor, rhs: Tensor, *_: Tensor) -> Tensor:
    """XlaConvV2(x: i8, w: i8, ...) : i32  =>  convolution(x: i8, w: i8) : i32"""
    if (conv := op.general) is None:
        raise Declined("needs constants as its strides, padding, dilations and group count")
    return _xla_product(op, hlo.ConvolutionOp, (lhs, rhs), **conv.settings)


@RULES.of(tf.XlaDotV2Op)
def xla_dot(op: tf.XlaDotV2Op, *factors: Tensor) -> Tensor:
    return _xla_product(op, hlo.DotGeneralOp, factors, dot_dimension_numbers=op.numbers)


def _xla_product(
    op: tf.XlaProductOp, op_class: type[TensorOp], factors: Sequence[Tensor], **settings: Any
) -> Tensor:
    if factors[0].element != factors[1].element:
        factors = [x.convert(element_of(op.result)) for x in factors]
    settings |= {"type": with_shape(op.result, op.infer_shape()), "precision_config": op.precisions}
    return factors[0].build.results_of(op_class, *factors, **settings)[0]
