"""StableHLO's batch-norm ops under the jobs, as PyTorch's exporters print them."""

import pytest
from support.functions import names, reasons
from support.networks import assert_same_results

LAYER = """!x = tensor<2x3x3x3xf32>
!v = tensor<3xf32>
func.func @main(%x: !x, %given: !v) -> !x {
  %w = stablehlo.constant dense<[[[[1.0]], [[2.0]], [[-1.0]]], [[[0.5]], [[0.0]], [[3.0]]],
                                 [[[-2.0]], [[1.0]], [[1.5]]]]> : tensor<3x3x1x1xf32>
  %scale = stablehlo.constant dense<[1.0, -2.0, 0.5]> : !v
  %offset = stablehlo.constant dense<0.25> : !v
  %mean = stablehlo.constant dense<[0.5, 0.0, -1.0]> : !v
  %variance = stablehlo.constant dense<[4.0, 0.25, 2.0]> : !v
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1],
    window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (!x, tensor<3x3x1x1xf32>) -> !x
  NORM
  return %1#0 : !x
}"""
SETTINGS = "<{epsilon = 0.1 : f32, feature_index = 1 : i64}>"
INFERENCE = f"""%1 = "stablehlo.batch_norm_inference"(%0, %scale, %offset, %mean, %variance)
  {SETTINGS} : (!x, !v, !v, !v, !v) -> !x"""
TRAINING = f"""%1:3 = "stablehlo.batch_norm_training"(%0, %scale, %offset)
  {SETTINGS} : (!x, !v, !v) -> (!x, !v, !v)"""
GRADIENT = f"""%1:3 = "stablehlo.batch_norm_grad"(%0, %scale, %mean, %variance, %x)
  {SETTINGS} : (!x, !v, !v, !v, !x) -> (!x, !v, !v)"""


def test_inference_is_folded():
    module = assert_same_results(LAYER.replace("NORM", INFERENCE), "lift-convs")
    assert "stablehlo.batch_norm_inference" not in names(module)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [("index = 1", "index = 3", "another axis"), ("%mean", "%given", "constant")],
)
def test_inference_stays(old, new, reason):
    text = LAYER.replace("NORM", INFERENCE.replace(old, new))
    assert "stablehlo.batch_norm_inference" in names(assert_same_results(text, "lift-convs"))
    assert any(reason in each for each in reasons(text)[0])


@pytest.mark.parametrize("norm", [INFERENCE, TRAINING, GRADIENT], ids=["infer", "train", "grad"])
def test_layout_flows_through(norm):
    module = assert_same_results(LAYER.replace("NORM", norm), "to-nhwc{signature=true}")
    assert "stablehlo.transpose" not in names(module)
