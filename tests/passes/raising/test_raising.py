"""-tf-legalize-hlo keeps results, and XLA agrees with what we take a convolution to mean."""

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
)
from support.functions import rewritten
from support.hlo_convolutions import hlo_convolution

import conv_opt

seeds = st.integers(0, 2**32)


@settings(max_examples=settings().max_examples * 2)
@given(seeds, st.sampled_from([1, 2, 2, 3]))
def test_any_convolution_is_raised_and_keeps_its_result(seed, rank):
    text, arguments = hlo_convolution(seed, rank)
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
    if kind[1] == 1:
        raised = rewritten(text, "tf-legalize-hlo")
        np.testing.assert_array_equal(run_on_xla(raised, arguments)[0], expected, err_msg=raised)
