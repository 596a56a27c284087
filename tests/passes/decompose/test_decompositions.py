"""Each decomposition, written as tf ops, gives the op's results."""

import pytest
from support.lowering import assert_close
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


@pytest.mark.parametrize("op", OPS)
def test_results_stay(op):
    elements = [each for each in ("f32", "i32") if each in TABLE[op][0]] or TABLE[op][0][:1]
    changed = False
    for index, case in enumerate(cases(op, 30 if LONG else 3, elements)):
        module = case.module(("static", "batch", "dynamic")[index % 3])
        for function in all_functions(module):
            changed |= bool(apply_patterns(function, ApplyFormulas(DECOMPOSITIONS)))
            function.update_function_type()
        module = conv_opt.parse(conv_opt.to_text(module))
        assert_close(conv_opt.evaluate(module, *case.inputs), case.results, case.text())
    assert changed or op in UNCHANGED
