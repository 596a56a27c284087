"""The steps with which every job starts. Most modules need nothing of them."""

from xdsl.dialects.builtin import ModuleOp

from conv_opt.dialects import tf
from conv_opt.ir.saved_models import is_functional
from conv_opt.ir.walking import all_ops
from conv_opt.registry import imported_late, to_functions
from conv_opt.rewrite.steps import Step


def _use_regions(module: ModuleOp) -> None:
    if any(isinstance(op, tf.ControlFlowOp | tf.TensorListOp) for op in all_ops(module)):
        imported_late("normalize.to_regions:use_regions")(module)


RAISE_TFL = Step("raise-tfl", imported_late("raising.tfl.raise_ops:raise_tfl")).only_if(
    lambda top: any(op.name.startswith("tfl.") for op in all_ops(top))
)

NORMALIZE = [
    Step("to-functions", to_functions).only_if(lambda top: not is_functional(top)),
    Step.per_module("to-regions", _use_regions),
    RAISE_TFL,
]


def normalize(top: ModuleOp) -> None:
    for step in NORMALIZE:
        step.run(top)
