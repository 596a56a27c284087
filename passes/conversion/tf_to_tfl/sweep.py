"""How each of the three passes applies its table of rules."""

from collections.abc import Callable, Mapping
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import declining
from conv_opt.dialects import tf, tfl
from conv_opt.ir.dense import DenseAttr, type_of_constant
from conv_opt.passes.general.folding import fold, hoist_constants
from conv_opt.rewrite.builder import erase_dead_ops, erase_if_dead, ops_of, replace

Rule = Callable[[Any, tfl.TFLBuilder], SSAValue]
"""Gives the value that replaces an op's result. Raises Declined before it builds anything."""


def apply_rules(function: FuncOp, rules: Mapping[type[Operation], Rule]) -> None:
    """Folds constants and applies the rules, each op after the ops that it reads."""
    for op in ops_of(function):
        if op.parent is None or fold(op) or not (rule := rules.get(type(op))):
            continue
        with declining(op):
            build = tfl.TFLBuilder(op)
            op.results[0].replace_all_uses_with(rule(op, build))
            erase_if_dead(op.results)
            for added in build.inserted:
                if added.parent is not None:
                    fold(added)
    tidy_constants(function)


def tidy_constants(function: FuncOp) -> None:
    """Leaves each constant once, at the top, as an `arith.constant`."""
    erase_dead_ops(function)
    for op in ops_of(function):
        if isinstance(op, tf.ConstOp) and _fits_arith(op):
            replace(op, tfl.TFLBuilder(op).insert(tfl.arith_constant(op.value)).results)
    hoist_constants(function)


def _fits_arith(op: tf.ConstOp) -> bool:
    """Strings, resources and elided weights are not what xDSL's `arith.constant` accepts."""
    numbers = isinstance(op.value, DenseAttr | DenseIntOrFPElementsAttr)
    return numbers and type_of_constant(op.value) == op.result.type
