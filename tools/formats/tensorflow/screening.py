"""Takes the ops that are not known to be harmless out of a GraphDef, before TensorFlow sees it.

Even reading a graph runs ops, to infer shapes. So each such op gives way to placeholders, which
cannot run. They bear its name, so that a model whose results turn out to need one is refused.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.frameworks import Refusal
from conv_opt.tools.formats.signatures import BYTECODE
from conv_opt.tools.formats.tensorflow.harmless_ops import HARMLESS_OPS
from conv_opt.tools.formats.tensorflow.nodes import (
    add_constant,
    ancestors_among,
    data_edges,
    node_name,
)

REMOVED = "_conv_opt_removed"
"""The attribute of a stand-in that names the op."""

_RESTORES = ("Restore", "RestoreSlice", "RestoreV2")
_CONSOLE = (b"stdout", b"stderr", b"log(info)", b"log(warning)", b"log(error)")
_HARMLESS_CUSTOM_CALL = re.compile(
    r"custom_call @(shape_assertion|Sharding|ApproxTopK|(mhlo|stablehlo)\.\w+)\("
)


def refusal(op: str) -> Refusal:
    return Refusal(f"it needs the op '{op}', which is not known to be harmless and is never run")


def screen(graph: Any, checkpoint: str | None = None) -> None:
    """Edits the GraphDef in place. Given a checkpoint, restore ops stay, and read only that."""
    functions = _functions_in(graph)
    for function in (None, *graph.library.function):
        nodes = graph.node if function is None else function.node_def
        edges: dict[str, str] = {}
        for node in list(nodes):
            if checkpoint is not None and node.op in _RESTORES:
                path = add_constant(nodes, f"{node.name}/_checkpoint", checkpoint, "string")
                node.input[0] = path if function is None else f"{path}:output:0"
            # An op that TensorFlow lacks cannot run, and it reports that itself.
            elif not is_harmless(node, functions) and _definition(node.op):
                edges |= _stand_in(nodes, node, in_function=function is not None)
        if edges:
            _reconnect(nodes, function, edges)


def is_harmless(node: Any, functions: Collection[str] = ()) -> bool:
    """`functions` are those that are screened too. An op's name may stand where theirs do."""
    if not all(name in functions for name in _named_functions(node.attr)):
        return False
    if node.op == "PrintV2":
        return "output_stream" not in node.attr or node.attr["output_stream"].s in _CONSOLE
    if node.op == "XlaCallModule":
        return "module" in node.attr and _is_harmless_stablehlo(node.attr["module"].s)
    return node.op in HARMLESS_OPS or node.op in functions


def is_stand_in(node: Any) -> bool:
    return REMOVED in node.attr


class Needs:
    """Finds an op that was taken out, or should have been, in nodes and in what they call."""

    def __init__(self, graph: Any) -> None:
        self._functions = _functions_in(graph)

    def of_nodes(self, nodes: Iterable[Any]) -> str | None:
        pending, seen = list(nodes), set[str]()
        while pending:
            if is_stand_in(node := pending.pop()):
                return node.attr[REMOVED].s.decode(errors="replace")
            if node.op not in _RESTORES and not is_harmless(node, self._functions):
                return node.op
            for name in {node.op, *_named_functions(node.attr)} - seen:
                seen.add(name)
                pending += self._running_in(name)
        return None

    def of_function(self, name: str) -> str | None:
        return self.of_nodes(self._running_in(name))

    def _running_in(self, name: str) -> list[Any]:
        if (function := self._functions.get(name)) is None:
            return []
        ends = map(node_name, [*function.ret.values(), *function.control_ret.values()])
        names = ancestors_among(function.node_def, ends)
        return [node for node in function.node_def if node.name in names]


def empty(function: Any, op: str) -> None:
    """Gives a FunctionDef that needs `op` a body that runs, and returns values to ignore."""
    for field in ("node_def", "ret", "control_ret"):
        function.ClearField(field)
    function.signature.ClearField("control_output")
    nodes, tf = function.node_def, frameworks.tensorflow()
    for result in function.signature.output_arg:
        name, dtype = f"{result.name}/_empty", tf.as_dtype(result.type)
        if dtype == tf.resource:
            node = nodes.add(name=name, op="VarHandleOp")
            node.attr["dtype"].type = tf.float32.as_datatype_enum
            node.attr["shape"].shape.SetInParent()
        else:
            value = add_constant(nodes, f"{name}/value", [], dtype)
            node = nodes.add(name=name, op="PlaceholderWithDefault", input=[f"{value}:output:0"])
            node.attr["dtype"].type = result.type
            node.attr["shape"].shape.unknown_rank = True  # Its callers expect some shape.
        function.ret[result.name] = f"{name}:{'resource' if dtype == tf.resource else 'output'}:0"
    function.control_ret["skipped"] = nodes.add(name="skipped/_empty", op="NoOp").name
    function.signature.control_output.append("skipped")
    for node in nodes:
        node.attr[REMOVED].s = op.encode()


