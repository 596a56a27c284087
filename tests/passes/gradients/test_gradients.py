"""--gradients on whole functions: against differences and TensorFlow, and with other passes."""

import runpy
from inspect import signature

import numpy as np
import pytest
from hypothesis import given, settings
from support.commands import EXAMPLES
from support.differences import assert_matches_differences, differentiated, differentiated_in_f64
from support.functions import Function
from support.networks import network, networks
from support.op_cases import cases

import conv_opt
from conv_opt.context import DEFINED_OPS
from conv_opt.dialects import tf as tf_ops
from conv_opt.ir.symbols import functions_of, is_public
from conv_opt.ir.tensors import dtype_of, shape_of

FEW = settings(max_examples=settings().max_examples // 3)


def drawn_arguments(function, seed=0):
    rng = np.random.default_rng(seed)
    return [
        rng.normal(size=[3 if n is None else n for n in shape_of(type)]).astype(dtype_of(type))
        for type in function.function_type.inputs
    ]


def gradients_of(module):
    [name] = [n for n, f in functions_of(module).items() if is_public(f) and n.endswith("_grad")]
    return conv_opt.evaluate(module, *drawn_arguments(functions_of(module)[name]), function=name)


def assert_close(actual, expected, tolerance=1e-4):
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * np.abs(b).max() + 1e-7)


def with_f64_constants(text):
    module = conv_opt.parse(text)
    printed = conv_opt.to_text(module)
    for op in module.walk():
        if op.name == "tf.Const" and (elements := op.value.data).scalar.kind == "float":
            digits = elements.array().astype(np.float64).tobytes().hex()
            old = f"dense<{elements.literal()}> : {elements.type}"
            printed = printed.replace(old, f'dense<"0x{digits}"> : {elements.type}')
    return printed


@FEW
@given(networks())
def test_random_networks(text):
    module = differentiated_in_f64(with_f64_constants(text))
    inputs = drawn_arguments(functions_of(module)["main"])
    assert_matches_differences(module, inputs, step=1e-7, tolerance=1e-5)


def test_gradients_of_gradients():
    x, w, y = "tensor<1x5x6x2xf64>", "tensor<2x3x2x3xf64>", "tensor<1x3x6x3xf64>"
    first = differentiated(f"""func.func @f(%x: {x}, %w: {w}, %b: tensor<3xf64>) -> {y} {{
      %0 = "tf.Conv2D"(%x, %w) {{padding = "SAME", strides = [1, 2, 1, 1]}} : ({x}, {w}) -> {y}
      %1 = "tf.BiasAdd"(%0, %b) : ({y}, tensor<3xf64>) -> {y}
      %2 = "tf.Tanh"(%1) : ({y}) -> {y}
      %3 = "tf.LeakyRelu"(%2) : ({y}) -> {y}
      return %3 : {y}
    }}""")
    second = differentiated(conv_opt.to_text(first).replace("@f_grad", "@main"))
    assert_matches_differences(second, drawn_arguments(functions_of(second)["main"]))


def test_a_mean_over_more_elements_than_f16_can_count():
    x = "tensor<256x256xf16>"
    module = differentiated(f"""func.func @main(%x: {x}) -> tensor<f16> {{
      %axes = "tf.Const"() {{value = dense<[0, 1]> : tensor<2xi32>}} : () -> tensor<2xi32>
      %0 = "tf.Mean"(%x, %axes) : ({x}, tensor<2xi32>) -> tensor<f16>
      return %0 : tensor<f16>
    }}""")
    arguments = np.zeros((256, 256), np.float16), np.float16(1024)
    assert (conv_opt.evaluate(module, *arguments, function="main_grad")[0] == 1 / 64).all()


@pytest.mark.parametrize("name", ["unet", "dcgan"])
def test_lifting_first_changes_no_gradient(name):
    text = (EXAMPLES / f"{name}.mlir").read_text()
    lifted = conv_opt.run_passes(conv_opt.parse(text), "lift-convs,gradients")
    assert_close(gradients_of(lifted), gradients_of(differentiated(text)))


