"""What lowering does to functions and calls."""

import re
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.builder import ops_of
from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.interfaces import all_compatible
from conv_opt.symbols import COMPOSITE, NameSupply, callee_of, functions_of, is_public
from conv_opt.tensors import is_tensor, rank_of

MAX_COPIES = 10_000
"""Each level of calls can double their number."""


def callees_first(module: ModuleOp) -> list[func.FuncOp]:
    """The functions that have a body. Recursion leaves them in the module's order."""
    functions = {name: f for name, f in functions_of(module).items() if not f.is_declaration}
    callees = {
        name: [callee for op in ops_of(function) if (callee := callee_of(op)) in functions]
        for name, function in functions.items()
    }
    try:
        return [functions[name or ""] for name in TopologicalSorter(callees).static_order()]
    except CycleError:
        return list(functions.values())


def has_unknown_rank(value: SSAValue | Attribute) -> bool:
    return is_tensor(value) and rank_of(value) is None


def copy_unranked_callees(module: ModuleOp) -> None:
    """Gives each call of a function with unranked arguments a copy of its own, from which shape
    inference can learn the ranks."""
    functions, names, called = functions_of(module), NameSupply(module), set[str]()
    pending = callees_first(module)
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
    if composites and COMPOSITE in callee.attributes:
        properties: dict[str, Attribute] = {
            "name": StringAttr("conv_opt." + re.sub(r"(_fn)?(_[0-9]+)*$", "", name)),
            "decomposition": SymbolRefAttr(name),
        }
        if entries := portable(call):
            properties["composite_attributes"] = DictionaryAttr(entries)
        new = hlo.CompositeOp.create(operands=operands, result_types=outputs, properties=properties)
    else:
        new = func.CallOp(name, operands, outputs)
        new.attributes = portable(call)
    return list(build.insert(new).results)


def portable(op: Operation) -> dict[str, Attribute]:
    """The attributes that say something, and that a back end without the tf dialect can read."""
    return _portable({k: v for k, v in op.attributes.items() if str(v) not in ("[]", '""')})


def _portable(entries: dict[str, Attribute]) -> dict[str, Attribute]:
    return {key: value for key, value in entries.items() if "tf_type" not in str(value)}


def drop_tf_attributes(op: func.FuncOp | ModuleOp) -> None:
    """Only those whose values need the tf_type dialect, such as `tf._input_shapes`."""
    op.attributes = _portable(op.attributes)
    for key in ("arg_attrs", "res_attrs"):
        if isinstance(op, func.FuncOp) and (dictionaries := getattr(op, key)):
            op.properties[key] = ArrayAttr(
                DictionaryAttr(_portable(dict(d.data))) for d in dictionaries
            )
