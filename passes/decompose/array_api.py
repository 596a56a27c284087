"""NumPy's names for ops on tensors. Passed as `xp`, it builds a formula from `numerics`."""

from math import nan

from xdsl.dialects.builtin import f32, i1

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.tensor import Operand, Tensor
from conv_opt.dialects.formulas.tensor import where as where
from conv_opt.lazy import Array, np

ceil = Tensor.ceil
equal = Tensor.equal
exp = Tensor.exp
floor = Tensor.floor
greater_equal = Tensor.__ge__
maximum = Tensor.maximum
minimum = Tensor.minimum
sign = Tensor.sign


def constant(beside: Tensor, array: Array) -> Tensor:
    """Of booleans, or else of f32."""
    array = np.asarray(array)
    return beside.build.tensor(array, i1 if array.dtype.kind == "b" else f32)


def sin(x: Tensor) -> Tensor:
    return x.apply(tf.SinOp)


def sum(x: Tensor, axis: int, keepdims: bool) -> Tensor:
    return x.sum([axis], keepdims)


# Where the last bit decides which pixel or level is taken, a formula calls these two. The select
# changes no result, and stands in the way of a back end's rewrites that would round differently.


def divide(x: Tensor, y: Operand) -> Tensor:
    """Not to become a product with a reciprocal. `x` must not be a constant."""
    return x / (x.where(x.is_nan(), y) if x.build.REASSOCIATES else y)


def multiply(x: Tensor, y: Operand) -> Tensor:
    """Not to be fused with an addition."""
    product = x * y
    return where(product.is_nan(), nan, product) if x.build.REASSOCIATES else product
