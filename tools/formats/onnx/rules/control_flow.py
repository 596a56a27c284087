"""Branches, loops and recurrent layers."""

from collections.abc import Callable
from functools import partial

from xdsl.dialects.builtin import UnitAttr, i1, i64
from xdsl.ir import Attribute, Block, Region

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Results
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir import shapes
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import Typed, element_of, rank_of, shape_of, with_shape
from conv_opt.rewrite.rules import Rules
from conv_opt.tools.formats.onnx.node import Node, Rule, array_of
from conv_opt.tools.formats.onnx.rules import arithmetic

RULES = Rules[Rule]()

_MAX_UNROLLED = 16
"""Steps of a recurrent layer. Runtimes plan straight code better than a loop."""


@RULES.of("If")
def branch(node: Node, condition: Tensor) -> Results:
    """Exporters guard a Squeeze so, with branches of two ranks. A known condition picks one."""
    graphs, build = (node.get("then_branch"), node.get("else_branch")), node.build
    if (known := array_of(condition)) is not None:
        return node.scope.subgraph(graphs[not known.item()], build, ())
    regions = [Region(Block()) for _ in graphs]
    inner = [build.inside(region.block) for region in regions]
    results = [
        node.scope.subgraph(graph, own, ()) for graph, own in zip(graphs, inner, strict=True)
    ]
    types = [_common_type(a.value, b.value) for a, b in zip(*results, strict=True)]
    for own, values in zip(inner, results, strict=True):
        own.insert(tf.YieldOp(*(x.value for x in values)))
    selector = condition.reshape(())
    return build.results_of(tf.IfRegionOp, selector, type=types, regions=regions, is_stateless=True)


def _common_type(a: Typed, b: Typed) -> Attribute:
    if element_of(a) != element_of(b) or rank_of(a) != rank_of(b):
        advice = "give --input-shape, if sizes choose that"
        raise Declined(f"a result's rank or element type depends on the path taken: {advice}")
    return with_shape(a, shapes.join(shape_of(a), shape_of(b)))


@RULES.of("Loop")
def loop(node: Node, limit: Tensor | None, goes_on: Tensor | None, *carried: Tensor) -> Results:
    build, graph = node.build, node.get("body")
    if node.outputs > len(carried):
        raise Declined("it stacks a result of each turn")
    first = build.tensor(True, i1) if goes_on is None else goes_on.reshape(())
    state = [build.tensor(0, i64), first, *carried]

    def condition(turn: Tensor, holds: Tensor, *_: Tensor) -> list[Tensor]:
        return [holds if limit is None else holds & (turn < turn.of(limit.value).reshape(()))]

    def step(turn: Tensor, holds: Tensor, *values: Tensor) -> list[Tensor]:
        verdict, *results = node.scope.subgraph(graph, turn.build, (turn, holds, *values))
        return [turn + 1, holds if goes_on is None else verdict.reshape(()), *results]

    # A size that a turn changes must be dynamic in all of them.
    types = [x.value.type for x in state]
    while True:
        body = build.region(types, step)
        wider = list(map(_common_type, types, terminator_of(body.block).operands))
        if wider == types:
            break
        types = wider
        body.drop_all_references()
    settings = {
        "type": types,
        "regions": [build.region(types, condition), body],
        "is_stateless": True,
    }
    return build.results_of(tf.WhileRegionOp, *state, shape_invariant=UnitAttr(), **settings)[2:]


# Recurrent layers

Activation = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, Activation] = {
    "hardsigmoid": lambda x: arithmetic.hard_sigmoid(x, 0.2, 0.5),
    "relu": lambda x: x.apply(tf.ReluOp),
    "sigmoid": lambda x: x.apply(tf.SigmoidOp),
    "softsign": lambda x: x.apply(tf.SoftsignOp),
    "tanh": lambda x: x.apply(tf.TanhOp),
}

_USUAL = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"], "RNN": ["tanh"]}


def _gates(x: Tensor, count: int) -> list[Tensor]:
    size, last = x.dims[-1] // count, x.axes[-1]
    return [x.slice_axis(last, size * index, size * (index + 1)) for index in range(count)]


def _times(x: Tensor, weights: Tensor) -> Tensor:
    return x.apply(tf.MatMulOp, weights, transpose_b=True)


