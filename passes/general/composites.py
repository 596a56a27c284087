"""--decompose-composites"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from conv_opt.context import DEFINED_OPS
from conv_opt.diagnostics import op_error
from conv_opt.dialects.composite.op import CompositeOp
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.effects import is_dead
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.walking import all_ops
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, erase_unused, replace, retype
from conv_opt.rewrite.steps import Step


@dataclass(frozen=True)
class DecomposeComposites(ModulePass):
    """Replace each op that was defined in Python (see --load) by the ops of its body."""

    name = "decompose-composites"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        decompose_composites(op)


def decompose_composites(module: ModuleOp) -> None:
    """Inside the regions of unknown ops too: an op means its body wherever it stands."""
    for op in all_ops(module) if DEFINED_OPS else ():
        if isinstance(op, CompositeOp):
            decompose(op)


def decompose(op: CompositeOp) -> None:
    """%y = "tf.Swish"(%x)    =>    %s = "tf.Sigmoid"(%x) ; %y = "tf.Mul"(%x, %s)"""
    build = Builder(op)
    results = expand(op, build)
    alone = [results.count(value) == 1 for value in results]
    for index, (value, type) in enumerate(zip(results, op.result_types, strict=True)):
        fresh = alone[index] and _is_fresh(value, build)
        results[index] = retype(value, type) if fresh else build.as_type(value, type)
    device = op.attributes.get("device")
    replace(op, results)
    returned = {value.owner for value in results}
    for new in reversed(build.inserted):
        if new not in returned and is_dead(new):
            erase(new)
        elif device is not None:
            new.attributes["device"] = device


def expand(op: CompositeOp, build: Builder) -> list[SSAValue]:
    try:
        return op.expand(build)
    except ShapeError as error:
        erase_unused(build.inserted)
        raise op_error(op, str(error)) from None


def _is_fresh(value: SSAValue, build: Builder) -> bool:
    """Whether the value can take the type that the composite op declared, and so spare a Cast."""
    return not value.first_use and value.owner in build.inserted and constant_attr(value) is None


DECOMPOSE_COMPOSITES = Step("decompose-composites", decompose_composites)