def _stand_in(nodes: Any, node: Any, in_function: bool) -> dict[str, str]:
    """y = ReadFile(x)    =>    y = IdentityN(Placeholder(), ^NoOp(^x))

    Returns the edges that change. What only waited for the op now waits for the NoOp.
    """
    definition, mark = _definition(node.op), node.op.encode()
    operands = _types(node, definition, definition.input_arg)
    results = _types(node, definition, definition.output_arg)
    effect = nodes.add(name=f"{node.name}/_effect", op="NoOp")
    resource = frameworks.tensorflow().resource.as_datatype_enum
    if resource in operands.values() or any(each.is_ref for each in definition.input_arg):
        # It may change a variable, so to leave it out may change the results.
        effect.op, effect.attr[REMOVED].s = "IdentityN", mark
        effect.attr["T"].list.type[:] = operands.values()
        effect.input[:] = node.input
    else:
        effect.input[:] = sorted({f"^{node_name(edge)}" for edge in node.input})
    node.op, node.input[:] = "IdentityN" if results else "NoOp", [f"^{effect.name}"]
    for key in set(node.attr) - {"_output_shapes"}:
        del node.attr[key]
    edges = {f"^{node.name}": f"^{effect.name}"}
    for index, (result, dtype) in enumerate(results.items()):
        value = nodes.add(name=f"{node.name}/_result_{index}", op="Placeholder")
        value.attr["dtype"].type, value.attr[REMOVED].s = dtype, mark
        value.attr["shape"].shape.unknown_rank = True
        node.attr["T"].list.type.append(dtype)
        node.input.insert(len(data_edges(node)), value.name + (":output:0" if in_function else ""))
        edges[f"{node.name}:{result}"] = f"{node.name}:output:{index}"
    return edges


def _reconnect(nodes: Any, function: Any | None, edges: dict[str, str]) -> None:
    for node in nodes:
        node.input[:] = [edges.get(edge, edge) for edge in node.input]
    if function is not None:
        for key, edge in list(function.ret.items()):
            function.ret[key] = edges.get(edge, edge)
        for key, name in list(function.control_ret.items()):
            function.control_ret[key] = node_name(edges.get(f"^{name}", str(name)))


def _types(node: Any, definition: Any, arguments: Iterable[Any]) -> dict[str, int]:
    """The type of each operand or result, by its name in a function, such as `values:1`."""
    attributes = {each.name: each.default_value for each in definition.attr} | dict(node.attr)
    found: dict[str, int] = {}
    for each in arguments:
        if each.type_list_attr:
            types = attributes[each.type_list_attr].list.type
        else:
            count = attributes[each.number_attr].i if each.number_attr else 1
            types = [attributes[each.type_attr].type if each.type_attr else each.type] * count
        found |= {f"{each.name}:{index}": type for index, type in enumerate(types)}
    return found


def _definition(op: str) -> Any:
    """None if TensorFlow has no such op."""
    return frameworks.tensorflow("python.framework.op_def_registry").get(op)


def _functions_in(graph: Any) -> dict[str, Any]:
    """One that is named as an op does not hide that op."""
    named = ((function.signature.name, function) for function in graph.library.function)
    return {name: function for name, function in named if not _definition(name)}


def _named_functions(attributes: Any) -> Iterator[str]:
    for value in attributes.values():
        for function in [value.func] if value.HasField("func") else value.list.func:
            if function.name:
                yield function.name
            yield from _named_functions(function.attr)


def _is_harmless_stablehlo(artifact: bytes) -> bool:
    """Only a custom call leaves XLA. Bytecode holds the names of its ops as text."""
    # MLIR text, which TensorFlow takes too, can spell a name with escapes.
    if artifact.startswith(BYTECODE) and b"custom_call" not in artifact:
        return True
    stablehlo = frameworks.tensorflow("compiler.mlir.stablehlo.stablehlo")
    run_passes = frameworks.tensorflow("python._pywrap_mlir").ExperimentalRunPassPipeline
    text = run_passes(stablehlo.deserialize_portable_artifact_str(artifact), "", False)
    return "custom_call" not in _HARMLESS_CUSTOM_CALL.sub("", text)
