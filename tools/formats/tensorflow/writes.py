"""Which nodes of a GraphDef may write a variable."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from conv_opt.tools.formats.tensorflow.nodes import data_edges
from conv_opt.tools.formats.tensorflow.screening import is_stand_in

_READERS = (
    "ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp",
    "DisableCopyOnRead",
)  # fmt: skip
_COPIES = ("Identity", "IdentityN")
_BODIES = {
    "PartitionedCall": (0, ("f",)),
    "While": (0, ("body", "cond")),
    "If": (1, ("then_branch", "else_branch")),
    "Case": (1, ("branches",)),
}
"""For an op that runs functions: how many operands it keeps from them, and where it names them."""

_Tensor = tuple[str, int]
_Users = defaultdict[_Tensor, list[tuple[Any, int]]]


class _Effect(NamedTuple):
    """What a node or a function does with a handle."""

    writes: bool
    returned: frozenset[int] = frozenset()
    """The results that may be this handle."""


class Writes:
    """Follows handles through copies, calls, branches and loops. Any unknown op may write."""

    def __init__(self, graph: Any) -> None:
        self._users = _users_in(graph.node)
        self._functions = {f.signature.name: f for f in graph.library.function}
        self._users_inside: dict[str, _Users] = {}
        self._effects: dict[tuple[str, int], _Effect] = {}

    def writers(self, placeholder: str) -> list[str]:
        return self._follow(self._users, (placeholder, 0))[0]

    def _follow(self, users: _Users, start: _Tensor) -> tuple[list[str], set[_Tensor]]:
        """The nodes that may write through the handle, and the tensors that may be it."""
        writers, handles, pending = list[str](), set[_Tensor](), [start]
        while pending:
            if (handle := pending.pop()) in handles:
                continue
            handles.add(handle)
            for node, index in users[handle]:
                effect = self._of_node(node, index)
                writers += [node.name] if effect.writes else []
                pending += ((node.name, result) for result in effect.returned)
        return writers, handles

    def _of_node(self, node: Any, index: int) -> _Effect:
        if node.op in _COPIES and not is_stand_in(node):
            return _Effect(False, frozenset([index]))
        kind = node.op.removeprefix("Stateless").removeprefix("Stateful")
        if node.op in self._functions:
            return self._of_function(node.op, index)
        if kind not in _BODIES:
            return _Effect(node.op not in _READERS)
        skipped, keys = _BODIES[kind]
        effects = [self._of_function(name, index - skipped) for name in _bodies(node, keys)]
        returned = frozenset[int]().union(*(effect.returned for effect in effects))
        writes = any(effect.writes for effect in effects)
        if kind == "While":  # In another place, the next turn might do anything with it.
            return _Effect(writes or not returned <= {index}, returned | {index})
        return _Effect(writes, returned)

    def _of_function(self, name: str, index: int) -> _Effect:
        if (name, index) not in self._effects:
            self._effects[name, index] = _Effect(True)  # For a recursive or a missing function.
            if (function := self._functions.get(name)) is not None:
                if name not in self._users_inside:
                    self._users_inside[name] = _users_in(function.node_def)
                argument = function.signature.input_arg[index].name
                writers, handles = self._follow(self._users_inside[name], (argument, 0))
                results = (_tensor(function.ret[r.name]) for r in function.signature.output_arg)
                returned = frozenset(i for i, result in enumerate(results) if result in handles)
                self._effects[name, index] = _Effect(bool(writers), returned)
        return self._effects[name, index]


def _bodies(node: Any, keys: Iterable[str]) -> Iterator[str]:
    for key in keys:
        yield from (function.name for function in node.attr[key].list.func or [node.attr[key].func])


def _users_in(nodes: Iterable[Any]) -> _Users:
    users: _Users = defaultdict(list)
    for node in nodes:
        for index, edge in enumerate(data_edges(node)):
            users[_tensor(edge)].append((node, index))
    return users


def _tensor(edge: str) -> _Tensor:
    """`x`, `x:1` or, in a function, `x:output:1`. The ops that pass handles on have one list."""
    name, *rest = edge.split(":")
    return name, int(rest[-1]) if rest and rest[-1].isdecimal() else 0