@pytest.mark.parametrize("pipeline", ["to-nchw", "backprop-to-conv", "to-stablehlo"])
def test_other_passes_work_on_the_result(pipeline):
    texts = [(EXAMPLES / f"{name}.mlir").read_text() for name in ("unet", "dcgan")]
    for text in texts + [network(seed, dynamic_batch=seed % 2) for seed in range(6)]:
        module = differentiated(text)
        expected = gradients_of(module)
        printed = conv_opt.to_text(conv_opt.run_passes(module, pipeline))
        assert_close(gradients_of(conv_opt.parse(printed)), expected)
        assert pipeline != "to-stablehlo" or '"tf.' not in printed


def taped(tf, function, arguments, incoming):
    tensors = list(map(tf.constant, arguments))
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        y = function(*tensors)
    return [y.numpy()], [g.numpy() for g in tape.gradient(y, tensors, tf.constant(incoming))]


@pytest.mark.parametrize("act", ["", "RELU", "RELU6", "TANH"])
@pytest.mark.parametrize("pipeline", ["decompose-composites,gradients", "gradients"])
def test_new_conv2d_matches_gradient_tape(act, pipeline, request):
    tf = pytest.importorskip("tensorflow")
    request.addfinalizer(DEFINED_OPS.clear)
    runpy.run_path(str(EXAMPLES / "new_conv2d.py"))
    text = (EXAMPLES / "new_conv2d.mlir").read_text().replace('"RELU"', f'"{act}"')
    module = conv_opt.run_passes(conv_opt.parse(text), pipeline)
    activation = {"": tf.identity, "RELU": tf.nn.relu, "RELU6": tf.nn.relu6, "TANH": tf.tanh}[act]

    def layer(image, filter, bias):
        return activation(tf.nn.conv2d(image, filter, [1, 1, 2, 1], "SAME") + bias)

    *arguments, incoming = drawn_arguments(functions_of(module)["main_grad"])
    results, gradients = taped(tf, layer, arguments, incoming)
    assert_close(conv_opt.evaluate(module, *arguments), results)
    assert_close(gradients_of(module), gradients)


KINKS = ["Relu", "Relu6", "LeakyRelu", "Abs", "Maximum", "Minimum", "Max", "Min", "Prod", "Elu"]


@pytest.mark.parametrize("op", [*KINKS, "ClipByValue", "StopGradient"])
def test_ties_and_kinks_go_as_in_tensorflow(op):
    """Differences say nothing at such points."""
    tf = pytest.importorskip("tensorflow")
    for case in cases(op, count=6, elements=["f32"], values="ties"):
        if op == "ClipByValue" and (case.inputs[1] > case.inputs[2]).any():
            continue
        tensors = [tf.constant(operand.array) for operand in case.operands]
        floats = [tensor for tensor in tensors if tensor.dtype.is_floating]
        function = getattr(tf.raw_ops, op)
        with tf.GradientTape() as tape:
            tape.watch(floats)
            y = function(
                **dict(zip(signature(function).parameters, tensors, strict=False)),
                **case.attributes,
            )
        incoming = np.random.default_rng(0).normal(size=y.shape).astype(np.float32)
        expected = tape.gradient(y, floats, tf.constant(incoming), unconnected_gradients="zero")
        module = differentiated(case.text())
        actual = conv_opt.evaluate(module, *case.inputs, incoming, function="main_grad")
        assert_close(actual, [gradient.numpy() for gradient in expected])


TYPED, VAGUE = (f"tensor<{rank}!tf_type.resource<tensor<f32>>>" for rank in ("", "*x"))


