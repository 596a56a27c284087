"""What a SavedModel runs as it loads: its saver, its main op, and the functions of its resources.

A step that needs an op which screening took out is skipped, unless the results depend on it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.tensorflow import screening
from conv_opt.tools.formats.tensorflow.nodes import VARIABLES, ancestors, node_name

_CREATE = "_create_resource"
_RESOURCE_FUNCTIONS = (_CREATE, "_initialize", "_destroy_resource")
_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")


def skip_functions(meta_graph: Any, signature: str) -> None:
    """For TensorFlow 2, whose loader calls them. Edits the screened MetaGraphDef in place."""
    objects, graph = meta_graph.object_graph_def, meta_graph.graph_def
    needs, resource = screening.Needs(graph), frameworks.tensorflow().resource
    functions = {function.signature.name: function for function in graph.library.function}
    signatures = objects.nodes[_children(objects.nodes[0])["signatures"]]
    used = _captured(objects, _traces(objects.nodes[_children(signatures)[signature]]))
    variables = {index for index in used if objects.nodes[index].HasField("variable")}
    for owner, role, name in list(_loading_functions(objects)):
        if (op := needs.of_function(name)) is None:
            continue
        # A handle is never frozen, but any other value that it creates would be.
        results = functions[name].signature.output_arg
        creates_value = role == _CREATE and any(each.type != resource for each in results)
        if variables & _captured(objects, [name]) or (creates_value and owner in used):
            raise screening.refusal(op)
        screening.empty(functions[name], op)


def _loading_functions(objects: Any) -> Iterator[tuple[int, str, str]]:
    """The object, the function's role in it, and its name in the library."""
    for owner, node in enumerate(objects.nodes):
        roles = [each for each in _children(node).items() if each[0] in _RESOURCE_FUNCTIONS]
        roles += [("restore", each.restore_function) for each in node.saveable_objects.values()]
        for role, index in roles:
            yield from ((owner, role, name) for name in _traces(objects.nodes[index]))


def _children(node: Any) -> dict[str, int]:
    return {child.local_name: child.node_id for child in node.children}


def _traces(node: Any) -> list[str]:
    if node.HasField("bare_concrete_function"):
        return [node.bare_concrete_function.concrete_function_name]
    return list(node.function.concrete_functions)


def _captured(objects: Any, functions: Iterable[str]) -> set[int]:
    """With their parts, as a sharded or mirrored variable has."""
    found = {i for name in functions for i in objects.concrete_functions[name].bound_inputs}
    return found | {child.node_id for i in found for child in objects.nodes[i].children}


def session_steps(meta_graph: Any, results: Iterable[str]) -> list[list[str]]:
    """For TensorFlow 1: the nodes that restore the variables, and then those of the main op."""
    graph = meta_graph.graph_def
    nodes, needs = {node.name: node for node in graph.node}, screening.Needs(graph)
    used = ancestors(graph, results)
    variables = {name for name, node in nodes.items() if name in used and node.op in VARIABLES}

    def runnable(step: str) -> list[str]:
        parts, pending, seen = list[str](), [node_name(step)], set[str]()
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            before = ancestors(graph, [name])
            if (op := needs.of_nodes(nodes[each] for each in before)) is None:
                parts.append(name)
            elif nodes[name].op == "NoOp":  # A group, whose other members may well run.
                pending += map(node_name, nodes[name].input)
            elif before & variables:
                raise screening.refusal(op)
        return parts

    steps = (meta_graph.saver_def.restore_op_name, _main_op(meta_graph))
    return [runnable(step) for step in steps if step]


def _main_op(meta_graph: Any) -> str:
    if _INIT_SIGNATURE in meta_graph.signature_def:
        return meta_graph.signature_def[_INIT_SIGNATURE].outputs[_INIT_SIGNATURE].name
    held = (meta_graph.collection_def.get(key) for key in _INIT_COLLECTIONS)
    return next((name for each in held if each for name in each.node_list.value), "")
