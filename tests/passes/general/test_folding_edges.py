"""Folding on edge values. The right values are XLA's for StableHLO and TensorFlow's for tf ops."""

import numpy as np
import pytest

import conv_opt

NAN, INF = "0x7FC00000", "0x7F800000"


def module(op, result, *operands):
    """`op` on constants, each given as its literal and its type."""
    types = [f"tensor<{type}>" for _, type in operands]
    constants = "".join(
        f"%{i} = stablehlo.constant dense<{literal}> : tensor<{type}>\n"
        for i, (literal, type) in enumerate(operands)
    )
    return f"""func.func @main() -> tensor<{result}> {{
      {constants}%r = {op} : ({", ".join(types)}) -> tensor<{result}>
      return %r : tensor<{result}>
    }}"""


def canonicalized(text):
    return conv_opt.run_passes(conv_opt.parse(text), "canonicalize")


def is_folded(module):
    return all("onst" in op.name for op in module.walk() if op.results)


def region(op, type):
    return f"""({{ ^bb0(%a: tensor<{type}>, %b: tensor<{type}>):
      %c = stablehlo.{op} %a, %b : tensor<{type}>
      stablehlo.return %c : tensor<{type}> }})"""


def reduce(op, type):
    return f'"stablehlo.reduce"(%0, %1) <{{dimensions = array<i64: 0>}}> {region(op, type)}'


ZEROS = ("[0.0, -0.0]", "2xf32"), ("[-0.0, 0.0]", "2xf32")
DOT = "stablehlo.dot_general %0, %1, contracting_dims = [0] x [0]"
ALGORITHM = (
    ", algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32, "
    "lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, "
    "allow_imprecise_accumulation = false>"
)
WINDOW = "<{window_dimensions = array<i64: 2>}>"
SELECT = """({ ^bb0(%p: tensor<i8>, %q: tensor<i8>):
  %g = stablehlo.compare GE, %p, %q : (tensor<i8>, tensor<i8>) -> tensor<i1>
  stablehlo.return %g : tensor<i1> }, """
SCATTER = (
    "<{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], "
    "scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}>"
)

