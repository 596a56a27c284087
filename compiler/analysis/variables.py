"""Which variables a function reads and writes, through its calls, branches and loops."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.analysis.aliases import passes_handles_on
from conv_opt.analysis.calls import CallGraph, functions_run_by
from conv_opt.ir.control_flow import ControlFlowInterface, LoopInterface, terminator_of
from conv_opt.ir.effects import is_resource
from conv_opt.ir.symbols import body_of
from conv_opt.ir.variables import AccessInterface, LookupInterface, held_type
from conv_opt.ir.walking import all_ops, ops_of

Key = int | str
"""The index of a variable's argument, or the name by which it is looked up."""


@dataclass
class Usage:
    type: Attribute
    """Of its value. The handle's own, if that does not tell."""
    is_read: bool = False
    """Its initial value may matter, as it also does where a write may not happen."""
    is_written: bool = False


@dataclass
class Variables:
    usages: dict[Key, Usage] = field(default_factory=dict[Key, Usage])
    """The arguments, then the named variables as they are first looked up."""
    targets: defaultdict[SSAValue, set[Key]] = field(default_factory=lambda: defaultdict(set))
    """What each handle may refer to. An op that we don't define adds nothing."""

    @property
    def named_inputs(self) -> list[str]:
        """Those whose initial values follow the arguments."""
        return [key for key, usage in self.usages.items() if isinstance(key, str) and usage.is_read]

    @property
    def in_use(self) -> list[Key]:
        """Those that have a final value: all but the named ones that nothing touches."""
        pairs = self.usages.items()
        return [key for key, use in pairs if isinstance(key, int) or use.is_read or use.is_written]

    @property
    def written(self) -> list[Key]:
        return [key for key, usage in self.usages.items() if usage.is_written]


def has_handles(function: FuncOp) -> bool:
    values = (*function.args, *(result for op in all_ops(function) for result in op.results))
    return any(map(is_resource, {id(value.type): value.type for value in values}.values()))


def variables_by_function(graph: CallGraph) -> defaultdict[FuncOp, Variables]:
    found = defaultdict[FuncOp, Variables](Variables)
    for function in graph.callees_first:
        found[function] = _Tracer(graph, found).trace(function)
    return found


class _Tracer:
    """Draws an edge wherever a handle is handed over, and lets the variables flow along them."""

    def __init__(self, graph: CallGraph, callees: dict[FuncOp, Variables]) -> None:
        self._graph, self._callees = graph, callees
        self._found = Variables()
        self._edges = defaultdict[SSAValue | str, list[SSAValue]](list)
        self._accesses: list[tuple[SSAValue | str, bool, bool, bool]] = []
        """What is accessed, whether it is read, is written, and is sure to be reached."""

    def trace(self, function: FuncOp) -> Variables:
        usages, targets = self._found.usages, self._found.targets
        for index, argument in enumerate(function.args):
            if is_resource(argument):
                usages[index] = Usage(held_type(argument))
        for op in ops_of(function):
            self._visit(op, op.parent_op() is function)
        for key in usages:
            self._spread(key, self._edges[key] if isinstance(key, str) else [function.args[key]])
        for source, reads, writes, is_reached in self._accesses:
            keys = {source} if isinstance(source, str) else targets[source]
            for key in keys:
                usages[key].is_read |= reads or (writes and not (is_reached and len(keys) == 1))
                usages[key].is_written |= writes
        return self._found

    def _visit(self, op: Operation, is_reached: bool) -> None:
        if isinstance(op, AccessInterface):
            self._accesses += ((handle, op.READS, op.WRITES, is_reached) for handle in op.handles)
        elif isinstance(op, LookupInterface):
            if name := op.variable_name():
                self._found.usages.setdefault(name, Usage(held_type(op.results[0])))
                self._edges[name].append(op.results[0])
        elif names := functions_run_by(op):
            self._visit_caller(op, names, is_reached)
        elif isinstance(op, ControlFlowInterface):
            for flow in op.flows([region.block for region in op.regions]):
                uses = (user.operands[i] for user, i in flow.uses if i < len(user.operands))
                self._connect((source, value) for source in uses for value in flow.values)
        elif passes_handles_on(op):
            self._connect(zip(op.operands, op.results, strict=True))

    def _visit_caller(self, op: Operation, names: Sequence[str], is_reached: bool) -> None:
        arguments: Sequence[SSAValue] = op.operands
        if isinstance(op, LoopInterface):
            # Its results stand for what it carries, on any turn.
            self._connect(zip(op.operands, op.results, strict=False))
            arguments = op.results
        elif isinstance(op, ControlFlowInterface):
            arguments = op.operands[1:]
        is_reached = is_reached and not isinstance(op, ControlFlowInterface)
        for function in map(self._graph.functions.get, names):
            if function and function in self._callees and len(function.args) == len(arguments):
                self._enter(op, function, arguments, is_reached)

    def _enter(
        self, op: Operation, function: FuncOp, arguments: Sequence[SSAValue], is_reached: bool
    ) -> None:
        def outside(key: Key) -> SSAValue | str:
            return key if isinstance(key, str) else arguments[key]

        for key, usage in self._callees[function].usages.items():
            if isinstance(key, str):
                self._found.usages.setdefault(key, Usage(usage.type))
            self._accesses.append((outside(key), usage.is_read, usage.is_written, is_reached))
        for result, keys in zip(op.results, self._returned(function), strict=False):
            for key in keys:
                self._edges[outside(key)].append(result)

    def _returned(self, function: FuncOp) -> Iterator[set[Key]]:
        if (body := body_of(function)) is not None:
            targets = self._callees[function].targets
            yield from (targets.get(value, set[Key]()) for value in terminator_of(body).operands)

    def _connect(self, pairs: Iterable[tuple[SSAValue, SSAValue]]) -> None:
        for source, value in pairs:
            if is_resource(source):
                self._edges[source].append(value)

    def _spread(self, key: Key, handles: Sequence[SSAValue]) -> None:
        pending = list(handles)
        while pending:
            if key not in (keys := self._found.targets[handle := pending.pop()]):
                keys.add(key)
                pending += self._edges.get(handle, ())
