"""-tf-layout-assignment"""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.passes import ModulePass

from conv_opt.dialects import tf
from conv_opt.dialects.tf.factory import permute_at_run_time
from conv_opt.dialects.tf.permuting import FormattedOp
from conv_opt.ir.layout import Permutation, into_format, inverse
from conv_opt.ir.symbols import all_modules, functions_of
from conv_opt.options import option
from conv_opt.passes.layout import editing
from conv_opt.passes.tensorflow.layout.devices import Devices
from conv_opt.passes.tensorflow.layout.single_ops import transpose_back, transposed
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern, apply_patterns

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
            pattern = SwitchFormat(self.force_data_format, Devices.of(module))
            for function in functions_of(module).values():
                apply_patterns(function, pattern)


@dataclass
class SwitchFormat(Pattern):
    """Op(x)    =>    Transpose(Op(Transpose(x)))"""

    ROOT = _SWITCHED

    forced: DataFormat
    devices: Devices

    def rewrite(self, op: FormattedOp, build: Builder) -> None:
        data_format = self.forced or self.devices.best_format(op)
        if data_format and data_format != op.format_name:
            _switch(op, into_format(data_format == "NCHW", 4), build)


def _switch(op: FormattedOp, p: Permutation, build: Builder) -> None:
    move = op.permuted(p)
    editing.check_types(op, move)
    for index, permutation in move.per_axis.items():
        op.operands[index] = permute_at_run_time(build, op.operands[index], permutation)
    editing.edit(op, move._replace(per_axis={}), build)
    # TensorFlow prints these defaults once it has switched an op.
    for name in ("dilations", "explicit_paddings"):
        if hasattr(op, name):
            setattr(op, name, getattr(op, name))
    there = build.ints(p, i64)
    for index in move.operands:
        op.operands[index] = transposed(build, op.operands[index], there)
    build.move_after(op)
    back = build.ints(inverse(p), i64)
    for index, permutation in move.results.items():
        transpose_back(build, op.results[index], permutation, back)
