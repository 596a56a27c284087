"""The names that MLIR gives values and blocks when it prints them."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import cast

from xdsl.dialects.builtin import IndexType, IntegerAttr, UnregisteredOp
from xdsl.ir import Block, Operation, Region, SSAValue

from conv_opt.diagnostics import op_name
from conv_opt.ir.op import TensorOp
from conv_opt.ir.wrapping import WrapperInterface

# TensorFlow names the results of ops that have several. These are the ones that we don't define
# but that exported networks often hold.
_RESULT_NAMES = {
    "tf.ListDiff": "out idx",
    "tf.MaxPoolWithArgmax": "output argmax",
    "tf.SparseSoftmaxCrossEntropyWithLogits": "loss backprop",
    "tf.StatelessRandomGetKeyCounter": "key counter",
    "tf.TensorListPopBack": "output_handle tensor",
    "tf.Unique": "y idx",
}


@dataclass
class _Scope:
    """A region continues the counters of the region around it, and avoids its names."""

    used: set[str]
    outer: tuple[set[str], ...] = ()
    value: int = 0
    argument: int = 0
    conflict: int = 0

    def unique(self, name: str) -> str:
        candidate = name
        while candidate in self.used or any(candidate in used for used in self.outer):
            candidate = f"{name}_{self.conflict}"
            self.conflict += 1
        self.used.add(candidate)
        return "%" + candidate

    def inner(self) -> "_Scope":
        return replace(
            self, used=set(), outer=(*self.outer, self.used) if self.used else self.outer
        )

    def number(self) -> str:
        self.value += 1
        return f"%{self.value - 1}"


class Names:
    def __init__(self, top: Operation, generic: bool) -> None:
        self.values: dict[SSAValue, str] = {}
        self.definitions: dict[Operation, str] = {}
        """What stands before the `=` of each op that has results."""
        self.blocks: dict[Block, str] = {}
        self._generic = generic
        scope = _Scope(set())
        self._name_results(top, scope)
        pending = [(region, scope) for region in top.regions]
        while pending:
            region, outer = pending.pop()
            # The generic form numbers straight through, so that no name appears twice.
            scope = outer if generic else outer.inner()
            pending += [(inner, scope) for inner in self._name_region(region, scope)]

    def _name_region(self, region: Region, scope: _Scope) -> list[Region]:
        nested: list[Region] = []
        hint = None if self._generic else getattr(region.parent, "ARGUMENT_NAME", None)
        for index, block in enumerate(region.blocks):
            self.blocks[block] = f"^bb{index}"
            for argument in block.args:
                if hint and not index:
                    self.values[argument] = scope.unique(hint)
                    continue
                self.values[argument] = scope.number() if index else f"%arg{scope.argument}"
                scope.argument += not index
            for op in block.ops:
                self._name_results(op, scope)
                if op.regions:
                    # The short form of a wrapper names nothing but what the wrapped op holds.
                    short = isinstance(op, WrapperInterface) and not self._generic and op.wrapped()
                    nested += op.regions if not short or short.regions else ()
        return nested

    def _name_results(self, op: Operation, scope: _Scope) -> None:
        results = op.results
        if not results:
            return
        hints = () if self._generic else _hints(op)
        if len(hints) == len(results) and len(hints) > 1 and hints[0] == hints[1]:
            self._name_groups(op, hints, scope)
        elif len(hints) == len(results):
            names = [scope.unique(hint) for hint in hints]
            self.values.update(zip(results, names, strict=True))
            self.definitions[op] = ", ".join(names)
        elif len(results) == 1:
            self.values[next(iter(results))] = self.definitions[op] = scope.number()
        else:
            number = scope.number()
            self.values.update((result, f"{number}#{result.index}") for result in results)
            self.definitions[op] = f"{number}:{len(results)}"

    def _name_groups(self, op: Operation, hints: tuple[str, ...], scope: _Scope) -> None:
        """Neighbours with one hint share a name, as in `%outputs:2, %control`."""
        definitions: list[str] = []
        for hint, group in groupby(op.results, lambda result: hints[result.index]):
            name, results = scope.unique(hint), list(group)
            several = len(results) > 1
            for index, result in enumerate(results):
                self.values[result] = f"{name}#{index}" if several else name
            definitions.append(f"{name}:{len(results)}" if several else name)
        self.definitions[op] = ", ".join(definitions)


def _hints(op: Operation) -> tuple[str, ...]:
    if hasattr(op, "result_names"):
        return cast(TensorOp, op).result_names()
    if isinstance(op, UnregisteredOp):
        return tuple(_RESULT_NAMES.get(op_name(op), "").split())
    if op.name != "arith.constant":
        return ()
    if not isinstance(value := op.properties["value"], IntegerAttr):
        return ("cst",)
    number, type = cast(IntegerAttr, value).value.data, op.results[0].type
    if str(type) == "i1":
        return ("true" if number else "false",)
    return (f"c{number}" if isinstance(type, IndexType) else f"c{number}_{type}",)
