"""-quant-lift-quantizable-spots-as-functions, and its variant for dynamic-range quantization."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from conv_opt.diagnostics import CompileError, Declined, declining
from conv_opt.dialects import quantization, tf
from conv_opt.ir import locations, shapes
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.symbols import NameSupply, all_modules
from conv_opt.ir.tensors import shape_of
from conv_opt.options import option
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.general.lifted import unlifted_functions
from conv_opt.passes.lifting.chains import HEADS, TENSORFLOW_CHAINS, Match, Table, channels_first
from conv_opt.passes.lifting.outlining import is_f32, map_attributes, mark_quantizable, outline
from conv_opt.passes.tensorflow.lifting.unit_locations import unit_in

OpSet = Literal["TF", "XLA", "UNIFORM_QUANTIZED"]


@dataclass(frozen=True)
class LiftQuantizableSpots(ModulePass):
    """Lift convolutions, matrix products and gathers, with bias and Relu, into functions."""

    name = "quant-lift-quantizable-spots-as-functions"

    target_opset: OpSet = option("TF", "Mark as quantizable only what this op set can quantize")
    skip: str = option("", "Don't mark layers whose name contains a match of this regex")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        try:
            skip = re.compile(self.skip) if self.skip else None
        except (re.error, OverflowError, RecursionError) as error:
            message = f"{self.name}: skip='{self.skip}' is not a regular expression: {error}"
            raise CompileError(message) from None
        table = Table(TENSORFLOW_CHAINS, _require_channels_last)
        for module in all_modules(op):
            by_name = sorted(unlifted_functions(module), key=lambda f: f.sym_name.data)
            for match, call in _lift(module, by_name, table):
                with declining(call):
                    self._check(match, call, skip)
                    mark_quantizable(call)
                    map_attributes(match.head)

    def _check(self, match: Match, call: Operation, skip: re.Pattern[str] | None) -> None:
        if not is_f32(call):
            raise Declined("not marked quantizable: its result is not f32")
        if skip and (layer := locations.layer_name(match.head.location)) and skip.search(layer):
            raise Declined("not marked quantizable: its name matches 'skip'")
        if self.target_opset == "XLA":
            _check_for_xla(match.head, call)
        _check_gather(match.head, self.target_opset)


@dataclass(frozen=True)
class LiftQuantizableSpotsDRQ(ModulePass):
    """Lift each op that has constant weights into a function, without bias or activation."""

    name = "quant-lift-quantizable-spots-as-functions-drq"

    target_opset: OpSet = option("TF", "With UNIFORM_QUANTIZED, gathers are not marked")
    min_num_elements_for_weights: int = option(0, "Don't mark layers with fewer weights")
    quantization_method: Literal["drq", "weight_only"] = option(
        "drq", "With weight_only, Conv3D and BatchMatMulV2 are marked too"
    )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        bare = (c for c in TENSORFLOW_CHAINS if len(c.ops) == 1 and c.name != "einsum")
        table = Table(bare, _require_constant_weights)
        for module in all_modules(op):
            for match, call in _lift(module, unlifted_functions(module), table):
                map_attributes(match.head)
                with declining(call):
                    self._check(match)
                    mark_quantizable(call)

    def _check(self, match: Match) -> None:
        if (shapes.count(shape_of(match.weights)) or 0) < self.min_num_elements_for_weights:
            raise Declined("not marked quantizable: it has too few weights")
        lacks_kernel = isinstance(match.head, tf.Conv3DOp | tf.BatchMatMulV2Op)
        if lacks_kernel and self.quantization_method == "drq":
            raise Declined("not marked quantizable: it needs quantization-method=weight_only")
        _check_gather(match.head, self.target_opset)


def _check_gather(head: Operation, target_opset: OpSet) -> None:
    if target_opset == "UNIFORM_QUANTIZED" and isinstance(head, tf.GatherV2Op):
        raise Declined("not marked quantizable: this op set has no quantized gather")


def _lift(
    module: ModuleOp, functions: Iterable[FuncOp], table: Table
) -> Iterator[tuple[Match, Operation]]:
    """Yields each chain with its call. TensorFlow numbers a function's from the last one up."""
    names = NameSupply(module)
    for function in functions:
        canonicalize(function)
        for match in reversed(table.matches(function)):
            yield match, outline(match, names, function, _location_of(match))[0]


def _location_of(match: Match) -> LocationAttr:
    return unit_in(match.head.location) or locations.fused(op.location for op in match.ops[::-1])


def _require_channels_last(op: Operation) -> None:
    if channels_first(op):
        raise Declined("not lifted: only --lift-convs lifts channels-first convolutions")


def _require_constant_weights(op: Operation) -> None:
    _require_channels_last(op)
    if constant_attr(op.operands[HEADS[op.name].weights]) is None:
        raise Declined("not lifted: its weights are not a constant")


def _check_for_xla(head: Operation, call: Operation) -> None:
    input, weights = shape_of(call.operands[0]), call.operands[HEADS[head.name].weights]
    if isinstance(head, tf.DepthwiseConv2dNativeOp):
        raise Declined("not marked quantizable: XLA gains nothing on a depthwise convolution")
    if isinstance(head, tf.ConvolutionOp) and (not input or input[-1] is None):
        raise Declined("not marked quantizable: its number of input channels is dynamic")
    if isinstance(head, tf.BatchMatMulV2Op) and input is None:
        raise Declined("not marked quantizable: its input has no rank")
    quantizer = quantization.quantizer_of(weights)
    if constant_attr(quantizer.arg if quantizer else weights) is None:
        raise Declined("not marked quantizable: its weights are not a constant")
