"""The table of what is lifted, and the search for its rows in a function."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.activations import ACTIVATIONS, activation_after
from conv_opt.diagnostics import Declined, declining, op_name, remark
from conv_opt.dialects import tf
from conv_opt.ir.broadcasts import sole_data_user
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.effects import is_pure
from conv_opt.ir.layers import ActivationInterface, ConvolutionInterface, LayerInterface
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.walking import ops_of
from conv_opt.passes.fusion.tails import adds_bias
from conv_opt.passes.fusion.weights import output_channels


@dataclass(frozen=True)
class Chain:
    """Ops in a row, each the only user of the one before, that become `composite_NAME_fn_N`.

    Chain("conv2d_with_selu", ["tf.Conv2D", "tf.Selu"])
    """

    name: str
    ops: Sequence[str]

    def __post_init__(self) -> None:
        if not self.ops or not all(type(op) is str and "." in op[1:] for op in self.ops):
            raise ValueError(f"chain '{self.name}' needs a list of op names such as 'tf.Conv2D'")
        if not self.name.isidentifier():
            raise ValueError(f"'{self.name}' is not a name of letters, digits and underscores")


class Head(NamedTuple):
    """An op that starts a layer."""

    name: str
    attributes: tuple[str, ...]
    """In the order of TensorFlow's `attr_map`."""
    weights: int = 1
    """Which operand they are."""


_CONV = ("strides", "use_cudnn_on_gpu", "padding", "explicit_paddings", "dilations")
_DEPTHWISE = ("strides", "padding", "explicit_paddings", "dilations")
_CONV3D = ("strides", "padding", "dilations")

HEADS = {
    "tf.Conv2D": Head("conv2d", _CONV),
    "tf.DepthwiseConv2dNative": Head("depthwise_conv2d", _DEPTHWISE),
    "tf.Conv3D": Head("conv3d", _CONV3D),
    "tf.MatMul": Head("matmul", ("transpose_a", "transpose_b")),
    "tf.BatchMatMulV2": Head("batch_matmul", ("adj_x", "adj_y")),
    "tf.Einsum": Head("einsum", ("equation",)),
    "tf.GatherV2": Head("gather", ("batch_dims",), weights=0),
    "tf.Conv2DBackpropInput": Head("conv2d_transpose", _CONV),
    "tf.DepthwiseConv2dNativeBackpropInput": Head("depthwise_conv2d_transpose", _DEPTHWISE),
    "tf.Conv3DBackpropInputV2": Head("conv3d_transpose", _CONV3D),
}
_FORWARD = [op for op in HEADS if op != "tf.GatherV2" and "Backprop" not in op]

# A step of a chain is the name of an op, or one of these roles, which any dialect's ops can fill.
BIAS = "role.bias"
_KINDS = (
    *(f"{a}conv{n}d{b}" for a in ("", "depthwise_") for n in range(5) for b in ("", "_transpose")),
    *("matmul", "batch_matmul", "einsum"),
)
_LAYERS = [f"role.{kind}" for kind in _KINDS]
_ACTIVATIONS = [f"role.{name}" for name in ACTIVATIONS]


def _word(step: str) -> str:
    if step in HEADS:
        return HEADS[step].name
    return "bias" if step == "tf.BiasAdd" else step.partition(".")[2].lower()


def _rows(*choices: Sequence[str]) -> Iterator[Chain]:
    """A chain for each way to take one step from every list. "" stands for none."""
    for head, *rest in product(*choices):
        tail = list(filter(None, rest))
        suffix = "_with_" + "_and_".join(map(_word, tail)) if tail else ""
        yield Chain(_word(head) + suffix, (head, *tail))


TENSORFLOW_CHAINS = (
    *_rows(_FORWARD, ("", "tf.BiasAdd"), ("", "tf.Relu", "tf.Relu6")),
    *_rows(["tf.MatMul"], ["tf.Reshape"], ["tf.BiasAdd"]),
    *_rows(["tf.GatherV2"]),
)
ALL_CHAINS = (
    *_rows(_LAYERS, ("", BIAS), ("", *_ACTIVATIONS)),
    *_rows(["tf.MatMul"], ["tf.Reshape"], ["tf.BiasAdd"], ("", *_ACTIVATIONS)),
    *_rows(["tf.GatherV2"]),
)


class Step(NamedTuple):
    key: str
    ops: list[Operation]


class Match(NamedTuple):
    name: str
    steps: list[Step]

    @property
    def ops(self) -> list[Operation]:
        return [op for step in self.steps for op in step.ops]

    @property
    def head(self) -> Operation:
        return self.steps[0].ops[0]

    @property
    def weights(self) -> SSAValue:
        return self.head.operands[HEADS[self.head.name].weights]


@dataclass
class _Node:
    """Chains that start alike share nodes, so one walk finds the longest."""

    name: str | None = None
    next: dict[str, "_Node"] = field(default_factory=dict[str, "_Node"])


