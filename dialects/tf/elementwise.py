"""Element-wise ops: activations and their gradients, arithmetic and comparisons."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar, TypeVar, cast

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, traits_def, var_operand_def
from xdsl.traits import Commutative

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, combined
from conv_opt.dialects.tf.base import (
    COMPLEX,
    FLOATS,
    NUMBERS,
    SIGNED,
    UNSIGNED,
    SingleResultOp,
    define_typed,
)
from conv_opt.dialects.tf.checks import (
    require_broadcast,
    require_same_element,
    require_same_shape,
    require_same_type,
)
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import BOOL, FLOAT, INEXACT, REAL, TENSOR, Satisfies, one_of
from conv_opt.ir.layers import ActivationInterface, ArithmeticInterface
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import dtype_of, rank_of, shape_of
from conv_opt.lazy import Array, np

Kernel = Callable[..., Any]


class ElementwiseOp(SingleResultOp, ElementwiseInterface):
    PREDICATE: ClassVar[bool] = False
    """The result is boolean, whatever the operands are."""
    BROADCASTS: ClassVar[bool] = True

    def infer_shape(self) -> Shape:
        return reduce(shapes.broadcast, map(shape_of, self.operands))

    def infer_element(self) -> Attribute:
        return i1 if self.PREDICATE else super().infer_element()


class UnaryOp(ElementwiseOp):
    x = operand_def(TENSOR)

    def check(self) -> None:
        require_same_shape(self.x, self.result)
        if not self.PREDICATE:
            require_same_element(self.x, self.result)


class BinaryOp(ElementwiseOp):
    ON_INTS: ClassVar[Callable[[int, int], int] | None] = None
    """The same on Python's integers, where the op occurs in shape arithmetic."""
    MIXES: ClassVar[bool] = False
    """The verifier lets its element types differ, as it does for every predicate."""

    x = operand_def(TENSOR)
    y = operand_def(TENSOR)

    def check(self) -> None:
        require_broadcast(self)
        if not (self.PREDICATE or self.MIXES):
            require_same_element(self.x, self.y, self.result)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        function = type(self).ON_INTS
        if function is None or not {rank_of(self.x), rank_of(self.y)} <= {0, 1}:
            return None
        left, right = sizes.ints(self.x), sizes.ints(self.y)
        return combined(function, left, right, self.result.type) if left and right else None


class ActivationOp(UnaryOp, ActivationInterface):
    """An activation that joins its layer's composite."""


class ArithmeticOp(BinaryOp, ArithmeticInterface):
    pass


class ActivationGradientOp(BinaryOp):
    BROADCASTS: ClassVar = False

    def check(self) -> None:
        require_same_type(self)

    def infer_shape(self) -> Shape:
        return shapes.merge(shape_of(self.x), shape_of(self.y))


Op = TypeVar("Op", bound=ElementwiseOp)


def _row(base: type[Op], name: str, accepts: Satisfies, kernel: Kernel, **members: Any) -> type[Op]:
    define = define_typed(accepts, output=BOOL if members.get("PREDICATE") else accepts)
    members |= {"name": f"tf.{name}", "evaluate": staticmethod(kernel), "__module__": __name__}
    members["__annotations__"] = {key: ClassVar[Any] for key in members if key.isupper()}
    return define(cast(type[Op], type(f"{name}Op", (base,), members)))


def _sign(x: Array) -> Array:
    """Before NumPy 2, that of a complex number was its real part's."""
    return x / np.where(x == 0, 1, np.abs(x)) if x.dtype.kind == "c" else np.sign(x)


def _unary(
    name: str, accepts: Satisfies, kernel: Callable[[Array], Any], **members: Any
) -> type[UnaryOp]:
    return _row(UnaryOp, name, accepts, kernel, **members)


def _binary(
    name: str, accepts: Satisfies, kernel: Callable[[Array, Array], Any], **members: Any
) -> type[BinaryOp]:
    return _row(BinaryOp, name, accepts, kernel, **members)


def _activation(
    name: str, accepts: Satisfies, kernel: Callable[[Array], Any]
) -> type[ActivationOp]:
    return _row(ActivationOp, name, accepts, kernel, ACTIVATION=name.lower())


def _arithmetic(
    name: str, accepts: Satisfies, kernel: Callable[[Array, Array], Any], **members: Any
) -> type[ArithmeticOp]:
    return _row(ArithmeticOp, name, accepts, kernel, **members)


