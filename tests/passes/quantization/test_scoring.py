"""Every finite sample is served, and the reported ratio is what new inputs get."""

import json

import numpy as np
import pytest
from support import litert
from support.commands import run
from support.functions import Function
from support.quantizing import draw, quantized, ratio, save

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.tensors import tensor_type
from conv_opt.ir.walking import all_ops
from conv_opt.numerics.datasets import Input, gather
from conv_opt.passes.quantization import marks
from conv_opt.passes.quantization.running import Runner
from conv_opt.passes.quantization.samples import Samples
from conv_opt.passes.quantization.statistics import Histogram, Range
from conv_opt.passes.quantization.trials import Trials

EFFORTS = ["effort=best", "effort=fast"]
GAINS = [1, 1, 1000]
NO_FLOOR = "min-snr=-999"
pytestmark = pytest.mark.filterwarnings("ignore:quantize")


def network(batch=1, offset=0, first=lambda f, x: x):
    f = Function()
    x = first(f, f.argument(batch, 4, 4, 3))
    for shape in ((3, 3, 3, 4), (1, 1, 4, 2)):
        filter = f.numbers(f.rng.normal(0, 0.3, shape))
        x = f(tf.Conv2DOp, x, filter, strides=[1] * 4, padding="SAME")
        x = f(tf.ReluOp, x) if shape[0] == 3 else f(tf.BiasAddOp, x, f.numbers([offset] * 2))
    return f.text(x)


TEXT = network()


def reported(module):
    return marks.decibels(entry_function(module), marks.TOTAL)


