"""Refuses a Keras model that names a class or a function which is not known to be harmless.

Keras's safe mode is not enough: it only stops serialized Python code, and Keras 2 imports and
calls whatever a file names. So each name is looked up here, and judged by where it is defined.
"""

import builtins
import inspect
import sys
from importlib import import_module
from typing import Any

from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.frameworks import HOLDS_CODE, Refusal
from conv_opt.tools.formats.tensorflow import screening
from conv_opt.tools.formats.tensorflow.harmless_ops import HARMLESS_OPS
from conv_opt.tools.formats.tensorflow.keras_contents import dictionaries

# Modules of Keras, after `keras.src.` or `tf_keras.src.`.
_KERAS_FUNCTIONS = (
    "activations",
    "backend",
    "legacy.backend",
    "losses",
    "metrics",
    "ops",
    "random",
)
_KERAS_CLASSES = (
    *_KERAS_FUNCTIONS, "applications", "constraints", "dtype_policies", "engine", "initializers",
    "layers", "legacy.layers", "mixed_precision", "models", "optimizers", "quantizers",
    "regularizers",
)  # fmt: skip
# Modules of TensorFlow, after `tensorflow.python.`.
_TF_FUNCTIONS = (
    "framework.constant_op", "framework.tensor_conversion", "ops.array_ops", "ops.array_ops_stack",
    "ops.bincount_ops", "ops.check_ops", "ops.clip_ops", "ops.confusion_matrix",
    "ops.control_flow_assert", "ops.control_flow_ops", "ops.ctc_ops", "ops.embedding_ops",
    "ops.histogram_ops", "ops.image_ops_impl", "ops.linalg", "ops.linalg_ops", "ops.losses",
    "ops.manip_ops", "ops.math_ops", "ops.nn_impl", "ops.nn_impl_distribute", "ops.nn_ops",
    "ops.numerics", "ops.parsing_ops", "ops.ragged", "ops.random_crop_ops", "ops.random_ops",
    "ops.sets_impl", "ops.signal", "ops.sort_ops", "ops.sparse_ops", "ops.special_math_ops",
    "ops.stateless_random_ops", "ops.string_ops", "ops.tensor_getitem_override",
)  # fmt: skip
_OP_FUNCTIONS = frozenset(op.lower() for op in HARMLESS_OPS)
_FOUND_BY_NAME = ("activations", "constraints", "initializers", "losses", "metrics", "regularizers")

# The layers of Keras 2 that get an attribute by name, and those of ragged and sparse tensors.
_ATTRIBUTE_LAYERS = {
    "ClassMethod": "method_name", "InstanceMethod": "attr_name", "InstanceProperty": "attr_name",
}  # fmt: skip
_TENSOR_ATTRIBUTES = (
    "bounding_shape", "dense_shape", "flat_values", "from_nested_row_lengths",
    "from_nested_row_splits", "from_nested_value_rowids", "from_row_lengths", "from_row_limits",
    "from_row_splits", "from_row_starts", "from_sparse", "from_tensor", "from_uniform_row_length",
    "from_value_rowids", "indices", "merge_dims", "nested_row_lengths", "nested_row_splits",
    "nested_value_rowids", "nrows", "row_lengths", "row_limits", "row_splits", "row_starts",
    "to_sparse", "to_tensor", "value_rowids", "values", "with_flat_values", "with_row_splits_dtype",
    "with_values",
)  # fmt: skip


def screen(config: Any, keras: Any) -> None:
    """`keras` is the one that will read the file."""
    for entry in dictionaries(config):
        if entry.get("class_name") == "__lambda__" or "function_type" in entry:
            raise Refusal(HOLDS_CODE)
        if isinstance(entry.get("vocabulary"), str):
            raise Refusal("it takes a vocabulary from another file, which is never read")
        if isinstance(entry.get("class_name"), str):
            for name, found in _named_objects(entry, keras):
                _require(_is_harmless(found), name)
                _screen_settings(getattr(found, "__name__", ""), entry.get("config"), keras)
            _screen_settings(entry["class_name"], entry.get("config"), keras)


def _require(is_harmless: bool, name: Any) -> None:
    if not is_harmless:
        raise Refusal(f"it uses '{name}', which is not known to be harmless and is never run")


