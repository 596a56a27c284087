"""--to-stablehlo keeps values out of its i32 size arithmetic, and its output small."""

import numpy as np
import pytest
from support.functions import rewritten
from support.lowering import assert_close, lowered
from support.sized_functions import DENSE, ZERO, function, resize_area

import conv_opt
from conv_opt.diagnostics import CompileError
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops

I64_MAX = 2**63 - 1
DTYPES = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64, "ui64": np.uint64}


def run(text, *inputs, pipeline="to-stablehlo"):
    (result,) = conv_opt.evaluate(conv_opt.parse(lowered(text, pipeline)), *inputs)
    return result


THREE = np.zeros(3, np.float32)
SHAPE = ("Shape", ["%a0"], "1xi64")


def beside_a_size(number):
    return SHAPE, ("ConcatV2", ["%0", (number, "1xi64"), ZERO], "2xi64")


def test_a_range_of_large_numbers():
    text = function(
        ["i64"],
        ("AddV2", ["%a0", (3, "i64")], "i64"),
        ("Range", ["%a0", "%0", (1, "i64")], "?xi64"),
    )
    assert run(text, np.array(10**10)).tolist() == [10**10, 10**10 + 1, 10**10 + 2]


@pytest.mark.parametrize(
    ("type", "start", "limit", "delta"),
    [
        ("i64", -(10**10), -(10**10) - 5, -2),
        ("i64", 0, 10**12, 4 * 10**11),
        ("i64", -I64_MAX, I64_MAX, I64_MAX - 1),
        ("i64", I64_MAX, -I64_MAX - 1, -I64_MAX - 1),
        ("i64", 10**10, 10**10, 1),
        ("i32", -(2 * 10**9), 2 * 10**9, 10**9),
        ("i32", 5, 2**31 - 1, 2**31 - 10),
        ("i8", -100, 100, 1),
        ("i16", 30000, -30000, -20000),
        ("ui64", 2**63 - 1, 2**63 + 2, 1),
    ],
)
def test_range(type, start, limit, delta):
    text = function([type] * 3, ("Range", ["%a0", "%a1", "%a2"], f"?x{type}"))
    inputs = [np.array(n, DTYPES[type]) for n in (start, limit, delta)]
    assert run(text, *inputs).tolist() == list(range(start, limit, delta))


@pytest.mark.parametrize("delta", [1, 2, 2**31 - 1, 2**40])
def test_a_range_up_to_a_size(delta):
    text = function(
        ["?xf32"], ("Size", ["%a0"], "i64"), ("Range", [(0, "i64"), "%0", (delta, "i64")], "?xi64")
    )
    assert run(text, THREE).tolist() == list(range(0, 3, delta))


@pytest.mark.parametrize("factor", [10**9, 10**10])
def test_a_product_of_a_size_and_a_number(factor):
    text = function(["?xf32"], *beside_a_size(factor), ("Prod", ["%1", ZERO], "i64"))
    assert run(text, THREE) == 3 * factor


@pytest.mark.parametrize(
    "ops",
    [
        [("Size", ["%a0"], "i64")],
        [("Shape", ["%a0"], "3xi64"), ("Prod", ["%0", ZERO], "i64")],
    ],
)
def test_more_elements_than_fit_in_i32(ops):
    huge = np.broadcast_to(np.float32(0), (2**16, 2**16, 3))
    assert run(function(["?x?x3xf32"], *ops), huge) == 3 * 2**32


def test_a_cast_wraps_a_number_beside_a_size():
    text = function(
        ["?xf32"],
        *beside_a_size(2**32 + 2),
        ("Cast", ["%1"], "2xi32"),
        ("Fill", ["%2", (1.0, "f32")], "?x?xf32"),
    )
    assert run(text, THREE).shape == (3, 2)


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        (("GatherV2", ["%a1", (0, "i32"), ZERO], "i64"), 10**10),
        (("Prod", ["%a1", ZERO], "i64"), 10**10),
        (("Cast", ["%a1"], "1xi32"), 10**10 % 2**32),
    ],
)
def test_a_bound_of_a_slice_keeps_its_value_for_other_users(use, expected):
    text = function(
        ["3xi64", "1xi64"],
        ("StridedSlice", ["%a0", (1, "1xi64"), "%a1", (1, "1xi64")], "?xi64"),
        use,
        ("Cast", ["%1"], use[2].replace("i32", "i64")),
        ("AddV2", ["%0", "%2"], "?xi64"),
    )
    assert run(text, np.arange(3), np.array([10**10])).tolist() == [expected + 1, expected + 2]


@pytest.mark.parametrize("size", ["5", "?"])
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("step", [1, -2, 2**31 - 1, 2**32 + 1, -I64_MAX])
def test_slices_with_huge_bounds(size, constant, step):
    x = np.arange(5, dtype=np.float32)
    for ends in [(1, I64_MAX), (-I64_MAX - 1, 2**32 + 1), (2**32, -(2**32)), (3, -(2**31))]:
        bounds = [(n, "1xi64") for n in ends] if constant else ["%a1", "%a2"]
        op = ("StridedSlice", ["%a0", *bounds, (step, "1xi64")], "?xf32")
        text = function([f"{size}xf32", "1xi64", "1xi64"], op)
        assert run(text, x, *np.array(ends)[:, None]).tolist() == x[slice(*ends, step)].tolist()


