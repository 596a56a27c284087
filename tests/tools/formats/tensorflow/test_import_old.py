"""conv-import on files of Keras 2 and on old GraphDefs."""

import sys

import numpy as np
import pytest
from support.importing import imported

import conv_opt

tf = pytest.importorskip("tensorflow")
pytestmark = pytest.mark.filterwarnings("ignore")

IMAGE = np.random.default_rng(0).normal(size=(2, 8, 6, 3)).astype(np.float32)


def assert_gives(text, inputs, expected):
    results = conv_opt.evaluate(conv_opt.parse(text), *inputs)
    for result, wanted in zip(results, tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5)


@pytest.fixture
def keras():
    return pytest.importorskip("tf_keras")


def saved(keras, path, body):
    image = keras.Input(IMAGE.shape[1:])
    model, rng = keras.Model(image, body(image)), np.random.default_rng(1)
    model.set_weights([rng.uniform(0.1, 0.5, weight.shape) for weight in model.weights])
    model.save(str(path))
    return model


@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
def test_keras_2(keras, tmp_path, name):
    layers = keras.layers

    def body(x):
        x = layers.BatchNormalization()(layers.DepthwiseConv2D(3)(x))
        x = layers.SeparableConv2D(2, 3, activation="hard_sigmoid")(x)
        return {"up": layers.Conv2DTranspose(2, 3, 2)(x * 2.0), "a": layers.Conv2D(2, 1)(x)}

    model = saved(keras, tmp_path / name, body)
    text = imported(tmp_path / name)
    assert 'outputs = "a,up"' in text
    assert_gives(text, [IMAGE], model(IMAGE))


def test_a_sequential_model_of_keras_2(keras, tmp_path):
    model = keras.Sequential([keras.layers.DepthwiseConv2D(3, input_shape=IMAGE.shape[1:])])
    model.save(str(tmp_path / "m.h5"))
    assert_gives(imported(tmp_path / "m.h5"), [IMAGE], model(IMAGE))


@pytest.mark.parametrize(
    ("name", "layer", "activation"),
    [("m.h5", "SeparableConv2D", None), ("m.keras", "Conv2D", None)]
    + [("m.h5", "Conv2D", "hard_sigmoid")],
)
def test_the_error_names_tf_keras(keras, tmp_path, monkeypatch, name, layer, activation):
    saved(keras, tmp_path / name, getattr(keras.layers, layer)(2, 3, activation=activation))
    monkeypatch.setitem(sys.modules, "tf_keras", None)
    with pytest.raises(conv_opt.CompileError, match="Keras 2 wrote it.*--no-deps 'tf_keras=="):
        imported(tmp_path / name)


def test_a_plain_file_needs_no_tf_keras(keras, tmp_path, monkeypatch):
    expected = saved(keras, tmp_path / "m.h5", keras.layers.Conv2D(2, 3))(IMAGE)
    monkeypatch.setitem(sys.modules, "tf_keras", None)
    assert_gives(imported(tmp_path / "m.h5"), [IMAGE], expected)


@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
def test_a_lambda_of_keras_2_is_refused(keras, tmp_path, name):
    saved(keras, tmp_path / name, keras.layers.Lambda(lambda x: x + 1))
    with pytest.raises(conv_opt.CompileError, match="it holds Python code"):
        imported(tmp_path / name)


FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'


def old_graph(folder, producer, node, inputs="x"):
    placeholders = [
        f'node {{ name: "{name}" op: "Placeholder" attr {{ key: "shape" value {{ shape {{}} }} }}'
        ' attr { key: "dtype" value { type: DT_FLOAT } } }'
        for name in inputs
    ]
    edges = " ".join(f'input: "{name}"' for name in inputs)
    lines = [*placeholders, f'node {{ name: "y" {edges} {FLOAT} {node} }}']
    (path := folder / "g.pbtxt").write_text("\n".join(lines) + f"versions {{producer: {producer}}}")
    return path


@pytest.mark.parametrize(
    ("producer", "flags", "type"),
    [(21, ["--input-shape=1,4"], "1x4xf32"), (21, [], "*xf32"), (22, [], "f32")],
)
def test_an_empty_shape_was_an_unknown_one(tmp_path, producer, flags, type):
    text = imported(old_graph(tmp_path, producer, 'op: "Relu"'), *flags)
    assert f"@main(%arg0: tensor<{type}>" in text


@pytest.mark.parametrize("scales", [True, False])
def test_the_retired_batch_norm(tmp_path, scales):
    node = f"""op: "BatchNormWithGlobalNormalization"
      attr {{ key: "variance_epsilon" value {{ f: 0.25 }} }}
      attr {{ key: "scale_after_normalization" value {{ b: {str(scales).lower()} }} }}"""
    flags = ["--input-shape=2,8,6,3", *["--input-shape=3"] * 4]
    text = imported(old_graph(tmp_path, 8, node, "xmvbg"), *flags)
    mean, variance, beta, gamma = np.arange(1, 13, dtype=np.float32).reshape(4, 3)
    expected = (IMAGE - mean) / np.sqrt(variance + 0.25) * (gamma if scales else 1) + beta
    assert_gives(text, [IMAGE, mean, variance, beta, gamma], expected)


@pytest.mark.parametrize(
    ("node", "result"),
    [
        ('op: "TopK" attr { key: "k" value { i: 2 } }', "(tensor<3x2xf32>, tensor<3x2xi32>)"),
        ('op: "BatchMatrixDiag"', "tensor<3x4x4xf32>"),
    ],
)
def test_other_retired_ops(tmp_path, node, result):
    assert f"-> {result} attributes" in imported(old_graph(tmp_path, 6, node), "--input-shape=3,4")