def _named_objects(entry: dict[str, Any], keras: Any) -> list[tuple[str, Any]]:
    """All that Keras might take the entry to mean. It reports a name that means nothing."""
    key = {"function": "config", "__typespec__": "spec_name"}.get(entry["class_name"], "class_name")
    name, module = entry.get(key), entry.get("module")
    if not isinstance(name, str):
        return []
    homes = [keras.layers]
    if module == "builtins":
        homes += [builtins, *(getattr(keras, home) for home in _FOUND_BY_NAME)]
    elif module:
        homes.append(_module(str(module), name, keras))
    # Keras follows dots, and Keras 2 falls back on the registered name.
    _require(not module or "." not in name, name)
    names = {name, str(entry.get("registered_name") or name)}
    found = [(each, getattr(home, each, None)) for home in homes for each in sorted(names)]
    if keras.__name__ == "tf_keras":
        found.append((name, _exported(f"{module}.{name}")))
    return [(each, value) for each, value in found if value is not None]


def _exported(name: str) -> Any | None:
    return frameworks.tensorflow("python.util.tf_export").get_symbol_from_name(name)


def _module(path: str, name: str, keras: Any) -> Any | None:
    """To import a module is to run it, so only those that may hold a harmless object are."""
    package, _, inside = path.partition(".")
    if package not in ("keras", "tf_keras", "tensorflow"):
        raise Refusal(frameworks.NOT_OF_KERAS.format(name))
    if package == "tensorflow":
        # Starting TensorFlow has imported all of those.
        _require(path in sys.modules, f"{path}.{name}")
        return sys.modules[path]
    known = ("", *_KERAS_CLASSES)
    _require(_is_within(inside.removeprefix("src."), known), f"{path}.{name}")
    try:
        return import_module(f"{keras.__name__}.{inside}".rstrip("."))
    except ModuleNotFoundError:
        return None


def _is_harmless(found: Any) -> bool:
    home, name = str(getattr(found, "__module__", "")), getattr(found, "__name__", "")
    package, _, inside = home.partition(".")
    if package in ("keras", "tf_keras"):
        if inspect.isclass(found):
            return _is_within(inside.removeprefix("src."), _KERAS_CLASSES)
        loads_more = name in ("get", "deserialize")
        return _is_within(inside.removeprefix("src."), _KERAS_FUNCTIONS) and not loads_more
    if package != "tensorflow":
        return False
    if inspect.isclass(found):
        return issubclass(found, frameworks.tensorflow().TypeSpec)
    if inside.startswith("python.ops.gen_"):  # Such a function is one op, in snake case.
        return name.replace("_", "").lower() in _OP_FUNCTIONS
    return _is_within(inside.removeprefix("python."), _TF_FUNCTIONS)


def _is_within(module: str, packages: tuple[str, ...]) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def _screen_settings(layer: str, settings: Any, keras: Any) -> None:
    """These layers of Keras 2 run what their settings name."""
    if keras.__name__ != "tf_keras":
        return
    if layer == "Lambda":
        raise Refusal(HOLDS_CODE)
    if layer in ("TFOpLambda", "SlicingOpLambda"):
        function = _exported(name := settings["function"])
        _require(_is_harmless(function) and not inspect.isclass(function), f"tf.{name}")
    elif layer in _ATTRIBUTE_LAYERS:
        owner, name = settings.get("cls_symbol", "RaggedTensor"), settings[_ATTRIBUTE_LAYERS[layer]]
        _require(owner == "RaggedTensor", owner)
        _require(name in _TENSOR_ATTRIBUTES, name)
    elif layer == "TensorFlowOpLayer":
        node = frameworks.tensorflow().compat.v1.NodeDef()
        if isinstance(saved := settings["node_def"], str):
            node.ParseFromString(saved.encode())
        else:
            import_module("google.protobuf.json_format").ParseDict(saved, node)
        _require(screening.is_harmless(node), node.op)


def refuse_changed_meanings(config: Any) -> None:
    """Keras 3 would load these from a file of Keras 2, and compute something else."""
    for entry in dictionaries(config):
        if "hard_sigmoid" in (entry.get("activation"), entry.get("recurrent_activation")):
            raise Refusal("its hard_sigmoid has another slope")
