"""The `conv_opt` dialect: quantization with ranges that are measured at run time.

Neither TensorFlow nor StableHLO has an op for it.
"""

from collections.abc import Sequence

from xdsl.ir import Dialect
from xdsl.irdl import operand_def, result_def

from conv_opt.dialects.quant.arrays import SMALLEST_SCALE
from conv_opt.ir import properties
from conv_opt.ir.constraints import FLOAT32
from conv_opt.ir.dense import Elements
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import PureOp, define_op
from conv_opt.ir.permuting import Move, PermuteInterface, renamed_axes, uniform_move
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array, np


@define_op
class DynamicQuantizeOp(PureOp, PermuteInterface):
    """Rounds each sample to 256 levels between its own minimum and maximum, with zero among them.

    The result is float, and the layer that reads it can compute in integers.
    """

    name = "conv_opt.dynamic_quantize"
    input = operand_def(FLOAT32)
    output = result_def(FLOAT32)
    batch_axis = properties.integer(0)

    def check(self) -> None:
        rank = rank_of(self.input)
        require(rank and 0 <= self.batch_axis < rank, "needs a batch_axis within a known rank")

    def infer_shape(self) -> Shape:
        return shape_of(self.input)

    def known_results(self) -> Sequence[Elements | None]:
        return ()

    def permuted(self, p: Permutation) -> Move:
        (axis,) = renamed_axes([self.batch_axis], p)
        return uniform_move(self, p, properties={"batch_axis": axis})

    def evaluate(self, x: Array) -> Array:
        others = tuple(axis for axis in range(x.ndim) if axis != self.batch_axis)
        low, high = (end(others, keepdims=True, initial=0) for end in (x.min, x.max))
        scale = np.maximum((high - low) / 255, SMALLEST_SCALE)
        first = np.rint(low / scale)
        return np.clip(np.rint(x / scale), first, first + 255) * scale


CONV_OPT = Dialect("conv_opt", [DynamicQuantizeOp])
