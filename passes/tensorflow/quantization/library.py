"""-quant-insert-quantized-functions"""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from conv_opt.diagnostics import CompileError
from conv_opt.dialects import tf
from conv_opt.ir.op import TensorOp
from conv_opt.options import option
from conv_opt.passes.tensorflow.lifting.spots import OpSet
from conv_opt.passes.tensorflow.quantization import functions, uniform_functions
from conv_opt.passes.tensorflow.quantization.functions import Variant, layer_function
from conv_opt.passes.tensorflow.quantization.layers import Layer
from conv_opt.passes.tensorflow.quantization.spec import METHOD_HELP, OPSET_HELP, Method
from conv_opt.passes.tensorflow.quantization.uniform_functions import QINT32, UniformFunction

_CONVOLUTIONS = (tf.Conv2DOp, tf.DepthwiseConv2dNativeOp)
_ACTIVATIONS = ((), (tf.ReluOp,), (tf.Relu6Op,))


@dataclass(frozen=True)
class InsertQuantizedFunctions(ModulePass):
    """Add a private function for each kind of quantized layer, and two that convert tensors."""

    name = "quant-insert-quantized-functions"

    quantization_method: Method = option("ptq", METHOD_HELP)
    target_opset: OpSet = option("TF", OPSET_HELP)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        check_options(self.name, self.quantization_method, self.target_opset)
        taken = {getattr(each.get_attr_or_prop("sym_name"), "data", None) for each in op.ops}
        for function in self._library():
            if function.sym_name.data not in taken:
                op.body.block.add_op(function)

    def _library(self) -> Iterator[FuncOp]:
        method, opset = self.quantization_method, self.target_opset
        if opset == "UNIFORM_QUANTIZED":
            return _uniform_library(method)
        if method == "drq":
            return _weights_library(method, tf.MatMulOp, *_CONVOLUTIONS)
        if method == "weight_only" and opset == "XLA":
            return _weights_library(
                method, tf.MatMulOp, *_CONVOLUTIONS, tf.Conv3DOp, tf.BatchMatMulV2Op
            )
        return _static_range_library()


def check_options(name: str, method: Method, opset: OpSet) -> None:
    if (method, opset) == ("weight_only", "UNIFORM_QUANTIZED"):
        raise CompileError(f"{name}: target-opset={opset} has no functions for {method}")


def _template(*ops: type[TensorOp]) -> Layer:
    return Layer(ops, is_template=True)


def _static_range_library() -> Iterator[FuncOp]:
    heads = (*_CONVOLUTIONS, tf.MatMulOp, tf.Conv3DOp, tf.BatchMatMulV2Op, tf.EinsumOp)
    families = [
        [_template(head, *bias, *activation) for activation in _ACTIVATIONS]
        for head in heads
        for bias in ((tf.BiasAddOp,), ())
    ]
    for family in (*families, [_template(tf.MatMulOp, tf.ReshapeOp, tf.BiasAddOp)]):
        for float_output in (False, True):
            yield from (layer_function(Variant(layer, "ptq", float_output)) for layer in family)
    yield functions.quantize_function()
    yield functions.dequantize_function()
    yield layer_function(Variant(_template(tf.GatherV2Op), "ptq"))


def _weights_library(method: Method, *heads: type[TensorOp]) -> Iterator[FuncOp]:
    for head in (*heads, tf.GatherV2Op):
        yield layer_function(Variant(_template(head), method))
    yield functions.dequantize_function()


def _uniform_library(method: Method) -> Iterator[FuncOp]:
    tails = [(*bias, *rest) for bias in ((tf.BiasAddOp,), ()) for rest in _ACTIVATIONS]
    for head in (*_CONVOLUTIONS, tf.MatMulOp):
        for tail in tails if method == "ptq" else [()]:
            yield UniformFunction(Variant(_template(head, *tail), method)).define()
    if method == "ptq":
        yield uniform_functions.quantize_function()
        yield uniform_functions.quantize_function(QINT32)
        yield uniform_functions.dequantize_function()
