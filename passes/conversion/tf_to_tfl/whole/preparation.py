"""All that --to-tflite does among tf ops, before it writes the builtins."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import CompileError, Notice, about, op_error, op_name, remark
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.permuting import LayoutSensitiveInterface
from conv_opt.ir.symbols import all_functions, all_modules, body_of
from conv_opt.ir.tensors import is_tensor, rank_of, shape_of
from conv_opt.ir.walking import all_ops, ops_of
from conv_opt.passes.conversion.tf_to_tfl.whole import (
    detection,
    formulas,
    movement,
    plain_layers,
    training,
)
from conv_opt.passes.conversion.tf_to_tfl.whole.activations import shorten_activations
from conv_opt.passes.conversion.tf_to_tfl.whole.casts import SpellOutRounding
from conv_opt.passes.conversion.tf_to_tfl.whole.control_flow import SpellOutCondition
from conv_opt.passes.conversion.tf_to_tfl.whole.expansion import expansions
from conv_opt.passes.conversion.tf_to_tfl.whole.precision import widen_floats
from conv_opt.passes.conversion.tf_to_tfl.whole.reshapes import KeepAxes, KeepRows
from conv_opt.passes.conversion.tf_to_tfl.whole.stored_weights import RearrangeStored
from conv_opt.passes.fusion.batch_norm import DecomposeBatchNorm, fold_batch_norms
from conv_opt.passes.fusion.cleanup import clean_up
from conv_opt.passes.fusion.dilated import MergeDilation
from conv_opt.passes.fusion.inputs import fold_inputs
from conv_opt.passes.fusion.rearranged import DelayRearrangement
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.general.cse import CommonSubexpressions
from conv_opt.passes.general.decompose import decompose_composites
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.passes.general.inline import inline_all
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.job import promote_variables
from conv_opt.rewrite.editing import erase
from conv_opt.rewrite.pattern import apply_patterns

_RULE_MODULES = (plain_layers, formulas, movement, detection, training)
"""Importing them has registered their rules."""

_COPIES = (tf.CopyOp, tf.IdentityNOp, tf.CheckNumericsOp)


def flatten(top: ModuleOp) -> None:
    """Leaves functions of tf ops in NHWC, without calls or variables, with all sizes inferred."""
    if nested := all_modules(top)[1:]:
        raise op_error(nested[0], "cannot be lowered: a .tflite file holds one module")
    decompose_composites(top)
    if obstacles := promote_variables(top):
        raise CompileError(*(about(*obstacle) for obstacle in obstacles.items()))
    inline_all(top)
    _raise_stablehlo(top)
    _drop_assertions(top)
    for function in all_functions(top):
        if body_of(function) is None:
            raise op_error(function, "cannot be lowered: it has several blocks")
        widen_floats(function)
    _settle_shapes(top)
    for function in all_functions(top):
        clean_up(function, _COPIES)
    ops = all_ops(top)
    if any(map(_is_channels_first, ops)) or sum(map(_transposes_image, ops)) > 1:
        from conv_opt.passes.layout.conversion import ToNHWC

        ToNHWC().run(top)


def _raise_stablehlo(top: ModuleOp) -> None:
    if any(op_name(op).startswith(("stablehlo.", "mhlo.", "chlo.")) for op in all_ops(top)):
        from conv_opt.passes.conversion.hlo_to_tf.whole import raise_to_tf

        raise_to_tf(top)


def _drop_assertions(top: ModuleOp) -> None:
    ops = [op for op in all_ops(top) if isinstance(op, tf.AssertOp | tf.NoOp)]
    if assertions := [op for op in ops if isinstance(op, tf.AssertOp)]:
        others = f", with {len(assertions) - 1} more" if assertions[1:] else ""
        remark(assertions[0], Notice(f"is dropped{others}: LiteRT has no assertions"))
    for op in ops:
        erase(op)


def _settle_shapes(top: ModuleOp) -> None:
    types = {id(v.type): v.type for op in all_ops(top) for v in op.results}.values()
    if not all(shapes.is_static(shape_of(type)) for type in types if is_tensor(type)):
        infer_shapes(top, keep_public_signatures=False)


def _is_channels_first(op: Operation) -> bool:
    return isinstance(op, LayoutSensitiveInterface) and op.has_format(channels_first=True)


def _transposes_image(op: Operation) -> bool:
    return isinstance(op, tf.TransposeOp) and (rank_of(op.result) or 0) >= 4


def simplify(function: FuncOp) -> None:
    """Makes each layer one op with a bias and an activation after it."""
    if any(isinstance(op, tf.EinsumOp) for op in ops_of(function)):
        from conv_opt.passes.lifting.einsum import LowerEinsum

        apply_patterns(function, LowerEinsum(), FoldConstants(), recursive=True)
    apply_patterns(function, MergeDilation(), KeepRows(), KeepAxes())
    shorten_activations(function)
    fold_inputs(function)
    fold_batch_norms(function)
    apply_patterns(function, DelayRearrangement(), DecomposeBatchNorm())
    canonicalize(function)


def expand(top: ModuleOp) -> None:
    """Leaves only ops that have a builtin, as far as it can."""
    _settle_shapes(top)
    for function in all_functions(top):
        apply_patterns(function, SpellOutCondition(), SpellOutRounding())
        apply_patterns(function, FoldConstants(), RearrangeStored(), expansions, recursive=True)
        canonicalize(function)
        CommonSubexpressions().apply_to_function(function)
