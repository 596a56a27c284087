"""-tf-shape-inference"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from conv_opt.diagnostics import declining, op_name
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import (
    all_modules,
    body_of,
    callee_of,
    functions_of,
    is_public,
    users_by_symbol,
)
from conv_opt.ir.tensors import element_of, refined, shape_of
from conv_opt.numerics.interpreter import entry_function
from conv_opt.options import option, unsupported
from conv_opt.passes.general.argument_shapes import given_types, replace_sizes
from conv_opt.rewrite.builder import erase_if_dead, ops_of, retype


@dataclass(frozen=True)
class ShapeInference(ModulePass):
    """Make types as static as the ops, the calls and constant shape arithmetic allow."""

    name = "tf-shape-inference"

    input_arg_shapes: str = option("", "Replaces the entry function's shapes, as in 1,?,?,3:8")
    max_iterations: int = option(10, "Any limit is met: one sweep is enough")
    enable_stablehlo_propagation: bool = unsupported(False, "tf.XlaCallModule is not entered")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in all_modules(op):
            inference = _Inference(module)
            if self.input_arg_shapes and module is op:
                entry = entry_function(module)
                types = given_types(entry, self.input_arg_shapes)
                replace_sizes(entry, types)
                inference.visit(entry, types)
            inference.run()


def infer_shapes(module: ModuleOp, *, keep_public_signatures: bool = True) -> None:
    """For passes that do better with static types. By default callers see no change."""
    _Inference(module, keep_public_signatures).run()


_Visit = tuple[func.FuncOp, Sequence[Attribute]]
"""A function, and the types that its arguments are known to have."""


class _Inference:
    def __init__(self, module: ModuleOp, keep_public_signatures: bool = False) -> None:
        self._functions = functions_of(module)
        self._users = users_by_symbol(module) if len(self._functions) > 1 else None
        self._visited: set[func.FuncOp] = set()
        self._open: set[func.FuncOp] = set()
        self._fixed = {
            function
            for name, function in self._functions.items()
            if (keep_public_signatures and is_public(function))
            or not all(map(self._is_plain_call, self._callers(name)))
        }

    def _callers(self, name: str) -> list[Operation]:
        return self._users.get(name, []) if self._users else []

    def _is_plain_call(self, op: Operation) -> bool:
        """Only these follow a change of signature. `tf.While`, for one, would not."""
        parent = op.parent_op()
        return (
            callee_of(op) is not None and isinstance(parent, func.FuncOp) and bool(body_of(parent))
        )

    def run(self) -> None:
        # Callers come first, since a private function learns its shapes from its only call.
        for name in sorted(self._functions, key=lambda name: bool(self._callers(name))):
            self.visit(self._functions[name])

    def visit(self, function: func.FuncOp, argument_types: Sequence[Attribute] = ()) -> None:
        """Calls may nest deeper than Python's do, so the functions that wait are on a list."""
        stack = [self._sweep(function, argument_types)]
        while stack:
            if needed := next(stack[-1], None):
                stack.append(self._sweep(*needed))
            else:
                stack.pop()

    def _sweep(
        self, function: func.FuncOp, argument_types: Sequence[Attribute]
    ) -> Iterator[_Visit]:
        """Pauses at each call, for its function to be visited."""
        if function in self._open:
            self._fixed.add(function)
        if function in self._visited or (body := body_of(function)) is None:
            return
        self._visited.add(function)
        self._open.add(function)
        for argument, type in zip(body.args, argument_types, strict=False):
            with declining(function):
                _refine(argument, type)
        for op in ops_of(function):
            if callee := self._functions.get(callee_of(op) or ""):
                yield callee, self._types_passed(op, callee)
            with declining(op):
                _refine_results(op, callee)
        self._open.remove(function)
        if function not in self._fixed and body.last_op is not None:
            _drop_casts(body.last_op)
        function.update_function_type()

    def _types_passed(self, call: Operation, callee: func.FuncOp) -> Sequence[Attribute]:
        """Only a private function with no other call may count on them."""
        alone = self._callers(callee.sym_name.data) == [call] and not is_public(callee)
        if not (alone and body_of(callee)) or callee in self._fixed or callee in self._visited:
            return ()
        _drop_casts(call)
        return call.operand_types


def _refine_results(op: Operation, callee: func.FuncOp | None) -> None:
    if callee:
        types = callee.function_type.outputs.data
    elif isinstance(op, TensorOp) and _takes_any_shape(op) and op.parent is not None:
        types = op.infer()
    else:
        return
    for result, type in zip(op.results, types, strict=False):
        _refine(result, type)


def _takes_any_shape(op: Operation) -> bool:
    return op_name(op).startswith(("tf.", "tfl."))


def _refine(value: SSAValue, inferred: Attribute) -> None:
    """Users that need the exact old type get it through a Cast."""
    old = value.type
    if (new := refined(old, inferred)) is old:
        return
    value = retype(value, new)
    for use in [use for use in value.uses if not _takes_any_shape(use.operation)]:
        use.operation.operands[use.index] = tf.TFBuilder(use.operation).as_type(value, old)


def _drop_casts(op: Operation) -> None:
    """Takes the op's operands from before any Cast that only forgets sizes."""
    for index, value in enumerate(list(op.operands)):
        cast = value.owner
        if not isinstance(cast, tf.CastOp) or element_of(cast.x) != element_of(value):
            continue
        before, after = shape_of(cast.x), shape_of(value)
        if shapes.compatible(before, after) and shapes.merge(before, after) == before:
            op.operands[index] = cast.x
            erase_if_dead([value])
