"""Rearranging, joining and splitting."""

from dataclasses import replace
from math import prod

import numpy as np

from support.op_cases.table import ANY, INDEX, REAL, row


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


def _parts_and_axis(d):
    shape, parts = d.shape(1), []
    axis = d.axis(len(shape))
    for _ in range(d.randint(2, 4)):
        shape[axis] = d.size()
        parts.append(d.tensor(shape))
    return parts, axis


@row("ConcatV2", ANY)
def _(d):
    parts, axis = _parts_and_axis(d)
    return d.case(*parts, d.ints(axis))


@row("Concat", ANY)
def _(d):
    parts, axis = _parts_and_axis(d)
    return d.case(d.ints(axis, "i32"), *parts)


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
