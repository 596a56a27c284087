"""StableHLO convolutions with constant weights, which are small integers as their inputs are."""

import random

import numpy as np

from conv_opt.ir.geometry import Window

TYPES = {
    "f32": (np.float32, "f32"),
    "f16": (np.float16, "f16"),
    "i8": (np.int8, "i32"),
    "ui8": (np.uint8, "i32"),
}
"""Each with the type of its sums."""


def _tensor(shape, element):
    return f"tensor<{'x'.join('?' if n is None else str(n) for n in shape)}x{element}>"


def layer(
    shape, taps, outputs, *, strides=None, dilations=None, pads=None, groups=1, element="f32",
    precision="DEFAULT", spoiled=None, name="main", seed=0,
):  # fmt: skip
    """A function and its argument. `spoiled` takes the place of one weight."""
    rng, (dtype, total), ones = np.random.default_rng(seed), TYPES[element], [1] * len(taps)
    strides, dilations = list(strides or ones), list(dilations or ones)
    pads = pads or [[(n - 1) // 2, n // 2] for n in taps]
    bound = 4 if element.startswith("f") else 128
    weights = rng.integers(-bound, bound, (*taps, shape[-1] // groups, outputs)).astype(dtype)
    if spoiled is not None:
        weights.flat[0] = spoiled
    sizes = Window(taps, strides, dilations, pads).output_sizes(shape[1:-1])
    x, w = _tensor(shape, element), _tensor(weights.shape, element)
    y, axes = _tensor((shape[0], *sizes, outputs), total), ", ".join(map(str, range(len(taps))))
    text = f"""func.func @{name}(%x: {x}) -> {y} {{
      %w = stablehlo.constant dense<"0x{weights.tobytes().hex()}"> : {w}
      %y = stablehlo.convolution(%x, %w)
        dim_numbers = [b, {axes}, f]x[{axes}, i, o]->[b, {axes}, f],
        window = {{stride = {strides}, pad = {pads}, rhs_dilate = {dilations}}}
        {{batch_group_count = 1, feature_group_count = {groups}, precision_config = [
          #stablehlo<precision {precision}>, #stablehlo<precision {precision}>]}}
        : ({x}, {w}) -> {y}
      return %y : {y}
    }}"""
    if np.prod(shape[1:]) > 1 << 20:  # Such a layer is only there to be looked at.
        return text, None
    return text, rng.integers(-bound, bound, (shape[0] or 3, *shape[1:])).astype(dtype)


def random_layer(seed, groups=1, inputs=None, outputs=None):
    rng = random.Random(seed)
    rank = rng.choice([1, 2, 2, 3])

    def per_axis(*choices):
        return [rng.choice(choices) for _ in range(rank)]

    taps, dilations, sizes = per_axis(1, 2, 3), per_axis(1, 1, 2), per_axis(1, 4, 5, 7)
    lows = per_axis(-2, 0, 0, 1, 2)
    pads = [
        [low, max(rng.choice([-1, 0, 1, 3]), (count - 1) * gap + 1 - size - low)]
        for low, count, gap, size in zip(lows, taps, dilations, sizes, strict=True)
    ]
    return layer(
        (rng.choice([1, 2, None]), *sizes, groups * (inputs or rng.choice([1, 3, 5, 6, 8, 12]))),
        taps,
        outputs or groups * rng.choice([1, 2, 17]),
        strides=per_axis(1, 1, 2, 3),
        dilations=dilations,
        pads=pads,
        groups=groups,
        element=rng.choice(["f32", "f32", "f32", "f16", "i8", "ui8"]),
        seed=seed,
    )
