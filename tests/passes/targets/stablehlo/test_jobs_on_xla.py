"""No job turns a module that XLA runs into one that it doesn't, or that cannot be serialized."""

import re

import numpy as np
import pytest
from support.commands import EXAMPLES
from support.functions import rewritten
from support.lowering import assert_close, lowered
from support.networks import dynamic_network
from support.sized_functions import DENSE, ZERO, function, resize_area

import conv_opt

tf = pytest.importorskip("tensorflow")
from support.on_xla import portable_artifact, run_on_xla  # noqa: E402

TF_JOBS = [
    "lift-convs",
    "to-nchw",
    "to-nhwc",
    "backprop-to-conv{target=tf}",
    "lift-convs,to-nchw,backprop-to-conv{target=tf}",
]


def assert_xla_agrees(text, outputs, *inputs):
    expected = conv_opt.evaluate(conv_opt.parse(text), *inputs)
    for output in dict.fromkeys(outputs):
        for got, want in zip(run_on_xla(output, inputs), expected, strict=True):
            assert got.shape == want.shape, output
            tolerance = 1e-3 * np.abs(want).max() + 1e-5
            np.testing.assert_allclose(got, want, atol=tolerance, err_msg=output)


@pytest.mark.parametrize("seed", range(8))
def test_networks_with_dynamic_batch_height_and_width(seed):
    text, image = dynamic_network(seed)
    in_tf = [text, *(rewritten(text, job) for job in TF_JOBS)]
    in_hlo = [lowered(each) for each in (*in_tf, rewritten(text, "backprop-to-conv"))]
    assert_xla_agrees(text, [*in_tf, *in_hlo], image)
    assert all(map(portable_artifact, in_hlo))


@pytest.mark.parametrize("seed", range(4))
def test_gradients_of_dynamic_networks(seed):
    text, image = dynamic_network(seed)
    # XLA only fixes the shapes of @main, and refuses any other dynamic function.
    both = rewritten(text, "gradients").replace("@main(", "private @forward(")
    backward = rewritten(both.replace("@main_grad(", "@main("), "symbol-dce")
    results = conv_opt.evaluate(conv_opt.parse(text), image)
    (gradient,) = run_on_xla(lowered(backward), [image, *results])
    assert gradient.shape == image.shape


def exported(layer):
    graph = tf.function(layer).get_concrete_function(tf.TensorSpec((None, None, None, 4)))
    text = tf.mlir.experimental.convert_function(graph)
    return re.sub(r"func\.func @[^(]+\(", "func.func @main(", text, count=1)


@pytest.mark.parametrize("job", ["to-nchw", "lift-convs,to-nchw"])
def test_an_atrous_convolution_after_a_plain_one(job):
    filter = np.random.default_rng(0).normal(size=(3, 3, 4, 4)).astype("f")
    text = exported(
        lambda x: tf.nn.atrous_conv2d(tf.nn.conv2d(x, filter, 1, "SAME"), filter, 2, "SAME")
    )
    image = np.random.default_rng(1).normal(size=(2, 5, 7, 4)).astype("f")
    assert_xla_agrees(text, [lowered(text, f"{job},to-stablehlo")], image)


@pytest.mark.parametrize("shape", [(1, 6, 6, 1), (2, 5, 8, 1)])
def test_phases_of_a_dynamic_image(shape):
    image, filter = "?x?x?x1xf32", (1.0, "3x3x1x1xf32")
    window = 'padding = "SAME", strides = [1, 2, 2, 1]'
    text = function(
        [image],
        ("Shape", ["%a0"], "4xi32"),
        ("Conv2D", ["%a0", filter], image, window),
        ("Conv2DBackpropInput", ["%0", filter, "%1"], image, window),
    )
    output = lowered(text, "backprop-to-conv{target=tf},to-stablehlo")
    assert_xla_agrees(text, [output], np.random.default_rng(0).normal(size=shape).astype("f"))


def test_a_lifted_dense_layer():
    inputs = [np.random.default_rng(0).normal(size=s).astype("f") for s in [(4, 3), (3, 3), 3]]
    assert_xla_agrees(DENSE, [lowered(DENSE, "lift-convs,to-stablehlo")], *inputs)


SQUARE = ("Pack", ["%0", (5, "2xi32")], "2x2xi32")
FLAT = (-1, "1xi32")


