"""Raising whole networks from StableHLO to the tf ops that TensorFlow would have exported.

It takes a module without calls. Between the two steps, layers must get their channels last. An op
that tf has no form for stays. Batch norms and most activations stay as their arithmetic, which the
steps that follow know.
"""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp, bf16, f16
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.hlo.convolution import Convolution
from conv_opt.dialects.hlo.factory import hlo_ops
from conv_opt.ir import shapes
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.effects import is_dead, is_pure
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import element_of, ranked_shape, shape_of
from conv_opt.ir.walking import all_ops, ops_of
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.general.cse import merge_common_ops
from conv_opt.passes.raising.hlo import (
    elementwise,
    gathering,
    layers,
    movement,
    quantized,
    reductions,
)
from conv_opt.passes.raising.hlo.elementwise import CapRelu
from conv_opt.passes.raising.hlo.gathering import GatherAsResize, MergeResizes
from conv_opt.passes.raising.hlo.quantized import ComputeInFloats
from conv_opt.passes.raising.hlo.rules import Rule, kind_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import take_regions
from conv_opt.rewrite.editing import erase, erase_if_dead, replace, retype
from conv_opt.rewrite.pattern import Legalization, Pattern, apply_patterns
from conv_opt.rewrite.rules import Rules
from conv_opt.rewrite.steps import Step

RULES = Rules[Rule](
    # Idioms span several ops, and go by the last.
    elementwise.IDIOMS, movement.IDIOMS, reductions.IDIOMS, layers.IDIOMS,
    elementwise.RULES, movement.RULES, gathering.RULES, reductions.RULES, layers.RULES,
    quantized.RULES,
)  # fmt: skip


def has_channels_first(top: ModuleOp) -> bool:
    convolutions = (op for op in all_ops(top) if isinstance(op, Convolution))
    return not all(op.has_format(channels_first=False) for op in convolutions)


def _with_hlo(top: ModuleOp) -> list[FuncOp]:
    return [f for f in all_functions(top) if any(map(kind_of, ops_of(f)))]


def _prepare(function: FuncOp) -> None:
    apply_patterns(function, DropHint(), ExpandBatchNorm(), ComputeInFloats())
    canonicalize(function)


def _raise(function: FuncOp) -> None:
    apply_patterns(function, RaiseControlFlow())
    apply_patterns(function, RaiseOp(), reverse=True)
    canonicalize(function, GatherAsResize(), MergeResizes(), CapRelu())
    merge_common_ops(function)


PREPARE = Step.per_function("prepare-stablehlo", _prepare, among=_with_hlo)
RAISE = Step.per_function("raise-stablehlo", _raise, among=_with_hlo)


class DropHint(Pattern):
    """optimization_barrier(x)    =>    x, and likewise what only guides XLA or checks sizes"""

    ROOT = Operation

    def rewrite(self, op: Operation, build: Builder) -> None:
        target = getattr(op, "call_target_name", None) if kind_of(op) == "custom_call" else None
        is_copy = kind_of(op) == "optimization_barrier" or target == "Sharding"
        if is_copy and op.operand_types == op.result_types:
            replace(op, op.operands)
        elif target == "shape_assertion" and not op.results:
            operands = list(op.operands)
            erase(op)
            erase_if_dead(operands)


class ExpandBatchNorm(Pattern):
    """batch_norm_inference(x, gamma, beta, mean, variance)    =>    x * scale + shift

    It goes by the op's name, as mhlo's is not defined.
    """

    ROOT = Operation
    DIALECT = "stablehlo"

    def rewrite(self, op: Operation, build: Builder) -> None:
        if kind_of(op) != "batch_norm_inference" or len(op.results) != 1:
            return
        settings: list[Any] = [op.get_attr_or_prop(key) for key in ("epsilon", "feature_index")]
        if len(op.operands) != 5 or not all(hasattr(each, "value") for each in settings):
            raise Declined("lacks an operand, its epsilon or its feature index")
        epsilon, axis = (each.value.data for each in settings)
        (x, gamma, beta, mean, variance), ops = op.operands, hlo_ops("stablehlo")
        if not 0 <= axis < len(ranked_shape(x)):
            raise Declined("has a feature index that is no axis")
        spread = build.factory.broadcast_like
        tiny = spread(build, build.scalar(epsilon, element_of(x)), (), variance)
        scale = build(
            ops["multiply"], gamma, build(ops["rsqrt"], build(ops["add"], variance, tiny))
        )
        if element_of(x) in (f16, bf16):  # x * scale could overflow, or lose its digits.
            centered, shift = build(ops["subtract"], x, spread(build, mean, [axis], x)), beta
        else:
            centered, shift = x, build(ops["subtract"], beta, build(ops["multiply"], mean, scale))
        scaled = build(ops["multiply"], centered, spread(build, scale, [axis], x))
        total = build(ops["add"], scaled, spread(build, shift, [axis], x), type=op.results[0].type)
        replace(op, [total])


class RaiseControlFlow(Pattern):
    """while, if and case    =>    WhileRegion, IfRegion and CaseRegion, with the same regions"""

    ROOT = ControlFlowInterface
    DIALECT = "tf"

    def rewrite(self, op: ControlFlowInterface, build: Builder) -> None:
        counterparts = {"while": tf.WhileRegionOp, "if": tf.IfRegionOp, "case": tf.CaseRegionOp}
        if (op_class := counterparts.get(kind_of(op))) is None:
            return
        stateless = is_pure(op)
        regions = take_regions(op, tf.YieldOp)
        new = op_class(*op.operands, type=op.result_types, regions=regions, is_stateless=stateless)
        replace(op, build.insert(new).results)


class RaiseOp(Legalization):
    """An HLO op    =>    what the first rule for its kind makes of it"""

    ROOT = TensorOp
    DIALECT = "tf"

    def rewrite(self, op: TensorOp, build: Builder) -> None:
        # The region of a reduction is read by that op's rule.
        if not (kind := kind_of(op)) or not isinstance(op.parent_op(), _SCOPES):
            return
        if is_dead(op):
            erase_if_dead(op.results)
            return
        build = FormulaBuilder.beside(build)
        for rule in RULES[kind]:
            if (found := rule(op, build)) is not None:
                _replace(op, [found] if isinstance(found, SSAValue) else found, build)
                return
        raise Declined("has no counterpart among the tf ops")


_SCOPES = (FuncOp, ControlFlowInterface)


def _replace(op: Operation, values: Sequence[SSAValue], build: Builder) -> None:
    try:
        for new in build.inserted:
            new.verify()
    except VerifyException:
        raise Declined("has types that its counterpart among the tf ops does not take") from None
    results: list[SSAValue] = []
    for value, type in zip(values, op.result_types, strict=True):
        # The rules of earlier ops must find the types that they were written for.
        is_new = value.owner in build.inserted and not value.first_use
        is_open = is_new and not isinstance(value.owner, tf.ConstOp)
        shapes.merge(shape_of(value), shape_of(type))
        results.append(retype(value, type) if is_open else build.as_type(value, type))
    operands = list(op.operands)
    replace(op, results)
    erase_if_dead([*operands, *(value for new in build.inserted for value in new.results)])
