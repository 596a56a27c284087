"""What the table of op cases does not reach: run-time operands, bad indices, and layout."""

from dataclasses import replace

import numpy as np
import pytest
from support.lowering import assert_close, lowered
from support.op_case import Case, Operand
from support.op_cases import cases

import conv_opt
from conv_opt.ir.walking import all_ops


def run(text, *inputs):
    return conv_opt.evaluate(conv_opt.parse(text), *inputs)


def case_of(op, *arrays, elements=("f32",), **attributes):
    return Case(op, tuple(map(Operand, arrays)), attributes, elements)


@pytest.mark.parametrize(
    ("op", "free"),
    [("TopKV2", 2), ("Roll", 2), ("MatrixBandPart", 3), ("DynamicStitch", 6), ("ScatterNd", 3)],
)
def test_operands_known_only_at_run_time(op, free):
    for case in cases(op, 4, ["f32"]):
        operands = (*case.with_constants(False).operands[:free], *case.operands[free:])
        loose = replace(case, operands=operands)
        text = lowered(loose.text("static", "static" if op == "DynamicStitch" else "dynamic"))
        assert_close(run(text, *loose.inputs), case.results, text)


@pytest.mark.parametrize("form", ["static", "dynamic"])
def test_one_slice_is_written_in_place(form):
    x, row = np.zeros((3, 2), np.float32), np.ones((1, 2), np.float32)
    case = case_of("TensorScatterUpdate", x, np.array([[2]], np.int32), row)
    sizes = "2" if form == "static" else "?"
    types = [f"tensor<3x{sizes}xf32>", "tensor<1x1xi32>", f"tensor<1x{sizes}xf32>"]
    text = lowered(case.text_with(types, types[:1]))
    assert "dynamic_update_slice" in text and "scatter" not in text
    assert run(text, *case.inputs)[0].tolist() == [[0, 0], [0, 0], [1, 1]]


@pytest.mark.parametrize(
    ("op", "expected"),
    [("GatherNd", [0, 2, 0]), ("TensorScatterUpdate", [1, 8, 3]), ("TensorScatterAdd", [1, 10, 3])],
)
def test_a_bad_index_is_an_error_unless_it_is_ignored(op, expected):
    arrays = [np.float32([1, 2, 3]), np.int32([[-1], [1], [3]]), np.float32([7, 8, 9])]
    arrays = arrays[: 2 if op == "GatherNd" else 3]
    with pytest.raises(conv_opt.CompileError, match="out of range"):
        run(case_of(op, *arrays).text(results="unranked"), *arrays)
    text = case_of(op, *arrays, bad_indices_policy="IGNORE").text()
    assert run(text, *arrays)[0].tolist() == run(lowered(text), *arrays)[0].tolist() == expected


def test_nan_ranks_highest_and_ties_keep_their_order():
    x = np.float32([1, np.nan, -0.0, 0, np.inf, 1])
    case = case_of("TopKV2", x, np.int32(6), elements=("f32", "i32"))
    for text in (case.text(), lowered(case.text())):
        assert run(text, *case.inputs)[1].tolist() == [1, 4, 0, 5, 2, 3]


def test_suppression_without_padding_is_evaluated_but_not_lowered():
    boxes = np.float32([[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]])
    arrays = boxes, np.float32([0.5, 0.9, 0.1]), np.int32(3), np.float32(0.5), np.float32(0)
    case = case_of("NonMaxSuppressionV4", *arrays, elements=("i32", "i32"))
    assert [result.tolist() for result in case.results] == [[1, 2], 2]
    with pytest.raises(conv_opt.CompileError, match="without pad_to_max_output_size"):
        lowered(case.text("static", "dynamic"))


BETWEEN_CONVOLUTIONS = {
    "Roll": '%y = "tf.Roll"(%x, %shifts, %axes) : (!x, tensor<2xi32>, tensor<2xi32>) -> !x',
    "Cumsum": '%y = "tf.Cumsum"(%x, %last) {reverse = true} : (!x, tensor<i32>) -> !x',
    "Atan2": '%y = "tf.Atan2"(%x, %x) : (!x, !x) -> !x',
    "GatherNd": '%y = "tf.GatherNd"(%x, %swap) : (!x, tensor<2x1xi32>) -> !x',
    "Scatter": '%y = "tf.TensorScatterMax"(%x, %swap, %x) : (!x, tensor<2x1xi32>, !x) -> !x',
    "Bitcast": """%bits = "tf.Bitcast"(%x) : (!x) -> !bits
      %cut = "tf.BitwiseAnd"(%bits, %last) : (!bits, tensor<i32>) -> !bits
      %y = "tf.Bitcast"(%cut) : (!bits) -> !x""",
}


