"""Moving a matched chain into a function of its own."""

from itertools import takewhile

from xdsl.dialects.builtin import LocationAttr, ModuleOp, UnitAttr, f32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region

from conv_opt.dialects import tf
from conv_opt.ir.properties import string_attr
from conv_opt.ir.symbols import COMPOSITE, NameSupply, functions_of
from conv_opt.ir.tensors import element_of
from conv_opt.passes.lifting.chains import HEADS, Match
from conv_opt.rewrite.builder import Builder

MUST_COMPILE = "_XlaMustCompile"


def unlifted_functions(module: ModuleOp) -> list[FuncOp]:
    """Those with a body, except for composites: nothing is rewritten or lifted inside one."""
    functions = functions_of(module).values()
    return [f for f in functions if not f.is_declaration and COMPOSITE not in f.attributes]


def outline(
    match: Match, names: NameSupply, after: FuncOp, location: LocationAttr
) -> tuple[Operation, FuncOp]:
    """Returns the call, and the new function, which it puts behind `after`.

    %y = Relu(BiasAdd(Conv2D(%x, %w), %b))
      =>  %y = PartitionedCall(%x, %w, %b) {f = @composite_conv2d_with_bias_and_relu_fn_1}
    """
    name, result = names.numbered(f"composite_{match.name}_fn"), match.ops[-1].results[0]
    slots = _argument_slots(match)
    inputs = [op.operands[index] for op, index in slots]
    build = Builder(match.ops[-1], location)
    call = build.insert(build.factory.call(name, inputs, [result.type]))
    result.replace_all_uses_with(call.results[0])
    if MUST_COMPILE in match.head.attributes:
        call.attributes[MUST_COMPILE] = match.head.attributes.pop(MUST_COMPILE)

    body = Block(arg_types=[value.type for value in inputs])
    for (op, index), argument in zip(slots, body.args, strict=True):
        argument.location = location
        op.operands[index] = argument
    for op in match.ops:
        op.detach()
        body.add_op(op)
    Builder(body, location).insert(ReturnOp(result))
    function = FuncOp(name, (body.arg_types, [result.type]), Region(body), "private")
    function.attributes[COMPOSITE] = UnitAttr()
    function.location = location
    assert after.parent is not None
    after.parent.insert_op_after(function, after)
    return call, function


def _argument_slots(match: Match) -> list[tuple[Operation, int]]:
    """The head's operands, then the bias, then all others that come from outside the chain."""
    inside = {op.results[0] for op in match.ops}
    tail = sorted(match.ops[1:], key=lambda op: not isinstance(op, tf.BiasAddOp))
    return [
        (op, index)
        for op in (match.head, *tail)
        for index, value in enumerate(op.operands)
        if value not in inside
    ]


def is_f32(match: Match) -> bool:
    return element_of(match.ops[-1].results[0]) == f32


def mark_quantizable(call: Operation) -> None:
    call.attributes["_tfl_quant_trait"] = string_attr("fully_quantizable")


def map_attributes(op: Operation) -> None:
    """Lists what a quantiser must copy. TensorFlow's list ends at the first one that is absent."""
    names = HEADS[op.name].attributes if op.name in HEADS else ()
    present = takewhile(op.properties.__contains__, names)
    if text := ",".join(f"{index}:{name}" for index, name in enumerate(present)):
        op.attributes["attr_map"] = string_attr(text)
