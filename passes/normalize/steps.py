"""The steps with which every job starts. Most modules need nothing of them."""

from xdsl.dialects.builtin import ModuleOp

from conv_opt.dialects import tf
from conv_opt.ir.saved_models import is_functional
from conv_opt.ir.walking import all_ops
from conv_opt.passes.normalize.functions import to_functions
from conv_opt.passes.normalize.to_regions import use_regions
from conv_opt.registry import load_raise_tfl
from conv_opt.rewrite.steps import Step


def _use_regions(module: ModuleOp) -> None:
    if any(isinstance(op, tf.ControlFlowOp | tf.TensorListOp) for op in all_ops(module)):
        use_regions(module)


def _raise_tfl(top: ModuleOp) -> None:
    # By name, so that the other modules do without the tfl dialect.
    if any(op.name.startswith("tfl.") for op in all_ops(top)):
        load_raise_tfl()(top)


RAISE_TFL = Step("raise-tfl", _raise_tfl)

NORMALIZE = [
    Step("to-functions", to_functions).only_if(lambda top: not is_functional(top)),
    Step.per_module("to-regions", _use_regions),
    RAISE_TFL,
]


def normalize(top: ModuleOp) -> None:
    for step in NORMALIZE:
        step.run(top)
