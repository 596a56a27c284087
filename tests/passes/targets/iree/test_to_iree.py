"""--to-iree keeps results, in every form that it has."""

import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.functions import rewritten
from support.hlo_convolutions import hlo_convolution
from support.iree_functions import assert_same_functions, math_functions, transform
from support.iree_gaps import GAPS, SHIFTING_LOOP, TWO_PADS, sliced_and_read
from support.iree_layers import layer, random_layer
from xdsl.context import Context
from xdsl.dialects.tensor import Tensor
from xdsl.parser import Parser

import conv_opt
from conv_opt.ir.symbols import all_functions
from conv_opt.passes.targets.iree import direct, products, rules, winograd
from conv_opt.rewrite.pattern import apply_patterns

seeds, ranks = st.integers(0, 2**32), st.integers(1, 3)
WINOGRAD = "to-iree{winograd=true}"


def converted(text, pipeline="to-iree"):
    return rewritten(text, pipeline)


def in_form(text, form):
    module = conv_opt.parse(text)
    assert apply_patterns(all_functions(module)[0], rules.ChooseForm(lambda layer: form))
    return conv_opt.to_text(module)


def result(text, *arguments):
    return conv_opt.evaluate(conv_opt.parse(text), *arguments)[0]


@given(seeds, ranks, st.booleans(), st.sampled_from([1, 1, 2]))
def test_any_convolution_keeps_its_result(seed, rank, transposed, batch_groups):
    if transposed:  # In 3-D, the phases make thousands of ops.
        rank, batch_groups = min(rank, 2), 1
    text, arguments = hlo_convolution(seed, rank, batch_groups, transposed)
    after = converted(text)
    assert "dynamic_reshape" not in after
    np.testing.assert_array_equal(result(after, *arguments), result(text, *arguments), text)


