"""Where integers meet ops that compute in float anyway, such as those of a layer norm.

A product with a vector is cheap there, so the integer side may have channel scales of its own.
"""

from collections.abc import Collection, Sequence

from xdsl.ir import Operation, SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.quant.casts import QuantizationCast
from conv_opt.passes.quantization.scheme import Scheme
from conv_opt.passes.quantization.statistics import Range
from conv_opt.passes.quantization.units import Unit, units_by_op


class Borders:
    def __init__(
        self, units: Sequence[Unit], skipped: Collection[Unit], ports: Collection[SSAValue]
    ) -> None:
        # Nothing is measured yet, and nearly any finite range gives the same units.
        ranges = {v: Range(-1, 1) for unit in units for v in (*unit.variables, *unit.outputs)}
        scheme = Scheme(units, ranges, dict.fromkeys(skipped, ""), ports)
        self.is_int8 = scheme.is_int8
        self._in_int8 = units_by_op(scheme.units)

    def comes_from_float(self, value: SSAValue) -> bool:
        while isinstance(op := value.owner, Operation) and self._moves(op):
            value = op.operands[0]
        return isinstance(op, Operation) and self._is_float(op)

    def leads_to_float(self, user: Operation) -> bool:
        pending = [user]
        while pending:
            if self._moves(op := pending.pop()):
                pending += (use.operation for value in op.results for use in value.uses)
            elif not self._is_float(op):
                return False
        return True

    def _moves(self, op: Operation) -> bool:
        return op in self._in_int8 and self._in_int8[op].kind == "move"

    def _is_float(self, op: Operation) -> bool:
        """A cast has the range that the model was trained with."""
        is_cast = isinstance(op, QuantizationCast | tf.FakeQuantOp)
        return bool(op.results) and not is_cast and op not in self._in_int8
