"""Sorting by the comparison in a region."""

from collections.abc import Iterator, Sequence
from functools import reduce

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute
from xdsl.irdl import region_def, var_operand_def, var_result_def

from conv_opt.dialects.hlo.base import HloOp
from conv_opt.dialects.hlo.elementwise import require_ordered
from conv_opt.dialects.hlo.regions import returned_types, run_body
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import ranked_shape, tensor_type, with_shape
from conv_opt.lazy import Array, np


@define_op
class SortOp(HloOp):
    """The region takes two scalars of each input in turn, and says whether the first go first."""

    name = "stablehlo.sort"
    inputs = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)
    comparator = region_def()
    dimension = properties.integer(-1)
    is_stable = properties.boolean(False)

    def check(self) -> None:
        returned = returned_types(self.comparator)
        require(returned == (tensor_type((), i1),), "needs a region that returns a tensor<i1>")
        scalars = tuple(with_shape(value, ()) for value in self.inputs for _ in range(2))
        fine = self.comparator.block.arg_types == scalars
        require(fine, "needs a region that takes two scalars each")

    def infer(self) -> Sequence[Attribute]:
        require(self.inputs, "needs a tensor to sort")
        shape = reduce(shapes.merge, map(ranked_shape, self.inputs))
        shapes.normal_axis(self.dimension, len(shape or ()))
        return [with_shape(value, shape) for value in self.inputs]

    def check_foldable(self, *operands: Array) -> None:
        require(self.is_stable, "may put equal elements in any order")
        require_ordered(operands)

    def evaluate(self, *inputs: Array) -> list[Array]:
        """A sorting network, so that the region compares many pairs at once. It is stable."""
        require(len({x.shape for x in inputs}) == 1, "needs operands of one shape")
        rows = [np.moveaxis(x, self.dimension, 0).copy() for x in inputs]
        order = np.expand_dims(np.arange(len(rows[0])), tuple(range(1, rows[0].ndim)))
        places = order + np.zeros(rows[0].shape, np.int64)
        for low, high in _merge_exchanges(len(places)):
            tied = ~self._precedes(rows, low, high) & (places[high] < places[low])
            swap = self._precedes(rows, high, low) | tied
            for x in (*rows, places):
                x[low], x[high] = np.where(swap, x[high], x[low]), np.where(swap, x[low], x[high])
        return [np.moveaxis(x, 0, self.dimension) for x in rows]

    def _precedes(self, rows: Sequence[Array], first: Array, second: Array) -> Array:
        return run_body(self.comparator, [x[at] for x in rows for at in (first, second)])[0]


def _merge_exchanges(length: int) -> Iterator[tuple[Array, Array]]:
    """The rounds of Batcher's odd-even merge sort: disjoint pairs of positions to put in order."""
    for level in range(max(length - 1, 0).bit_length()):
        run = 1 << level
        for gap in (run >> shift for shift in range(level + 1)):
            low = np.arange(gap % run, length - gap)
            leads = (low - gap % run) % (2 * gap) < gap
            low = low[leads & (low // (2 * run) == (low + gap) // (2 * run))]
            yield low, low + gap
