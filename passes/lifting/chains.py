"""The table of what is lifted, and the search for its rows in a function."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined, declining, op_name, remark
from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.effects import is_pure
from conv_opt.ir.layers import ConvolutionInterface
from conv_opt.ir.op import TensorOp
from conv_opt.ir.walking import ops_of, sole_user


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
_SUFFIXES = {
    "tf.Reshape": "reshape",
    "tf.BiasAdd": "bias",
    "tf.Relu": "relu",
    "tf.Relu6": "relu6",
    "tf.Tanh": "tanh",
    "tf.Sigmoid": "sigmoid",
    "tf.LeakyRelu": "leaky_relu",
    "tf.Elu": "elu",
}
_RELUS = ("tf.Relu", "tf.Relu6")
ACTIVATIONS = (*_RELUS, "tf.Tanh", "tf.Sigmoid", "tf.LeakyRelu", "tf.Elu")
_LAYERS = [op for op in HEADS if op != "tf.GatherV2"]
_FORWARD = [op for op in _LAYERS if "Backprop" not in op]
_BIAS = ("", "tf.BiasAdd")


def _rows(*choices: Sequence[str]) -> Iterator[Chain]:
    """A chain for each way to take one op from every list. "" stands for no op."""
    for head, *rest in product(*choices):
        tail = list(filter(None, rest))
        suffix = "_with_" + "_and_".join(_SUFFIXES[op] for op in tail) if tail else ""
        yield Chain(HEADS[head].name + suffix, (head, *tail))


TENSORFLOW_CHAINS = (
    *_rows(_FORWARD, _BIAS, ("", *_RELUS)),
    *_rows(["tf.MatMul"], ["tf.Reshape"], ["tf.BiasAdd"]),
    *_rows(["tf.GatherV2"]),
)
ALL_CHAINS = (
    *TENSORFLOW_CHAINS,
    *_rows(_LAYERS, _BIAS, ("", *ACTIVATIONS)),
    *_rows(["tf.MatMul"], ["tf.Reshape"], ["tf.BiasAdd"], ACTIVATIONS),
)


class Match(NamedTuple):
    name: str
    ops: list[Operation]

    @property
    def head(self) -> Operation:
        return self.ops[0]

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
            if node := self._root.next.get(op_name(op)):
                with declining(op):
                    self._check(op)
                    _check_head(op)
                    if match := _longest(op, node, taken):
                        taken |= dict.fromkeys(match.ops, match)
            elif isinstance(op, ConvolutionInterface):
                remark(op, "not lifted: this pass has no composite for it")
        return [taken[op] for op in ops if op in taken and taken[op].ops[-1] is op]


def channels_first(op: Operation) -> bool:
    return getattr(op, "data_format", "").startswith("NC")


def _longest(head: Operation, node: _Node, taken: dict[Operation, Match]) -> Match | None:
    ops, best = [head], None
    while True:
        value = ops[-1].results[0]
        best = Match(node.name, list(ops)) if node.name else best
        if (user := sole_user(value)) is None:
            for use in value.uses:
                if op_name(use.operation) in node.next:
                    remark(use.operation, "not in its layer's composite: its input is shared")
            return best
        if user in taken or op_name(user) not in node.next or not _continues(head, value, user):
            return best
        ops.append(user)
        node = node.next[op_name(user)]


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
    if isinstance(op, tf.EinsumOp) and not _is_plain_product(op.equation):
        raise Declined("not lifted: its equation is not that of a matrix product")


def _is_plain_product(equation: str) -> bool:
    """Whether the result has the batch axes, then the left operand's, then the right one's."""
    operands, _, result = equation.partition("->")
    left, comma, right = operands.partition(",")
    order = [2 if label not in left else 0 if label in right else 1 for label in result]
    return bool(comma) and "." not in equation and order == sorted(order)
