"""NumPy's names for ops on terms. Passed as `xp`, it lowers a formula from `numerics`."""

from xdsl.dialects.builtin import f32, i1

from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.lazy import Array, np
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Operand, Term

maximum = Term.maximum
minimum = Term.minimum
exp = Term.exp


def constant(build: HloBuilder, array: Array) -> Term:
    """Of booleans, or else of f32."""
    array = np.asarray(array)
    return Term(build, build.array(array, i1 if array.dtype.kind == "b" else f32))


def floor(x: Term) -> Term:
    return x.apply(hlo.FloorOp)


def ceil(x: Term) -> Term:
    return x.apply(hlo.CeilOp)


def sign(x: Term) -> Term:
    return x.apply(hlo.SignOp)


def sin(x: Term) -> Term:
    return x.apply(hlo.SineOp)


def equal(x: Term, y: Operand) -> Term:
    return x.compare("EQ", y)


def greater_equal(x: Term, y: Operand) -> Term:
    return x.compare("GE", y)


def where(condition: Term, x: Operand, y: Operand) -> Term:
    term = x if isinstance(x, Term) else y
    assert isinstance(term, Term)
    return term.like(x).where(condition, y)


def sum(x: Term, axis: int, keepdims: bool) -> Term:
    total = x.sum([axis])
    dims = [1 if a == axis else size for a, size in enumerate(x.dims)]
    return x.of(x.build.reshape(total.value, dims)) if keepdims else total


# Where the last bit decides which pixel or level is taken, a formula calls these two. The select
# changes no result, and stands in the way of a back end's rewrites that would round differently.


def divide(x: Term, y: Operand) -> Term:
    """Not to become a product with a reciprocal. `x` must not be a constant."""
    return x / x.where(x.is_nan(), y)


def multiply(x: Term, y: Operand) -> Term:
    """Not to be fused with an addition."""
    product = x * y
    return where(product.is_nan(), float("nan"), product)
