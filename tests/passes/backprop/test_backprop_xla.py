"""TensorFlow reads what the lowerings print, prints the same itself, and XLA agrees on results."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.convolution_cases import FILTER, FORWARD, INPUT, random_case
from support.functions import rewritten

pytest.importorskip("tensorflow")
from support.on_xla import run_on_xla, run_passes  # noqa: E402

seeds = st.integers(0, 2**32)
roles = st.sampled_from([FORWARD, INPUT, FILTER])
fewer = settings(max_examples=settings().max_examples // 3)


def assert_xla_agrees(case, pipeline):
    text = rewritten(case.text(), pipeline)
    assert "Backprop" not in text
    [result] = run_on_xla(text, case.arguments)
    np.testing.assert_array_equal(result, case.expected(), err_msg=text, strict=True)


@pytest.mark.parametrize("target", ["stablehlo", "tf"])
@fewer
@given(seeds)
def test_backprop_to_conv_on_xla(target, seed):
    assert_xla_agrees(random_case(seed), f"backprop-to-conv{{target={target}}}")


@fewer
@given(seeds, roles)
def test_dynamic_height_and_width_on_xla(seed, role):
    case = random_case(seed, role, dynamic=["all"])
    assert_xla_agrees(replace(case, form="shape"), "to-stablehlo")


@given(seeds, roles)
def test_xla_legalize_tf_prints_what_tensorflow_prints(seed, role):
    # TensorFlow does not lower the gradients of a depthwise convolution.
    families = ("plain", "volume", "depthwise")[: 2 + (role == FORWARD)]
    text = replace(random_case(seed, role, families, dynamic=[""]), form="constant").text()
    for pipeline in ("xla-legalize-tf", "xla-legalize-tf,hlo-legalize-to-stablehlo"):
        assert rewritten(text, pipeline).strip() == run_passes(text, pipeline).strip()
