"""Shapes and constants."""

from support.op_case import FLOATS
from support.op_cases.elementwise import unary
from support.op_cases.table import ANY, INDEX, row

row("Shape Size", ANY)(lambda d: d.case(d.tensor(d.shape()), elements=[d.choice(INDEX)]))
row("Rank", ANY)(unary(["i32"]))
row("Const", ANY)(lambda d: d.case(value=d.tensor(d.shape()).array))


@row("ShapeN", ANY)
def _(d):
    count = d.randint(1, 3)
    return d.case(*(d.tensor(d.shape()) for _ in range(count)), elements=[d.choice(INDEX)] * count)


@row("Range", ("f32", "f64", *INDEX))
def _(d):
    start, delta = d.randint(-5, 5), d.choice([1, 2, 3, -1, -2])
    limit = start + d.size(1, 9) * (1 if delta > 0 else -1)
    unit = 0.3 if d.element in FLOATS else 1
    return d.case(*(d.ints(value * unit, d.element) for value in (start, limit, delta)))


@row("DataFormatVecPermute", INDEX)
def _(d):
    source, target = d.sample(["NHWC", "NCHW", "WHNC"], 2)
    shape = d.choice([[4], [2], [4, 2]])
    return d.case(d.tensor(shape), src_format=source, dst_format=target)


@row("ConcatOffset", INDEX)
def _(d):
    shape, parts = d.shape(1), []
    axis = d.axis(len(shape))
    for _ in range(d.randint(2, 4)):
        shape[axis] = d.size()
        parts.append(d.ints(shape, d.element))
    return d.case(d.ints(axis, "i32"), *parts, elements=[d.element] * len(parts))


@row("BroadcastGradientArgs", INDEX)
def _(d):
    shape = d.shape()
    operands = (d.ints(d.narrowed(shape), d.element) for _ in range(2))
    return d.case(*operands, elements=[d.element] * 2)
