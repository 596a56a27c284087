"""The measurements behind the rules of --to-iree: single layers, in each form that fits them.

    python benchmarks/iree_layers.py [--cpu CPU] [LAYER...]

A layer is like 1x32x32x64:3x3:128, the input, the taps and the outputs. `:s2`, `:d2` and `:g4` add
a stride, a dilation and groups, and `:i8` makes it an integer one. A batch of ? is run as 1.
Each figure is a speed-up over the plain convolution. A star marks the form that the job chooses.
"""

import argparse
from functools import partial
from math import prod

import numpy as np
from iree_runner import compiled, least_seconds

import conv_opt
from conv_opt.diagnostics import Declined
from conv_opt.ir.symbols import all_functions
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.targets.iree import direct, products, rules, winograd
from conv_opt.passes.targets.iree.substitutes import UseTensorReshape
from conv_opt.rewrite.pattern import apply_patterns

LAYERS = [
    "1x32x32x32:3x3:16",
    "1x56x56x64:3x3:64",
    "1x8x8x256:3x3:256",
    "1x4x4x512:3x3:512",
    "1x32x32x64:3x3:128:s2",
    "1x32x32x32:3x3:32:d2",
    "1x14x14x256:1x1:1024",
    "1x28x28x128:3x3:128:g32",
    "1x16x16x16x16:3x3x3:16",
]


def tensor(shape: list, element: str) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def layer(spec: str) -> tuple[str, np.ndarray]:
    """A convolution with SAME padding, a bias and a ReLU, and an input for it."""
    image, window, outputs, *more = spec.split(":")
    settings = {"s": 1, "d": 1, "g": 1, "i": 0} | {word[0]: int(word[1:]) for word in more}
    batch, *sizes = image.split("x")
    *sizes, channels = map(int, sizes)
    taps, stride, gap = list(map(int, window.split("x"))), settings["s"], settings["d"]
    dtype, factor, total = (np.int8, "i8", "i32") if settings["i"] else (np.float32, "f32", "f32")
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 20, (*taps, channels // settings["g"], int(outputs))).astype(dtype)
    bias = rng.normal(0, 20, int(outputs)).astype(np.int32 if settings["i"] else dtype)
    x, w = tensor([batch, *sizes, channels], factor), tensor(weights.shape, factor)
    y = tensor([batch, *(-(-size // stride) for size in sizes), outputs], total)
    axes, pads = ", ".join(map(str, range(len(taps)))), [(n - 1) * gap for n in taps]
    text = f"""func.func @main(%x: {x}) -> {y} {{
      %w = stablehlo.constant dense<"0x{weights.tobytes().hex()}"> : {w}
      %b = stablehlo.constant dense<"0x{bias.tobytes().hex()}"> : {tensor([outputs], total)}
      %0 = stablehlo.convolution(%x, %w)
        dim_numbers = [b, {axes}, f]x[{axes}, i, o]->[b, {axes}, f],
        window = {{stride = {[stride] * len(taps)}, rhs_dilate = {[gap] * len(taps)},
                  pad = {[[n // 2, n - n // 2] for n in pads]}}}
        {{batch_group_count = 1, feature_group_count = {settings["g"]}}} : ({x}, {w}) -> {y}
      %1 = "tf.AddV2"(%0, %b) : ({y}, {tensor([outputs], total)}) -> {y}
      %2 = "tf.Relu"(%1) : ({y}) -> {y}
      return %2 : {y}
    }}"""
    shape = (1 if batch == "?" else int(batch), *sizes, channels)
    return text, rng.normal(0, 20, shape).astype(dtype)


def forms_for(layer: rules.Layer) -> dict[str, rules.Form]:
    if layer.groups > 1:
        depthwise = layer.inputs == 1
        return {"taps": direct.as_weighted_taps} if depthwise else {"groups": direct.group_by_group}
    forms = {"panels": products.as_product}
    if layer.is_static and layer.positions <= 256:
        forms["transposed"] = partial(products.as_product, times=products.times_transposed)
    if prod(layer.taps) > 1:
        forms["direct"] = direct.without_patches
    if layer.outputs > 64:
        forms["blocks"] = direct.block_by_block
    if rules.suits_winograd(layer):
        for side in (2, 4):
            forms[f"Winograd {side}"] = partial(winograd.as_winograd, tile=(side,) * layer.rank)
    return forms


def rewritten(text: str, choose) -> str:
    module = conv_opt.run_passes(conv_opt.parse(text), "to-stablehlo")
    (function,) = all_functions(module)
    apply_patterns(function, rules.ChooseForm(choose))
    canonicalize(function)
    apply_patterns(function, UseTensorReshape())
    return conv_opt.to_text(module)


def row(spec: str, cpu: str) -> str:
    (text, image), forms = layer(spec), {}

    def survey(layer: rules.Layer) -> rules.Form:
        forms.update(forms_for(layer))
        raise Declined("is the peer")

    texts = {"plain": rewritten(text, survey)}
    texts |= {name: rewritten(text, lambda _, f=form: f) for name, form in forms.items()}
    chosen = rewritten(text, partial(rules.choose, may_round=True))
    runners = [compiled(each, cpu) for each in texts.values()]
    (expected,), *others = (run(image) for run in runners)
    for (result,) in others:
        np.testing.assert_allclose(result, expected, atol=1e-4 * np.abs(expected).max())
    seconds = least_seconds(runners, [image])
    cells = (
        f"{name}{'*' * (each == chosen)} {seconds[0] / own:.2f}"
        for (name, each), own in zip(texts.items(), seconds, strict=True)
    )
    return f"{spec:28} {1e3 * seconds[0]:7.3f} ms  {', '.join(cells)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--cpu", default="host")
    parser.add_argument("layers", nargs="*", default=LAYERS)
    flags = parser.parse_args()
    for name in flags.layers:
        print(row(name, flags.cpu), flush=True)
