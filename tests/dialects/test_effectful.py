"""Assertions, random numbers, and dropout that keeps everything."""

import numpy as np
import pytest
from support.lowering import lowered

import conv_opt
from conv_opt.ir.walking import all_ops

ASSERTION = """func.func @main(%fine: tensor<i1>, %x: tensor<4xi32>) -> tensor<4xi32> {
  %text = "tf.Const"() {value = dense<"too wide"> : !text} : () -> !text
  "tf.Assert"(%fine, %text, %x) {summarize = 2} : (tensor<i1>, !text, tensor<4xi32>) -> ()
  return %x : tensor<4xi32>
}""".replace("!text", "tensor<!tf_type.string>")


@pytest.mark.parametrize("pipeline", ["cse", "canonicalize"])
def test_the_interpreter_checks_assertions(pipeline):
    module = conv_opt.run_passes(conv_opt.parse(ASSERTION), pipeline)
    assert conv_opt.evaluate(module, True, [1, 2, 3, 4])[0].tolist() == [1, 2, 3, 4]
    with pytest.raises(conv_opt.CompileError, match=r'3:3: .* violated: "too wide" \[1 2 \.\.\.\]'):
        conv_opt.evaluate(module, False, [1, 2, 3, 4])


def noise(seed):
    draw = (
        f'"tf.RandomUniform"(%shape) {{seed = {seed}, seed2 = {2 * seed}}} : (tensor<1xi32>) -> !x'
    )
    return f"""!x = tensor<50xf32>
    func.func @main() -> (!x, !x, !x, !x) {{
      %shape = "tf.Const"() {{value = dense<50> : tensor<1xi32>}} : () -> tensor<1xi32>
      %0 = {draw}
      %1 = {draw}
      %2 = func.call @draw(%shape) : (tensor<1xi32>) -> !x
      %3 = func.call @draw(%shape) : (tensor<1xi32>) -> !x
      return %0, %1, %2, %3 : !x, !x, !x, !x
    }}
    func.func private @draw(%shape: tensor<1xi32>) -> !x {{
      %0 = {draw}
      return %0 : !x
    }}"""


def test_each_draw_is_new_and_each_run_the_same():
    module = conv_opt.parse(noise(0))
    drawn = np.array(conv_opt.evaluate(module))
    assert len(np.unique(drawn)) == drawn.size and drawn.min() >= 0 and drawn.max() < 1
    conv_opt.run_passes(module, "canonicalize,cse,inline")
    np.testing.assert_array_equal(conv_opt.evaluate(module), drawn)


def test_a_seeded_op_goes_on_as_tensorflows_does():
    tf = pytest.importorskip("tensorflow")
    draw = tf.function(
        lambda: tf.raw_ops.RandomUniform(shape=[50], dtype="float", seed=7, seed2=14)
    )
    first, second = draw(), draw()
    drawn = conv_opt.evaluate(conv_opt.parse(noise(7)))
    np.testing.assert_array_equal(drawn, [first, first, first, second])


def test_noise_is_lowered():
    drawn = np.array(conv_opt.evaluate(conv_opt.parse(lowered(noise(0)))))
    assert len(np.unique(drawn)) > 150 and drawn.min() >= 0 and drawn.max() < 1


MASKS = {
    "floor": """%sum = "tf.Add"(%keep, %noise) : (!f, !x) -> !x
      %mask = "tf.Floor"(%sum) : (!x) -> !x
      %y = "tf.Mul"(%scaled, %mask) : (!x, !x) -> !x""",
    "cast": """%kept = "tf.GreaterEqual"(%noise, %rate) : (!x, !f) -> !kept
      %mask = "tf.Cast"(%kept) : (!kept) -> !x
      %y = "tf.Mul"(%scaled, %mask) : (!x, !x) -> !x""",
    "select": """%kept = "tf.GreaterEqual"(%noise, %rate) : (!x, !f) -> !kept
      %y = "tf.SelectV2"(%kept, %scaled, %zero) : (!kept, !x, !f) -> !x""",
}


def dropout(form, batch, keep):
    return f"""!x = tensor<{batch}x8xf32>
    !kept = tensor<{batch}x8xi1>
    !f = tensor<f32>
    func.func @main(%x: !x) -> !x {{
      %zero = "tf.Const"() {{value = dense<0.0> : !f}} : () -> !f
      %one = "tf.Const"() {{value = dense<1.0> : !f}} : () -> !f
      %keep = "tf.Const"() {{value = dense<{keep}> : !f}} : () -> !f
      %rate = "tf.Sub"(%one, %keep) : (!f, !f) -> !f
      %shape = "tf.Shape"(%x) : (!x) -> tensor<2xi32>
      %unit = "tf.RandomUniform"(%shape) : (tensor<2xi32>) -> !x
      %spread = "tf.Mul"(%unit, %one) : (!x, !f) -> !x
      %noise = "tf.Add"(%spread, %zero) : (!x, !f) -> !x
      %scaled = "tf.RealDiv"(%x, %keep) : (!x, !f) -> !x
      {MASKS[form]}
      return %y : !x
    }}"""


@pytest.mark.parametrize("pipeline", ["canonicalize", "to-stablehlo"])
@pytest.mark.parametrize("batch", ["3", "?"])
@pytest.mark.parametrize("form", MASKS)
def test_dropout_that_keeps_all_goes_away(form, batch, pipeline):
    module = conv_opt.run_passes(conv_opt.parse(dropout(form, batch, 1.0)), pipeline)
    assert [op.name for op in all_ops(module)] == ["func.func", "func.return"]


@pytest.mark.parametrize("form", MASKS)
def test_other_dropout_stays(form):
    before, x = conv_opt.parse(dropout(form, "?", 0.5)), np.ones((3, 8), np.float32)
    (expected,) = conv_opt.evaluate(before, x)
    assert set(expected.flat) == {0, 2}
    after = conv_opt.run_passes(before, "canonicalize")
    np.testing.assert_array_equal(conv_opt.evaluate(after, x)[0], expected)
