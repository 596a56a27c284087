"""The edges of a GraphDef, and the names of its nodes as paths of layers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from conv_opt.tools.formats import frameworks

VARIABLES = ("Variable", "VariableV2", "VarHandleOp")

_CALL_SCOPE = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")


def node_name(edge: str) -> str:
    return edge.removeprefix("^").partition(":")[0]


def tensor_name(edge: str) -> str:
    """A node's name stands for its first result."""
    return edge if ":" in edge else f"{edge}:0"


def data_edges(node: Any) -> list[str]:
    return [edge for edge in node.input if not edge.startswith("^")]


def add_constant(nodes: Any, name: str, value: Any, dtype: Any) -> str:
    tensor = frameworks.tensorflow().make_tensor_proto(value, dtype)
    node = nodes.add(name=name, op="Const")
    node.attr["dtype"].type = tensor.dtype
    node.attr["value"].tensor.CopyFrom(tensor)
    return name


def is_call_scope(step: str) -> bool:
    return _CALL_SCOPE.fullmatch(step) is not None


def layer_path(*names: str) -> str:
    """The names as one path, outermost first, without the steps that stand for calls."""
    steps = (step for name in names for step in name.split("/"))
    return "/".join(step for step in steps if step and not is_call_scope(step))


def ancestors(graph: Any, names: Iterable[str]) -> set[str]:
    """These nodes, and all that must run before them."""
    return ancestors_among(graph.node, names)


def ancestors_among(nodes: Iterable[Any], names: Iterable[str]) -> set[str]:
    inputs = {node.name: node.input for node in nodes}
    return _reached(names, lambda name: map(node_name, inputs.get(name, ())))


def descendants(graph: Any, names: Iterable[str]) -> set[str]:
    """These nodes, and all whose values depend on theirs."""
    users = defaultdict[str, list[str]](list)
    for node in graph.node:
        for edge in data_edges(node):
            users[node_name(edge)].append(node.name)
    return _reached(names, users.__getitem__)


def drop_idle_controls(graph: Any) -> None:
    """An inlined call waits for all its arguments. Mere copies of the inputs order nothing."""
    users = defaultdict[str, list[str]](list)
    for node in graph.node:
        for edge in node.input:
            users[node_name(edge)].append(node.name)
    working = (n.name for n in graph.node if n.op not in ("Placeholder", "Identity", "NoOp"))
    later = _reached(working, users.__getitem__)
    for node in graph.node:
        node.input[:] = [edge for edge in node.input if edge[0] != "^" or edge[1:] in later]


def _reached(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found, pending = set[str](), list(start)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += neighbours(name)
    return found
