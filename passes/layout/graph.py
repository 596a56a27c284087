"""A module seen as tensors, and the choices that decide in which order their axes are needed.

Transposes are not part of this graph. Whoever reads a transpose's result is a user of its
operand, in another form. A form is a view of the tensor as it was in the input.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from conv_opt.analysis.calls import CallGraph, functions_run_by
from conv_opt.ir import axes
from conv_opt.ir.axes import View
from conv_opt.ir.constants import constant_of
from conv_opt.ir.control_flow import ControlFlowInterface, Flow, LoopInterface
from conv_opt.ir.dense import Elements
from conv_opt.ir.interfaces import CopyInterface, ReshapeInterface
from conv_opt.ir.layout import Permutation, permute
from conv_opt.ir.op import TensorOp
from conv_opt.ir.permuting import (
    LayoutSensitiveInterface,
    Move,
    PermuteInterface,
    SizeQueryInterface,
    TransposeInterface,
    permutation_of,
)
from conv_opt.ir.shapes import Sizes
from conv_opt.ir.symbols import body_of, callee_of, functions_of, is_public
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.layout.editing import can_permute
from conv_opt.rewrite.factory import DEFAULT_DIALECT

LOOP_TURNS = 16
"""How often the body of a loop is taken to run."""
_MAX_NESTING = 32


@dataclass(eq=False, slots=True)
class Choice:
    """An op, or a value on its way through a call, that can stay as it is or move."""

    ends: "list[Endpoint]"
    prefers_moving: bool
    """Whether it is moving that leads to the layout that was asked for."""
    op: Operation | None = None
    move: Move | None = None
    free: bool = True
    moves: bool = False
    """Given if the choice is not free, and otherwise the result of the cut."""
    only_to_save: bool = False
    """It is near no layout-sensitive op, so it only moves if that saves something."""


@dataclass(eq=False, slots=True)
class Endpoint:
    """Where a tensor is defined or used."""

    tensor: "Tensor"
    owner: Operation | Block
    index: int
    is_use: bool
    value: SSAValue
    form: Permutation
    """The form of `value`."""
    choice: Choice | None = None
    moved_form: View = ()

    @property
    def final_form(self) -> View:
        return self.moved_form if self.choice and self.choice.moves else self.form

    @property
    def takes_any_shape(self) -> bool:
        """A Reshape only minds the order of its operand's elements."""
        is_reshape = isinstance(self.owner, ReshapeInterface) and self.owner.TAKES_ANY_SHAPE
        return self.is_use and self.index == 0 and is_reshape


@dataclass(eq=False, slots=True)
class Tensor:
    shape: Sizes
    constant: Elements | None
    ends: list[Endpoint] = field(default_factory=list[Endpoint])
    """The definition, then the uses."""
    queries: list[Endpoint] = field(default_factory=list[Endpoint])
    """Uses such as Shape, which any form will do for."""
    transposes: list[Operation] = field(default_factory=list[Operation])
    preferred: View | None = None
    """Its form in the layout that was asked for, if that is known."""


@dataclass(frozen=True)
class Boundary:
    """A value on its way across a call, a branch, a loop or an IdentityN."""

    owner: Operation
    index: int
    """Of a function's argument or result, or else of the op's flow."""
    is_argument: bool = False


class _Flows(NamedTuple):
    """Those of one branch or loop."""

    flows: list[Flow]
    indices: dict[tuple[Operation, int] | SSAValue, int]
    """Of the flow that a use or a value belongs to."""


