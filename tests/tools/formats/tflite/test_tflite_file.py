"""conv-export, and what it writes into a .tflite file besides the ops."""

import numpy as np
import pytest
import tflite
from support import litert
from support.branching import branching_network
from support.commands import EXAMPLES, assert_fails, run

import conv_opt


def on_litert(model):
    pytest.importorskip("ai_edge_litert")
    return litert.interpreter_of(model)


def test_the_command(tmp_path):
    target = tmp_path / "unet.tflite"
    done = run("conv-export", EXAMPLES / "unet.mlir", "-o", target)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    lowered = conv_opt.run_passes(conv_opt.parse((EXAMPLES / "unet.mlir").read_text()), "to-tflite")
    arguments = ("conv-export", "-", "--format=tflite", "-o", "-")
    again = run(*arguments, input=conv_opt.to_text(lowered).encode(), text=False)
    assert litert.operators(again.stdout) == litert.operators(target.read_bytes())
    on_litert(model := target.read_bytes())
    data = np.load(EXAMPLES / "unet.npz")
    litert.assert_agree(litert.run(model, data["arg0"]), [data["out0"]])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "expected -o"),
        (["-o", "model.bin"], "cannot tell the format"),
        (["-o", "model", "--format=tflit"], "did you mean"),
    ],
)
def test_wrong_flags(words, message, tmp_path):
    assert_fails(run("conv-export", EXAMPLES / "unet.mlir", *words, cwd=tmp_path), message)
    assert not list(tmp_path.iterdir())


NO_BUILTIN = """func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = "tf.Cholesky"(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = "tf.Cholesky"(%0) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = "tf.Lgamma"(%1) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = "tf.Relu"(%2) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %3 : tensor<2x2xf32>
}"""


def test_ops_with_no_builtin_form_are_listed(tmp_path):
    (target := tmp_path / "old.tflite").write_text("old")
    done = run("conv-export", "-", "-o", target, input=NO_BUILTIN)
    assert_fails(done, ":2:8: error: 'tf.Cholesky'", "(2 ops)", "'tf.Lgamma'", "--flex")
    assert target.read_text() == "old"


def test_a_model_over_2_gb():
    type = "tensor<30000x20000xf32>"
    text = f"""func.func @main(%x: {type}) -> {type} {{
      %w = "tf.Const"() {{value = dense<2.0> : {type}}} : () -> {type}
      %y = "tf.Pow"(%w, %x) : ({type}, {type}) -> {type}
      return %y : {type}
    }}"""
    with pytest.raises(conv_opt.CompileError, match="takes 2.24 GB, but a .tflite file holds 2 GB"):
        litert.exported(text)


def test_names_and_order():
    """Also of results that are an argument, a constant, or another result."""
    text = """!t = tensor<?xf32>
    func.func @net(%z: !t, %a: !t) -> (!t, !t, !t, tensor<i32>)
        attributes {tf.entry_function = {inputs = "z,a", outputs = "y,y,a,n"}} {
      %y = "tf.Sub"(%z, %a) : (!t, !t) -> !t
      %n = "tf.Const"() {value = dense<7> : tensor<i32>} : () -> tensor<i32>
      return %y, %y, %a, %n : !t, !t, !t, tensor<i32>
    }"""
    interpreter = on_litert(litert.exported(text))
    assert [each["name"] for each in interpreter.get_input_details()] == ["z", "a"]
    assert [each["name"] for each in interpreter.get_output_details()] == ["y", "y_1", "a_1", "n"]
    z, a = np.array([[5, 7], [1, 2]], np.float32)
    results = interpreter.get_signature_runner("serving_default")(a=a, z=z)
    listed = {name: result.tolist() for name, result in results.items()}
    assert listed == {"y": [4, 5], "y_1": [4, 5], "a_1": [1, 2], "n": 7}


def test_each_public_function_is_a_signature_and_weights_are_shared():
    def function(name, op):
        return f"""func.func @{name}(%x: !t) -> !t {{
          %w = "tf.Const"() {{value = dense<[2.0, 3.0]> : !t}} : () -> !t
          %y = "tf.{op}"(%x, %w) : (!t, !t) -> !t
          return %y : !t
        }}"""

    model = litert.exported(f"!t = tensor<2xf32>\n{function('f', 'Mul')}{function('main', 'Sub')}")
    assert litert.operators(model) == [("SUB", 1)]
    assert tflite.Model.GetRootAs(model).BuffersLength() == 3  # With the empty one and the version
    interpreter = on_litert(model)
    assert set(interpreter.get_signature_list()) == {"serving_default", "f"}
    assert interpreter.get_signature_runner("f")(arg0=np.ones(2, "f"))["out0"].tolist() == [2, 3]


