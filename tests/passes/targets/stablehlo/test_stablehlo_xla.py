"""XLA reads, compiles and runs what we print, and agrees with our interpreter."""

import re

import numpy as np
import pytest
from support.commands import EXAMPLES
from support.functions import rewritten
from support.lowering import NAMES, SYNTAX, assert_close, lowered, lowered_cases
from support.networks import network
from support.op_cases import cases

import conv_opt
from conv_opt.ir.symbols import functions_of, is_public

pytest.importorskip("tensorflow")
from support.on_xla import run_on_xla, run_passes  # noqa: E402


def calling(functions):
    """A @main that calls each function on arguments of its own. XLA is slow to start."""
    arguments, calls, results, types = [], [], [], []
    for name, function in functions.items():
        signature = function.function_type
        given = [f"%{name}_a{i}" for i in range(len(signature.inputs))]
        taken = [f"%{name}_r{i}" for i in range(len(signature.outputs))]
        arguments += [f"{a}: {type}" for a, type in zip(given, signature.inputs, strict=True)]
        calls.append(f"{', '.join(taken)} = call @{name}({', '.join(given)}) : {signature}\n")
        results, types = results + taken, types + list(map(str, signature.outputs))
    head = f"func.func @main({', '.join(arguments)}) -> ({', '.join(types)}) {{\n"
    return f"{head}{''.join(calls)}return {', '.join(results)} : {', '.join(types)}\n}}\n"


@pytest.mark.parametrize("part", range(4))
def test_ops(part):
    functions, bodies, chosen = {}, [], []
    for name in NAMES[part::4]:
        for case, text in lowered_cases(name, cases(name, 3, ["f32"]) or cases(name, 2)[:3]):
            if case.results:
                functions[key := f"f{len(functions)}"] = functions_of(conv_opt.parse(text))["main"]
                bodies += text.replace("@main", f"private @{key}").splitlines()[1:-1]
                chosen.append((case, text))
    inputs = [array for case, _ in chosen for array in case.inputs]
    results = iter(run_on_xla(calling(functions) + "\n".join(bodies), inputs))
    for case, text in chosen:
        assert_close([next(results) for _ in case.results], case.results, text)


def test_our_syntax_is_stablehlos():
    assert conv_opt.to_text(conv_opt.parse(text := SYNTAX.read_text())) == run_passes(text, "")


def test_our_ops_mean_what_stablehlos_do():
    text = SYNTAX.read_text()
    public = {n: f for n, f in functions_of(conv_opt.parse(text)).items() if is_public(f)}
    text = calling(public) + text.replace("func.func @", "func.func private @")
    inputs = [np.array([[1.5, -2.25, 0.4], [3.1, 0.7, -1.2]], np.float32)] * len(public)
    assert_close(conv_opt.evaluate(conv_opt.parse(text), *inputs), run_on_xla(text, inputs))


def assert_runs(text, pipeline, *inputs):
    text = re.sub(r"func\.func @\w+\(", "func.func @main(", text, count=1)
    expected = conv_opt.evaluate(conv_opt.parse(text), *inputs)
    for got, want in zip(run_on_xla(lowered(text, pipeline), inputs), expected, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-3 * np.abs(want).max() + 1e-5)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("before", ["", "lift-convs,to-nchw,"])
def test_networks_with_a_dynamic_batch(before, seed):
    text = network(seed, 8, True)
    (type,) = functions_of(conv_opt.parse(text))["main"].function_type.inputs
    shape = [size if size > 0 else 3 for size in type.get_shape()]
    image = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
    assert_runs(text, f"{before}to-stablehlo", image)


def test_composites():
    examples = EXAMPLES
    with np.load(examples / "unet.npz") as arrays:
        pipeline = "lift-convs,to-stablehlo{composites=true}"
        assert_runs((examples / "unet.mlir").read_text(), pipeline, arrays["arg0"])


@pytest.mark.parametrize("shape", [(2, 7, 10, 2), (1, 8, 5, 2)])
def test_every_size_but_the_channels_dynamic(shape):
    """Down by a strided convolution, and up again to a size that Shape ops compute."""
    text = """!image = tensor<?x?x?x2xf32>
    !sizes = tensor<2xi32>
    !one = tensor<1xi32>
    func.func @main(%x: !image, %w: tensor<3x3x2x2xf32>) -> tensor<?x?xf32> {
      %c0 = "tf.Const"() {value = dense<0> : !one} : () -> !one
      %c1 = "tf.Const"() {value = dense<1> : !one} : () -> !one
      %c3 = "tf.Const"() {value = dense<3> : !one} : () -> !one
      %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
      %rest = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
      %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 2, 2, 1]}
        : (!image, tensor<3x3x2x2xf32>) -> !image
      %shape = "tf.Shape"(%x) : (!image) -> tensor<4xi32>
      %1 = "tf.Conv2DBackpropInput"(%shape, %w, %0) {padding = "SAME", strides = [1, 2, 2, 1]}
        : (tensor<4xi32>, tensor<3x3x2x2xf32>, !image) -> !image
      %2 = "tf.AddV2"(%1, %x) : (!image, !image) -> !image
      %3 = "tf.AvgPool"(%2) {ksize = [1, 3, 3, 1], padding = "SAME", strides = [1, 2, 2, 1]}
        : (!image) -> !image
      %hw = "tf.StridedSlice"(%shape, %c1, %c3, %c1) : (tensor<4xi32>, !one, !one, !one) -> !sizes
      %half = "tf.FloorDiv"(%hw, %two) : (!sizes, tensor<i32>) -> !sizes
      %size = "tf.Mul"(%half, %two) : (!sizes, tensor<i32>) -> !sizes
      %4 = "tf.ResizeBilinear"(%3, %size) {half_pixel_centers = true} : (!image, !sizes) -> !image
      %area = "tf.Prod"(%size, %c0) : (!sizes, !one) -> tensor<i32>
      %flat = "tf.Pack"(%rest, %area) : (tensor<i32>, tensor<i32>) -> !sizes
      %5 = "tf.Reshape"(%4, %flat) : (!image, !sizes) -> tensor<?x?xf32>
      return %5 : tensor<?x?xf32>
    }"""
    rng = np.random.default_rng(0)
    assert_runs(
        text, "to-stablehlo", *(rng.normal(size=s).astype("f") for s in (shape, (3, 3, 2, 2)))
    )