def _gradient(
    name: str, accepts: Satisfies, kernel: Callable[[Array, Array], Any]
) -> type[ActivationGradientOp]:
    return _row(ActivationGradientOp, name, accepts, kernel)


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _nonzero(divisor: Array) -> Array:
    if divisor.dtype.kind in "iu" and not divisor.all():
        raise ValueError("integer division by zero")
    return divisor


def divide(x: Array, y: Array) -> Array:
    """Integers round towards zero."""
    return (x - np.fmod(x, _nonzero(y))) // y if x.dtype.kind in "iu" else x / y


def _truncated_quotient(x: Array, y: Array) -> Array:
    return divide(x, y) if x.dtype.kind in "iu" else np.trunc(x / y)


def _times(x: Array, y: Array) -> Array:
    """Zero where `y` is, even if `x` is NaN or infinite."""
    return np.where(y == 0, 0, x * y)


def _floor_modulo(x: Array, y: Array) -> Array:
    """A zero has the sign of `x`, where NumPy gives it that of `y`."""
    rest = np.fmod(x, _nonzero(y))
    return np.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)


_DEFAULT_ALPHA = 0.20000000298023224  # 0.2 as an f32, also for f64 operands.
SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772

_COMMUTES = traits_def(Commutative())
_SIGNED = one_of(f"{FLOATS} {COMPLEX} {SIGNED}")
_ARITHMETIC = one_of(f"{FLOATS} {COMPLEX} {SIGNED} {UNSIGNED}")
_DIVISIBLE = one_of(f"{FLOATS} i32 i64")
_ADDABLE = Satisfies(
    one_of(f"{FLOATS} {COMPLEX} {SIGNED} ui8 string").predicate,
    "must be tensor of floating-point or signed integer or complex or 8-bit unsigned integer or "
    "string values, but got '{}'",
)

ReluOp = _activation(
    "Relu", one_of(f"{FLOATS} {SIGNED} {UNSIGNED} qi8"), lambda x: np.maximum(x, 0)
)
Relu6Op = _activation("Relu6", REAL, lambda x: np.clip(x, 0, 6) + 0)  # The sum makes -0.0 a 0.0.
EluOp = _activation("Elu", FLOAT, lambda x: np.where(x < 0, np.expm1(x), x))
SeluOp = _unary("Selu", FLOAT, lambda x: SELU_SCALE * np.where(x < 0, SELU_ALPHA * np.expm1(x), x))
SigmoidOp = _activation("Sigmoid", INEXACT, _sigmoid)
SoftplusOp = _unary("Softplus", FLOAT, lambda x: np.logaddexp(x, 0))
SoftsignOp = _unary("Softsign", FLOAT, lambda x: x / (1 + np.abs(x)))
TanhOp = _activation("Tanh", INEXACT, lambda x: np.tanh(x))

AbsOp = _unary("Abs", one_of(f"{FLOATS} {SIGNED}"), lambda x: np.abs(x))
CeilOp = _unary("Ceil", FLOAT, lambda x: np.ceil(x))
CosOp = _unary("Cos", INEXACT, lambda x: np.cos(x))
ErfOp = _unary("Erf", FLOAT, lambda x: _each(math.erf, x))
ErfcOp = _unary("Erfc", FLOAT, lambda x: _each(math.erfc, x))
ExpOp = _unary("Exp", INEXACT, lambda x: np.exp(x))
Expm1Op = _unary("Expm1", INEXACT, lambda x: np.expm1(x))
FloorOp = _unary("Floor", FLOAT, lambda x: np.floor(x))
LogOp = _unary("Log", INEXACT, lambda x: np.log(x))
Log1pOp = _unary("Log1p", INEXACT, lambda x: np.log1p(x))
LogicalNotOp = _unary("LogicalNot", BOOL, lambda x: ~x)
NegOp = _unary("Neg", _SIGNED, lambda x: -x)
OnesLikeOp = _unary(
    "OnesLike", one_of(f"{FLOATS} {COMPLEX} {SIGNED} {UNSIGNED} i1"), lambda x: np.ones_like(x)
)
ReciprocalOp = _unary("Reciprocal", _SIGNED, lambda x: divide(np.ones_like(x), x))
RintOp = _unary("Rint", FLOAT, lambda x: np.rint(x))
RoundOp = _unary("Round", _SIGNED, lambda x: np.round(x))
RsqrtOp = _unary("Rsqrt", INEXACT, lambda x: 1 / np.sqrt(x))
SignOp = _unary("Sign", _SIGNED, _sign)
SinOp = _unary("Sin", INEXACT, lambda x: np.sin(x))
SqrtOp = _unary("Sqrt", INEXACT, lambda x: np.sqrt(x))
SquareOp = _unary("Square", _ARITHMETIC, lambda x: x * x)
ZerosLikeOp = _unary("ZerosLike", TENSOR, lambda x: np.zeros_like(x))
IsFiniteOp = _unary("IsFinite", FLOAT, lambda x: np.isfinite(x), PREDICATE=True)
IsInfOp = _unary("IsInf", FLOAT, lambda x: np.isinf(x), PREDICATE=True)
IsNanOp = _unary("IsNan", FLOAT, lambda x: np.isnan(x), PREDICATE=True)

