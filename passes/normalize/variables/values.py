"""Threads the values of variables through a function, in place of their handles."""

from collections import ChainMap
from collections.abc import MutableMapping, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.analysis.variables import Key, Variables
from conv_opt.dialects import tf
from conv_opt.ir.control_flow import ControlFlowInterface, LoopInterface, terminator_of
from conv_opt.ir.effects import is_resource
from conv_opt.ir.variables import AccessInterface
from conv_opt.ir.walking import ops_of
from conv_opt.passes.normalize.variables.accesses import on_values
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import rebuilt
from conv_opt.rewrite.editing import erase, replace, replace_uses

State = MutableMapping[Key, SSAValue]
"""The value that each variable has by now."""


class Threading:
    """Needs a function without obstacles. Each variable's first value is for the caller to give."""

    def __init__(self, function: FuncOp, variables: Variables) -> None:
        self._usages = variables.usages
        self._keys = {
            op: [key for handle in op.handles for key in variables.targets[handle]]
            for op in ops_of(function)
            if isinstance(op, AccessInterface)
        }
        self.casts: list[Operation] = []
        """Those that give a value the type that its read had."""

    def through_block(self, block: Block, state: State) -> None:
        for op in list(block.ops):
            if isinstance(op, AccessInterface):
                self._through_access(op, state)
            elif isinstance(op, ControlFlowInterface) and op.regions:
                self._through_bodies(op, state)

    def _through_access(self, op: AccessInterface, state: State) -> None:
        build, keys = Builder(op), self._keys[op]
        values = on_values(op, [state[key] for key in keys] if op.READS else op.handles, build)
        if op.WRITES:
            state.update(zip(keys, values, strict=True))
            erase(op)
            return
        result = build.as_type(values[0], op.result_types[0])
        self.casts += build.inserted[-1:] if result is not values[0] else []
        replace(op, [result])

    def _through_bodies(self, op: ControlFlowInterface, state: State) -> None:
        """if (c) { v += x } else { }    =>    v = if (c) { yield v + x } else { yield v }

        It gives what it writes as more results, and a loop carries that too. What it only reads
        comes from outside.
        """
        writers = (inner for inner in ops_of(op) if isinstance(inner, AccessInterface))
        written = [*{key: 0 for inner in writers if inner.WRITES for key in self._keys[inner]}]
        types, is_loop = [self._usages[key].type for key in written], isinstance(op, LoopInterface)
        for index, region in enumerate(op.regions):
            block, inner = region.block, ChainMap({}, state)
            for key, type in zip(written, types, strict=True) if is_loop else ():
                inner[key] = block.insert_arg(type, len(block.args))
            self.through_block(block, inner)
            end = terminator_of(block)
            if not (is_loop and index == 0 and len(end.operands) == 1):  # Just the verdict.
                end.operands = [*end.operands, *_fitted(end, [inner[k] for k in written], types)]
        if written:
            given = _fitted(op, [state[key] for key in written], types) if is_loop else []
            count = len(op.results)
            new = rebuilt(op, [*op.operands, *given], [*op.result_types, *types])
            replace(op, new.results[:count])
            state.update(zip(written, new.results[count:], strict=True))


def _fitted(
    user: Operation, values: Sequence[SSAValue], types: Sequence[Attribute]
) -> list[SSAValue]:
    return list(map(Builder(user, dialect="tf").as_type, values, types))


def erase_handles(function: FuncOp) -> None:
    """Once nothing reads or writes through them, they are only passed around."""
    ops = [op for op in ops_of(function) if any(map(is_resource, (*op.operands, *op.results)))]
    for op in ops:
        op.operands = [value for value in op.operands if not is_resource(value)]
    for op in reversed(ops):
        for block in (region.block for region in op.regions):
            for argument in filter(is_resource, reversed(block.args)):
                block.erase_arg(argument)
        if isinstance(op, tf.YieldOp):
            continue
        kept = [result for result in op.results if not is_resource(result)]
        if kept or op.regions:
            new = rebuilt(op, op.operands, [result.type for result in kept])
            for old, result in zip(kept, new.results, strict=True):
                replace_uses(old, result)
        erase(op)
