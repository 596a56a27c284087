"""Every op that lowers to StableHLO also runs on LiteRT, unless this file says what is missing."""

import numpy as np
import pytest
from support.functions import Function
from support.op_cases import LONG, TABLE, cases
from xdsl.dialects.builtin import f32

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.tf import protos
from conv_opt.ir.layout import NHWC
from conv_opt.ir.tensors import tensor_type
from conv_opt.passes.targets.stablehlo.patterns import has_rule
from conv_opt.passes.targets.tflite.builtins import KERNELS
from conv_opt.passes.targets.tflite.rules import RULES

pytest.importorskip("ai_edge_litert")
litert = pytest.importorskip("support.litert")

MISSING = {
    "a complex number made of its parts": "Complex Conj",
    "any Fourier transform but the real one in two axes": (
        "FFT FFT2D FFT3D IFFT IFFT2D IFFT3D IRFFT IRFFT2D IRFFT3D RFFT3D"
    ),
    "a generator that goes on as TensorFlow's does": "RandomUniform",
}
MISSING_FOR_I32 = {
    "a product of integer matrices": "MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum",
    "a convolution of integers": "Conv2D Conv2DBackpropInput",
}
NEVER, NOT_I32 = (" ".join(table.values()).split() for table in (MISSING, MISSING_FOR_I32))

LIMITS = ("powers of two", "no such cast")
"""Parts of the reasons for which some cases of the other ops are refused."""
DYNAMIC_LIMITS = ("dynamic", "static height", "static sizes", "is not known", "is unknown")

WITHOUT_CASES = {"ToBool", "XlaConvV2", "XlaDotV2"}
OPS = [op.name[3:] for op in tf.TF.operations if has_rule(op) or op in KERNELS or RULES[op]]


def assert_right(text, *arrays):
    expected, model = conv_opt.evaluate(conv_opt.parse(text), *arrays), litert.exported(text)
    for xnnpack in (True, False):
        interpreter = litert.interpreter_of(model, xnnpack)
        # Constant indices may tie an input to a size that the file does not start with.
        for detail, array in zip(interpreter.get_input_details(), arrays, strict=True):
            interpreter.resize_tensor_input(detail["index"], array.shape, strict=True)
        litert.assert_agree(litert.invoke(interpreter, *arrays), expected, context=text)


def runs(case, form):
    if not all(result.size for result in case.results):  # LiteRT's Python API cannot fetch it.
        return False
    try:
        assert_right(case.text(form), *case.inputs)
    except conv_opt.CompileError as error:
        limits = LIMITS if form == "static" else LIMITS + DYNAMIC_LIMITS
        assert any(limit in str(error) for limit in limits), f"{error}\n{case.text(form)}"
        return False
    return True


def elements_of(op):
    usual = [each for each in ("f32", "i32") if each in TABLE[op][0]]
    return usual[:1] if op in NOT_I32 else usual or TABLE[op][0][:1]


def test_only_these_ops_have_no_cases():
    assert {op for op in OPS if op not in TABLE} == WITHOUT_CASES


@pytest.mark.parametrize("op", [op for op in OPS if op in TABLE and op not in NEVER])
def test_an_op_runs(op):
    for element in elements_of(op):
        chosen = cases(op, 30, [element])
        static = (runs(case, "static") for case in chosen)
        assert any(list(static) if LONG else static)
    for index, case in enumerate(cases(op, 20 if LONG else 2, elements_of(op)[:1])):
        runs(case, ("batch", "dynamic")[index % 2])


@pytest.mark.parametrize("op", NEVER + NOT_I32)
def test_a_listed_op_is_refused(op):
    assert op in OPS
    with pytest.raises(conv_opt.CompileError, match="has no builtin form in LiteRT"):
        for case in cases(op, 4, ["i32"] if op in NOT_I32 else elements_of(op)):
            litert.exported(case.text())


def module(op, result, *types):
    arguments = ", ".join(f"%a{i}: tensor<{type}>" for i, type in enumerate(types))
    names = ", ".join(f"%a{i}" for i in range(len(types)))
    signature = ", ".join(f"tensor<{type}>" for type in types)
    return f"""func.func @main({arguments}) -> tensor<{result}> {{
      %y = "tf.{op}"({names}) : ({signature}) -> tensor<{result}>
      return %y : tensor<{result}>
    }}"""


INTEGERS = {"i8": np.int8, "ui8": np.uint8, "i16": np.int16, "i32": np.int32}


