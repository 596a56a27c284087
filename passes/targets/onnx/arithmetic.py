"""Element-wise ops and reductions."""

import math
from math import inf

from xdsl.dialects.builtin import IntegerType, Signedness, f16, f32, i1, i32, i64
from xdsl.ir import Attribute, Operation

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.tensor import Tensor, where
from conv_opt.dialects.onnx import element_code
from conv_opt.dialects.quant.casts import Quantize
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, is_float, stored_element
from conv_opt.lazy import np
from conv_opt.passes.targets.onnx.nodes import ELEMENTS, node, nodes, result_shape, sizes
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

_SAME_NAME = (
    "Abs", "Acos", "Acosh", "Add", "Asin", "Asinh", "Atan", "Atanh", "BitwiseAnd", "BitwiseOr",
    "BitwiseXor", "Ceil", "Cos", "Cosh", "Div", "Elu", "Equal", "Erf", "Exp", "Floor", "Greater",
    "IsInf", "Less", "Log", "Mul", "Neg", "Pow", "Reciprocal", "Relu", "Round", "Selu", "Sign",
    "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Sub", "Tan", "Tanh",
)  # fmt: skip

_KINDS: dict[type[TensorOp], str] = {
    **{getattr(tf, f"{kind}Op"): kind for kind in _SAME_NAME},
    tf.AddV2Op: "Add",
    tf.GreaterEqualOp: "GreaterOrEqual",
    tf.InvertOp: "BitwiseNot",
    tf.IsNanOp: "IsNaN",
    tf.LessEqualOp: "LessOrEqual",
    tf.LogicalAndOp: "And",
    tf.LogicalNotOp: "Not",
    tf.LogicalOrOp: "Or",
    tf.MaximumOp: "Max",
    tf.MinimumOp: "Min",
    tf.RealDivOp: "Div",
    tf.RintOp: "Round",
    tf.SelectV2Op: "Where",
}


@RULES.of(tf.EqualityOp)
def not_equal(op: tf.EqualityOp, x: Tensor, y: Tensor) -> Tensor | None:
    if not op.incompatible_shape_error and not all(shapes.is_static(v.shape) for v in (x, y)):
        raise Declined("its operands may have shapes that don't broadcast")
    return ~x.equal(y) if isinstance(op, tf.NotEqualOp) else None


@RULES.of(tf.SigmoidOp)
def exact_sigmoid(op: TensorOp, x: Tensor) -> Tensor:
    """ONNX Runtime's Sigmoid is off by 1e-7, however small its result."""
    return 1 / (1 + (-x.widened()).exp())


def gate(op: TensorOp, x: Tensor) -> Tensor | None:
    """That error is no harm where the result only scales another tensor, or is quantized."""
    users = (use.operation for use in op.result.uses)
    return node("Sigmoid", x, shape=op) if all(map(_tolerates_error, users)) else None


def _tolerates_error(user: Operation) -> bool:
    is_gated = isinstance(user, tf.MulOp) and not any(map(constant_of, user.operands))
    return is_gated or isinstance(user, Quantize)


@RULES.of(tf.MulOp)
def ramp(op: TensorOp, x: Tensor, factor: Tensor) -> Tensor | None:
    """Relu6(x) * (1 / 6)  =>  HardSigmoid(x), whose + 3 has gone into a layer's bias"""
    clip, sixth = x.value.owner, constant_of(factor.value)
    if not (isinstance(clip, tf.Relu6Op) and x.value.has_one_use() and x.element == f32):
        return None
    if not sixth or sixth.shape or sixth.array() != np.float32(1 / 6):
        return None
    return node("HardSigmoid", x.of(clip.x), shape=op, alpha=1 / 6, beta=0.0)


@RULES.of(tf.BitwiseAndOp, tf.LessOp)
def sign_bit(op: TensorOp, bits: Tensor, other: Tensor) -> Tensor | None:
    """Bitcast(x) < 0  =>  x < 0 or 1 / x < 0, as ONNX has no bit cast"""
    source, lowest = bits.value.owner, -(2**31)
    if not isinstance(source, tf.BitcastOp) or element_of(source.operands[0]) != f32:
        return None
    is_test = isinstance(op, tf.LessOp)
    if (
        bits.element != i32
        or other.shape != ()
        or static_ints(other.value) != (0 if is_test else lowest,)
    ):
        return None
    is_negative = _is_negative(bits.of(source.operands[0]))
    return is_negative if is_test else other.where(is_negative, 0)


