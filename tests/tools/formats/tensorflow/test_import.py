"""conv-import against the results of Keras and TensorFlow. In process: they are slow to start."""

import re
import subprocess
import zipfile

import numpy as np
import pytest
from support.importing import (
    assert_gives,
    convolution_names,
    enlivened,
    imported,
    normal,
    refusal,
    signature,
    write_graph,
)

import conv_opt
from conv_opt.tools import opt

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
layers = keras.layers

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def unet():
    image = keras.Input((8, 12, 3), name="image")
    x = layers.Conv2D(4, 3, padding="same", name="down")(image)
    skip = layers.ReLU()(layers.BatchNormalization()(x))
    x = layers.Conv2D(6, 3, padding="same", activation="relu", name="middle")(
        layers.Dropout(0.5)(layers.MaxPool2D()(skip))
    )
    x = layers.Concatenate()([layers.Conv2DTranspose(5, 3, 2, "same", name="up")(x), skip])
    mask = layers.Conv2D(2, 1, activation="sigmoid", name="mask")(x)
    return enlivened(keras.Model(image, mask, name="unet"))


@pytest.fixture(scope="module")
def saved(unet, tmp_path_factory):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    folder = tmp_path_factory.mktemp("módels here")
    unet.save(folder / "unet.keras")
    unet.save(folder / "unet.h5")
    unet.export(folder / "unet", verbose=False)
    spec = tf.TensorSpec((None, 8, 12, 3), name="image")
    traced = tf.function(lambda x: unet(x), autograph=False).get_concrete_function(spec)
    graph = convert_variables_to_constants_v2(traced).graph
    tf.io.write_graph(graph, str(folder), "unet.pb", as_text=False)
    return folder


@pytest.mark.parametrize("name", ["unet.keras", "unet.h5", "unet", "unet.pb"])
def test_every_format_gives_keras_results(unet, saved, name):
    text = imported(saved / name)
    assert signature(text) == "(%arg0: ?x8x12x3) -> ?x8x12x2"
    assert 'inputs = "image"' in text
    assert [n.split("/")[:2] for n in convolution_names(text)] == [
        ["unet", layer] for layer in ("down", "middle", "up", "mask")
    ]
    assert not re.search(r"\.py|callsite|loc\(\"/|Variable\w*\"\(|Call\"\(", text)
    for batch in (1, 3):
        assert_gives(text, [x := normal(batch, 8, 12, 3)], unet(x))


@pytest.mark.parametrize("name", ["unet.keras", "unet/saved_model.pb", "unet.pb"])
def test_input_shape_makes_every_type_static(unet, saved, name):
    text = imported(saved / name, "--input-shape=2,?,12,3")
    assert signature(text) == "(%arg0: 2x8x12x3) -> 2x8x12x2"
    assert not re.search(r"tensor<[^>]*[?*]", text)
    assert_gives(text, [x := normal(2, 8, 12, 3)], unet(x))


@pytest.mark.parametrize("name", ["unet.keras", "unet.h5", "unet", "unet.pb"])
def test_outputs_cuts_every_format_at_layers(unet, saved, name):
    text = imported(saved / name, "--outputs=middle,unet/down")
    assert 'outputs = "middle,unet/down"' in text and len(convolution_names(text)) == 2
    part = keras.Model(unet.input, [unet.get_layer(each).output for each in ("middle", "down")])
    assert_gives(text, [x := normal(2, 8, 12, 3)], part(x))
    assert "'midle'; did you mean 'middle'?" in refusal(saved / name, "--outputs=midle")


