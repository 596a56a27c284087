"""--lift-convs"""

from dataclasses import dataclass
from functools import partial
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from conv_opt.dialects import tf
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.symbols import NameSupply, all_modules
from conv_opt.ir.tensors import refined
from conv_opt.ir.walking import ops_of
from conv_opt.passes.fusion.layers import simplify_layers
from conv_opt.passes.general.cleanup import clean_up
from conv_opt.passes.general.lifted import unlifted_functions
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.job import Job, remark_unreached
from conv_opt.passes.lifting.chains import ALL_CHAINS, Chain, Table
from conv_opt.passes.lifting.outlining import is_f32, map_attributes, mark_quantizable, outline
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.passes.normalize.wrappers import inline_jitted, unwrap_convolutions
from conv_opt.rewrite.steps import Step


@dataclass(frozen=True)
class LiftConvs(Job):
    """Fold batch norms, and lift each layer with its bias and activation into a function."""

    name = "lift-convs"

    @staticmethod
    def with_chains(*chains: Chain) -> ModulePass:
        """This pass, with more rows in its table. The longest chain that matches is taken."""
        return _LiftOwnChains(chains)

    def steps(self) -> list[Step]:
        return _steps(Table(ALL_CHAINS))


@dataclass(frozen=True)
class _LiftOwnChains(Job):
    name = LiftConvs.name

    chains: tuple[Chain, ...]

    def steps(self) -> list[Step]:
        return _steps(Table((*ALL_CHAINS, *self.chains)))


def _steps(table: Table) -> list[Step]:
    return [
        *NORMALIZE,
        Step.per_module("unwrap-convolutions", unwrap_convolutions),
        Step.per_module("inline-jitted", inline_jitted),
        Step.per_module("infer-shapes", _infer_shapes),
        Step.per_function("clean-up", clean_up, among=_unlifted),
        *simplify_layers(keep_activations=True, among=_unlifted),
        Step.per_module("lift", partial(_lift, table=table)),
        remark_unreached("not lifted"),
    ]


def _unlifted(top: ModuleOp) -> list[FuncOp]:
    return [function for module in all_modules(top) for function in unlifted_functions(module)]


def _infer_shapes(module: ModuleOp) -> None:
    """Inside a composite, constant sizes are an argument, and only the types can tell them."""
    if any(_hides_sizes(op) for function in unlifted_functions(module) for op in ops_of(function)):
        infer_shapes(module)


def _hides_sizes(op: Operation) -> bool:
    """Whether an operand that lifting turns into an argument tells more than the result's type."""
    if isinstance(op, tf.BackpropInputOp):
        return op.hides_sizes
    after_matmul = isinstance(op, tf.ReshapeOp) and isinstance(op.tensor.owner, tf.MatMulOp)
    if not (after_matmul or isinstance(op, tf.GatherV2Op)):
        return False
    try:
        return refined(op.results[0].type, cast(tf.TFOp, op).infer()[0]) != op.results[0].type
    except ShapeError:
        return False


def _lift(module: ModuleOp, table: Table) -> None:
    names = NameSupply(module)
    for function in unlifted_functions(module):
        last = function
        for match in table.matches(function):
            call, last = outline(match, names, last, match.head.location)
            if is_f32(call):
                mark_quantizable(call)
                map_attributes(match.head)
