"""16-bit floats become f32 only where every op in the function can follow."""

import pytest

import conv_opt
from conv_opt.passes.general.precision import widen_floats


@pytest.mark.parametrize(
    ("more", "widens"),
    [
        ("", True),
        ('"tf.AssignVariableOp"(%v, %0) : (!v, !t) -> ()', False),
        ('%1 = "tf.ReadVariableOp"(%v) : (!v) -> !t', False),
        ('"tf.Mystery"(%0) : (!t) -> ()', False),
        ('"tf.Mystery"() ({ "tf.MysteryEnd"(%0) : (!t) -> () }) : () -> ()', False),
        ('"tf.Jump"()[^next] : () -> ()\n^next:', False),
    ],
)
def test_ops_that_need_the_exact_type(more, widens):
    module = conv_opt.parse(f"""!t = tensor<2xf16>
    !v = tensor<!tf_type.resource<!t>>
    func.func @main(%x: !t, %v: !v) -> !t {{
      %0 = "tf.Neg"(%x) : (!t) -> !t
      {more}
      return %0 : !t
    }}""")
    widen_floats(module.ops.first)
    assert ("f32" in conv_opt.to_text(module)) == widens