class Table:
    """Of two chains with the same ops, the later one stands."""

    def __init__(
        self, chains: Iterable[Chain], check: Callable[[Operation], None] = lambda head: None
    ) -> None:
        """`check` raises Declined for an op that is not to start a chain."""
        self._root, self._check = _Node(), check
        for chain in chains:
            node = self._root
            for name in chain.ops:
                node = node.next.setdefault(name, _Node())
            node.name = chain.name

    def matches(self, function: FuncOp) -> list[Match]:
        """The longest chain from each op that no earlier chain took, ordered by their last ops."""
        ops = ops_of(function)
        taken: dict[Operation, Match] = {}
        for op in ops:
            if op in taken:
                continue
            with declining(op):
                if match := self._match(op, taken):
                    taken |= dict.fromkeys(match.ops, match)
        return [taken[op] for op in ops if op in taken and taken[op].steps[-1].ops[-1] is op]

    def _match(self, head: Operation, taken: Container[Operation]) -> Match | None:
        """A row that names the ops goes before one of the same length that names roles."""
        keys = [key for key in (op_name(head), _role_of(head)) if key in self._root.next]
        if not keys:
            if isinstance(head, ConvolutionInterface):
                raise Declined("not lifted: this pass has no composite for it")
            return None
        self._check(head)
        _check_head(head)
        found = (m for key in keys for m in _matches([Step(key, [head])], self._root, taken))
        return max(found, key=lambda match: len(match.ops), default=None)


def channels_first(op: Operation) -> bool:
    return getattr(op, "data_format", "").startswith("NC")


def _role_of(op: Operation) -> str:
    if not isinstance(op, LayerInterface):
        return ""
    return f"role.{HEADS[op.name].name if op.name in HEADS else op.layer_kind()}"


def _matches(steps: list[Step], before: _Node, taken: Container[Operation]) -> Iterator[Match]:
    """Every chain that begins with these steps. `before` is the node before the last of them."""
    node = before.next[steps[-1].key]
    if node.name:
        yield Match(node.name, steps)
    for step in _next_steps(steps[0].ops[0], steps[-1].ops[-1].results[0], node):
        if step.key in node.next and not any(op in taken for op in step.ops):
            yield from _matches([*steps, step], node, taken)


def _next_steps(head: Operation, value: SSAValue, node: _Node) -> Iterator[Step]:
    user = sole_data_user(value)
    if user is not None and _continues(head, value, user):
        if value.has_one_use():
            yield Step(op_name(user), [user])
        if BIAS in node.next and _is_bias(head, value, user):
            yield Step(BIAS, [user])
            return
    if _ACTIVATIONS[0] in node.next and (activation := activation_after(value)):
        yield Step(f"role.{activation.name}", activation.ops)
    elif user is None:
        for op in (use.operation for use in value.uses):
            is_tail = BIAS in node.next and isinstance(op, tf.BiasAddOp)
            is_tail |= _ACTIVATIONS[0] in node.next and isinstance(op, ActivationInterface)
            if is_tail or op_name(op) in node.next:
                remark(op, "not in its layer's composite: its input is shared")


def _is_bias(head: Operation, value: SSAValue, op: Operation) -> bool:
    if isinstance(op, tf.BiasAddOp):
        return head.name in HEADS and value.has_one_use()
    try:
        return isinstance(head, LayerInterface) and adds_bias(op, value, output_channels(head))
    except (Declined, ShapeError):
        return False


def _continues(head: Operation, value: SSAValue, op: Operation) -> bool:
    if isinstance(op, tf.BiasAddOp | tf.ReshapeOp) and op.operands[0] is not value:
        return False
    is_bias = isinstance(op, tf.BiasAddOp) and head.name in HEADS
    if is_bias and channels_first(op) != channels_first(head):
        remark(op, "not in its layer's composite: it adds along another axis than the channels")
        return False
    return _is_movable(op)


def _is_movable(op: Operation) -> bool:
    """Whoever names an op that we don't define in a chain vouches that it has no side effects."""
    pure = is_pure(op) or not isinstance(op, TensorOp)
    return pure and len(op.results) == 1 and not op.regions


def _check_head(op: Operation) -> None:
    if not _is_movable(op):
        raise Declined("not lifted: it has side effects, regions, or not exactly one result")
    if isinstance(op, tf.GatherV2Op) and constant_attr(op.params) is None:
        raise Declined("not lifted: it does not gather from a constant")
    if isinstance(op, tf.EinsumOp) and not _is_matrix_product(op.equation):
        raise Declined("not lifted: its equation is not that of a matrix product")


def _is_matrix_product(equation: str) -> bool:
    """Whether the result has the batch axes, then the left operand's, then the right one's."""
    operands, _, result = equation.partition("->")
    left, comma, right = operands.partition(",")

    def group(label: str) -> int:
        if label not in left:
            return 2
        return 0 if label in right else 1

    order = list(map(group, result))
    return bool(comma) and "." not in equation and order == sorted(order)
