"""Clearing the way between a layer's ops, so that they stand next to each other."""

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.passes.general.folding import fold
from conv_opt.passes.general.simplify import simplify
from conv_opt.rewrite.builder import erase, erase_dead_ops, ops_of


def clean_up(
    function: FuncOp, copies: tuple[type[Operation], ...], *, keep_outputs: bool = False
) -> None:
    """Removes these kinds of op, whose results are their operands, and folds constants.

    With `keep_outputs`, an Identity that is returned stays: TensorFlow names outputs by it.
    """
    erase_dead_ops(function)
    for op in ops_of(function):
        if op.parent is None:
            continue
        if isinstance(op, copies):
            _bypass(op, keep_outputs and isinstance(op, tf.IdentityOp))
        # Adding zeros is still a layer's bias, so arithmetic is not simplified yet.
        elif not fold(op) and not isinstance(op, tf.BinaryOp):
            simplify(op)


def _bypass(op: Operation, keep_outputs: bool) -> None:
    for source, result in zip(op.operands, op.results, strict=False):
        same = source.type == result.type
        for use in list(result.uses):
            if keep_outputs and isinstance(use.operation, ReturnOp):
                continue
            # Unlike `return` and the ops that we don't know, ours take any compatible type.
            if same or (isinstance(use.operation, TensorOp) and _tells_as_much(source, result)):
                use.operation.operands[use.index] = source
    if not any(result.first_use for result in op.results):
        erase(op)


def _tells_as_much(source: SSAValue, copy: SSAValue) -> bool:
    first, second = shape_of(source), shape_of(copy)
    alike = element_of(source) == element_of(copy) and shapes.compatible(first, second)
    return alike and shapes.merge(first, second) == first
