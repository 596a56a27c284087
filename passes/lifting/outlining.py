"""Moving a matched chain into a function of its own."""

from itertools import takewhile
from typing import cast

from xdsl.dialects.builtin import LocationAttr, f32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region

from conv_opt.analysis.activations import Activation
from conv_opt.dialects import tf
from conv_opt.ir.broadcasts import data_users
from conv_opt.ir.layers import ActivationInterface, LayerInterface
from conv_opt.ir.properties import string_attr
from conv_opt.ir.symbols import NameSupply
from conv_opt.ir.tensors import element_of
from conv_opt.passes.fusion.tails import apply_activation, bias_vector
from conv_opt.passes.fusion.weights import output_channels
from conv_opt.passes.general.lifted import MUST_COMPILE
from conv_opt.passes.lifting.chains import BIAS, HEADS, Match, Step
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value

QUANT_TRAIT = "_tfl_quant_trait"


def outline(
    match: Match, names: NameSupply, after: FuncOp, location: LocationAttr
) -> tuple[Operation, FuncOp]:
    """Returns the call, and the new function, which it puts behind `after`.

    %y = Relu(BiasAdd(Conv2D(%x, %w), %b))
      =>  %y = PartitionedCall(%x, %w, %b) {f = @composite_conv2d_with_bias_and_relu_fn_1}
    """
    ops = _self_contained(match)
    name, result = names.numbered(f"composite_{match.name}_fn"), ops[-1].results[0]
    slots = _argument_slots(ops)
    inputs = [op.operands[index] for op, index in slots]
    build = Builder(ops[-1], location, dialect=match.head.dialect_name())
    call = build.insert(build.factory.call(name, inputs, [result.type]))
    result.replace_all_uses_with(call.results[0])
    if MUST_COMPILE in match.head.attributes:
        call.attributes[MUST_COMPILE] = match.head.attributes.pop(MUST_COMPILE)

    body = Block(arg_types=[value.type for value in inputs])
    for (op, index), argument in zip(slots, body.args, strict=True):
        argument.location = location
        op.operands[index] = argument
    for op in ops:
        op.detach()
        body.add_op(op)
    Builder(body, location).insert(ReturnOp(result))
    function = FuncOp(name, (body.arg_types, [result.type]), Region(body), "private")
    build.factory.mark_lifted(function)
    function.location = location
    assert after.parent is not None
    after.parent.insert_op_after(function, after)
    return call, function


def _self_contained(match: Match) -> list[Operation]:
    """The ops of the chain, with broadcasts and scalar constants of their own.

    So a composite takes only its input, its weights and a vector as its bias, in any dialect.
    """
    head, old_end = match.head, match.ops[-1].results[0]
    if not any(map(_is_expanded, match.steps[1:])):
        return match.ops
    old = value = head.results[0]
    users = data_users(value)
    queries = [use for use in value.uses if use.operation not in users]
    build = Builder.after(head) if queries else Builder(match.ops[-1], dialect=head.dialect_name())
    for step in match.steps[1:]:
        last = step.ops[-1]
        build.location = last.location
        if not _is_expanded(step):
            value = build.copy(last, {old: value}).results[0]
        elif step.key == BIAS:
            channels = output_channels(cast(LayerInterface, head))
            bias = bias_vector(last, old, channels, build)
            value = build.factory.add_bias(build, value, bias, channels.axis, last.results[0].type)
        else:
            value = apply_activation(Activation(step.key, step.ops), old, value, build)
        old = last.results[0]
    for use in queries:
        use.operation.operands[use.index] = value
    replace_value(old_end, value)
    return [head, *build.inserted]


def _is_expanded(step: Step) -> bool:
    """Whether it fills a role, and is not simply the dialect's op for that."""
    is_one_op = len(step.ops) == 1 and isinstance(step.ops[0], tf.BiasAddOp | ActivationInterface)
    return step.key.startswith("role.") and not is_one_op


def _argument_slots(ops: list[Operation]) -> list[tuple[Operation, int]]:
    """The head's operands, then the bias, then all others that come from outside the chain."""
    inside = {op.results[0] for op in ops}
    tail = sorted(ops[1:], key=lambda op: not isinstance(op, tf.BiasAddOp))
    return [
        (op, index)
        for op in (ops[0], *tail)
        for index, value in enumerate(op.operands)
        if value not in inside
    ]


def is_f32(call: Operation) -> bool:
    return element_of(call.results[0]) == f32


def mark_quantizable(call: Operation) -> None:
    call.attributes[QUANT_TRAIT] = string_attr("fully_quantizable")


def map_attributes(op: Operation) -> None:
    """Lists what a quantizer must copy. TensorFlow's list ends at the first one that is absent."""
    names = HEADS[op.name].attributes if op.name in HEADS else ()
    present = takewhile(op.properties.__contains__, names)
    if text := ",".join(f"{index}:{name}" for index, name in enumerate(present)):
        op.attributes["attr_map"] = string_attr(text)
