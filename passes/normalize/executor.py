"""Pruning a `tf_executor.graph`, and putting its ops in its place."""

from collections.abc import Collection

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import op_error, op_name
from conv_opt.dialects.tf_executor.graph import GraphOp, IslandOp
from conv_opt.dialects.tf_executor.routing import ControlTriggerOp, NextIterationSourceOp
from conv_opt.ir.walking import all_ops, inputs_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, move, replace, replace_uses


def remove_graphs(function: FuncOp) -> bool:
    """Returns whether the function had a graph."""
    graphs = graphs_in(function)
    for graph in graphs:
        if says_what_it_fetches(function):
            prune_graph(graph)
        # Where no branch goes untaken, a trigger is a control edge like any other.
        require_only(graph, IslandOp, ControlTriggerOp)
        inline_islands(graph)
    return bool(graphs)


def graphs_in(function: FuncOp) -> list[GraphOp]:
    """Inner ones first."""
    return [op for op in reversed(all_ops(function)) if isinstance(op, GraphOp)]


def says_what_it_fetches(function: FuncOp) -> bool:
    """A TensorFlow 1 graph that was imported without naming its outputs does not."""
    return function.sym_name.data != "main" or "tf.entry_function" in function.attributes


def prune_graph(graph: GraphOp, preserved: Collection[str] = ()) -> None:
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


def require_only(graph: GraphOp, *kinds: type[Operation]) -> None:
    for node in graph.body.ops:
        if node.next_op and not isinstance(node, kinds):
            raise op_error(
                node,
                "is not supported for lifting out of tf_executor.graph, expected "
                "tf_executor.island: it is TensorFlow 1 control flow. Export the model with "
                "tf.compat.v1.enable_control_flow_v2(), and freeze it with "
                "lower_control_flow=False",
            )


def inline_islands(graph: GraphOp) -> None:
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
