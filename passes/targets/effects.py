"""Takes out the assertions and the idle dropout of an exported graph, before it is lowered."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from conv_opt.diagnostics import Notice, remark
from conv_opt.dialects import tf
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.rewrite.editing import erase_unused
from conv_opt.rewrite.steps import Step


def drop_idle_effects(runtime: str) -> Step:
    def run(top: ModuleOp) -> None:
        idle: list[Operation] = []
        for function in all_functions(top):
            ops = ops_of(function)
            idle += (op for op in ops if isinstance(op, tf.AssertOp | tf.NoOp))
            if any(isinstance(op, tf.RandomUniformOp) for op in ops):
                canonicalize(function)
        if assertions := [op for op in idle if isinstance(op, tf.AssertOp)]:
            others = f", with {len(assertions) - 1} more" if assertions[1:] else ""
            remark(assertions[0], Notice(f"is dropped{others}: {runtime} has no assertions"))
        erase_unused(idle)

    return Step("drop-idle-effects", run)
