"""The base of the jobs: the passes with plain names, which take a module in any form."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from conv_opt.analysis.variables import has_handles
from conv_opt.diagnostics import remark
from conv_opt.dialects import tf
from conv_opt.ir.forms import is_plain
from conv_opt.ir.op import TensorOp
from conv_opt.ir.permuting import LayoutSensitiveInterface
from conv_opt.ir.symbols import all_functions, all_modules
from conv_opt.ir.walking import all_ops, enclosing_function
from conv_opt.passes.views.kinds import is_convolution
from conv_opt.registry import load_make_plain


@dataclass(frozen=True)
class Job(ModulePass):
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        to_plain_form(op)
        self.run(op)

    def run(self, top: ModuleOp) -> None:
        raise NotImplementedError


def to_plain_form(top: ModuleOp) -> None:
    """Rewrites the other forms in which TensorFlow prints a model. Most modules need nothing."""
    if not is_plain(top):
        load_make_plain()(top)

    for module in all_modules(top):
        if any(isinstance(op, tf.ControlFlowOp | tf.TensorListOp) for op in all_ops(module)):
            # Imported late, as most modules have none.
            from conv_opt.passes.control_flow.to_regions import use_regions

            use_regions(module)


def promote_variables(top: ModuleOp) -> dict[Operation, str]:
    """Returns what stands in the way, for each function that keeps its variables."""
    if not any(map(has_handles, all_functions(top))):
        return {}
    # Imported late, as most modules have none.
    from conv_opt.passes.variables.promotion import promote_entries

    obstacles = dict(found for module in all_modules(top) for found in promote_entries(module))
    to_plain_form(top)  # Inlining may have told the sizes of lists.
    return obstacles


def remark_unreached(top: ModuleOp, verdict: str) -> None:
    """Says why a job has not even looked at a convolution. `verdict` is like "not lifted"."""
    reached = set(all_functions(top))
    for op in filter(is_convolution, all_ops(top)):
        if enclosing_function(op) not in reached:
            remark(op, f"{verdict}: it is inside an op that conv-opt does not define")
        elif not isinstance(op, TensorOp):
            remark(op, f"{verdict}: conv-opt does not define it")
        elif not isinstance(op, LayoutSensitiveInterface):
            remark(op, f"{verdict}: the job does not apply to its kind of convolution")
