"""What an op's results are at compile time, by the interpreter's kernels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import CompileError, Declined
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of, is_constant
from conv_opt.ir.dense import Elements
from conv_opt.ir.interfaces import RearrangeInterface, ReshapeInterface
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.tensors import element_of, is_integer, scalar_in, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import evaluate_op

if TYPE_CHECKING:
    from conv_opt.ir.op import TensorOp

FREE_ELEMENTS = 1 << 18
"""Folding may touch this many elements, or twice what its operands store if that is more."""

MAX_WORK = 1 << 30
"""Multiplications that folding one op may take."""


def known_results(op: "TensorOp") -> Sequence[Elements | None]:
    """Raises Declined if the op is constant, but too large to compute."""
    return _folded(op) or folded_sizes(op)


def folded_sizes(op: "TensorOp") -> Sequence[Elements | None]:
    """Shape arithmetic can be known where the tensors that it asks about are not."""
    if not is_integer(op.result):
        return [None] * len(op.results)
    return list(map(_known_sizes, op.results, op.infer()))


def _known_sizes(value: SSAValue, inferred: Attribute) -> Elements | None:
    shape, ints = shapes.merge(shape_of(value), shape_of(inferred)), static_ints(value)
    if ints is None or not shapes.is_static(shape) or shapes.count(shape) != len(ints):
        return None
    return Elements.from_values(ints, shape, element_of(value))


def _folded(op: "TensorOp") -> Sequence[Elements] | None:
    if not all(isinstance(owner := v.owner, Operation) and is_constant(owner) for v in op.operands):
        return None
    operands = [elements for value in op.operands if (elements := constant_of(value))]
    if len(operands) < len(op.operands) or not all(map(scalar_in, op.results)):
        return None
    inferred = list(map(shapes.merge, map(shape_of, op.infer()), map(shape_of, op.results)))
    if len(inferred) == 1 and shapes.is_static(shape := inferred[0]):
        if isinstance(op, RearrangeInterface):
            main = operands[op.MAIN]
            if main.is_splat or isinstance(op, ReshapeInterface):
                return [main.reshaped(shape)]
        if isinstance(op, ElementwiseInterface) and all(elements.is_splat for elements in operands):
            scalars = [elements.reshaped(()).array() for elements in operands]
            return [evaluated(op, scalars, whole=False)[0].reshaped(shape)]
    _check_size(op, operands, inferred)
    return evaluated(op, [elements.array() for elements in operands], whole=True)


def _check_size(op: "TensorOp", operands: list[Elements], results: list[shapes.Shape]) -> None:
    limit = max(FREE_ELEMENTS, 2 * sum(elements.stored_count for elements in operands))
    if op.work():  # To fold a layer saves more than a copy, so a splat counts with its full size.
        limit = max(limit, min(2 * sum(elements.count for elements in operands), 4 * FREE_ELEMENTS))
    sizes = [shapes.total(map(shapes.count, results)), *(elements.count for elements in operands)]
    if not shapes.is_static(sizes):
        raise Declined("not folded: the size of its result is not known")
    if max(sizes) > limit or op.work() > MAX_WORK:
        raise Declined("too large to fold")


def evaluated(op: "TensorOp", inputs: list[Array], whole: bool) -> list[Elements]:
    """Raises Declined unless every runtime agrees. `whole` is as for `evaluate_op`."""
    try:
        with np.errstate(all="ignore"):
            op.check_foldable(*inputs)
            arrays = evaluate_op(op, inputs, whole)
    except CompileError as error:
        raise Declined(f"not folded: {error.diagnostics[0].message}") from None
    except ValueError as error:
        raise Declined(f"not folded: it {error}") from None
    return [Elements.from_array(a, element_of(r)) for a, r in zip(arrays, op.results, strict=True)]
