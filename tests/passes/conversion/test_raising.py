"""-tf-legalize-hlo keeps results, and XLA agrees with what we take a convolution to mean."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.convolution_cases import (
    FORWARD,
    INPUT,
    assert_gives,
    random_case,
    rewritten,
    small_integers,
    tensor,
)

import conv_opt

seeds = st.integers(0, 2**32)


def hlo_convolution(seed, rank=2, batch_groups=1):
    """A function with any stablehlo.convolution that has a result, and its arguments."""
    rng = random.Random(seed)

    def per_axis(*choices):
        return [rng.choice(choices) for _ in range(rank)]

    groups = rng.choice([1, 1, 2, 3]) if batch_groups == 1 else 1
    inputs, outputs = rng.choice([1, 2]), groups * batch_groups * rng.choice([1, 2, 3])
    sizes, taps, strides = per_axis(1, 2, 4, 5), per_axis(1, 2, 3, 4), per_axis(1, 1, 2, 3)
    gaps, dilations = per_axis(*rng.choice([[1], [2], [1, 2, 3]])), per_axis(1, 1, 2)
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


@settings(max_examples=settings().max_examples * 2)
@given(seeds)
def test_any_2d_convolution_is_raised_and_keeps_its_result(seed):
    text, arguments = hlo_convolution(seed)
    raised = rewritten(text, "tf-legalize-hlo")
    assert "hlo" not in raised
    assert_gives(raised, arguments, conv_opt.evaluate(conv_opt.parse(text), *arguments)[0])


@pytest.mark.parametrize(
    ("role", "lowering"),
    [(INPUT, "backprop-to-conv"), (INPUT, "xla-legalize-tf"), (FORWARD, "xla-legalize-tf")],
)
@given(seeds)
def test_lowering_then_raising_keeps_results(role, lowering, seed):
    case = random_case(seed, role, families=("plain", "depthwise"))
    text = rewritten(case.text(), f"{lowering},tf-legalize-hlo")
    assert "hlo" not in text
    assert_gives(text, case.arguments, case.expected())


@given(seeds, st.sampled_from(["SAME", "VALID"]))
def test_a_strided_backprop_input_comes_back_as_one(seed, padding):
    case = random_case(seed, families=["plain"], dynamic=[""])
    case = replace(case, sizes=(13, 14), strides=(2, 3), taps=(3, 4), padding=padding, groups=1)
    text = rewritten(case.text(), "backprop-to-conv,tf-legalize-hlo")
    assert text.count('"tf.Conv2DBackpropInput"') == 1
    assert "EXPLICIT" not in text and "Reverse" not in text


@settings(max_examples=settings().max_examples // 2)
@given(seeds, st.sampled_from([(2, 1), (2, 1), (2, 1), (1, 1), (3, 1), (2, 2)]))
def test_xla_agrees_before_and_after_raising(seed, kind):
    pytest.importorskip("tensorflow")
    from support.on_xla import run_on_xla

    text, arguments = hlo_convolution(seed, *kind)
    [expected] = run_on_xla(text, arguments)
    assert_gives(text, arguments, expected)
    if kind == (2, 1):
        raised = rewritten(text, "tf-legalize-hlo")
        np.testing.assert_array_equal(run_on_xla(raised, arguments)[0], expected, err_msg=raised)