@pytest.mark.parametrize(
    ("form", "limits"),
    [
        (direct.without_patches, {}),
        (direct.as_tap_products, {}),
        (direct.block_by_block, {"outputs": 70}),
        (direct.group_by_group, {"groups": 2}),
        (direct.as_weighted_taps, {"groups": 3, "inputs": 1}),
        (products.as_product, {}),
    ],
)
@settings(max_examples=settings().max_examples // 2)
@given(seeds)
def test_a_form_is_exact_even_for_nan_and_infinity(form, limits, seed):
    """The numbers are small integers, so the order of a sum does not show."""
    text, image = random_layer(seed, **limits)
    if image.dtype.kind == "f":
        spots = np.random.default_rng(seed).integers(image.size, size=3)
        image.flat[spots] = np.nan, np.inf, -np.inf
    np.testing.assert_array_equal(result(in_form(text, form), image), result(text, image), text)


@pytest.mark.parametrize(("channels", "stride"), [(1030, 1), (520, 2), (16, 200)])
@pytest.mark.parametrize("batch", [1, None])
def test_windows_that_lie_far_apart_are_summed_in_bands_of_channels(batch, channels, stride):
    text, image = layer((batch, 4, 3 * stride, channels), (2, 2), 3, strides=(1, stride))
    after = converted(text)
    steps = re.findall(r"stride = \[1, (\d+)\].*?\(tensor<\S*x(\d+)xf32>", after)
    assert len(steps) > 1
    assert all(int(n) <= 4 and int(step) <= max(stride, 256) for step, n in steps)
    np.testing.assert_array_equal(result(after, image), result(text, image))


@pytest.mark.parametrize("shape", [(1, 3, 3, 70), (2, 5, 6, 33)])
def test_a_transposed_product_is_exact_where_it_pads(shape):
    text, image = layer(shape, (3, 3), 13)
    image.flat[[5, 300]] = np.nan, np.inf
    after = in_form(text, partial(products.as_product, times=products.times_transposed))
    np.testing.assert_array_equal(result(after, image), result(text, image))


@settings(max_examples=settings().max_examples // 2)
@given(seeds, ranks, st.sampled_from([2, 4]))
def test_winograd_is_accurate(seed, rank, side):
    rng = np.random.default_rng(seed)
    sizes, taps = rng.integers(5, 10, rank), rng.integers(2, 4, rank)
    pads = rng.integers(-1, 3, (rank, 2)).tolist()
    text, image = layer((rng.choice([2, None]), *sizes, 5), taps, 3, pads=pads, seed=seed)
    image += rng.normal(size=image.shape).astype(np.float32)
    after = in_form(text, partial(winograd.as_winograd, tile=(side,) * rank))
    expected = result(text, image)
    np.testing.assert_allclose(result(after, image), expected, atol=2e-5 * np.abs(expected).max())


def test_a_nan_stays_in_its_windows_unless_winograd_is_asked_for():
    text, image = layer((2, 16, 16, 32), (3, 3), 32)
    image[0, 5, 6, 0] = np.nan
    tile = np.zeros((2, 16, 16, 32), bool)
    tile[0, 4:8, 4:8] = True
    np.testing.assert_array_equal(np.isnan(result(converted(text, WINOGRAD), image)), tile)
    np.testing.assert_array_equal(result(converted(text), image), result(text, image))


@pytest.mark.parametrize(
    ("shape", "taps", "outputs", "settings", "sign"),
    [
        ((1, 16, 16, 32), (3, 3), 32, {}, "tensor<36x32x32xf32>"),
        ((1, 8, 8, 64), (3, 3), 64, {}, "tensor<16x64x64xf32>"),
        ((1, 16, 16, 32), (3, 3), 32, {"precision": "HIGHEST"}, "tensor<3x24x4x32xf32>"),
        ((1, 16, 16, 32), (3, 3), 32, {"spoiled": np.inf}, "tensor<3x24x4x32xf32>"),
        ((1, 16, 16, 32), (3, 3), 32, {"spoiled": np.nan}, "tensor<3x24x4x32xf32>"),
        ((1, 16, 16, 32), (3, 3), 32, {"element": "i8"}, "tensor<3x24x4x32xi8>"),
        ((1, 1024, 1024, 64), (3, 3), 64, {}, "tensor<3x48x4x64xf32>"),
        ((1, 2, 4, 64), (3, 3), 256, {}, "tensor<8x576x32xf32>"),
        ((1, 4, 4, 64), (3, 3), 256, {}, "tensor<1x288x128x4xf32>"),
        ((1, 4, 4, 64), (3, 3), 256, {"element": "i8"}, "tensor<16x576x16xi8>"),
        ((1, 256, 256, 64), (3, 3), 256, {"strides": (2, 2)}, "tensor<3x48x4x64xf32>"),
        ((1, 5, 4, 512), (1, 1), 256, {}, "tensor<8x512x32xf32>"),
    ],
)
def test_the_rules_give_the_weights_this_shape(shape, taps, outputs, settings, sign):
    assert sign in converted(layer(shape, taps, outputs, **settings)[0], WINOGRAD)


def test_a_host_reads_the_reshapes_with_xdsls_own_tensor_dialect():
    text = converted(layer((None, 4, 4, 8), (3, 3), 2)[0])
    assert "tensor.reshape" in text
    ctx = conv_opt.register(Context())
    ctx.load_dialect(Tensor)
    Parser(ctx, text).parse_module().verify()


def test_a_dynamic_height_is_an_error_that_names_the_flag_which_cures_it():
    text = """func.func @main(%x: tensor<1x?x6x3xf32>, %w: tensor<3x3x3x2xf32>)
        -> tensor<1x?x6x2xf32> {
      %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]}
        : (tensor<1x?x6x3xf32>, tensor<3x3x3x2xf32>) -> tensor<1x?x6x2xf32>
      return %0 : tensor<1x?x6x2xf32>
    }"""
    flag = "-tf-shape-inference=input-arg-shapes=1,N,6,3:3,3,3,2"
    with pytest.raises(conv_opt.CompileError, match=f":3:.*{flag}"):
        converted(text)
    assert "?" not in converted(
        text, "tf-shape-inference{input-arg-shapes=1,5,6,3:3,3,3,2},to-iree"
    )


@pytest.mark.parametrize("name", GAPS)
def test_an_op_that_iree_lacks_is_replaced(name):
    text, shapes, lacking = GAPS[name]
    assert lacking in converted(text, "to-stablehlo")
    assert lacking not in (after := converted(text))
    for rng in map(np.random.default_rng, range(6)):  # With ties.
        arguments = [np.asarray(rng.integers(-2, 7, shape), np.float32) for shape in shapes]
        arguments[0].flat[7] = np.nan
        np.testing.assert_array_equal(result(after, *arguments), result(text, *arguments))


@pytest.mark.parametrize(("n", "weights"), [(2, "17x512x16"), (3, "1x264x128x4"), (6, "17x512x16")])
def test_the_weights_of_a_wide_dense_layer_are_rearranged(n, weights):
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-4, 4, shape).astype(np.float32) for shape in [(n, 3, 512), (512, 260)])
    x[1, 2, 7] = np.nan
    text = f"""func.func @main(%x: tensor<{n}x3x512xf32>) -> tensor<{n}x3x260xf32> {{
      %w = stablehlo.constant dense<"0x{w.tobytes().hex()}"> : tensor<512x260xf32>
      %0 = stablehlo.dot_general %x, %w, contracting_dims = [2] x [0]
        : (tensor<{n}x3x512xf32>, tensor<512x260xf32>) -> tensor<{n}x3x260xf32>
      return %0 : tensor<{n}x3x260xf32>
    }}"""
    assert f"tensor<{weights}xf32>" in (after := converted(text))
    np.testing.assert_array_equal(result(after, x), x @ w)