AcosOp = _unary("Acos", INEXACT, lambda x: np.arccos(x))
AcoshOp = _unary("Acosh", INEXACT, lambda x: np.arccosh(x))
AsinOp = _unary("Asin", INEXACT, lambda x: np.arcsin(x))
AsinhOp = _unary("Asinh", INEXACT, lambda x: np.arcsinh(x))
AtanOp = _unary("Atan", INEXACT, lambda x: np.arctan(x))
AtanhOp = _unary("Atanh", INEXACT, lambda x: np.arctanh(x))
CoshOp = _unary("Cosh", INEXACT, lambda x: np.cosh(x))
SinhOp = _unary("Sinh", INEXACT, lambda x: np.sinh(x))
TanOp = _unary("Tan", INEXACT, lambda x: np.tan(x))

AddOp = _arithmetic("Add", _ADDABLE, operator.add, ON_INTS=operator.add, OPERATOR="+")
AddV2Op = _arithmetic(
    "AddV2", _ARITHMETIC, operator.add, ON_INTS=operator.add, OPERATOR="+", traits=_COMMUTES
)
SubOp = _arithmetic("Sub", _ARITHMETIC, operator.sub, ON_INTS=operator.sub, OPERATOR="-")
MulOp = _arithmetic(
    "Mul", _ARITHMETIC, operator.mul, ON_INTS=operator.mul, OPERATOR="*", traits=_COMMUTES
)
MulNoNanOp = _binary("MulNoNan", INEXACT, _times, MIXES=True)
DivOp = _arithmetic("Div", _ARITHMETIC, divide, OPERATOR="/")
RealDivOp = _arithmetic("RealDiv", _ARITHMETIC, divide, MIXES=True, OPERATOR="/")
DivNoNanOp = _binary("DivNoNan", INEXACT, lambda x, y: np.where(y == 0, 0, x / y))
Atan2Op = _binary("Atan2", FLOAT, lambda y, x: np.arctan2(y, x))
FloorModOp = _binary("FloorMod", REAL, _floor_modulo)
ModOp = _binary("Mod", _DIVISIBLE, lambda x, y: np.fmod(x, _nonzero(y)))
TruncateModOp = _binary("TruncateMod", _DIVISIBLE, lambda x, y: np.fmod(x, _nonzero(y)))
TruncateDivOp = _binary("TruncateDiv", _ARITHMETIC, _truncated_quotient, MIXES=True)
XdivyOp = _binary("Xdivy", INEXACT, lambda x, y: np.where(x == 0, x, x / y))
XlogyOp = _binary("Xlogy", INEXACT, lambda x, y: np.where(x == 0, x, x * np.log(y)))
MaximumOp = _binary("Maximum", REAL, lambda x, y: np.maximum(x, y), ON_INTS=max)
PowOp = _binary("Pow", _SIGNED, lambda x, y: x**y)
SquaredDifferenceOp = _binary(
    "SquaredDifference",
    one_of(f"{FLOATS} {COMPLEX} i32 i64"),
    lambda x, y: (x - y) * np.conj(x - y),
    MIXES=True,
)
LogicalAndOp = _binary("LogicalAnd", BOOL, lambda x, y: x & y, traits=_COMMUTES)
LogicalOrOp = _binary("LogicalOr", BOOL, lambda x, y: x | y, traits=_COMMUTES)
GreaterOp = _binary("Greater", REAL, operator.gt, PREDICATE=True)
GreaterEqualOp = _binary("GreaterEqual", REAL, operator.ge, PREDICATE=True)
LessOp = _binary("Less", REAL, operator.lt, PREDICATE=True)
LessEqualOp = _binary("LessEqual", REAL, operator.le, PREDICATE=True)

