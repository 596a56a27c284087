"""The FakeQuant ops and their gradients, by the interpreter's own formulas."""

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.lazy import np
from conv_opt.numerics import fake_quant
from conv_opt.passes.decompose import array_api
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


def _grid(op: tf.FakeQuantFamilyOp, x: Tensor) -> fake_quant.Grid:
    if (grid := op.constant_grid()) is None:
        low, high = x.build.tensors(op.range_operands)
        return fake_quant.nudged(low, high, op.num_bits, op.narrow_range, array_api)
    constants = fake_quant.Grid(*(array_api.constant(x, field) for field in grid))
    return constants if np.any(grid.is_unset) else constants._replace(is_unset=None)


@RULES.of(tf.FakeQuantOp)
def snap(op: tf.FakeQuantOp, x: Tensor, *_: Tensor) -> Tensor:
    """In floats, and so with the op's own results. --quantize makes integer kernels of it."""
    return fake_quant.snapped(x, _grid(op, x), op.narrow_range, op.DIVIDES, array_api)


@RULES.of(tf.FakeQuantGradientOp)
def snap_gradient(op: tf.FakeQuantGradientOp, gradient: Tensor, x: Tensor, *_: Tensor) -> Results:
    inside, *clamped = fake_quant.shares(gradient, x, _grid(op, x), array_api)
    sums = [part.sum(op.summed_axes(len(x.dims))) for part in clamped if op.range_operands]
    return [inside, *sums]