@pytest.mark.parametrize(
    "alias",
    [f'"tf.Cast"(%v) : ({TYPED}) -> {VAGUE}', f'"tf.Identity"(%v) : ({TYPED}) -> {VAGUE}'],
)
def test_a_write_through_another_handle_is_not_lost(alias):
    text = f"""func.func @main(%x: tensor<f32>, %v: {TYPED}) -> tensor<f32> {{
      %alias = {alias}
      %three = "tf.Const"() {{value = dense<3.0> : tensor<f32>}} : () -> tensor<f32>
      "tf.AssignVariableOp"(%alias, %three) : ({VAGUE}, tensor<f32>) -> ()
      %w = "tf.ReadVariableOp"(%v) : ({TYPED}) -> tensor<f32>
      %y = "tf.Mul"(%x, %w) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      return %y : tensor<f32>
    }}"""
    with pytest.raises(conv_opt.CompileError, match="cannot be run again"):
        conv_opt.run_passes(conv_opt.parse(text), "gradients")


def test_two_arguments_with_one_id_are_one_variable():
    same = "{tf._resource_arg_unique_id = 0 : i64}"
    text = f"""func.func @main(%x: tensor<f32>, %u: {TYPED} {same}, %v: {TYPED} {same})
        -> tensor<f32> {{
      "tf.AssignVariableOp"(%u, %x) : ({TYPED}, tensor<f32>) -> ()
      %w = "tf.ReadVariableOp"(%v) : ({TYPED}) -> tensor<f32>
      %y = "tf.Mul"(%x, %w) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      return %y : tensor<f32>
    }}"""
    with pytest.raises(conv_opt.CompileError):
        conv_opt.run_passes(conv_opt.parse(text), "gradients")


@pytest.mark.parametrize("op", ["GatherV2", "ResizeBicubic", "ResizeArea"])
@pytest.mark.parametrize("pipeline", ["gradients", "gradients,to-stablehlo", "gradients,to-tflite"])
def test_a_nan_goes_back_only_to_the_elements_that_were_read(op, pipeline):
    f = Function()
    x = f.argument(2, 12, 12, 3)
    operands = (f.ints([0, 7, 7]), f.scalar(1)) if op == "GatherV2" else (f.ints([8, 9]),)
    y = f(getattr(tf_ops, f"{op}Op"), x, *operands)
    module = conv_opt.run_passes(conv_opt.parse(f.text(y)), pipeline)
    dy = np.ones(shape_of(y), np.float32)
    dy[0, 0, 0, 0] = np.nan
    [dx] = conv_opt.evaluate(module, np.ones(shape_of(x), np.float32), dy, function="main_grad")
    assert np.isnan(dx[0, 0, 0, 0]) and np.isnan(dx[0, :3, :3, 0]).sum() == np.isnan(dx).sum()


@pytest.mark.parametrize("random", ["RandomUniform", "RandomStandardNormal"])
def test_random_numbers_are_not_drawn_again(random):
    def noisy(op):
        return f"""func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {{
          %n = "tf.Const"() {{value = dense<3> : tensor<1xi32>}} : () -> tensor<1xi32>
          %r = "tf.{random}"(%n) {{seed = 0, seed2 = 0}} : (tensor<1xi32>) -> tensor<3xf32>
          %y = "tf.{op}"(%x, %r) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
          return %y : tensor<3xf32>
        }}"""

    assert conv_opt.to_text(differentiated(noisy("AddV2"))).count(random) == 1
    with pytest.raises(conv_opt.CompileError, match="needs the numbers that it drew"):
        differentiated(noisy("Mul"))


def test_the_padding_value_takes_no_gradient_from_inside():
    f = Function()
    x, value = f.argument(2), f.argument()
    text = f.text(f(tf_ops.PadV2Op, x, f.ints([1, 1], shape=(1, 2)), value))
    module = conv_opt.run_passes(conv_opt.parse(text), "gradients")
    given = np.float32([0, 0]), np.float32(0), np.float32([1, np.inf, np.nan, 2])
    assert conv_opt.evaluate(module, *given, function="main_grad")[1] == 3
