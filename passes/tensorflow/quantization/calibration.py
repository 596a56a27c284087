"""The two passes that make a model record its ranges when TensorFlow runs it."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from conv_opt.analysis.calls import CallGraph, functions_run_by
from conv_opt.diagnostics import op_name
from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.properties import int_attr, string_attr
from conv_opt.ir.symbols import all_modules, callee_of
from conv_opt.ir.tensors import element_of, is_tensor
from conv_opt.ir.walking import is_transparent, ops_of
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.tensorflow.quantization.constants import fold_constants
from conv_opt.passes.tensorflow.quantization.spec import is_quantizable
from conv_opt.rewrite.builder import Builder

CalibrationMethod = Literal[
    "MIN_MAX",
    "AVERAGE_MIN_MAX",
    "HISTOGRAM_PERCENTILE",
    "HISTOGRAM_MSE_BRUTEFORCE",
    "HISTOGRAM_MSE_MAX_FREQUENCY",
    "HISTOGRAM_MSE_SYMMETRIC",
]
"""TensorFlow numbers them in this order, from 1."""


@dataclass(frozen=True)
class InsertCustomAggregationOps(FunctionPass):
    """Put a tf.CustomAggregator on the inputs and results of each quantizable call."""

    name = "quant-insert-custom-aggregation-ops"

    test_case: CalibrationMethod = option("MIN_MAX", "The calibration method")

    def apply_to_function(self, function: FuncOp) -> None:
        fold_constants(function)
        # From the end, so that a value between two layers is named after the second.
        for op in reversed(ops_of(function)):
            for index, name in _operands_to_record(op):
                if _needs_range(value := op.operands[index]):
                    self._record(value, name, op)

    def _record(self, value: SSAValue, name: str, user: Operation) -> None:
        method = get_args(CalibrationMethod).index(self.test_case) + 1
        low, high = (0.001, 99.999) if self.test_case == "HISTOGRAM_PERCENTILE" else (0.0, 0.0)
        build, uses = Builder.after_definition(value, "tf"), list(value.uses)
        build.location = user.location
        recorded = build(
            tf.CustomAggregatorOp,
            value,
            calibration_method=method,
            id=f"{name}_calibration_method_{method}",
            max_percentile=high,
            min_percentile=low,
            num_bins=512 if self.test_case.startswith("HISTOGRAM") else 0,
        )
        for use in uses:
            use.operation.operands[use.index] = recorded


def _operands_to_record(op: Operation) -> Iterator[tuple[int, str]]:
    if isinstance(op, tf.CustomAggregatorOp):
        return
    layer = _layer_name(op)
    for index, value in enumerate(op.operands):
        if layer:
            yield index, f"{layer}_arg_{index}"
        # Only the table of a gather is quantized.
        elif (source := _layer_name(value.owner)) and "gather" not in source:
            yield index, source


def _needs_range(value: SSAValue) -> bool:
    recorded = isinstance(value.owner, tf.CustomAggregatorOp)
    return is_tensor(value) and element_of(value) == f32 and not (recorded or constant_attr(value))


def _layer_name(op: Operation | Block) -> str | None:
    """Of the function that a quantizable call runs. StableHLO's quantizer has its own calls."""
    if isinstance(op, Block):
        return None
    if op_name(op) != "tf.XlaCallModule":
        return callee_of(op) if is_quantizable(op) else None
    method, name = (
        str(getattr(op.get_attr_or_prop(key), "data", ""))
        for key in ("_quantization_method", "_original_entry_function")
    )
    return name if method.lstrip().startswith("static_range_ptq") else None


@dataclass(frozen=True)
class InsertCalibrationStatisticsSaver(ModulePass):
    """End each region that has aggregators with an op that saves their statistics."""

    name = "tf-stablehlo-insert-calibration-statistics-saver"

    aggregator_ops_to_ignore: str = option("", "The ids of aggregators to leave out, with commas")
    calibration_data_dir: str = option("", "The folder that the ops are to write to")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in all_modules(op):
            saving: set[str] = set()
            for function in CallGraph(module).callees_first:
                self._insert_savers(function)
                if _keep_savers_running(function, saving):
                    saving.add(function.sym_name.data)

    def _insert_savers(self, function: FuncOp) -> None:
        ignored, count = set(self.aggregator_ops_to_ignore.split(",")) - {""}, 0
        for block in _inner_blocks_first(function):
            found = [op for op in block.ops if isinstance(op, tf.CustomAggregatorOp)]
            if not (aggregators := [op for op in found if op.id not in ignored]):
                continue
            file = f"{function.sym_name.data}_{count}.pb"
            saver = tf.CalibrationStatisticsSaverOp(
                *(result for op in aggregators for result in op.results[1:]),
                calibration_methods=ArrayAttr(
                    int_attr(op.calibration_method, 32) for op in aggregators
                ),
                ids=ArrayAttr(string_attr(op.id) for op in aggregators),
                output_file_path=posixpath.join(self.calibration_data_dir, file),
            )
            Builder(block.last_op or block).insert(saver)
            count += 1


def _inner_blocks_first(top: Operation) -> Iterator[Block]:
    blocks = [block for region in top.regions for block in region.blocks]
    for op in (op for block in blocks for op in block.ops if op.regions and is_transparent(op)):
        yield from _inner_blocks_first(op)
    yield from blocks


def _keep_savers_running(top: Operation, saving: set[str]) -> bool:
    """Whether the op leads to a saver. TensorFlow would skip that in stateless control flow."""
    blocks = (block for region in top.regions for block in region.blocks)
    inner = [_keep_savers_running(op, saving) for block in blocks for op in block.ops]
    saves = any(inner) or not saving.isdisjoint(functions_run_by(top))
    if saves and "is_stateless" in top.properties:
        top.properties["is_stateless"] = int_attr(False, 1)
    return saves or isinstance(top, tf.CalibrationStatisticsSaverOp)
