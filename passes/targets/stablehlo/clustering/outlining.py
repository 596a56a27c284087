"""Moving a stage's ops into a function of their own."""

from collections.abc import Hashable, Iterator, Sequence

from xdsl.dialects.builtin import BoolAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from conv_opt.analysis.aliases import variable_of
from conv_opt.dialects import tf
from conv_opt.ir.constants import is_constant
from conv_opt.ir.effects import is_pure, is_resource
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.clusters import CLUSTER
from conv_opt.passes.general.lifted import MUST_COMPILE
from conv_opt.passes.targets.stablehlo.clustering.candidates import lookup_behind
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase


def outline(ops: Sequence[Operation], name: str, before: Operation) -> FuncOp:
    """Returns the new function, and puts its call `before` an op. It takes its constants along.

    %w = Const ; %y = Conv2D(%x, %w) ; %z = Relu(%y)
      =>  %z = PartitionedCall(%x) {f = @cluster_0, _XlaMustCompile}
    """
    inside = [each for op in ops for each in (op, *all_ops(op))]
    body, location = Block(), ops[0].location
    inputs = _capture(inside, body)
    members = set(inside)
    outputs = list(_escaping(ops, members))
    call_class = tf.PartitionedCallOp if all(map(is_pure, ops)) else tf.StatefulPartitionedCallOp
    types = [value.type for value in outputs]
    call = call_class(*inputs, type=types, f=name, config="", config_proto="", executor_type="")
    Builder(before, location).insert(call)
    call.attributes[MUST_COMPILE] = BoolAttr.from_bool(True)
    if len(devices := {op.attributes.get("device") for op in ops}) == 1 and (one := devices.pop()):
        call.attributes["device"] = one

    for value, result in zip(outputs, call.results, strict=True):
        for use in [use for use in value.uses if use.operation not in members]:
            use.operation.operands[use.index] = result
    for op in ops:
        op.detach()
        body.add_op(op)
    Builder(body, location).insert(ReturnOp(*outputs))
    function = FuncOp(name, (body.arg_types, types), Region(body), "private")
    function.attributes |= dict.fromkeys((f"tf.{MUST_COMPILE}", CLUSTER), BoolAttr.from_bool(True))
    function.location = location
    return function


def _capture(inside: Sequence[Operation], body: Block) -> list[SSAValue]:
    """Gives `body` an argument or a constant for each value from outside. Returns the former's."""
    defined: set[SSAValue] = {result for op in inside for result in op.results}
    defined.update(a for op in inside for r in op.regions for b in r.blocks for a in b.args)
    inputs: list[SSAValue] = []
    captured: dict[Hashable, SSAValue] = {}
    for op in inside:
        for index, value in enumerate(list(op.operands)):
            if value in defined:
                continue
            owner = value.owner
            constant = owner if isinstance(owner, Operation) and is_constant(owner) else None
            if (key := _identity(value)) not in captured:
                if constant:
                    captured[key] = Builder(body).copy(constant, {}).results[0]
                else:
                    captured[key] = body.insert_arg(value.type, len(inputs), op.location)
                    inputs.append(value)
            op.operands[index] = captured[key]
            if constant and not value.first_use:
                erase(constant)
    return inputs


def _identity(value: SSAValue) -> Hashable:
    """Two arguments count as two variables, so one variable must not come in twice."""
    if not is_resource(value):
        return value
    lookup = lookup_behind(value)
    variable = (lookup.variable_name(), lookup.variable_home()) if lookup else variable_of(value)
    return value if variable is None else (variable, value.type)


def _escaping(ops: Sequence[Operation], inside: set[Operation]) -> Iterator[SSAValue]:
    for op in ops:
        for result in op.results:
            if any(use.operation not in inside for use in result.uses):
                yield result
