"""-quant-preprocess-op"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_of
from conv_opt.ir.symbols import NameSupply, all_modules, functions_of
from conv_opt.ir.walking import ops_of
from conv_opt.options import option
from conv_opt.passes.tensorflow.lifting.spots import OpSet
from conv_opt.passes.tensorflow.quantization import spec
from conv_opt.passes.tensorflow.quantization.constants import fold_constants, use_arith_constants
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype, set_operand


@dataclass(frozen=True)
class PreprocessOp(ModulePass):
    """Give depthwise filters the shape [H, W, 1, C * M], which only quantized ops can run."""

    name = "quant-preprocess-op"

    target_opset: OpSet = option("UNIFORM_QUANTIZED", spec.OPSET_HELP)
    quantization_method: spec.Method = option("ptq", spec.METHOD_HELP)
    enable_per_channel_quantization: bool = option(False, spec.PER_CHANNEL_HELP)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        merges = merges_depthwise_axes(
            self.target_opset, self.quantization_method, self.enable_per_channel_quantization
        )
        for module in all_modules(op):
            functions, names = functions_of(module), NameSupply(module)
            for function in functions.values():
                fold_constants(function)
                for call in reversed(ops_of(function)) if merges else ():
                    if copy := _merge_axes(call, functions, names):
                        use_arith_constants(copy)
                        module.body.block.add_op(copy)
                use_arith_constants(function)


def merges_depthwise_axes(opset: OpSet, method: spec.Method, per_channel: bool) -> bool:
    """Whether the last two axes of a depthwise filter count as one axis of channels."""
    is_xla_weights = opset == "XLA" and method == "weight_only"
    return opset == "UNIFORM_QUANTIZED" or (is_xla_weights and per_channel)


def _merge_axes(call: Operation, functions: dict[str, FuncOp], names: NameSupply) -> FuncOp | None:
    """Returns the copy of the call's function that takes the new filter."""
    layer = spec.spec_of(call)
    if not isinstance(call, tf.PartitionedCallOp) or not layer or layer.kind != "depthwise_conv2d":
        return None
    weights, callee = constant_of(call.operands[1]), functions[call.f]
    if not weights or len(weights.shape) != 4 or weights.shape[2] == 1 or callee.is_declaration:
        return None
    height, width, channels, multiplier = weights.shape
    merged = weights.reshaped((height, width, 1, channels * multiplier))
    set_operand(call, 1, Builder.after_definition(call.operands[1], "tf").constant(merged))
    copy = callee.clone()
    call.f = names.numbered(call.f, first=0)
    copy.sym_name = StringAttr(call.f)
    retype(copy.args[1], merged.type)
    copy.update_function_type()
    return copy
