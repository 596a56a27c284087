"""The files that we write, on ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import onnx_files
from support.commands import EXAMPLES
from support.functions import Function
from support.litert import assert_agree
from support.op_cases import cases

import conv_opt
from conv_opt.dialects import tf
from conv_opt.tools import opt
from conv_opt.tools.formats.onnx import writer

pytest.importorskip("onnxruntime")


def unet():
    return conv_opt.load(EXAMPLES / "unet.mlir"), np.load(EXAMPLES / "unet.npz")["arg0"]


def assert_right(module, *arrays):
    model = onnx_files.exported(module)
    assert_agree(onnx_files.load(model)(*arrays), expected := conv_opt.evaluate(module, *arrays))
    assert_agree(conv_opt.evaluate(conv_opt.load(onnx.load_from_string(model)), *arrays), expected)
    return model


def test_only_the_signature_takes_transposes():
    module, image = unet()
    before = conv_opt.to_text(module)
    kinds = onnx_files.kinds(assert_right(module, image))
    assert kinds["Transpose"] == 2 and kinds["ConvTranspose"] and not kinds["Mul"]
    assert conv_opt.to_text(module) == before
    switched = conv_opt.run_passes(module, "to-nchw{signature=true}")
    assert not onnx_files.kinds(onnx_files.exported(switched))["Transpose"]


def test_names_and_their_order_are_kept():
    def declared(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 3])

    nodes = [
        helper.make_node("Sub", ["z", "a"], ["Relu"], "gap"),
        helper.make_node("Relu", ["Relu"], ["b"]),
    ]
    graph = helper.make_graph(nodes, "g", [*map(declared, "za")], [declared("b"), declared("Relu")])
    module = conv_opt.load(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]))
    written = onnx.load_from_string(assert_right(module, *np.float32([[[1, 2, 3]], [[3, 2, 1]]])))
    assert (written.graph.input, written.graph.output) == (graph.input, graph.output)
    assert written.graph.node[0].name == "gap"


def test_a_size_keeps_its_name_beside_static_and_unnamed_ones():
    def declared(name, *sizes):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes)

    x, relu = declared("x", None, 3, "width"), helper.make_node("Relu", ["x"], ["y"])
    graph = helper.make_graph([relu], "g", [x], [declared("y", None, "channels", "width")])
    written = onnx.load_from_string(onnx_files.exported(conv_opt.load(helper.make_model(graph))))
    assert [*written.graph.input, *written.graph.output] == [x, declared("y", None, 3, "width")]


def test_a_result_may_be_an_argument_a_constant_or_another_result():
    text = """!t = tensor<2xf32>
    func.func @main(%x: !t) -> (!t, !t, !t, !t) {
      %y = "tf.Tanh"(%x) : (!t) -> !t
      %c = arith.constant dense<[1.0, 2.0]> : !t
      return %x, %y, %y, %c : !t, !t, !t, !t
    }"""
    assert_right(conv_opt.parse(text), np.float32([3, 4]))


def test_a_logarithm_sees_a_small_sigmoid():
    f = Function()
    module = conv_opt.parse(f.text(f(tf.LogOp, f(tf.SigmoidOp, f.argument(3)))))
    assert_right(module, np.float32([-60, -17, 3]))


@pytest.mark.parametrize(
    "gated",
    [
        lambda f, x: f(tf.SoftplusGradOp, x, x),
        lambda f, x: f(tf.RealDivOp, x, f(tf.AddV2Op, f(tf.ExpOp, f(tf.NegOp, x)), f.numbers(1))),
    ],
)
def test_an_exact_formula_does_not_become_a_coarse_gate(gated):
    f, x = Function(), np.float32([-60, -17, 3])
    [found] = onnx_files.load(onnx_files.exported(f.text(gated(f, f.argument(3)))))(x)
    np.testing.assert_allclose(found, x / (1 + np.exp(-x)), rtol=1e-5)


def test_zeros_before_a_pool_count_among_negative_numbers():
    f = Function()
    padded = f(tf.PadOp, f.argument(1, 3, 3, 2), f.ints([0, 0, 1, 1, 1, 1, 0, 0], shape=(4, 2)))
    y = f(tf.MaxPoolOp, padded, ksize=(1, 2, 2, 1), strides=(1, 1, 1, 1), padding="VALID")
    assert_right(conv_opt.parse(f.text(y)), np.full((1, 3, 3, 2), -1, np.float32))


def test_a_spectrum_of_any_length():
    f = Function()
    text = """func.func @main(%x: tensor<2x12xf32>) -> tensor<2x6xf32> {
      %n = arith.constant dense<10> : tensor<1xi32>
      %0 = "tf.RFFT"(%x, %n) : (tensor<2x12xf32>, tensor<1xi32>) -> tensor<2x6xcomplex<f32>>
      %1 = "tf.ComplexAbs"(%0) : (tensor<2x6xcomplex<f32>>) -> tensor<2x6xf32>
      return %1 : tensor<2x6xf32>
    }"""
    assert_right(conv_opt.parse(text), f.rng.normal(size=(2, 12)).astype(np.float32))


def test_a_later_opset():
    model = onnx.load_from_string(onnx_files.exported(unet()[0], opset=21))
    assert [entry.version for entry in model.opset_import] == [21]
    for opset, cause in ((13, "oldest"), (999, "unknown")):
        with pytest.raises(conv_opt.CompileError, match=cause):
            onnx_files.exported(unet()[0], opset=opset)


def test_large_weights_go_to_a_file_beside_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_BYTES", 1000)
    module, image = unet()
    conv_opt.save(module, path := tmp_path / "model.onnx")
    assert {file.name for file in tmp_path.iterdir()} == {"model.onnx", "model.onnx.data"}
    onnx.checker.check_model(path, full_check=True)
    assert_agree(onnx_files.load(path)(image), expected := conv_opt.evaluate(module, image))
    assert_agree(conv_opt.evaluate(conv_opt.load(path), image), expected)


def test_several_functions_are_refused_and_nothing_is_written(tmp_path):
    function = "func.func @{}(%x: tensor<f32>) -> tensor<f32> {{ return %x : tensor<f32> }}"
    module = conv_opt.parse(function.format("first") + function.format("second"))
    with pytest.raises(conv_opt.CompileError, match="'first', 'second'"):
        conv_opt.save(module, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("io", ["float", "int8"])
def test_a_quantized_model_runs_in_integer_kernels_that_cannot_saturate(io, tmp_path):
    import onnxruntime

    samples = EXAMPLES / "shapes_samples.npz"
    job = conv_opt.get_pass("quantize")(calibration=str(samples), effort="fast", io=io)
    module = conv_opt.run_passes(conv_opt.load(EXAMPLES / "shapes.mlir"), [job])
    model = onnx.load_from_string(data := onnx_files.exported(module))
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 4
    onnxruntime.InferenceSession(data, options)
    fused = onnx_files.kinds((tmp_path / "fused.onnx").read_bytes())
    assert fused["QLinearConv"] == onnx_files.kinds(data)["Conv"] > 0

    sources = {node.output[0]: node.input[0] for node in model.graph.node}
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for layer in (node for node in model.graph.node if node.op_type in ("Conv", "Gemm")):
        weights = stored[sources[layer.input[1]]]
        assert weights.dtype == np.uint8 or weights.shape[1] == 1

    image = np.load(samples)["arg0"][:1]
    image = image if io == "float" else (image * 100).astype(np.int8)
    [got], [wanted] = onnx_files.load(data)(image), conv_opt.evaluate(module, image)
    step = 1 if io == "int8" else np.abs(wanted).max() / 100
    np.testing.assert_allclose(np.float32(got), np.float32(wanted), atol=3 * step)


def test_doubling_an_image_of_any_size_is_one_node():
    image = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2, "height", "width"])
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 2, None, None])
    scales = numpy_helper.from_array(np.float32([1, 1, 2, 4]), "scales")
    modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    node = helper.make_node("Resize", ["x", "", "scales"], ["y"], **modes)
    module = conv_opt.load(
        helper.make_model(helper.make_graph([node], "g", [image], [result], [scales]))
    )
    model = assert_right(module, np.arange(30, dtype=np.float32).reshape(1, 2, 3, 5))
    assert onnx_files.kinds(model) == {"Resize": 1}


@pytest.mark.parametrize(("option", "dtype"), [("", np.int8), ("weight-bits=8", np.uint8)])
def test_weights_for_onnx_have_seven_bits_and_a_sign(option, dtype, tmp_path):
    job = f"--quantize=calibration={EXAMPLES / 'shapes_samples.npz'} {option}"
    assert (
        opt.run([str(EXAMPLES / "shapes.mlir"), job, "-o", str(path := tmp_path / "a.onnx")]) == 0
    )
    stored = map(numpy_helper.to_array, onnx.load(path).graph.initializer)
    dense = [each for each in stored if each.ndim == 4 and each.shape[1] > 1]
    assert {each.dtype.type for each in dense} == {dtype}
    assert dtype is np.uint8 or max(np.abs(each).max() for each in dense) == 63


@pytest.mark.parametrize("op", ["RightShift", "UnsortedSegmentSum", "UnsortedSegmentMax"])
def test_rare_nodes_read_back(op):
    for case in cases(op, 3, ["i32"]):
        assert_right(case.module(), *map(np.asarray, case.inputs))


def test_a_spectrum_that_comes_from_litert(tmp_path):
    text = """func.func @main(%x: tensor<?x8xf32>) -> tensor<?x5xf32> {
      %n = arith.constant dense<8> : tensor<1xi32>
      %0 = "tf.RFFT"(%x, %n) : (tensor<?x8xf32>, tensor<1xi32>) -> tensor<?x5xcomplex<f32>>
      %1 = "tf.ComplexAbs"(%0) : (tensor<?x5xcomplex<f32>>) -> tensor<?x5xf32>
      return %1 : tensor<?x5xf32>
    }"""
    conv_opt.save(conv_opt.parse(text), path := tmp_path / "model.tflite")
    assert_right(conv_opt.load(path), np.sin(np.arange(16, dtype=np.float32)).reshape(2, 8))
