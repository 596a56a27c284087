"""Finds the two layouts that each op chooses between.

The layout-sensitive ops know which of their axes is which. That knowledge spreads from tensor to
op to tensor, as an offer of two forms: the one in the layout that was asked for, and the other.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import Declined, remark
from conv_opt.ir import axes
from conv_opt.ir.axes import View
from conv_opt.ir.interfaces import ReshapeInterface
from conv_opt.ir.layout import Permutation, into_format
from conv_opt.ir.operands import operands_of
from conv_opt.ir.permuting import (
    LayoutSensitiveInterface,
    Move,
    PermuteInterface,
    TransposeInterface,
)
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.symbols import is_public
from conv_opt.ir.tensors import rank_of
from conv_opt.passes.layout.editing import can_permute, check_types
from conv_opt.passes.layout.graph import Boundary, Choice, Endpoint, Graph, Tensor


@dataclass(slots=True)
class _Candidate:
    """An end that may choose between two forms of its tensor."""

    end: Endpoint
    preferred: Permutation
    other: Permutation


# An op takes the first offer that it can, so the surest ones go first.
_DIRECT, _RESHAPED, _REORDERED = range(3)


def find_choices(graph: Graph, channels_first: bool, signature: bool) -> None:
    spreader = _Spreader(graph, channels_first, signature)
    for op in graph.position:
        if isinstance(op, LayoutSensitiveInterface):
            spreader.start_at_sensitive(op)
            spreader.start_at_filter(op)
    spreader.run()
    spreader.only_to_save = True
    for op in graph.position:
        if graph.permutation(op):
            spreader.start_at_transpose(op)
            spreader.run()
        elif isinstance(op, TransposeInterface):
            remark(op, "its permutation is not constant, or its type may depend on its axes")


class _Spreader:
    def __init__(self, graph: Graph, channels_first: bool, signature: bool) -> None:
        self.graph = graph
        self.channels_first = channels_first
        self.signature = signature
        self.only_to_save = False
        self._candidates: list[deque[_Candidate]] = [deque(), deque(), deque()]
        self._offered: set[tuple[Tensor, Permutation, Permutation]] = set()
        self._refused: set[tuple[object, Permutation]] = set()

    def start_at_sensitive(self, op: LayoutSensitiveInterface) -> None:
        moves = not op.has_format(self.channels_first)
        if (reason := op.reason_to_stay()) is not None and (moves or not reason):
            self.graph.optional[op] = reason
            return
        try:
            choice = self._add_move(op, op.switched(self.channels_first == moves), moves)
        except (Declined, ShapeError) as error:
            self.graph.obstacles[op] = str(error)
            if moves:
                remark(op, f"not switched: it {error}")
            return
        choice.free, choice.moves = False, moves
        self._spread(choice, _DIRECT)

    def start_at_filter(self, op: LayoutSensitiveInterface) -> None:
        if move := op.filter_move(self.channels_first):
            with suppress(Declined):
                self._spread(self._add_move(op, move, True, key=(op, "filter")), _DIRECT)

    def start_at_transpose(self, op: Operation) -> None:
        """Far from any layout-sensitive op, transposes can still meet and cancel."""
        tensor = self.graph.use(op, 0).tensor
        if op is tensor.transposes[0]:
            definition, *uses = tensor.ends
            for use in uses:
                self._offer(tensor, definition.form, use.form, _DIRECT)

    def run(self) -> None:
        direct, reshaped, reordered = self._candidates
        while queue := direct or reshaped or reordered:
            candidate = queue.popleft()
            if candidate.end.choice is None:
                self._consider(candidate)

    def _offer(
        self, tensor: Tensor, preferred: Permutation, other: Permutation, priority: int
    ) -> None:
        if preferred == other or tensor.constant or (tensor, preferred, other) in self._offered:
            return
        self._offered.add((tensor, preferred, other))
        if tensor.preferred is None and not self.only_to_save:
            tensor.preferred = preferred
        for end in tensor.ends:
            if end.choice is None:
                fits = end.form in (preferred, other)
                self._candidates[priority if fits else _REORDERED].append(
                    _Candidate(end, preferred, other)
                )

    def _spread(self, choice: Choice, priority: int) -> None:
        for end in choice.ends:
            kept, moved = end.form, axes.without_new_axes(end.moved_form)
            preferred, other = (moved, kept) if choice.prefers_moving else (kept, moved)
            self._offer(end.tensor, preferred, other, priority)

    def _consider(self, candidate: _Candidate) -> None:
        end = candidate.end
        chooser = self.graph.chooser(end)
        prefers_moving = end.form != candidate.preferred
        wanted = candidate.preferred if prefers_moving else candidate.other
        permutation = axes.without_new_axes(axes.relative(end.form, wanted))
        if chooser is None or chooser in self.graph.choices:
            return
        if isinstance(chooser, Boundary):
            self._consider_boundary(chooser, permutation, prefers_moving)
        elif move := self._move(chooser, end, permutation):
            self._consider_move(chooser, move, prefers_moving)

    def _move(self, op: Operation, end: Endpoint, permutation: Permutation) -> Move | None:
        """The op's move that permutes this end so."""
        if isinstance(op, LayoutSensitiveInterface) and op.has_format(self.channels_first):
            return None
        try:
            if not isinstance(op, PermuteInterface):
                raise Declined("depends on the order of its axes")
            move = (op.permuted_from_operand if end.is_use else op.permuted)(permutation)
        except (Declined, ShapeError) as reason:
            self.graph.obstacles.setdefault(op, str(reason))
            return None
        view = (move.operands if end.is_use else move.results).get(end.index)
        if view is None or (view != permutation and not end.takes_any_shape):
            return None
        for p in (view, *move.operands.values(), *move.results.values()):
            if p != axes.identity(len(p)):
                return move
        return None

    def _consider_move(self, op: Operation, move: Move, prefers_moving: bool) -> None:
        try:
            choice = self._add_move(op, move, prefers_moving)
        except Declined as reason:
            self.graph.obstacles[op] = str(reason)
            return
        if move.obstacle:
            # One op is faster than several, so it is only given up for channels that come first.
            expands = bool(move.expansion) and self.channels_first and not self.only_to_save
            choice.free, choice.only_to_save = expands, True
            self.graph.obstacles[op] = move.obstacle
        reshapes = isinstance(op, ReshapeInterface) or _adds_axis(op)
        self._spread(choice, _RESHAPED if reshapes else _DIRECT)

    def _add_move(
        self, op: Operation, move: Move, prefers_moving: bool, key: object = None
    ) -> Choice:
        check_types(op, move)
        graph = self.graph
        ends = [graph.use(op, index) for index in move.operands]
        ends += [graph.definition(op.results[index]) for index in move.results]
        choice = self._add(
            key or op, ends, [*move.operands.values(), *move.results.values()], prefers_moving
        )
        choice.op, choice.move = op, move
        return choice

    def _consider_boundary(self, boundary: Boundary, p: Permutation, prefers_moving: bool) -> None:
        public = isinstance(boundary.owner, FuncOp) and is_public(boundary.owner)
        is_image = (
            prefers_moving
            and len(p) > 2
            and p == into_format(self.channels_first, len(p))
            and not self.only_to_save
        )
        if (public and not (self.signature and is_image)) or (boundary, p) in self._refused:
            return
        ends = self.graph.ends_of(boundary)
        if not all(can_permute(end.value) and rank_of(end.value) == len(p) for end in ends):
            self._refused.add((boundary, p))
            return
        choice = self._add(boundary, ends, [p] * len(ends), prefers_moving)
        choice.free, choice.moves = not public, public
        self._spread(choice, _DIRECT)

    def _add(
        self, key: object, ends: Sequence[Endpoint], views: list[View], prefers_moving: bool
    ) -> Choice:
        choice = Choice(list(ends), prefers_moving, only_to_save=self.only_to_save)
        self.graph.choices[key] = choice
        for end, view in zip(ends, views, strict=True):
            end.choice, end.moved_form = choice, axes.then(end.form, view)
        return choice


def _adds_axis(op: Operation) -> bool:
    """Where such an op puts its new axis is a guess, as with a reshape."""
    rank = next(map(rank_of, operands_of(op)), None)
    return rank is not None and rank > 1 and rank_of(next(iter(op.results))) == rank + 1