class _Cell:
    """One direction of a layer. Its step takes what the input gives the gates, and the state."""

    def __init__(
        self, node: Node, index: int, weights: Tensor, bias: Tensor, peepholes: Tensor | None
    ) -> None:
        self._node, self._weights, self._bias, self._peepholes = node, weights, bias, peepholes
        count, self._limit = len(_USUAL[node.kind]), node.get("clip")
        names = node.get("activations", [])[index * count :][:count] or _USUAL[node.kind]
        if unknown := [name for name in names if name.lower() not in _ACTIVATIONS]:
            raise Declined(f"it has the activation '{unknown[0]}'")
        self._activations = [_ACTIVATIONS[name.lower()] for name in names]

    def _gate(self, role: int, x: Tensor) -> Tensor:
        return self._activations[role](
            x if self._limit is None else x.clip(-self._limit, self._limit)
        )

    def step(self, given: Tensor, *state: Tensor) -> list[Tensor]:
        if self._node.kind == "GRU":
            return [self._gru(given, *state)]
        sums = given + (_times(state[0], self._weights) + self._bias)
        return self._lstm(sums, state[1]) if state[1:] else [self._gate(0, sums)]

    def _lstm(self, sums: Tensor, cell: Tensor) -> list[Tensor]:
        """The gates come as input, output, forget, cell."""
        input, output, forget, update = _gates(sums, 4)
        peeps = None if self._peepholes is None else _gates(self._peepholes, 3)
        if peeps:
            input, forget = input + cell * peeps[0], forget + cell * peeps[2]
        input = self._gate(0, input)
        forget = 1 - input if self._node.get("input_forget") else self._gate(0, forget)
        cell = forget * cell + input * self._gate(1, update)
        output = self._gate(0, output + cell * peeps[1] if peeps else output)
        return [output * self._activations[2](cell), cell]

    def _gru(self, given: Tensor, hidden: Tensor) -> Tensor:
        """The gates come as update, reset, hidden."""
        sums, own = _gates(given, 3), _gates(_times(hidden, self._weights) + self._bias, 3)
        update, reset = (self._gate(0, sums[index] + own[index]) for index in (0, 1))
        if self._node.get("linear_before_reset"):
            carried = reset * own[2]
        else:
            size = self._weights.dims[1]
            weights = self._weights.slice_axis(0, size * 2, size * 3)
            carried = _times(reset * hidden, weights) + _gates(self._bias, 3)[2]
        return (1 - update) * self._gate(1, sums[2] + carried) + update * hidden


def _scan(cell: _Cell, inputs: Tensor, state: list[Tensor], lengths: Tensor | None) -> list[Tensor]:
    """The hidden state after each step, and then the last state."""
    steps, dims = inputs.dims[0], state[0].dims

    def advance(turn: Tensor, given: Tensor, *old: Tensor) -> list[Tensor]:
        new = [x.declare(dims) for x in cell.step(given, *old)]
        if lengths is None:
            return [new[0], *new]
        is_on = (turn < lengths).along([0], given.of(old[0].value))
        return [new[0].where(is_on, 0), *(a.where(is_on, b) for a, b in zip(new, old, strict=True))]

    if isinstance(steps, int) and 0 < steps <= _MAX_UNROLLED:
        outputs: list[Tensor] = []
        for turn in range(steps):
            output, *state = advance(
                inputs.build.tensor(turn), inputs.part(0, turn).squeeze([0]), *state
            )
            outputs.append(output.expand(0))
        return [concatenate(outputs, 0), *state]

    def step(turn: Tensor, outputs: Tensor, *old: Tensor) -> list[Tensor]:
        output, *new = advance(turn, turn.of(inputs.value).take(turn, 0), *old)
        start = turn.reshape([1]).pad([(0, 2)])
        return [turn + 1, outputs.apply(tf.XlaDynamicUpdateSliceOp, output.expand(0), start), *new]

    def goes_on(turn: Tensor, *_: Tensor) -> Tensor:
        return turn < steps

    first = [inputs.build.tensor(0), inputs.full(0, (steps, *dims)), *state]
    return inputs.build.loop(first, goes_on, step)[1:]


@RULES.of("LSTM", "GRU", "RNN")
def recurrent(
    node: Node, x: Tensor, weights: Tensor, recurrence: Tensor, *given: Tensor | None
) -> Results:
    bias, lengths, hidden, memory, peepholes = (*given, *[None] * 5)[:5]
    backwards = node.choice(
        "direction", {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    )
    swap = (1, 0, 2) if node.get("layout") else (0, 1, 2)
    x, size = x.transpose(swap), recurrence.dims[2]
    require(node.get("hidden_size", size) == size, "has weights for another hidden_size")
    bias = x.full(0, (len(backwards), weights.dims[1] * 2)) if bias is None else bias
    states = [hidden, memory] if node.kind == "LSTM" else [hidden]
    found: list[list[Tensor]] = []
    for index, is_reversed in enumerate(backwards):
        own = partial(_direction, index)
        turn = partial(_reversed, lengths) if is_reversed else _as_it_is
        before, after = _gates(own(bias), 2)
        inputs = turn(x).apply(tf.BatchMatMulV2Op, own(weights), adj_y=True) + before
        cell = _Cell(
            node, index, own(recurrence), after, None if peepholes is None else own(peepholes)
        )
        dims = (x.dims[1], size)
        state = [
            x.full(0, dims) if s is None else own(s.transpose(swap)).reshape(dims) for s in states
        ]
        outputs, *state = _scan(cell, inputs.declare((*x.dims[:2], None)), state, lengths)
        found.append([turn(outputs).expand(1), *(each.expand(0) for each in state)])
    outputs, *state = (
        concatenate(parts, int(not i)) for i, parts in enumerate(zip(*found, strict=True))
    )
    outputs = outputs.transpose((2, 0, 1, 3)) if node.get("layout") else outputs
    return [outputs, *(each.transpose(swap) for each in state)]


def _direction(index: int, x: Tensor) -> Tensor:
    return x.part(0, index).squeeze([0])


def _as_it_is(x: Tensor) -> Tensor:
    return x


def _reversed(lengths: Tensor | None, x: Tensor) -> Tensor:
    if lengths is None:
        return x.reverse([0])
    return x.apply(tf.ReverseSequenceOp, lengths, seq_dim=0, batch_dim=1).declare(x.dims)
