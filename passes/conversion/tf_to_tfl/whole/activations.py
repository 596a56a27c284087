"""However an activation is spelled, it becomes the fewest builtin ops."""

from xdsl.dialects.builtin import f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from conv_opt.analysis.activations import Activation, activation_after, slopes_of
from conv_opt.dialects import tf, tfl
from conv_opt.dialects.quant import arrays
from conv_opt.ir.constants import is_constant
from conv_opt.ir.tensors import element_of, rank_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.expressions import ExpressionBuilder
from conv_opt.passes.quantization import qdq
from conv_opt.rewrite.editing import replace_value

_SINGLE_OPS = {
    "relu": tf.ReluOp,
    "relu6": tf.Relu6Op,
    "tanh": tf.TanhOp,
    "sigmoid": tf.SigmoidOp,
    "elu": tf.EluOp,
    "hard_swish": tfl.HardSwishOp,
}


def shorten_activations(function: FuncOp) -> None:
    """x * Relu6(x + 3) * (1 / 6)    =>    hard_swish(x)"""
    pending = list[SSAValue](function.args)
    pending += (v for op in ops_of(function) if not is_constant(op) for v in op.results)
    for x in pending:
        if element_of(x) != f32 or not x.first_use or not (found := activation_after(x)):
            continue
        if len(found.ops) == 1 and isinstance(found.ops[0], tf.ActivationOp):
            continue
        if (value := _shortest(ExpressionBuilder(found.ops[-1], dialect="tf"), found, x)) is None:
            continue
        replace_value(found.result, value)


def _shortest(b: ExpressionBuilder, activation: Activation, x: SSAValue) -> SSAValue | None:
    name = activation.name
    if name in _SINGLE_OPS:
        return b(_SINGLE_OPS[name], x)
    if name in ("gelu", "gelu_tanh"):
        return b(tfl.GeluOp, x, approximate=name == "gelu_tanh")
    if name == "swish" and len(activation.ops) > 2:
        return b.mul(x, b(tf.SigmoidOp, x))
    if name == "hard_sigmoid" and qdq.source_type(x):
        # It takes two int8 kernels, and 256 levels between them are as many as its result has.
        return b.mul(qdq.round_to(b, b(tf.Relu6Op, b.add(x, 3)), arrays.asymmetric(0, 6)), 1 / 6)
    if name == "hard_sigmoid" and len(activation.ops) > 3:
        return b.mul(b(tf.Relu6Op, b.add(x, 3)), 1 / 6)
    if name == "leaky_relu":
        return b(tf.LeakyReluOp, x, alpha=slopes_of(x, activation).item())
    if name == "prelu" and (rank := rank_of(x)) in (2, 3, 4):
        slopes = slopes_of(x, activation)
        slopes = slopes.reshape((1,) * (rank - slopes.ndim) + slopes.shape)
        if len(slopes) == 1:  # The builtin's slopes have no batch axis.
            return b(tfl.PReluOp, x, b.array(slopes[0], f32))
    return None