@pytest.mark.parametrize("kind", ["FFT", "IFFT", "RFFT", "IRFFT"])
@pytest.mark.parametrize("lengths", [[6], [5], [3, 4]])
def test_a_transform_becomes_matrix_products(kind, lengths):
    text, signal = transform(kind, lengths)
    assert "fft" not in (after := converted(text))
    np.testing.assert_allclose(result(after, signal), result(text, signal), atol=1e-5)


def test_a_long_transform_that_iree_lacks_is_an_error():
    with pytest.raises(conv_opt.CompileError, match=":2:.*2048 points"):
        converted(transform("RFFT", [3000])[0])


@pytest.mark.parametrize("element", ["f64", "complex<f64>"])
def test_double_precision_is_an_error(element):
    text = f"""func.func @main(%x: tensor<3x{element}>) -> tensor<3x{element}> {{
      %0 = stablehlo.add %x, %x : tensor<3x{element}>
      return %0 : tensor<3x{element}>
    }}"""
    with pytest.raises(conv_opt.CompileError, match=":2:.*IREE would compute in f32"):
        converted(text)


def test_math_functions_keep_their_results_on_extreme_arguments():
    text, arguments = math_functions()
    before, after = (
        conv_opt.evaluate(conv_opt.parse(each), *arguments) for each in (text, converted(text))
    )
    assert_same_functions(after, before)


@pytest.mark.parametrize(
    ("text", "count"), [(TWO_PADS, 1), (SHIFTING_LOOP, 2)], ids=["pads", "loop"]
)
def test_barriers_keep_iree_from_failing(text, count):
    assert converted(text).count("optimization_barrier") == count


@pytest.mark.parametrize("batch", [2, "?"])
@pytest.mark.parametrize("reader", ["gather", "reverse"])
@pytest.mark.parametrize(
    ("channels", "is_copied"), [(slice(2, 3), True), (slice(1, 8, 2), True), (slice(1, 5), False)]
)
def test_a_slice_with_gaps_is_copied_before_it_is_indexed(batch, reader, channels, is_copied):
    after = converted(text := sliced_and_read(batch, channels, reader))
    assert ("optimization_barrier" in after) == is_copied
    x = np.random.default_rng(0).normal(size=(2, 6, 5, 8)).astype(np.float32)
    np.testing.assert_array_equal(result(after, x), result(text, x))


