"""How a cluster's function is told from others."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.ir.symbols import all_modules, functions_of, references
from conv_opt.ir.walking import all_ops

CLUSTER = "conv_opt.cluster"
"""`tf._XlaMustCompile` alone does not tell: Keras puts it on single layers too."""


def is_cluster(function: FuncOp) -> bool:
    return CLUSTER in function.attributes


def clusters_of(top: ModuleOp) -> list[FuncOp]:
    functions = (f for module in all_modules(top) for f in functions_of(module).values())
    return list(filter(is_cluster, functions))


def clustered_ops(top: ModuleOp) -> set[Operation]:
    """The ops in clusters, and in the functions that those lead to."""
    found: set[Operation] = set()
    for module in all_modules(top):
        unseen = functions_of(module)
        pending = [name for name, function in unseen.items() if is_cluster(function)]
        while pending:
            if function := unseen.pop(pending.pop(), None):
                found.update(ops := all_ops(function))
                pending += (name for op in ops for name in references(op))
    return found
