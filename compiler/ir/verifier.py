"""Checks a module: each op's constraints, once per distinct op, and what ties ops together."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import OpDef, traits_def
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator
from xdsl.utils.exceptions import DiagnosticException

from conv_opt.analysis.sizes import known_ints
from conv_opt.diagnostics import CompileError, in_our_style, op_error
from conv_opt.ir.control_flow import ControlFlowInterface, signature_of
from conv_opt.ir.dense import DenseAttr, ResourceAttr, type_of_constant
from conv_opt.ir.op import CallOp, ConstantOp, InferenceFailure, TensorOp
from conv_opt.ir.operands import operands_of, value_type
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.symbols import callee_of, functions_of, is_public
from conv_opt.ir.tensors import element_of, is_integer, is_quantized, with_element
from conv_opt.ir.walking import all_ops

# How xDSL words a failure, and how MLIR does.
_REWORDINGS = {
    r"(operand|result) '\w+' .*?positions? (\d+).*? does not verify: ": r"\1 #\2 ",
    r"expected 1 operands?, but got \d+": "requires a single operand",
    r"expected 1 results?, but got \d+": "requires one result",
    r"property '(\w+)' expected in operation .*": r"requires attribute '\1'",
}


def verify(module: ModuleOp) -> None:
    """Raises CompileError at the first op that is wrong."""
    _Verifier().verify_op(module, set(), {})


def has_quantized_calls(module: ModuleOp) -> bool:
    """We take these, as -quant-quantize leaves them. TensorFlow's verifier does not."""
    calls = (op for op in all_ops(module) if isinstance(op, CallOp))
    return any(is_quantized(value) for op in calls for value in (*op.operands, *op.results))


class _Verifier:
    """Values go by their `id`, since xDSL hashes them in Python."""

    def __init__(self) -> None:
        self._passed: set[Hashable] = set()
        self._integer_types: dict[int, bool] = {}
        self._ints: dict[int, Hashable] = {}

    def verify_op(
        self, op: Operation, defined: set[int], functions: dict[str, func.FuncOp]
    ) -> None:
        operands = operands_of(op)
        if not defined.issuperset(map(id, operands)):
            raise _undefined(op, next(value for value in operands if id(value) not in defined))
        key = None if op.regions or not isinstance(op, TensorOp) else self._key(op, operands)
        if op.regions and isinstance(op, ModuleOp):
            _check_symbols(op)
            functions = functions_of(op)
        if key not in self._passed:
            _check_constraints(op, functions)
            if key and not _depends_on_others(op):
                self._passed.add(key)
        if op.regions:
            isolated = op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
            for region in op.regions:
                self._verify_region(op, region, set() if isolated else defined, functions)

    def _key(self, op: Operation, operands: Iterable[SSAValue]) -> Hashable:
        """All that the op's constraints can depend on."""
        key: list[object] = [type(op), *op.attributes, None, *op.properties]
        key += map(_without_numbers if isinstance(op, ConstantOp) else id, op.properties.values())
        for value in operands:
            key.append(identity := id(value_type(value)))
            if identity not in self._integer_types:
                self._integer_types[identity] = is_integer(value)
            if self._integer_types[identity]:
                if id(value) not in self._ints:
                    self._ints[id(value)] = known_ints(value)
                key.append(self._ints[id(value)])
        key.append(None)
        for result in op.results:
            key.append(id(value_type(result)))
        return tuple(key)

    def _verify_region(
        self, owner: Operation, region: Region, defined: set[int], functions: dict[str, func.FuncOp]
    ) -> None:
        ops = {block: list(iter(block.ops)) for block in region.blocks}
        own = {
            block: [*map(id, block.args), *[id(result) for op in inside for result in op.results]]
            for block, inside in ops.items()
        }
        # An unknown op's region may be a graph. Across blocks, the order in the text says nothing.
        is_graph = isinstance(owner, UnregisteredOp)
        for values in own.values() if is_graph or len(ops) > 1 else ():
            defined.update(values)
        for block, inside in ops.items():
            if not is_graph:
                _check_terminator(owner, block)
                defined.difference_update(own[block])
            defined.update(map(id, block.args))
            for op in inside:
                self.verify_op(op, defined, functions)
                defined.update(map(id, op.results))
        for values in own.values():
            defined.difference_update(values)
        if len(ops) > 1 and not is_graph:
            _check_dominance(list(ops))


def _depends_on_others(op: Operation) -> bool:
    return isinstance(op, CallOp | ControlFlowInterface) or op.has_trait(IsTerminator)


def _without_numbers(attribute: Attribute) -> Hashable:
    return (id(attribute.data.type),) if type(attribute) is DenseAttr else id(attribute)


def _undefined(op: Operation, value: SSAValue) -> CompileError:
    index = list(op.operands).index(value)
    return op_error(op, f"operand #{index} does not dominate this use: it is not defined yet")


def _check_dominance(blocks: list[Block]) -> None:
    """A value may be used in another block only if every way there leads through its own."""
    bits = {block: 1 << index for index, block in enumerate(blocks)}
    # A set of blocks is an integer. Nothing leads to a block that stays at -1.
    dominators = dict.fromkeys(blocks, -1) | {blocks[0]: 1}
    pending = [blocks[0]]
    while pending:
        block = pending.pop()
        for successor in block.last_op.successors if block.last_op else ():
            fewer = dominators[successor] & (dominators[block] | bits[successor])
            if fewer != dominators[successor]:
                dominators[successor] = fewer
                pending.append(successor)
    for block in blocks:
        for op in (inner for top in block.ops for inner in (top, *all_ops(top))):
            for value in op.operands:
                home = value.owner if isinstance(value.owner, Block) else value.owner.parent
                if home and home in bits and not dominators[block] & bits[home]:
                    raise _undefined(op, value)


