"""IREE compiles and runs what --to-stablehlo and --to-iree print."""

import numpy as np
import pytest
from support.commands import EXAMPLES
from support.iree_functions import assert_same_functions, math_functions, transform
from support.iree_gaps import GAPS, POOLED_ONES, SHIFTING_LOOP, TWO_PADS, sliced_and_read
from support.iree_layers import layer

import conv_opt
from conv_opt.ir.symbols import functions_of, is_public

compiler = pytest.importorskip("iree.compiler")
runtime = pytest.importorskip("iree.runtime")


def results_on_iree(text, pipeline, *inputs):
    module = conv_opt.run_passes(conv_opt.parse(text), pipeline)
    (entry,) = (name for name, function in functions_of(module).items() if is_public(function))
    program = compiler.compile_str(
        conv_opt.to_text(module),
        input_type="stablehlo",
        target_backends=["llvm-cpu"],
        extra_args=["--iree-llvmcpu-target-cpu=generic"],
    )
    results = runtime.load_vm_flatbuffer(program, driver="local-task")[entry](*inputs)
    return [x.to_host().copy() for x in (results if isinstance(results, tuple) else [results])]


def run_on_iree(text, pipeline, *inputs):
    (result,) = results_on_iree(text, pipeline, *inputs)
    return result


@pytest.mark.parametrize(
    "pipeline", ["to-stablehlo", "lift-convs,to-nchw,to-stablehlo{composites=true}"]
)
def test_the_example_network_gives_the_result_of_keras(pipeline):
    with np.load(EXAMPLES / "unet.npz") as arrays:
        image, expected = arrays["arg0"], arrays["out0"]
    result = run_on_iree((EXAMPLES / "unet.mlir").read_text(), pipeline, image)
    np.testing.assert_allclose(result, expected, atol=1e-4 * np.abs(expected).max())


def test_the_forms_chosen_for_a_dynamic_batch():
    """Padded NCHW pooling, its overlapping gradient, and axes of size 1."""
    text = """!image = tensor<?x2x5x6xf32>
    !pooled = tensor<?x2x3x3xf32>
    func.func @main(%x: !image) -> tensor<?x2xf32> {
      %axes = "tf.Const"() {value = dense<[2, 3]> : tensor<2xi32>} : () -> tensor<2xi32>
      %0 = "tf.MaxPool"(%x) {WINDOW} : (!image) -> !pooled
      %1 = "tf.MaxPoolGrad"(%x, %0, %0) {WINDOW} : (!image, !pooled, !pooled) -> !image
      %2 = "tf.Max"(%1, %axes) {keep_dims = true} : (!image, tensor<2xi32>) -> tensor<?x2x1x1xf32>
      %3 = "tf.Squeeze"(%2) {squeeze_dims = [2, 3]} : (tensor<?x2x1x1xf32>) -> tensor<?x2xf32>
      return %3 : tensor<?x2xf32>
    }""".replace(
        "WINDOW",
        'data_format = "NCHW", ksize = [1, 1, 3, 2], padding = "SAME", strides = [1, 1, 2, 2]',
    )
    image = np.random.default_rng(0).normal(size=(3, 2, 5, 6)).astype(np.float32)
    (expected,) = conv_opt.evaluate(conv_opt.parse(text), image)
    np.testing.assert_allclose(run_on_iree(text, "to-stablehlo", image), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("shape", "taps", "outputs", "settings"),
    [
        pytest.param((None, 15, 14, 64), (3, 3), 96, {}, id="winograd"),
        pytest.param((1, 5, 5, 4), (3, 3), 4, {"groups": 4, "element": "f16"}, id="half"),
        pytest.param((1, 5, 5, 4), (3, 3), 4, {"groups": 4, "element": "ui8"}, id="bytes"),
        pytest.param((1, 9, 9, 4), (9, 9), 4, {"groups": 4, "element": "i8"}, id="many taps"),
        pytest.param((1, 2, 2, 64), (3, 3), 260, {"element": "i8"}, id="panels"),
        pytest.param((1, 3, 4, 64), (3, 3), 260, {}, id="transposed"),
        pytest.param((1, 3, 16, 1024), (3, 3), 16, {}, id="many channels"),
        pytest.param((None, 6, 7, 8), (3, 2), 5, {"element": "ui8"}, id="unsigned"),
        pytest.param((None, 5, 4, 3), (2, 2), 6, {"groups": 3}, id="depthwise"),
        pytest.param((1, 8, 8, 16), (3, 3), 16, {"groups": 16, "element": "i8"}, id="widening"),
        pytest.param((1, 6, 3, 3), (2, 3), 2, {"strides": (3, 3)}, id="one column"),
        pytest.param((None, 4, 4, 3), (1, 1), 2, {"pads": [[1, -1], [0, 0]]}, id="crop"),
    ],
)
def test_a_form_of_to_iree(shape, taps, outputs, settings):
    text, image = layer(shape, taps, outputs, **settings)
    (expected,) = conv_opt.evaluate(conv_opt.parse(text), image)
    limit = 1e-5 * np.abs(expected).max() if expected.dtype.kind == "f" else 0
    result = run_on_iree(text, "to-iree{winograd=true}", image)
    np.testing.assert_allclose(result, expected, rtol=0, atol=limit)


