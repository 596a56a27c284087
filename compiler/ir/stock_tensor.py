"""xDSL's `tensor` dialect, with one check corrected."""

from xdsl.dialects import tensor
from xdsl.ir import Dialect
from xdsl.utils.exceptions import VerifyException

from conv_opt.ir.shapes import count
from conv_opt.ir.tensors import element_of, rank_of, shape_of


class ReshapeOp(tensor.ReshapeOp):
    """xDSL multiplies dynamic sizes as if they were numbers, and so refuses `?x4x8` to `?x8`."""

    def verify_(self) -> None:
        self.get_irdl_definition().verify(self)
        if element_of(self.source) != element_of(self.result):
            raise VerifyException("changes the element type")
        if shape_of(self.shape) != (rank_of(self.result),):
            raise VerifyException("needs a vector with a size for each axis of its result")
        if len({count(shape_of(self.source)), count(shape_of(self.result))} - {None}) > 1:
            raise VerifyException("changes the number of elements")


TENSOR = Dialect(
    "tensor",
    [ReshapeOp if op is tensor.ReshapeOp else op for op in tensor.Tensor.operations],
    list(tensor.Tensor.attributes),
)
