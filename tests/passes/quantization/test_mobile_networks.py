"""Channels of very different sizes around gates, and the floor for what integers cannot hold."""

import json
import re

import numpy as np
import pytest
from support import litert
from support.commands import run
from support.functions import Function
from support.quantizing import draw, quantized, ratio, save

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.saved_models import entry_function
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.passes.quantization import marks
from conv_opt.passes.quantization.running import Runner
from conv_opt.passes.quantization.sparing import fewest
from conv_opt.passes.quantization.statistics import Moments

pytestmark = pytest.mark.filterwarnings("ignore:quantize")
WINDOW = {"strides": [1] * 4, "padding": "SAME"}
GAINS = np.array([60, 1, 1, 0.5, 1, 20, 1, 1])
NO_FLOOR = "min-snr=-99"


def image(f):
    return f.argument(1, 8, 8, 8)


def dense(f, x, gains=1):
    return f(tf.Conv2DOp, x, f.numbers(f.rng.normal(0, 0.35, (1, 1, 8, 8)) * gains), **WINDOW)


def depthwise(f, x, gains):
    filter = f.rng.normal(0, 0.3, (3, 3, 8, 1)) * gains[:, None]
    return f(tf.DepthwiseConv2dNativeOp, x, f.numbers(filter), **WINDOW)


def hard_swish(f, x):
    ramp = f(tf.Relu6Op, f(tf.AddV2Op, x, f.numbers(3)))
    return f(tf.MulOp, f(tf.MulOp, x, ramp), f.numbers(1 / 6))


def excited(f, x):
    """Its gate is nearly shut for the wide channels, so the product's channels are even."""
    mean = f(tf.MeanOp, x, f.ints([1, 2]), keep_dims=True)
    sums = f(tf.BiasAddOp, dense(f, mean, 1e-3), f.numbers(-np.log(GAINS)))
    return f(tf.MulOp, x, f(tf.SigmoidOp, sums))


def uneven(middle, undone=GAINS):
    f = Function()
    return f.text(dense(f, depthwise(f, middle(f, dense(f, image(f), GAINS)), 1 / undone)))


def reported(module):
    return marks.decibels(entry_function(module), marks.TOTAL)


UNEVEN = {
    "swish": uneven(lambda f, x: f(tf.MulOp, x, f(tf.SigmoidOp, x))),
    "hard swish": uneven(hard_swish),
    "excitation": uneven(excited, undone=np.ones(8)),
    "float op": uneven(lambda f, x: f(tf.SoftplusOp, x)),
}


@pytest.mark.parametrize("name", UNEVEN)
def test_weak_channels_are_rescued_in_the_written_file(name, tmp_path):
    pytest.importorskip("ai_edge_litert")
    text, samples = UNEVEN[name], draw(UNEVEN[name], 24)
    fast = quantized(text, tmp_path, f"effort=fast {NO_FLOOR}", samples)
    best = quantized(text, tmp_path, NO_FLOOR, samples)
    file, new = litert.exported(best), np.split(draw(text, 8, seed=1)[0], 8)
    expected = np.concatenate([conv_opt.evaluate(conv_opt.parse(text), x)[0] for x in new])
    noise = np.concatenate([litert.run(file, x)[0] for x in new]) - expected
    actual = 10 * np.log10(expected.var(0, ddof=1).mean() / (noise**2).mean())
    assert actual > reported(fast) + 8 and abs(actual - reported(best)) < 3


def test_even_channels_get_no_extra_product(tmp_path):
    f = Function()
    x = dense(f, image(f))
    module = quantized(f.text(dense(f, f(tf.MulOp, x, f(tf.SigmoidOp, x)))), tmp_path)
    assert conv_opt.to_text(module).count("tf.Mul") == 1


def magnified():
    """The third of five layers has a good ratio, but a sine magnifies its noise."""
    f = Function()
    x = f(tf.BiasAddOp, dense(f, dense(f, dense(f, image(f)))), f.numbers([300] * 8))
    return f.text(dense(f, dense(f, f(tf.SinOp, x))))


