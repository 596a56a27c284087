"""Each tf op against recorded results and against its own type inference. No TensorFlow needed.

tests/data/make_op_results.py records the results. HYPOTHESIS_PROFILE=long draws many more cases.
"""

import re
from contextlib import suppress

import numpy as np
import pytest
from support.op_case import Case, Operand
from support.op_cases import TABLE, some_cases
from support.op_mutants import some_mutants
from support.recorded import RECORDED, flattened, recorded_cases

import conv_opt
from conv_opt.analysis.sizes import SizeAnalysis, known_ints
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, shape_of

DEFINED = {op.name.removeprefix("tf.") for op in tf.TF.operations}
ARITHMETIC = [op.name[3:] for op in tf.TF.operations if op.infer_ints is not TensorOp.infer_ints]
FOLLOW_SIZES = [
    op.name[3:]
    for op in tf.TF.operations
    if op.infer_dims not in (TensorOp.infer_dims, tf.ElementwiseOp.infer_dims)
]
SIZED_BY_DATA = "Call|Range|Where|^NonMaxSuppression(V2|V3)?$"
each_op = pytest.mark.parametrize("op", TABLE)


def op_in(module, name):
    return [op for op in module.body.block.first_op.body.ops if op.name == f"tf.{name}"][-1]


def test_every_op_has_cases():
    flow = tf.ControlFlowOp | tf.TensorListOp | tf.YieldOp | tf.ToBoolOp | tf.VarHandleOp
    # tests/passes/normalize runs these in whole networks.
    in_networks = {op.name[3:] for op in tf.TF.operations if issubclass(op, flow)}
    # tests/passes/quantization runs these in quantized layers.
    in_layers = "Uniform(Q|Deq|Req)|Xla(ConvV2|DotV2|Sharding)|CustomAggregator|Calibration"
    assert all(re.match(in_layers, name) for name in DEFINED - set(TABLE) - in_networks)
    assert set(TABLE) <= DEFINED


@pytest.mark.parametrize("op", np.load(RECORDED).files)
def test_results_are_the_recorded_ones(op):
    with np.load(RECORDED) as recorded:
        expected = recorded[op]
    actual = flattened(case.results for case in recorded_cases(op))
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


@each_op
def test_inferred_types_describe_the_results(op):
    for case in some_cases(op, values=("plain", "empty"), elements=TABLE[op][0][:1]):
        loose = case.with_constants(False)
        forms = [(case, form) for form in ("static", "batch", "dynamic", "unranked")]
        if len(loose.inputs) > len(case.inputs):
            forms += [(loose, "static"), (loose, "unranked")]
        for variant, form in forms:
            node = op_in(variant.module(form, results="unranked"), op)
            inferred = node.infer()
            assert list(map(element_of, inferred)) == list(map(element_of, node.results))
            for type, result in zip(inferred, case.results, strict=False):
                assert shapes.compatible(shape_of(type), result.shape), variant.text(form)
                if variant is case and form == "static" and not re.search(SIZED_BY_DATA, op):
                    assert shape_of(type) == result.shape, case.text()


@pytest.mark.parametrize("op", ARITHMETIC)
def test_shape_arithmetic_agrees_with_the_results(op):
    for case in some_cases(op, values=("ties", "special"), elements=("i32", "i64", "i8")):
        for variant in (case.with_constants(True), case):
            node = op_in(variant.module(), op)
            for value, result in zip(node.results, case.results, strict=False):
                ints = known_ints(value)
                assert shapes.compatible(ints, tuple(result.ravel().tolist())), variant.text()


@pytest.mark.parametrize("op", FOLLOW_SIZES)
def test_sizes_that_are_said_to_be_equal_are(op):
    for case in some_cases(op, values=("plain", "empty"), elements=TABLE[op][0][:1]):
        node, sizes = op_in(case.module("dynamic"), op), SizeAnalysis()
        arrays = [*(operand.array for operand in case.operands), *case.results]
        array_of = dict(zip((*node.operands, *node.results), arrays, strict=False))
        for value, result in zip(node.results, case.results, strict=False):
            dims = [
                n if isinstance(n, int) else array_of[n.source].shape[n.index] + n.offset
                for n in sizes.dims(value)
            ]
            assert tuple(dims) == result.shape, case.text("dynamic")


@each_op
def test_folding_keeps_the_results(op):
    for case in some_cases(op, values=("special", "empty"), elements=TABLE[op][0][:1]):
        constant = case.with_constants(True)
        folded = conv_opt.run_passes(constant.module(), "canonicalize")
        for actual, result in zip(
            conv_opt.evaluate(folded, *constant.inputs), case.results, strict=True
        ):
            np.testing.assert_array_equal(actual.astype(complex), result.astype(complex))


