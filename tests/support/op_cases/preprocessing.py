"""What preprocessing brings: colours, warps, bins, diagonals, and the rarer functions."""

import numpy as np

from support.op_case import FLOATS, Operand
from support.op_cases.elementwise import binary, unary
from support.op_cases.table import ANY, COMPLEX, INDEX, NUMBER, REAL, row

COUNTABLE = ("f32", "f64", *INDEX)

row("Asinh Atan Cosh Sinh", FLOATS)(unary())
row("Acos Asin Atanh Tan", FLOATS)(unary(low=-0.99, high=0.99))
row("Acosh", FLOATS)(unary(low=1))
row("Xlogy Xlog1py", ("f32", "f16", "f64"))(binary(low=0.1))
row("Xdivy", ("f32", "f16", "f64"))(binary())
row("Mod TruncateMod", COUNTABLE)(binary(nonzero=True))
row("TruncateDiv", ("f32", "f64", *INDEX, "i8", "ui8"))(binary(nonzero=True))


def indices(d, shape, low, high, element="i32"):
    return Operand(d.ints(d.each(int(np.prod(shape)), low, high), element).array.reshape(shape))


@row("RGBToHSV HSVToRGB", ("f32", "f64"))
def _(d):
    d.avoid_special_values()
    return d.case(d.tensor([*d.shape(0, 3), 3], low=0, high=1))


@row("AdjustHue AdjustSaturation AdjustContrastv2", ("f32",))
def _(d):
    d.avoid_special_values()
    images = d.tensor([*d.shape(2, 3), d.size() if "Contrast" in d.op else 3], low=0, high=1)
    return d.case(images, Operand(np.array(d.uniform(-1, 2), np.float32)))


@row("UnsortedSegmentSum UnsortedSegmentProd", NUMBER)
@row("UnsortedSegmentMax UnsortedSegmentMin", REAL)
def _(d):
    d.avoid_special_values()
    outer, count = d.shape(0, 2), d.size()
    ids = indices(d, outer, -1, count - 1, d.choice(INDEX))
    return d.case(d.tensor(outer + d.shape(0, 2), low=-2, high=2), ids, d.ints(count))


@row("Bincount DenseBincount", COUNTABLE)
def _(d):
    dense, shape = d.op == "DenseBincount", d.shape(1, 2)
    element, only_ones = (
        (d.choice(INDEX), d.choice([None, False, True])) if dense else ("i32", None)
    )
    weights = d.tensor([0] if only_ones or d.flip() else shape)
    values, size = indices(d, shape, 0, 4, element), d.ints(d.size(1, 6), element)
    return d.case(values, size, weights, binary_output=only_ones)


@row("Bucketize", COUNTABLE)
def _(d):
    boundaries = sorted(d.choices([-2.5, -1.0, 0.0, 0.5, 1.0, 3.0], k=d.size(1, 5)))
    return d.case(d.tensor(d.shape()), elements=["i32"], boundaries=boundaries)


@row("LowerBound UpperBound", ("f32", "f16", "f64", *INDEX, "ui8"))
def _(d):
    values = d.tensor([rows := d.size(), d.size()])
    d.avoid_special_values()
    ordered = Operand(np.sort(d.tensor([rows, d.size(1, 6)]).array))
    return d.case(ordered, values, elements=[d.choice(INDEX)])


@row("InTopKV2", INDEX)
def _(d):
    rows, classes = d.size(2, 6), d.randint(1, 4)
    scores, targets = d.tensor([rows, classes], "f32"), indices(d, [rows], -1, classes, d.element)
    return d.case(scores, targets, d.ints(d.randint(0, 3), d.element), elements=["i1"])


@row("Dilation2D", REAL)
def _(d):
    channels, taps, rates = d.randint(1, 3), d.each(2, 1, 3), d.each(2, 1, 2)
    padding = d.choice(["SAME", "VALID"])
    least = [1 if padding == "SAME" else (n - 1) * r + 1 for n, r in zip(taps, rates, strict=True)]
    images = d.tensor([d.size(1, 2), *(n + d.randint(0, 4) for n in least), channels])
    window = {"strides": [1, *d.each(2, 1, 3), 1], "rates": [1, *rates, 1], "padding": padding}
    return d.case(images, d.tensor([*taps, channels]), **window)


