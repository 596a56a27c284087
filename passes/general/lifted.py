"""What tells lifted functions from others."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from conv_opt.ir.symbols import functions_of, is_lifted

MUST_COMPILE = "_XlaMustCompile"


def unlifted_functions(module: ModuleOp) -> list[FuncOp]:
    """Those with a body, except for composites: nothing is rewritten or lifted inside one."""
    functions = functions_of(module).values()
    return [f for f in functions if not f.is_declaration and not is_lifted(f)]
