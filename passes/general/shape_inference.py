"""-tf-shape-inference"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import cast

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, OpResult, SSAValue
from xdsl.passes import ModulePass

from conv_opt.analysis.calls import CallGraph, functions_run_by
from conv_opt.diagnostics import declining, op_name
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.compatibility import tells_as_much
from conv_opt.ir.control_flow import ControlFlowInterface, Flow, blocks_of, terminator_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.shapes import Shape
from conv_opt.ir.symbols import all_modules, body_of, is_public
from conv_opt.ir.tensors import refined, shape_of, with_shape
from conv_opt.ir.walking import enclosing_function
from conv_opt.options import option, unsupported
from conv_opt.passes.general.argument_shapes import given_shapes, replace_sizes
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype, set_operand


@dataclass(frozen=True)
class ShapeInference(ModulePass):
    """Make types as static as the ops, the calls and constant shape arithmetic allow."""

    name = "tf-shape-inference"

    input_arg_shapes: str = option("", "Replaces the entry function's shapes, as in 1,?,?,3:8")
    max_iterations: int = option(10, "Any limit is met: one sweep is enough")
    enable_stablehlo_propagation: bool = unsupported(False, "tf.XlaCallModule is not entered")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in all_modules(op):
            if self.input_arg_shapes and module is op:
                entry = entry_function(module)
                set_argument_shapes(module, entry, given_shapes(entry, self.input_arg_shapes))
            else:
                _Inference(module).run()


def set_argument_shapes(module: ModuleOp, entry: func.FuncOp, given: Sequence[Shape]) -> None:
    """None keeps an argument's shape."""
    pairs = zip(entry.function_type.inputs, given, strict=True)
    types = [type if shape is None else with_shape(type, shape) for type, shape in pairs]
    inference = _Inference(module)
    replace_sizes(entry, types)
    inference.visit(entry, types)
    inference.run()


def infer_shapes(module: ModuleOp, *, keep_public_signatures: bool = True) -> None:
    """For passes that do better with static types. By default callers see no change."""
    _Inference(module, keep_public_signatures, checks_static=False).run()


_Visit = tuple[func.FuncOp, Sequence[Attribute]]
"""A function, and the types that its arguments are known to have."""

_Place = tuple[Operation | Block, int]
"""Of a result or an argument. Unlike the value, it lasts when the type changes."""


