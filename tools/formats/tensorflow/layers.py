"""--outputs: from the names of layers to tensors."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from conv_opt.options import suggestion
from conv_opt.tools.formats.frameworks import Refusal
from conv_opt.tools.formats.options import listed
from conv_opt.tools.formats.tensorflow.model import by_name
from conv_opt.tools.formats.tensorflow.nodes import (
    data_edges,
    descendants,
    is_call_scope,
    layer_path,
    node_name,
    tensor_name,
)

_MAX_LISTED = 5


def chosen_path(name: str, paths: Collection[str], kind: str) -> str:
    """The path that is `name`, or else the only one that ends with it."""
    if name in paths:
        return name
    found = by_name([path for path in paths if path.endswith(f"/{name}")])
    if not found:
        known = {*paths, *(path.rpartition("/")[2] for path in paths)}
        raise Refusal(f"it has no {kind} '{name}'{suggestion(name, known)}")
    if len(found) > 1:
        more = " and more" if len(found) > _MAX_LISTED else ""
        raise Refusal(f"'{name}' may be any of {listed(found[:_MAX_LISTED])}{more}")
    return found[0]


def numbered(name: str, tensors: Iterable[Any]) -> list[tuple[str, Any]]:
    """`name`, `name:1` and so on."""
    return [(f"{name}:{i}" if i else name, tensor) for i, tensor in enumerate(tensors)]


def find_tensors(graph: Any, names: Sequence[str], inputs: Iterable[str]) -> list[tuple[str, str]]:
    """For each node, tensor or layer, its tensors in the GraphDef, each with a name.

    A layer is the nodes whose names start alike. `inputs` names the nodes that are fed.
    """
    exact = {node.name for node in graph.node}
    nodes, layers = dict[str, list[str]](), dict[str, set[str]]()
    for node in graph.node:
        # What an inlined call leaves behind counts to its layer, but has no name of its own.
        copies = node.name.startswith("Func/") and node.op in ("Identity", "NoOp")
        steps = node.name.split("/")
        path = layer_path(*(steps[1:-2] if copies else steps)).split("/")
        if not copies and not is_call_scope(steps[-1]):
            nodes.setdefault("/".join(path), []).append(node.name)
            path.pop()
        for end in range(1, len(path) + 1):
            layers.setdefault("/".join(path[:end]), set()).add(node.name)
    varying, found = descendants(graph, inputs), list[tuple[str, str]]()
    for name in names:
        stem, _, index = name.partition(":")
        if index and not index.isdecimal():
            raise Refusal(f"'{name}' needs the number of a result after its colon")
        path = stem if stem in exact else chosen_path(stem, {*nodes, *layers}, "layer or node")
        if matches := [stem] if stem in exact else nodes.get(path):
            if len(matches) > 1:
                raise Refusal(f"'{stem}' may be any of {listed(matches[:_MAX_LISTED])}")
            found.append((name, f"{matches[0]}:{index or 0}"))
            continue
        tensors = _leaving(graph, layers[path] & varying, layers[path])
        if len(tensors) <= int(index or 0):
            raise Refusal(f"the layer '{path}' has {len(tensors)} results that depend on an input")
        found += [(name, tensors[int(index)])] if index else numbered(name, tensors)
    return found


def _leaving(graph: Any, sources: Collection[str], layer: Collection[str]) -> list[str]:
    """The tensors of these nodes that are used outside the layer, or else not at all."""
    edges = [(node.name, tensor_name(edge)) for node in graph.node for edge in data_edges(node)]
    tensors = {edge for user, edge in edges if node_name(edge) in sources and user not in layer}
    if not tensors:
        used = {node_name(edge) for _, edge in edges}
        tensors = {tensor_name(name) for name in sources if name not in used}
    return by_name(list(tensors))
