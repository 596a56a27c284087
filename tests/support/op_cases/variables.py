"""Calls and variables."""

import numpy as np

from support.op_case import DTYPES, FLOATS, Operand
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


def variable_of(d, shape, **limits):
    return Operand(d.tensor(shape, **limits).array, "resource")


@row("VariableShape", ("f32", "i32"))
def _(d):
    return d.case(variable_of(d, d.shape()), elements=[d.choice(["i32", "i64"])])


@row("ResourceGather", ("f32", "f16", "i32"))
def _(d):
    batch, rows = d.each(d.randint(0, 1), 1, 3), d.randint(1, 4)
    shape = [*batch, *d.each(d.randint(0, 2), 1, 3)]
    indices = d.ints(np.reshape(d.each(int(np.prod(shape)), 0, rows - 1), shape))
    return d.case(variable_of(d, [*batch, rows, *d.shape(0, 2)]), indices, batch_dims=len(batch))


def setting(d):
    return Operand(np.array(d.uniform(0.1, 0.9), DTYPES[d.element]))


@row("ResourceApplyGradientDescent", FLOATS)
def _(d):
    return d.case(variable_of(d, shape := d.shape()), setting(d), d.tensor(shape), elements=[])


@row("ResourceApplyMomentum ResourceApplyKerasMomentum", FLOATS)
def _(d):
    shape = d.shape()
    variables = variable_of(d, shape), variable_of(d, shape)
    operands = *variables, setting(d), d.tensor(shape), setting(d)
    return d.case(*operands, elements=[], use_nesterov=d.flip())


@row("ResourceApplyAdam", FLOATS)
def _(d):
    shape = d.shape()
    variables = variable_of(d, shape), variable_of(d, shape), variable_of(d, shape, low=0.0)
    operands = *variables, *(setting(d) for _ in range(6)), d.tensor(shape)
    return d.case(*operands, elements=[], use_nesterov=d.flip())


@row("ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub", ("f32", "i32"))
def _(d):
    rows, rest, count = d.randint(3, 5), d.each(d.randint(0, 2), 1, 3), d.randint(1, 3)
    # TensorFlow does not say which of two updates for one row stays.
    indices = d.sample(range(rows), count) if "Update" in d.op else d.each(count, 0, 1)
    updates = d.tensor([count, *rest] if d.flip() else [])
    return d.case(variable_of(d, [rows, *rest]), d.ints(indices), updates, elements=[])


@row("ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub", ("f32", "i32"))
def _(d):
    rest, count = d.each(d.randint(0, 2), 1, 3), d.randint(1, 4)
    places = d.sample(range(6), count) if "Update" in d.op else d.each(count, 0, 5)
    indices = d.ints([divmod(place, 3) for place in places])
    return d.case(variable_of(d, [2, 3, *rest]), indices, d.tensor([count, *rest]), elements=[])