@each_op
def test_malformed_ops_raise_only_compile_errors(op):
    for _, text, inputs in some_mutants(op):
        with suppress(conv_opt.CompileError):
            module = conv_opt.parse(text)
            with suppress(conv_opt.CompileError):
                conv_opt.evaluate(module, *inputs or ())
            conv_opt.run_passes(module, "canonicalize,tf-shape-inference,canonicalize")


def test_sizes_are_followed_through_a_split_with_an_empty_part():
    """As `tf.signal.frame` takes a shape apart."""
    text = """func.func @main(%x: tensor<3x4xf32>, %y: tensor<?xf32>) -> tensor<*xf32> {
      %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
      %n = "tf.Const"() {value = dense<[1, -1, 0]> : tensor<3xi32>} : () -> tensor<3xi32>
      %0 = "tf.Shape"(%x) : (tensor<3x4xf32>) -> tensor<2xi32>
      %1:3 = "tf.SplitV"(%0, %n, %axis) : (tensor<2xi32>, tensor<3xi32>, tensor<i32>)
        -> (tensor<1xi32>, tensor<1xi32>, tensor<0xi32>)
      %2 = "tf.ConcatV2"(%1#1, %1#2, %1#0, %axis)
        : (tensor<1xi32>, tensor<0xi32>, tensor<1xi32>, tensor<i32>) -> tensor<2xi32>
      %3 = "tf.Reshape"(%y, %2) : (tensor<?xf32>, tensor<2xi32>) -> tensor<*xf32>
      return %3 : tensor<*xf32>
    }"""
    assert op_in(conv_opt.parse(text), "Reshape").infer_shape() == (4, 3)


def test_a_product_of_sizes_is_known():
    text = """func.func @main(%x: tensor<3x4xf32>, %y: tensor<?xf32>) -> tensor<*xf32> {
      %axis = "tf.Const"() {value = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
      %0 = "tf.Shape"(%x) : (tensor<3x4xf32>) -> tensor<2xi32>
      %1 = "tf.Prod"(%0, %axis) {keep_dims = true} : (tensor<2xi32>, tensor<1xi32>) -> tensor<1xi32>
      %2 = "tf.Reshape"(%y, %1) : (tensor<?xf32>, tensor<1xi32>) -> tensor<*xf32>
      return %2 : tensor<*xf32>
    }"""
    assert op_in(conv_opt.parse(text), "Reshape").infer_shape() == (12,)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("AvgPool", [], {"ksize": [1, 2000, 2000, 1], "strides": [1] * 4, "padding": "SAME"}),
        ("LRN", [], {"depth_radius": 2**40}),
        ("Pad", [[[0, 2**30]] * 4], {}),
        ("ResizeBilinear", [[2**31 - 1, 2]], {}),
        ("ResizeNearestNeighborGrad", [[2, 2**31 - 1]], {}),
    ],
)
def test_huge_windows_and_sizes_are_refused(op, operands, attributes):
    arrays = [np.ones((1, 2, 2, 1), np.float32), *(np.array(o, np.int32) for o in operands)]
    case = Case(op, tuple(map(Operand, arrays)), attributes, ("f32",))
    with pytest.raises(conv_opt.CompileError, match="too large to evaluate"):
        conv_opt.evaluate(case.module(results="unranked"), *case.inputs)


def test_batch_norm_needs_a_variance_per_channel():
    x, vector = np.ones((1, 2, 2, 3), np.float32), np.ones(3, np.float32)
    operands = tuple(map(Operand, (x, vector, vector, vector, np.array(1, np.float32))))
    case = Case("FusedBatchNormV3", operands, {"is_training": False}, ("f32",) * 6, defined=1)
    with pytest.raises(conv_opt.CompileError, match="needs one value per channel"):
        conv_opt.evaluate(case.module(results="unranked"), *case.inputs)


@pytest.mark.parametrize(
    ("shape", "sizes", "expected"),
    [((0, 2, 3), [0, -1], (0, 6)), ((0, 2, 3), [-1, 0], (6, 0)), ((0, 6), [0, 2, -1], (0, 2, 3))],
)
def test_an_empty_batch_is_flattened_as_in_tensorflow(shape, sizes, expected):
    operands = (Operand(np.ones(shape, np.float32)), Operand(np.array(sizes, np.int32)))
    assert Case("Reshape", operands, {}, ("f32",)).results[0].shape == expected
