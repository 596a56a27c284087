"""Finds the op that forces each remaining transpose, for `--report`."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.ir import Block, Operation

from conv_opt.diagnostics import op_name
from conv_opt.ir import axes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import callee_of
from conv_opt.ir.tensors import rank_of
from conv_opt.passes.layout.graph import Choice, Endpoint, Graph


class Causes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._found: dict[Choice, Endpoint | None] = {}

    def explain(self, ends: Sequence[Endpoint]) -> tuple[Operation | None, str]:
        """The op and the reason behind a transpose between these ends of one tensor."""
        if (end := self._search(ends)) is None:
            return None, "the network itself reorders these axes"
        op = end.owner.parent_op() if isinstance(end.owner, Block) else end.owner
        assert op is not None
        return op, f"forced by {self._describe(op, end)}"

    def _search(self, ends: Sequence[Endpoint]) -> Endpoint | None:
        """The nearest end that cannot move, through the ops that it keeps in the old layout."""
        queue, visited, found = list(ends), list[Choice](), None
        expanded: set[object] = set()
        for end in queue:
            choice = end.choice
            if choice is None:
                found = end if end.form != end.tensor.preferred else None
            elif choice.moves == choice.prefers_moving and not choice.only_to_save:
                continue
            elif not choice.free:
                found = end
            elif choice in self._found:
                found = self._found[choice]
            else:
                self._found[choice] = None
                visited.append(choice)
                for own in choice.ends:
                    if own.tensor not in expanded and not own.tensor.constant:
                        expanded.add(own.tensor)
                        queue += _tied_to(own)
            if found:
                break
        self._found.update(dict.fromkeys(visited, found))
        return found

    def _describe(self, op: Operation, end: Endpoint) -> str:
        function = op.parent_op() if isinstance(op, func.ReturnOp) else op
        if isinstance(function, func.FuncOp):
            return f"the signature of @{function.sym_name.data}"
        if callee := callee_of(op):
            return f"the signature of @{callee}"
        op = self._graph.anchor(op)
        if not isinstance(op, TensorOp):
            reason = "we don't know"
        elif rank_of(end.value) is None:
            reason = "has a tensor of unknown rank"
        else:
            reason = self._graph.obstacles.get(op, "depends on the order of its axes")
        return f"{op_name(op)}, which {reason}"


def _tied_to(own: Endpoint) -> list[Endpoint]:
    """The ends of its tensor that would need a transpose if only this one changed its choice."""
    shape = own.tensor.shape
    order = axes.memory_order(shape, own.final_form)
    if axes.memory_order(shape, own.form) == axes.memory_order(shape, own.moved_form):
        return []
    return [end for end in own.tensor.ends if axes.memory_order(shape, end.final_form) == order]
