"""conv-import calls no function that a Keras file names, and opens no other file for it."""

import io
import json
import zipfile

import numpy as np
import pytest
from support.importing import assert_gives, enlivened, imported, normal, refusal

tf = pytest.importorskip("tensorflow")
h5py = pytest.importorskip("h5py")

pytestmark = pytest.mark.filterwarnings("ignore")

X = normal(2, 4)
FILES = ["m.keras", "m.h5"]
WEIGHTS = "model.weights.h5"


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request):
    return pytest.importorskip(request.param)


@pytest.fixture
def keras_2():
    return pytest.importorskip("tf_keras")


def save(keras, path, body):
    x = keras.Input((4,))
    (model := enlivened(keras.Model(x, body(x)))).save(str(path))
    return model


def nested(keras):
    return keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, name="target")])


def edit_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for each, data in members.items():
            archive.writestr(each, data)


def edit_layer(path, change, name="target"):
    def visit(entry):
        if isinstance(entry.get("config"), dict) and entry["config"].get("name") == name:
            change(entry)
        return entry

    def edited(text):
        return json.dumps(json.loads(text, object_hook=visit))

    if path.suffix == ".keras":
        return edit_member(path, "config.json", edited)
    with h5py.File(path, "r+") as file:
        file.attrs["model_config"] = edited(file.attrs["model_config"])
    return None


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("module", "function"),
    [
        ("builtins", "eval"),
        ("os", "getcwd"),
        ("keras.utils", "set_random_seed"),
        ("keras.models", "load_model"),
        ("keras.layers", "deserialize"),
        ("keras", "utils.set_random_seed"),
        ("tensorflow.python.ops.gen_io_ops", "read_file"),
        ("tensorflow.python.ops.gen_array_ops", "immutable_const"),
    ],
)
def test_a_function_as_an_activation(keras, tmp_path, name, module, function):
    save(keras, path := tmp_path / name, nested(keras))
    named = {"class_name": "function", "module": module, "config": function}
    edit_layer(path, lambda layer: layer["config"].update(activation=named))
    message = refusal(path)
    assert f"{function}', which is not" in message
    assert module == "os" or "never run" in message


def test_a_module_is_not_imported(keras, tmp_path, monkeypatch):
    (tmp_path / "nearby.py").write_text(f"open({str(tmp_path / 'written')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    save(keras, path := tmp_path / "m.keras", nested(keras))
    edit_layer(path, lambda layer: layer.update(module="nearby", class_name="Mine"))
    assert "it uses 'Mine', which is not part of Keras" in refusal(path)
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize("name", FILES)
def test_a_layer_that_loads_a_saved_model(tmp_path, name):
    keras = pytest.importorskip("keras")
    save(keras, path := tmp_path / name, nested(keras))
    settings = {"filepath": str(tmp_path / "other")}
    edit_layer(path, lambda layer: layer.update(class_name="TFSMLayer", config=settings))
    assert "'TFSMLayer', which is not known to be harmless" in refusal(path)


@pytest.mark.parametrize("name", FILES)
def test_a_vocabulary_in_another_file(keras, tmp_path, name):
    save(keras, path := tmp_path / name, nested(keras))
    (words := tmp_path / "words.txt").write_text("1\n2\n")
    settings = {"vocabulary": str(words)}
    edit_layer(path, lambda layer: layer.update(class_name="IntegerLookup", config=settings))
    assert "a vocabulary from another file" in refusal(path)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("function", ["io.write_file", "raw_ops.WriteFile", "print", "py_function"])
def test_the_function_of_an_op_layer(keras_2, tmp_path, name, function):
    def change(layer):
        layer["config"]["function"] = function
        constant = ["_CONSTANT_VALUE", -1, str(tmp_path / "written"), {"contents": "text"}]
        layer["inbound_nodes"] = [constant]

    model = save(keras_2, path := tmp_path / name, tf.negative)
    edit_layer(path, change, model.layers[-1].name)
    assert f"'tf.{function}', which is not known to be harmless" in refusal(path)
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize(
    ("kind", "settings", "named"),
    [
        ("TensorFlowOpLayer", {"node_def": {"name": "n", "op": "ReadFile"}}, "ReadFile"),
        ("ClassMethod", {"cls_symbol": "io.gfile.GFile", "method_name": "read"}, "io.gfile.GFile"),
        ("InstanceMethod", {"attr_name": "tofile"}, "tofile"),
        ("InstanceProperty", {"attr_name": "__class__"}, "__class__"),
    ],
)
def test_other_layers_that_name_what_they_run(keras_2, tmp_path, kind, settings, named):
    save(keras_2, path := tmp_path / "m.h5", nested(keras_2))
    edit_layer(path, lambda layer: layer.update(class_name=kind, config=settings))
    assert f"'{named}', which is not known to be harmless" in refusal(path)


@pytest.mark.parametrize("name", FILES)
def test_harmless_functions_of_keras_2(keras_2, tmp_path, name):
    def body(x):
        x = keras_2.layers.Dense(4, activation=tf.nn.leaky_relu)(tf.nn.relu6(x) + tf.math.erf(x))
        x = tf.concat([x[:, :2], tf.clip_by_value(x, -1, 1), tf.tanh(x)], 1)
        return keras_2.backend.mean(tf.reshape(x, [tf.shape(x)[0], 5, 2]), axis=1)

    model = save(keras_2, tmp_path / name, body)
    assert_gives(imported(tmp_path / name), [X], model(X))


def test_harmless_functions_of_keras_3(tmp_path):
    keras = pytest.importorskip("keras")

    def body(x):
        x = keras.layers.Dense(4, activation=keras.ops.tanh, kernel_regularizer="l2")(x)
        return keras.layers.Lambda(keras.ops.square)(keras.ops.erf(x)[:, :2] * 2)

    model = save(keras, path := tmp_path / "m.keras", body)
    model.compile("adam", loss=lambda wanted, got: got - wanted)
    model.save(path)
    assert_gives(imported(path), [X], model(X))


@pytest.mark.parametrize("name", [*FILES, "folder"])
@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_weights_in_another_file(keras, tmp_path, name, way):
    save(keras, path := tmp_path / ("m.keras" if name == "folder" else name), nested(keras))
    with h5py.File(other := str(tmp_path / "other.h5"), "w") as file:
        file["values"] = np.ones((4, 3), np.float32)

    def change(source):
        with h5py.File(source, "r+") as file:
            kernel = file.visititems(lambda n, i: n if getattr(i, "shape", 0) == (4, 3) else None)
            del file[kernel]
            if way == "link":
                file[kernel] = h5py.ExternalLink(other, "values")
            elif way == "storage":
                file.create_dataset(kernel, (4, 3), "f4", external=[(other, 0, 48)])
            else:
                layout = h5py.VirtualLayout((4, 3), "f4")
                layout[:] = h5py.VirtualSource(other, "values", (4, 3))
                file.create_virtual_dataset(kernel, layout)
        return source

    if path.suffix == ".h5":
        change(path)
    else:
        edit_member(path, WEIGHTS, lambda data: change(io.BytesIO(data)).getvalue())
    if name == "folder":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := tmp_path / name)
    assert "refers to another file" in refusal(path)
