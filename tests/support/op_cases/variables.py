"""Calls and variables."""

from support.op_case import FLOATS, Operand
from support.op_cases.table import row

row("NoOp", ("f32",))(lambda d: d.case(elements=[]))


@row("PartitionedCall StatefulPartitionedCall", ("f32", "i32"))
def _(d):
    return d.case(d.tensor(d.shape()), f="@negate", config="", config_proto="", executor_type="")


@row("ReadVariableOp AssignVariableOp AssignAddVariableOp AssignSubVariableOp", (*FLOATS, "i32"))
def _(d):
    variable = Operand(d.tensor(shape := d.shape()).array, "resource")
    if d.op == "ReadVariableOp":
        return d.case(variable)
    return d.case(variable, d.tensor(shape), elements=[])
