"""Carries out a graph's choices: moves the ops, and gives every use the form that it needs."""

from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from conv_opt.diagnostics import remark
from conv_opt.dialects import tf
from conv_opt.ir.layout import Permutation, is_identity
from conv_opt.ir.symbols import is_public, note_signature_transposes, signature_transposes
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.passes.general.simplify import simplify
from conv_opt.passes.layout import axes, editing
from conv_opt.passes.layout.axes import View
from conv_opt.passes.layout.culprits import Culprits
from conv_opt.passes.layout.editing import PoolingBuilder, viewed_type
from conv_opt.passes.layout.graph import End, Graph, Passage, Tensor
from conv_opt.passes.layout.planes import resize_planes
from conv_opt.passes.layout.rules import Move
from conv_opt.rewrite.builder import erase_if_dead, retype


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
    changed: dict[FuncOp, None] = {}
    for passage, choice in graph.choices.items():
        if choice.moves and isinstance(passage, Passage) and isinstance(passage.owner, FuncOp):
            changed[passage.owner] = None
            if is_public(passage.owner):
                end, record = choice.ends[0], signature_transposes(passage.owner)
                side = record.arguments if passage.is_argument else record.results
                earlier = side.get(passage.index, axes.identity(len(end.form)))
                side[passage.index] = axes.without_new_axes(axes.then(earlier, _own_view(end)))
                note_signature_transposes(passage.owner, record)
    for function in changed:
        function.update_function_type()
        function.attributes.pop("tf._input_shapes", None)


def _own_view(end: End) -> View:
    """What becomes of the end's own value."""
    return axes.relative(end.form, end.final_form)


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._culprits = Culprits(graph)
        self._pool: editing.Pool = {}
        self._replaced: list[SSAValue] = []
        self._queries: list[tuple[End, SSAValue, Permutation]] = []
        self._handed_up: list[tuple[Operation, int, Permutation]] = []
        self._reshapes: dict[Operation, None] = {}

    def _builder(self, op: Operation) -> PoolingBuilder:
        return PoolingBuilder(self._graph.anchor(op), self._pool)

    def connect(self, tensor: Tensor) -> None:
        definition, *uses = tensor.ends
        root, form = definition.value, axes.without_new_axes(definition.final_form)
        if form != definition.form:
            root = retype(root, viewed_type(root, form))
        if not tensor.transposes and all(end.final_form == form for end in uses):
            uses = []
        self._queries += [(end, root, form) for end in tensor.queries]
        graph = self._graph
        uses.sort(key=lambda end: graph.position[graph.anchor(cast(Operation, end.owner))])
        forms: dict[Block | None, dict[View, SSAValue]] = {}
        for end in uses:
            op = cast(Operation, end.owner)
            available = forms.setdefault(graph.anchor(op).parent, {form: root})
            value = self._supply(end, available)
            if not end.takes_any_shape:
                value = self._builder(op).as_type(value, viewed_type(end.value, _own_view(end)))
            elif value is not end.value:
                self._reshapes[op] = None
            op.operands[end.index] = value
        self._replaced += [transpose.result for transpose in tensor.transposes]
        if tensor.constant and uses:
            self._replaced.append(root)

    def _supply(self, end: End, available: dict[View, SSAValue]) -> SSAValue:
        """The tensor in the end's form. `available` begins with the form of its definition."""
        tensor, form = end.tensor, end.final_form
        if form in available:
            return available[form]
        build, order = (
            self._builder(cast(Operation, end.owner)),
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
        reshaped = editing.reshape_ones(build, value, old, new)
        if reshaped is not value:
            self._reshapes[cast(Operation, reshaped.owner)] = None
        return available.setdefault(form, reshaped)

    def _transpose(
        self, end: End, root: SSAValue, given: Permutation, build: PoolingBuilder
    ) -> SSAValue:
        tensor, form = end.tensor, axes.without_new_axes(end.final_form)
        order = axes.memory_order(tensor.shape, form)
        users = [
            e for e in tensor.ends[1:] if axes.memory_order(tensor.shape, e.final_form) == order
        ]
        culprit, reason = self._culprits.explain([*users, tensor.ends[0]])
        old = end.value.owner
        is_direct = isinstance(old, tf.TransposeOp) and old.x is root
        if is_direct and is_identity(given) and form == end.form:
            value = end.value
        else:
            build.location = culprit.location if culprit else build.location
            value = build.transpose(root, axes.without_new_axes(axes.relative(given, form)))
            if shape_of(end.value) is None:
                value = retype(value, with_shape(value, None))
        remark(cast(Operation, value.owner), reason)
        return value

    def connect_queries(self) -> None:
        """After all tensors, since the result of a Shape may be one of them."""
        for query in self._queries:
            self._connect_query(*query)

    def _connect_query(self, end: End, root: SSAValue, form: Permutation) -> None:
        """Shape(x)    =>    GatherV2(Shape(x in any form), order)"""
        op = cast(Operation, end.owner)
        op.operands[end.index] = root
        if not isinstance(op, tf.ShapesOp) or form == end.form or op.next_op is None:
            return
        sizes, build = op.results[end.index], PoolingBuilder(op.next_op, self._pool)
        back, uses = axes.without_new_axes(axes.relative(form, end.form)), list(sizes.uses)
        restored = editing.permuted_rows(build, sizes, back)
        self._replaced += [restored, sizes]
        for use in uses:
            user = use.operation
            user.operands[use.index] = restored
            if use.index == 0 and (again := editing.vector_permutation(user, len(back))):
                result = user.results[0]
                direct = editing.permuted_rows(self._builder(user), restored, again)
                result.replace_all_uses_with(self._builder(user).as_type(direct, result.type))
                self._replaced.append(result)

    def edit(self, op: Operation, move: Move) -> None:
        op.attributes.pop("_output_shapes", None)
        if move.per_axis:
            own = {i: p for i, p in move.per_axis.items() if not self._hand_up(op.operands[i], p)}
            move = move._replace(per_axis=own)
        if move.properties or move.constants or move.per_axis:
            self._replaced += [op.operands[index] for index in (*move.constants, *move.per_axis)]
            editing.edit(op, move, self._builder(op))
        if isinstance(op, tf.ReshapeOp):
            self._reshapes[op] = None
        elif isinstance(op, tf.ResizeOp):
            resize_planes(op, self._builder(op))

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
                editing.permuted_rows(build, old, permutation), old.type
            )
            self._replaced.append(old)
        erase_if_dead(self._replaced)
        for op in self._reshapes:
            if op.parent is not None:
                simplify(op)
