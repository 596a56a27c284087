"""The values of `arith` and `math` ops. In a `linalg` body, each gets all turns' operands at once.

Where MLIR leaves a result open it is `undefined`, so that a module that counts on one is found out.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from xdsl.ir import Operation

from conv_opt.ir.control_flow import RunBody
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import dtype_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.conversion import fits_integer
from conv_opt.rewrite.rules import Rules

RULES = Rules[Callable[..., Any]]()

_Kernel = str | Callable[..., Any]
"""A function of arrays, or the name of one of NumPy's."""


def undefined(dtype: "np.dtype[Any]") -> Array:
    return np.array(85 if dtype.kind in "biu" else np.nan).astype(dtype)


def _signed(x: Array) -> Array:
    return -x.astype(np.int8) if x.dtype == bool else x


def _unsigned(x: Array) -> Array:
    return x.view(f"uint{8 * x.itemsize}")


def _real(x: Array) -> Array:
    return x.astype(np.float32) if x.itemsize < 4 else x


def _apply(
    read: Callable[[Array], Array], kernel: _Kernel, op: Operation, run: RunBody, *operands: Array
) -> Array:
    result = (getattr(np, kernel) if isinstance(kernel, str) else kernel)(*map(read, operands))
    return result & 1 if dtype_of(op.results[0]).kind == "b" else result


def _add_rules(dialect: str, read: Callable[[Array], Array], **kernels: _Kernel) -> None:
    RULES.add({f"{dialect}.{name}": partial(_apply, read, k) for name, k in kernels.items()})


def _remainder(x: Array, y: Array) -> Array:
    require(y.all(), "integer division by zero")
    return np.fmod(x, y)


def _quotient(x: Array, y: Array) -> Array:
    overflows = x.dtype.kind == "i" and ((x == np.iinfo(x.dtype).min) & (y == -1)).any()
    require(not overflows, "integer division overflows")
    return (x - _remainder(x, y)) // y


def _shifted(shift: str, x: Array, count: Array) -> Array:
    shifted = getattr(np, shift)(x, count)
    return np.where(_unsigned(count) < 8 * x.itemsize, shifted, undefined(x.dtype))


def _maximum(x: Array, y: Array) -> Array:
    """NaN wins, and 0.0 is above -0.0."""
    return np.where((x == y) & np.signbit(y), x, np.where(x == y, y, np.maximum(x, y)))


def _minimum(x: Array, y: Array) -> Array:
    return -_maximum(-x, -y)


def _round(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _erf(x: Array) -> Array:
    return np.vectorize(math.erf, "d")(x)


def _rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(x)


def _all_shifts(x: Array) -> Array:
    return np.stack([x >> x.dtype.type(shift) for shift in range(8 * x.itemsize)])


def _leading_zeros(x: Array) -> Array:
    return (_all_shifts(x) == 0).sum(0)


def _count_ones(x: Array) -> Array:
    return (_all_shifts(x) % 2).sum(0)


_add_rules(
    "arith", _real, addf="add", subf="subtract", mulf="multiply", divf="divide", negf="negative",
    maximumf=_maximum, minimumf=_minimum, maxnumf="fmax", minnumf="fmin",
    extf="asarray", truncf="asarray",
)  # fmt: skip
_add_rules(
    "arith", _signed, addi="add", subi="subtract", muli="multiply", divsi=_quotient,
    remsi=_remainder, maxsi="maximum", minsi="minimum", andi="bitwise_and", ori="bitwise_or",
    xori="bitwise_xor", shrsi=partial(_shifted, "right_shift"), extsi="asarray",
    trunci="asarray", index_cast="asarray", sitofp="asarray",
)  # fmt: skip
_add_rules(
    "arith", _unsigned, divui=_quotient, remui=_remainder, maxui="maximum", minui="minimum",
    shli=partial(_shifted, "left_shift"), shrui=partial(_shifted, "right_shift"),
    extui="asarray", uitofp="asarray",
)  # fmt: skip
_add_rules(
    "math", _real, absf="abs", acos="arccos", acosh="arccosh", asin="arcsin", asinh="arcsinh",
    atan="arctan", atan2="arctan2", atanh="arctanh", cbrt="cbrt", ceil="ceil", copysign="copysign",
    cos="cos", cosh="cosh", erf=_erf, exp="exp", expm1="expm1",
    floor="floor", log="log", log1p="log1p", powf="power", round=_round, roundeven="rint",
    rsqrt=_rsqrt, sin="sin", sinh="sinh", sqrt="sqrt", tan="tan", tanh="tanh",
)  # fmt: skip
_add_rules("math", _signed, absi="abs")
_add_rules("math", _unsigned, ctlz=_leading_zeros, ctpop=_count_ones)


@RULES.of("arith.select")
def select(op: Operation, run: RunBody, condition: Array, x: Array, y: Array) -> Array:
    return np.where(condition, x, y)


@RULES.of("arith.bitcast")
def bitcast(op: Operation, run: RunBody, x: Array) -> Array:
    require(x.itemsize == dtype_of(op.results[0]).itemsize, "changes the width of the elements")
    return x.view(dtype_of(op.results[0]))


@RULES.of("arith.fptosi", "arith.fptoui")
def to_integer(op: Operation, run: RunBody, x: Array) -> Array:
    dtype = dtype_of(op.results[0])
    dtype = np.dtype(f"uint{8 * dtype.itemsize}") if op.name == "arith.fptoui" else dtype
    return np.where(fits_integer(x, dtype), x.astype(dtype), undefined(dtype))


@RULES.of("arith.cmpi")
def compare_integers(op: Operation, run: RunBody, x: Array, y: Array) -> Array:
    predicate: int = cast(Any, op).predicate.value.data
    relation = ("eq", "ne", *("lt", "le", "gt", "ge") * 2)[predicate]
    return getattr(operator, relation)(*map(_signed if predicate < 6 else _unsigned, (x, y)))


@RULES.of("arith.cmpf")
def compare_floats(op: Operation, run: RunBody, x: Array, y: Array) -> Array:
    """The predicates are false, six that are ordered, ord, six that are not, uno and true."""
    predicate: int = cast(Any, op).predicate.value.data
    x, y = _real(x), _real(y)
    if predicate in (0, 7, 14, 15):
        holds = predicate in (7, 15)
    else:
        holds = getattr(operator, ("eq", "gt", "ge", "lt", "le", "ne")[predicate % 7 - 1])(x, y)
    return np.where(np.isnan(x) | np.isnan(y), predicate > 7, holds)
