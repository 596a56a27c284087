"""A `Model` from one signature of a SavedModel."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.frameworks import Refusal
from conv_opt.tools.formats.options import listed
from conv_opt.tools.formats.tensorflow import graph_defs, initializers, screening
from conv_opt.tools.formats.tensorflow.model import Input, Model, Results, by_name
from conv_opt.tools.formats.tensorflow.nodes import node_name

_DEFAULT_SIGNATURE = "serving_default"


def load(path: Path, signature: str | None, outputs: Sequence[str] = ()) -> Model:
    graph = _serving_graph(path)
    names = [name for name in graph.signature_def if not name.startswith("__saved_model")]
    read = _from_objects if graph.HasField("object_graph_def") else _from_session
    model = read(path, graph, _chosen_signature(names, signature))
    return replace(model, is_cut=bool(outputs), layers=outputs)


def _serving_graph(path: Path) -> Any:
    loader = frameworks.tensorflow("python.saved_model.loader_impl")
    try:
        graphs = loader.parse_saved_model(str(path)).meta_graphs
    except OSError:
        graphs = ()
    if not graphs:
        raise Refusal("its saved_model.pb is damaged")
    return next((graph for graph in graphs if "serve" in graph.meta_info_def.tags), graphs[0])


def _chosen_signature(names: list[str], wanted: str | None) -> str:
    if not names:
        raise Refusal("it has no signature: save it with tf.saved_model.save(..., signatures=...)")
    if wanted is None and len(names) == 1:
        return names[0]
    if (name := _DEFAULT_SIGNATURE if wanted is None else wanted) not in names:
        raise Refusal(f"it has no signature '{name}': --signature takes {listed(by_name(names))}")
    return name


def _from_objects(path: Path, meta_graph: Any, signature: str) -> Model:
    """As TensorFlow 2 saves."""
    screening.screen(meta_graph.graph_def)
    initializers.skip_functions(meta_graph, signature)
    loaded = _load_objects(path, meta_graph)
    specs = loaded.signatures[signature].structured_input_signature[1]
    names = by_name(list(specs))

    def call(tensors: Sequence[Any]) -> Results:
        # Through `loaded`, which owns the variables: they would be freed along with it.
        results = loaded.signatures[signature](**dict(zip(names, tensors, strict=True)))
        return [(key, results[key]) for key in by_name(list(results))]

    return Model([Input.of(name, specs[name]) for name in names], call)


def _load_objects(path: Path, meta_graph: Any) -> Any:
    """tf.saved_model.load would read the file again, as it was before screening."""
    tf, loader = frameworks.tensorflow(), frameworks.tensorflow("python.saved_model.load").Loader
    saved = SimpleNamespace(meta_graphs=[meta_graph])
    options = tf.train.CheckpointOptions(), tf.saved_model.LoadOptions()
    return loader(meta_graph.object_graph_def, saved, str(path), *options, filters=None).get(0)


def _from_session(path: Path, meta_graph: Any, signature: str) -> Model:
    """As TensorFlow 1 saved. Only a session can freeze its kind of variable."""
    v1, ends = frameworks.tensorflow().compat.v1, meta_graph.signature_def[signature]
    feeds = {key: ends.inputs[key].name for key in by_name(list(ends.inputs))}
    fetches = {key: ends.outputs[key].name for key in by_name(list(ends.outputs))}
    kept = list(map(node_name, [*feeds.values(), *fetches.values()]))
    screening.screen(meta_graph.graph_def, checkpoint=str(path / "variables" / "variables"))
    for node in meta_graph.graph_def.node:
        node.ClearField("device")
    with v1.Graph().as_default() as graph, v1.Session() as session:
        v1.import_graph_def(meta_graph.graph_def, name="")
        for step in initializers.session_steps(meta_graph, kept):
            session.run(step)
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), kept)
    screening.screen(frozen)  # From here on, not even the model's own checkpoint is read.
    inputs = {edge: Input.of(key, graph.get_tensor_by_name(edge)) for key, edge in feeds.items()}
    return graph_defs.model_of(frozen, inputs, fetches)