class Graph:
    """Tensors are looked at on demand, so that ops far from any image cost nothing."""

    def __init__(self, module: ModuleOp) -> None:
        self.functions = functions_of(module)
        ops = (op for function in self.functions.values() for op in ops_of(function))
        self.position = {op: index for index, op in enumerate(ops)}
        """Of the ops that passes reach. Any others are in an unknown op's region."""
        guides = (
            op
            for op in self.position
            if isinstance(op, LayoutSensitiveInterface | TransposeInterface)
        )
        self.dialect = next((op.dialect_name() for op in guides), DEFAULT_DIALECT)
        self.tensors: list[Tensor] = []
        self.choices: dict[Hashable, Choice] = {}
        self.obstacles: dict[Operation, str] = {}
        """Why an op cannot move, for `--report`."""
        self.optional: dict[LayoutSensitiveInterface, str] = {}
        """Layout-sensitive ops that are left to the cut, with the reason."""
        self._uses: dict[tuple[Operation, int], Endpoint] = {}
        self._definitions: dict[int, Endpoint] = {}
        """By `id`, since xDSL hashes values in Python. Each end keeps its value alive."""
        self._permutations: dict[Operation, Permutation | None] = {}
        self._runs: dict[Operation, int] = {}
        self._flows: dict[Operation, _Flows] = {}
        self.calls = self._calls(module)
        """For each function whose signature may change."""

    def _calls(self, module: ModuleOp) -> dict[Operation, list[Operation]]:
        graph, calls = CallGraph(module), dict[Operation, list[Operation]]()
        alone = len(self.functions) == 1 and not any(map(functions_run_by, self.position))
        for function in self.functions.values():
            found = [] if alone else graph.only_calls(function)
            reached = found is not None and all(call in self.position for call in found)
            if reached and body_of(function) and (found or is_public(function)):
                calls[function] = found or []
        return calls

    def anchor(self, op: Operation) -> Operation:
        """The op, or else the op that we don't define in whose region it stands."""
        while op not in self.position and (parent := op.parent_op()):
            op = parent
        return op

    def permutation(self, op: Operation | Block) -> Permutation | None:
        """Of a transpose that the graph looks through."""
        if not isinstance(op, TransposeInterface) or op not in self.position:
            return None
        if op not in self._permutations:
            found = permutation_of(op)
            fits = found and all(
                can_permute(value) and len(_sizes(value)) == len(found)
                for value in (op.operands[0], op.results[0])
            )
            self._permutations[op] = found if fits else None
        return self._permutations[op]

    def use(self, op: Operation, index: int) -> Endpoint:
        if end := self._uses.get((op, index)):
            return end
        value = op.operands[index]
        while self.permutation(value.owner):
            value = cast(Operation, value.owner).operands[0]
        self.definition(value)
        return self._uses[op, index]

    def definition(self, value: SSAValue) -> Endpoint:
        if (end := self._definitions.get(id(value))) is None:
            end = self._definitions[id(value)] = self._add_tensor(value).ends[0]
        return end

    def _add_tensor(self, root: SSAValue) -> Tensor:
        tensor = Tensor(_sizes(root), None if shape_of(root) is None else constant_of(root))
        self.tensors.append(tensor)
        pending = [(root, axes.identity(len(tensor.shape)))]
        index = cast("OpResult | BlockArgument", root).index
        tensor.ends.append(Endpoint(tensor, root.owner, index, False, *pending[0]))
        for value, form in pending:
            for use in value.uses:
                op, index = use.operation, use.index
                end = self._uses[op, index] = Endpoint(tensor, op, index, True, value, form)
                if index == 0 and (permutation := self.permutation(op)):
                    tensor.transposes.append(op)
                    pending.append((op.results[0], permute(form, permutation)))
                elif _is_query(op, self):
                    tensor.queries.append(end)
                else:
                    tensor.ends.append(end)
        return tensor

    def chooser(self, end: Endpoint) -> Operation | Boundary | None:
        """What decides on the form at this end. None if nothing can change it."""
        owner = end.owner
        if isinstance(owner, Block) or owner.next_op is None:
            return self._boundary_of_body(owner.parent_op(), end)
        if owner not in self.position:
            return None
        if isinstance(owner, ControlFlowInterface):
            return self._boundary_of_flow(owner, end)
        if isinstance(owner, CopyInterface) and not isinstance(owner, PermuteInterface):
            return Boundary(owner, end.index) if len(owner.operands) == len(owner.results) else None
        if (name := callee_of(owner)) is not None:
            function = self.functions.get(name)
            return (
                Boundary(function, end.index, end.is_use)
                if function and function in self.calls
                else None
            )
        return owner

    def _boundary_of_body(self, parent: Operation | None, end: Endpoint) -> Boundary | None:
        """For an argument of a block, or an operand of its terminator."""
        if isinstance(parent, ControlFlowInterface) and parent in self.position:
            return self._boundary_of_flow(parent, end)
        return (
            Boundary(parent, end.index, not end.is_use) if parent and parent in self.calls else None
        )

    def _boundary_of_flow(self, op: ControlFlowInterface, end: Endpoint) -> Boundary | None:
        if op not in self._flows:
            flows = op.flows([region.block for region in op.regions]) if op.regions else []
            indices = {
                place: i for i, flow in enumerate(flows) for place in (*flow.uses, *flow.values)
            }
            self._flows[op] = _Flows(flows, indices)
        index = self._flows[op].indices.get(
            (cast(Operation, end.owner), end.index) if end.is_use else end.value
        )
        return None if index is None else Boundary(op, index)

    def ends_of(self, boundary: Boundary) -> Sequence[Endpoint]:
        owner, index = boundary.owner, boundary.index
        if owner in self._flows:
            flow = self._flows[owner].flows[index]
            return [*(self.use(*use) for use in flow.uses), *map(self.definition, flow.values)]
        if not isinstance(owner, func.FuncOp):
            return [self.use(owner, index), self.definition(owner.results[index])]
        body, calls = owner.body.block, self.calls[owner]
        if boundary.is_argument:
            return [self.definition(body.args[index]), *(self.use(call, index) for call in calls)]
        assert body.last_op is not None
        return [self.use(body.last_op, index), *(self.definition(c.results[index]) for c in calls)]

    def runs(self, tensor: Tensor) -> int:
        """How often the tensor is computed, going by the loops and the calls around it."""
        return self._runs_within(tensor.ends[0].owner.parent_op(), _MAX_NESTING)

    def _runs_within(self, op: Operation | None, depth: int) -> int:
        if op is None or depth == 0:
            return 1
        if op not in self._runs:
            if isinstance(op, func.FuncOp):
                callers = (call.parent_op() for call in self.calls.get(op, ()))
                runs = sum(self._runs_within(caller, depth - 1) for caller in callers)
            else:
                turns = LOOP_TURNS if isinstance(op, LoopInterface) else 1
                runs = turns * self._runs_within(op.parent_op(), depth - 1)
            self._runs[op] = max(runs, 1)
        return self._runs[op]

    def dialect_at(self, op: Operation) -> str:
        """Of what is inserted for this op: its own if it is ours, or else that of the network."""
        return op.dialect_name() if isinstance(op, TensorOp) else self.dialect


def _sizes(value: SSAValue) -> Sizes:
    """A tensor of unknown rank only ever changes its form for an op that requires rank 4."""
    shape = shape_of(value)
    return (None,) * 4 if shape is None else shape


def _is_query(op: Operation, graph: Graph) -> bool:
    if not isinstance(op, SizeQueryInterface) or op not in graph.position:
        return False
    return len(op.operands) == len(op.results)
