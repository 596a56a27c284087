"""--quantize on generated networks and on a trained one."""

import numpy as np
import pytest
from support.commands import EXAMPLES
from support.networks import network
from support.quantizing import draw, quantized, ratio

import conv_opt
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.tensors import is_integer, shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.quantization import marks
from conv_opt.passes.quantization.preparation import preparation_steps
from conv_opt.passes.quantization.running import Runner
from conv_opt.passes.quantization.units import units_of

SHAPES = (EXAMPLES / "shapes.mlir").read_text()
SAMPLES = np.load(EXAMPLES / "shapes_samples.npz")["arg0"]
pytestmark = pytest.mark.filterwarnings("ignore:quantize")


def after(module, pipeline):
    return conv_opt.parse(conv_opt.to_text(conv_opt.run_passes(module.clone(), pipeline)))


def generated(seed):
    """With a convolution. Every third is StableHLO."""
    texts = (network(seed * 100 + n, 4 + seed % 5, seed % 4 == 0) for n in range(100))
    text = next(text for text in texts if "Conv2" in text)
    return conv_opt.to_text(after(conv_opt.parse(text), "to-stablehlo")) if seed % 3 == 0 else text


@pytest.mark.parametrize("options", ["", "effort=fast", "mode=weights", "mode=dynamic"])
def test_generated_networks_keep_their_signal_through_later_jobs(options, tmp_path):
    changed = 0
    for seed in range(8):
        text = generated(seed)
        samples = draw(text, 8)
        module = quantized(text, tmp_path, options, samples)
        inputs = [x[: len(x) // 8] for x in samples]
        assert (own := ratio(text, module, *inputs)) > 15, seed
        for pipeline in ("to-nchw", "to-nhwc,to-stablehlo"):
            assert ratio(text, after(module, pipeline), *inputs) > min(own - 2, 60), seed
        changed += own < 100
    assert changed >= 5


@pytest.mark.parametrize("seed", range(12))
def test_rows_times_matrices_are_the_layer(seed):
    """Rounding and equalization rest on this view, for every kind of layer."""
    conv_opt.run_passes(module := conv_opt.parse(text := generated(seed)), preparation_steps())
    function = entry_function(module)
    for unit in units_of(function):
        if unit.parameters and (matrices := unit.parameters.matrices):
            op = unit.head
            *operands, result = Runner(module, function).values(
                draw(text), [*op.operands, op.result]
            )
            rows = matrices.rows(operands, 1 << 30, np.random.default_rng(0))
            weights = matrices.of(unit.parameters.weights)
            products = rows @ weights.reshape(len(rows), rows.shape[2], -1)
            got = products.swapaxes(0, 1).reshape(rows.shape[1], -1)
            expected = np.moveaxis(result, unit.parameters.channels.axis, -1).reshape(got.shape)
            np.testing.assert_allclose(np.sort(got, 0), np.sort(expected, 0), rtol=1e-3, atol=1e-4)


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return quantized(SHAPES, tmp_path_factory.mktemp("shapes"), samples=[SAMPLES[:48]])


def test_the_search_beats_minimum_and_maximum_on_new_samples(shapes, tmp_path):
    fast = quantized(SHAPES, tmp_path, "effort=fast", [SAMPLES[:48]])
    assert ratio(SHAPES, shapes, SAMPLES[48:]) > ratio(SHAPES, fast, SAMPLES[48:]) + 1 > 25


def test_every_product_is_lowered_to_integers(shapes):
    lowered = after(shapes, "to-stablehlo")
    products = [
        op for op in all_ops(lowered) if isinstance(op, hlo.ConvolutionOp | hlo.DotGeneralOp)
    ]
    assert len(products) == 6
    assert all(is_integer(value) for op in products for value in (*op.operands, op.result))
    assert "quant" not in conv_opt.to_text(lowered).replace("quantized_with", "")
    assert ratio(shapes, lowered, SAMPLES) > 40


@pytest.mark.parametrize("before", ["lift-convs", "lift-convs,to-stablehlo", "to-nchw"])
def test_any_form_of_the_network_does_as_well(before, shapes, tmp_path):
    text = conv_opt.to_text(after(conv_opt.parse(SHAPES), before))
    module = quantized(text, tmp_path, samples=[SAMPLES[:48]])
    assert sum(marks.ALONE in op.attributes for op in all_ops(module)) == 8
    assert ratio(SHAPES, module, SAMPLES) > ratio(SHAPES, shapes, SAMPLES) - 2


def test_int8_arguments_and_results(tmp_path):
    module = quantized(SHAPES, tmp_path, "io=int8 effort=fast", [SAMPLES])
    function = entry_function(after(module, "to-stablehlo"))
    (given,), (returned,) = (attrs.data for attrs in (function.arg_attrs, function.res_attrs))

    def grid(attributes):
        return (attributes.data[f"conv_opt.{key}"].value.data for key in ("scale", "zero_point"))

    scale, zero_point = grid(given)
    pixels = (np.rint(SAMPLES / scale) + zero_point).astype(np.int8)
    (stored,) = conv_opt.evaluate(function.parent_op(), pixels)
    assert stored.dtype == np.int8 and shape_of(function.args[0]) == (None, 24, 24, 1)
    assert np.abs(stored.astype(int) - conv_opt.evaluate(module, pixels)[0]).max() <= 2
    scale, zero_point = grid(returned)
    (expected,) = conv_opt.evaluate(conv_opt.parse(SHAPES), SAMPLES)
    assert np.abs((stored.astype(int) - zero_point) * scale - expected).mean() < 3 * scale


def test_min_snr_keeps_some_tensors_in_float(tmp_path):
    def total_and_count(options):
        module = quantized(SHAPES, tmp_path, f"effort=fast {options}", [SAMPLES[:24]])
        casts = conv_opt.to_text(module).count("qcast")
        return marks.decibels(entry_function(module), marks.TOTAL), casts

    total, count = total_and_count("min-snr=1")
    better, fewer = total_and_count(f"min-snr={total + 4}")
    assert better >= total + 4 and 0 < fewer < count


def test_quantizing_twice_changes_no_result(shapes, tmp_path):
    again = quantized(conv_opt.to_text(shapes), tmp_path, "effort=fast", [SAMPLES[:8]])
    assert ratio(shapes, again, SAMPLES) > 100


def test_on_xla(shapes):
    pytest.importorskip("tensorflow")
    from support.on_xla import portable_artifact, run_on_xla

    text = conv_opt.to_text(after(shapes, "to-stablehlo"))
    (got,), (expected,) = run_on_xla(text, [SAMPLES]), conv_opt.evaluate(shapes, SAMPLES)
    assert portable_artifact(text) and np.abs(got - expected).mean() < 0.01 * expected.std()