def _is_negative(x: Tensor) -> Tensor:
    """The reciprocal tells the sign of a zero."""
    return (x < 0) | (1 / x < 0)


@RULES.of(*_KINDS)
def same_meaning(op: TensorOp, *operands: Tensor) -> Tensor:
    is_test = element_of(op.result) == i1 and not isinstance(op, tf.SelectV2Op)
    return node(_KINDS[type(op)], *operands, shape=op, element=i1 if is_test else None)


@RULES.of(tf.CastOp)
def cast(op: tf.CastOp, x: Tensor) -> Tensor:
    if (element := element_of(op.result)) == x.element:
        return x
    if op.Truncate and is_float(op.result) and is_float(x.value):
        raise Declined("ONNX's Cast rounds, and cannot truncate")
    return converted(x, element)


def converted(x: Tensor, element: Attribute) -> Tensor:
    if str(stored_element(element)) not in ELEMENTS:
        raise Declined(f"ONNX has no cast to {element}")
    return node("Cast", x, shape=x.dims, element=element, to=element_code(element))


@RULES.of(tf.Relu6Op)
def relu6(op: TensorOp, x: Tensor) -> Tensor:
    return node("Clip", x, x.like(0), x.like(6), shape=op)


@RULES.of(tf.LeakyReluOp)
def leaky_relu(op: tf.LeakyReluOp, x: Tensor) -> Tensor:
    return node("LeakyRelu", x, shape=op, alpha=float(op.alpha))


@RULES.of(tf.RsqrtOp)
def reciprocal_root(op: TensorOp, x: Tensor) -> Tensor:
    return x.widened().sqrt().apply(tf.ReciprocalOp)


@RULES.of(tf.ModOp, tf.TruncateModOp, tf.FloorModOp)
def remainder(op: TensorOp, x: Tensor, y: Tensor) -> Tensor | None:
    """Each kind of number has one kind of remainder that is exact, and gets the other from it."""
    if x.scalar.is_integer != isinstance(op, tf.FloorModOp):
        return None
    return node("Mod", x, y, shape=op, fmod=not x.scalar.is_integer)


@RULES.of(tf.RightShiftOp)
def shift_right(op: TensorOp, x: Tensor, amount: Tensor) -> Tensor:
    """BitShift takes no sign, so a negative number is inverted before and after."""
    unsigned = IntegerType(64, Signedness.UNSIGNED)
    amount = amount.clip(0, x.scalar.bits - 1).convert(unsigned)
    signs = (-(x < 0).convert(i32)).convert(x.element)
    bits = x.apply(tf.BitwiseXorOp, signs).convert(unsigned)
    shifted = node("BitShift", bits, amount, shape=op, direction="RIGHT")
    return shifted.convert(x.element).apply(tf.BitwiseXorOp, signs)


@RULES.of(tf.Atan2Op)
def angle(op: TensorOp, y: Tensor, x: Tensor) -> Tensor:
    y, x = y.widened(), x.widened()
    up, right = (where(_is_negative(v), v.like(-1), 1) for v in (y, x))
    slope = where(y.equal(0) & x.equal(0), 0, abs(y / x))
    slope = where(abs(y).equal(inf) & abs(x).equal(inf), 1, slope)
    turn = node("Atan", slope, shape=slope.dims)
    return turn.where(right > 0, math.pi - turn) * up


# Along axes

_REDUCTIONS: dict[type[TensorOp], str] = {
    tf.MaxOp: "ReduceMax",
    tf.MeanOp: "ReduceMean",
    tf.MinOp: "ReduceMin",
    tf.ProdOp: "ReduceProd",
    tf.SumOp: "ReduceSum",
}


def _axes(op: tf.ReductionOp) -> list[int]:
    if op.axes is None:
        raise Declined("its axes are only known at run time")
    return sorted(set(op.axes))


