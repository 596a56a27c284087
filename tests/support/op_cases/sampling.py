"""Images read through windows, boxes or a filter, and two gradients of layers."""

import numpy as np

from support.op_case import FLOATS, Operand
from support.op_cases.table import REAL, row

FILTERS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle"]
FILTERS += ["keyscubic", "mitchellcubic"]


def floats(d, values):
    return Operand(np.array(values, np.float32), d.choice(["argument", "constant"]))


@row("MaxPoolWithArgmax", (*FLOATS, "i32", "ui8"))
def _(d):
    ksize, strides = d.each(2, 1, 3), d.each(2, 1, 3)
    image = d.tensor(
        [d.randint(1, 2), *(size + d.randint(0, 4) for size in ksize), d.randint(1, 3)]
    )
    return d.case(
        image,
        elements=[d.element, "i64"],
        ksize=[1, *ksize, 1],
        strides=[1, *strides, 1],
        padding=d.choice(["SAME", "VALID"]),
        include_batch_in_index=d.choice([None, False, True, True]),
    )


@row("ExtractImagePatches", REAL)
def _(d):
    ksizes = d.each(2, 1, 3)
    strides, rates = d.choice([(ksizes, [1, 1]), *[(d.each(2, 1, 4), d.each(2, 1, 2))] * 2])
    sizes = [(size - 1) * rate + d.randint(1, 6) for size, rate in zip(ksizes, rates, strict=True)]
    window = {"ksizes": ksizes, "strides": strides, "rates": rates}
    return d.case(
        d.tensor([d.size(1, 2), *sizes, d.randint(1, 3)]),
        padding=d.choice(["SAME", "VALID"]),
        **{name: [1, *values, 1] for name, values in window.items()},
    )


@row("CropAndResize", ("f32", "f16", "f64", "i32", "ui8"))
def _(d):
    batch, count = d.randint(1, 3), d.size(1, 4)
    edges = [d.choice([0, 1, 0.5, d.random(), d.uniform(-0.3, 1.3)]) for _ in range(4 * count)]
    return d.case(
        d.tensor([batch, *d.each(2, 1, 7), d.randint(1, 3)]),
        floats(d, np.reshape(edges, (count, 4))),
        Operand(np.array(d.each(count, 0, batch - 1), np.int32)),
        d.ints(d.each(2, 1, 6), "i32"),
        elements=["f32"],
        method=d.choice([None, "bilinear", "nearest"]),
        extrapolation_value=d.choice([None, -1.5]),
    )


@row("ScaleAndTranslate", ("f32", "f16", "f64", "i32", "ui8"))
def _(d):
    source, target = d.each(2, 1, 12), d.each(2, 1, 9)
    scale, translation = np.divide(target, source), [0, 0]
    if d.flip():
        scale, translation = ([d.uniform(low, 2) for _ in range(2)] for low in (0.3, -2))
    image = d.tensor([d.size(1, 2), *source, d.randint(1, 3)]).array
    kind = d.choice(["argument", "constant", "constant"])
    return d.case(
        Operand(np.where(np.isfinite(image), image, 1)),  # How far a NaN spreads is not settled.
        d.ints(target, "i32"),
        *(Operand(np.array(pair, np.float32), kind) for pair in (scale, translation)),
        elements=["f32"],
        kernel_type=d.choice([None, *FILTERS]),
        antialias=d.choice([None, True, False]),
    )


@row("MirrorPadGrad", (*FLOATS, "i32"))
def _(d):
    mode, shape = d.choice(["REFLECT", "SYMMETRIC"]), [size or 1 for size in d.shape(1)]
    pads = [d.each(2, 0, min(size - (mode == "REFLECT"), 2)) for size in shape]
    padded = [size + sum(pair) for size, pair in zip(shape, pads, strict=True)]
    return d.case(d.tensor(padded), d.ints(pads), mode=mode)


@row("LRNGrad", ("f32", "f16"))
def _(d):
    given = {"alpha": 0.125, "beta": 0.75, "bias": 2.0, "depth_radius": d.randint(0, 3)}
    shape = [*d.shape(3, 3), d.randint(1, 7)]
    tensors = (d.tensor(shape, low=-2, high=2) for _ in range(3))
    return d.case(*tensors, **{name: value for name, value in given.items() if d.flip()})
