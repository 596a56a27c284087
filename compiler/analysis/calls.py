"""Which functions of a module run which."""

from functools import cached_property

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.symbols import callee_of, functions_of, symbols_named_by
from conv_opt.ir.walking import all_ops, ops_of

MAX_EXPANDED_OPS = 1_000_000
"""Each level of calls can double the ops that a function stands for."""


def functions_run_by(op: Operation) -> list[str]:
    """The function of a call, or those of a branch or a loop."""
    if isinstance(op, ControlFlowInterface):
        return [body for body in op.bodies() if isinstance(body, str)]
    return [] if (callee := callee_of(op)) is None else [callee]


def calls_in(function: FuncOp) -> list[tuple[Operation, str]]:
    """Each call, with the name of its function."""
    return [(op, name) for op in ops_of(function) if (name := callee_of(op)) is not None]


class CallGraph:
    """Each answer is worked out when first asked for, and not updated afterwards."""

    def __init__(self, module: ModuleOp) -> None:
        self.module = module
        self.functions = functions_of(module)

    def callee(self, op: Operation) -> FuncOp | None:
        return self.functions.get(callee_of(op) or "")

    def users(self, function: FuncOp) -> list[Operation]:
        """Every op that names the function: calls, and others such as `tf.While` or the module."""
        return self._users.get(function.sym_name.data, [])

    def only_calls(self, function: FuncOp) -> list[Operation] | None:
        """Its users, if each is a call with the right number of operands and results."""
        signature, users = function.function_type, self.users(function)
        arity = (function, len(signature.inputs), len(signature.outputs))
        fits = all((self.callee(op), len(op.operands), len(op.results)) == arity for op in users)
        return users if fits else None

    @cached_property
    def _users(self) -> dict[str, list[Operation]]:
        users: dict[str, list[Operation]] = {}
        named: dict[int, list[str]] = {}
        for op in (self.module, *all_ops(self.module)):
            for attribute in (*op.properties.values(), *op.attributes.values()):
                # The reader shares equal attributes, so there are few to look into.
                if (names := named.get(id(attribute))) is None:
                    names = named[id(attribute)] = list(symbols_named_by(attribute))
                for name in names:
                    users.setdefault(name, []).append(op)
        return users

    @cached_property
    def _callees(self) -> dict[FuncOp, list[FuncOp]]:
        """Once for each op that runs them."""
        known = self.functions
        return {
            function: [
                known[name]
                for op in ops_of(function)
                for name in functions_run_by(op)
                if name in known
            ]
            for function in known.values()
        }

    @cached_property
    def _search(self) -> tuple[list[FuncOp], dict[FuncOp, FuncOp]]:
        """Depth first, on a list, since calls may nest deeper than Python's do."""
        done: dict[FuncOp, None] = {}
        opened: set[FuncOp] = set()
        cycles: dict[FuncOp, FuncOp] = {}
        pending = [(function, function, False) for function in reversed(self._callees)]
        while pending:
            function, caller, callees_are_done = pending.pop()
            if callees_are_done:
                done[function] = None
            elif function not in opened:
                opened.add(function)
                pending.append((function, caller, True))
                pending += ((callee, function, False) for callee in self._callees[function][::-1])
            elif function not in done:
                cycles[function] = caller
        return list(done), cycles

    @property
    def callees_first(self) -> list[FuncOp]:
        """The functions that have a body, each after those that it runs, recursion aside."""
        return [function for function in self._search[0] if not function.is_declaration]

    @property
    def recursive(self) -> dict[FuncOp, FuncOp]:
        """A function on each cycle of calls, with the one that leads back to it."""
        return self._search[1]

    @cached_property
    def ops_behind_calls(self) -> dict[FuncOp, int]:
        """How many ops each function's calls lead to, at any depth. Recursion is not followed."""
        own = {function: len(ops_of(function)) for function in self._callees}
        behind = dict.fromkeys(own, 0)
        for function in self.callees_first:
            behind[function] = sum(own[f] + behind[f] for f in self._callees[function])
        return behind

    @property
    def can_be_expanded(self) -> bool:
        """Whether inlining every call comes to an end, with functions of a bearable size."""
        if self.recursive:
            return False
        return max(self.ops_behind_calls.values(), default=0) <= MAX_EXPANDED_OPS

    @cached_property
    def depths(self) -> dict[FuncOp, int]:
        """How deep the calls below each function nest. Recursion is not followed."""
        depths = dict.fromkeys(self._callees, 0)
        for function in self.callees_first:
            depths[function] = max((depths[f] + 1 for f in self._callees[function]), default=0)
        return depths