# fmt: off
FOLDED = [
    ([-0.0, 0.0, -1.0], "stablehlo.sign %0", "3xf32", ("[-0.0, 0.0, -3.0]", "3xf32")),
    (-0.0, "stablehlo.sign %0", "bf16", ("-0.0", "bf16")),
    ([0.0, 0.0], "stablehlo.maximum %0, %1", "2xf32", *ZEROS),
    ([-0.0, -0.0], "stablehlo.minimum %0, %1", "2xf32", *ZEROS),
    ([0.0, 0.0], "stablehlo.clamp %0, %1, %2", "2xf32", *ZEROS, ("1.0", "f32")),
    (0.0, reduce("maximum", "f32"), "f32", ZEROS[0], ("-0.0", "f32")),
    (-0.0, reduce("minimum", "f32"), "f32", ZEROS[1], ("0.0", "f32")),
    ([255, 0], "stablehlo.convert %0", "2xui8", ("[300.0, -3.0]", "2xf32")),
    ([2**31 - 1, 0, -(2**31)], "stablehlo.convert %0", "3xi32",
     (f"[3.0e9, {NAN}, -3.0e9]", "3xf32")),
    ([2**63 - 1, 2**63 - 1], "stablehlo.convert %0", "2xi64",
     (f"[9223372036854775808.0, {INF}]", "2xf32")),
    (2**64 - 1, "stablehlo.convert %0", "ui64", ("1.0e30", "f64")),
    (127, "stablehlo.convert %0", "i8", ("200.0", "bf16")),
    (44, "stablehlo.convert %0", "i8", ("300", "i32")),
    (2.0**24, "stablehlo.convert %0", "bf16", ("16842753", "i32")),
    (False, "stablehlo.convert %0", "i1", ("(0.0, 1.0)", "complex<f32>")),
    ([0, 1, -1, 1, -13], "stablehlo.power %0, %1", "5xi8",
     ("[2, 1, -1, -1, 3]", "5xi8"), ("[-1, -5, -3, -2, 5]", "5xi8")),
    ([-128, -3], "stablehlo.divide %0, %1", "2xi8", ("[-128, -7]", "2xi8"), ("[-1, 2]", "2xi8")),
    ([-0.0, -3.0], "stablehlo.round_nearest_afz %0", "2xf32", ("[-0.3, -2.5]", "2xf32")),
    ([False, True], "stablehlo.compare LT, %0, %1, TOTALORDER", "2xi1", *ZEROS),
    ([3], "stablehlo.dynamic_slice %0, %1, sizes = [1]", "1xi32",
     ("[1, 2, 3]", "3xi32"), (2**64 - 1, "ui64")),
    (2, DOT, "i32", ("true", "2xi1"), ("true", "2xi1")),
    (2.0**24 + 1, DOT, "f64", ("[16777216.0, 1.0]", "2xf32"), ("1.0", "2xf32")),
    # Regions in a wider type.
    (257.0, reduce("add", "f32"), "f32", ("[256.0, 1.0]", "2xbf16"), ("0.0", "bf16")),
    (2.0**24 + 1, reduce("add", "f64"), "f64", ("[16777216.0, 1.0]", "2xf32"), ("0.0", "f32")),
    (400, reduce("add", "i32"), "i32", ("100", "3xi8"), ("100", "i8")),
    ([200, 220], f'"stablehlo.reduce_window"(%0, %1) {WINDOW} {region("add", "i32")}', "2xi32",
     ("[100, 100, 120]", "3xi8"), ("0", "i8")),
    ([0, 200, 0],
     f'"stablehlo.select_and_scatter"(%0, %1, %2) {WINDOW} {SELECT}{region("add", "i32")[1:]}',
     "3xi32", ("[1, 5, 2]", "3xi8"), ("100", "2xi8"), ("0", "i8")),
    ([1, 201], f'"stablehlo.scatter"(%0, %1, %2) {SCATTER} {region("add", "i32")}', "2xi32",
     ("1", "2xi8"), ("1", "2x1xi32"), ("100", "2xi8")),
    ([255, 0], '"tf.Cast"(%0)', "2xui8", ("[255.9, -0.9]", "2xf32")),
    (False, '"tf.Cast"(%0)', "i1", ("(0.0, 1.0)", "complex<f32>")),
    (10.0, '"tf.FloorDiv"(%0, %1)', "f16", ("-3.0", "f16"), ("-0.3", "f16")),
    ([0.0, -0.0, -2.0], '"tf.FloorMod"(%0, %1)', "3xf32",
     ("[3.0, -3.0, 1.0]", "3xf32"), ("[-3.0, 3.0, -3.0]", "3xf32")),
]
LEFT_ALONE = [
    ("stablehlo.divide %0, %1", "i32", ("1", "i32"), ("0", "i32")),
    ("stablehlo.remainder %0, %1", "i32", ("1", "i32"), ("0", "i32")),
    ("stablehlo.power %0, %1", "i32", ("3", "i32"), ("64", "i32")),
    ("stablehlo.power %0, %1", "complex<f32>", *[("(0.0, 0.0)", "complex<f32>")] * 2),
    ("stablehlo.divide %0, %1", "complex<f32>", *[("(0.0, 0.0)", "complex<f32>")] * 2),
    ("stablehlo.maximum %0, %1", "f32", ("1.0", "f32"), (NAN, "f32")),
    ("stablehlo.minimum %0, %1", "complex<f32>", *[("(0.0, 1.0)", "complex<f32>")] * 2),
    ("stablehlo.clamp %0, %1, %2", "f32", ("0.0", "f32"), (NAN, "f32"), ("1.0", "f32")),
    ("stablehlo.bitcast_convert %0", "i16", ("0x7F81", "bf16")),
    (reduce("maximum", "f32"), "f32", (f"[1.0, {NAN}]", "2xf32"), ("0.0", "f32")),
    (reduce("subtract", "i32"), "i32", ("[1, 2, 3]", "3xi32"), ("0", "i32")),
    (DOT + ALGORITHM, "f32", ("1.001", "2xf32"), ("1.0", "2xf32")),
    ('"tf.Cast"(%0)', "ui8", ("300.0", "f32")),
    ('"tf.Cast"(%0)', "i32", (NAN, "f32")),
]
# fmt: on


@pytest.mark.parametrize("case", FOLDED, ids=lambda case: f"{case[1][:32]} {case[2]}")
def test_folds_to_the_right_value(case):
    expected, *op = case
    folded = canonicalized(module(*op))
    assert is_folded(folded)
    # Unlike ==, repr tells the zeros apart.
    assert repr(conv_opt.evaluate(folded)[0].tolist()) == repr(expected)


@pytest.mark.parametrize("case", LEFT_ALONE, ids=lambda case: f"{case[0][:32]} {case[1]}")
def test_is_not_folded_where_back_ends_differ(case):
    assert not is_folded(canonicalized(module(*case)))


def test_an_algorithm_rounds_the_operands():
    text = module(DOT + ALGORITHM, "f32", ("[1.001, 256.0]", "2xf32"), ("1.0", "2xf32"))
    assert conv_opt.evaluate(conv_opt.parse(text))[0] == np.float32(257)


@pytest.mark.parametrize("narrow, wide", [("f32", "bf16"), ("i32", "f32"), ("i32", "i8")])
def test_a_region_cannot_narrow_or_change_the_kind_of_number(narrow, wide):
    zero = "0.0" if narrow == "f32" else "0"
    with pytest.raises(conv_opt.CompileError, match="needs a region that takes"):
        conv_opt.parse(module(reduce("add", wide), wide, (zero, f"2x{narrow}"), (zero, narrow)))


def test_the_stored_integers_of_a_quantized_constant_are_not_its_values():
    weights = "tensor<2x!quant.uniform<i8:f32, 0.5>>"
    text = f"""func.func @main() -> tensor<f32> {{
      %0 = stablehlo.constant dense<1.0> : tensor<2xf32>
      %1 = stablehlo.constant() <{{value = dense<[3, 4]> : tensor<2xi8>}}> : () -> {weights}
      %2 = {DOT} : (tensor<2xf32>, {weights}) -> tensor<f32>
      return %2 : tensor<f32>
    }}"""
    assert not is_folded(canonicalized(text))
