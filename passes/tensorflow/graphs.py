"""TensorFlow's passes on tf_executor graphs and on variables."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from conv_opt.analysis.calls import CallGraph
from conv_opt.diagnostics import CompileError, about
from conv_opt.dialects.tf_executor.graph import IslandOp
from conv_opt.ir.symbols import all_modules
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.normalize.executor import (
    graphs_in,
    inline_islands,
    prune_graph,
    require_only,
    says_what_it_fetches,
)
from conv_opt.passes.normalize.variables.promotion import promote


@dataclass(frozen=True)
class GraphPruning(FunctionPass):
    """Delete the nodes of a tf_executor.graph that its fetch does not depend on."""

    name = "tf-executor-graph-pruning"

    ops_to_preserve: str = option("", "Ops that stay regardless, as in tf.Assert,tf.PrintV2")

    def apply_to_function(self, function: FuncOp) -> None:
        if says_what_it_fetches(function):
            for graph in graphs_in(function):
                prune_graph(graph, set(self.ops_to_preserve.split(",")) - {""})


@dataclass(frozen=True)
class ToFunctional(FunctionPass):
    """Replace each tf_executor.graph by the ops of its islands, in order."""

    name = "tf-executor-to-functional-conversion"

    def apply_to_function(self, function: FuncOp) -> None:
        for graph in graphs_in(function):
            require_only(graph, IslandOp)
            inline_islands(graph)


@dataclass(frozen=True)
class PromoteResourcesToArgs(ModulePass):
    """Turn the variables of @main into arguments, and return the final values of written ones."""

    name = "tf-promote-resources-to-args"

    functions: str = option("main", "The functions to work on, as in f,g")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in all_modules(op):
            graph = CallGraph(module)
            chosen = [graph.functions.get(name) for name in self.functions.split(",")]
            if found := promote(graph, [f for f in chosen if f], as_tensorflow=True):
                raise CompileError(*(about(*obstacle) for obstacle in found))
