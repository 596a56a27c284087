"""-tf-move-transposes"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import declining
from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layout import Permutation, inverse, is_identity, permute
from conv_opt.ir.permuting import PermuteInterface, permutation_of
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import rank_of
from conv_opt.ir.walking import enclosing_function, ops_of
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.layout import editing
from conv_opt.passes.tensorflow.layout.single_ops import transpose_back, transposed
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, retype

# The ops that TensorFlow moves transposes across: both ways, and only towards the end.
_UNARY = (tf.ReluOp, tf.TanhOp)
_AGNOSTIC = (tf.AddOp, tf.AddV2Op, *_UNARY)
_FOLDING = (tf.MaxPoolOp, tf.MeanOp, tf.PadOp, tf.FusedBatchNormV2Op, tf.FusedBatchNormV3Op)


@dataclass(frozen=True)
class MoveTransposes(FunctionPass):
    """Push transposes across neighbouring ops, and cancel those that meet."""

    name = "tf-move-transposes"

    direction: Literal["begin", "end"] = option("begin", "The end of the block to push them to")
    fold_transpose_in_ops: bool = option(True, "Also cross MaxPool, Mean, Pad and batch norm")

    def apply_to_function(self, function: FuncOp) -> None:
        transposes = [op for op in ops_of(function) if isinstance(op, tf.TransposeOp)]
        if self.direction == "begin":
            pending, step, crossed = _producers([op.x for op in transposes]), _hoist, _AGNOSTIC
        else:
            pending, step = _users([op.result for op in transposes]), _sink
            crossed = _AGNOSTIC + (_FOLDING if self.fold_transpose_in_ops else ())
        runs = _Runs()
        while pending:
            op = pending.pop()
            if isinstance(op, crossed) and enclosing_function(op) is function:
                with declining(op):
                    pending += step(op)
                if step is _sink:
                    runs.shorten(op)
        runs.restore()
        for op in ops_of(function):
            if isinstance(op, tf.TransposeOp):
                _fold(op)


class _Runs:
    """Takes the inner ops of a run of unary ops out of the data flow for a while.

    Relu(Tanh(Relu(x)))    =>    Relu(Relu(x))

    A transpose that enters a run of one type crosses all of it. Moving each of n transposes across
    each of n ops would take quadratic time, so only the two ends are crossed.
    """

    def __init__(self) -> None:
        self._bypassed: list[tuple[Operation, Operation]] = []

    def shorten(self, last: Operation) -> None:
        if (inner := _previous_in_run(last)) and _previous_in_run(inner):
            last.operands, inner.operands = list(inner.operands), []
            self._bypassed.append((inner, last))

    def restore(self) -> None:
        for inner, user in reversed(self._bypassed):
            inner.operands = list(user.operands)
            user.operands = [retype(inner.results[0], inner.operands[0].type)]


def _previous_in_run(op: Operation) -> Operation | None:
    if not isinstance(op, _UNARY) or not op.operands:
        return None
    previous = op.x.owner
    if not isinstance(previous, _UNARY) or previous.parent is not op.parent:
        return None
    return previous if op.x.has_one_use() and op.x.type == op.result.type else None


def _producers(values: Sequence[SSAValue]) -> list[Operation]:
    return [value.owner for value in values if isinstance(value.owner, Operation)]


def _users(values: Sequence[SSAValue]) -> list[Operation]:
    return [use.operation for value in values for use in value.uses]


def _shared_permutation(op: Operation, neighbours: Sequence[object]) -> Permutation | None:
    """If they are all transposes in the op's region, by equal constants."""
    transposes = [each for each in neighbours if isinstance(each, tf.TransposeOp)]
    if len(transposes) < len(neighbours) or not transposes:
        return None
    constants = {constant_of(each.perm) for each in transposes}
    near = all(each.parent_region() is op.parent_region() for each in transposes)
    return (
        permutation_of(transposes[0]) if near and len(constants) == 1 and all(constants) else None
    )


