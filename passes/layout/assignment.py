"""-tf-layout-assignment"""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from conv_opt.diagnostics import declining
from conv_opt.dialects import tf
from conv_opt.ir.layout import inverse
from conv_opt.ir.symbols import all_modules, functions_of
from conv_opt.options import option
from conv_opt.passes.layout import editing, rules
from conv_opt.passes.layout.devices import Devices
from conv_opt.rewrite.builder import ops_of

DataFormat = Literal["", "NHWC", "NCHW"]
FORCE_HELP = "The format for every op. By default each gets the best one for the module's devices"

# The ops that TensorFlow switches.
_SWITCHED = (
    tf.Conv2DOp,
    tf.Conv2DBackpropInputOp,
    tf.Conv2DBackpropFilterOp,
    tf.FusedBatchNormV2Op,
    tf.FusedBatchNormV3Op,
    tf.FusedBatchNormGradV3Op,
    tf.BiasAddOp,
    tf.MaxPoolOp,
)


@dataclass(frozen=True)
class LayoutAssignment(ModulePass):
    """Switch the data format of single ops, with transposes around each."""

    name = "tf-layout-assignment"

    force_data_format: DataFormat = option("", FORCE_HELP)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in all_modules(op):
            devices = Devices.of(module)
            ops = [each for f in functions_of(module).values() for each in ops_of(f)]
            for each in ops:
                if not isinstance(each, _SWITCHED):
                    continue
                data_format = self.force_data_format or devices.best_format(each)
                if data_format and data_format != each.data_format:
                    with declining(each):
                        _switch(each, data_format)


def _switch(op: Operation, data_format: str) -> None:
    """Op(x)    =>    Transpose(Op(Transpose(x)))"""
    move = rules.switch(op, data_format)
    editing.check_types(op, move)
    build = tf.TFBuilder(op)
    for index, permutation in move.per_axis.items():
        op.operands[index] = editing.permute_at_run_time(build, op.operands[index], permutation)
    editing.edit(op, move._replace(per_axis={}), build)
    # TensorFlow prints these defaults once it has switched an op.
    for name in ("dilations", "explicit_paddings"):
        if hasattr(op, name):
            setattr(op, name, getattr(op, name))
    there = build.ints(rules.INTO[data_format], i64)
    for index in move.operands:
        op.operands[index] = editing.transposed(build, op.operands[index], there)
    build = editing.builder_after(op)
    back = build.ints(inverse(rules.INTO[data_format]), i64)
    for index, permutation in move.results.items():
        editing.transpose_back(build, op.results[index], permutation, back)
