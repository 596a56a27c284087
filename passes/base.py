"""The base of passes that treat each function on its own."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from conv_opt.ir.symbols import all_functions


@dataclass(frozen=True)
class FunctionPass(ModulePass):
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in all_functions(op):
            self.apply_to_function(function)

    def apply_to_function(self, function: FuncOp) -> None:
        raise NotImplementedError
