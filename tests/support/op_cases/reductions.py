"""Products and reductions."""

from support.op_case import FLOATS, Operand
from support.op_cases.elementwise import unary
from support.op_cases.table import INDEX, INEXACT, REAL, row


@row("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", INEXACT + INDEX)
def _(d):
    batch = [] if d.op == "MatMul" else d.shape(0, 2)
    rows, inner, columns, swaps = d.size(), d.size(), d.size(), (d.flip(), d.flip())
    operands = [
        d.tensor([*(d.narrowed(batch) if "V" in d.op else batch), *sizes[:: -1 if swap else 1]])
        for sizes, swap in zip(([rows, inner], [inner, columns]), swaps, strict=True)
    ]
    names = ("transpose_a", "transpose_b") if d.op == "MatMul" else ("adj_x", "adj_y")
    return d.case(*operands, **dict(zip(names, swaps, strict=True)))


EQUATIONS = (
    "ab,bc->ac abc,cd->abd abc,acd->abd abcd,cde->abe aecd,abcd->acbe ab,ab-> a,b->ba "
    "...ab,...bc->...ac a...b,bc->a...c ab,cd->ac ab->ba abc->b aa->a aab,bc->ac a->aa"
)


@row("Einsum", FLOATS + ("i32",))
def _(d):
    equation, batch = d.choice(EQUATIONS.split()), d.shape(0, 2)
    sizes = {label: [d.size()] for label in "abcde"}
    terms = equation.partition("->")[0].replace("...", ".").split(",")
    shapes = [sum((sizes.get(label) or d.narrowed(batch) for label in t), []) for t in terms]
    return d.case(*map(d.tensor, shapes), equation=equation)


@row("Sum Mean Prod Max Min", REAL)
@row("All Any", ("i1",))
def _(d):
    shape = d.shape()
    if d.op == "Mean" and d.element not in FLOATS:
        shape = [size or 1 for size in shape]
    axes = [a - len(shape) * d.flip() for a in d.sample(range(len(shape)), len(shape)) if d.flip()]
    indices = d.ints(axes[0] if len(axes) == 1 and d.flip() else axes)
    x = d.tensor(shape, low=-1.5, high=1.5) if d.op == "Prod" else d.tensor(shape)
    return d.case(x, indices, keep_dims=d.choice([None, True, False]))


@row("ArgMax ArgMin", REAL)
def _(d):
    shape = d.shape(1)
    shape[axis := d.axis(len(shape))] = d.randint(1, 5)
    return d.case(d.tensor(shape), d.ints(axis), elements=[d.choice(INDEX)])


row("Softmax LogSoftmax", FLOATS)(lambda d: d.case(d.tensor(d.shape(1))))


@row("SoftmaxCrossEntropyWithLogits", FLOATS)
def _(d):
    shape = [d.size(), d.randint(1, 5)]
    labels = d.tensor(d.choice([shape, shape, [1, shape[1]]]), low=0, high=1)
    return d.case(d.tensor(shape), labels, elements=[d.element] * 2)


@row("SparseSoftmaxCrossEntropyWithLogits", FLOATS)
def _(d):
    batch, classes = d.size(), d.randint(1, 5)
    labels = Operand(d.ints(d.each(batch, 0, classes - 1)).array)
    return d.case(d.tensor([batch, classes]), labels, elements=[d.element] * 2)


row("L2Loss", FLOATS)(unary())
