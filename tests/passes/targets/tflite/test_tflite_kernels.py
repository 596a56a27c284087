"""Where a kernel of LiteRT is off, the file does without it."""

import numpy as np
import pytest
from support.functions import Function
from xdsl.dialects.builtin import ComplexType, f32

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.tensors import tensor_type

pytest.importorskip("ai_edge_litert")
litert = pytest.importorskip("support.litert")


def assert_right(kind, x, **settings):
    f, x = Function(), np.asarray(x, np.float32)
    text = f.text(f(kind, f.argument(*x.shape), **settings))
    (expected,) = conv_opt.evaluate(conv_opt.parse(text), x)
    model = litert.exported(text)
    for xnnpack in (True, False):
        (result,) = litert.run(model, x, xnnpack=xnnpack)
        np.testing.assert_allclose(result, expected, rtol=5e-6, atol=1e-35)


@pytest.mark.parametrize("radius", [0, 2, 500])
@pytest.mark.parametrize("value", [1e6, np.nan])
def test_lrn_keeps_a_value_within_its_windows(radius, value):
    x = np.random.default_rng(0).normal(size=(1, 2, 3, 9))
    x[0, 1, 1, 1] = value
    assert_right(tf.LRNOp, x, depth_radius=radius, alpha=0.5, beta=0.75, bias=2.0)


def test_log1p_keeps_its_digits_near_zero():
    sizes = np.geomspace(1e-9, 0.9, 200)
    assert_right(tf.Log1pOp, [*sizes, *-sizes, 0, 5, 1e30, -2, np.nan])


def test_softplus_keeps_its_digits_on_negative_numbers():
    assert_right(tf.SoftplusOp, [*np.linspace(-20, 20, 200), np.nan])


def test_cosh_keeps_a_nan():
    assert_right(tf.CoshOp, [-3, 0, 1, np.nan])


def test_a_spectrum_is_transposed_once_it_is_real():
    f = Function()
    bins, sizes = tensor_type((2, 3, 5), ComplexType(f32)), tensor_type((2, 5, 3), f32)
    spectrum = f(tf.RFFTOp, f.argument(2, 3, 8), f.ints([8]), type=bins)
    text = f.text(f(tf.ComplexAbsOp, f.transpose(spectrum, (0, 2, 1)), type=sizes))
    x = f.rng.normal(size=(2, 3, 8)).astype(np.float32)
    litert.assert_agree(
        litert.run(litert.exported(text), x), [abs(np.fft.rfft(x)).astype(x.dtype).swapaxes(1, 2)]
    )
