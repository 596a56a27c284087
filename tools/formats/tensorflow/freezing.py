"""Traces a model, cuts it at --outputs, and makes constants of the variables that it only reads."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.frameworks import Refusal
from conv_opt.tools.formats.tensorflow import layers, screening
from conv_opt.tools.formats.tensorflow.model import Model
from conv_opt.tools.formats.tensorflow.nodes import (
    ancestors,
    drop_idle_controls,
    node_name,
    tensor_name,
)
from conv_opt.tools.formats.tensorflow.writes import Writes


class Frozen(NamedTuple):
    function: Any
    """It takes the inputs and then the variables. Without outputs, it has a result to ignore."""
    inputs: list[str]
    variables: list[Any]
    outputs: list[str]


def freeze(model: Model) -> Frozen:
    """In the steps of convert_variables_to_constants_v2, which freezes written variables too."""
    traced, outputs = _trace(model)
    converter = frameworks.tensorflow("python.framework.convert_to_constants")
    # Lowered loops and branches would be Switch and Merge nodes, which have no plain tf form.
    data = converter._FunctionConverterDataInEager(
        traced, lower_control_flow=False, aggressive_inlining=True
    )
    graph, variables = data.graph_def, _variables_of(traced)
    inputs = {t.op.name: input.name for t, input in zip(traced.inputs, model.inputs, strict=False)}
    results = [tensor.name for tensor in traced.outputs]
    writers = _writers(graph, variables, results)
    if model.layers:
        found = layers.find_tensors(graph, model.layers, inputs)
        outputs, results = [name for name, _ in found], [tensor for _, tensor in found]
    elif model.is_cut:  # The copies that return the results wait for every side effect.
        sources = {node.name: node.input for node in graph.node}
        results = [tensor_name(sources[node_name(result)][0]) for result in results]
    if model.is_cut:
        drop_idle_controls(graph)
    needed = _needed(graph, results, writers)
    if op := screening.Needs(graph).of_nodes(node for node in graph.node if node.name in needed):
        raise screening.refusal(op)
    if model.is_cut:
        inputs = {node: name for node, name in inputs.items() if node in needed}
    state = [name for name in writers if name in needed]
    for name in (data.tensor_data.keys() - needed) | set(state):
        data.tensor_data.pop(name, None)
    captured = {tensor.op.name for tensor in traced.inputs[len(model.inputs) :]}
    if (captured & needed) - data.tensor_data.keys() - set(state):
        raise Refusal("it has state that cannot be made constant, such as a lookup table")
    updates = sorted({writer for name in state for writer in writers[name]})
    graph = converter._replace_variables_by_constants(data)[0]
    function = _function_of(graph, traced, [*inputs, *state], [*results, *updates])
    return Frozen(function, list(inputs.values()), [variables[name] for name in state], outputs)


def _trace(model: Model) -> tuple[Any, list[str]]:
    """The function, and the names of its results."""
    tf = frameworks.tensorflow()
    names: list[str] = []

    def main(*tensors: Any) -> list[Any]:
        results = model.call(tensors)
        names[:] = (name for name, _ in results)
        # Inlining keeps only the side effects that a result waits for.
        return [tensor for _, tensor in results] or [tf.constant(0)]

    specs = [tf.TensorSpec(input.shape, input.dtype) for input in model.inputs]
    return tf.function(main, autograph=False).get_concrete_function(*specs), names


def _variables_of(traced: Any) -> dict[str, Any]:
    """By the names of their placeholders, in the order of the function's arguments."""
    owners = {id(variable.handle): variable for variable in traced.graph.variables}
    captures = traced.graph.captures
    return {inner.op.name: owners[id(outer)] for outer, inner in captures if id(outer) in owners}


def _writers(graph: Any, variables: Iterable[str], results: Sequence[str]) -> dict[str, set[str]]:
    """For each variable that a call may write, the nodes that do so."""
    writes, running = Writes(graph), ancestors(graph, map(node_name, results))
    return {name: found for name in variables if (found := running & set(writes.writers(name)))}


def _needed(graph: Any, results: Sequence[str], writers: Mapping[str, set[str]]) -> set[str]:
    """The nodes behind the results, in this call and in later ones."""
    ends = set(map(node_name, results))
    while True:
        needed = ancestors(graph, ends)
        updates = {writer for name in writers if name in needed for writer in writers[name]}
        if updates <= needed:
            return needed
        ends |= updates


def _function_of(graph: Any, traced: Any, placeholders: Sequence[str], ends: Sequence[str]) -> Any:
    """`ends` names the tensors that it returns, and the nodes that it must run as well."""
    context = frameworks.tensorflow("python.eager.context").context()
    for function in graph.library.function:
        if context.has_function(function.signature.name):  # Freezing may have changed it.
            context.remove_function(function.signature.name)
    wrap = frameworks.tensorflow("python.eager.wrap_function").function_from_graph_def
    wrapped = wrap(graph, list(map(tensor_name, placeholders)), ends)
    for name, tensor in zip(placeholders, wrapped.inputs, strict=True):
        # A scalar's shape is lost on the way.
        tensor.set_shape(traced.graph.get_tensor_by_name(tensor_name(name)).shape)
    return wrapped
