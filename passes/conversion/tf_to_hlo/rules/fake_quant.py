"""The FakeQuant ops and their gradients, by the interpreter's own formulas."""

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.lazy import np
from conv_opt.numerics import fake_quant
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers, term_math
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


def _grid(build: HloBuilder, op: tf.FakeQuantFamilyOp) -> fake_quant.Grid:
    if (grid := op.constant_grid()) is None:
        low, high = terms_of(build, op.range_operands)
        return fake_quant.nudged(low, high, op.num_bits, op.narrow_range, term_math)
    constants = fake_quant.Grid(*(term_math.constant(build, field) for field in grid))
    return constants if np.any(grid.is_unset) else constants._replace(is_unset=None)


@lowers(tf.FakeQuantOp)
def snap(build: HloBuilder, op: tf.FakeQuantOp) -> SSAValue:
    x = Term(build, op.operands[0])
    return fake_quant.snapped(x, _grid(build, op), op.narrow_range, op.DIVIDES, term_math).value


@lowers(tf.FakeQuantGradientOp)
def snap_gradient(build: HloBuilder, op: tf.FakeQuantGradientOp) -> list[SSAValue]:
    gradient, x = terms_of(build, op.operands[:2])
    inside, *clamped = fake_quant.shares(gradient, x, _grid(build, op), term_math)
    sums = [part.sum(op.summed_axes(len(x.dims))) for part in clamped if op.range_operands]
    return [term.value for term in (inside, *sums)]
