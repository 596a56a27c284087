"""What --report, --view-op-graph and --verify-numerics say about --quantize."""

import json
from dataclasses import dataclass

import pytest
from support.commands import EXAMPLES, run
from xdsl.passes import ModulePass

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.walking import all_ops
from conv_opt.tools.loss_check import LossCheck

MODEL = EXAMPLES / "shapes.mlir"
OPTIONS = f"calibration={EXAMPLES / 'shapes_samples.npz'} effort=fast"


def test_report_and_picture(tmp_path):
    view = f"--view-op-graph=output={tmp_path / 'graph.dot'}"
    done = run("conv-opt", MODEL, f"--quantize={OPTIONS}", view, "--report=json")
    summary = json.loads(done.stderr)["quantization"]
    ratios = [layer["snr_alone"] for layer in summary["layers"]]
    assert len(ratios) == 8 and ratios == sorted(ratios) and 20 < summary["snr"] < 60
    assert all(layer["snr_accumulated"] <= layer["snr_alone"] + 1 for layer in summary["layers"])
    assert summary["bytes_after"] < summary["bytes_before"] / 3
    assert f"{ratios[0]:.1f} dB" in (tmp_path / "graph.dot").read_text()


def test_a_lossy_step_is_measured_and_never_verified():
    later = ("--to-nchw=signature=true", "--to-stablehlo", "--verify-numerics")
    done = run("conv-opt", MODEL, f"--quantize={OPTIONS} io=int8", *later)
    assert done.returncode == 0, done.stderr
    assert "quantize is lossy" in done.stderr and " dB on calibration samples" in done.stderr
    assert "verified" not in done.stderr


@dataclass(frozen=True)
class DropBias(ModulePass):
    name = "drop-bias"

    def apply(self, ctx, op):
        bias = next(each for each in all_ops(op) if isinstance(each, tf.BiasAddOp))
        bias.result.replace_all_uses_with(bias.value)


def test_later_passes_are_held_to_the_ratio():
    check, module = LossCheck(seed=0), conv_opt.parse(MODEL.read_text())

    def checked(step):
        before = module.clone()
        return check.takes_over(step, before, conv_opt.run_passes(module, [step]))

    assert all(map(checked, conv_opt.pipeline.parse_pipeline(f"quantize{{{OPTIONS}}},to-nchw")))
    with pytest.raises(conv_opt.CompileError, match="drop-bias changed @main: its ratio fell"):
        checked(DropBias())
