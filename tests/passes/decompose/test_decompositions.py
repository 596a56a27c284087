"""Each decomposition, written as tf ops, gives the op's results."""

import numpy as np
import pytest
from support.lowering import assert_close
from support.op_case import DTYPES, Case, Operand
from support.op_cases import LONG, TABLE, cases

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import ApplyFormulas
from conv_opt.ir.symbols import all_functions
from conv_opt.passes.decompose.driver import DECOMPOSITIONS
from conv_opt.rewrite.pattern import apply_patterns

OPS = [op.name[3:] for op in tf.TF.operations if DECOMPOSITIONS[op] and op.name[3:] in TABLE]
UNCHANGED = ("BroadcastGradientArgs", "NoOp")
"""One is only decomposed inside a gradient, and the other has no results."""


def decomposed(module):
    """Whether that changed it."""
    changed = False
    for function in all_functions(module):
        changed |= apply_patterns(function, ApplyFormulas(DECOMPOSITIONS))
        function.update_function_type()
    return changed


@pytest.mark.parametrize("op", OPS)
def test_results_stay(op):
    elements = [each for each in ("f32", "i32") if each in TABLE[op][0]] or TABLE[op][0][:1]
    changed = False
    for index, case in enumerate(cases(op, 30 if LONG else 3, elements)):
        module = case.module(("static", "batch", "dynamic")[index % 3])
        changed |= decomposed(module)
        module = conv_opt.parse(conv_opt.to_text(module))
        assert_close(conv_opt.evaluate(module, *case.inputs), case.results, case.text())
    assert changed or op in UNCHANGED


LOWEST = -(2**31)


@pytest.mark.parametrize(
    ("op", "element", "x", "y", "expected"),
    [
        ("Mod", "i32", [LOWEST, LOWEST, 5, -7, 7], [3, -1, LOWEST, 2, -2], [-2, 0, 5, -1, 1]),
        ("LeftShift", "ui32", [1, 3], [31, 2], [2**31, 12]),
    ],
)
def test_integers_at_their_limits(op, element, x, y, expected):
    operands = tuple(Operand(np.array(each, DTYPES[element])) for each in (x, y))
    case = Case(op, operands, elements=(element,))
    assert decomposed(module := case.module())
    module.verify()
    assert conv_opt.evaluate(module, *case.inputs)[0].tolist() == expected


def test_a_mean_of_unknown_rank_stays():
    assert not any(decomposed(case.module("unranked")) for case in cases("Mean", 4, ["f32"]))


@pytest.mark.parametrize(
    ("op", "element"),
    [("ZerosLike", "string"), ("MatrixBandPart", "string"), ("Dilation2D", "qint8")],
)
def test_an_op_stays_if_its_elements_are_no_numbers(op, element):
    [case] = cases(op, 1, ["f32"])
    assert not decomposed(conv_opt.parse(case.text().replace("f32>", f"!tf_type.{element}>")))
