"""Names for what a view shows."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from conv_opt.ir.symbols import functions_of


def named_functions(module: ModuleOp) -> dict[str, FuncOp]:
    """Every function that has a body. One in a nested module is `inner::@name`."""
    found = {name: f for name, f in functions_of(module).items() if not f.is_declaration}
    for index, inner in enumerate(op for op in module.ops if isinstance(op, ModuleOp)):
        scope = inner.sym_name.data if inner.sym_name else index
        found |= {f"{scope}::@{name}": f for name, f in named_functions(inner).items()}
    return found
