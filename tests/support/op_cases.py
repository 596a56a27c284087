"""Seeded, valid cases of every tf op. They need no TensorFlow.

for case in cases("Conv2D"):
    results = conv_opt.evaluate(case.module(), *case.inputs)
"""

import os
import re
from dataclasses import replace
from itertools import cycle
from math import prod

import numpy as np

from support.op_case import FLOATS, Case, Draw, Operand

__all__ = ["TABLE", "Case", "cases", "some_cases"]

LONG = os.environ.get("HYPOTHESIS_PROFILE") == "long"

SIGNED = (*FLOATS, "i32", "i64", "i8")
REAL = (*SIGNED, "ui8")
COMPLEX = ("complex<f32>",)
INEXACT = FLOATS + COMPLEX
NUMBER = REAL + COMPLEX
ANY = (*REAL, "i1")
INDEX = ("i32", "i64")

TABLE = {}
"""For each op, without "tf.": its element types, and a function from a `Draw` to a `Case`."""


def cases(op, count=2, elements=None, values="plain"):
    """`count` cases for each element type that the op takes, or for those among `elements`.

    `values` is "plain", "ties", "special" or "empty": see `Draw`.
    """
    taken, make = TABLE[op := op.removeprefix("tf.")]
    chosen = [element for element in taken if elements is None or element in elements]
    return [make(Draw(op, element, values, i)) for element in chosen for i in range(count)]


def some_cases(op, values, elements=None, windows=2):
    """A few that cover these kinds of values and each element type. Many more if `LONG`.

    An op with a window, or with as many attributes, gets `windows` cases of each kind.
    """
    chosen = [element for element in TABLE[op][0] if elements is None or element in elements]
    if LONG:
        return [case for kind in values for case in cases(op, 10, chosen, kind)]
    count = windows if re.search("Conv|Pool|Resize|Strided|Einsum", op) else 1
    found = [case for kind in values for case in cases(op, count, chosen[:1], kind)]
    for element, kind in zip(chosen[1:], cycle(values), strict=False):
        found += cases(op, 1, [element], kind)
    return found


def row(ops, elements):
    def add(make):
        TABLE.update(dict.fromkeys(ops.split(), (elements, make)))
        return make

    return add


# Element-wise ops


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
    d.values = d.values.replace("special", "ties")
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


# Windows. Output sizes are worked out here, apart from the geometry module.


