"""--to-linalg keeps results, by our interpreter. test_linalg_back_ends.py asks MLIR and IREE."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.branching import branching_network
from support.commands import EXAMPLES
from support.functions import rewritten
from support.hlo_convolutions import hlo_convolution
from support.iree_gaps import GAPS
from support.linalg_cases import edge_values, indexing_cases, one_op, pairs, region, type_of
from support.lowering import NAMES, assert_close, lowered_cases
from support.networks import assert_same_results, dynamic_network, networks
from support.op_case import DTYPES, dense_text, tensor_text
from support.op_cases import cases
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

import conv_opt

seeds = st.integers(0, 2**32)
INTEGERS = ["i8", "ui8", "i32", "ui32", "i64", "ui64"]
FLOATS = ["f16", "bf16", "f32", "f64"]


def read_by_stock_xdsl(text):
    ctx = Context()
    for name in ("builtin", "func", "linalg", "tensor", "arith", "math", "scf"):
        ctx.register_dialect(name, get_all_dialects()[name])
    module = Parser(ctx, text).parse_module()
    module.verify()
    return module


def results(text, *arrays):
    """Of the lowered function, as xDSL reads it without our dialects."""
    return conv_opt.evaluate(read_by_stock_xdsl(rewritten(text, "to-linalg")), *arrays)


def assert_identical(text, *arrays):
    expected = conv_opt.evaluate(conv_opt.parse(text), *arrays)
    for got, want in zip(results(text, *arrays), expected, strict=True):
        assert got.dtype == want.dtype
        if want.dtype.kind not in "biu":
            got, want = got.astype(float), want.astype(float)
            assert (np.signbit(got) == np.signbit(want))[want == 0].all(), text
        np.testing.assert_array_equal(got, want, text)


@settings(max_examples=settings().max_examples // 3)
@given(networks())
def test_networks(text):
    try:
        assert_same_results(text, "to-linalg")
    except conv_opt.CompileError as error:
        assert "rank" in str(error)


@pytest.mark.parametrize("seed", range(4))
def test_dynamic_sizes_and_control_flow(seed):
    assert_same_results(dynamic_network(seed)[0], "to-linalg")
    assert_same_results(branching_network(seed), "to-linalg")


@pytest.mark.parametrize(
    "name", sorted({*NAMES[::6], "Pack", "TopKV2", "MaxPoolGrad", "UnsortedSegmentSum", "Einsum"})
)
def test_op(name):
    for case, text in lowered_cases(name, cases(name, 1)[:3] + cases(name, 1, ["f32"], "empty")):
        try:
            got = results(text, *case.inputs)
        except conv_opt.CompileError as error:
            limits = (
                "complex",
                "stablehlo.fft",
                "arith.remf",
                "sorts along an axis of dynamic size",
            )
            assert any(limit in str(error) for limit in limits), f"{error}\n{text}"
        else:
            assert_close(got, case.results, text)


@given(seeds, st.sampled_from([1, 2, 2, 3]), st.sampled_from([1, 1, 2]))
def test_any_convolution(seed, rank, batch_groups):
    text, arguments = hlo_convolution(seed, rank, batch_groups)
    np.testing.assert_array_equal(
        results(text, *arguments)[0], conv_opt.evaluate(conv_opt.parse(text), *arguments)[0], text
    )
    assert ("linalg.conv_2d" in rewritten(text, "to-linalg")) or rank != 2 or batch_groups > 1


@pytest.mark.parametrize("name", GAPS)
def test_windows_and_products_on_a_dynamic_batch(name):
    text, shapes, _ = GAPS[name]
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-4, 5, shape).astype("f4") for shape in shapes]
    assert_close(results(text, *arrays), conv_opt.evaluate(conv_opt.parse(text), *arrays))


def test_quantized_layers_sum_integers():
    samples = EXAMPLES / "shapes_samples.npz"
    text = rewritten((EXAMPLES / "shapes.mlir").read_text(), f"quantize{{calibration={samples}}}")
    lowered = rewritten(text, "to-linalg")
    products = re.findall(r"linalg\.(?:conv|\w*matmul).* -> (.*)", lowered)
    assert len(products) > 2 and all(type.endswith("xi32>") for type in products)
    images = np.load(samples)["arg0"][:1]
    expected = conv_opt.evaluate(conv_opt.parse(rewritten(text, "to-stablehlo")), images)
    assert_close(conv_opt.evaluate(read_by_stock_xdsl(lowered), images), expected)


@pytest.mark.parametrize(
    ("names", "elements"),
    [
        ("add multiply maximum minimum", ["i1", *INTEGERS, *FLOATS]),
        ("shift_left shift_right_logical shift_right_arithmetic power", INTEGERS),
        ("divide remainder", [*INTEGERS, *FLOATS[:3]]),
    ],
)
def test_binary_ops_at_the_edges(names, elements):
    for name in names.split():
        for element in elements:
            x, y = pairs(element)
            if name in ("divide", "remainder") and element in INTEGERS:
                x, y = x[y != 0], y[y != 0]
            assert_identical(one_op(f"stablehlo.{name}", [x, y], type_of(x)), x, y)


@pytest.mark.parametrize(("name", "expected"), [("divide", [-1, -1]), ("remainder", [7, -7])])
def test_division_by_zero_is_as_in_xla(name, expected):
    x, y = np.array([[7, -7], [0, 0]], "i4")
    assert results(one_op(f"stablehlo.{name}", [x, y], type_of(x)), x, y)[0].tolist() == expected


@pytest.mark.parametrize(
    ("names", "elements"),
    [
        ("abs sign negate", ["i8", "i64", *FLOATS]),
        ("not popcnt count_leading_zeros", INTEGERS),
        ("floor ceil round_nearest_afz round_nearest_even logistic", FLOATS),
    ],
)
def test_unary_ops_at_the_edges(names, elements):
    for name in names.split():
        for x in map(edge_values, elements):
            assert_identical(one_op(f"stablehlo.{name}", [x], type_of(x)), x)


@pytest.mark.parametrize("name", ["erf", "erfc", "asin", "acosh", "sinh", "square"])
def test_functions_of_chlo(name):
    x = np.array([-9, -0.5, 0, 0.3, 1, 2, 7, np.inf, np.nan], "f4")
    text = one_op(f"chlo.{name}", [x], type_of(x))
    np.testing.assert_allclose(results(text, x), conv_opt.evaluate(conv_opt.parse(text), x), 1e-5)


@pytest.mark.parametrize("source", ["i1", *INTEGERS, *FLOATS])
def test_conversions(source):
    x = edge_values(source)
    for target in ["i1", *INTEGERS, *FLOATS]:
        assert_identical(one_op("stablehlo.convert", [x], tensor_text(x.shape, target)), x)


@pytest.mark.parametrize(
    ("element", "order"),
    [
        ("i1", "UNSIGNED"),
        ("i8", "SIGNED"),
        ("ui8", "UNSIGNED"),
        ("f32", "FLOAT"),
        ("f32", "TOTALORDER"),
    ],
)
def test_comparisons(element, order):
    x, y = pairs(element)
    for direction in ("EQ", "NE", "LT", "LE", "GT", "GE"):
        settings = f"""{{comparison_direction = #stablehlo<comparison_direction {direction}>,
          compare_type = #stablehlo<comparison_type {order}>}}"""
        assert_identical(
            one_op("stablehlo.compare", [x, y], f"tensor<{x.size}xi1>", settings), x, y
        )


@pytest.mark.parametrize("element", INTEGERS)
def test_starts_outside_the_operand(element):
    for text, arrays in indexing_cases(element):
        assert_identical(text, *arrays)


@pytest.mark.parametrize("length", [1, 2, 5, 8, 23])
def test_sorting_is_stable(length):
    x = np.random.default_rng(length).integers(0, 16, (length, 3)).astype("i4")
    by_high_bits = region(
        "i32",
        "%low = stablehlo.constant dense<3> : T",
        "%p = stablehlo.or %a, %low : T",
        "%q = stablehlo.or %b, %low : T",
        "%r = stablehlo.compare GT, %p, %q : (T, T) -> tensor<i1>",
        result="tensor<i1>",
    )
    text = one_op("stablehlo.sort", [x], type_of(x), f"({by_high_bits}) {{dimension = 0}}")
    expected = np.take_along_axis(x, np.argsort(-(x | 3), 0, kind="stable"), 0)
    np.testing.assert_array_equal(results(text, x)[0], expected)


@pytest.mark.parametrize(
    "array",
    [
        *(edge_values(element) for element in [*FLOATS, "ui8", "i64"]),
        np.array([1, 2**24 + 2], "f4"),
        np.full(3, -np.inf, "f4"),
        np.tile(edge_values("f32"), 4),
        np.arange(200) % 3 == 0,
    ],
)
def test_xdsl_reads_constants_as_they_are_meant(array):
    """Whether we print them, or it does."""
    text = f"""func.func @main() -> {type_of(array)} {{
      %0 = stablehlo.constant {dense_text(array)}
      return %0 : {type_of(array)}
    }}"""
    module = conv_opt.run_passes(conv_opt.parse(text), "to-linalg")
    for printed in (conv_opt.to_text(module), conv_opt.to_text(module, generic=True), str(module)):
        for read in (read_by_stock_xdsl, conv_opt.parse):
            assert conv_opt.evaluate(read(printed))[0].tobytes() == array.tobytes()


def test_an_axis_that_may_have_size_1_is_broadcast():
    text = """func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %0 = "tf.AddV2"(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    for x, y in (([1], [2, 3]), ([1, 5], [2]), ([1, 5], [2, 3])):
        assert results(text, x, y)[0].tolist() == np.add(x, y).tolist()


@pytest.mark.parametrize(("index", "expected"), [(0, 0), (1, 1), (2, 2), (3, 2), (-1, 2)])
def test_a_case_out_of_range_takes_the_last_branch(index, expected):
    branches = ", ".join(
        f"{{%c = stablehlo.constant dense<{n}> : tensor<i32>\n stablehlo.return %c : tensor<i32>}}"
        for n in range(3)
    )
    selector = np.array(index, "i4")
    text = one_op("stablehlo.case", [selector], "tensor<i32>", f"({branches})")
    assert results(text, selector) == [expected]


def test_batch_norm():
    x, *vectors = (np.random.default_rng(0).uniform(1, 2, s).astype("f4") for s in [(2, 3, 3), 3])
    arrays = [x, *(vectors[0] + n for n in range(4))]
    settings = "{epsilon = 0.5 : f32, feature_index = 1}"
    text = one_op("stablehlo.batch_norm_inference", arrays, type_of(x), settings)
    assert_close(results(text, *arrays), conv_opt.evaluate(conv_opt.parse(text), *arrays))


def test_a_sum_in_half_precision_is_taken_in_f32():
    arrays = [np.ones(5000, DTYPES["f16"]), np.zeros((), DTYPES["f16"])]
    settings = f"({region('f16', '%r = stablehlo.add %a, %b : T')}) {{dimensions = array<i64: 0>}}"
    text = one_op("stablehlo.reduce", arrays, "tensor<f16>", settings)
    assert results(text, *arrays) == [5000]
    [addition] = (line for line in rewritten(text, "to-linalg").splitlines() if "addf" in line)
    assert addition.endswith("f32")