def convolution(filter, op="Conv2D", image="1x9x9x4", dilation=1):
    x, w = f"tensor<{image}xf32>", f"tensor<{filter}xf32>"
    return f"""func.func @main(%x: {x}) -> tensor<*xf32> {{
      %w = "tf.Const"() {{value = dense<1.0> : {w}}} : () -> {w}
      %y = "tf.{op}"(%x, %w) {{padding = "VALID", strides = [1, 1, 1, 1],
        dilations = [1, {dilation}, 1, 1]}} : ({x}, {w}) -> tensor<*xf32>
      return %y : tensor<*xf32>
    }}"""


@pytest.mark.parametrize(
    ("text", "operator"),
    [
        (convolution("3x3x4x2"), ("CONV_2D", 1)),
        (convolution("3x3x2x2"), ("CONV_2D", 6)),
        (convolution("3x3x4x1", "DepthwiseConv2dNative"), ("DEPTHWISE_CONV_2D", 1)),
        (convolution("3x3x4x1", "DepthwiseConv2dNative", dilation=2), ("DEPTHWISE_CONV_2D", 2)),
    ],
    ids=["plain", "grouped", "depthwise", "dilated"],
)
def test_versions(text, operator):
    assert litert.operators(litert.exported(text)) == [operator]


@pytest.mark.parametrize(("filter", "release"), [("3x3x4x2", b"1.14.0"), ("3x3x2x2", b"2.9.0")])
def test_the_oldest_runtime(filter, release):
    entries = litert.metadata(litert.exported(convolution(filter)))
    assert entries == {"min_runtime_version": release.ljust(16, b"\0")}


def tensor_names(model):
    root = tflite.Model.GetRootAs(model)
    graphs = map(root.Subgraphs, range(root.SubgraphsLength()))
    return [g.Tensors(i).Name().decode() for g in graphs for i in range(g.TensorsLength())]


def test_tensors_are_named_after_their_layers():
    text = """!t = tensor<2xf32>
    func.func @main(%x: !t) -> !t {
      %w = "tf.Const"() {value = dense<[2.0, 3.0]> : !t} : () -> !t
      %0 = "tf.Mul"(%x, %w) : (!t, !t) -> !t loc("gate")
      %1 = "tf.Sin"(%0) : (!t) -> !t loc("gate")
      %2 = "tf.Cos"(%1) : (!t) -> !t loc("out0")
      %3 = "tf.Exp"(%2) : (!t) -> !t
      %4 = "tf.Cos"(%3) : (!t) -> !t
      return %4 : !t
    }"""
    wanted = ["arg0", "gate/rhs", "gate", "gate_1", "out0_1", "exp_3", "out0"]
    assert tensor_names(litert.exported(text)) == wanted


@pytest.mark.parametrize("seed", range(3))
def test_no_two_tensors_have_one_name(seed):
    names = tensor_names(litert.exported(branching_network(seed, variables=False)))
    assert all(names) and len(set(names)) == len(names)


def test_dynamic_sizes_start_as_sizes_that_work():
    model = litert.exported(convolution("3x3x4x2", image="?x?x?x4"))
    [detail] = on_litert(model).get_input_details()
    assert detail["shape"].tolist() == [1, 4, 4, 4]
    assert detail["shape_signature"].tolist() == [-1, -1, -1, 4]
    [result] = litert.run(model, np.ones((2, 5, 6, 4), np.float32))
    np.testing.assert_array_equal(result, np.full((2, 3, 4, 2), 36))


def test_weights_are_aligned():
    model = litert.exported((EXAMPLES / "dcgan.mlir").read_text())
    root, start = tflite.Model.GetRootAs(model), np.frombuffer(model, np.uint8).ctypes.data
    buffers = (root.Buffers(index).DataAsNumpy() for index in range(1, root.BuffersLength()))
    assert {(data.ctypes.data - start) % 16 for data in buffers} == {0}