@RULES.of(tf.MeanOp)
def global_pool(op: tf.ReductionOp, x: Tensor, _: Tensor) -> Tensor | None:
    if x.rank != 4 or _axes(op) != [2, 3] or x.element not in (f16, f32) or 0 in x.dims:
        return None
    means = node("GlobalAveragePool", x, shape=(*x.dims[:2], 1, 1))
    return means if op.keep_dims else node("Flatten", means, shape=op)


@RULES.of(*_REDUCTIONS)
def reduction(op: tf.ReductionOp, x: Tensor, _: Tensor) -> Tensor | None:
    if not (axes := _axes(op)):
        return x
    if 0 in x.dims:
        dims = [
            1 if a in axes else n for a, n in enumerate(x.dims) if op.keep_dims or a not in axes
        ]
        return None if isinstance(op, tf.MeanOp) else x.full(x.identity_of(type(op)), dims)
    return node(_REDUCTIONS[type(op)], x, sizes(x, axes), shape=op, keepdims=op.keep_dims)


@RULES.of(tf.AllOp, tf.AnyOp)
def logical_reduction(op: tf.ReductionOp, x: Tensor, _: Tensor) -> Tensor:
    is_any = isinstance(op, tf.AnyOp)
    count = (x if is_any else ~x).convert(i32).sum(_axes(op), op.keep_dims)
    return count > 0 if is_any else count.equal(0)


@RULES.of(tf.ArgReductionOp)
def place_of_extreme(op: tf.ArgReductionOp, x: Tensor, axis: Tensor) -> Tensor:
    kind = "ArgMax" if isinstance(op, tf.ArgMaxOp) else "ArgMin"
    return node(kind, x, shape=op, element=i64, axis=axis.axis_of(x), keepdims=0)


@RULES.of(tf.CumsumOp)
def running_sum(op: tf.CumsumOp, x: Tensor, axis: Tensor) -> Tensor:
    return node("CumSum", x.widened(), axis, shape=op, exclusive=op.exclusive, reverse=op.reverse)


@RULES.of(tf.TopKV2Op)
def largest(op: tf.TopKV2Op, x: Tensor, count: Tensor) -> Results:
    shape = result_shape(op)
    return nodes("TopK", [x, sizes(x, count.entries())], [(shape, None), (shape, i64)])


@RULES.of(tf.SoftmaxOp, tf.LogSoftmaxOp)
def softmax(op: TensorOp, x: Tensor) -> Tensor:
    return node(op.name.removeprefix("tf."), x, shape=op, axis=x.axes[-1])


# A file holds no complex numbers, so the op that makes real ones of them computes their parts.


@RULES.of(tf.RealOp, tf.ImagOp, tf.ComplexAbsOp)
def of_complex(op: TensorOp, z: Tensor) -> Tensor:
    real, imaginary = _parts(z)
    if not isinstance(op, tf.ComplexAbsOp):
        return real if isinstance(op, tf.RealOp) else imaginary
    # Scaled, so that the squares neither overflow nor vanish.
    scale = abs(real).maximum(abs(imaginary))
    scale = scale.where((scale > 0) & (scale < inf), 1)
    real, imaginary = real / scale, imaginary / scale
    return (real * real + imaginary * imaginary).sqrt() * scale


def _parts(z: Tensor) -> list[Tensor]:
    source = z.value.owner
    if isinstance(source, tf.ComplexOp):
        return [part.broadcast_to(z.dims) for part in z.build.tensors(source.operands)]
    if isinstance(source, tf.RearrangingOp):
        whole, *others = z.build.tensors(source.operands)
        return [part.apply(type(source), *others, **source.properties) for part in _parts(whole)]
    if not isinstance(source, tf.RFFTOp):
        raise Declined("ONNX has no complex numbers")
    x, length = z.build.tensors(source.operands)
    [count], last = length.constant_ints("length"), x.axes[-1]
    signal = x.pad_axis(last, 0, count - x.dims[last]).expand(last + 1)
    pairs = node("DFT", signal, shape=(*x.dims[:-1], count // 2 + 1, 2), onesided=1)
    return [pairs.take(index, last + 1) for index in (0, 1)]