@pytest.mark.parametrize("element", INTEGERS)
@pytest.mark.parametrize("op", ["BitwiseAnd", "BitwiseOr", "LeftShift"])
def test_bits_over_the_whole_range(op, element):
    limits = np.iinfo(dtype := INTEGERS[element])
    x = np.random.default_rng(0).integers(limits.min, limits.max, 40, dtype)
    x[:10] = np.array([limits.min, limits.max, -1, 0, 1, 2, 7, 15, 30, 31]).astype(dtype)
    text = module(op, f"40x40x{element}", f"40x1x{element}", f"40x{element}")
    assert_right(text, x[:, None], x)


@pytest.mark.parametrize("element", INTEGERS)
def test_a_mean_of_integers_neither_overflows_nor_rounds_down(element):
    limits = np.iinfo(dtype := INTEGERS[element])
    x = np.array([[limits.max] * 3, [limits.min, limits.min, 0], [limits.min, 1, 2]], dtype)
    assert_right(module("Mean", f"3x{element}", f"3x3x{element}", "i32"), x, np.array(1, np.int32))


@pytest.mark.parametrize("ids", [2, -1, [3, -1], [[0, 3, -5], [3, 3, 0]]])
@pytest.mark.parametrize("element", ["f32", "i8", "i32"])
@pytest.mark.parametrize("kind", ["Max", "Min", "Prod", "Sum"])
def test_empty_segments_and_negative_ids(kind, element, ids):
    ids, x = np.array(ids, np.int32), np.arange(-5, 7, dtype=INTEGERS.get(element, np.float32))
    id_type = "x".join([*map(str, ids.shape), "i32"])
    result = "x".join(["?", *"232"[ids.ndim :], element])
    text = module(f"UnsortedSegment{kind}", result, f"2x3x2x{element}", id_type, "i32")
    assert_right(text, x.reshape(2, 3, 2), ids, np.array(5, np.int32))


def test_an_id_that_is_too_large_stops_the_model_as_in_tensorflow():
    model = litert.exported(module("UnsortedSegmentSum", "?xf32", "2xf32", "2xi32", "i32"))
    with pytest.raises(RuntimeError, match="num_segments"):
        litert.run(model, np.ones(2, np.float32), np.int32([0, 3]), np.array(3, np.int32))


@pytest.mark.parametrize(("op", "sign"), [("TensorScatterMax", -1), ("TensorScatterMin", 1)])
def test_a_scatter_keeps_an_infinity(op, sign):
    x, updates = (sign * np.float32(v) for v in ([np.inf, np.inf, 1], [np.inf, 2, np.inf]))
    text = module(op, "3xf32", "3xf32", "3x1xi32", "3xf32")
    assert_right(text, x, np.int32([[0], [1], [2]]), updates)


def test_a_general_product():
    f, numbers = Function(), tf.XlaDotV2Op.encode([[1], [2], [3, 0], [0, 3]])
    x, y = f.argument(2, 3, 4, 5), f.argument(5, 6, 3, 2)
    result = tensor_type((3, 4, 6), f32)
    product = f(tf.XlaDotV2Op, x, y, type=result, dimension_numbers=numbers, precision_config="")
    shapes = (2, 3, 4, 5), (5, 6, 3, 2)
    assert_right(f.text(product), *(f.rng.normal(size=s).astype(np.float32) for s in shapes))


@pytest.mark.parametrize(
    ("strides", "spread", "dilations", "groups"),
    [((2, 1), (1, 1), (1, 1), 2), ((1, 1), (2, 3), (1, 1), 1), ((1, 1), (1, 1), (2, 1), 4)],
)
def test_a_general_convolution(strides, spread, dilations, groups):
    f, shapes = Function(), [(2, 5, 6, 4), (3, 2, 4 // groups, 8)]
    pads = f.ints([1, 2, 0, 1], shape=(2, 2))
    window = f.ints(strides), pads, f.ints(spread), f.ints(dilations), f.ints([groups], shape=())
    settings = {"dimension_numbers": protos.encode_layouts(NHWC), "precision_config": ""}
    operands = [f.argument(*shape) for shape in shapes]
    y = f(tf.XlaConvV2Op, *operands, *window, type=tensor_type((None,) * 4, f32), **settings)
    assert_right(f.text(y), *(f.rng.normal(size=s).astype(np.float32) for s in shapes))
