"""ONNX files as people save them, and as they arrive damaged."""

import random
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import litert
from support.commands import assert_fails, run
from support.onnx_graphs import Graph, noise

import conv_opt

X, WEIGHTS = noise(2, 3, 5, 5), noise(4, 3, 1, 1)
EXPECTED = np.einsum("nchw,oc->nohw", X, WEIGHTS[..., 0, 0])


def layer():
    g = Graph()
    return g.model(g.Conv(g.input(X, ["batch", 3, 5, 5], "image"), WEIGHTS, name="stem/conv"))


def saved(model, folder, location=None):
    """With a location, the weights go to that file."""
    folder.mkdir(exist_ok=True)
    if location:
        (folder / location).write_bytes(b"head" + WEIGHTS.tobytes())
        refer(model, location)
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    return path


def refer(model, location, offset="4"):
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=str(location))
    tensor.external_data.add(key="offset", value=offset)
    return model


def assert_right(model):
    [found] = conv_opt.evaluate(conv_opt.load(model), X)
    np.testing.assert_allclose(found, EXPECTED, atol=1e-5)


def assert_refused(model, cause):
    with pytest.raises(conv_opt.CompileError, match=cause):
        conv_opt.load(model)


# Weights


def test_weights_in_a_constant_node_out_of_order():
    model = layer()
    tensor = model.graph.initializer.pop()
    model.graph.node.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
    assert_right(model)


