"""An activation is named by its structure and constants. A near miss gets no name."""

import numpy as np
import pytest
from support.functions import Function
from support.lowering import lowered
from support.networks import assert_same_results
from xdsl.dialects.builtin import f32, i1

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.tensors import with_element
from conv_opt.passes.general.kinds import composite_kind


class Value:
    """Builds tf ops for Python's operators."""

    def __init__(self, f, value):
        self.f, self.value = f, value

    def __getattr__(self, name):
        def apply(*others):
            operands = [
                x.value if isinstance(x, Value) else self.f.array(np.asarray(x), f32)
                for x in others
            ]
            return Value(self.f, self.f(getattr(tf, f"{name}Op"), self.value, *operands))

        return apply

    def cast(self, element):
        return Value(self.f, self.f(tf.CastOp, self.value, type=with_element(self.value, element)))

    def __add__(self, other):
        return self.AddV2(other)

    def __mul__(self, other):
        return self.Mul(other)

    def __truediv__(self, other):
        return self.RealDiv(other)


SLOPES = [0.1, -0.2, 0.0]
SPELLINGS = [
    ("relu", lambda x: x.Maximum(0)),
    ("relu", lambda x: x.Less(0).SelectV2(0, x)),
    ("relu", lambda x: (x + x.Abs()) * 0.5),
    ("relu6", lambda x: x.Minimum(6).Maximum(0)),
    ("relu6", lambda x: x.Relu().ClipByValue(0, 6)),
    ("leaky_relu", lambda x: x.GreaterEqual(0).SelectV2(x, x * 0.01)),
    ("leaky_relu", lambda x: x.Relu().Sub(x.Neg().Relu() * 0.3)),
    ("elu", lambda x: x.Greater(0).SelectV2(x, x.Greater(0).SelectV2(0, x).Expm1() * 1)),
    ("hard_swish", lambda x: x * (x * 0.1666667 + 0.5).Minimum(1).Maximum(0)),
    ("gelu", lambda x: x * 0.5 * (x.Neg() * 0.5**0.5).Erfc()),
    ("gelu_tanh", lambda x: x * ((((x.Pow(3) * 0.044715 + x) * 0.7978846).Tanh() + 1) * 0.5)),
    ("gelu_tanh", lambda x: x * 0.5 * ((x * 0.7978846 * (x * x * 0.044715 + 1)).Tanh() + 1)),
    ("prelu", lambda x: x.Maximum(0) + x.Minimum(0) * SLOPES),
    ("prelu", lambda x: x.Less(0).SelectV2(x * SLOPES, x)),
    ("relu6", lambda x: x.Relu().Minimum(6)),
    ("leaky_relu", lambda x: x.Maximum(x * 0.1)),
    ("sigmoid", lambda x: (x.Neg().Exp() + 1).Reciprocal()),
    ("swish", lambda x: x * x.Sigmoid()),
    ("swish", lambda x: x / (x.Neg().Exp() + 1)),
    ("hard_sigmoid", lambda x: (x + 3).Relu6() / 6),
    ("hard_sigmoid", lambda x: (x * (1 / 6) + 0.5).ClipByValue(0, 1)),
    ("hard_swish", lambda x: x * (x + 3).Relu6() * (1 / 6)),
    ("gelu", lambda x: x * 0.5 * ((x / 2**0.5).Erf() + 1)),
    ("gelu_tanh", lambda x: x * 0.5 * (((x + x * x * x * 0.044715) * 0.7978846).Tanh() + 1)),
    ("prelu", lambda x: x.Relu() + x.Neg().Relu() * SLOPES),
    # Near misses. What is lifted of them is a true part.
    ("relu", lambda x: x.Relu().Minimum(1e6)),
    ("relu", lambda x: x.Relu().Minimum(6.001)),
    ("relu", lambda x: x.Relu().Minimum(1e35)),
    ("relu", lambda x: x.Relu() + 2**23 + -(2**23)),
    ("sigmoid", lambda x: x.Sigmoid() + 1e-12),
    ("sigmoid", lambda x: x.Sigmoid().ClipByValue(1e-7, 1 - 1e-7)),
    ("tanh", lambda x: x.Tanh().ClipByValue(-0.9999999, 0.9999999)),
    (None, lambda x: x.Greater(0).SelectV2(x, 0)),
    (None, lambda x: x.IsNan().SelectV2(0, x.Tanh())),
    (None, lambda x: x.Abs().Greater(1e33).SelectV2(0, x.Relu())),
    (None, lambda x: x.Less(0).SelectV2(0, x.LessEqual(0).SelectV2(1, x))),
    (None, lambda x: x.ClipByValue(-30, 30).Sigmoid()),
    (None, lambda x: x * (x.Sigmoid() + 1e-9)),
    (None, lambda x: x * (((x / 2**0.5).Erf() + 1) * 0.5 + 1e-9)),
    (None, lambda x: x * (x + 3.0000002).Relu6() / 6),
    (None, lambda x: x * x.cast(i1).cast(f32).Sigmoid()),
    (None, lambda x: x.Maximum(1e-9)),
    (None, lambda x: x.Greater(1e-3).SelectV2(x, 0)),
    (None, lambda x: x * (x * 1.702).Sigmoid()),
    (None, lambda x: x * (x + 3).Relu6() * 0.1666),
    (None, lambda x: x.Relu() * SLOPES + x.Neg().Relu()),
]


@pytest.mark.parametrize("dialect", ["tf", "stablehlo"])
@pytest.mark.parametrize(("name", "spelling"), SPELLINGS)
def test_name(name, spelling, dialect):
    f = Function(0)
    settings = {"padding": "SAME", "strides": (1, 1, 1, 1)}
    y = f(tf.Conv2DOp, f.argument(2, 4, 5, 2), f.random(3, 3, 2, 3), **settings)
    text = f.text(spelling(Value(f, f(tf.BiasAddOp, y, f.random(3)))).value)
    module = assert_same_results(text if dialect == "tf" else lowered(text), "lift-convs")
    (kind,) = filter(None, map(composite_kind, module.walk()))
    assert kind == "conv2d_with_bias" + (f"_and_{name}" if name else "")
    assert conv_opt.to_text(conv_opt.run_passes(module.clone(), "lift-convs")) == conv_opt.to_text(
        module
    )
