"""-tf-layout-optimization"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from conv_opt.options import option
from conv_opt.passes.tensorflow.layout.assignment import FORCE_HELP, DataFormat, LayoutAssignment
from conv_opt.passes.tensorflow.layout.move_transposes import MoveTransposes


@dataclass(frozen=True)
class LayoutOptimization(ModulePass):
    """Run -tf-layout-assignment, then push the transposes to the beginning and to the end."""

    name = "tf-layout-optimization"

    force_data_format: DataFormat = option("", FORCE_HELP)
    skip_fold_transpose_in_ops: bool = option(False, "Only cross element-wise ops")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        LayoutAssignment(self.force_data_format).apply(ctx, op)
        for direction in ("begin", "end"):
            MoveTransposes(direction, not self.skip_fold_transpose_in_ops).apply(ctx, op)