class Sliding:
    """An image and a window that fits it."""

    def __init__(self, d, paddings, dilates):
        self.rank = rank = 3 if "3D" in d.op else 2
        self.format = d.choice({2: ["NHWC", "NCHW"], 3: ["NDHWC", "NCDHW"]}[rank])
        self.padding = d.choice(paddings)
        self.window, self.strides = d.each(rank, 1, 5 - rank), d.each(rank, 1, 3)
        self.dilations = d.each(rank, 1, 2 if dilates and d.flip() else 1)
        self.pads, self.input, self.output = [], [], []
        for size, stride, dilation in zip(self.window, self.strides, self.dilations, strict=True):
            extent = (size - 1) * dilation + 1
            most = (3 if dilates else size - 1) * (self.padding == "EXPLICIT")
            self.pads.append(pads := d.each(2, 0, most))
            least = 1 if self.padding == "SAME" else max(extent - sum(pads), 1)
            self.input.append(n := least + d.randint(0, 9 - 2 * rank))
            room = n - 1 if self.padding == "SAME" else n + sum(pads) - extent
            self.output.append(room // stride + 1)

    def arrange(self, batch, sizes, channels):
        return [batch, channels, *sizes] if self.format[1] == "C" else [batch, *sizes, channels]

    @property
    def attributes(self):
        pads = sum(self.arrange([0, 0], self.pads, [0, 0]), [])
        return {
            "data_format": self.format,
            "padding": self.padding,
            "strides": self.arrange(1, self.strides, 1),
            "explicit_paddings": pads if self.padding == "EXPLICIT" else None,
        }


@row("Conv2D Conv2DBackpropInput", (*FLOATS, "i32"))
@row("Conv2DBackpropFilter Conv3D Conv3DBackpropInputV2 Conv3DBackpropFilterV2", FLOATS)
@row("DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput", FLOATS)
@row("DepthwiseConv2dNativeBackpropFilter", FLOATS)
def _(d):
    s = Sliding(d, ["SAME", "VALID"] + ["EXPLICIT"] * ("3D" not in d.op), dilates=True)
    batch, groups, (depth, width) = d.size(1, 2), d.choice([1, 1, 2, 3]), d.each(2, 1, 3)
    if "Depthwise" in d.op:
        depth, filter = 1, [*s.window, groups, width]
    else:
        filter = [*s.window, depth, groups * width]
    input = s.arrange(batch, s.input, groups * depth)
    output = s.arrange(batch, s.output, groups * width)
    x, w, dy = (d.tensor(shape, low=-2, high=2) for shape in (input, filter, output))
    if "BackpropInput" in d.op:
        short = d.op == "Conv2DBackpropInput" and groups == 1 and d.random() < 0.25
        operands = d.ints(s.input if short else input, "i32"), w, dy
    else:
        operands = (x, d.ints(filter, "i32"), dy) if "BackpropFilter" in d.op else (x, w)
    dilations = s.arrange(1, s.dilations, 1) if max(s.dilations) > 1 or d.flip() else None
    return d.case(*operands, dilations=dilations, **s.attributes)


@row("MaxPool", (*FLOATS, "i32", "i8"))
@row("MaxPoolGrad AvgPool AvgPoolGrad", FLOATS)
@row("MaxPool3D MaxPool3DGrad AvgPool3D AvgPool3DGrad", ("f32", "bf16"))
def _(d):
    explicit = d.op in ("MaxPool", "MaxPoolGrad")
    s = Sliding(d, ["SAME", "VALID"] + ["EXPLICIT"] * explicit, dilates=False)
    batch, channels = d.size(1, 2), d.randint(1, 3)
    input, output = (s.arrange(batch, sizes, channels) for sizes in (s.input, s.output))
    attributes = s.attributes | {"ksize": s.arrange(1, s.window, 1)}
    operands = [d.tensor(input)]
    if d.op.startswith("Avg") and d.op.endswith("Grad"):
        operands = [d.ints(input, "i32"), d.tensor(output)]
    elif d.op.endswith("Grad"):
        given = {name: value for name, value in attributes.items() if value is not None}
        forward = Case(d.op.removesuffix("Grad"), tuple(operands), given, (d.element,))
        operands += [Operand(forward.results[0]), d.tensor(output)]
    return d.case(*operands, **attributes)


@row("MaxPoolV2", (*FLOATS, "i32"))
def _(d):
    s = Sliding(d, ["SAME", "VALID"], dilates=False)
    input = d.tensor(s.arrange(d.size(1, 2), s.input, d.randint(1, 3)))
    window = (d.ints(s.arrange(1, sizes, 1), "i32") for sizes in (s.window, s.strides))
    return d.case(input, *window, data_format=s.format, padding=s.padding)


# Per-channel ops


@row("LRN", ("f32", "f16"))
def _(d):
    given = {"alpha": 0.125, "beta": 0.75, "bias": 2.0, "depth_radius": d.randint(0, 3)}
    x = d.tensor([*d.shape(3, 3), d.randint(1, 7)])
    return d.case(x, **{name: value for name, value in given.items() if d.flip()})


@row("BiasAdd BiasAddGrad", (*FLOATS, "i32"))
def _(d):
    format = d.choice([None, "NHWC", "NCHW"])
    shape = d.shape(3 if format == "NCHW" else 2, 5)
    bias = [d.tensor([shape[1 if format == "NCHW" else -1]])] * (d.op == "BiasAdd")
    return d.case(d.tensor(shape), *bias, data_format=format)


@row("FusedBatchNorm FusedBatchNormGrad", ("f32",))
@row("FusedBatchNormV2 FusedBatchNormV3", ("f32", "f16", "bf16"))
@row("FusedBatchNormGradV2 FusedBatchNormGradV3", ("f32", "f16", "bf16"))
def _(d):
    third, training = d.op.endswith("V3"), d.choice([None, True, False, False])
    format = d.choice(["NHWC", "NCHW"] + ["NDHWC", "NCDHW"] * third)
    shape = [d.size(2, 3), *d.each(len(format) - 1, 1, 3)]
    x, channels = d.tensor(shape), [shape[format.index("C")]]
    scale, offset, mean = (d.tensor(channels, "f32", -2, 2) for _ in range(3))
    variance = Operand(np.abs(d.tensor(channels, "f32", low=0.5).array))
    shared = {"data_format": format, "is_training": training, "epsilon": d.choice([None, 0.125])}
    if "Grad" in d.op:
        operands = d.tensor(shape), x, scale, mean, variance, *[d.tensor([], "f32")] * third
        return d.case(*operands, elements=[d.element, *["f32"] * 4], defined=3, **shared)
    return d.case(
        *(x, scale, offset, mean, variance),
        elements=[d.element, *["f32"] * (4 + third)],
        defined=3,
        exponential_avg_factor=d.choice([None, 0.25]),
        **shared,
    )


# Products and reductions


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


# Images


@row("ResizeBilinearGrad ResizeNearestNeighborGrad", FLOATS)
def _(d):
    batch, source, channels = d.size(1, 2), d.each(2, 1, 6), d.randint(1, 3)
    shape = [batch, *d.each(2, 1, 9), channels]
    mode = d.choice([{}, {"align_corners": True}, {"half_pixel_centers": True}])
    if "Nearest" in d.op:
        return d.case(d.tensor(shape), d.ints(source, "i32"), **mode)
    return d.case(d.tensor(shape, "f32"), d.tensor([batch, *source, channels]), **mode)


@row("ResizeBilinear ResizeBicubic ResizeArea ResizeNearestNeighbor", (*FLOATS, "i32", "ui8"))
def _(d):
    images = d.tensor([d.size(1, 2), *d.each(2, 1, 6), d.randint(1, 3)])
    modes = [{}, {"align_corners": True}] + [{"half_pixel_centers": True}] * ("Area" not in d.op)
    result = d.element if "Nearest" in d.op else "f32"
    return d.case(images, d.ints(d.each(2, 1, 9), "i32"), elements=[result], **d.choice(modes))


@row("DepthToSpace SpaceToDepth", ANY)
def _(d):
    block, format = d.randint(2, 3), d.choice([None, "NHWC", "NCHW"])
    space, depth = (1, block**2) if d.op == "DepthToSpace" else (block, 1)
    n, h, w, c = d.size(1, 2), space * d.size(1, 2), space * d.size(1, 3), depth * d.size(1, 2)
    shape = [n, c, h, w] if format == "NCHW" else [n, h, w, c]
    return d.case(d.tensor(shape), block_size=block, data_format=format)


@row("SpaceToBatchND BatchToSpaceND", REAL)
def _(d):
    block = d.each(d.randint(1, 2), 1, 3)
    batch, blocks, rest = d.size(1, 2), d.each(len(block), 2, 3), d.shape(0, 1)
    amounts = [[d.randint(0, size), d.randint(0, size - 1)] for size in block]
    space = [n * size - sum(pair) for n, size, pair in zip(blocks, block, amounts, strict=True)]
    shape = [batch, *space] if d.op == "SpaceToBatchND" else [batch * prod(block), *blocks]
    return d.case(d.tensor(shape + rest), d.ints(block), d.ints(amounts))


# Rearranging


@row("Transpose", ANY)
def _(d):
    shape = d.shape(0, 5)
    return d.case(d.tensor(shape), d.ints(d.sample(range(len(shape)), len(shape))))


@row("Reshape", ANY)
def _(d):
    shape = d.shape()
    mixed, cut = d.sample(shape, len(shape)), d.randint(0, len(shape))
    sizes = d.choice([mixed, [prod(mixed[:cut]), *mixed[cut:]]])
    if sizes and 0 not in sizes and d.flip():
        sizes[d.axis(len(sizes))] = -1
    return d.case(d.tensor(shape), d.ints(sizes))


@row("Squeeze", ANY)
def _(d):
    shape = [d.choice([1, size]) for size in d.shape(0, 5)]
    axes = [a - len(shape) * d.flip() for a, size in enumerate(shape) if size == 1 and d.flip()]
    return d.case(d.tensor(shape), squeeze_dims=axes or d.choice([None, []]))


@row("ExpandDims", ANY)
def _(d):
    shape = d.shape()
    axis = d.axis(len(shape) + 1)
    return d.case(d.tensor(shape), d.ints(d.choice([axis, [axis]])))


@row("ReverseV2", ANY)
def _(d):
    rank = len(shape := d.shape())
    return d.case(d.tensor(shape), d.ints([a - rank * d.flip() for a in range(rank) if d.flip()]))


@row("Tile", ANY)
def _(d):
    shape = d.shape(0, 3)
    return d.case(d.tensor(shape), d.ints([d.size(1, 3) for _ in shape]))


@row("BroadcastTo", ANY)
def _(d):
    shape = d.shape()
    return d.case(d.tensor(d.narrowed(shape)), d.ints(shape))


row("Fill", ANY)(lambda d: d.case(d.ints(d.shape()), d.tensor([])))


@row("Pad PadV2 MirrorPad", REAL)
def _(d):
    shape, mode = d.shape(1), d.choice(["REFLECT", "SYMMETRIC"]) if "Mirror" in d.op else None
    if mode == "REFLECT":
        shape = [size or 1 for size in shape]
    pads = [d.each(2, 0, min(size - (mode == "REFLECT"), 2) if mode else 2) for size in shape]
    return d.case(d.tensor(shape), d.ints(pads), *[d.tensor([])] * (d.op == "PadV2"), mode=mode)


@row("Slice", ANY)
def _(d):
    shape, index = d.shape(1), d.choice(INDEX)
    begin = [d.randint(0, max(size - 1, 0)) for size in shape]
    sizes = [d.choice([-1, d.randint(min(n, 1), n - b)]) for n, b in zip(shape, begin, strict=True)]
    return d.case(d.tensor(shape), d.ints(begin, index), d.ints(sizes, index))


@row("StridedSlice StridedSliceGrad", ANY)
def _(d):
    shape, index = [d.size(2, 5) for _ in range(d.choice([1, 1, 2, 3, 4]))], d.choice(INDEX)
    entries = shape[: d.randint(1, len(shape))]
    if d.random() < 0.3:
        entries = ["ellipsis", *shape[d.randint(0, len(shape)) :]]
    if d.random() < 0.3:
        entries.insert(d.randint(0, len(entries)), "new_axis")
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    bounds = []
    for i, size in enumerate(entries):
        if isinstance(size, str):
            masks[size] |= 1 << i
            bounds.append((0, 0, 1))
        elif size and d.random() < 0.25:
            masks["shrink_axis"] |= 1 << i
            bounds.append((at := d.axis(size), at + 1, 1))
        else:
            masks["begin"] |= d.flip() << i
            masks["end"] |= d.flip() << i
            bounds.append((*d.each(2, -size - 1, size + 1), d.choice([1, 1, 2, -1, -2])))
    operands = [d.ints(column, index) for column in zip(*bounds, strict=True)]
    case = d.case(d.tensor(shape), *operands, **{f"{k}_mask": v for k, v in masks.items()})
    if d.op == "StridedSlice":
        return case
    dy = d.tensor(replace(case, op="StridedSlice").results[0].shape)
    return d.case(d.ints(shape, index), *operands, dy, **case.attributes)


@row("Gather GatherV2", ANY)
def _(d):
    shape = d.shape(1)
    axis = d.randrange(len(shape)) if d.op == "GatherV2" else 0
    shape[axis], batch = d.randint(1, 4), d.randint(0, axis)
    sizes = shape[:batch] + d.shape(0, 2)
    indices = d.ints(np.reshape(d.each(prod(sizes), 0, shape[axis] - 1), sizes))
    if d.op == "Gather":
        return d.case(d.tensor(shape), indices)
    return d.case(d.tensor(shape), indices, d.ints(axis - len(shape) * d.flip()), batch_dims=batch)


@row("OneHot", ANY)
def _(d):
    shape, depth = d.shape(0, 3), d.size()
    indices = d.tensor(shape, d.choice([*INDEX, "ui8"]), low=-1, high=depth)
    axis = d.choice([None, d.randint(-1, len(shape))])
    return d.case(indices, d.ints(depth, "i32"), d.tensor([]), d.tensor([]), axis=axis)


@row("EnsureShape", ANY)
def _(d):
    shape = d.shape()
    sizes = "x".join(d.choice(["?", str(size)]) for size in shape)
    return d.case(d.tensor(shape), shape=f"#tf_type.shape<{d.choice([sizes, sizes, '*'])}>")


# Joining and splitting


@row("ConcatV2", ANY)
def _(d):
    shape, parts = d.shape(1), []
    axis = d.axis(len(shape))
    for _ in range(d.randint(2, 4)):
        shape[axis] = d.size()
        parts.append(d.tensor(shape))
    return d.case(*parts, d.ints(axis))


@row("Pack", ANY)
def _(d):
    shape = d.shape(0, 3)
    return d.case(*map(d.tensor, [shape] * d.randint(1, 3)), axis=d.axis(len(shape) + 1))


@row("Split SplitV Unpack", ANY)
def _(d):
    shape, count = d.shape(1), d.randint(1, 3)
    axis, results = d.axis(len(shape)), [d.element] * count
    if d.op == "Unpack":
        shape[axis] = count
        return d.case(d.tensor(shape), elements=results, axis=axis)
    if d.op == "Split":
        shape[axis] *= count
        return d.case(d.ints(axis, "i32"), d.tensor(shape), elements=results)
    sizes = [d.size() for _ in results]
    shape[axis] = sum(sizes)
    if count > 1 and d.flip():
        sizes[d.axis(count)] = -1
    return d.case(d.tensor(shape), d.ints(sizes), d.ints(axis, "i32"), elements=results)


# Shapes and constants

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


# Calls and variables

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