def _check_constraints(op: Operation, functions: dict[str, func.FuncOp]) -> None:
    try:
        if isinstance(op, func.CallOp):
            _check_call(op, functions)
        elif op.name == "arith.constant":
            _check_arith_constant(op)
        elif type(op) in (func.FuncOp, ModuleOp):
            _definition_without_isolation(type(op)).verify(op)
        else:
            op.verify_()
    except InferenceFailure as error:
        raise op_error(op, *error.messages) from None
    except (DiagnosticException, ValueError) as error:
        raise op_error(op, _reworded(str(error))) from None
    if isinstance(op, func.FuncOp):
        _check_function(op)
    elif isinstance(op, CallOp):
        _check_callee(op, functions)
    elif isinstance(op, ControlFlowInterface):
        _check_bodies(op, functions)
    if op.next_op and op.has_trait(IsTerminator, value_if_unregistered=False):
        raise op_error(op, "must be the last operation in the parent block")


@cache
def _definition_without_isolation(op_class: type[Any]) -> OpDef:
    """xDSL's check of isolation would walk the whole body. Ours of dominance implies it."""
    definition: OpDef = op_class.get_irdl_definition()
    others = [trait for trait in definition.traits if not isinstance(trait, IsolatedFromAbove)]
    return replace(definition, traits=traits_def(*others))


def _check_callee(op: CallOp, functions: dict[str, func.FuncOp]) -> None:
    if (name := op.callee_name()) not in functions:
        raise op_error(op, f"'f' attribute refers to an undefined function: @{name}")
    if (count := len(functions[name].function_type.inputs)) != len(op.operands):
        raise op_error(
            op,
            f"argument count mismatch: 'args' has {len(op.operands)} arguments, "
            f"but '@{name}' expects {count}",
        )


def _check_bodies(op: ControlFlowInterface, functions: dict[str, func.FuncOp]) -> None:
    for body in op.bodies():
        if isinstance(body, str) and body not in functions:
            raise op_error(op, f"refers to an undefined function: @{body}")
        if isinstance(body, Region) and not (len(body.blocks) == 1 and body.block.last_op):
            raise op_error(op, "needs regions of one block, with a terminator")
    bodies = [functions[body] if isinstance(body, str) else body for body in op.bodies()]
    try:
        op.check_bodies(list(map(signature_of, bodies)))
    except ShapeError as error:
        raise op_error(op, str(error)) from None


def _check_call(op: func.CallOp, functions: dict[str, func.FuncOp]) -> None:
    name = (
        callee_of(op) if getattr(op.properties.get("callee"), "name", "") == "symbol_ref" else None
    )
    if name is None or name not in functions:
        raise ValueError(f"'{name}' does not reference a valid function")
    signature = functions[name].function_type
    if (signature.inputs.data, signature.outputs.data) != (op.operand_types, op.result_types):
        raise ValueError(f"does not match the type of @{name}, which is {signature}")


def _check_arith_constant(op: Operation) -> None:
    """xDSL's own check would refuse the splats that are too large to expand."""
    value = op.properties.get("value")
    types = op.result_types
    if value and isinstance(value, ResourceAttr) and value.elements is None:
        # -quant-quantize gives elided weights a quantized type, and has no values to convert.
        types = tuple(
            with_element(t, element_of(value.data[1])) if is_quantized(t) else t for t in types
        )
    if value is None or op.operands or types != (type_of_constant(value),):
        raise ValueError("needs a value of the same type as its result")


def _check_function(function: func.FuncOp) -> None:
    if function.is_declaration and is_public(function):
        raise op_error(function, "symbol declaration cannot have public visibility")
    signature, entry = function.function_type, function.body.blocks.first
    if entry is not None and entry.arg_types != signature.inputs.data:
        message = (
            "expected entry block arguments to have the same types as the function input types"
        )
        raise op_error(function, message)
    for entries, types in (
        (function.arg_attrs, signature.inputs),
        (function.res_attrs, signature.outputs),
    ):
        if entries is not None and len(entries) != len(types):
            raise op_error(function, "needs one attribute dictionary per argument or result")


def _check_terminator(owner: Operation, block: Block) -> None:
    last = block.last_op
    if not owner.has_trait(NoTerminator) and not (last and last.has_trait(IsTerminator)):
        raise op_error(last or owner, "ends a block with no terminator, such as 'return'")


def _check_symbols(module: ModuleOp) -> None:
    """Functions are checked ahead of their bodies, since any call may look at any of them."""
    if len(module.regions) != 1 or len(module.body.blocks) != 1:
        raise op_error(module, "needs one region of one block")
    seen: set[object] = set()
    for op in module.ops:
        name = op.properties.get("sym_name")
        if name is not None and name in seen:
            raise op_error(op, f"redefinition of symbol named {name}")
        if isinstance(op, func.FuncOp):
            _check_constraints(op, {})
        seen.add(name)


def _reworded(message: str) -> str:
    message = in_our_style(message)
    for pattern, wording in _REWORDINGS.items():
        message = re.sub(pattern, wording, message)
    return message