def test_math_functions_on_extreme_arguments():
    text, arguments = math_functions()
    expected = conv_opt.evaluate(conv_opt.parse(text), *arguments)
    assert_same_functions(results_on_iree(text, "to-iree", *arguments), expected)


@pytest.mark.parametrize(("kind", "lengths"), [("RFFT", [40]), ("IRFFT", [3, 4])])
def test_a_transform_that_iree_lacks(kind, lengths):
    text, signal = transform(kind, lengths)
    (expected,) = conv_opt.evaluate(conv_opt.parse(text), signal)
    np.testing.assert_allclose(run_on_iree(text, "to-iree", signal), expected, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in GAPS if name != "pooling gradient"])
def test_what_to_iree_puts_in_place_of_an_op(name):
    text, shapes, _ = GAPS[name]
    rng = np.random.default_rng(0)
    inputs = [np.asarray(rng.integers(0, 4, shape), np.float32) for shape in shapes]
    (expected,) = conv_opt.evaluate(conv_opt.parse(text), *inputs)
    np.testing.assert_allclose(run_on_iree(text, "to-iree", *inputs), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        pytest.param(TWO_PADS, (1, 6, 5, 4), id="pads"),
        pytest.param(POOLED_ONES, (2, 4, 7, 4), id="ones"),
        pytest.param(SHIFTING_LOOP, (2, 4), id="loop"),
        pytest.param(sliced_and_read("?", slice(2, 3), "gather"), (2, 6, 5, 8), id="one channel"),
        pytest.param(sliced_and_read(2, slice(1, 8, 2), "reverse"), (2, 6, 5, 8), id="stride"),
    ],
)
def test_what_needs_a_barrier(text, shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    (expected,) = conv_opt.evaluate(conv_opt.parse(text), x)
    np.testing.assert_allclose(run_on_iree(text, "to-iree", x), expected, atol=1e-5)


@pytest.mark.parametrize("job", ["to-stablehlo", "to-iree"])
def test_a_quantized_network_with_a_depthwise_layer(job):
    samples = EXAMPLES / "shapes_samples.npz"
    steps = f"tf-shape-inference{{input-arg-shapes=1,24,24,1}},quantize{{calibration={samples}}}"
    module = conv_opt.run_passes(conv_opt.parse((EXAMPLES / "shapes.mlir").read_text()), steps)
    image = np.load(samples)["arg0"][:1]
    (expected,) = conv_opt.evaluate(module, image)
    result = run_on_iree(conv_opt.to_text(module), job, image)
    np.testing.assert_allclose(result, expected, atol=0.03 * np.abs(expected).max())
