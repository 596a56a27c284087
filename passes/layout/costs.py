"""Makes all free choices at once, as a minimum cut.

The sink's side is the layout that was asked for. A tensor costs one transpose for each order of
its elements that some user needs and its definition does not give.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from math import prod

from conv_opt.ir import axes
from conv_opt.ir.axes import View
from conv_opt.passes.layout.graph import Choice, Endpoint, Graph, Tensor
from conv_opt.passes.layout.mincut import SINK, SOURCE, FlowNetwork

DYNAMIC_SIZE = 64
"""What a dynamic size counts as."""

# Each kind of cost only breaks ties in the next.
_NEEDLESS_MOVE, _RESHAPE, _TRANSPOSE, _ELEMENT = (1 << 24 * level for level in range(4))


def choose(graph: Graph) -> None:
    """Sets `moves` on every free choice. Among equally cheap cuts, the new layout gets the most."""
    cut = _Cut([choice for choice in graph.choices.values() if choice.free])
    for tensor in graph.tensors:
        if not tensor.constant and any(end.choice in cut.vertices for end in tensor.ends):
            cut.add_tensor(tensor, graph.runs(tensor))
    cut.decide()


class _Cut:
    def __init__(self, choices: Sequence[Choice]) -> None:
        self.network = FlowNetwork()
        self.vertices: dict[Choice | None, int] = {}
        for choice in choices:
            vertex = self.vertices[choice] = self.network.add_vertex()
            if choice.only_to_save:
                self._charge(vertex, choice.prefers_moving, _NEEDLESS_MOVE)

    def decide(self) -> None:
        left_behind = self.network.source_side()
        for choice, vertex in self.vertices.items():
            assert choice is not None
            choice.moves = choice.prefers_moving != (vertex in left_behind)

    def add_tensor(self, tensor: Tensor, runs: int) -> None:
        order = partial(axes.memory_order, tensor.shape)
        forms = {end.form for end in tensor.ends}
        forms.update(axes.without_new_axes(end.moved_form) for end in tensor.ends if end.choice)
        orders = set(map(order, forms))
        if len(orders) > 1:
            elements = prod(DYNAMIC_SIZE if size is None else size for size in tensor.shape)
            self._add_forms(tensor.ends, order, runs * elements * _ELEMENT + _TRANSPOSE)
        if len(orders) < len(forms):
            ends = [end for end in tensor.ends if not end.takes_any_shape]
            self._add_forms(ends, axes.without_new_axes, _RESHAPE)

    def _add_forms(
        self, ends: Sequence[Endpoint], kind: Callable[[View], Hashable], cost: int
    ) -> None:
        """Charges `cost` for each kind of form that is needed and not given."""
        (definition, given), *uses = [self._kinds(end, kind) for end in ends]
        always = {needed[0] for _, needed in uses if needed[0] == needed[1]}
        for preferred in (False, True):
            given_otherwise = given[0] if preferred else given[1]
            if given[preferred] in always and given[0] != given[1]:
                self._charge(definition, not preferred, cost)
            groups: dict[Hashable, list[int]] = {}
            for vertex, needed in uses:
                if needed[preferred] not in always:
                    groups.setdefault(needed[preferred], []).append(vertex)
            for form, users in groups.items():
                if given[preferred] == form:
                    if given[0] != given[1]:
                        self._charge_any(users, preferred, definition, cost)
                # Where the network's own transposes make neighbours disagree on the sides, no cut
                # has the exact cost. These bounds are exact for as long as nothing moves.
                elif form == given_otherwise and form == kind(ends[0].form):
                    self._charge(definition, preferred, cost)
                else:
                    self._charge_any(users, preferred, SOURCE if preferred else SINK, cost)

    def _kinds(
        self, end: Endpoint, kind: Callable[[View], Hashable]
    ) -> tuple[int, tuple[Hashable, Hashable]]:
        """The end's vertex, and its form on the source's side and on the sink's."""
        if (choice := end.choice) is None or not choice.free:
            return SINK, (kind(end.final_form), kind(end.final_form))
        kept, moved = kind(end.form), kind(end.moved_form)
        return self.vertices[choice], (kept, moved) if choice.prefers_moving else (moved, kept)

    def _charge(self, vertex: int, preferred: bool, cost: int) -> None:
        self._charge_any([vertex], preferred, SOURCE if preferred else SINK, cost)

    def _charge_any(self, vertices: list[int], preferred: bool, unless: int, cost: int) -> None:
        """Charges once if any of `vertices` is on that side, unless vertex `unless` is too."""
        if len(vertices) == 1:
            edges = [(unless, vertices[0])]
        else:
            hub = self.network.add_vertex()
            edges = [(unless, hub), *((hub, vertex) for vertex in vertices)]
        for tail, head in edges:
            if preferred:
                self.network.add_edge(tail, head, cost)
            else:
                self.network.add_edge(head, tail, cost)
