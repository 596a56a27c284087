"""Generated StableHLO convolutions, with any dimension numbers, window and groups."""

import random

from support.convolution_cases import small_integers, tensor


def hlo_convolution(seed, rank=2, batch_groups=1, transposed=False):
    """A function with any stablehlo.convolution that has a result, and its arguments."""
    rng = random.Random(seed)

    def per_axis(*choices):
        return [rng.choice(choices) for _ in range(rank)]

    groups = rng.choice([1, 1, 2, 3]) if batch_groups == 1 else 1
    inputs, outputs = rng.choice([1, 2]), groups * batch_groups * rng.choice([1, 2, 3])
    sizes, taps, strides = per_axis(1, 2, 4, 5), per_axis(1, 2, 3, 4), per_axis(1, 1, 2, 3)
    gaps, dilations = per_axis(*rng.choice([[1], [2], [1, 2, 3]])), per_axis(1, 1, 2)
    if transposed:
        gaps[rng.randrange(rank)] = rng.choice([2, 2, 3])
        if rng.random() < 0.3:  # As in a decoder, where one convolution computes all phases.
            groups, taps, dilations = 1, [gap * rng.choice([1, 2]) for gap in gaps], [1] * rank
    amounts = rng.choice([(0, 1, 2), (-3, -1, 0, 1, 2, 6)])
    pads, results = [], []
    for size, gap, count, dilation, stride in zip(
        sizes, gaps, taps, dilations, strides, strict=True
    ):
        low = rng.choice(amounts)
        room = (size - 1) * gap + low - (count - 1) * dilation
        pads.append([low, max(rng.choice(amounts), -room)])
        results.append((room + pads[-1][1]) // stride + 1)
    batch = rng.choice([2, 2, None])

    def arranged(first, second, spatial):
        axes = [first, second, *((str(axis), size) for axis, size in enumerate(spatial))]
        names, shape = zip(*rng.sample(axes, len(axes)), strict=True)
        return f"[{', '.join(names)}]", shape

    names, shapes = zip(
        arranged(("b", batch and batch * batch_groups), ("f", inputs * groups), sizes),
        arranged(("i", inputs), ("o", outputs), taps),
        arranged(("b", batch), ("f", outputs), results),
        strict=True,
    )
    x, w, y = map(tensor, shapes)
    text = f"""
    func.func @main(%x: {x}, %w: {w}) -> {y} {{
      %y = stablehlo.convolution(%x, %w) dim_numbers = {"{}x{}->{}".format(*names)},
        window = {{stride = {strides}, pad = {pads}, lhs_dilate = {gaps}, rhs_dilate = {dilations},
                  reverse = {per_axis(0, 0, 1)}}}
        {{batch_group_count = {batch_groups}, feature_group_count = {groups}}} : ({x}, {w}) -> {y}
      return %y : {y}
    }}"""
    return text, [
        small_integers([n or 3 * batch_groups for n in shape], seed) for shape in shapes[:2]
    ]
