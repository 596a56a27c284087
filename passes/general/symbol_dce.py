"""-symbol-dce"""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from conv_opt.analysis.calls import CallGraph
from conv_opt.ir.symbols import all_modules, functions_of, is_public, references
from conv_opt.ir.walking import all_ops
from conv_opt.rewrite.editing import erase


@dataclass(frozen=True)
class SymbolDCE(ModulePass):
    """Delete private functions that nothing public leads to."""

    name = "symbol-dce"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in all_modules(op):
            erase_unreachable_functions(module)


def erase_unreachable_functions(module: ModuleOp) -> None:
    reachable = set(reachable_functions(module))
    for function in functions_of(module).values():
        if function not in reachable:
            erase(function)


def reachable_functions(module: ModuleOp) -> Iterator[FuncOp]:
    """Each is given out before it is searched, so the caller may rewrite it meanwhile."""
    unreached = {
        name: function
        for name, function in functions_of(module).items()
        if function.sym_visibility and function.sym_visibility.data == "private"
    }
    private = set(unreached.values())
    pending: list[Operation] = [op for op in module.ops if op not in private]
    pending += (unreached.pop(name) for name in references(module) if name in unreached)
    while pending:
        if isinstance(top := pending.pop(), FuncOp):
            yield top
        names = (name for op in (top, *all_ops(top)) for name in references(op))
        pending += (unreached.pop(name) for name in names if name in unreached)


def erase_uncalled(module: ModuleOp, functions: set[FuncOp]) -> None:
    """Those of these private functions that nothing else needs any more."""
    graph = CallGraph(module)
    for function in reversed(graph.callees_first):
        used = any(module.is_ancestor(user) for user in graph.users(function))
        if function in functions and not used and not is_public(function):
            erase(function)