@pytest.mark.parametrize(
    "ops",
    [
        [("PadV2", ["%0", ([[1, 0]], "1x2xi32"), (4, "i32")], "3xi32")],
        [("ReverseV2", ["%0", (0, "1xi32")], "2xi32")],
        [("Neg", ["%0"], "2xi32"), ("Abs", ["%1"], "2xi32")],
        [("Tile", ["%0", (2, "1xi32")], "4xi32")],
        [("Prod", ["%0", ZERO], "1xi32", "keep_dims = true")],
        [SQUARE, ("Sum", ["%1", (1, "i32")], "2xi32")],
        [SQUARE, ("Min", ["%1", ZERO], "2xi32")],
        [
            SQUARE,
            ("Transpose", ["%1", ([1, 0], "2xi32")], "2x2xi32"),
            ("Reshape", ["%2", FLAT], "4xi32"),
        ],
        [SQUARE, ("GatherV2", ["%1", (1, "i32"), (1, "i32")], "2xi32")],
        [
            SQUARE,
            ("Slice", ["%1", ([0, 1], "2xi32"), ([2, 1], "2xi32")], "2x1xi32"),
            ("Reshape", ["%2", FLAT], "2xi32"),
        ],
        [
            ("Tile", ["%0", (2, "1xi32")], "4xi32"),
            ("StridedSlice", ["%1", (0, "1xi32"), (4, "1xi32"), (3, "1xi32")], "2xi32"),
        ],
    ],
)
def test_sizes_that_are_rearranged_or_reduced(ops):
    fill = ("Fill", [f"%{len(ops)}", (1.0, "f32")], "*xf32")
    text = function(["?x?xf32"], ("Shape", ["%a0"], "2xi32"), *ops, fill)
    assert_xla_agrees(text, [lowered(text)], np.zeros((2, 3), np.float32))


@pytest.mark.parametrize("type", ["i32", "i64"])
@pytest.mark.parametrize("delta", [2, -2])
def test_a_range_between_computed_sizes(type, delta):
    ends = ["%1", "%0"] if delta > 0 else ["%0", "%1"]
    text = function(
        ["?xf32"],
        ("Size", ["%a0"], type),
        ("Neg", ["%0"], type),
        ("Range", [*ends, (delta, type)], f"?x{type}"),
    )
    (got,) = run_on_xla(lowered(text), [np.zeros(3, np.float32)])
    assert got.tolist() == ([-3, -1, 1] if delta > 0 else [3, 1, -1])


def test_indices_that_are_narrower_than_their_axis():
    text = function(["70000xf32", "2xi16"], ("GatherV2", ["%a0", "%a1", ZERO], "2xf32"))
    inputs = [np.arange(70000, dtype=np.float32), np.array([5, 30000], np.int16)]
    assert_close(run_on_xla(lowered(text), inputs), [np.array([5, 30000], np.float32)])


def test_shrinking_by_a_large_factor_as_tensorflow_does():
    x = np.random.default_rng(0).random((1, 1000, 4, 1), np.float32)
    expected = tf.raw_ops.ResizeArea(images=x, size=[7, 4]).numpy()
    assert_close(run_on_xla(lowered(resize_area(1000, 7)), [x]), [expected])


@pytest.mark.parametrize("options", ["", "{composites=true}"])
def test_a_lifted_network_is_a_portable_artifact(options):
    text = (EXAMPLES / "unet.mlir").read_text()
    assert portable_artifact(lowered(text, f"lift-convs,to-stablehlo{options}"))


PORTABLE = ["1", "true", '"s"', "1.0 : f32", "[1]", "{a = 1}", "@f", "f32", "array<i64: 1>"]
PORTABLE += ["dense<1> : tensor<2xi32>", "tensor<2xf32>", "#stablehlo<precision DEFAULT>"]
OTHERS = ["unit", "[unit]", "{a}", "@f::@g", "array<i32: 1>", "1 : i7", "#mhlo.thing", '"s" : i32']
OTHERS += ["affine_map<(d0) -> (d0)>", "#tf_type.shape<2>", "dense<1> : vector<2xi32>"]


@pytest.mark.parametrize("options", ["", "{composites=true}"])
@pytest.mark.parametrize("value", PORTABLE + OTHERS)
def test_only_attributes_that_stop_serialization_are_dropped(value, options):
    text = """!t = tensor<2xf32>
    func.func @main(%x: !t {NOTE}) -> (!t {NOTE}) attributes {NOTE} {
      %0 = "tf.PartitionedCall"(%x) {f = @f, NOTE} : (!t) -> !t
      %1 = stablehlo.abs %0 {NOTE} : !t
      return %1 : !t
    }
    func.func private @f(%x: !t) -> !t attributes {tf_quant.composite_function} {
      return %x : !t
    }""".replace("NOTE", f"my.note = {value}")
    output = lowered(text, f"to-stablehlo{options}")
    assert portable_artifact(output)
    assert output.count("my.note") == (5 if value in PORTABLE else 0)
