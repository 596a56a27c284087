"""-quant-quantize-composite-functions"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.dialects.quantization import QuantizationCastOp, StatisticsOp
from conv_opt.ir.symbols import all_modules, callee_of, functions_of
from conv_opt.ir.tensors import is_quantized
from conv_opt.ir.walking import ops_of
from conv_opt.options import option
from conv_opt.passes.lifting.chains import HEADS
from conv_opt.passes.lifting.outlining import QUANT_TRAIT
from conv_opt.passes.tensorflow.lifting.spots import OpSet
from conv_opt.passes.tensorflow.quantization import spec, uniform_functions
from conv_opt.passes.tensorflow.quantization.calls import CallWriter
from conv_opt.passes.tensorflow.quantization.constants import fold_constants, use_tf_constants
from conv_opt.passes.tensorflow.quantization.fusing import fuse_casts
from conv_opt.passes.tensorflow.quantization.layers import Layer, check_types, layer_in
from conv_opt.passes.tensorflow.quantization.library import check_options
from conv_opt.passes.tensorflow.quantization.prepare import (
    WeightTypes,
    drop_statistics,
    type_activations,
)
from conv_opt.passes.tensorflow.quantization.preprocess import merges_depthwise_axes
from conv_opt.passes.tensorflow.quantization.summary import add_summary


@dataclass(frozen=True)
class QuantizeCompositeFunctions(ModulePass):
    """Replace quantizable calls by calls of integer functions, and print a summary."""

    name = "quant-quantize-composite-functions"
    LOSSY: ClassVar = True

    quantization_method: spec.Method = option("ptq", spec.METHOD_HELP)
    target_opset: OpSet = option("TF", spec.OPSET_HELP)
    enable_per_channel_quantization: bool = option(False, spec.PER_CHANNEL_HELP)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        check_options(self.name, self.quantization_method, self.target_opset)
        for module in all_modules(op):
            functions = functions_of(module)
            # Before any function changes, since a composite may hold statistics too.
            layers = {f: self._layers_in(f, functions) for f in functions.values()}
            writer = CallWriter(module, self.quantization_method, self.target_opset)
            for function in reversed(functions.values()):  # As TensorFlow numbers them.
                casts = QuantizationCastOp | StatisticsOp
                if layers[function] or any(isinstance(each, casts) for each in ops_of(function)):
                    writer.rewrite(function, self._choose_types(function, layers[function]))
                use_tf_constants(function)
            add_summary(module)

    def _layers_in(self, function: FuncOp, functions: dict[str, FuncOp]) -> dict[Operation, Layer]:
        """Calls that cannot be quantized lose their mark."""
        layers: dict[Operation, Layer] = {}
        for call in filter(spec.is_quantizable, ops_of(function)):
            with declining(call):
                layer, named = layer_in(functions[callee_of(call) or ""]), spec.spec_of(call)
                if not named or named.kind != HEADS[layer.head.name].name or len(call.results) != 1:
                    raise Declined("not quantized: its function's name is not that of its layer")
                if self.target_opset == "UNIFORM_QUANTIZED":
                    uniform_functions.check_layer(layer)
                layers[call] = layer
            if call not in layers:
                del call.attributes[QUANT_TRAIT]
        return layers

    def _choose_types(
        self, function: FuncOp, layers: dict[Operation, Layer]
    ) -> dict[Operation, Layer]:
        """Returns the layers that have got quantized types."""
        method, opset = self.quantization_method, self.target_opset
        per_channel = self.enable_per_channel_quantization
        weights = WeightTypes(per_channel, merges_depthwise_axes(opset, method, per_channel))
        fold_constants(function)
        if method == "ptq":
            type_activations(function, overrules_statistics=True)
            weights.add_with_biases(function)
        else:
            drop_statistics(function)
            weights.add_alone(function)
        calls = fuse_casts(function, opset, method != "ptq", partial(self._check, layers))
        for call in layers:
            del call.attributes[QUANT_TRAIT]
        return {call: layers[call] for call in calls}

    def _check(
        self,
        layers: dict[Operation, Layer],
        call: Operation,
        operands: Sequence[SSAValue],
        results: Sequence[Attribute],
    ) -> None:
        layer = layers[call]
        # The call may have come with the types of another method.
        is_static = self.quantization_method == "ptq" and not layer.is_gather
        if not layer.is_gather and {*map(is_quantized, (operands[0], results[0]))} != {is_static}:
            raise Declined("not quantized: its types are those of another method")
        check_types(layer, operands, results[0])
        if self.target_opset == "UNIFORM_QUANTIZED":
            uniform_functions.check_operands(layer, operands[0], operands[1])
        elif self.quantization_method == "weight_only":
            weights = uniform_type(operands[1])
            if weights and any(weights.zero_points):
                raise Declined("not quantized: its weights are not symmetric")
