"""--backprop-to-conv=phases=true keeps results, and stays in the dialect that it finds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.convolution_cases import assert_gives, random_case
from support.functions import rewritten
from support.hlo_convolutions import hlo_convolution

import conv_opt

PHASES = "backprop-to-conv{phases=true}"
seeds, ranks = st.integers(0, 2**32), st.integers(1, 3)


@settings(max_examples=settings().max_examples * 2)
@given(seeds, ranks)
def test_any_transposed_convolution_is_split_and_keeps_its_result(seed, rank):
    text, arguments = hlo_convolution(seed, rank, transposed=True)
    split = rewritten(text, PHASES)
    assert "lhs_dilate" not in split and "tf." not in split
    assert_gives(split, arguments, conv_opt.evaluate(conv_opt.parse(text), *arguments)[0])


@given(seeds)
def test_tf_ops_give_what_the_tf_target_gives(seed):
    text = random_case(seed).text()
    assert rewritten(text, PHASES) == rewritten(text, "backprop-to-conv{target=tf}")


@pytest.mark.parametrize("dialect", ["stablehlo", "mhlo"])
@given(seeds)
def test_a_lowered_backprop_input_keeps_its_result(dialect, seed):
    case = random_case(seed, dynamic=[""])
    text = rewritten(case.text(), f"backprop-to-conv{{target={dialect}}},{PHASES}")
    assert_gives(text, case.arguments, case.expected())


@settings(max_examples=settings().max_examples // 4)
@given(seeds, ranks)
def test_xla_agrees_before_and_after(seed, rank):
    pytest.importorskip("tensorflow")
    from support.on_xla import run_on_xla

    text, arguments = hlo_convolution(seed, rank, transposed=True)
    [expected], [result] = (run_on_xla(each, arguments) for each in (text, rewritten(text, PHASES)))
    np.testing.assert_array_equal(result, expected, err_msg=text)
