"""Folding ops into constants, and the order that constants stand in."""

from typing import cast

from xdsl.ir import Block, Operation, Region

from conv_opt.ir.constants import is_constant
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.dense import DenseAttr, is_stock_elided
from conv_opt.ir.op import ConstantOp, PureOp
from conv_opt.ir.walking import is_transparent
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import attempt, erase_if_dead, replace, replace_uses
from conv_opt.rewrite.pattern import Pattern


class FoldConstants(Pattern):
    """%0 = "tf.Const"() 2.0 ; %1 = "tf.Square"(%0)    =>    %1 = "tf.Const"() 4.0

    Unlike xDSL's folder, it keeps locations, and takes the known results of an op like ShapeN.
    """

    def looks_at(self, op_class: type[Operation]) -> bool:
        return issubclass(op_class, PureOp) and not issubclass(op_class, ConstantOp)

    def rewrite(self, op: PureOp, build: Builder) -> None:
        for result, elements in zip(op.results, op.known_results(), strict=False):
            if elements is None or not result.first_use:
                continue
            if constant := build.factory.materialize_constant(DenseAttr(elements), result.type):
                replace_uses(result, build.insert(constant).results[0])
        erase_if_dead(op.results)


def fold(op: Operation) -> bool:
    """For an op that a rewrite has just built. Returns whether it is gone."""
    if op.parent is not None and isinstance(op, PureOp) and not is_constant(op):
        with attempt(op):
            FoldConstants().rewrite(op, Builder(op))
    return op.parent is None


def hoist_constants(top: Operation) -> None:
    """Merges equal constants and moves them to the top, in the order that MLIR leaves them in.

    They leave branches and loops, but not the regions of an op such as `stablehlo.reduce`.
    """
    for region in top.regions:
        if region.blocks:
            _hoist(_constants_in(region), region.blocks[0])


def _constants_in(region: Region) -> list[Operation]:
    """Those that can move to its top. Hoists the others within their own regions."""
    found: list[Operation] = []
    for op in (op for block in region.blocks for op in block.ops):
        if is_constant(op):
            found.append(op)
        elif isinstance(op, ControlFlowInterface):
            found += (constant for inner in op.regions for constant in _constants_in(inner))
        elif op.regions and is_transparent(op):
            hoist_constants(op)
    return found


def _hoist(constants: list[Operation], entry: Block) -> None:
    kept: dict[object, Operation] = {}
    in_place: Operation | None = None
    for op in constants:
        value = op.properties["value"]
        first = kept.setdefault(
            op if is_stock_elided(value) else (op.name, value, op.results[0].type), op
        )
        if first is not op:
            replace(op, first.results)
        elif op.parent is entry and op.prev_op is in_place:
            in_place = op
        else:
            op.detach()
            entry.insert_op_before(op, cast(Operation, entry.first_op))
            in_place = in_place or op