def test_concat_offsets_of_large_shapes():
    text = """!shape = tensor<2xi64>
    func.func @main(%a: !shape, %b: !shape) -> !shape {
      %axis = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
      %0:3 = "tf.ConcatOffset"(%axis, %a, %b, %a)
        : (tensor<i32>, !shape, !shape, !shape) -> (!shape, !shape, !shape)
      return %0#2 : !shape
    }"""
    assert run(text, np.array([2, 10**10]), np.array([2, 7])).tolist() == [0, 10**10 + 7]


def test_the_mean_of_large_unsigned_numbers():
    text = function(["2xui64"], ("Mean", ["%a0", ZERO], "ui64"))
    assert run(text, np.array([2**63, 2], np.uint64)) == 2**62 + 1


def test_a_size_that_does_not_fit_is_refused():
    text = function(["?xf32"], *beside_a_size(2**32 + 2), ("Fill", ["%1", (1.0, "f32")], "?x?xf32"))
    with pytest.raises(CompileError, match="do not fit in the 32 bits"):
        lowered(text)


@pytest.mark.parametrize(("source", "target"), [(200_000, 1), (1000, 8), (50, 7)])
def test_shrinking_by_a_large_factor(source, target):
    x = np.random.default_rng(0).random((1, source, 4, 1), np.float32)
    # With each pixel repeated `target` times, every result covers whole pixels.
    expected = x.repeat(target, 1).reshape(1, target, source, 4, 1).mean(2, float)
    np.testing.assert_allclose(run(resize_area(source, target), x), expected, 1e-3)


def pooling(name, n):
    window = f'ksize = [1, {n}, {n}, 1], strides = [1, {n}, {n}, 1], padding = "SAME"'
    image, pooled = f"1x{2 * n}x{2 * n}x1xf32", "1x2x2x1xf32"
    first = ["%a0", "%a1"] if name == "MaxPoolGrad" else [([1, 2 * n, 2 * n, 1], "4xi32")]
    return function([image, pooled], (name, [*first, "%a1"], image, window))


@pytest.mark.parametrize(
    "text",
    [
        lambda n: resize_area(3 * n, 3),
        lambda n: pooling("MaxPoolGrad", n),
        lambda n: pooling("AvgPoolGrad", n),
        lambda n: function(["?xf32"], ("Tile", ["%a0", (n, "1xi32")], "?xf32")),
        lambda n: function(["1x1x1x?xf32"], ("LRN", ["%a0"], "1x1x1x?xf32", f"depth_radius = {n}")),
        lambda n: function(
            ["?xf32"], ("MirrorPad", ["%a0", (n, "1x2xi32")], "?xf32", 'mode = "REFLECT"')
        ),
        lambda n: function(
            ["1x2x2x1xf32"], ("ResizeBicubic", ["%a0", (n, "2xi32")], f"1x{n}x{n}x1xf32")
        ),
    ],
)
def test_the_number_of_ops_does_not_grow_with_a_size(text):
    small, large = (len(all_ops(conv_opt.parse(lowered(text(n))))) for n in (10, 10_000))
    assert large <= small


EMBEDDING = function(
    ["2xi32"], ("GatherV2", [([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], "2x3xf32"), "%a0", ZERO], "*xf32")
)


@pytest.mark.parametrize("lifting", ["lift-convs", "quant-lift-quantizable-spots-as-functions"])
@pytest.mark.parametrize(("text", "shape"), [(DENSE, (1, 2, 2, 3)), (EMBEDDING, (2, 3))])
def test_a_lifted_model_stays_static(lifting, text, shape):
    printed = lowered(text, f"{lifting},to-stablehlo")
    main = entry_function(conv_opt.parse(printed))
    assert shape_of(main.function_type.outputs.data[0]) == shape and "?" not in printed
    assert "call @composite" in printed or lifting != "lift-convs"
    inputs = [
        np.ones(shape_of(t), "i" if "i32" in str(t) else "f") for t in main.function_type.inputs
    ]
    expected = conv_opt.evaluate(conv_opt.parse(text), *inputs)
    assert_close(conv_opt.evaluate(conv_opt.parse(printed), *inputs), expected)


def test_lifting_writes_constant_sizes_into_the_types():
    lifted = rewritten(DENSE, "lift-convs")
    assert "-> tensor<1x2x2x3xf32> attributes {tf_quant.composite_function}" in lifted


def test_calls_that_pass_different_sizes_keep_their_own():
    text = """!flat = tensor<6xf32>
    !pair = tensor<2xi32>
    !any = tensor<?x?xf32>
    func.func @main(%x: !flat) -> (!any, !any) {
      %a = "tf.Const"() {value = dense<[2, 3]> : !pair} : () -> !pair
      %b = "tf.Const"() {value = dense<[3, 2]> : !pair} : () -> !pair
      %0 = call @fold(%x, %a) : (!flat, !pair) -> !any
      %1 = call @fold(%x, %b) : (!flat, !pair) -> !any
      return %0, %1 : !any, !any
    }
    func.func private @fold(%x: !flat, %shape: !pair) -> !any {
      %0 = "tf.Reshape"(%x, %shape) : (!flat, !pair) -> !any
      return %0 : !any
    }"""
    results = conv_opt.evaluate(conv_opt.parse(lowered(text)), np.zeros(6, np.float32))
    assert [result.shape for result in results] == [(2, 3), (3, 2)]
