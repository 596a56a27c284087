"""Every dialect and pass by name. Nothing is imported until it is asked for."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any

# Each entry is "module:name", below conv_opt.dialects or conv_opt.passes.
DIALECTS = {
    "tf": "tf:TF",
    "tf_type": "tf_type:TF_TYPE",
    "tf_executor": "tf_executor:TF_EXECUTOR",
    "quant": "quant:QUANT",
    "quantization": "quantization:QUANTIZATION",
    "conv_opt": "dynamic_range:CONV_OPT",
    "chlo": "hlo.chlo:CHLO",
    "mhlo": "hlo.mhlo:MHLO",
    "sdy": "hlo.sdy:SDY",
    "stablehlo": "hlo.stablehlo:STABLEHLO",
    "tensor": "tensor:TENSOR",
    "tfl": "tfl:TFL",
}

JOBS = {
    "lift-convs": "lifting.lift_convs:LiftConvs",
    "to-nchw": "layout.conversion:ToNCHW",
    "to-nhwc": "layout.conversion:ToNHWC",
    "backprop-to-conv": "conversion.backprop.to_conv:BackpropToConv",
    "to-stablehlo": "conversion.tf_to_hlo.to_stablehlo:ToStableHLO",
    "to-tflite": "conversion.tf_to_tfl.to_tflite:ToTFLite",
    "to-iree": "conversion.to_iree.to_iree:ToIree",
    "quantize": "quantization.quantize:Quantize",
    "cluster": "clustering.cluster:Cluster",
    "decompose-composites": "general.decompose:DecomposeComposites",
    "gradients": "gradients.differentiate:Gradients",
}
"""The plain names: what users come for."""

_QUANT = "quantization.tensorflow"
TENSORFLOW_PASSES = {
    "tf-shape-inference": "general.shape_inference:ShapeInference",
    "tf-executor-graph-pruning": "forms.executor:GraphPruning",
    "tf-executor-to-functional-conversion": "forms.executor:ToFunctional",
    "tf-promote-resources-to-args": "variables.promotion:PromoteResourcesToArgs",
    "tf-layout-assignment": "layout.assignment:LayoutAssignment",
    "tf-move-transposes": "layout.move_transposes:MoveTransposes",
    "tf-layout-optimization": "layout.optimization:LayoutOptimization",
    "tf-stablehlo-nchw-convolution-to-nhwc": "layout.stablehlo_nchw:NchwConvolutionToNhwc",
    "stablehlo-process-nchw-tensor": "layout.stablehlo_nchw:ProcessNchwTensor",
    "quant-prepare-lifting": "lifting.prepare:PrepareLifting",
    "quant-cast-bf16-ops-to-f32": "lifting.cast_bf16:CastBf16OpsToF32",
    "quant-add-quantization-unit-loc": "lifting.unit_locations:AddQuantizationUnitLoc",
    "quant-lift-quantizable-spots-as-functions": "lifting.spots:LiftQuantizableSpots",
    "quant-lift-quantizable-spots-as-functions-drq": "lifting.spots:LiftQuantizableSpotsDRQ",
    "quant-convert-fake-quant-to-qdq": f"{_QUANT}.fake_quant:ConvertFakeQuantToQDQ",
    "quant-insert-custom-aggregation-ops": f"{_QUANT}.calibration:InsertCustomAggregationOps",
    "tf-stablehlo-insert-calibration-statistics-saver": (
        f"{_QUANT}.calibration:InsertCalibrationStatisticsSaver"
    ),
    "quant-preprocess-op": f"{_QUANT}.preprocess:PreprocessOp",
    "quant-prepare-quantize": f"{_QUANT}.prepare:PrepareQuantize",
    "quant-prepare-quantize-drq": f"{_QUANT}.prepare:PrepareQuantizeDRQ",
    "quant-quantize": f"{_QUANT}.fusing:Quantize",
    "quant-quantize-weights": f"{_QUANT}.weights:QuantizeWeights",
    "quant-insert-quantized-functions": f"{_QUANT}.library:InsertQuantizedFunctions",
    "quant-quantize-composite-functions": f"{_QUANT}.composites:QuantizeCompositeFunctions",
    "quant-replace-cast-hacks-with-tf-xla-ops": f"{_QUANT}.cast_hacks:ReplaceCastHacks",
    "quant-raise-flex-fallback": "conversion.tf_to_tfl.flex:RaiseFlexFallback",
    "tfl-identify-dilated-conv": "fusion.dilated:IdentifyDilatedConv",
    "tfl-prepare-tf": "conversion.tf_to_tfl.prepare:PrepareTF",
    "tfl-legalize-tf": "conversion.tf_to_tfl.legalize:LegalizeTF",
    "tfl-optimize": "conversion.tf_to_tfl.optimize:Optimize",
    "xla-legalize-tf": "conversion.tf_to_hlo.legalize_tf:XlaLegalizeTF",
    "hlo-legalize-to-stablehlo": "conversion.mhlo_to_stablehlo:HloLegalizeToStableHLO",
    "tf-legalize-hlo": "conversion.hlo_to_tf.legalize_hlo:LegalizeHlo",
}
"""These take TensorFlow's options and print what it prints."""

GENERIC_PASSES = {
    "canonicalize": "general.canonicalize:Canonicalize",
    "cse": "general.cse:CommonSubexpressions",
    "dce": "general.dce:DeadCode",
    "inline": "general.inline:Inline",
    "symbol-dce": "general.symbol_dce:SymbolDCE",
    "print-op-stats": "views.op_stats:PrintOpStats",
    "view-op-graph": "views.op_graph:ViewOpGraph",
}
"""xDSL or another plug-in may own these names, so they stay out of xdsl-opt."""

PASSES = JOBS | TENSORFLOW_PASSES | GENERIC_PASSES


def _load(package: str, entry: str) -> Any:
    module, _, name = entry.partition(":")
    return getattr(import_module(f"conv_opt.{package}.{module}"), name)


def factories(package: str, entries: dict[str, str]) -> dict[str, Callable[[], Any]]:
    return {name: partial(_load, package, entry) for name, entry in entries.items()}


def load_pass(name: str) -> Any:
    return _load("passes", PASSES[name])


def load_make_plain() -> Any:
    """What rewrites a module for which `ir.forms.is_plain` does not hold."""
    return _load("passes", "forms.plain:make_plain")


def is_our_dialect(name: str) -> bool:
    """We define only part of each of these, and pass the rest through untouched."""
    return name in DIALECTS or name.startswith("tf_")


@cache
def load_dialect(name: str) -> Any:
    return _load("dialects", DIALECTS[name])
