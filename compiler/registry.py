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
    "onnx": "onnx:ONNX",
    "tfl": "tfl:TFL",
}

STOCK_TARGETS = ("linalg", "math", "scf", "tensor")
"""xDSL's dialects that a lowering may write, besides `arith`."""

JOBS = {
    "lift-convs": "lifting.lift_convs:LiftConvs",
    "to-nchw": "layout.conversion:ToNCHW",
    "to-nhwc": "layout.conversion:ToNHWC",
    "backprop-to-conv": "backprop.to_conv:BackpropToConv",
    "to-stablehlo": "targets.stablehlo.to_stablehlo:ToStableHLO",
    "to-tflite": "targets.tflite.to_tflite:ToTFLite",
    "to-onnx": "targets.onnx.to_onnx:ToONNX",
    "to-iree": "targets.iree.to_iree:ToIree",
    "to-linalg": "targets.linalg.to_linalg:ToLinalg",
    "quantize": "quantization.quantize:Quantize",
    "cluster": "targets.stablehlo.clustering.cluster:Cluster",
    "decompose-composites": "general.composites:DecomposeComposites",
    "gradients": "gradients.differentiate:Gradients",
}
"""The plain names: what users come for."""

_IN_TENSORFLOW = {
    "tf-executor-graph-pruning": "graphs:GraphPruning",
    "tf-executor-to-functional-conversion": "graphs:ToFunctional",
    "tf-promote-resources-to-args": "graphs:PromoteResourcesToArgs",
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
    "quant-convert-fake-quant-to-qdq": "quantization.fake_quant:ConvertFakeQuantToQDQ",
    "quant-insert-custom-aggregation-ops": "quantization.calibration:InsertCustomAggregationOps",
    "tf-stablehlo-insert-calibration-statistics-saver": (
        "quantization.calibration:InsertCalibrationStatisticsSaver"
    ),
    "quant-preprocess-op": "quantization.preprocess:PreprocessOp",
    "quant-prepare-quantize": "quantization.prepare:PrepareQuantize",
    "quant-prepare-quantize-drq": "quantization.prepare:PrepareQuantizeDRQ",
    "quant-quantize": "quantization.fusing:Quantize",
    "quant-quantize-weights": "quantization.weights:QuantizeWeights",
    "quant-insert-quantized-functions": "quantization.library:InsertQuantizedFunctions",
    "quant-quantize-composite-functions": "quantization.composites:QuantizeCompositeFunctions",
    "quant-replace-cast-hacks-with-tf-xla-ops": "quantization.cast_hacks:ReplaceCastHacks",
    "quant-raise-flex-fallback": "tflite.flex_fallback:RaiseFlexFallback",
    "tfl-identify-dilated-conv": "tflite.dilated:IdentifyDilatedConv",
    "tfl-prepare-tf": "tflite.prepare:PrepareTF",
    "tfl-legalize-tf": "tflite.legalize:LegalizeTF",
    "tfl-optimize": "tflite.optimize:Optimize",
    "xla-legalize-tf": "hlo.legalize_tf:XlaLegalizeTF",
    "hlo-legalize-to-stablehlo": "hlo.mhlo:HloLegalizeToStableHLO",
    "tf-legalize-hlo": "hlo.legalize_hlo:LegalizeHlo",
}
TENSORFLOW_PASSES = {"tf-shape-inference": "general.shape_inference:ShapeInference"} | {
    name: f"tensorflow.{entry}" for name, entry in _IN_TENSORFLOW.items()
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


def imported_late(entry: str) -> Callable[..., Any]:
    """A function below conv_opt.passes that most modules do without, as do its imports."""
    return lambda *arguments, **settings: _load("passes", entry)(*arguments, **settings)


to_functions = imported_late("normalize.functions:to_functions")
"""Rewrites a module for which `ir.saved_models.is_functional` does not hold."""


def is_our_dialect(name: str) -> bool:
    """Only part of each of these is defined, and we pass the rest through untouched."""
    return name in DIALECTS or name in STOCK_TARGETS or name.startswith("tf_")


@cache
def load_dialect(name: str) -> Any:
    return _load("dialects", DIALECTS[name])
