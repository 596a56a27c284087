"""Several ops that are one node, for which runtimes have a fast kernel."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.activations import Activation, slopes_of
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.folding import FoldingBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import element_of, rank_of, shape_of
from conv_opt.ir.walking import sole_user
from conv_opt.passes.targets.onnx.nodes import node
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value
from conv_opt.rewrite.pattern import Pattern


def activation_node(activation: Activation, x: Tensor) -> Tensor | None:
    name = activation.name
    if name in ("gelu", "gelu_tanh"):
        return node("Gelu", x, shape=x.dims, approximate="none" if name == "gelu" else "tanh")
    if name == "hard_swish":
        return node("HardSwish", x, shape=x.dims)
    if name == "hard_sigmoid":
        return node("HardSigmoid", x, shape=x.dims, alpha=1 / 6, beta=0.5)
    if name == "prelu":
        return node("PRelu", x, x.like(slopes_of(x.value, activation)), shape=x.dims)
    return None


class _Moments(NamedTuple):
    """Over the last axis."""

    x: SSAValue
    mean: SSAValue
    epsilon: float


class FuseLayerNorm(Pattern):
    """(x - mean) * Rsqrt(variance + epsilon) * scale + offset  =>  LayerNormalization(x, ...)

    Keras writes it as  x * gain + (offset - mean * gain),  with the scale in the gain.
    """

    ROOT = (tf.RsqrtOp, tf.SqrtOp)

    def rewrite(self, op: tf.UnaryOp, build: Builder) -> None:
        if not (moments := _moments(op.x)):
            return
        found = _centered_first(op, moments) or _scaled_first(op, moments)
        if found and isinstance(last := (end := found[0]).owner, Operation):
            x = FoldingBuilder(last).tensor(moments.x)
            scale, offset = (
                x.like(default if given is None else given)
                .reshape([None])
                .broadcast_to(x.dims[-1:])
                for given, default in zip(found[1:], (1, 0), strict=True)
            )
            y = node("LayerNormalization", x, scale, offset, shape=x.dims, epsilon=moments.epsilon)
            replace_value(end, y.value)


_Normalized = tuple[SSAValue, SSAValue | None, SSAValue | None]
"""The result, the scale and the offset."""


def _centered_first(root: Operation, moments: _Moments) -> _Normalized | None:
    kind, gain, scale = tf.RealDivOp, root.results[0], None
    if isinstance(root, tf.RsqrtOp):
        kind, (gain, scale) = tf.MulOp, _after(gain, tf.MulOp, moments.x)
    for result, centered in _users(gain, kind):
        if _is_centered(centered, moments.x, moments.mean):
            result, scale = (result, scale) if scale else _after(result, tf.MulOp, moments.x)
            result, offset = _after(result, tf.AddV2Op, moments.x)
            return result, scale, offset
    return None


def _scaled_first(root: Operation, moments: _Moments) -> _Normalized | None:
    gain, scale = _after(root.results[0], tf.MulOp, moments.x)
    products = {other: result for result, other in _users(gain, tf.MulOp)}
    if not isinstance(root, tf.RsqrtOp) or moments.x not in products:
        return None
    for result, rest in _users(products[moments.x], tf.AddV2Op):
        if isinstance(op := rest.owner, tf.SubOp) and op.y is products.get(moments.mean):
            return (result, scale, op.x) if _is_vector(op.x, moments.x) else None
        for other, shift in products.items():
            if isinstance(other.owner, tf.NegOp) and other.owner.x is moments.mean:
                shifted, offset = _after(shift, tf.AddV2Op, moments.x)
                return (result, scale, offset) if shifted is rest else None
    return None


def _users(x: SSAValue, kind: type[Operation]) -> Iterator[tuple[SSAValue, SSAValue]]:
    """The result and the other operand of each. Of a division, `x` is the divisor."""
    for use in x.uses:
        if isinstance(op := use.operation, kind) and (kind is not tf.RealDivOp or use.index):
            yield op.results[0], op.operands[1 - use.index]


def _after(y: SSAValue, kind: type[Operation], x: SSAValue) -> tuple[SSAValue, SSAValue | None]:
    """Takes in the one user of `y`, if that applies a constant along the last axis of `x`."""
    found = next(_users(y, kind), None) if sole_user(y) else None
    return found if found and _is_vector(found[1], x) else (y, None)


def _is_vector(value: SSAValue, x: SSAValue) -> bool:
    given, length = constant_of(value), (shape_of(x) or (None,))[-1]
    if given is None or len(given.shape) > (rank_of(x) or 0):
        return False
    return set(given.shape[:-1]) <= {1} and given.shape[-1:] in ((), (1,), (length,))


def _moments(total: SSAValue) -> _Moments | None:
    """If it is the variance of a tensor, plus a constant."""
    if not isinstance(op := total.owner, tf.AddV2Op):
        return None
    variance, epsilon = op.operands if constant_of(op.y) else (op.y, op.x)
    variance, error = _uncorrected(variance)
    number, squares = constant_of(epsilon), _averaged(variance)
    if not (number and number.count == 1 and squares and rank_of(total) == rank_of(variance)):
        return None
    if not isinstance(difference := _root_of(squares), tf.SubOp | tf.SquaredDifferenceOp):
        return None
    x, mean = difference.operands
    is_known = element_of(x) == f32 and shapes.is_static((shape_of(x) or (None,))[-1:])
    fits = is_known and _averaged(mean) is x and (error is None or _is_centered(error, x, mean))
    return _Moments(x, mean, float(number.array().item())) if fits else None


def _uncorrected(variance: SSAValue) -> tuple[SSAValue, SSAValue | None]:
    """Keras writes Relu(v - Square(Mean(x - mean))), whose last term is only a rounding error."""
    difference = variance.owner.x.owner if isinstance(variance.owner, tf.ReluOp) else None
    if isinstance(difference, tf.SubOp) and isinstance(square := difference.y.owner, tf.SquareOp):
        error = _averaged(square.x)
        return (difference.x, error) if error else (variance, None)
    return variance, None


def _averaged(value: SSAValue) -> SSAValue | None:
    op = value.owner
    if isinstance(op, tf.MeanOp) and op.keep_dims and op.axes == ((rank_of(op.input) or 0) - 1,):
        return op.input
    return None


def _root_of(squares: SSAValue) -> object:
    """The op whose difference is squared."""
    op = squares.owner
    if isinstance(op, tf.SquaredDifferenceOp):
        return op
    exponent = constant_of(op.y) if isinstance(op, tf.PowOp) else None
    is_square = exponent is not None and exponent.count == 1 and exponent.splat_value() == 2
    if is_square or isinstance(op, tf.SquareOp) or (isinstance(op, tf.MulOp) and op.x is op.y):
        first = op.operands[0].owner if isinstance(op, Operation) else None
        return first if isinstance(first, tf.SubOp) else None
    return None


def _is_centered(value: SSAValue, x: SSAValue, mean: SSAValue) -> bool:
    return isinstance(op := value.owner, tf.SubOp) and op.x is x and op.y is mean
