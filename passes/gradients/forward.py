"""The forward half of a gradient function: a flat copy of the function that it differentiates."""

from collections.abc import Sequence
from contextlib import suppress

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.analysis.calls import MAX_EXPANDED_OPS, CallGraph
from conv_opt.diagnostics import CompileError, Diagnostic, op_error
from conv_opt.dialects import tf
from conv_opt.dialects.composite.op import CompositeOp
from conv_opt.ir import shapes
from conv_opt.ir.locations import position_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.symbols import body_of
from conv_opt.ir.tensors import refined, shape_of
from conv_opt.numerics.interpreter import MAX_CALL_DEPTH
from conv_opt.passes.general.composites import expand
from conv_opt.passes.general.inline import fits_signature
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, retype

_COPIES = (tf.IdentityOp, tf.IdentityNOp, tf.SnapshotOp)


class Flattener:
    """Copies functions with their calls and composite ops expanded, and identities left out.

    Each call gets its own copy, so its types and what needs a gradient are those of that call.
    A call that cannot be expanded stays, and is an error only if a gradient reaches it.
    """

    def __init__(self, graph: CallGraph) -> None:
        self._graph = graph

    def copy(self, function: FuncOp, block: Block, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        """Appends to `block`, and returns what the function returns."""
        if (body := body_of(function)) is None:
            raise op_error(function, "cannot be differentiated: it has no body, or has branches")
        if self._graph.depths[function] >= MAX_CALL_DEPTH:
            raise op_error(function, f"has calls that nest over {MAX_CALL_DEPTH} deep")
        if self._graph.ops_behind_calls[function] > MAX_EXPANDED_OPS:
            raise op_error(
                function, f"would have over {MAX_EXPANDED_OPS} ops with its calls expanded"
            )
        return self._copy(body, Builder(block), arguments)

    def _expandable_body(self, call: Operation) -> Block | None:
        if (callee := self._graph.callee(call)) is None or callee in self._graph.recursive:
            return None
        return body_of(callee) if fits_signature(call, callee) else None

    def _copy(self, body: Block, build: Builder, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        values: dict[SSAValue, SSAValue] = {}
        for argument, value in zip(body.args, arguments, strict=True):
            values[argument] = at_least(build, value, argument.type)
        *ops, terminator = body.ops
        for op in ops:
            build.location = op.location
            results = self._copy_op(op, build, values)
            for old, new in zip(op.results, results, strict=True):
                values[old] = at_least(build, new, old.type)
        return [values[value] for value in terminator.operands]

    def _copy_op(
        self, op: Operation, build: Builder, values: dict[SSAValue, SSAValue]
    ) -> Sequence[SSAValue]:
        operands = [values[value] for value in op.operands]
        if isinstance(op, _COPIES) and len(operands) == len(op.results):
            return operands
        if body := self._expandable_body(op):
            return self._copy(body, build, operands)
        copy = op.clone(values)
        if not isinstance(copy, TensorOp):
            # Such an op may need the exact types that it was written with.
            copy.operands = list(map(build.as_type, operands, op.operand_types))
            return build.insert(copy).results
        build.insert(copy)
        if not isinstance(copy, CompositeOp):
            return _sharpened(copy)
        results = expand(copy, Builder(copy))
        erase(copy)
        return results


def _sharpened(op: TensorOp) -> Sequence[SSAValue]:
    """Rules need ranks, and do better with sizes."""
    if not all(shapes.is_static(shape_of(result)) for result in op.results):
        with suppress(ShapeError):
            for result, type in zip(list(op.results), op.infer(), strict=False):
                retype(result, refined(result.type, type))
    return op.results


def at_least(build: Builder, value: SSAValue, type: Attribute) -> SSAValue:
    """The value, through a Cast if `type` has sizes that its own lacks."""
    try:
        return build.as_type(value, refined(value.type, type))
    except ShapeError as error:
        position = position_of(build.location)
        raise CompileError(Diagnostic(f"cannot be differentiated: it {error}", position)) from None
