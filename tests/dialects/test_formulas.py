"""Both builders give a formula the same meaning."""

import numpy as np
import pytest

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.geometry import Window
from conv_opt.ir.tensors import with_shape

X = np.arange(-5, 5, dtype=np.float32).reshape(2, 5)
ROW = np.arange(5, dtype=np.float32)
each_builder = pytest.mark.parametrize("builder", [FormulaBuilder, HloBuilder])


def computed(builder, formula):
    text = "func.func @main(%x: tensor<2x5xf32>) { return }"
    function = (module := conv_opt.parse(text)).ops.first
    build = builder(end := function.body.block.last_op)
    end.operands = [formula(build.tensor(function.args[0])).value]
    function.update_function_type()
    module.verify()
    return conv_opt.evaluate(module, X)[0]


@each_builder
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (lambda x, rows: x.apply(tf.AddNOp, rows), X + ROW),
        (lambda x, rows: rows.apply(tf.ReluGradOp, x), ROW * (X > 0)),
        (lambda x, rows: x.apply(tf.ClipByValueOp, -rows, rows), X.clip(-ROW, ROW)),
        (lambda x, rows: rows.apply(tf.SquareOp, type=with_shape(x.value, (2, 5))), [ROW**2] * 2),
    ],
)
def test_a_broadcast_stays_for_an_op_that_needs_it(builder, formula, expected):
    actual = computed(builder, lambda x: formula(x, x.like(ROW).broadcast_to(x.dims)))
    np.testing.assert_array_equal(actual, expected)


@each_builder
def test_a_window_may_be_dilated(builder):
    window = Window((1, 2), (1, 1), (1, 3), "VALID")
    actual = computed(builder, lambda x: x.pool(tf.SumOp, window))
    np.testing.assert_array_equal(actual, X[:, :2] + X[:, 3:])