def _to_front(perm: SSAValue, op: Operation) -> None:
    """Moves the constant to the front of the function, where every op can see it."""
    constant, function = cast(Operation, perm.owner), enclosing_function(op)
    assert function is not None
    region = function.body
    if (first := region.blocks[0].first_op) and first is not constant:
        constant.detach()
        region.blocks[0].insert_op_before(constant, first)


def _hoist(op: Operation) -> list[Operation]:
    """Transpose(Op(x, y))    =>    Op(Transpose(x), Transpose(y))"""
    users = _users(op.results)
    if (permutation := _shared_permutation(op, users)) is None:
        return []
    move = cast(PermuteInterface, op).permuted(permutation)
    editing.check_types(op, move)
    require(len(set(map(rank_of, op.operands))) == 1, "has operands of different ranks")
    types = {user.results[0].type for user in users}
    require(len(types) == 1, "is transposed to different types")
    perm, producers = users[0].operands[1], _producers(op.operands)
    _to_front(perm, op)
    build, result = Builder(op), retype(op.results[0], types.pop())
    for index, operand in enumerate(op.operands):
        op.operands[index] = transposed(build, operand, perm)
    for user in users:
        user.results[0].replace_all_uses_with(result)
        erase(user)
    return producers


def _sink(op: Operation) -> list[Operation]:
    """Op(Transpose(x), Transpose(y))    =>    Transpose(Op(x, y))"""
    images = op.operands if isinstance(op, _AGNOSTIC) else op.operands[:1]
    transposes = cast(list[tf.TransposeOp], [image.owner for image in images])
    if (permutation := _shared_permutation(op, transposes)) is None:
        return []
    require(not (isinstance(op, tf.BatchNormOp) and op.is_training), "is in training mode")
    move = cast(PermuteInterface, op).permuted(inverse(permutation))
    editing.check_types(op, move)
    require(all(rank_of(each.x) is not None for each in transposes), "has an unranked operand")
    perm, users = transposes[0].perm, _users(op.results[:1])
    unused = [each for each in transposes if each.result.has_one_use()]
    _to_front(perm, op)
    editing.edit(op, move, Builder(op))
    for index, transpose in enumerate(transposes):
        op.operands[index] = transpose.x
    # A mean drops axes, and those that remain may already be in order.
    rest, build = move.results[0], Builder.after(op)
    if len(rest) == len(permutation):
        transpose_back(build, op.results[0], rest, perm)
    elif not is_identity(rest):
        transpose_back(build, op.results[0], rest, build.ints(inverse(rest)))
    _inherit([each for each in build.inserted if isinstance(each, tf.TransposeOp)], unused)
    for each in unused:
        erase(each)
    return users


def _inherit(new: Sequence[Operation], old: Sequence[Operation]) -> None:
    """A transpose that has moved keeps its attributes and its location."""
    for heir, each in zip(new, reversed(old), strict=False):
        heir.attributes, heir.location = dict(each.attributes), each.location


def _fold(op: tf.TransposeOp) -> None:
    """Bypasses a transpose that does nothing, undoes another, or has a constant operand.

    The op itself stays for `-canonicalize` to delete, as in TensorFlow.
    """
    if (permutation := permutation_of(op)) is None or not editing.can_permute(op.x):
        return
    first, elements, same = permutation_of(op.x.owner), constant_of(op.x), None
    if is_identity(permutation):
        same = op.x
    elif first and len(first) == len(permutation) and is_identity(permute(first, permutation)):
        same = cast(tf.TransposeOp, op.x.owner).x
    elif elements and len(elements.shape) == len(permutation):
        folded = editing.viewed_constant(elements, permutation)
        same = Builder(op).constant(folded) if folded.type == op.result.type else None
    if same is not None and same.type == op.result.type:
        op.result.replace_all_uses_with(same)