class _Inference:
    """Only types change until the end, so that a wrong guess about a loop can be taken back."""

    def __init__(
        self, module: ModuleOp, keep_public_signatures: bool = False, checks_static: bool = True
    ) -> None:
        """An op with static results has nothing to gain, but may get a remark that it is wrong."""
        self._calls = CallGraph(module)
        self._checks_static = checks_static
        self._visited: dict[func.FuncOp, None] = {}
        self._open: set[func.FuncOp] = set()
        self._earlier_types: list[tuple[_Place, Attribute]] = []
        self._following: set[Operation] = set()
        """The calls and returns that take their operands in any type."""
        self._assumed: dict[Operation, list[Shape]] = {}
        """Of each branch and loop. Starting anew would double the time with each nested loop."""
        self._fixed = {
            function
            for function in self._calls.functions.values()
            if (keep_public_signatures and is_public(function))
            or not all(map(_follows_signature, self._calls.users(function)))
        }

    def run(self) -> None:
        # Callers come first, since a private function learns its shapes from its only call.
        functions = self._calls.functions.values()
        for function in sorted(functions, key=lambda each: bool(self._calls.users(each))):
            self.visit(function)
        for place, type in dict(reversed(self._earlier_types)).items():
            self._restore_for_strict_users(_value_at(place), type)
        for function in self._visited:
            function.update_function_type()

    def visit(self, function: func.FuncOp, argument_types: Sequence[Attribute] = ()) -> None:
        """Calls may nest deeper than Python's do, so the functions that wait are on a list."""
        stack = [self._sweep_function(function, argument_types)]
        while stack:
            if needed := next(stack[-1], None):
                stack.append(self._sweep_function(*needed))
            else:
                stack.pop()

    def _sweep_function(
        self, function: func.FuncOp, types: Sequence[Attribute]
    ) -> Iterator[_Visit]:
        """Pauses at each call, for its function to be visited."""
        if function in self._open:
            self._fixed.add(function)
        if function in self._visited or (body := body_of(function)) is None:
            return
        self._visited[function] = None
        self._open.add(function)
        with declining(function):
            self._refine(body.args, types)
        yield from self._sweep(body)
        self._open.remove(function)
        if function not in self._fixed:
            self._follow(terminator_of(body))

    def _sweep(self, block: Block) -> Iterator[_Visit]:
        for op in list(block.ops):
            if isinstance(op, ControlFlowInterface):
                yield from self._sweep_bodies(op)
            elif callee := self._calls.callee(op):
                if owns := self._owns(op, callee):
                    self._follow(op)
                yield callee, op.operand_types if owns else ()
                with declining(op):
                    self._refine(op.results, self._result_types(callee))
            elif isinstance(op, TensorOp) and self._is_worth_inferring(op):
                with declining(op):
                    self._refine(op.results, op.infer())

    def _is_worth_inferring(self, op: TensorOp) -> bool:
        if not self._checks_static and all(map(shapes.is_static, map(shape_of, op.results))):
            return False
        return _takes_any_shape(op) and op.parent is not None

    def _owns(self, user: Operation, function: func.FuncOp) -> bool:
        """Only a private function with no other user may count on the types that it is given."""
        alone = self._calls.users(function) == [user] and not is_public(function)
        free = function not in self._fixed and function not in self._visited
        return alone and free and body_of(function) is not None

    def _result_types(self, function: func.FuncOp) -> Sequence[Attribute]:
        if (body := body_of(function)) is None or body.last_op not in self._following:
            return function.function_type.outputs.data
        return terminator_of(body).operand_types

    def _sweep_bodies(self, op: ControlFlowInterface) -> Iterator[_Visit]:
        """Assumes that each value keeps the shape that it enters with, until that proves wrong."""
        if (blocks := blocks_of(op, self._calls.functions)) is None:
            return
        if not _takes_any_shape(op):
            for region in op.regions:
                yield from self._sweep(region.block)
            return
        assumed = [_common_shape(flow, among=op) for flow in op.flows(blocks)]
        assumed = list(map(shapes.join, assumed, self._assumed.get(op, assumed)))
        while True:
            mark = len(self._earlier_types), len(self._visited)
            yield from self._sweep_assuming(op, blocks, assumed)
            found = [_common_shape(flow) for flow in op.flows(blocks)]
            widened = list(map(shapes.join, assumed, found))
            if widened == assumed:
                break
            self._take_back(*mark)
            assumed = self._assumed[op] = widened
        for flow, shape in zip(op.flows(blocks), found, strict=True):
            results = [value for value in flow.values if value.owner is op]
            with declining(op):
                self._refine(results, [with_shape(value, shape) for value in results])

    def _sweep_assuming(
        self, op: ControlFlowInterface, blocks: Sequence[Block], assumed: Sequence[Shape]
    ) -> Iterator[_Visit]:
        flows = zip(op.flows(blocks), assumed, strict=True)
        given = {value: with_shape(value, shape) for flow, shape in flows for value in flow.values}
        for block in blocks:
            types = [given.get(argument, argument.type) for argument in block.args]
            if isinstance(function := block.parent_op(), func.FuncOp):
                yield function, types if self._owns(op, function) else ()
                continue
            with declining(op):
                self._refine(block.args, types)
            yield from self._sweep(block)

    def _take_back(self, type_count: int, function_count: int) -> None:
        while len(self._earlier_types) > type_count:
            place, type = self._earlier_types.pop()
            retype(_value_at(place), type)
        while len(self._visited) > function_count:
            self._visited.popitem()

    def _refine(self, values: Sequence[SSAValue], types: Sequence[Attribute]) -> None:
        for value, type in zip(values, types, strict=False):
            if (new := refined(value.type, type)) is not value.type:
                place = value.owner, cast(OpResult | BlockArgument, value).index
                self._earlier_types.append((place, value.type))
                retype(value, new)

    def _follow(self, op: Operation) -> None:
        self._following.add(op)
        drop_casts(op)

    def _restore_for_strict_users(self, value: SSAValue, type: Attribute) -> None:
        """Users that need the exact old type get it through a Cast."""
        for use in list(value.uses):
            if not (_takes_any_shape(user := use.operation) or user in self._following):
                user.operands[use.index] = Builder(user, dialect="tf").as_type(value, type)


def _value_at(place: _Place) -> SSAValue:
    owner, index = place
    return owner.args[index] if isinstance(owner, Block) else owner.results[index]


def _common_shape(flow: Flow, among: Operation | None = None) -> Shape:
    """What all the operands that hand the value over agree on, or just those of one op."""
    given = [shape_of(op.operands[index]) for op, index in flow.uses if among in (None, op)]
    return reduce(shapes.join, given) if given else None


def _follows_signature(user: Operation) -> bool:
    """Whether this user of a function can follow a change of its types."""
    function = enclosing_function(user)
    return bool(functions_run_by(user) and function and body_of(function))


def _takes_any_shape(op: Operation) -> bool:
    return op_name(op).startswith(("tf.", "tfl."))


def drop_casts(op: Operation) -> None:
    """Takes the op's operands from before any Cast that only forgets sizes."""
    for index, value in enumerate(list(op.operands)):
        if isinstance(owner := value.owner, tf.CastOp) and tells_as_much(owner.x, value):
            set_operand(op, index, owner.x)
