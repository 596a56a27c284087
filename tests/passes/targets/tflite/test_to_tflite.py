"""--to-tflite, judged by LiteRT's default interpreter and by our own."""

import numpy as np
import pytest
from support import litert
from support.branching import branching_network
from support.commands import EXAMPLES
from support.convolution_cases import FORWARD, INPUT, random_case
from support.functions import Function
from support.networks import dynamic_network, network
from support.op_cases import LONG
from support.tflite_layers import ALL
from xdsl.dialects.builtin import i32

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.tensors import dtype_of, shape_of

pytest.importorskip("ai_edge_litert")

SEEDS = range(300 if LONG else 5)


def check(text, *arrays):
    """Returns the names of the file's operators."""
    expected = conv_opt.evaluate(conv_opt.parse(text), *arrays)
    lowered = conv_opt.run_passes(conv_opt.parse(text), "to-tflite")
    lowered = conv_opt.parse(conv_opt.to_text(lowered))
    litert.assert_agree(conv_opt.evaluate(lowered, *arrays), expected, context=text)
    model = litert.exported(lowered)
    if all(result.size for result in expected):  # LiteRT's Python API cannot fetch the others.
        litert.assert_agree(litert.run(model, *arrays), expected, context=text)
    return [name for name, _ in litert.operators(model)]


def inputs_for(text, seed=0):
    rng, arguments = np.random.default_rng(seed), entry_function(conv_opt.parse(text)).args
    shapes = ([3 if n is None else n for n in shape_of(x)] for x in arguments)
    pairs = zip(shapes, arguments, strict=True)
    return [np.asarray(3 * rng.normal(size=shape)).astype(dtype_of(x)) for shape, x in pairs]


@pytest.mark.parametrize("role", [FORWARD, INPUT])
def test_every_kind_of_convolution(role):
    for seed in range(3 * len(SEEDS)):
        case = random_case(seed, role, dynamic=("",))
        if case.form != "unknown":
            check(case.text(), *case.arguments)


def test_networks():
    for seed in SEEDS:
        text = network(seed, dynamic_batch=seed % 2)
        check(text, *inputs_for(text, seed))


def test_networks_of_any_size():
    for seed in SEEDS:
        check(*dynamic_network(seed))


def test_branches_and_loops():
    kinds = set()
    for seed in SEEDS:
        text = branching_network(seed, variables=False)
        kinds.update(check(text, *inputs_for(text, seed)))
    assert {"IF", "WHILE"} <= kinds


@pytest.mark.parametrize("before", ["", "lift-convs", "to-nchw", "to-stablehlo", ALL])
@pytest.mark.parametrize("name", ["unet", "dcgan"])
def test_examples_give_tensorflows_results(name, before):
    data = np.load(EXAMPLES / f"{name}.npz")
    model = litert.exported((EXAMPLES / f"{name}.mlir").read_text(), f"{before},to-tflite")
    litert.assert_agree(litert.run(model, data["arg0"]), [data["out0"]])
    # The -tfl-* passes part a dense layer from its batch norm.
    unfused = {"RELU", "TRANSPOSE"} | (set() if before == ALL else {"ADD", "MUL"})
    assert not unfused & {operator for operator, _ in litert.operators(model)}


def test_suppression_keeps_tensorflows_ties_and_threshold():
    """The boxes overlap by exactly a half, and the scores are equal."""
    text = """func.func @main(%boxes: tensor<9x4xf32>, %scores: tensor<9xf32>) -> tensor<?xi32> {
      %limit = "tf.Const"() {value = dense<7> : tensor<i32>} : () -> tensor<i32>
      %half = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
      %y = "tf.NonMaxSuppressionV3"(%boxes, %scores, %limit, %half, %half)
        : (tensor<9x4xf32>, tensor<9xf32>, tensor<i32>, tensor<f32>, tensor<f32>) -> tensor<?xi32>
      return %y : tensor<?xi32>
    }"""
    boxes = np.array([[0, x, 1, x + 3] for x in range(9)], np.float32)
    check(text, boxes, np.ones(9, np.float32))


def test_a_pooling_gradient_from_stablehlo():
    """With overlapping windows and equal maxima."""
    text = """!image = tensor<1x2x5x6xf32>
    func.func @main(%x: !image, %g: tensor<1x2x2x3xf32>) -> !image {
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %y = "stablehlo.select_and_scatter"(%x, %g, %zero) <{
        window_dimensions = array<i64: 1, 1, 3, 2>, window_strides = array<i64: 1, 1, 2, 2>}> ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %0 = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %0 : tensor<i1>
      }, {
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %0 = stablehlo.add %a, %b : tensor<f32>
        stablehlo.return %0 : tensor<f32>
      }) : (tensor<1x2x5x6xf32>, tensor<1x2x2x3xf32>, tensor<f32>) -> tensor<1x2x5x6xf32>
      return %y : tensor<1x2x5x6xf32>
    }"""
    image, gradient = inputs_for(text)
    check(text, np.sign(image), gradient)
    with pytest.raises(conv_opt.CompileError, match="select_and_scatter"):
        litert.exported(text.replace("GE", "GT"))


@pytest.mark.parametrize(("padding", "counts"), [("SAME", (5, 3)), ("VALID", (3, 2))])
def test_a_nan_does_not_reach_the_holes_of_a_dilated_filter(padding, counts):
    f = Function()
    gradient, image = f.argument(1, None, None, 2), f.argument(1, None, None, 3)
    operands = f(tf.ShapeOp, image), f.random(3, 2, 3, 2), gradient
    window = {"strides": (1, 2, 3, 1), "dilations": (1, 2, 2, 1), "padding": padding}
    gradient = f.rng.normal(size=(1, *counts, 2)).astype(np.float32)
    gradient[0, 1, 1] = np.nan
    text = f.text(f(tf.Conv2DBackpropInputOp, *operands, **window))
    arrays = gradient, np.zeros((1, 10, 8, 3), np.float32)
    expected = conv_opt.evaluate(conv_opt.parse(text), *arrays)
    lowered = conv_opt.run_passes(conv_opt.parse(text), "to-tflite")
    litert.assert_agree(conv_opt.evaluate(lowered, *arrays), expected)
    check(text, *map(np.nan_to_num, arrays))


def test_a_mirror_pad_of_any_size_can_be_allocated():
    f = Function()
    amounts, x = (0, 0, 4, 4, 1, 2, 0, 0), np.arange(30, dtype=np.float32).reshape(1, 6, 5, 1)
    image = f.argument(1, None, None, 1)
    text = f.text(f(tf.MirrorPadOp, image, f.ints(amounts, shape=(4, 2)), mode="REFLECT"))
    expected = np.pad(x, np.reshape(amounts, (4, 2)), "reflect")
    litert.assert_agree(litert.run(litert.exported(text), x), [expected])


def test_resizing_keeps_every_bit_of_a_label():
    f, x = Function(element=i32), np.array([1, -1, 2**31 - 1, 0x7F800001], np.int32)
    text = f.text(f(tf.ResizeNearestNeighborOp, f.argument(1, 1, 4, 1), f.ints([1, 8])))
    results = litert.run(litert.exported(text), x.reshape(1, 1, 4, 1))
    litert.assert_agree(results, [x.repeat(2).reshape(1, 1, 8, 1)])