def score(text, compute, samples, batch=1):
    batches, original = np.split(samples, len(samples) // batch), conv_opt.parse(text)
    expected = np.concatenate([conv_opt.evaluate(original, x)[0] for x in batches])
    noise = np.concatenate([compute(x)[0] for x in batches]) - expected
    return 10 * np.log10(((expected - expected.mean(0)) ** 2).sum() / (noise**2).sum())


def with_loud_ones(seed):
    (samples,) = draw(TEXT, 64, seed)
    samples[5::16] *= 8
    return samples


@pytest.mark.parametrize("effort", EFFORTS)
def test_the_written_file_has_the_reported_ratio_despite_loud_samples(effort, tmp_path):
    pytest.importorskip("ai_edge_litert")
    module = quantized(TEXT, tmp_path, effort, [with_loud_ones(0)])
    file = litert.exported(module)
    actual = score(TEXT, lambda x: litert.run(file, x), with_loud_ones(1))
    assert actual > 18 and actual - 6 < reported(module) < actual + 3


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("size", [40, -1e6])
def test_a_wild_sample_is_served_and_named(effort, size, tmp_path):
    (samples,) = draw(TEXT, 13)
    samples[5] *= size
    with pytest.warns(match="sample 5 .* times as loud"):
        module = quantized(TEXT, tmp_path, f"{effort} {NO_FLOOR}", [samples])
    assert ratio(TEXT, module, samples[5:6]) > 25
    assert reported(module) < 15


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("role", ["for_fitting", "for_choosing", "for_scoring"])
def test_a_sample_that_is_loud_only_inside_is_served(effort, role, tmp_path):
    text = network(first=lambda f, x: f(tf.MulOp, f(tf.SinOp, x), f.numbers(GAINS)))
    (samples,) = draw(text, 16)
    loud = samples[:, 1, 1, 0] = np.linspace(5, 20, 16)  # This alone ranks them.
    samples[..., 2] *= 1e-3
    types = [tensor_type((1, 4, 4, 3), Function().element)]
    index = getattr(Samples(gather(samples, [Input("x", *types)])), role)[0]
    samples[index, ..., 2] *= 30
    assert np.abs(samples[index]).max() == np.float32(loud[index])
    module = quantized(text, tmp_path, f"{effort} {NO_FLOOR}", [samples])
    assert ratio(text, module, samples[index : index + 1]) > 25
    if role == "for_scoring":  # The others did not foretell it, and the ratio must say so.
        assert reported(module) < 10


def test_no_scoring_sample_shapes_the_model_not_even_as_a_copy(tmp_path):
    (samples,) = draw(TEXT, 16)
    tiled = np.tile(samples, (4, 1, 1, 1))
    split = Samples(gather(tiled, [Input("x", tensor_type((1, 4, 4, 3), Function().element))]))
    parts = (split.for_fitting, split.for_choosing, split.for_scoring)
    assert sorted(index % 16 for part in parts for index in part) == list(range(16))
    assert list(map(len, parts)) == [10, 2, 4] and split.loudest in split.for_fitting


def test_an_offset_is_no_signal_when_all_samples_fit_one_batch(tmp_path):
    text = network(batch=16, offset=50)
    module = quantized(text, tmp_path, "effort=fast", draw(text))
    actual = score(text, lambda x: conv_opt.evaluate(module, x), *draw(text, 2, 1), batch=16)
    assert abs(reported(module) - actual) < 3


def test_the_ratio_counts_the_rounding_of_int8_arguments(tmp_path):
    text = network(first=lambda f, x: f(tf.SinOp, x))
    samples = [draw(text, 16)[0] * 100]
    floats, ints = (quantized(text, tmp_path, io, samples) for io in ("", f"io=int8 {NO_FLOOR}"))
    assert reported(floats) > 25 and reported(ints) < 15


(NOISE,) = draw(TEXT, 16)
WITHOUT_SIGNAL = {
    "zeros": (TEXT, NOISE * 0),
    "equal": (TEXT, NOISE[[0] * 16]),
    "single": (TEXT, NOISE[:1]),
    "none to set aside": (TEXT, NOISE[:3]),
    "equal results": (network(first=lambda f, x: f(tf.ReluOp, x)), -np.abs(NOISE)),
}


@pytest.mark.parametrize("options", [*EFFORTS, "mode=weights"])
@pytest.mark.parametrize("name", WITHOUT_SIGNAL)
def test_no_ratio_is_claimed_without_a_signal(name, options, tmp_path):
    text, samples = WITHOUT_SIGNAL[name]
    with pytest.warns(match="ratio is not measured"):
        module = quantized(text, tmp_path, options, [samples])
    assert "xi8>" in conv_opt.to_text(module)
    assert not any({marks.TOTAL, marks.ALONE} & set(op.attributes) for op in all_ops(module))


def test_neither_the_report_nor_the_check_claims_a_ratio_for_zeros(tmp_path):
    (model := tmp_path / "model.mlir").write_text(TEXT)
    job = f"--quantize=calibration={save(tmp_path, [NOISE * 0])}"
    done = run("conv-opt", model, job, "--verify-numerics", "--report=json")
    assert done.returncode == 0 and "@main is not measured" in done.stderr
    assert " dB" not in done.stderr
    report, _ = json.JSONDecoder().raw_decode(done.stderr[done.stderr.index("{") :])
    assert report["quantization"]["snr"] is None and report["quantization"]["layers"] == []


@pytest.mark.parametrize("recovers", [True, False])
def test_scaled_channels_that_lose_at_first_are_judged_at_the_end(recovers, tmp_path, monkeypatch):
    f, gains = Function(), np.array([1, 1, 0.1, 0.1])
    x = f.argument(1, 4, 4, 4)
    for scale in (gains, 1 / gains[:, None]):
        filter = f.numbers(f.rng.normal(0, 0.3, (3, 3, 4, 4)) * scale)
        x = f(tf.Conv2DOp, x, filter, strides=[1] * 4, padding="SAME")
    total, scaled = Trials.total, []

    def spoiled(self, recipe, label, *bar):
        if is_first := label == "equalized channels":
            scaled.append(recipe.module)
        loses = is_first or (not recovers and recipe.module in scaled)
        return total(self, recipe, label, *bar) - 100 * loses

    monkeypatch.setattr(Trials, "total", spoiled)
    module = quantized(text := f.text(x), tmp_path, "", draw(text, 32))
    assert ("equalized channels (+" in conv_opt.to_text(module)) == recovers
    actual = score(text, lambda x: conv_opt.evaluate(module, x), *draw(text, 16, 1))
    assert actual > (25 if recovers else 18)


@pytest.mark.parametrize("better", [0, 1])
def test_ranges_are_narrowed_as_far_as_helps_more(better, tmp_path, monkeypatch):
    total, tried, written = Trials.total, [], []

    def spoiled(self, recipe, label, *bar):
        width = sum(each.width for each in recipe.ranges.values())
        if label == "least-squares ranges":
            tried.append(width)
            return 100 + (len(tried) % 2 != better)
        if label == "corrected biases":
            written.append(width)
        return total(self, recipe, label, *bar)

    monkeypatch.setattr(Trials, "total", spoiled)
    samples = np.random.default_rng(0).laplace(size=(40, 48, 48, 3)).astype(np.float32)
    quantized(network(offset=1).replace("1x4x4x", "1x48x48x"), tmp_path, "", [samples])
    assert tried[0] < tried[1] and written[0] == tried[better]


def test_steps_that_only_seemed_to_help_give_way_to_minimum_and_maximum(tmp_path, monkeypatch):
    total = Trials.total

    def misled(self, recipe, label, *bar):
        return 40 if label == "least-squares ranges" else total(self, recipe, label, *bar)

    monkeypatch.setattr(Trials, "total", misled)
    monkeypatch.setattr(Histogram, "least_squares_range", lambda *_: Range(-0.1, 0.1))
    best, fast = (quantized(TEXT, tmp_path, effort, draw(TEXT, 32)) for effort in EFFORTS)
    assert conv_opt.to_text(best) == conv_opt.to_text(fast)


def test_a_trial_that_is_cut_short_changes_no_choice(tmp_path, monkeypatch):
    total, totals, samples = Trials.total, [], draw(TEXT, 32)

    def noted(*arguments):
        totals.append(total(*arguments))
        return totals[-1]

    monkeypatch.setattr(Trials, "total", noted)
    quick = quantized(TEXT, tmp_path, "min-snr=40", samples)
    monkeypatch.setattr(Trials, "total", lambda *arguments: total(*arguments[:3]))
    thorough = quantized(TEXT, tmp_path, "min-snr=40", samples)
    assert -np.inf in totals and conv_opt.to_text(quick) == conv_opt.to_text(thorough)


def test_one_run_of_each_sample_gives_all_ranges(tmp_path, monkeypatch):
    watch, runs = Runner.watch, []

    def counted(self, batch, watcher):
        runs.append("qcast" in str(self.function))
        return watch(self, batch, watcher)

    monkeypatch.setattr(Runner, "watch", counted)
    quantized(TEXT, tmp_path, "effort=fast io=int8", draw(TEXT, 16))
    assert runs.count(False) == 16 + 4  # The ratios of the layers take four more.