def test_a_loop_that_overwrites_a_dynamic_tensor_is_an_error():
    text = SHIFTING_LOOP.replace("2x4", "?x4").replace("%next, %new, %newer", "%next, %old, %newer")
    assert "stablehlo.while" in converted(text)
    with pytest.raises(conv_opt.CompileError, match="while' op has a dynamic size"):
        converted(text.replace("tanh %new", "tanh %x"))


def test_a_loop_that_changes_two_dynamic_tensors_is_an_error():
    with pytest.raises(conv_opt.CompileError, match="while' op has a dynamic size"):
        converted(SHIFTING_LOOP.replace("2x4", "?x4"))


def test_a_branch_with_two_dynamic_results_is_an_error():
    text = """!row = tensor<?xf32>
    func.func @main(%c: tensor<i1>, %x: !row, %y: !row) -> (!row, !row) {
      %0:2 = "stablehlo.if"(%c) ({stablehlo.return %x, %y : !row, !row},
        {stablehlo.return %y, %x : !row, !row}) : (tensor<i1>) -> (!row, !row)
      return %0#0, %0#1 : !row, !row
    }"""
    with pytest.raises(conv_opt.CompileError, match="if' op has a dynamic size"):
        converted(text)
    assert "stablehlo.if" in converted(text.replace("?", "3"))


def pooling_gradient(size, window):
    x, y = (
        f"tensor<1x{size}x{size}x1xf32>",
        f"tensor<1x{size - window + 1}x{size - window + 1}x1xf32>",
    )
    return f"""func.func @main(%x: {x}, %y: {y}) -> {x} {{
      %0 = "tf.MaxPoolGrad"(%x, %y, %y) {{ksize = [1, {window}, {window}, 1],
        strides = [1, 1, 1, 1], padding = "VALID"}} : ({x}, {y}, {y}) -> {x}
      return %0 : {x}
    }}"""


def test_the_gradient_of_an_empty_pool_is_zero():
    assert "select_and_scatter" not in (after := converted(pooling_gradient(2, 3)))
    x, y = (np.ones((1, n, n, 1), np.float32) for n in (2, 0))
    np.testing.assert_array_equal(conv_opt.evaluate(conv_opt.parse(after), x, y), [0 * x])


def test_the_gradient_of_a_large_overlapping_pool_is_an_error():
    with pytest.raises(conv_opt.CompileError, match="windows that overlap"):
        converted(pooling_gradient(10, 9))


def test_storing_a_step_of_a_dynamic_sequence_is_an_error():
    text = """!steps = tensor<?x3xf32>
    func.func @main(%steps: !steps, %row: tensor<1x3xf32>, %i: tensor<i32>) -> !steps {
      %0 = stablehlo.dynamic_update_slice %steps, %row, %i, %i
        : (!steps, tensor<1x3xf32>, tensor<i32>, tensor<i32>) -> !steps
      return %0 : !steps
    }"""
    with pytest.raises(conv_opt.CompileError, match="input-arg-shapes=N,3:1,3: before"):
        converted(text)


def test_storing_a_step_of_a_dynamic_batch_is_an_error():
    text = """!steps = tensor<4x?xf32>
    func.func @main(%steps: !steps, %row: tensor<1x?xf32>, %i: tensor<i32>) -> !steps {
      %0 = stablehlo.dynamic_update_slice %steps, %row, %i, %i
        : (!steps, tensor<1x?xf32>, tensor<i32>, tensor<i32>) -> !steps
      return %0 : !steps
    }"""
    with pytest.raises(conv_opt.CompileError, match="input-arg-shapes=4,N:1,N: before"):
        converted(text)
