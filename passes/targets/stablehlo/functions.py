"""What lowering does to functions and calls."""

import re

from xdsl.dialects import func
from xdsl.dialects.builtin import DictionaryAttr, ModuleOp, StringAttr, SymbolRefAttr, i32, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.analysis.calls import CallGraph
from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.compatibility import all_compatible
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.shapes import count, is_static
from conv_opt.ir.symbols import NameSupply, body_of, callee_of, functions_of, is_lifted, is_public
from conv_opt.ir.tensors import element_of, is_tensor, rank_of, shape_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.targets.stablehlo import attributes
from conv_opt.rewrite.builder import Builder

MAX_COPIES = 10_000
"""Each level of calls can double their number."""
_MAX_SIZES = 16
"""A longer argument is data."""


def has_unknown_rank(value: SSAValue | Attribute) -> bool:
    return is_tensor(value) and rank_of(value) is None


def copy_unranked_callees(module: ModuleOp) -> None:
    """Gives each call of a function with unranked arguments a copy of its own, from which shape
    inference can learn the ranks."""
    functions, names, called = functions_of(module), NameSupply(module), set[str]()
    pending = CallGraph(module).callees_first
    while pending and len(functions) < MAX_COPIES:
        for call in ops_of(pending.pop()):
            name = callee_of(call) or ""
            callee = functions.get(name)
            if not callee or not any(map(has_unknown_rank, callee.function_type.inputs)):
                continue
            if name in called and not callee.is_declaration and not is_public(callee):
                copy = functions[name := names.numbered(name)] = callee.clone()
                copy.sym_name = StringAttr(name)
                module.body.block.insert_op_after(copy, callee)
                key = "callee" if isinstance(call, func.CallOp) else "f"
                call.properties[key] = SymbolRefAttr(name)
                pending.append(copy)
            called.add(name)


def pass_constant_sizes(module: ModuleOp) -> bool:
    """Copies sizes and axes into a private function, where all its calls give the same constant.

    Lifting makes arguments of them, and the rules need them as constants. Returns whether any
    was copied. The signature stays.
    """
    if len(functions_of(module)) < 2:
        return False
    graph, changed = CallGraph(module), False
    for function in reversed(graph.callees_first):
        body, calls = body_of(function), graph.only_calls(function)
        if body is None or is_public(function) or not calls:
            continue
        for index, argument in enumerate(body.args):
            changed |= _use_constant(argument, [call.operands[index] for call in calls], body)
    return changed


def _use_constant(argument: SSAValue, passed: list[SSAValue], body: Block) -> bool:
    # Arithmetic may lead to a size too, but in a lifted function it is the layer's own.
    lifted = isinstance(function := body.parent_op(), func.FuncOp) and is_lifted(function)
    uses = [
        use
        for use in argument.uses
        if isinstance(use.operation, tf.TFOp)
        and not (lifted and isinstance(use.operation, ElementwiseInterface))
    ]
    shape = shape_of(passed[0])
    if not uses or not is_static(shape) or element_of(argument) not in (i32, i64):
        return False
    if not all_compatible([passed[0].type], [argument.type]):
        return False
    if (ints := static_ints(passed[0])) is None or not count(shape) == len(ints) <= _MAX_SIZES:
        return False
    if any(value.type != passed[0].type or static_ints(value) != ints for value in passed[1:]):
        return False
    constant = Builder(body.first_op or body, dialect="tf").ints(ints, element_of(argument), shape)
    for use in uses:
        use.operation.operands[use.index] = constant
    return True


def lower_call(
    build: HloBuilder, call: Operation, callee: func.FuncOp, composites: bool
) -> list[SSAValue]:
    """PartitionedCall(x) {f = @f}  =>  call @f(x), with conversions to the exact types of @f"""
    inputs, outputs = callee.function_type.inputs.data, callee.function_type.outputs.data
    if not all_compatible((*call.operand_types, *call.result_types), (*inputs, *outputs)):
        raise Declined("its types don't fit its function's")
    if any(map(has_unknown_rank, (*call.operands, *inputs, *outputs))):
        raise Declined("its function takes or gives a tensor of unknown rank")
    operands, name = list(map(build.as_type, call.operands, inputs)), callee.sym_name.data
    if composites and is_lifted(callee):
        properties: dict[str, Attribute] = {
            "name": StringAttr(attributes.NAMESPACE + re.sub(r"(_fn)?(_[0-9]+)*$", "", name)),
            "decomposition": SymbolRefAttr(name),
        }
        if entries := attributes.of_call(call):
            properties["composite_attributes"] = DictionaryAttr(entries)
        new = hlo.CompositeOp.create(operands=operands, result_types=outputs, properties=properties)
    else:
        new = func.CallOp(name, operands, outputs)
        new.attributes = attributes.of_call(call)
    return list(build.insert(new).results)
