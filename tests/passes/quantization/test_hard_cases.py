"""The models and samples on which quantizers are known to fail."""

import re
import tracemalloc

import numpy as np
import pytest
from support.functions import Function
from support.quantizing import decibels, draw, quantized, ratio, save

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.quant.casts import stored_constant
from conv_opt.ir.walking import all_ops

EFFORTS = ["effort=best", "effort=fast"]


def conv(f, x, weights, bias=None):
    y = f(tf.Conv2DOp, x, f.numbers(weights), strides=[1] * 4, padding="SAME")
    return y if bias is None else f(tf.BiasAddOp, y, f.numbers(bias))


def normal(*shape):
    return np.random.default_rng(shape).normal(0, 0.3, shape)


def two_layers(weights=None, bias=(0.1, 0.2, 0.3, 0.4)):
    f = Function()
    first = normal(3, 3, 3, 4) if weights is None else weights
    x = f(tf.ReluOp, conv(f, f.argument(1, 6, 6, 3), first, bias))
    return f.text(conv(f, x, normal(1, 1, 4, 2), [0.5, -0.5]))


def lowered(module):
    return conv_opt.run_passes(module.clone(), "to-stablehlo")


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("size", [1e-9, 1e-38, 0])
def test_a_nearly_dead_channel_keeps_its_bias(effort, size, tmp_path):
    text = two_layers(normal(3, 3, 3, 4) * [1, size, 1, 1], [0.1, 3, 0.3, 0.4])
    module = quantized(text, tmp_path, effort)
    stored = [
        x for op in all_ops(module) for v in op.results if (x := stored_constant(v)) is not None
    ]
    assert len(stored) == 4 and all(np.abs(x.astype(float)).max() < 2**30 + 1000 for x in stored)
    assert ratio(text, lowered(module), *draw(text)) > 30


@pytest.mark.parametrize("effort", EFFORTS)
def test_boxes_do_not_wipe_out_scores(effort, tmp_path):
    f = Function()
    x = f.argument(1, 6, 6, 3)
    boxes = conv(f, x, normal(1, 1, 3, 4) * 500)
    scores = f(tf.SigmoidOp, conv(f, x, normal(1, 1, 3, 2)))
    text = f.text(f(tf.ConcatV2Op, boxes, scores, f.scalar(3)))
    modules = (conv_opt.parse(text), quantized(text, tmp_path, effort))
    (expected,), (got,) = (conv_opt.evaluate(each, *draw(text)) for each in modules)
    assert 30 < decibels(expected[..., 4:], got[..., 4:]) < 80
    assert 30 < decibels(expected[..., :4], got[..., :4]) < 80


@pytest.mark.parametrize("effort", EFFORTS)
def test_a_range_of_width_zero(effort, tmp_path):
    text = two_layers(bias=[-100] * 4)
    assert ratio(text, lowered(quantized(text, tmp_path, effort)), *draw(text)) > 40
    zeros = [np.zeros((12, 6, 6, 3), np.float32)]
    with pytest.warns(match="quantize"):
        module = quantized(text := two_layers(), tmp_path, effort, zeros)
    assert ratio(text, module, zeros[0][:1]) > 30


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("wild", [np.nan, np.inf])
def test_a_sample_that_is_not_finite_is_left_out(effort, wild, tmp_path):
    (samples,) = draw(text := two_layers(), 13)
    samples[5, 2, 2, 1] = wild
    with pytest.warns(UserWarning, match="sample 5 of arg0"):
        module = quantized(text, tmp_path, effort, [samples])
    assert ratio(text, module, samples[:1]) > 30


def test_equalizing_rescues_weak_channels(tmp_path):
    f, factors = Function(), np.array([1, 0.02, 0.02, 0.02])
    x = f(tf.ReluOp, conv(f, f.argument(1, 6, 6, 3), normal(3, 3, 3, 4) * factors))
    text = f.text(conv(f, x, normal(1, 1, 4, 2) / factors[:, None]))
    best, fast = (ratio(text, quantized(text, tmp_path, e), *draw(text)) for e in EFFORTS)
    assert best > fast + 6


@pytest.mark.parametrize("narrow", [False, True])
def test_trained_ranges_are_kept(narrow):
    f = Function()

    def rounded(x, low, high, **settings):
        return f(tf.FakeQuantWithMinMaxArgsOp, x, min=low, max=high, **settings)

    x = rounded(f.argument(1, 6, 6, 3), -3.0, 2.5)
    weights = rounded(f.numbers(normal(3, 3, 3, 4)), -1.0, 1.0, narrow_range=narrow)
    y = f(tf.Conv2DOp, x, weights, strides=[1] * 4, padding="SAME")
    text = f.text(rounded(f(tf.ReluOp, f(tf.BiasAddOp, y, f.random(4))), 0.0, 5.1))
    module = conv_opt.run_passes(conv_opt.parse(text), "quantize,to-stablehlo")
    assert re.search(r"convolution.*xi8>\) -> tensor<1x6x6x4xi32>", conv_opt.to_text(module))
    (expected,), (got,) = (
        conv_opt.evaluate(m, *draw(text)) for m in (conv_opt.parse(text), module)
    )
    assert np.abs(got - expected).max() < 0.021 and (got != expected).mean() < 0.6
    np.testing.assert_allclose(got / 0.02, np.rint(got / 0.02), atol=1e-3)


GOOD = np.zeros((4, 6, 6, 3), np.float32)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (
            {"a": GOOD[:, 1:], "b": GOOD[:, 2:]},
            "no array 'arg0' with samples of tensor<1x6x6x3xf32>",
        ),
        ({"arg0": GOOD, "arg1": GOOD}, "does not fit a function of 1 arguments"),
        ({"arg0": GOOD[:0]}, r"arg0 in .* which is empty; expected float32\[N, 6, 6, 3\]"),
        ({"arg0": GOOD[0, 0]}, r"arg0 in .* is float32\[6, 3\]; expected float32\[N, 6, 6, 3\]"),
        ({"arg0": GOOD.astype("u1")}, r"arg0 in .* is uint8.*expected float32"),
        ({"arg0": GOOD.astype(object)}, r"arg0 in .* is object.*expected float32"),
        ({"arg0": GOOD * np.nan}, "arg0 in .* has NaN or infinity"),
        (b"", "is not an .npz file"),
        (None, "cannot read .*: No such file"),
    ],
)
def test_bad_samples(arrays, message, tmp_path):
    path = tmp_path / "bad.npz"
    if isinstance(arrays, dict):
        np.savez(path, **arrays)
    elif arrays is not None:
        path.write_bytes(arrays)
    with pytest.raises(conv_opt.CompileError, match=message):
        conv_opt.run_passes(conv_opt.parse(two_layers()), f"quantize{{calibration={path}}}")


@pytest.mark.parametrize("form", [np.asfortranarray, lambda x: x.astype(">f4")])
def test_any_order_of_bytes_gives_the_same_module(form, tmp_path):
    (samples,) = draw(text := two_layers(), 4)
    texts = (quantized(text, tmp_path, "effort=fast", [x]) for x in (samples, form(samples)))
    assert len(set(map(conv_opt.to_text, texts))) == 1


def test_memory_does_not_grow_with_the_samples(tmp_path):
    f = Function()
    text, peaks = f.text(conv(f, f.argument(1, 48, 48, 3), normal(1, 1, 3, 2))), []
    for count in (8, 128, 256):
        path = save(tmp_path, draw(text, count))
        tracemalloc.start()
        conv_opt.run_passes(conv_opt.parse(text), f"quantize{{calibration={path} effort=fast}}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 128 * 48 * 48 * 3 * 4 / 10
