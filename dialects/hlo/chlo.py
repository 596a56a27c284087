"""The `chlo` dialect: functions that JAX leaves for a back end to expand into StableHLO."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.builtin import i1, i32
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import operand_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from conv_opt.dialects.hlo import kernels
from conv_opt.dialects.hlo.base import HloOp
from conv_opt.dialects.hlo.elementwise import BinaryOp, ElementwiseOp, UnaryOp, require_ordered
from conv_opt.dialects.hlo.factory import HloFactory
from conv_opt.dialects.hlo.syntax import (
    CustomSyntax,
    parse_key,
    parse_result_types,
    parse_type_list,
)
from conv_opt.ir import properties
from conv_opt.ir.constraints import FLOAT, INEXACT, INTEGER, NUMBER, TENSOR, Satisfies
from conv_opt.ir.op import define_op, ops_in
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import ranked_shape, tensor_type, with_shape
from conv_opt.lazy import Array, np


class _BareTypes(CustomSyntax):
    """chlo.zeta %0, %1 : tensor<f32>, tensor<f32> -> tensor<f32>"""

    def print_types(self, printer: Printer) -> None:
        printer.print_list(self.operand_types, printer.print_attribute)
        printer.print_string(" -> (" if len(self.results) > 1 else " -> ")
        printer.print_list(self.result_types, printer.print_attribute)
        printer.print_string(")" if len(self.results) > 1 else "")

    @classmethod
    def parse_types(
        cls, parser: Parser, count: int
    ) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        return parse_type_list(parser), parse_result_types(parser)


class _Unary(_BareTypes, UnaryOp):
    pass


class _Binary(_BareTypes, BinaryOp):
    pass


class _Predicate(_Unary):
    def infer_element(self) -> Attribute:
        return i1


def _row(
    base: type[ElementwiseOp],
    name: str,
    accepts: Satisfies,
    kernel: str | Callable[..., Any] | None = None,
) -> type[ElementwiseOp]:
    """`kernel` may be the name of a NumPy function. Without one, the op is not evaluated."""

    def compute(_: ElementwiseOp, *operands: Array) -> Any:
        if kernel is None:
            raise ValueError("conv-opt has no kernel for it")
        return (getattr(np, kernel) if isinstance(kernel, str) else kernel)(*operands)

    members: dict[str, Any] = {"name": f"chlo.{name}", "compute": compute, "__module__": __name__}
    members |= {k: operand_def(accepts) for k in ("operand", "lhs", "rhs") if hasattr(base, k)}
    title = f"{name.title().replace('_', '')}Op"
    return define_op(cast(type[ElementwiseOp], type(title, (base,), members)))


def _each(function: Callable[[float], float]) -> Callable[[Array], Array]:
    def kernel(x: Array) -> Array:
        return np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)

    return kernel


def _log_gamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):
        return math.inf


def _inverse_erf(y: float) -> float:
    from statistics import NormalDist

    if not abs(y) < 1:
        return y * math.inf if abs(y) == 1 else math.nan
    x = math.copysign(NormalDist().inv_cdf((1 - abs(y)) / 2), y) / math.sqrt(2)
    if abs(y) > 0.5:
        return x
    # 1 - y has lost the digits of a small y. A step of Newton's method brings them back.
    return x - (math.erf(x) - y) * math.exp(x * x) * math.sqrt(math.pi) / 2


def _high_product(a: Array, b: Array) -> Array:
    return np.asarray((a.astype(object) * b.astype(object)) >> (8 * a.itemsize), a.dtype)


AcosOp = _row(_Unary, "acos", INEXACT, "arccos")
AcoshOp = _row(_Unary, "acosh", INEXACT, "arccosh")
AsinOp = _row(_Unary, "asin", INEXACT, "arcsin")
AsinhOp = _row(_Unary, "asinh", INEXACT, "arcsinh")
AtanOp = _row(_Unary, "atan", INEXACT, "arctan")
AtanhOp = _row(_Unary, "atanh", INEXACT, "arctanh")
BesselI1eOp = _row(_Unary, "bessel_i1e", INEXACT)
ConjOp = _row(_Unary, "conj", INEXACT, "conj")
CoshOp = _row(_Unary, "cosh", INEXACT, "cosh")
DigammaOp = _row(_Unary, "digamma", FLOAT)
ErfOp = _row(_Unary, "erf", FLOAT, _each(math.erf))
ErfcOp = _row(_Unary, "erfc", FLOAT, _each(math.erfc))
ErfInvOp = _row(_Unary, "erf_inv", FLOAT, _each(_inverse_erf))
IsInfOp = _row(_Predicate, "is_inf", FLOAT, "isinf")
IsNegInfOp = _row(_Predicate, "is_neg_inf", FLOAT, "isneginf")
IsPosInfOp = _row(_Predicate, "is_pos_inf", FLOAT, "isposinf")
LgammaOp = _row(_Unary, "lgamma", FLOAT, _each(_log_gamma))
SinhOp = _row(_Unary, "sinh", INEXACT, "sinh")
SquareOp = _row(_Unary, "square", NUMBER, "square")
TanOp = _row(_Unary, "tan", INEXACT, "tan")

MulhiOp = _row(_Binary, "mulhi", INTEGER, _high_product)
PolygammaOp = _row(_Binary, "polygamma", FLOAT)
ZetaOp = _row(_Binary, "zeta", FLOAT)


@define_op
class NextAfterOp(_Binary):
    name = "chlo.next_after"
    READS_BITS: ClassVar = True
    lhs = operand_def(FLOAT)
    rhs = operand_def(FLOAT)

    def compute(self, start: Array, target: Array) -> Array:
        return np.nextafter(start, target)


@define_op
class TopKOp(_BareTypes, HloOp):
    """chlo.top_k(%0, k = 3), along the last axis. Of equal elements, the earlier comes first."""

    name = "chlo.top_k"
    operand = operand_def(TENSOR)
    values = result_def(TENSOR)
    indices = result_def(INTEGER)
    k = properties.integer()

    def infer(self) -> Sequence[Attribute]:
        sizes = ranked_shape(self.operand)
        require(sizes, "needs an operand with an axis")
        fits = self.k >= 0 and (sizes[-1] is None or self.k <= sizes[-1])
        require(fits, "needs a k between 0 and the size of the last axis")
        shape = (*sizes[:-1], self.k)
        return [with_shape(self.operand, shape), tensor_type(shape, i32)]

    def check_foldable(self, *operands: Array) -> None:
        require_ordered(operands)

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        require(x.dtype.kind in "biuf", "it orders no real numbers")
        order = np.argsort(~kernels.total_order(x), axis=-1, kind="stable")[..., : self.k]
        return np.take_along_axis(x, order, -1), order

    def print_head(self, printer: Printer) -> Collection[str]:
        with printer.in_parens():
            printer.print_ssa_value(self.operand)
            printer.print_string(f", k = {self.k}")
        return ("k",)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            operand = parser.parse_unresolved_operand()
            parser.parse_punctuation(",")
            parse_key(parser, "k")
            k = parser.parse_integer(allow_boolean=False)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":", " and the op's types")
        return cls.assemble(parser, [operand], {"k": k}, attributes)


CHLO = Dialect("chlo", ops_in(globals()), [], [HloFactory("stablehlo")])
