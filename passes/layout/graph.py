"""A module seen as tensors, and the choices that decide in which order their axes are needed.

Transposes are not part of this graph. Whoever reads a transpose's result is a user of its
operand, in another form. A form is a view of the tensor as it was in the input.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import cast

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.layout import Permutation, permute
from conv_opt.ir.shapes import Sizes
from conv_opt.ir.symbols import body_of, callee_of, functions_of, is_public, users_by_symbol
from conv_opt.ir.tensors import shape_of
from conv_opt.passes.layout import axes
from conv_opt.passes.layout.axes import View
from conv_opt.passes.layout.editing import can_permute, permutation_of
from conv_opt.passes.layout.rules import Move
from conv_opt.rewrite.builder import ops_of


@dataclass(eq=False, slots=True)
class Choice:
    """An op, or a value on its way through a call, that can stay as it is or move."""

    ends: "list[End]"
    prefers_moving: bool
    """Whether it is moving that leads to the layout that was asked for."""
    op: Operation | None = None
    move: Move | None = None
    free: bool = True
    moves: bool = False
    """Given if the choice is not free, and otherwise the result of the cut."""
    reluctant: bool = False
    """It is near no layout-sensitive op, so it only moves if that saves something."""


@dataclass(eq=False, slots=True)
class End:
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
        return self.is_use and self.index == 0 and type(self.owner) is tf.ReshapeOp


@dataclass(eq=False, slots=True)
class Tensor:
    shape: Sizes
    constant: Elements | None
    ends: list[End] = field(default_factory=list[End])
    """The definition, then the uses."""
    queries: list[End] = field(default_factory=list[End])
    """Uses such as Shape, which any form will do for."""
    transposes: list[tf.TransposeOp] = field(default_factory=list[tf.TransposeOp])
    preferred: View | None = None
    """Its form in the layout that was asked for, if that is known."""


@dataclass(frozen=True)
class Passage:
    """Values that are one and the same on both sides of a call or an IdentityN."""

    owner: Operation
    index: int
    is_argument: bool = False


class Graph:
    """Tensors are looked at on demand, so that ops far from any image cost nothing."""

    def __init__(self, module: ModuleOp) -> None:
        self.functions = functions_of(module)
        ops = (op for function in self.functions.values() for op in ops_of(function))
        self.position = {op: index for index, op in enumerate(ops)}
        """Of the ops directly inside functions. Any others are in an unknown op's region."""
        self.tensors: list[Tensor] = []
        self.choices: dict[Hashable, Choice] = {}
        self.obstacles: dict[Operation, str] = {}
        """Why an op cannot move, for `--report`."""
        self.dense_biases: list[Operation] = []
        """Layout-sensitive ops that are left to the cut."""
        self._uses: dict[tuple[Operation, int], End] = {}
        self._definitions: dict[SSAValue, End] = {}
        self._permutations: dict[Operation, Permutation | None] = {}
        self.calls = self._calls(module)
        """For each function whose signature may change."""

    def _calls(self, module: ModuleOp) -> dict[Operation, list[Operation]]:
        alone = len(self.functions) == 1 and not any(map(callee_of, self.position))
        users = {} if alone else users_by_symbol(module)
        calls: dict[Operation, list[Operation]] = {}
        for name, function in self.functions.items():
            signature, found = function.function_type, users.get(name, [])
            arity = (name, len(signature.inputs), len(signature.outputs))
            plain = all(
                op in self.position and (callee_of(op), len(op.operands), len(op.results)) == arity
                for op in found
            )
            if plain and body_of(function) and (found or is_public(function)):
                calls[function] = found
        return calls

    def anchor(self, op: Operation) -> Operation:
        """The op directly inside a function that is `op`, or has it in a region."""
        while op not in self.position and (parent := op.parent_op()):
            op = parent
        return op

    def permutation(self, op: Operation | Block) -> Permutation | None:
        """Of a transpose that the graph looks through."""
        if type(op) is not tf.TransposeOp or op not in self.position:
            return None
        if op not in self._permutations:
            found = permutation_of(op)
            fits = found and all(
                can_permute(value) and len(_sizes(value)) == len(found)
                for value in (op.x, op.result)
            )
            self._permutations[op] = found if fits else None
        return self._permutations[op]

    def use(self, op: Operation, index: int) -> End:
        if (op, index) not in self._uses:
            value = op.operands[index]
            while self.permutation(value.owner):
                value = cast(Operation, value.owner).operands[0]
            self.definition(value)
        return self._uses[op, index]

    def definition(self, value: SSAValue) -> End:
        if (end := self._definitions.get(value)) is None:
            end = self._definitions[value] = self._add_tensor(value).ends[0]
        return end

    def _add_tensor(self, root: SSAValue) -> Tensor:
        tensor = Tensor(_sizes(root), None if shape_of(root) is None else constant_of(root))
        self.tensors.append(tensor)
        pending = [(root, axes.identity(len(tensor.shape)))]
        index = cast(OpResult | BlockArgument, root).index
        tensor.ends.append(End(tensor, root.owner, index, False, *pending[0]))
        for value, form in pending:
            for use in value.uses:
                op, index = use.operation, use.index
                end = self._uses[op, index] = End(tensor, op, index, True, value, form)
                if index == 0 and (permutation := self.permutation(op)):
                    tensor.transposes.append(cast(tf.TransposeOp, op))
                    pending.append((op.results[0], permute(form, permutation)))
                elif _is_query(op, self):
                    tensor.queries.append(end)
                else:
                    tensor.ends.append(end)
        return tensor

    def chooser(self, end: End) -> Operation | Passage | None:
        """What decides on the form at this end. None if nothing can change it."""
        owner = end.owner
        if isinstance(owner, Block):
            return self._passage(owner.parent_op(), end.index, is_argument=True)
        if owner not in self.position:
            return None
        if type(owner) is func.ReturnOp:
            return self._passage(owner.parent_op(), end.index, is_argument=False)
        if type(owner) is tf.IdentityNOp:
            return Passage(owner, end.index) if len(owner.inputs) == len(owner.results) else None
        if (name := callee_of(owner)) is not None:
            return self._passage(self.functions.get(name), end.index, is_argument=end.is_use)
        return owner

    def _passage(self, function: Operation | None, index: int, is_argument: bool) -> Passage | None:
        return (
            Passage(function, index, is_argument) if function and function in self.calls else None
        )

    def ends_of(self, passage: Passage) -> Sequence[End]:
        owner, index = passage.owner, passage.index
        if not isinstance(owner, func.FuncOp):
            return [self.use(owner, index), self.definition(owner.results[index])]
        body, calls = owner.body.block, self.calls[owner]
        if passage.is_argument:
            return [self.definition(body.args[index]), *(self.use(call, index) for call in calls)]
        assert body.last_op is not None
        return [self.use(body.last_op, index), *(self.definition(c.results[index]) for c in calls)]

    def runs(self, tensor: Tensor) -> int:
        """How often the tensor is computed, going by its function's calls."""
        if len(self.functions) == 1:
            return 1
        function = tensor.ends[0].owner.parent_op()
        return max(len(self.calls.get(function, ())), 1) if function else 1


def _sizes(value: SSAValue) -> Sizes:
    """A tensor of unknown rank only ever changes its form for an op that requires rank 4."""
    shape = shape_of(value)
    return (None,) * 4 if shape is None else shape


def _is_query(op: Operation, graph: Graph) -> bool:
    if not isinstance(op, tf.ShapeQueryOp) or op not in graph.position:
        return False
    return len(op.operands) == len(op.results)
