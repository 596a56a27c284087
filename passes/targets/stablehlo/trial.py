"""What can be lowered, as found by lowering a copy. So no second list of ops can fall behind."""

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr
from xdsl.ir import Operation

from conv_opt.diagnostics import collecting_remarks
from conv_opt.dialects import tf
from conv_opt.ir.locations import position_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.normalize.steps import normalize
from conv_opt.passes.normalize.variables.promotion import promote_variables
from conv_opt.passes.targets.stablehlo.failures import Failure, failures
from conv_opt.passes.targets.stablehlo.lowering import lowering_steps, ops_left
from conv_opt.rewrite.steps import Step

_TAG = StringAttr("<trial>")


def unlowerable_kinds(top: ModuleOp) -> list[Failure]:
    """What `--to-stablehlo` would fail for, by kind of op. The module does not change."""
    copy = top.clone()
    with collecting_remarks():
        normalize(copy)
        obstacles, left = promote_variables(copy), _lower(copy)
        return failures(copy, {op: obstacles.get(op, reason) for op, reason in left.items()})


def unlowerable_ops(top: ModuleOp) -> dict[Operation, str]:
    """The ops of a module that is normalized that lowering would leave, each with the reason."""
    copy, ops = top.clone(), all_ops(top)
    # Lowering copies and rebuilds ops. Their locations last, so each names its op's index.
    for index, op in enumerate(all_ops(copy)):
        op.location = FileLineColLoc(_TAG, IntAttr(index), IntAttr(0))
    with collecting_remarks():
        left = _lower(copy)
    found: dict[Operation, str] = {}
    for op, reason in left.items():
        position = position_of(op.location)
        if position is None or position.file != _TAG.data:
            continue
        source = ops[position.line]
        # A cast for a user that stays borrows the location of an op that was lowered.
        if source.name == op.name or not isinstance(op, tf.CastOp | tf.ConstOp):
            found.setdefault(source, reason)
    return found


def _lower(top: ModuleOp) -> dict[Operation, str]:
    Step.of_steps("lower", lowering_steps()).run(top)
    return ops_left(top)
