"""However an activation is written, it becomes the fewest ops."""

from collections.abc import Callable

from xdsl.dialects.builtin import f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from conv_opt.analysis.activations import Activation, activation_after, slopes_of
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.constants import is_constant
from conv_opt.ir.tensors import element_of
from conv_opt.ir.walking import ops_of
from conv_opt.rewrite.editing import replace_value
from conv_opt.rewrite.steps import Step

Shortest = Callable[[Activation, Tensor], Tensor | None]

_SINGLE_OPS = {
    "relu": tf.ReluOp,
    "relu6": tf.Relu6Op,
    "tanh": tf.TanhOp,
    "sigmoid": tf.SigmoidOp,
    "elu": tf.EluOp,
}


def shorten_activations(own: Shortest) -> Step:
    """x * Relu6(x + 3) * (1 / 6)  =>  hard_swish(x), where `own` builds the target's own ops"""

    def run(function: FuncOp) -> None:
        pending = list[SSAValue](function.args)
        pending += (v for op in ops_of(function) if not is_constant(op) for v in op.results)
        for value in pending:
            found = element_of(value) == f32 and value.first_use and activation_after(value)
            if not found or (len(found.ops) == 1 and isinstance(found.ops[0], tf.ActivationOp)):
                continue
            x = FormulaBuilder(found.ops[-1]).tensor(value)
            if (new := own(found, x)) is not None or (new := _in_tf_ops(found, x)) is not None:
                replace_value(found.result, new.value)

    return Step.per_function("shorten-activations", run)


def _in_tf_ops(activation: Activation, x: Tensor) -> Tensor | None:
    name = activation.name
    if name in _SINGLE_OPS:
        return x.apply(_SINGLE_OPS[name])
    if name == "swish" and len(activation.ops) > 2:
        return x * x.apply(tf.SigmoidOp)
    if name == "leaky_relu":
        return x.apply(tf.LeakyReluOp, alpha=slopes_of(x.value, activation).item())
    return None
