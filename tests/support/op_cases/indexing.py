"""Ops that rank, scan, gather and scatter, ops on bits, and non-maximum suppression."""

import numpy as np

from support.op_case import DTYPES, FLOATS, Operand
from support.op_cases.elementwise import binary, unary
from support.op_cases.table import ANY, INDEX, NUMBER, REAL, row

INTEGERS = ("i32", "i64", "i8", "i16", "ui8", "ui32")

row("BitwiseAnd BitwiseOr BitwiseXor", INTEGERS)(binary())
row("LeftShift RightShift", INTEGERS)(binary(low=-2, high=40))
row("Invert", INTEGERS)(unary())
row("Atan2", FLOATS)(binary())
row("Where", ("i1", "f32", "i32"))(lambda d: d.case(d.tensor(d.shape(1)), elements=["i64"]))


@row("Bitcast", (*REAL, "i16"))
def _(d):
    # Most patterns of bits are no ordinary float, so only a float's own bits become one.
    target = d.choice(INTEGERS)
    parts = DTYPES[target].itemsize // DTYPES[d.element].itemsize
    x = d.tensor([*d.shape(high=3), *[parts] * (parts > 1)])
    if d.element in FLOATS and parts == 1 and d.flip():
        bits = x.array.view(f"int{8 * x.array.itemsize}")
        return d.case(Operand(bits))
    return d.case(x, elements=[target])


@row("TopKV2", REAL)
def _(d):
    if d.element in FLOATS:
        d.avoid_special_values()  # TensorFlow's order with NaN depends on the algorithm.
    shape = [*d.shape(high=2), d.size(1, 7)]
    k = d.ints(d.randint(min(shape[-1], 1), shape[-1]), "i32")
    return d.case(d.tensor(shape), k, elements=[d.element, "i32"], sorted=d.choice([None, True]))


@row("Cumsum Cumprod", NUMBER)
def _(d):
    shape = d.shape(1, 3)
    shape[axis := d.axis(len(shape))] = d.size(1, 6)
    x = d.tensor(shape, low=-2, high=2)
    return d.case(x, d.ints(axis), exclusive=d.flip(), reverse=d.flip())


@row("Roll", ANY)
def _(d):
    shape, count = d.shape(1), d.randint(1, 3)
    shifts, axes = d.each(count, -9, 9), [d.axis(len(shape)) for _ in range(count)]
    if count == 1 and d.flip():
        shifts, axes = shifts[0], axes[0]
    return d.case(d.tensor(shape), d.ints(shifts), d.ints(axes))


@row("MatrixBandPart", ANY)
def _(d):
    shape, index = d.shape(2), d.choice(INDEX)
    return d.case(d.tensor(shape), *(d.ints(d.randint(-1, n), index) for n in shape[-2:]))


def positions(d, distinct=False):
    """The shape of a tensor, indices into it, and the shape of the slices that they name."""
    indexed, rest = d.each(d.randint(1, 2), 1, 4), d.each(d.randint(0, 2), 1, 3)
    places, outer = list(np.ndindex(*indexed)), d.shape(1, 2)
    if distinct and np.prod(outer) > len(places):
        outer = [d.randint(1, len(places))]
    count = int(np.prod(outer))
    chosen = d.sample(places, count) if distinct else d.choices(places, k=count)
    indices = np.array(chosen, DTYPES[d.choice(INDEX)]).reshape(*outer, len(indexed))
    return indexed + rest, Operand(indices), outer + rest


@row("GatherNd", ANY)
def _(d):
    shape, indices, _ = positions(d)
    return d.case(d.tensor(shape), indices)


@row("ScatterNd", REAL)
def _(d):
    shape, indices, slices = positions(d)
    sizes = Operand(np.array(shape, indices.array.dtype), "constant")
    return d.case(indices, d.tensor(slices), sizes)


@row("TensorScatterUpdate", ANY)
@row("TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax", REAL)
def _(d):
    if d.op.endswith(("Min", "Max")):
        d.avoid_special_values()
    shape, indices, slices = positions(d, distinct=d.op.endswith("Update"))
    return d.case(d.tensor(shape), indices, d.tensor(slices))


@row("DynamicStitch", ANY)
def _(d):
    shapes, rest = [d.each(d.randint(0, 2), 1, 3) for _ in range(d.randint(1, 3))], d.shape(0, 2)
    counts = [int(np.prod(shape)) for shape in shapes]
    # Every row is named, and the first tensor's last index comes again in a later one.
    places = d.sample(range(sum(counts)), sum(counts))
    if len(shapes) > 1:
        places = d.sample(range(sum(counts) - 1), sum(counts) - 1)
        places.append(places[counts[0] - 1])
    parts = np.split(np.array(places), np.cumsum(counts)[:-1])
    indices = [d.ints(part.reshape(s), "i32") for part, s in zip(parts, shapes, strict=True)]
    return d.case(*indices, *(d.tensor(shape + rest) for shape in shapes))


def boxes(d, *shape):
    """Large enough to overlap, and some with their corners the other way round."""
    corners = np.array([d.uniform(-0.1, 0.4) for _ in range(4 * int(np.prod(shape)))])
    corners = corners.reshape(-1, 4) + np.array([0, 0, 0.7, 0.7])
    corners[::3] = corners[::3, [2, 1, 0, 3]]
    return Operand(corners.reshape(*shape, 4).astype(np.float32))


@row("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", ("f32",))
@row("NonMaxSuppressionV4 NonMaxSuppressionV5", ("f32",))
def _(d):
    count, version = d.size(4, 12), int(d.op.partition("V")[2] or 1)
    scores = d.tensor([count], low=0, high=1)
    thresholds = [d.choice([0.4, 0.6]), d.choice([-np.inf, 0.2])][: version - 1]
    thresholds += [d.choice([0, 0.5])] * (version == 5)
    return d.case(
        *(boxes(d, count), scores, d.ints(d.randint(1, 8), "i32")),
        *(d.ints(threshold, "f32") for threshold in thresholds),
        elements={4: ["i32", "i32"], 5: ["i32", "f32", "i32"]}.get(version, ["i32"]),
        iou_threshold=d.choice([None, 0.375]) if version == 1 else None,
        pad_to_max_output_size=True if version >= 4 else None,
    )


@row("CombinedNonMaxSuppression", ("f32",))
def _(d):
    d.values = "plain"  # TensorFlow leaves the order of equal scores open.
    batch, count, classes = d.randint(1, 2), d.randint(3, 8), d.randint(1, 3)
    return d.case(
        boxes(d, batch, count, d.choice([1, classes])),
        d.tensor([batch, count, classes], low=0, high=1),
        *(d.ints(d.randint(1, 6), "i32") for _ in range(2)),
        *(d.ints(threshold, "f32") for threshold in (0.5, 0.2)),
        elements=["f32", "f32", "f32", "i32"],
        pad_per_class=d.choice([None, True]),
        clip_boxes=d.choice([None, False]),
    )


row("LegacyCall", ("f32", "i32"))(lambda d: d.case(d.tensor(d.shape()), f="@negate"))
row("Assert", ("f32",))(lambda d: d.case(d.ints(True, "i1"), d.tensor(d.shape()), elements=[]))


@row("RandomUniform", FLOATS)
def _(d):
    # TensorFlow's kernel goes on where it stopped, so no two cases share their seeds.
    return d.case(d.ints(d.shape()), seed=d.randint(-(2**40), 2**40), seed2=d.randint(1, 2**40))
