"""--lift-convs"""

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from conv_opt.dialects import tf
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.symbols import NameSupply, all_modules
from conv_opt.ir.tensors import refined
from conv_opt.ir.walking import ops_of
from conv_opt.passes.fusion.batch_norm import fold_batch_norms
from conv_opt.passes.fusion.cleanup import clean_up
from conv_opt.passes.fusion.dilated import MergeDilation
from conv_opt.passes.fusion.inputs import fold_inputs
from conv_opt.passes.fusion.rearranged import DelayRearrangement
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.job import Job, remark_unreached
from conv_opt.passes.lifting.chains import ALL_CHAINS, Chain, Table
from conv_opt.passes.lifting.outlining import (
    is_f32,
    map_attributes,
    mark_quantizable,
    outline,
    unlifted_functions,
)
from conv_opt.passes.lifting.wrappers import inline_jitted, unwrap_convolutions
from conv_opt.rewrite.pattern import apply_patterns


@dataclass(frozen=True)
class LiftConvs(Job):
    """Fold batch norms, and lift each layer with its bias and activation into a function."""

    name = "lift-convs"

    @staticmethod
    def with_chains(*chains: Chain) -> ModulePass:
        """This pass, with more rows in its table. The longest chain that matches is taken."""
        return _LiftOwnChains(chains)

    def run(self, top: ModuleOp) -> None:
        _lift_convs(top, Table(ALL_CHAINS))


@dataclass(frozen=True)
class _LiftOwnChains(Job):
    name = LiftConvs.name

    chains: tuple[Chain, ...]

    def run(self, top: ModuleOp) -> None:
        _lift_convs(top, Table((*ALL_CHAINS, *self.chains)))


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


def _lift_convs(top: ModuleOp, table: Table) -> None:
    for module in all_modules(top):
        unwrap_convolutions(module)
        inline_jitted(module)
        # Inside a composite, constant sizes are an argument, and only the types can tell them.
        ops = (op for function in unlifted_functions(module) for op in ops_of(function))
        if any(map(_hides_sizes, ops)):
            infer_shapes(module)
        names = NameSupply(module)
        for function in unlifted_functions(module):
            clean_up(function)
            apply_patterns(function, MergeDilation())
            fold_inputs(function)
            fold_batch_norms(function, keep_activations=True)
            apply_patterns(function, DelayRearrangement())
            canonicalize(function)
            last = function
            for match in table.matches(function):
                call, last = outline(match, names, last, match.head.location)
                if is_f32(call):
                    mark_quantizable(call)
                    map_attributes(match.head)
    remark_unreached(top, "not lifted")
