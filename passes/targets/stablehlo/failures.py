"""What to tell the user of the ops that lowering has left."""

from collections.abc import Iterable, Iterator, Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from conv_opt.analysis.calls import CallGraph, functions_run_by
from conv_opt.dialects import tf
from conv_opt.ir.constants import is_constant
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.effects import is_resource
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import all_modules, is_public
from conv_opt.ir.tensors import scalar_in
from conv_opt.ir.walking import all_ops, is_transparent
from conv_opt.passes.general.argument_shapes import GIVE_SHAPES
from conv_opt.passes.general.clusters import clusters_of
from conv_opt.passes.targets.leftovers import Failure, by_kind
from conv_opt.passes.targets.stablehlo.functions import has_unknown_rank
from conv_opt.passes.targets.stablehlo.patterns import has_rule, is_lowered

_CLUSTER = "put --cluster before --to-stablehlo to lower the rest"
_PARTIAL = "use --to-stablehlo=partial=true to lower the rest"


def failures(top: ModuleOp, left: Mapping[Operation, str]) -> list[Failure]:
    """One for each kind of op among those `left`, without those that only follow from others."""
    way_out = _PARTIAL if clusters_of(top) else _CLUSTER
    return [_failure(ops, left[ops[0]], way_out) for ops in by_kind(causes(top, left) or left)]


def _failure(ops: list[Operation], reason: str, advice: str) -> Failure:
    op = ops[0]
    if not isinstance(op, TensorOp):
        advice = f"define it in Python (see --load), or {advice}"
    elif not lacks_rule(op) and any(has_unknown_rank(v) and _is_argument(v) for v in op.operands):
        advice = GIVE_SHAPES
    return Failure.of(ops, "cannot be lowered", reason, advice)


def lacks_rule(op: Operation) -> bool:
    """Whether it would stay whatever its operands' shapes and values were."""
    if not isinstance(op, TensorOp):
        return (
            not is_lowered(op)
            and not is_constant(op)
            and not op.has_trait(IsTerminator, value_if_unregistered=False)
        )
    if not isinstance(op, tf.TFOp) or is_constant(op) or op.has_trait(IsTerminator):
        return False
    if isinstance(op, ControlFlowInterface) or functions_run_by(op):
        return False
    return not has_rule(type(op)) and all(map(scalar_in, (*op.operands, *op.results)))


def causes(top: ModuleOp, left: Mapping[Operation, str]) -> list[Operation]:
    """Those of the ops `left` that would stay even if all the others could be lowered."""
    ops = [op for op in left if _is_reached(op)]
    unsupported = set(filter(lacks_rule, ops))
    called = set(_called_bodies(top))
    holds_variables = any(any(map(is_resource, _values(op))) for op in unsupported)

    def is_inherited(value: SSAValue) -> bool:
        """Whether StableHLO has no type for the value, and that is not this op's doing."""
        if is_resource(value):
            return holds_variables
        if scalar_in(value) and not has_unknown_rank(value):
            return False
        if isinstance(owner := value.owner, Block):
            return owner in called or not _is_argument(value)
        return not is_constant(owner)

    def follows(op: Operation) -> bool:
        if any(map(is_inherited, op.operands)):
            return True
        users = [use.operation for result in op.results for use in result.uses]
        if is_constant(op):
            return all(user in left for user in users)
        if isinstance(op, tf.CastOp) and scalar_in(op.x) and not has_unknown_rank(op.x):
            return True  # It forgets the rank for a user that stays.
        if op.regions or functions_run_by(op):
            given = [value for inner in all_ops(op) for value in inner.operands]
            return any(map(is_inherited, (*op.results, *given)))
        return any(map(is_resource, op.results)) and any(user in left for user in users)

    return [op for op in ops if op in unsupported or not follows(op)]


def _is_reached(op: Operation) -> bool:
    """A terminator, or the inside of an op that we don't define, is a part of that op."""
    if op.has_trait(IsTerminator, value_if_unregistered=False) and not _is_outermost(op):
        return False
    parent = op.parent_op()
    while parent is not None and (is_lowered(parent) or is_transparent(parent)):
        parent = parent.parent_op()
    return parent is None


def _is_outermost(op: Operation) -> bool:
    return (parent := op.parent_op()) is None or is_lowered(parent)


def _is_argument(value: SSAValue) -> bool:
    return isinstance(owner := value.owner, Block) and isinstance(owner.parent_op(), FuncOp)


def _values(op: Operation) -> Iterable[SSAValue]:
    return (*op.operands, *op.results)


def _called_bodies(top: ModuleOp) -> Iterator[Block]:
    """Of the functions that get their arguments' types from their callers."""
    for graph in map(CallGraph, all_modules(top)):
        for function in graph.callees_first:
            if not is_public(function) and graph.users(function):
                yield function.body.blocks[0]