@pytest.mark.parametrize("effort", ["effort=best", "effort=fast"])
def test_by_default_the_one_harmful_tensor_stays_in_float(effort, tmp_path):
    text = magnified()
    assert reported(quantized(text, tmp_path, f"{effort} {NO_FLOOR}")) < 12
    module = quantized(text, tmp_path, effort)
    assert reported(module) >= 15 and ratio(text, module, *draw(text, seed=1)) > 15
    (spared,) = marks.spared(entry_function(module))
    lines = [n for n, line in enumerate(text.splitlines(), 1) if "Conv2D" in line]
    assert spared == f"the result of tf.Conv2D at line {lines[2]}"
    assert conv_opt.to_text(module).count("(tensor<1x1x8x8xi8>) ->") == 5


def named(names):
    """`magnified`, with these names for its layers."""
    names = iter(names)
    return re.sub(r".*Conv2D.*", lambda line: f'{line[0]} loc("{next(names)}")', magnified())


def test_a_layer_goes_by_its_line_only_if_its_name_does_not_tell(tmp_path):
    def spared(names):
        return marks.spared(entry_function(quantized(named(names), tmp_path, "effort=fast")))[0]

    assert spared("abcde") == "the result of tf.Conv2D 'c'"
    assert spared("abccc").startswith("the result of tf.Conv2D 'c' at line ")
    with pytest.raises(conv_opt.CompileError, match="from the result of tf.Conv2D 'c';"):
        quantized(named("abcde"), tmp_path, "effort=fast io=int8")


def test_the_report_names_what_stays_in_float(tmp_path):
    (model := tmp_path / "model.mlir").write_text(text := magnified())
    job = f"--quantize=effort=fast calibration={save(tmp_path, draw(text, 12))}"
    done = run("conv-opt", model, job, "--to-tflite", "--report=json")
    report, _ = json.JSONDecoder().raw_decode(done.stderr)
    assert report["quantization"]["in_float"][0].startswith("the result of tf.Conv2D at line")


def test_weights_stay_in_f32_only_if_they_are_to_blame(tmp_path):
    f = Function()
    rows = np.array([1000, *[1] * 7])
    x = dense(f, f(tf.SinOp, dense(f, image(f), rows[:, None])))
    samples = [draw(text := f.text(x), 12)[0] / rows.astype(np.float32)]
    module = quantized(text, tmp_path, "mode=weights", samples)
    assert [each[:14] for each in marks.spared(entry_function(module))] == ["the weights of"]
    assert reported(module) > 30


def test_integers_below_the_floor_are_refused(tmp_path):
    text = UNEVEN["hard swish"]
    with pytest.raises(
        conv_opt.CompileError, match=r"below min-snr=25.* tf\.\w+ at line.*io=float"
    ):
        quantized(text, tmp_path, "io=int8 effort=fast min-snr=25")
    assert reported(quantized(text, tmp_path, "io=int8 min-snr=25", draw(text, 24))) >= 25


@pytest.mark.parametrize("needed", [1, 2, 5, 11, 20, 21])
def test_no_more_is_spared_than_it_takes(needed):
    taken = fewest(iter(range(20)), lambda some: len(some) >= needed)
    assert taken == (list(range(needed)) if needed <= 20 else None)


def test_the_moments_of_a_huge_layer_stay_small():
    blocks = Moments(7 * 7 * 1024).blocks
    assert sum((each.stop - each.start) ** 2 for each in blocks) < 12e6


def test_the_shortcuts_of_trials_compute_what_the_interpreter_does(tmp_path):
    f = Function()
    text = f.text(f(tf.ErfOp, dense(f, image(f))))
    function = entry_function(module := quantized(text, tmp_path, "effort=fast"))
    x = [draw(text, seed=1)[0] * 2]
    (quick,) = Runner(module, function).watch(x, None)
    np.testing.assert_allclose(quick, Interpreter(module).run(function, x)[0], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("mode=weights skip=Conv", "no layer is quantized"),
        ("mode=weights", "that takes 4"),
        ("mode=float16", "that takes 4"),
    ],
)
def test_the_report_says_why_it_has_no_ratio(options, reason, tmp_path):
    (model := tmp_path / "model.mlir").write_text(magnified())
    assert f"as {reason}" in run("conv-opt", model, f"--quantize={options}", "--report").stderr