@pytest.mark.parametrize("name", BETWEEN_CONVOLUTIONS)
def test_layout_flows_through(name):
    window = '{padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<3x3x3x3xf32>) -> !x'
    before = conv_opt.parse(f"""!x = tensor<2x4x5x3xf32>
    !bits = tensor<2x4x5x3xi32>
    func.func @main(%image: !x, %w: tensor<3x3x3x3xf32>) -> !x {{
      %shifts = "tf.Const"() {{value = dense<[1, -2]> : tensor<2xi32>}} : () -> tensor<2xi32>
      %axes = "tf.Const"() {{value = dense<[1, -1]> : tensor<2xi32>}} : () -> tensor<2xi32>
      %last = "tf.Const"() {{value = dense<-1> : tensor<i32>}} : () -> tensor<i32>
      %swap = "tf.Const"() {{value = dense<[[1], [0]]> : tensor<2x1xi32>}} : () -> tensor<2x1xi32>
      %x = "tf.Conv2D"(%image, %w) {window}
      {BETWEEN_CONVOLUTIONS[name]}
      %z = "tf.Conv2D"(%y, %w) {window}
      return %z : !x
    }}""")
    after = conv_opt.run_passes(before.clone(), "to-nchw")
    assert [op.name for op in all_ops(after)].count("tf.Transpose") == 2
    assert all(conv_opt.compare(before, after))


def test_rows_of_paddings_stay_known_through_a_gather():
    text = """func.func @main(%x: tensor<4x?xf32>, %n: tensor<i32>) -> tensor<?x?xf32> {
      %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
      %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
      %swap = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
      %0 = "tf.Pack"(%n, %n) : (tensor<i32>, tensor<i32>) -> tensor<2xi32>
      %1 = "tf.Pack"(%zero, %one) : (tensor<i32>, tensor<i32>) -> tensor<2xi32>
      %2 = "tf.Pack"(%0, %1) : (tensor<2xi32>, tensor<2xi32>) -> !pads
      %3 = "tf.GatherV2"(%2, %swap, %zero) : (!pads, tensor<2xi32>, tensor<i32>) -> !pads
      %4 = "tf.Pad"(%x, %3) : (tensor<4x?xf32>, !pads) -> tensor<?x?xf32>
      return %4 : tensor<?x?xf32>
    }""".replace("!pads", "tensor<2x2xi32>")
    assert all_ops(conv_opt.parse(text))[-2].infer_shape() == (5, None)


@pytest.mark.parametrize(
    ("length", "divisor", "expected"), [("7", "2.0", 4), ("?", "2.0", None), ("7", "0.0", None)]
)
def test_a_size_that_is_computed_in_floats(length, divisor, expected):
    text = f"""func.func @main(%x: tensor<{length}xf32>, %one: tensor<f32>) -> tensor<?xf32> {{
      %divisor = "tf.Const"() {{value = dense<{divisor}> : tensor<f32>}} : () -> tensor<f32>
      %0 = "tf.Shape"(%x) : (tensor<{length}xf32>) -> tensor<1xi32>
      %1 = "tf.Cast"(%0) : (tensor<1xi32>) -> tensor<1xf32>
      %2 = "tf.RealDiv"(%1, %divisor) : (tensor<1xf32>, tensor<f32>) -> tensor<1xf32>
      %3 = "tf.Ceil"(%2) : (tensor<1xf32>) -> tensor<1xf32>
      %4 = "tf.Cast"(%3) : (tensor<1xf32>) -> tensor<1xi32>
      %5 = "tf.Fill"(%4, %one) : (tensor<1xi32>, tensor<f32>) -> tensor<?xf32>
      return %5 : tensor<?xf32>
    }}"""
    assert all_ops(conv_opt.parse(text))[-2].infer_shape() == (expected,)
    assert ("dynamic" in lowered(text)) == (expected is None)