def test_weights_among_the_inputs_as_a_list_of_numbers():
    model = layer()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.float_data.extend(WEIGHTS.ravel())
    model.graph.input.insert(0, helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    assert_right(model)


def test_external_data_as_onnx_saves_it(tmp_path):
    onnx.save(layer(), path := tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert_right(path)
    assert_refused(onnx.load(path, load_external_data=False), "load the model by its path")


def test_a_model_and_its_data_may_both_be_links_into_one_folder(tmp_path):
    path = saved(layer(), tmp_path / "blobs", "data")
    (folder := tmp_path / "snapshot").mkdir()
    for name in ("data", path.name):
        (folder / name).symlink_to(path.parent / name)
    assert_right(folder / path.name)


@pytest.mark.parametrize("way", ["parent", "absolute", "link", "linked folder"])
def test_external_data_outside_the_folder(tmp_path, way):
    data = saved(layer(), tmp_path / "other", "data").with_name("data")
    (folder := tmp_path / "own").mkdir()
    (folder / "link").symlink_to(data)
    (folder / "up").symlink_to(data.parent)
    location = {"parent": "../other/data", "absolute": data, "link": "link"}.get(way, "up/data")
    assert_refused(saved(refer(layer(), location), folder), "outside the model's folder")


def test_external_data_that_is_short_or_missing(tmp_path):
    path = saved(layer(), tmp_path, "data")
    (data := tmp_path / "data").write_bytes(WEIGHTS.tobytes())
    assert_refused(path, "'data', which is cut off")
    data.unlink()
    assert_fails(run("conv-opt", path), "model.onnx:1:1: error: ", "'data', which is missing")
    data.symlink_to(data)
    assert_refused(path, "external data in 'data'")


@pytest.mark.parametrize(("name", "offset"), [("x" * 999, "0"), ("a", "-4"), ("a", "9" * 9999)])
def test_external_data_in_no_possible_place(tmp_path, name, offset):
    (tmp_path / "a").write_bytes(WEIGHTS.tobytes())
    assert_refused(saved(refer(layer(), name, offset), tmp_path), "external data")


# Names and commands


def test_inputs_and_outputs_keep_their_names_and_order():
    pytest.importorskip("ai_edge_litert")
    g = Graph()
    z, a = g.input(noise(2), name="z, é"), g.input(noise(3), name='a"')
    g.input(noise(4), name="unused")
    outputs = g.Relu(z, name="y"), g.Tanh(a, name="b")
    text = conv_opt.to_text(conv_opt.load(g.model(*outputs)))
    interpreter = litert.interpreter_of(litert.exported(text))
    assert [d["name"] for d in interpreter.get_input_details()] == ["z, é", 'a"', "unused"]
    assert [d["name"] for d in interpreter.get_output_details()] == ["y:0", "b:0"]


def test_an_op_is_located_at_its_node():
    lines = conv_opt.to_text(conv_opt.load(layer()), debuginfo=True, local_scope=True).splitlines()
    assert next(line for line in lines if "tf.Conv2D" in line).endswith('loc("stem/conv")')


def test_sizes_stay_dynamic_unless_given():
    assert "-> (tensor<?x4x5x5xf32>" in conv_opt.to_text(conv_opt.load(layer()))
    for shapes in ([(7, 3, 5, 5)], {"image": (7, None, 5, 5)}):
        assert "tensor<7x4x5x5xf32>" in conv_opt.to_text(
            conv_opt.load(layer(), input_shapes=shapes)
        )


@pytest.mark.parametrize("command", ["conv-opt", "conv-import", "conv-export", "conv-run"])
def test_every_command_takes_an_input_shape(tmp_path, command):
    out = tmp_path / {"conv-export": "out.tflite", "conv-run": "out.npz"}.get(command, "out.mlir")
    words = (command, saved(layer(), tmp_path), "-o", out, "--input-shape")
    run(*words, "7,3,5,5", check=True)
    if command == "conv-run":
        assert np.load(out)["out0"].shape == (7, 4, 5, 5)
    else:
        sizes = np.array([7, 4, 5, 5], "<i4").tobytes() if command == "conv-export" else b"7x4x5x5"
        assert sizes in out.read_bytes()
    assert_fails(run(*words, "7,5,5,3"), "does not fit input 'image'")


def test_onnx_is_only_imported_for_its_files_and_needs_no_framework(tmp_path):
    (text := tmp_path / "model.mlir").write_text(conv_opt.to_text(conv_opt.load(layer())))
    script = """if True:
        import sys
        from conv_opt.tools.opt import run
        for model in sys.argv[2:]:
            assert run([model, "-o", sys.argv[1]]) == 0
            print(*{"onnx", "onnxruntime", "torch", "tensorflow"} & sys.modules.keys())
    """
    done = run(sys.executable, "-c", script, tmp_path / "o.tflite", text, saved(layer(), tmp_path))
    assert done.stdout == "\nonnx\n", done.stderr


# Bad input


def test_each_kind_of_op_that_we_lack_gets_one_error(tmp_path):
    g = Graph(17)
    y = g.Det(g.Relu(g.Det(g.input(noise(2, 2, 2, 2)), name="first")))
    y = g.Warp(y, domain="vendor", name="custom")
    done = run("conv-opt", saved(g.model(y), tmp_path))
    assert_fails(done, "'Det' of opset 17", "2 nodes", "'first'", "'vendor.Warp'", "'custom'")
    assert done.stderr.count("error:") == 2


def test_an_attribute_that_we_do_not_know_is_not_ignored():
    g = Graph()
    assert_refused(g.model(g.Relu(g.input(X), leak=0.5)), "attribute 'leak'")


def test_an_input_that_is_left_out_of_a_list():
    g = Graph()
    assert_refused(g.model(g.Concat(g.input(X), None, axis=0)), "lacks its input")


def test_names_that_are_not_utf_8(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(
        layer().SerializeToString().replace(b"stem", b"st\xe9m")
    )
    assert_right(path)


def test_a_file_that_is_cut_anywhere(tmp_path):
    data = (path := saved(layer(), tmp_path)).read_bytes()
    for length in range(1, len(data)):
        path.write_bytes(data[:length])
        assert_refused(path, "cut off or damaged")


def busy_model():
    g = Graph()
    y = g.Conv(g.input(X), noise(3, 1, 2, 2), noise(3), group=3, pads=[1] * 4, strides=[1, 2])
    y = g.AveragePool(g.Resize(y, None, [1.0, 1, 2, 2], mode="linear"), kernel_shape=[2, 2])
    y = g.Slice(g.Pad(y, [0, 0, 1, 1] * 2, mode="reflect"), [1], [9], [2], [2])
    y = g.DequantizeLinear(g.QuantizeLinear(y, 0.1, np.uint8(3)), 0.1, np.uint8(3))
    y = g.Concat(*g.Split(g.Transpose(y, perm=[0, 2, 3, 1]), outputs=2), axis=1)
    return g.model(g.Softmax(g.Gemm(g.Reshape(y, [-1, 3]), noise(2, 3), transB=1)))


@pytest.mark.parametrize("seed", range(3))
def test_a_file_with_changed_bytes_converts_or_gets_an_error(tmp_path, seed):
    rng, data, refused = random.Random(seed), busy_model().SerializeToString(), 0
    for _ in range(60):
        changed = bytearray(data)
        changed[rng.randrange(len(data))] = rng.choice([0, 1, 2, 7, 127, 255, rng.randrange(256)])
        (path := tmp_path / "model.onnx").write_bytes(changed)
        try:
            litert.exported(conv_opt.to_text(conv_opt.load(path), debuginfo=True))
        except conv_opt.CompileError:
            refused += 1
    assert 0 < refused < 60


HUGE = 2**31 - 1
ABSURD = {
    "input": lambda g, x: g.Relu(g.input(X, [HUGE] * 3)),
    "fill": lambda g, x: g.ConstantOfShape([HUGE, HUGE]),
    "large fill": lambda g, x: g.ConstantOfShape([2**16, 2**16]),
    "expand": lambda g, x: g.Expand([1.0, 2.0], [HUGE, HUGE, 2]),
    "tile": lambda g, x: g.Tile([[1.0, 2.0]], [HUGE, 2**20]),
    "range": lambda g, x: g.Range(0, 2**60, 1),
    "pad": lambda g, x: g.Pad(x, [0, 0, 2**29, 2**29] * 2, mode="edge"),
    "resize": lambda g, x: g.Resize(x, None, [1, 1, 1e8, 1e8]),
    "window": lambda g, x: g.MaxPool(x, kernel_shape=[2**29] * 2, pads=[2**28] * 4, outputs=2)[1],
    "rank": lambda g, x: g.Reshape(
        x, g.ConstantOfShape([2**30], value=helper.make_tensor("", 7, [1], [1]))
    ),
    "axes": lambda g, x: g.Unsqueeze(x, list(range(1000))),
    "group": lambda g, x: g.DepthToSpace(x, blocksize=HUGE, mode="CRD"),
}


@pytest.mark.parametrize("kind", ABSURD)
def test_absurd_sizes_are_refused_in_little_memory(tmp_path, kind):
    g = Graph()
    path = saved(g.model(ABSURD[kind](g, g.input(X))), tmp_path)
    done = run("conv-opt", path, "-o", tmp_path / "out.tflite", timeout=30)
    assert_fails(done)
    assert "memory" not in done.stderr.replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("dims", "cause"), [([HUGE] * 2, "absurd"), ([-1], "absurd"), ([HUGE], "fit")]
)
def test_weights_that_declare_more_than_they_hold(dims, cause):
    model = layer()
    model.graph.initializer[0].dims[:] = dims
    assert_refused(model, cause)


def calling(callees, called):
    """Function i calls those that `callees` has at i, and the graph calls `called`."""
    g, functions = Graph(), []
    for index, own in enumerate(callees):
        body, y = Graph(), "x"
        for callee in own:
            y = body.node(f"F{callee}", y, domain="own")
        y = body.Relu(y)
        functions.append(helper.make_function("own", f"F{index}", ["x"], [y], body.nodes, []))
    x = g.input(X)
    return g.model(*(g.node(f"F{i}", x, domain="own") for i in called), functions=functions)


def test_functions_that_expand_without_end():
    assert_refused(calling([[0]], [0]), "nest over")
    assert_refused(calling([[], *([i, i] for i in range(30))], [30]), "nodes")
    assert_refused(calling([[], *([i] for i in range(400))], range(400)), "nest over")