@pytest.mark.parametrize("name", ["m.keras", "m"])
def test_outputs_drops_what_the_layers_do_not_need(tmp_path, name):
    def block(name):
        return keras.Sequential([layers.Conv2D(4, 2, groups=2, name="conv")], name=name)

    image, word = (
        keras.Input((4, 5, 4), name="image"),
        keras.Input((1,), dtype="int64", name="word"),
    )
    features = (first := block("first"))(image)
    results = [block("second")(features), layers.IntegerLookup(vocabulary=[3, 4])(word)]
    model, path = enlivened(keras.Model([image, word], results, name="net")), tmp_path / name
    model.save(path) if "." in name else model.export(path, verbose=False)
    text = imported(path, "--outputs=first/conv")
    assert 'inputs = "image"' in text
    assert_gives(text, [x := normal(1, 4, 5, 4)], first(x))
    assert "may be any of 'net/first/conv', 'net/second/conv'" in refusal(path, "--outputs=conv")


def test_a_graph_with_the_ends_of_a_function(tmp_path):
    """So TensorFlow's quantizer writes its SavedModels."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, (2, 3), "x")
        v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x}, {"y": tf.nn.relu(x)})
    model = SavedModel.FromString((path := tmp_path / "m/saved_model.pb").read_bytes())
    node = (graph := model.meta_graphs[0].graph_def).node[0]
    node.op, node.attr["T"].type, node.attr["index"].i = "_Arg", node.attr["dtype"].type, 0
    del node.attr["dtype"], node.attr["shape"]
    path.write_bytes(model.SerializeToString())
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    for text in map(imported, (tmp_path / "m", tmp_path / "graph.pb")):
        assert signature(text) == "(%arg0: 2x3) -> 2x3"
        assert_gives(text, [x := normal(2, 3)], np.maximum(x, 0))


def test_it_warns_once_of_each_kind_that_cannot_be_lowered(tmp_path, capfd):
    def build():
        x = tf.linalg.cholesky(tf.compat.v1.placeholder(tf.float32, (2, 2)), "first")
        tf.linalg.sqrtm(tf.linalg.cholesky(tf.nn.relu(x)), "root")

    assert "tf.Cholesky" in imported(write_graph(tmp_path, build))
    first, second = capfd.readouterr().err.splitlines()
    assert re.search(r"warning: .*'tf.Cholesky' .*2 ops, the first in layer 'first'", first)
    assert "'tf.MatrixSquareRoot'" in second


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (["8,12,3"], "which has shape [?, 8, 12, 3]; give the batch size too"),
        (["1,9,12,3"], "[1, 9, 12, 3] does not fit input 'image'"),
        (["x=1,8,12,3"], "it has no input 'x': its inputs are 'image'"),
        (["1,8,12,3"] * 2, "is given 2 times, but its inputs are 'image'"),
        (["image=1,8,12,3"] * 2, "is given twice for 'image'"),
    ],
)
def test_shapes_that_do_not_fit(saved, shapes, message):
    assert message in refusal(saved / "unet.pb", *(f"--input-shape={shape}" for shape in shapes))


@pytest.mark.parametrize("as_dict", [False, True])
def test_several_inputs_and_outputs(tmp_path, as_dict):
    z, a = (keras.Input((None, None, 2), name=name) for name in "za")
    shared = layers.Conv2D(3, 2, name="shared")
    first, second = shared(z), layers.Subtract(name="less")([shared(a), shared(z)])
    if as_dict:
        model = keras.Model({"z": z, "a": a}, {"y": first, "b": second})
        shapes, names = ["z=1x4x5x2", "?,4,5,2"], 'inputs = "a,z", outputs = "b,y"'
    else:
        model = keras.Model([z, a], [first, second])
        shapes, names = ["?,4,5,2", "1,4,5,2"], 'inputs = "z,a", outputs = "shared,less"'
    enlivened(model).save(path := tmp_path / "m.keras")
    text = imported(path, *(f"--input-shape={shape}" for shape in shapes))
    assert names in text
    assert signature(text).startswith("(%arg0: ?x4x5x2, %arg1: 1x4x5x2)")
    x, y = normal(2, 4, 5, 2)[:, None]
    assert_gives(text, [x, y], model({"a": x, "z": y} if as_dict else [x, y]))


@pytest.mark.parametrize("name", ["m.keras", "m"])
def test_calls_that_keras_compiles_with_xla_are_inlined(tmp_path, name):
    inner = keras.Sequential([layers.Conv2D(6, 2, groups=2, name="grouped")], name="inner")
    model = enlivened(keras.Sequential([keras.Input((5, 6, 4)), inner], name="outer"))
    model.save(tmp_path / name) if "." in name else model.export(tmp_path / name, verbose=False)
    text = imported(tmp_path / name)
    assert text.count("func.func") == 1
    assert convolution_names(text) == ["outer/inner/grouped/convolution"]
    assert_gives(text, [x := normal(2, 5, 6, 4)], model(x))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_large_weights_arrive_bit_for_bit(tmp_path, dtype):
    first, second = (tf.cast(values, dtype) for values in normal(2, 50, 60))

    def build():
        x = tf.compat.v1.placeholder(dtype, (50, 60))
        for name, values in {"a": first, "b": second}.items():
            tf.multiply(x, tf.constant(values.numpy(), name=f"{name}/kernel"), name)

    text = imported(write_graph(tmp_path, build))
    assert 'Placeholder"(' not in text and 'loc("b/kernel")' in text
    results = conv_opt.evaluate(conv_opt.parse(text), np.ones_like(first.numpy()))
    assert [r.tobytes() for r in results] == [w.numpy().tobytes() for w in (first, second)]


def test_names_that_a_graph_cannot_hold(tmp_path):
    conv = layers.Conv2D(2, 1, name="première conv")
    model = keras.Sequential([keras.Input((3, 3, 1), name="an image"), conv], name="my net")
    model.save(path := tmp_path / "m.keras")
    text = imported(path.rename(tmp_path / "renamed.h5"))
    assert convolution_names(text) == ["my.net/premi.re.conv/convolution"]
    assert_gives(text, [x := normal(1, 3, 3, 1)], model(x))


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_safe_mode_stays_on(tmp_path, name):
    keras.Sequential([keras.Input((2,)), layers.Lambda(lambda x: x * 2)]).save(tmp_path / name)
    assert "Keras's safe mode does not run; if you trust the file" in refusal(tmp_path / name)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_custom_layer_is_named(tmp_path, name):
    class Twice(layers.Layer):
        def call(self, x):
            return 2 * x

    keras.Sequential([keras.Input((2,)), Twice()]).save(tmp_path / name)
    assert "it uses 'Twice', which is not part of Keras" in refusal(tmp_path / name)


def test_files_that_hold_no_whole_model(unet, saved, tmp_path):
    unet.save_weights(path := tmp_path / "m.weights.h5")
    assert "it holds only weights" in refusal(path)
    keras.Sequential([layers.Dense(2)]).save(path := tmp_path / "unbuilt.keras")
    assert "it does not record its inputs" in refusal(path)
    with zipfile.ZipFile(path := tmp_path / "other.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    assert "a zip archive, but not a Keras model" in refusal(path)
    for name in ("unet.keras", "unet.h5", "unet.pb", "unet/saved_model.pb"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes((saved / name).read_bytes()[:3000])
        assert "is damaged" in refusal(path)
    assert not (tmp_path / "out.mlir").exists()


def test_signatures(tmp_path):
    module, spec = tf.Module(), tf.TensorSpec((2,))
    module.scale = tf.Variable(3.0)

    def traced(function, *specs):
        return tf.function(function, autograph=False).get_concrete_function(*specs)

    signatures = {
        "many": traced(lambda x: [x * float(i) for i in range(12)], spec),
        "scaled": traced(lambda x, unused, b: x * module.scale - b, spec, spec, spec),
    }
    tf.saved_model.save(module, str(path := tmp_path / "m"), signatures)
    x, b = normal(2, 2)
    assert_gives(imported(path, "--signature=many"), [x], [x * i for i in range(12)])
    text = imported(path, "--signature", "scaled")
    assert 'inputs = "b,unused,x"' in text
    assert_gives(text, [b, b, x], [x * 3 - b])
    assert "no signature 'serving_default': --signature takes 'many', 'scaled'" in refusal(path)
    tf.saved_model.save(module, str(path))
    assert "it has no signature:" in refusal(path)


def test_a_tensorflow_1_saved_model(tmp_path):
    v1, weights = tf.compat.v1, normal(2, 2, 3, 4)
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, (None, 4, 5, 3))
        y = tf.nn.conv2d(x, v1.Variable(weights, use_resource=False), 1, "SAME")
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "m"), {"image": x}, {"out": y})
    text = imported(tmp_path / "m")
    assert_gives(text, [x := normal(1, 4, 5, 3)], tf.nn.conv2d(x, weights, 1, "SAME"))


def test_the_results_of_a_graph(tmp_path):
    def build():
        y = tf.compat.v1.placeholder(tf.float32, None, "y")
        x = tf.compat.v1.placeholder(tf.float32, (4,), "x")
        tf.constant(1.0, name="forgotten")
        tf.no_op()
        tf.subtract(tf.nn.relu(x, "hidden"), y, "out")
        tf.split(x, 2, name="halves")

    path, (x, y) = write_graph(tmp_path, build, as_text=True), normal(2, 4)
    text = imported(path, "--input-shape=y=4")
    assert 'inputs = "y,x", outputs = "halves,halves:1,out"' in text
    assert_gives(text, [y, x], [x[:2], x[2:], np.maximum(x, 0) - y])
    assert_gives(imported(path, "--outputs=hidden,halves:1"), [x], [np.maximum(x, 0), x[2:]])
    assert "no layer or node 'hiden'; did you mean 'hidden'?" in refusal(path, "--outputs=hiden")


def test_a_graph_that_is_not_frozen(tmp_path):
    path = write_graph(tmp_path, lambda: tf.compat.v1.Variable(1.0, name="w") * 2)
    assert "it is not frozen: 'w' is a variable" in refusal(path)


def test_graphs_that_have_no_plain_form(tmp_path):
    def build():
        x = tf.compat.v1.placeholder(tf.float32, ())
        no, yes = tf.raw_ops.Switch(data=x, pred=x > 0)
        tf.raw_ops.Merge(inputs=[-no, tf.nn.relu(yes)])

    assert "TensorFlow 1 control flow" in refusal(path := write_graph(tmp_path, build, True))
    path.write_text(path.read_text().replace('op: "Relu"', 'op: "Custom"'))
    assert "it uses the op 'Custom', which TensorFlow does not have" in refusal(path)


def test_a_lookup_table_is_refused(tmp_path):
    lookup = [keras.Input((1,), dtype="int64"), layers.IntegerLookup(vocabulary=[3, 4])]
    keras.Sequential(lookup).save(tmp_path / "m.keras")
    assert "such as a lookup table" in refusal(tmp_path / "m.keras")


@pytest.mark.parametrize("flags", [[], ["--input-shape=2,8,12,3"]])
def test_from_a_keras_file_to_iree(unet, saved, tmp_path, capsys, flags):
    compiler, runtime = pytest.importorskip("iree.compiler"), pytest.importorskip("iree.runtime")
    (source := tmp_path / "unet.mlir").write_text(imported(saved / "unet.keras", *flags))
    passes = ["--verify-numerics", "--lift-convs", "--to-nchw", "--to-stablehlo", "--report"]
    assert opt.run([str(source), *passes, "-o", str(lowered := tmp_path / "hlo.mlir")]) == 0
    assert re.search(r"to-nchw .* 4 +4 +0 -> 2 ", capsys.readouterr().err)
    binary = compiler.compile_file(
        str(lowered), target_backends=["llvm-cpu"], extra_args=["--iree-llvmcpu-target-cpu=generic"]
    )
    main = runtime.load_vm_flatbuffer(binary, driver="local-sync").main
    np.testing.assert_allclose(main(x := normal(2, 8, 12, 3)).to_host(), unet(x), atol=1e-5)


def test_the_command_prints_nothing_but_the_module(saved):
    done = subprocess.run(["conv-import", saved / "unet.h5"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == imported(saved / "unet.h5")