# These take the incoming gradient first, then the activation's input (Elu and Selu: its output).
ReluGradOp = _gradient("ReluGrad", REAL, lambda dy, x: dy * (x > 0))
Relu6GradOp = _gradient("Relu6Grad", REAL, lambda dy, x: dy * ((x > 0) & (x < 6)))
EluGradOp = _gradient("EluGrad", FLOAT, lambda dy, y: np.where(y < 0, dy * (y + 1), dy))
SeluGradOp = _gradient(
    "SeluGrad", FLOAT, lambda dy, y: dy * np.where(y >= 0, SELU_SCALE, y + SELU_SCALE * SELU_ALPHA)
)
SoftplusGradOp = _gradient("SoftplusGrad", FLOAT, lambda dy, x: dy * _sigmoid(x))
SoftsignGradOp = _gradient("SoftsignGrad", FLOAT, lambda dy, x: dy / (1 + np.abs(x)) ** 2)
# These take the function's output first, then the incoming gradient.
ReciprocalGradOp = _gradient("ReciprocalGrad", INEXACT, lambda y, dy: _times(-np.conj(y * y), dy))
RsqrtGradOp = _gradient("RsqrtGrad", INEXACT, lambda y, dy: _times(-0.5 * np.conj(y * y * y), dy))
SigmoidGradOp = _gradient("SigmoidGrad", INEXACT, lambda y, dy: dy * y * (1 - y))
SqrtGradOp = _gradient("SqrtGrad", INEXACT, lambda y, dy: _times(0.5 / np.conj(y), dy))
TanhGradOp = _gradient("TanhGrad", INEXACT, lambda y, dy: dy * (1 - y * y))


@define_typed(_ARITHMETIC)
class FloorDivOp(BinaryOp):
    name = "tf.FloorDiv"
    MIXES: ClassVar = True
    ON_INTS: ClassVar = int.__floordiv__

    def evaluate(self, x: Array, y: Array) -> Array:
        if x.dtype.kind in "iu":
            return x // _nonzero(y)
        # A 16-bit quotient may round up to a whole number.
        return np.floor(np.asarray(x / y).astype(dtype_of(self.result)))


@define_typed(REAL)
class MinimumOp(BinaryOp):
    name = "tf.Minimum"
    ON_INTS: ClassVar = min

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        """A size that is clamped between equal bounds is known, as the number of bins often is."""
        for upper, other in ((self.x, self.y), (self.y, self.x)):
            if isinstance(other.owner, MaximumOp) and rank_of(upper) == rank_of(other) == 0:
                limit = sizes.static_ints(upper)
                lower = map(sizes.static_ints, other.owner.operands)
                if limit and any(bound and bound >= limit for bound in lower):
                    return limit
        return super().infer_ints(index, sizes)

    def evaluate(self, x: Array, y: Array) -> Array:
        return np.minimum(x, y)


@define_typed(INEXACT)
class Xlog1pyOp(BinaryOp):
    name = "tf.Xlog1py"

    def check(self) -> None:
        """TensorFlow does not verify its shapes."""
        require_same_element(self.x, self.y, self.result)

    def evaluate(self, x: Array, y: Array) -> Array:
        return np.where(x == 0, x, x * np.log1p(y))


@define_typed(FLOAT)
class LeakyReluOp(ActivationOp):
    name = "tf.LeakyRelu"
    ACTIVATION: ClassVar = "leaky_relu"
    alpha = properties.real(_DEFAULT_ALPHA)

    def evaluate(self, x: Array) -> Array:
        return np.where(x > 0, x, x * self.alpha)


@define_typed(FLOAT)
class LeakyReluGradOp(ActivationGradientOp):
    name = "tf.LeakyReluGrad"
    alpha = properties.real(_DEFAULT_ALPHA)

    def evaluate(self, gradient: Array, x: Array) -> Array:
        return np.where(x > 0, gradient, gradient * self.alpha)


@define_typed(one_of(f"{NUMBERS} variant"))
class AddNOp(ElementwiseOp):
    name = "tf.AddN"
    BROADCASTS: ClassVar = False
    inputs = var_operand_def(TENSOR)

    def infer_shape(self) -> Shape:
        require(self.inputs, "needs an operand")
        return reduce(shapes.merge, map(shape_of, self.inputs))

    def evaluate(self, *inputs: Array) -> Array:
        require(len({x.shape for x in inputs}) == 1, "needs operands of one shape")
        return reduce(operator.add, inputs)
