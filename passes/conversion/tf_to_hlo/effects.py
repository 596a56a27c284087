"""Takes out the assertions and the idle dropout of an exported graph, before it is lowered."""

from xdsl.dialects.builtin import ModuleOp

from conv_opt.diagnostics import Notice, remark
from conv_opt.dialects.tf.effectful import AssertOp, RandomUniformOp
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.rewrite.editing import erase


def drop_idle_effects(top: ModuleOp) -> None:
    assertions: list[AssertOp] = []
    for function in all_functions(top):
        ops = ops_of(function)
        assertions += (op for op in ops if isinstance(op, AssertOp))
        if any(isinstance(op, RandomUniformOp) for op in ops):
            canonicalize(function)
    if assertions:
        others = f", with {len(assertions) - 1} more" if assertions[1:] else ""
        remark(assertions[0], Notice(f"is dropped{others}: StableHLO has no assertions"))
    for op in assertions:
        erase(op)
