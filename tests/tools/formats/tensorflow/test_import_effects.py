"""conv-import runs no op of a graph that reaches outside the model."""

from pathlib import Path

import numpy as np
import pytest
from support.importing import assert_gives, imported, normal, refusal, write_graph

from conv_opt.tools.formats.tensorflow.harmless_ops import HARMLESS_OPS

tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1

pytestmark = pytest.mark.filterwarnings("ignore")

X = normal(4)


@pytest.fixture
def written(tmp_path):
    """A file that the model would write."""
    yield str(path := tmp_path / "written.txt")
    assert not path.exists()


@pytest.fixture
def private(tmp_path):
    """A file that the model would read, with a number or four bytes."""
    (path := tmp_path / "private.txt").write_text("4.00")
    return str(path)


def number_in(path):
    return tf.strings.to_number(tf.io.read_file(path))


def save_session(path, build):
    """`build` gives the result and the settings of the builder, from the input and a weight."""
    with tf.Graph().as_default(), v1.Session() as session:
        x, weight = v1.placeholder(tf.float32, [4], "x"), v1.get_variable("w", initializer=2.0)
        y, settings = build(x, weight)
        session.run(v1.global_variables_initializer())
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        builder = v1.saved_model.Builder(str(path))
        builder.add_meta_graph_and_variables(session, ["serve"], {"s": signature}, **settings)
        builder.save()
    return path


def save_objects(path, serve, **held):
    module = tf.Module()
    module.held = held
    traced = tf.function(serve, autograph=False).get_concrete_function(tf.TensorSpec([4]))
    tf.saved_model.save(module, str(path), traced)
    return path


def edit_saved_model(path, change):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    model = SavedModel.FromString((path / "saved_model.pb").read_bytes())
    change(model.meta_graphs[0])
    (path / "saved_model.pb").write_bytes(model.SerializeToString())


class Resource(tf.saved_model.experimental.TrackableResource):
    """It takes each step only while it is being saved, which traces the step."""

    def __init__(self, **steps):
        super().__init__()
        self.step = lambda name: tf.inside_function() and steps.get(name, tf.no_op)()

    def _create_resource(self):
        self.step("create")
        return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="unused")

    def _initialize(self):
        self.step("initialize")

    def _destroy_resource(self):
        self.step("destroy")


def test_a_main_op_runs_only_what_is_harmless(tmp_path, written, private):
    def build(x, weight):
        table = v1.lookup.StaticHashTable(
            v1.lookup.TextFileInitializer(private, tf.string, -2, tf.int64, -1), 0
        )
        steps = [tf.io.write_file(written, "main"), weight.assign(3.0), table.initializer]
        return x * weight, {"main_op": tf.group(steps)}

    assert_gives(imported(save_session(tmp_path / "m", build)), [X], X * 3)


def test_a_main_op_that_reads_a_weight_from_a_file(tmp_path, private):
    def build(x, weight):
        return x * weight, {"main_op": tf.group(weight.assign(number_in(private)))}

    assert "needs the op 'ReadFile'" in refusal(save_session(tmp_path / "m", build))


def test_a_saver_only_restores_and_only_from_its_own_checkpoint(tmp_path, written):
    other = str(tmp_path / "other")
    tf.raw_ops.SaveV2(prefix=other, tensor_names=["w"], shape_and_slices=[""], tensors=[7.0])

    def build(x, weight):
        tf.io.write_file(written, "saver", name="write")
        tf.constant(other, name="other")
        return x * weight, {}

    def change(meta_graph):
        for node in meta_graph.graph_def.node:
            if node.name == meta_graph.saver_def.restore_op_name:
                node.input.append("^write")
            if node.op == "RestoreV2":
                node.input[0] = "other"

    edit_saved_model(path := save_session(tmp_path / "m", build), change)
    assert_gives(imported(path), [X], X * 2)


def test_results_that_restore_from_a_checkpoint(tmp_path):
    def build(x, weight):
        prefix = str(tmp_path / "m/variables/variables")
        values = tf.raw_ops.RestoreV2(
            prefix=prefix, tensor_names=["w"], shape_and_slices=[""], dtypes=[tf.float32]
        )
        return x * values[0], {}

    assert "needs the op 'RestoreV2'" in refusal(save_session(tmp_path / "m", build))


@pytest.mark.parametrize("step", ["create", "initialize", "destroy"])
def test_the_functions_of_a_resource(tmp_path, written, step):
    resource = Resource(**{step: lambda: tf.io.write_file(written, step)})
    path = save_objects(tmp_path / "m", lambda x: x * 2, resource=resource)
    assert_gives(imported(path), [X], X * 2)


@pytest.mark.parametrize("from_file", [False, True])
def test_an_initializer_that_sets_a_weight(tmp_path, private, from_file):
    weight = tf.Variable(2.0)
    resource = Resource(initialize=lambda: weight.assign(number_in(private) if from_file else 3.0))
    path = save_objects(tmp_path / "m", lambda x: x * weight, resource=resource, weight=weight)
    if from_file:
        assert "needs the op 'ReadFile'" in refusal(path)
    else:
        assert_gives(imported(path), [X], X * 3)


def test_assets_and_writers_that_the_results_do_not_need(tmp_path, private):
    table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(private, tf.string, -2, tf.int64, -1), 0
    )
    writer = tf.summary.create_file_writer(
        str(logs := tmp_path / "logs"), experimental_trackable=True
    )
    path = save_objects(tmp_path / "m", lambda x: x * 2, table=table, writer=writer)
    writer.close()
    before = sorted(logs.iterdir())
    for asset in (Path(private), *path.glob("assets/*")):
        asset.unlink()
    assert_gives(imported(path), [X], X * 2)
    assert sorted(logs.iterdir()) == before


