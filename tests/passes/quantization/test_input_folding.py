"""A scale or shift before a layer moves into its weights only where that costs no accuracy."""

import numpy as np
import pytest
from support.functions import Function
from support.quantizing import draw, quantized, ratio

import conv_opt
from conv_opt.dialects import tf

pytestmark = pytest.mark.filterwarnings("ignore:quantize")
UNEVEN = np.float32([1, 1, 30, 1000])


def conv(f, x):
    filter = f.numbers(f.rng.normal(0, 0.3, (1, 1, 4, 4)))
    return f(tf.Conv2DOp, x, filter, strides=[1] * 4, padding="VALID")


def normalizing(scale, shift, first=lambda f, x: x):
    f = Function()
    x = f(tf.MulOp, first(f, f.argument(1, 6, 6, 4)), f.numbers(scale))
    return f.text(conv(f, f(tf.AddV2Op, x, f.numbers(shift)) if shift else x))


@pytest.mark.parametrize("options", ["effort=best", "effort=fast", "mode=weights", "mode=dynamic"])
@pytest.mark.parametrize(("scale", "shift"), [(UNEVEN, 0), (1, -200)], ids=["scale", "shift"])
def test_a_layer_rounds_its_normalized_input(scale, shift, options, tmp_path):
    text = normalizing(scale, shift)
    samples = (draw(text, 12)[0] - shift) / scale
    module = quantized(text, tmp_path, f"{options} min-snr=-99", [samples])
    assert ratio(text, module, samples[:1]) > 32


def after_batch_norm(f, x):
    x = f(tf.FusedBatchNormV3Op, conv(f, x), *[f.numbers([1, 2, 3, 4])] * 4, is_training=False)
    return f(tf.ReluOp, x)


FOLDED = {
    "even scale": (normalizing([4.4, 4.5, 4.4, 4.3], 0), ""),
    "integer arguments": (normalizing(UNEVEN, 2), "input-type=uint8"),
    "integers only": (normalizing(UNEVEN, 2, lambda f, x: f(tf.SinOp, x)), "io=int8"),
    "result of a layer": (normalizing(UNEVEN, 2, after_batch_norm), ""),
}


@pytest.mark.parametrize("name", FOLDED)
def test_no_op_is_left_where_folding_is_harmless(name, tmp_path):
    text, options = FOLDED[name]
    printed = conv_opt.to_text(quantized(text, tmp_path, f"effort=fast {options}"))
    assert "tf.Mul" not in printed and "tf.AddV2" not in printed
