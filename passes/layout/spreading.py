"""Finds the two layouts that each op chooses between.

The layout-sensitive ops know which of their axes is which. That knowledge spreads from tensor to
op to tensor, as an offer of two forms: the one in the layout that was asked for, and the other.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import Declined, remark
from conv_opt.dialects import tf
from conv_opt.ir.layout import Permutation
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.symbols import callee_of, is_public
from conv_opt.ir.tensors import rank_of
from conv_opt.passes.layout import axes, rules
from conv_opt.passes.layout.axes import View
from conv_opt.passes.layout.editing import can_permute, check_types
from conv_opt.passes.layout.graph import Choice, End, Graph, Passage, Tensor
from conv_opt.passes.layout.rules import INTO, Move


class _Offer(NamedTuple):
    end: End
    preferred: Permutation
    other: Permutation


# An op takes the first offer that it can, so the surest ones go first.
_DIRECT, _RESHAPED, _REORDERED = range(3)
_BIASES = (tf.BiasAddOp, tf.BiasAddGradOp)


def find_choices(graph: Graph, data_format: str, signature: bool) -> None:
    spreader = _Spreader(graph, data_format, signature)
    for op in graph.position:
        if rules.data_format_of(op):
            spreader.start_at_sensitive(op)
    spreader.run()
    spreader.reluctant = True
    for op in graph.position:
        if graph.permutation(op):
            spreader.start_at_transpose(op)
            spreader.run()
        elif type(op) is tf.TransposeOp:
            remark(op, "its permutation is not constant, or its type may depend on its axes")


class _Spreader:
    def __init__(self, graph: Graph, data_format: str, signature: bool) -> None:
        self.graph = graph
        self.data_format = data_format
        self.signature = signature
        self.reluctant = False
        self._offers: list[deque[_Offer]] = [deque(), deque(), deque()]
        self._offered: set[tuple[Tensor, Permutation, Permutation]] = set()
        self._refused: set[tuple[object, Permutation]] = set()

    def start_at_sensitive(self, op: Operation) -> None:
        moves = rules.data_format_of(op) != self.data_format
        if moves and _belongs_to_dense_layer(op):
            self.graph.dense_biases.append(op)
            return
        other = next(name for name in INTO if name != rules.data_format_of(op))
        try:
            choice = self._add_move(op, rules.switch(op, other), moves)
        except (Declined, ShapeError) as reason:
            self.graph.obstacles[op] = str(reason)
            if moves and not (isinstance(op, _BIASES) and rank_of(op.operands[0]) not in (None, 4)):
                remark(op, f"not switched: it {reason}")
            return
        choice.free, choice.moves = False, moves
        self._spread(choice, _DIRECT)

    def start_at_transpose(self, op: Operation) -> None:
        """Far from any layout-sensitive op, transposes can still meet and cancel."""
        tensor = self.graph.use(op, 0).tensor
        if op is tensor.transposes[0]:
            definition, *uses = tensor.ends
            for use in uses:
                self._offer(tensor, definition.form, use.form, _DIRECT)

    def run(self) -> None:
        while queue := next((queue for queue in self._offers if queue), None):
            offer = queue.popleft()
            if offer.end.choice is None:
                self._consider(offer)

    def _offer(
        self, tensor: Tensor, preferred: Permutation, other: Permutation, priority: int
    ) -> None:
        if preferred == other or tensor.constant or (tensor, preferred, other) in self._offered:
            return
        self._offered.add((tensor, preferred, other))
        if tensor.preferred is None and not self.reluctant:
            tensor.preferred = preferred
        for end in tensor.ends:
            if end.choice is None:
                fits = end.form in (preferred, other)
                self._offers[priority if fits else _REORDERED].append(_Offer(end, preferred, other))

    def _spread(self, choice: Choice, priority: int) -> None:
        for end in choice.ends:
            forms = end.form, axes.without_new_axes(end.moved_form)
            self._offer(
                end.tensor, forms[choice.prefers_moving], forms[not choice.prefers_moving], priority
            )

    def _consider(self, offer: _Offer) -> None:
        end = offer.end
        chooser = self.graph.chooser(end)
        prefers_moving = end.form != offer.preferred
        wanted = offer.preferred if prefers_moving else offer.other
        permutation = axes.without_new_axes(axes.relative(end.form, wanted))
        if chooser is None or chooser in self.graph.choices:
            return
        if isinstance(chooser, Passage):
            self._consider_passage(chooser, permutation, prefers_moving)
        elif move := self._move(chooser, end, permutation):
            self._consider_move(chooser, move, prefers_moving)

    def _move(self, op: Operation, end: End, permutation: Permutation) -> Move | None:
        """The op's move that permutes this end so."""
        try:
            move = (rules.move_from_operand if end.is_use else rules.move_for)(op, permutation)
        except (Declined, ShapeError) as reason:
            self.graph.obstacles.setdefault(op, str(reason))
            return None
        view = (move.operands if end.is_use else move.results).get(end.index)
        if view is None or (view != permutation and not end.takes_any_shape):
            return None
        if move.properties.get("data_format", self.data_format) != self.data_format:
            return None
        idle = all(
            p == axes.identity(len(p)) for p in (*move.operands.values(), *move.results.values())
        )
        return None if idle else move

    def _consider_move(self, op: Operation, move: Move, prefers_moving: bool) -> None:
        try:
            choice = self._add_move(op, move, prefers_moving)
        except Declined as reason:
            self.graph.obstacles[op] = str(reason)
            return
        if move.obstacle:
            choice.free, self.graph.obstacles[op] = False, move.obstacle
        reshapes = isinstance(op, tf.ReshapingOp | tf.PackOp)
        self._spread(choice, _RESHAPED if reshapes else _DIRECT)

    def _add_move(self, op: Operation, move: Move, prefers_moving: bool) -> Choice:
        check_types(op, move)
        graph = self.graph
        ends = [graph.use(op, index) for index in move.operands]
        ends += [graph.definition(op.results[index]) for index in move.results]
        choice = self._add(
            op, ends, [*move.operands.values(), *move.results.values()], prefers_moving
        )
        choice.op, choice.move = op, move
        return choice

    def _consider_passage(self, passage: Passage, p: Permutation, prefers_moving: bool) -> None:
        public = isinstance(passage.owner, FuncOp) and is_public(passage.owner)
        is_image = prefers_moving and p == INTO[self.data_format] and not self.reluctant
        if (public and not (self.signature and is_image)) or (passage, p) in self._refused:
            return
        ends = self.graph.ends_of(passage)
        if not all(can_permute(end.value) and rank_of(end.value) == len(p) for end in ends):
            self._refused.add((passage, p))
            return
        choice = self._add(passage, ends, [p] * len(ends), prefers_moving)
        choice.free, choice.moves = not public, public
        self._spread(choice, _DIRECT)

    def _add(
        self, key: object, ends: Sequence[End], views: list[View], prefers_moving: bool
    ) -> Choice:
        choice = Choice(list(ends), prefers_moving, reluctant=self.reluctant)
        self.graph.choices[key] = choice
        for end, view in zip(ends, views, strict=True):
            end.choice, end.moved_form = choice, axes.then(end.form, view)
        return choice


def _belongs_to_dense_layer(op: Operation) -> bool:
    """The bias of a dense layer on the last axis, or its gradient, is free like any addition.

    Switching it regardless would put two transposes between every pair of such layers.
    """
    if not isinstance(op, _BIASES) or op.data_format != "NHWC":
        return False
    if rank_of(value := op.operands[0]) != 4:
        return False
    if isinstance(op, tf.BiasAddOp):
        if isinstance(source := value.owner, tf.ReshapeOp):
            return _is_dense(source.tensor.owner, flat=True)
        return _is_dense(source, flat=False)
    users = [use.operation for use in value.uses]
    flattened = [
        use.operation
        for user in users
        if isinstance(user, tf.ReshapeOp)
        for use in user.result.uses
    ]
    return any(_is_dense(user, flat=False) for user in users) or any(
        _is_dense(user, flat=True) for user in flattened
    )


def _is_dense(op: object, flat: bool) -> bool:
    """A call on a flattened image is taken for a lifted MatMul."""
    if isinstance(op, tf.MatrixProductOp | tf.EinsumOp):
        return True
    return flat and isinstance(op, Operation) and callee_of(op) is not None