def test_effects_inside_a_signature_are_left_out(tmp_path, written):
    def serve(x):
        def branch():
            tf.io.write_file(written, "branch")
            return x * 2

        tf.print(x, output_stream=f"file://{written}")
        tf.print(x)
        return tf.cond(x[0] < 100, branch, lambda: x)

    text = imported(save_objects(tmp_path / "m", serve))
    assert "written" not in text and "WriteFile" not in text and text.count('"tf.PrintV2"') == 1


@pytest.mark.parametrize("place", ["result", "shape", "loop", "variable"])
def test_a_signature_that_needs_a_file(tmp_path, private, place):
    total = tf.Variable(0.0)

    def serve(x):
        x = tf.nn.relu(x, name="before")
        if place == "shape":  # TensorFlow runs ops to learn a shape, so it must find no file yet.
            return tf.reshape(x, [tf.cast(number_in(private), tf.int32)])
        if place == "loop":
            return tf.while_loop(lambda y: y[0] < 9, lambda y: [y + number_in(private)], [x])
        if place == "variable":
            total.assign_add(number_in(private))
            return x
        return x * number_in(private)

    path = save_objects(tmp_path / "m", serve, total=total)
    assert "needs the op 'ReadFile'" in refusal(path)
    assert_gives(imported(path, "--outputs=before"), [X], np.maximum(X, 0))


@pytest.mark.parametrize("flags", [[], ["--outputs=after"]])
def test_an_op_that_is_handed_a_variable_is_not_just_dropped(tmp_path, flags):
    total = tf.Variable(0.0)

    def serve(x):
        tf.raw_ops.DeleteMemoryCache(handle=total.handle, deleter=tf.raw_ops.OptionalNone())
        return tf.multiply(x, total, name="after")

    path = save_objects(tmp_path / "m", serve, total=total)
    assert "needs the op 'DeleteMemoryCache'" in refusal(path, *flags)


@pytest.mark.parametrize("op", ["ImmutableConst", "ReadFile", "PyFuncStateless"])
def test_a_graph_that_needs_a_file_or_python(tmp_path, private, op):
    values = {
        "ImmutableConst": lambda: tf.raw_ops.ImmutableConst(
            dtype=tf.float32, shape=[1], memory_region_name=private
        ),
        "ReadFile": lambda: number_in(private),
        "PyFuncStateless": lambda: v1.py_func(pytest.fail, [], tf.float32, stateful=False),
    }
    path = write_graph(
        tmp_path, lambda: tf.nn.relu(v1.placeholder(tf.float32, [4]), "before") * values[op]()
    )
    assert f"needs the op '{op}'" in refusal(path)
    assert_gives(imported(path, "--outputs=before"), [X], np.maximum(X, 0))


def test_a_graph_whose_result_waits_for_an_effect(tmp_path, written):
    def build():
        x = v1.placeholder(tf.float32, [4])
        with tf.control_dependencies([tf.io.write_file(written, "graph")]):
            tf.negative(x)

    assert_gives(imported(write_graph(tmp_path, build)), [X], -X)


def test_an_op_in_the_place_of_a_function(tmp_path, private):
    def build():
        from tensorflow.core.framework.attr_value_pb2 import NameAttrList

        read = NameAttrList(name="ReadFile")
        (text,) = tf.raw_ops.PartitionedCall(args=[private], Tout=[tf.string], f=read)
        tf.multiply(v1.placeholder(tf.float32, [4]), tf.strings.to_number(text))

    assert "needs the op 'PartitionedCall'" in refusal(write_graph(tmp_path, build))


@pytest.mark.parametrize("target", ["Sharding", "callback"])
def test_stablehlo_inside_a_graph(tmp_path, target):
    from tensorflow.compiler.mlir.stablehlo import stablehlo
    from tensorflow.compiler.tf2xla.python import xla

    text = f"""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
      %0 = stablehlo.custom_call @{target}(%x) : (tensor<4xf32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }}"""
    settings = {"Tout": [tf.float32], "Sout": [[4]], "platforms": ["CPU"], "version": 9}
    module = stablehlo.serialize_portable_artifact_str(text, "1.0.0")
    path = save_objects(tmp_path / "m", lambda x: xla.call_module([x], module=module, **settings))
    if target == "Sharding":
        assert "tf.XlaCallModule" in imported(path)
    else:
        assert "needs the op 'XlaCallModule'" in refusal(path)


def test_stablehlo_as_text_whose_names_hold_escapes(tmp_path):
    from tensorflow.compiler.tf2xla.python import xla

    text = r"""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = "stablehlo.custom\5Fcall"(%x) {call_target_name = "callback"}
        : (tensor<4xf32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }"""
    settings = {"Tout": [tf.float32], "Sout": [[4]], "platforms": ["CPU"], "version": 9}
    path = save_objects(tmp_path / "m", lambda x: xla.call_module([x], module=text, **settings))
    assert "needs the op 'XlaCallModule'" in refusal(path)


def test_the_list_names_real_ops_and_none_that_takes_a_file():
    from tensorflow.python.framework import op_def_registry

    words = ("file", "dir", "url", "prefix", "address", "token", "region", "descriptor", "stream")
    for name in HARMLESS_OPS:
        assert (definition := op_def_registry.get(name)), name
        for setting in (*definition.attr, *definition.input_arg):
            assert not {*setting.name.split("_")} & {*words, "filename", "urls", "logdir"}, name
