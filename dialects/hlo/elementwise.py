"""Element-wise ops. Unlike TensorFlow's, they do not broadcast."""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import reduce
from typing import Any, ClassVar, TypeVar, cast

from xdsl.dialects.builtin import ComplexType, i1
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, combined
from conv_opt.dialects.hlo import kernels
from conv_opt.dialects.hlo.attributes import ComparisonDirectionAttr, ComparisonTypeAttr, Keyword
from conv_opt.dialects.hlo.base import SingleResultOp, require_one_element
from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_operands
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, source_of
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.constraints import (
    BOOL,
    FLOAT,
    INEXACT,
    INTEGER,
    NUMBER,
    TENSOR,
    Satisfies,
    tensor_of,
)
from conv_opt.ir.layers import ArithmeticInterface, Channels, per_channel
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import dtype_of, element_of, rank_of, ranked_shape, scalar_in, with_element
from conv_opt.lazy import Array, np

_BITS = tensor_of("bool or integer", "bool", "int", "uint")
_Types = tuple[Sequence[Attribute], Sequence[Attribute]]


class ElementwiseOp(CustomSyntax, SingleResultOp, ElementwiseInterface):
    ONE_TYPE: ClassVar = True
    SCALARS: ClassVar[tuple[int, ...]] = ()
    """The operands that may be scalars, whatever the shape of the others."""

    def check(self) -> None:
        require_one_element(*self.operands[self.MAIN :])

    def infer_shape(self) -> Shape:
        full = (v for i, v in enumerate(self.operands) if i not in self.SCALARS or rank_of(v))
        return reduce(shapes.merge, map(ranked_shape, full))

    def evaluate(self, *operands: Array) -> Any:
        # NumPy would broadcast, and so hide a mistake in a dynamic size.
        full = {x.shape for i, x in enumerate(operands) if i not in self.SCALARS or x.ndim}
        require(len(full) == 1, "needs operands of one shape")
        return self.compute(*operands)

    def compute(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError


class UnaryOp(ElementwiseOp):
    operand = operand_def(TENSOR)


class _RealValued(UnaryOp):
    def infer_element(self) -> Attribute:
        element = element_of(self.operand)
        return getattr(element, "element_type", element)


class _Predicate(UnaryOp):
    def infer_element(self) -> Attribute:
        return i1


class _Ordering(ElementwiseOp):
    """An op that picks the larger or the smaller of its operands."""

    def check_foldable(self, *operands: Array) -> None:
        require_ordered(operands)


def require_ordered(arrays: Sequence[Array]) -> None:
    """XLA's fast maximum drops a NaN that the specification keeps, and ignores imaginary parts."""
    unordered = any(x.dtype.kind == "c" or (x != x).any() for x in arrays)
    require(not unordered, "orders NaN or complex numbers, on which back ends differ")


class BinaryOp(ElementwiseOp):
    ON_INTS: ClassVar[Callable[[int, int], int] | None] = None
    """The same on Python's integers, where the op occurs in shape arithmetic."""

    lhs = operand_def(TENSOR)
    rhs = operand_def(TENSOR)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        if (function := type(self).ON_INTS) is None:
            return None
        left, right = sizes.ints(self.lhs), sizes.ints(self.rhs)
        return combined(function, left, right, self.result.type) if left and right else None


class ExtremumOp(_Ordering, BinaryOp):
    pass


class ArithmeticOp(BinaryOp, ArithmeticInterface):
    SERVES_AS_BIAS: ClassVar = True

    def may_be_affine(self) -> bool:
        return any(constant_attr(source_of(x).value) is not None for x in self.operands)

    def is_batch_norm(self) -> bool:
        constants = filter(None, map(compact_constant, self.operands))
        return self.OPERATOR == "*" and any(not elements.is_splat for elements in constants)

    def channel_constant(self, value: SSAValue, channels: Channels) -> Array:
        return per_channel(compact_constant(value), channels)


class _Quotient(ArithmeticOp):
    def check_foldable(self, *operands: Array) -> None:
        divisor = operands[1]
        require(divisor.dtype.kind != "c" or divisor.all(), "divides by a complex zero")


Op = TypeVar("Op", bound=ElementwiseOp)


def _row(
    base: type[Op], name: str, accepts: Satisfies, kernel: str | Callable[..., Any], **members: Any
) -> type[Op]:
    """`kernel` may be the name of a NumPy function."""

    def compute(_: Op, *operands: Array) -> Any:
        return (getattr(np, kernel) if isinstance(kernel, str) else kernel)(*operands)

    members["__annotations__"] = dict.fromkeys(members, ClassVar[Any])
    members |= {
        key: operand_def(accepts) for key in ("operand", "lhs", "rhs") if hasattr(base, key)
    }
    members |= {"name": f"stablehlo.{name}", "compute": compute, "__module__": __name__}
    return define_op(cast(type[Op], type(f"{name.title().replace('_', '')}Op", (base,), members)))


AbsOp = _row(_RealValued, "abs", tensor_of("signed number", "int", "float", "complex"), "abs")
CbrtOp = _row(UnaryOp, "cbrt", INEXACT, "cbrt")
CeilOp = _row(UnaryOp, "ceil", FLOAT, "ceil")
CosineOp = _row(UnaryOp, "cosine", INEXACT, "cos")
CountLeadingZerosOp = _row(UnaryOp, "count_leading_zeros", INTEGER, kernels.leading_zeros)
ExponentialOp = _row(UnaryOp, "exponential", INEXACT, "exp")
ExponentialMinusOneOp = _row(UnaryOp, "exponential_minus_one", INEXACT, "expm1")
FloorOp = _row(UnaryOp, "floor", FLOAT, "floor")
ImagOp = _row(_RealValued, "imag", INEXACT, "imag")
IsFiniteOp = _row(_Predicate, "is_finite", FLOAT, "isfinite")
LogOp = _row(UnaryOp, "log", INEXACT, "log")
LogPlusOneOp = _row(UnaryOp, "log_plus_one", INEXACT, "log1p")
LogisticOp = _row(UnaryOp, "logistic", INEXACT, kernels.logistic)
NegateOp = _row(UnaryOp, "negate", NUMBER, "negative")
NotOp = _row(UnaryOp, "not", _BITS, "invert")
PopcntOp = _row(UnaryOp, "popcnt", INTEGER, kernels.count_ones)
RealOp = _row(_RealValued, "real", INEXACT, "real")
RoundNearestAfzOp = _row(UnaryOp, "round_nearest_afz", FLOAT, kernels.round_away)
RoundNearestEvenOp = _row(UnaryOp, "round_nearest_even", FLOAT, "rint")
RsqrtOp = _row(UnaryOp, "rsqrt", INEXACT, kernels.rsqrt)
SignOp = _row(UnaryOp, "sign", tensor_of("signed number", "int", "float", "complex"), kernels.sign)
SineOp = _row(UnaryOp, "sine", INEXACT, "sin")
SqrtOp = _row(UnaryOp, "sqrt", INEXACT, "sqrt")
TanOp = _row(UnaryOp, "tan", INEXACT, "tan")
TanhOp = _row(UnaryOp, "tanh", INEXACT, "tanh")

AddOp = _row(ArithmeticOp, "add", TENSOR, "add", ON_INTS=operator.add, OPERATOR="+")
Atan2Op = _row(BinaryOp, "atan2", INEXACT, kernels.atan2)
AndOp = _row(BinaryOp, "and", _BITS, "bitwise_and")
DivideOp = _row(_Quotient, "divide", NUMBER, kernels.divide, OPERATOR="/")
MaximumOp = _row(ExtremumOp, "maximum", TENSOR, kernels.maximum, ON_INTS=max)
MinimumOp = _row(ExtremumOp, "minimum", TENSOR, kernels.minimum, ON_INTS=min)
MultiplyOp = _row(ArithmeticOp, "multiply", TENSOR, "multiply", ON_INTS=operator.mul, OPERATOR="*")
OrOp = _row(BinaryOp, "or", _BITS, "bitwise_or")
RemainderOp = _row(BinaryOp, "remainder", NUMBER, kernels.remainder)
ShiftLeftOp = _row(BinaryOp, "shift_left", INTEGER, kernels.shift_left)
ShiftRightArithmeticOp = _row(BinaryOp, "shift_right_arithmetic", INTEGER, kernels.shift_signed)
ShiftRightLogicalOp = _row(BinaryOp, "shift_right_logical", INTEGER, kernels.shift_unsigned)
SubtractOp = _row(ArithmeticOp, "subtract", NUMBER, "subtract", ON_INTS=operator.sub, OPERATOR="-")
XorOp = _row(BinaryOp, "xor", _BITS, "bitwise_xor")


@define_op
class PowerOp(BinaryOp):
    name = "stablehlo.power"
    lhs = operand_def(NUMBER)
    rhs = operand_def(NUMBER)

    def compute(self, base: Array, exponent: Array) -> Array:
        return kernels.power(base, exponent)

    def check_foldable(self, *operands: Array) -> None:
        base, exponent = operands
        require(base.dtype.kind != "c" or base.all(), "raises a complex zero to a power")
        # XLA's code for integers reads only the lowest six bits of the exponent.
        small = exponent.dtype.kind not in "iu" or (exponent < 64).all()
        require(small, "has an integer exponent over 63, on which back ends differ")


@define_op
class ComplexOp(BinaryOp):
    name = "stablehlo.complex"
    lhs = operand_def(FLOAT)
    rhs = operand_def(FLOAT)

    def infer_element(self) -> Attribute:
        return ComplexType(cast(Any, element_of(self.lhs)))

    def compute(self, real: Array, imaginary: Array) -> Array:
        output = real.astype(dtype_of(self.result))
        output.imag = imaginary
        return output

    def print_types(self, printer: Printer) -> None:
        if self.expand_types([self.result.type], 2)[0] == list(self.operand_types):
            printer.print_attribute(self.result.type)
        else:
            super().print_types(printer)

    @classmethod
    def expand_types(cls, types: list[Attribute], count: int) -> _Types:
        parts = [with_element(t, getattr(element_of(t), "element_type", t)) for t in types]
        return parts * count, types


@define_op
class BitcastConvertOp(UnaryOp):
    """Between elements of one width. Its constructor needs `type`."""

    name = "stablehlo.bitcast_convert"
    READS_BITS: ClassVar = True
    ONE_TYPE: ClassVar = False

    @property
    def _keeps_width(self) -> bool:
        source, target = scalar_in(self.operand), scalar_in(self.result)
        return source is not None and target is not None and source.bits == target.bits

    def infer(self) -> Sequence[Attribute]:
        if self._keeps_width:
            return [with_element(self.operand, element_of(self.result))]
        return self.result_types

    def compute(self, operand: Array) -> Array:
        require(self._keeps_width, "it changes the width of the elements")
        return operand.view(dtype_of(self.result))

    def check_foldable(self, *operands: Array) -> None:
        # A back end may hold 16-bit floats as f32, and the way back may change the bits of a NaN.
        (x,) = operands
        require(x.itemsize != 2 or not (x != x).any(), "reads the bits of a 16-bit NaN")


@define_op
class CompareOp(BinaryOp):
    """stablehlo.compare GT, %0, %1, FLOAT"""

    name = "stablehlo.compare"
    ONE_TYPE: ClassVar = False
    comparison_direction = Keyword(ComparisonDirectionAttr)
    compare_type = Keyword(ComparisonTypeAttr, "")

    def infer_element(self) -> Attribute:
        return i1

    def compute(self, *operands: Array) -> Array:
        if self.compare_type == "TOTALORDER":
            operands = tuple(map(kernels.total_order, operands))
        return getattr(operator, self.comparison_direction.lower())(*operands)

    def print_head(self, printer: Printer) -> Collection[str]:
        printer.print_string(f" {self.comparison_direction},")
        super().print_head(printer)
        printer.print_string(self.compare_type and f", {self.compare_type}")
        return ("comparison_direction", "compare_type")

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        properties = {"comparison_direction": ComparisonDirectionAttr.parse_parameter(parser)}
        parser.parse_punctuation(",")
        operands = parse_operands(parser)
        if kind := parser.parse_optional_keyword_in(ComparisonTypeAttr.CHOICES):
            properties["compare_type"] = kind
        return operands, properties


@define_op
class SelectOp(ElementwiseOp):
    name = "stablehlo.select"
    MAIN: ClassVar = 1
    SCALARS: ClassVar = (0,)
    pred = operand_def(BOOL)
    on_true = operand_def(TENSOR)
    on_false = operand_def(TENSOR)

    def compute(self, pred: Array, on_true: Array, on_false: Array) -> Array:
        return np.where(pred, on_true, on_false)

    def print_types(self, printer: Printer) -> None:
        if self.on_true.type == self.on_false.type == self.result.type:
            printer.print_list((self.pred.type, self.result.type), printer.print_attribute)
        else:
            super().print_types(printer)

    @classmethod
    def expand_types(cls, types: list[Attribute], count: int) -> _Types:
        return types + types[1:], types[1:]


@define_op
class ClampOp(_Ordering):
    name = "stablehlo.clamp"
    SCALARS: ClassVar = (0, 2)
    min = operand_def(TENSOR)
    operand = operand_def(TENSOR)
    max = operand_def(TENSOR)

    def compute(self, low: Array, operand: Array, high: Array) -> Array:
        return kernels.minimum(kernels.maximum(operand, low), high)
