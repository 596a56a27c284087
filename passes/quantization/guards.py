"""Finds the units that keep a tensor away from zero, where a later op has a pole.

    Log(AddV2(x, 1e-9))        Rsqrt(AddV2(variance, 1e-5))        Log(Sigmoid(x))

Zero is one of the 256 levels, so in int8 each of these would give infinity where float gives none.
"""

from collections.abc import Iterator, Sequence

from xdsl.ir import Operation, SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import chlo
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.quant.casts import QuantizationCast
from conv_opt.ir.broadcasts import compact_constant
from conv_opt.ir.layers import ArithmeticInterface, LayerInterface
from conv_opt.ir.tensors import is_float
from conv_opt.passes.quantization.units import Unit, ops_around, units_by_op

_POLE_IN_FIRST = (
    *(tf.AtanhOp, tf.Log1pOp, tf.LogOp, tf.PowOp, tf.ReciprocalOp, tf.RsqrtOp),
    *(chlo.AtanhOp, hlo.LogOp, hlo.LogPlusOneOp, hlo.PowerOp, hlo.RsqrtOp),
)
_POLE_IN_SECOND = (tf.FloorDivOp, tf.FloorModOp, tf.XdivyOp, tf.XlogyOp, hlo.RemainderOp)
_REASON = "stays in float: int8 could round its result to where a logarithm or division is infinite"


def guards(units: Sequence[Unit]) -> dict[Unit, str]:
    """Back from each pole, up to the sum or the activation that keeps its operand off it."""
    unit_of, ops = units_by_op(units), ops_around(units)
    pending = [x for op in ops if not _is_activation(unit_of.get(op)) for x in _at_poles(op)]
    found: dict[Unit, str] = {}
    seen: set[Operation] = set()
    while pending:
        if not isinstance(op := pending.pop().owner, Operation) or op in seen:
            continue
        seen.add(op)
        if (unit := unit_of.get(op)) and unit.kind not in ("layer", "product"):
            found[unit] = _REASON
        if not _ends_search(op, unit):
            pending += filter(is_float, unit.variables if unit else op.operands)
    return found


def _is_activation(unit: Unit | None) -> bool:
    return unit is not None and unit.kind == "activation"


def _at_poles(op: Operation) -> Iterator[SSAValue]:
    divides = isinstance(op, ArithmeticInterface) and op.OPERATOR == "/"
    if divides or isinstance(op, _POLE_IN_SECOND):
        yield from filter(is_float, op.operands[1:2])
    elif isinstance(op, _POLE_IN_FIRST) and not _is_harmless_power(op):
        yield from filter(is_float, op.operands[:1])


def _is_harmless_power(op: Operation) -> bool:
    if not isinstance(op, tf.PowOp | hlo.PowerOp):
        return False
    exponents = compact_constant(op.operands[1])
    return exponents is not None and bool((exponents.array() >= 0).all())


def _ends_search(op: Operation, unit: Unit | None) -> bool:
    """A cast is the model's own rounding, which it was trained with."""
    if unit is None:
        return isinstance(op, LayerInterface | QuantizationCast | tf.FakeQuantOp)
    if unit.kind == "arithmetic":
        return not unit.multiplies
    return unit.kind in ("layer", "product", "activation")
