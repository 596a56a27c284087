"""-tf-executor-graph-pruning and -tf-executor-to-functional-conversion"""

from collections.abc import Collection
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import op_error, op_name
from conv_opt.dialects.tf_executor import (
    ControlTriggerOp,
    GraphOp,
    IslandOp,
    NextIterationSourceOp,
)
from conv_opt.ir.walking import all_ops, inputs_of
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, move, replace, replace_uses


@dataclass(frozen=True)
class GraphPruning(FunctionPass):
    """Delete the nodes of a tf_executor.graph that its fetch does not depend on."""

    name = "tf-executor-graph-pruning"

    ops_to_preserve: str = option("", "Ops that stay regardless, as in tf.Assert,tf.PrintV2")

    def apply_to_function(self, function: FuncOp) -> None:
        if _says_what_it_fetches(function):
            for graph in _graphs_in(function):
                _prune(graph, set(self.ops_to_preserve.split(",")) - {""})


@dataclass(frozen=True)
class ToFunctional(FunctionPass):
    """Replace each tf_executor.graph by the ops of its islands, in order."""

    name = "tf-executor-to-functional-conversion"

    def apply_to_function(self, function: FuncOp) -> None:
        for graph in _graphs_in(function):
            _require_only(graph, IslandOp)
            _lift(graph)


def remove_graphs(function: FuncOp) -> bool:
    """Both passes, as the jobs need them. Returns whether the function had a graph."""
    graphs = _graphs_in(function)
    for graph in graphs:
        if _says_what_it_fetches(function):
            _prune(graph)
        # Where no branch goes untaken, a trigger is a control edge like any other.
        _require_only(graph, IslandOp, ControlTriggerOp)
        _lift(graph)
    return bool(graphs)


def _graphs_in(function: FuncOp) -> list[GraphOp]:
    """Inner ones first."""
    return [op for op in reversed(all_ops(function)) if isinstance(op, GraphOp)]


def _says_what_it_fetches(function: FuncOp) -> bool:
    """A TensorFlow 1 graph that was imported without naming its outputs does not."""
    return function.sym_name.data != "main" or "tf.entry_function" in function.attributes


def _prune(graph: GraphOp, preserved: Collection[str] = ()) -> None:
    nodes = list(graph.body.ops)
    pending = [graph.terminator]
    if preserved:
        pending += (n for n in nodes if any(op_name(op) in preserved for op in n.walk()))
    needed: set[Operation] = set()
    while pending:
        if (node := pending.pop()) in needed:
            continue
        needed.add(node)
        sources = (value.owner for value in inputs_of(node))
        pending += (op for op in sources if isinstance(op, Operation) and op.parent is node.parent)
        if isinstance(node, NextIterationSourceOp):
            pending += (use.operation for use in node.token.uses)
    for node in reversed(nodes):
        if node not in needed:
            erase(node)


def _require_only(graph: GraphOp, *kinds: type[Operation]) -> None:
    for node in graph.body.ops:
        if node.next_op and not isinstance(node, kinds):
            raise op_error(
                node,
                "is not supported for lifting out of tf_executor.graph, expected "
                "tf_executor.island: it is TensorFlow 1 control flow. Export the model with "
                "tf.compat.v1.enable_control_flow_v2(), and freeze it with "
                "lower_control_flow=False",
            )


def _lift(graph: GraphOp) -> None:
    """graph { %y, %c = island wraps Neg(%x); fetch %y }    =>    %y = Neg(%x)

    A node stands after all that it waits for, so the order of the text keeps every control edge.
    """
    for island in graph.body.ops:
        if isinstance(island, IslandOp):
            *ops, end = island.body.ops
            for op in ops:
                move(op, before=graph)
            for result, value in zip(island.results, end.operands, strict=False):
                replace_uses(result, value)
    build = Builder(graph, dialect="tf")
    replace(graph, list(map(build.as_type, graph.terminator.operands, graph.result_types)))
