"""Carries out a graph's choices: moves the ops, and gives every use the form that it needs."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from conv_opt.diagnostics import remark
from conv_opt.ir import axes
from conv_opt.ir.axes import View
from conv_opt.ir.control_flow import ControlFlowInterface, LoopInterface
from conv_opt.ir.interfaces import ReshapeInterface
from conv_opt.ir.layout import Permutation, is_identity
from conv_opt.ir.permuting import Move, SizeQueryInterface, TransposeInterface
from conv_opt.ir.signatures import note_transposed
from conv_opt.ir.symbols import is_public
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.ir.walking import block_of
from conv_opt.passes.general.canonicalize import simplify
from conv_opt.passes.layout import editing
from conv_opt.passes.layout.causes import Causes
from conv_opt.passes.layout.editing import viewed_type
from conv_opt.passes.layout.graph import Boundary, Endpoint, Graph, Tensor
from conv_opt.rewrite.builder import Builder, Pool
from conv_opt.rewrite.editing import erase_if_dead, replace, retype


def rewrite(graph: Graph) -> None:
    rewriter = _Rewriter(graph)
    for tensor in graph.tensors:
        rewriter.connect(tensor)
    rewriter.connect_queries()
    # Shape arithmetic is only right again once all types are, and then from the top down.
    moved = [choice for choice in graph.choices.values() if choice.moves and choice.op]
    for choice in sorted(moved, key=lambda choice: graph.position[cast(Operation, choice.op)]):
        assert choice.op and choice.move
        rewriter.edit(choice.op, choice.move)
    _update_signatures(graph)
    rewriter.finish()


def _update_signatures(graph: Graph) -> None:
    moved = [
        (key.owner, key, choice)
        for key, choice in graph.choices.items()
        if choice.moves and isinstance(key, Boundary) and isinstance(key.owner, FuncOp)
    ]
    for function in dict.fromkeys(function for function, _, _ in moved):
        function.update_function_type()
        function.attributes.pop("tf._input_shapes", None)
    for function, boundary, choice in moved:
        if is_public(function):
            prefix = "arg" if boundary.is_argument else "out"
            permutation = axes.without_new_axes(_own_view(choice.ends[0]))
            note_transposed(function, f"{prefix}{boundary.index}", permutation)


def _own_view(end: Endpoint) -> View:
    """What becomes of the end's own value."""
    return axes.relative(end.form, end.final_form)


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._causes = Causes(graph)
        self._pool: Pool = {}
        self._replaced: list[SSAValue] = []
        self._queries: list[tuple[Endpoint, SSAValue, Permutation]] = []
        self._handed_up: list[tuple[Operation, int, Permutation]] = []
        self._reshapes: dict[Operation, None] = {}

    def _builder(self, op: Operation, place: Operation | None = None) -> Builder:
        """For what `op` needs, which goes right before it unless `place` is further out."""
        place = place or self._graph.anchor(op)
        return Builder(place, dialect=self._graph.dialect_at(op), pool=self._pool)

    def _places_for(self, uses: Sequence[Endpoint]) -> list[Operation]:
        """Where each use gets its form. What several blocks need is made once, outside them."""
        places = [self._place_for(end, LoopInterface) for end in uses]
        blocks: dict[View, set[Block | None]] = {}
        for end, place in zip(uses, places, strict=True):
            blocks.setdefault(end.final_form, set()).add(place.parent)
        return [
            self._place_for(end, ControlFlowInterface) if len(blocks[end.final_form]) > 1 else place
            for end, place in zip(uses, places, strict=True)
        ]

    def _place_for(self, end: Endpoint, leaves: type[Operation]) -> Operation:
        """Outside every such op that the tensor is not computed in: a loop repeats its work."""
        place = outermost = self._graph.anchor(cast(Operation, end.owner))
        home = block_of(end.tensor.ends[0].value)
        while outermost.parent is not home and isinstance(
            parent := outermost.parent_op(), ControlFlowInterface
        ):
            outermost = parent
            place = parent if isinstance(parent, leaves) else place
        return place

    def connect(self, tensor: Tensor) -> None:
        definition, *uses = tensor.ends
        root, form = definition.value, axes.without_new_axes(definition.final_form)
        if form != definition.form:
            root = retype(root, viewed_type(root, form))
        self._queries += [(end, root, form) for end in tensor.queries]
        if not tensor.transposes and all(end.final_form == form for end in uses):
            return
        graph = self._graph
        uses.sort(key=lambda end: graph.position[graph.anchor(cast(Operation, end.owner))])
        forms: dict[Block | None, dict[View, SSAValue]] = {}
        for end, place in zip(uses, self._places_for(uses), strict=True):
            op = cast(Operation, end.owner)
            available = forms.setdefault(place.parent, {form: root})
            value = self._supply(end, available, place)
            if not end.takes_any_shape:
                value = self._builder(op).as_type(value, viewed_type(end.value, _own_view(end)))
            elif value is not end.value:
                self._reshapes[op] = None
            op.operands[end.index] = value
        self._replaced += [transpose.results[0] for transpose in tensor.transposes]
        if tensor.constant and uses:
            self._replaced.append(root)

    def _supply(self, end: Endpoint, available: dict[View, SSAValue], place: Operation) -> SSAValue:
        """The tensor in the end's form. `available` begins with the form of its definition."""
        tensor, form = end.tensor, end.final_form
        if form in available:
            return available[form]
        build, order = (
            self._builder(cast(Operation, end.owner), place),
            axes.memory_order(tensor.shape, form),
        )
        if tensor.constant:
            value = build.constant(editing.viewed_constant(tensor.constant, form))
            return available.setdefault(form, value)
        source = next((f for f in available if axes.memory_order(tensor.shape, f) == order), None)
        if source is None:
            (given, root), source = next(iter(available.items())), axes.without_new_axes(form)
            available[source] = self._transpose(end, root, axes.without_new_axes(given), build)
        value = available[source]
        if end.takes_any_shape:
            return value
        old, new = axes.viewed(tensor.shape, source), axes.viewed(tensor.shape, form)
        if old != new:
            value = build.factory.reshape_ones(build, value, old, new)
            self._reshapes[cast(Operation, value.owner)] = None
        return available.setdefault(form, value)

    def _transpose(
        self, end: Endpoint, root: SSAValue, given: Permutation, build: Builder
    ) -> SSAValue:
        tensor, form = end.tensor, axes.without_new_axes(end.final_form)
        order = axes.memory_order(tensor.shape, form)
        users = [
            e for e in tensor.ends[1:] if axes.memory_order(tensor.shape, e.final_form) == order
        ]
        cause, reason = self._causes.explain([*users, tensor.ends[0]])
        old = end.value.owner
        is_direct = (
            isinstance(old, TransposeInterface)
            and old.operands[0] is root
            and old.parent is build.block
        )
        if is_direct and is_identity(given) and form == end.form:
            value = end.value
        else:
            build.location = cause.location if cause else build.location
            value = build.transpose(root, axes.without_new_axes(axes.relative(given, form)))
            if shape_of(end.value) is None:
                value = retype(value, with_shape(value, None))
        remark(cast(Operation, value.owner), reason)
        return value

    def connect_queries(self) -> None:
        """After all tensors, since the result of a Shape may be one of them."""
        for query in self._queries:
            self._connect_query(*query)

    def _connect_query(self, end: Endpoint, root: SSAValue, form: Permutation) -> None:
        op = cast(SizeQueryInterface, end.owner)
        op.operands[end.index] = root
        if form != end.form and op.next_op is not None:
            build = self._builder(op, op.next_op)
            op.read_permuted(end.index, axes.without_new_axes(axes.relative(end.form, form)), build)
            self._replaced += (value for new in (op, *build.inserted) for value in new.results)

    def edit(self, op: Operation, move: Move) -> None:
        op.attributes.pop("_output_shapes", None)
        if move.expansion:
            replace(op, [retype(move.expansion(self._builder(op)), op.results[0].type)])
        if move.per_axis:
            own = {i: p for i, p in move.per_axis.items() if not self._hand_up(op.operands[i], p)}
            move = move._replace(per_axis=own)
        if move.properties or move.constants or move.per_axis or move.finish:
            self._replaced += [op.operands[index] for index in (*move.constants, *move.per_axis)]
            editing.edit(op, move, self._builder(op))
        if isinstance(op, ReshapeInterface) and op.TAKES_ANY_SHAPE:
            self._reshapes[op] = None

    def _hand_up(self, sizes: SSAValue, permutation: Permutation) -> bool:
        """Leaves it to the callers to permute an argument, since for them it is often constant."""
        if not isinstance(sizes, BlockArgument) or not sizes.has_one_use():
            return False
        function = sizes.block.parent_op()
        if (
            not isinstance(function, FuncOp)
            or is_public(function)
            or function not in self._graph.calls
        ):
            return False
        self._handed_up += [
            (call, sizes.index, permutation) for call in self._graph.calls[function]
        ]
        return True

    def finish(self) -> None:
        for call, index, permutation in self._handed_up:
            old, build = call.operands[index], self._builder(call)
            call.operands[index] = build.as_type(
                build.factory.permute_rows(build, old, permutation), old.type
            )
            self._replaced.append(old)
        erase_if_dead(self._replaced)
        for op in self._reshapes:
            simplify(op)
