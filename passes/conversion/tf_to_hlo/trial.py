"""What can be lowered, as found by lowering a copy. So no second list of ops can fall behind."""

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr
from xdsl.ir import Operation

from conv_opt.diagnostics import collecting_remarks
from conv_opt.dialects import tf
from conv_opt.ir.locations import position_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.conversion.tf_to_hlo.failures import Failure, failures
from conv_opt.passes.conversion.tf_to_hlo.to_stablehlo import lower
from conv_opt.passes.job import promote_variables, to_plain_form

_TAG = StringAttr("<trial>")


def unlowerable_kinds(top: ModuleOp) -> list[Failure]:
    """What `--to-stablehlo` would fail for, by kind of op. The module does not change."""
    copy = top.clone()
    with collecting_remarks():
        to_plain_form(copy)
        obstacles = promote_variables(copy)
        left = lower(copy)
        return failures(copy, {op: obstacles.get(op, reason) for op, reason in left.items()})


def unlowerable_ops(top: ModuleOp) -> dict[Operation, str]:
    """The ops of a module in plain form that lowering would leave, each with the reason."""
    copy, ops = top.clone(), all_ops(top)
    # Lowering copies and rebuilds ops. Their locations last, so each names its op's index.
    for index, op in enumerate(all_ops(copy)):
        op.location = FileLineColLoc(_TAG, IntAttr(index), IntAttr(0))
    with collecting_remarks():
        left = lower(copy)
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
