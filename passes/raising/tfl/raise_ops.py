"""Raises tfl ops to tf ops. Quantized ones take the form that `passes.general.qdq` describes."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp, UnitAttr, i8
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quant.casts import Quantize, stored_constant, uniform_type
from conv_opt.dialects.quantization import StorageCastOp
from conv_opt.ir import shapes
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.dense import elements_of
from conv_opt.ir.effects import is_pure
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import (
    element_of,
    refined,
    shape_of,
    stored_element,
    with_element,
    with_shape,
)
from conv_opt.passes.general import qdq
from conv_opt.passes.raising.tfl.bands import JoinBands
from conv_opt.passes.raising.tfl.rules import RULES, activated
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import take_regions
from conv_opt.rewrite.editing import (
    erase_dead_ops,
    erase_if_dead,
    replace,
    retype,
)
from conv_opt.rewrite.pattern import Legalization, apply_patterns


def raise_tfl(top: ModuleOp) -> None:
    for function in all_functions(top):
        apply_patterns(function, RaiseConstant(), RaiseCast(), RaiseBuiltin(), RaiseFlex())
        apply_patterns(function, RaiseControlFlow(), JoinBands())
        erase_dead_ops(function)


class _Raising(Legalization):
    DIALECT = "tf"


class RaiseConstant(_Raising):
    """pseudo_const  =>  Const        pseudo_qconst  =>  scast(Const)"""

    ROOT = (tfl.PseudoConstOp, tfl.PseudoQConstOp)

    def rewrite(self, op: tfl.PseudoConstOp | tfl.PseudoQConstOp, build: Builder) -> SSAValue:
        if uniform_type(op.result) is None:
            return build(tf.ConstOp, value=op.value, type=op.result.type)
        if (stored := elements_of(op.value)) is None:
            raise Declined("is a quantized constant whose value is elided")
        return build.factory.quantized_constant(build, stored, op.result.type)


class RaiseCast(_Raising):
    """cast(q)  =>  Cast(scast(q)), and likewise bitcast, as both work on the stored integers"""

    ROOT = (tfl.CastOp, tfl.BitcastOp)

    def rewrite(self, op: tfl.TFBasedOp, build: Builder) -> SSAValue:
        x, stored = op.operands[0], with_element(op.result, stored_element(op.result))
        x = _storage_cast(build, x, stored_element(x))
        x = x if element_of(x) == element_of(stored) else build(op.TF_OP, x, type=stored)
        return _storage_cast(build, x, element_of(op.result))


def _storage_cast(build: Builder, x: SSAValue, element: Attribute) -> SSAValue:
    if element_of(x) == element:
        return x
    return build(StorageCastOp, x, type=with_element(x, element))


class RaiseBuiltin(_Raising):
    """conv_2d(x, w, b) {RELU}  =>  Relu(BiasAdd(Conv2D(x, w'), b))
    add(p, q), in int8       =>  qcast(AddV2(dcast(p), dcast(q)))
    """

    ROOT = tfl.BuiltinOp

    def rewrite(self, op: tfl.BuiltinOp, build: Builder) -> None:
        if not (formulas := RULES[type(op)]):
            return
        op.infer()
        build = FormulaBuilder.beside(build)
        operands = [
            None if tfl.is_absent(x) else build.tensor(_real(build, x)) for x in op.operands
        ]
        found: Any = formulas[0](op, *operands)
        activation = getattr(op, "fused_activation_function", "NONE")
        results = [
            activated(activation, y) for y in ([found] if isinstance(found, Tensor) else found)
        ]
        values = [_stored(build, y.value, old) for y, old in zip(results, op.results, strict=True)]
        _check(build.inserted)
        old = list(op.operands)
        replace(op, values)
        erase_if_dead(old)


def _signed(type: UniformType) -> UniformType | None:
    """For ui8, the i8 type with the same numbers, which is what the other steps compute in."""
    if type.storage_range != (0, 255) or type.granularity != "tensor":
        return None
    return type.with_storage(i8)


def _real(build: Builder, x: SSAValue) -> SSAValue:
    if (type := uniform_type(x)) is None:
        return x
    if (signed := _signed(type)) is None:
        return qdq.dequantize(build, x)
    if (stored := stored_constant(x)) is not None:
        return qdq.constant(build, (stored ^ 0x80).view("int8"), signed)
    if isinstance(op := x.owner, Quantize) and qdq.source_type(op.operands[0]) == signed:
        return op.operands[0]
    return qdq.round_to(build, qdq.dequantize(build, x), signed)


def _stored(build: Builder, y: SSAValue, old: SSAValue) -> SSAValue:
    """What stands for `old`, in just its type."""
    wanted = with_shape(y, shape_of(old))
    refined(y.type, wanted)
    is_own = y.owner in build.inserted and not y.first_use and not isinstance(y.owner, tf.ConstOp)
    y = retype(y, wanted) if is_own else build.as_type(y, wanted)
    if (type := uniform_type(old)) is None:
        return y
    if signed := _signed(type):
        y = qdq.round_to(build, y, signed)
    return qdq.quantize(build, y, type)


def _check(ops: Sequence[Operation]) -> None:
    try:
        for op in ops:
            op.verify()
    except VerifyException:
        raise Declined("has types that its counterpart among the tf ops does not take") from None


class RaiseFlex(_Raising):
    """custom(x) {"FlexErf"}    =>    Erf(x)"""

    ROOT = tfl.CustomOp

    def rewrite(self, op: tfl.CustomOp, build: Builder) -> None:
        try:
            replace(op, build.insert(op.to_tf()).results)
        except ValueError as reason:
            raise Declined(str(reason)) from None


class RaiseControlFlow(_Raising):
    """if and while    =>    IfRegion and WhileRegion, with the same regions"""

    ROOT = tfl.ControlFlowOp

    def rewrite(self, op: tfl.ControlFlowOp, build: Builder) -> None:
        is_loop, is_stateless = isinstance(op, tfl.WhileOp), is_pure(op)
        user = terminator_of(op.regions[0].block) if is_loop else op
        if shape_of(user.operands[0]) != ():
            user.operands[0] = Builder(user, dialect="tf").reshape(user.operands[0], ())
        settings: dict[str, Any] = {"is_stateless": is_stateless, "type": op.result_types}
        if is_loop and not all(shapes.is_static(shape_of(x)) for x in op.results):
            settings["shape_invariant"] = UnitAttr()
        regions = take_regions(op, tf.YieldOp)
        op_class = tf.WhileRegionOp if is_loop else tf.IfRegionOp
        replace(op, build.insert(op_class(*op.operands, regions=regions, **settings)).results)
