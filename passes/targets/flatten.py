"""The first steps for a file that holds graphs of tf-like ops, with neither calls nor variables."""

from functools import partial

from xdsl.dialects.builtin import ModuleOp

from conv_opt.diagnostics import CompileError, about, op_error
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.symbols import all_functions, all_modules, body_of
from conv_opt.ir.tensors import is_tensor, shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.cleanup import clean_up
from conv_opt.passes.general.composites import DECOMPOSE_COMPOSITES
from conv_opt.passes.general.inline import inline_all
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.layout.conversion import TO_NHWC
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.passes.normalize.variables.promotion import promote_variables
from conv_opt.passes.raising.hlo.rules import kind_of
from conv_opt.passes.targets.effects import drop_idle_effects
from conv_opt.rewrite.steps import Step


def _has_stablehlo(top: ModuleOp) -> bool:
    return any(map(kind_of, all_ops(top)))


def _raise_stablehlo(top: ModuleOp) -> None:
    # Imported late, so that other models export without HLO's ops.
    from conv_opt.passes.raising.hlo import steps

    for step in (steps.PREPARE, TO_NHWC.only_if(steps.has_channels_first), steps.RAISE):
        step.run(top)


RAISE_STABLEHLO = Step("raise-stablehlo", _raise_stablehlo).only_if(_has_stablehlo)


def flatten(runtime: str) -> list[Step]:
    return [
        *NORMALIZE,
        DECOMPOSE_COMPOSITES,
        Step("promote-variables", _promote_variables),
        Step("inline", _inline),
        RAISE_STABLEHLO,
        drop_idle_effects(runtime),
    ]


def _promote_variables(top: ModuleOp) -> None:
    if obstacles := promote_variables(top):
        raise CompileError(*(about(*obstacle) for obstacle in obstacles.items()))


def _inline(top: ModuleOp) -> None:
    if nested := all_modules(top)[1:]:
        raise op_error(nested[0], "cannot be lowered: a file holds one module")
    inline_all(top)
    for function in all_functions(top):
        if body_of(function) is None:
            raise op_error(function, "cannot be lowered: it has several blocks")


def _has_open_shapes(top: ModuleOp) -> bool:
    types = {id(v.type): v.type for op in all_ops(top) for v in op.results}.values()
    return not all(shapes.is_static(shape_of(type)) for type in types if is_tensor(type))


SETTLE_SHAPES = Step("infer-shapes", partial(infer_shapes, keep_public_signatures=False)).only_if(
    _has_open_shapes
)

DROP_COPIES = Step.per_function(
    "clean-up", partial(clean_up, copies=(tf.CopyOp, tf.IdentityNOp, tf.CheckNumericsOp))
)