@pytest.mark.parametrize("pipeline", ["to-nchw", "to-nchw,to-stablehlo"])
def test_permuted_sizes_can_still_be_fixed(pipeline):
    """Upsampling as Keras writes it. Both TensorFlow and XLA must follow the sizes to the end."""
    step = """
      %s# = "tf.Shape"(%x#) : (!image) -> tensor<4xi32>
      %e# = "tf.ExpandDims"(%x#, %two) : (!image, tensor<i32>) -> tensor<?x?x1x?x3xf32>
      %t# = "tf.Tile"(%e#, %twice) : (tensor<?x?x1x?x3xf32>, tensor<5xi32>) -> !tiled
      %n# = "tf.StridedSlice"(%s#, %c0, %c1, %c1) : (tensor<4xi32>, !one, !one, !one) -> !one
      %h# = "tf.StridedSlice"(%s#, %c1, %c2, %c1) : (tensor<4xi32>, !one, !one, !one) -> !one
      %w# = "tf.StridedSlice"(%s#, %c2, %c4, %c1) : (tensor<4xi32>, !one, !one, !one) -> !pair
      %d# = "tf.Mul"(%h#, %two) : (!one, tensor<i32>) -> !one
      %z# = "tf.ConcatV2"(%n#, %d#, %w#, %zero) : (!one, !one, !pair, tensor<i32>) -> tensor<4xi32>
      %r# = "tf.Reshape"(%t#, %z#) : (!tiled, tensor<4xi32>) -> !image
      %x#0 = "tf.MaxPool"(%r#) {ksize = [1, 2, 2, 1], padding = "VALID", strides = [1, 1, 1, 1]}
        : (!image) -> !image"""
    constants = "".join(
        f'%{name} = "tf.Const"() {{value = dense<{value}> : {type}}} : () -> {type}\n'
        for name, value, type in [
            *((f"c{n}", n, "!one") for n in (0, 1, 2, 4)),
            ("zero", 0, "tensor<i32>"),
            ("two", 2, "tensor<i32>"),
            ("twice", [1, 1, 2, 1, 1], "tensor<5xi32>"),
        ]
    )
    text = f"""!image = tensor<?x?x?x3xf32>
    !tiled = tensor<?x?x2x?x3xf32>
    !one = tensor<1xi32>
    !pair = tensor<2xi32>
    func.func @main(%x1: !image) -> !image {{
      {constants}{"".join(step.replace("#", n) for n in ("1", "10", "100"))}
      return %x1000 : !image
    }}"""
    image = np.random.default_rng(0).normal(size=(2, 4, 7, 3)).astype("f")
    expected = conv_opt.evaluate(conv_opt.parse(text), image)
    printed = rewritten(text, pipeline)
    assert_close(run_on_xla(printed, [image]), expected, printed)


def test_a_window_that_data_places_in_a_dynamic_batch():
    """The window's length is passed to a function, and is computed there."""
    text = """!x = tensor<?x6xf32>
    !i = tensor<i32>
    !pair = tensor<2xi32>
    func.func @main(%x: !x, %at: !i) -> tensor<?x?xf32> {
      %two = "tf.Const"() {value = dense<2> : !i} : () -> !i
      %0 = func.call @window(%x, %at, %two) : (!x, !i, !i) -> tensor<?x?xf32>
      return %0 : tensor<?x?xf32>
    }
    func.func private @window(%x: !x, %at: !i, %half: !i) -> tensor<?x?xf32> {
      %zero = "tf.Const"() {value = dense<0> : !i} : () -> !i
      %all = "tf.Const"() {value = dense<-1> : !i} : () -> !i
      %length = "tf.AddV2"(%half, %half) : (!i, !i) -> !i
      %begin = "tf.Pack"(%zero, %at) : (!i, !i) -> !pair
      %size = "tf.Pack"(%all, %length) : (!i, !i) -> !pair
      %0 = "tf.Slice"(%x, %begin, %size) : (!x, !pair, !pair) -> tensor<?x?xf32>
      return %0 : tensor<?x?xf32>
    }"""
    x = np.arange(18, dtype=np.float32).reshape(3, 6)
    assert_runs(text, "to-stablehlo", x, np.array(1, np.int32))
