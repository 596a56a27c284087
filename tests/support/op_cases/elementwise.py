"""Element-wise ops."""

from support.op_case import FLOATS
from support.op_cases.table import ANY, COMPLEX, INDEX, INEXACT, NUMBER, REAL, SIGNED, row


def unary(result=None, **bounds):
    return lambda d: d.case(d.tensor(d.shape(), **bounds), elements=result)


def binary(result=None, left=None, **right):
    def make(d):
        shape = d.shape()
        x, y = d.tensor(d.narrowed(shape), **left or {}), d.tensor(d.narrowed(shape), **right)
        return d.case(x, y, elements=result)

    return make


row("Relu Relu6", REAL)(unary())
row("Elu Selu Softplus Softsign Ceil Floor Rint Erf Erfc", FLOATS)(unary())
row("Sigmoid Tanh Sin Cos Exp Expm1", INEXACT)(unary())
row("Log Log1p Sqrt Rsqrt Reciprocal", INEXACT)(unary(low=0.1))
row("Abs", SIGNED)(unary())
row("Neg Sign Square", SIGNED + COMPLEX)(unary())
row("Round", (*FLOATS, *INDEX))(unary())
row("LogicalNot", ("i1",))(unary())
row("IsFinite IsInf IsNan", FLOATS)(unary(["i1"]))
row("OnesLike ZerosLike Identity StopGradient Snapshot PreventGradient", ANY)(unary())
row("Add AddV2 Sub Mul", NUMBER)(binary())
row("SquaredDifference", INEXACT + INDEX)(binary())
row("MulNoNan DivNoNan", INEXACT)(binary())
row("Div", NUMBER)(binary(nonzero=True))
row("RealDiv", INEXACT)(binary(nonzero=True))
row("FloorDiv FloorMod", REAL)(binary(nonzero=True))
row("Maximum Minimum", REAL)(binary())
row("Pow", FLOATS + INDEX)(binary(left={"low": 0.1}, low=0, high=3))
row("LogicalAnd LogicalOr", ("i1",))(binary())
row("Greater GreaterEqual Less LessEqual", REAL)(binary(["i1"]))
row("Equal NotEqual", ANY)(binary(["i1"]))


@row("ReluGrad Relu6Grad", REAL)
@row("EluGrad SeluGrad SoftplusGrad SoftsignGrad", FLOATS)
@row("ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad", INEXACT)
def _(d):
    shape = d.shape()
    return d.case(d.tensor(shape), d.tensor(shape))


@row("LeakyRelu LeakyReluGrad", FLOATS)
def _(d):
    shape, alpha = d.shape(), d.choice([None, 0.125, 0.0, -0.5, 1.5])
    return d.case(*(d.tensor(shape) for _ in range(1 + d.op.endswith("Grad"))), alpha=alpha)


@row("CheckNumerics", FLOATS)
def _(d):
    d.avoid_special_values()
    return d.case(d.tensor(d.shape()), message="checked")


@row("IdentityN", ANY)
def _(d):
    elements = [d.element, *d.choices(ANY, k=d.randint(0, 2))]
    return d.case(*(d.tensor(d.shape(), element) for element in elements), elements=elements)


@row("Cast", ANY + COMPLEX)
def _(d):
    target = d.choice(FLOATS if d.element in COMPLEX else ANY)
    # A float that an integer type cannot hold has no defined result.
    if target not in FLOATS and target != "i1" and d.element in FLOATS:
        d.values = "empty" if d.values == "empty" else "plain"
    x = d.tensor(d.shape(), low=0 if target == "ui8" and d.element in FLOATS else -8)
    truncates = (d.element, target) in (("f32", "bf16"), ("f32", "f16"), ("f64", "f32"))
    return d.case(x, elements=[target], Truncate=d.choice([None, False, *[True] * 2 * truncates]))


@row("AddN", NUMBER)
def _(d):
    shape = d.shape()
    return d.case(*(d.tensor(shape) for _ in range(d.randint(1, 4))))


@row("ClipByValue", REAL)
def _(d):
    shape = d.shape()
    low, high = d.choice([[], shape]), d.choice([[], shape])
    return d.case(d.tensor(shape), d.tensor(low, high=2), d.tensor(high, low=2))


@row("SelectV2", ANY)
def _(d):
    shape = d.shape()
    return d.case(*(d.tensor(d.narrowed(shape), element) for element in ("i1", None, None)))


@row("Select", ANY)
def _(d):
    shape = d.shape()
    return d.case(d.tensor(d.choice([[], shape[:1], shape]), "i1"), *map(d.tensor, [shape] * 2))