@row("ImageProjectiveTransformV2 ImageProjectiveTransformV3", (*FLOATS, "i32", "ui8"))
def _(d):
    d.avoid_special_values()
    images = d.tensor([batch := d.size(1, 2), *d.each(2, 1, 5), d.randint(1, 2)])
    # Eighths are exact, so no rounding decides which pixel is the nearest.
    transforms = np.array([d.each(8, -20, 20) for _ in range(d.choice([1, batch or 1]))]) / 8
    transforms[:, 6:] = d.choice([(0, 0), (0, 0), (1, 0), (0, -1)])
    fill = [Operand(np.array(d.randint(0, 5), np.float32))] * d.op.endswith("3")
    return d.case(
        images,
        Operand(transforms.astype(np.float32)),
        d.ints(d.each(2, 1, 3), "i32"),
        *fill,
        interpolation=d.choice(["NEAREST", "BILINEAR"]),
        fill_mode=d.choice([None, "CONSTANT", "NEAREST", "REFLECT", "WRAP"]),
    )


@row("MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3", ANY)
def _(d):
    batch, (height, width) = d.shape(0, 2), d.each(2, 1, 5)
    low, high = sorted(d.each(2, 1 - height, width - 1))
    low = d.choice([low, low, high])
    k = d.ints([low, high] if low < high else d.choice([low, [low], [low, low]]), "i32")
    longest = min(height + min(high, 0), width - max(low, 0))
    packed = d.tensor([*batch, *[high - low + 1] * (low < high), longest])
    matrices, padding = d.tensor([*batch, height, width]), d.tensor([])
    sizes = [
        d.ints(d.choice([size, -1]) if low == high else size, "i32") for size in (height, width)
    ]
    operands = {
        "MatrixDiagV3": (packed, k, *sizes, padding),
        "MatrixDiagPartV3": (matrices, k, padding),
        "MatrixSetDiagV3": (matrices, packed, k),
    }
    align = d.choice([None, "LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"])
    return d.case(*operands[d.op], align=align)


@row("XlaDynamicUpdateSlice", ANY)
def _(d):
    shape = d.shape(1, 4)
    update = d.tensor([d.randint(min(size, 1), size) for size in shape])
    return d.case(d.tensor(shape), update, indices(d, [len(shape)], -1, 3, d.choice(INDEX)))


@row("ReverseSequence", ANY)
def _(d):
    shape = d.shape(2, 4)
    batch, sequence = d.sample(range(len(shape)), 2)
    lengths = indices(d, [shape[batch]], 0, shape[sequence], d.choice(INDEX))
    return d.case(d.tensor(shape), lengths, batch_dim=batch or None, seq_dim=sequence)


@row("BroadcastArgs", INDEX)
def _(d):
    shape = d.shape()
    return d.case(*(d.ints(d.narrowed(shape), d.element) for _ in range(2)))


@row("MatrixInverse MatrixSolve MatrixDeterminant", ("f32", "f64", *COMPLEX))
def _(d):
    d.avoid_special_values()
    batch, size = d.shape(0, 2), d.size()
    # A large entry in each row and column keeps it well conditioned, and needs rows swapped.
    small = d.tensor([*batch, size, size], low=-2, high=2).array
    matrix = small + 30 * np.eye(size, dtype=small.dtype)[d.sample(range(size), size)]
    rhs = [d.tensor([*batch, size, d.size()])] * (d.op == "MatrixSolve")
    adjoint = None if "Determinant" in d.op else d.choice([None, False, True, True])
    return d.case(Operand(matrix), *rhs, adjoint=adjoint)


@row("Cross", REAL)
def _(d):
    shape = [*d.shape(0, 3), 3]
    return d.case(d.tensor(shape), d.tensor(shape))
