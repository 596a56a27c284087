"""The lowerings of convolutions keep results, and target=tf multiplies no inserted zeros.

The interpreter computes the input's gradient by scatter-add, which shares no padding with them.
"""

import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.convolution_cases import (
    FILTER,
    FORWARD,
    INPUT,
    Case,
    assert_gives,
    random_case,
)
from support.functions import rewritten
from support.networks import assert_same_results, networks
from xdsl.parser import Parser
from xdsl.printer import Printer

import conv_opt
from conv_opt.context import new_context
from conv_opt.dialects import tf

TARGETS = ("stablehlo", "mhlo", "tf")
seeds = st.integers(0, 2**32)


def lowered(case, target):
    return rewritten(case.text(), f"backprop-to-conv{{target={target}}}")


def upsampling(size, taps, stride, **settings):
    return Case(
        "plain", INPUT, False, (size,) * 2, (taps,) * 2, (stride,) * 2, (1, 1), "SAME", **settings
    )


def multiplications(text):
    ops = conv_opt.parse(text).walk()
    return sum(op.work() for op in ops if isinstance(op, tf.ConvolutionOp))


@pytest.mark.parametrize("target", TARGETS)
@given(seeds)
def test_backprop_input_is_lowered_and_keeps_its_result(target, seed):
    case = random_case(seed)
    text = lowered(case, target)
    assert "Backprop" not in text
    assert ("hlo." in text) == (target != "tf")
    assert not any(f'"tf.{name}"' in text for name in ("Shape", "ShapeN", "Pack", "Identity"))
    if case.constant_filter:
        assert "reverse" not in text.lower()
    assert_gives(text, case.arguments, case.expected())


@pytest.mark.parametrize("target", ["stablehlo", "tf"])
@given(seeds)
def test_dynamic_height_and_width(target, seed):
    case = random_case(seed, families=("plain", "depthwise"), dynamic=["all"])
    if target == "tf":
        case = replace(case, strides=(case.strides[0],) * 2)
    text = lowered(case, target)
    assert "Backprop" not in text
    # The same code serves inputs of every remainder.
    for extra in range(3):
        grown = replace(case, sizes=(case.sizes[0] + extra, case.sizes[1] + 2 * extra))
        assert_gives(text, grown.arguments, grown.expected())


@given(seeds, st.sampled_from([FORWARD, INPUT, FILTER]))
def test_xla_legalize_tf_keeps_results(seed, role):
    case = random_case(seed, role)
    text = rewritten(case.text(), "xla-legalize-tf")
    assert text.count("mhlo.convolution") == 1
    assert_gives(text, case.arguments, case.expected())
    text = rewritten(text, "hlo-legalize-to-stablehlo")
    assert "mhlo" not in text
    assert_gives(text, case.arguments, case.expected())


@given(networks(), st.sampled_from(TARGETS))
def test_networks_keep_their_results(text, target):
    assert_same_results(text, f"backprop-to-conv{{target={target}}}")


@pytest.mark.parametrize(("taps", "stride"), [(3, 2), (2, 2), (4, 2), (1, 2), (5, 3), (2, 4)])
def test_phases_multiply_as_much_as_the_forward_convolution(taps, stride):
    case = upsampling(12, taps, stride)
    assert multiplications(lowered(case, "tf")) == case.multiplications


@pytest.mark.parametrize(("size", "taps", "stride"), [(8, 2, 2), (64, 4, 2), (16, 16, 8)])
def test_phases_with_one_window_share_a_convolution(size, taps, stride):
    case = upsampling(size, taps, stride)
    text = lowered(case, "tf")
    assert text.count('"tf.Conv2D"') == text.count('"tf.DepthToSpace"') == 1
    assert_gives(text, case.arguments, case.expected())


@pytest.mark.parametrize("taps", [1, 3, 4])
def test_phases_spread_an_infinite_gradient_no_further_than_the_op(taps):
    case = upsampling(8, taps, 2)
    x, w, g, sizes = case.arguments
    g[0, 1, 2, 0] = np.inf
    arguments = (x, np.abs(w) + 1, g, sizes)
    [expected] = conv_opt.evaluate(conv_opt.parse(case.text()), *arguments)
    assert_gives(lowered(case, "tf"), arguments, expected)


@pytest.mark.parametrize("target", TARGETS)
def test_works_between_xdsls_own_parser_and_printer(target):
    case = upsampling(7, 3, 2, groups=2, constant_filter=True)
    source = conv_opt.to_text(conv_opt.parse(case.text()), generic=True)
    module = Parser(new_context(), source).parse_module()
    conv_opt.run_passes(module, f"backprop-to-conv{{target={target}}}")
    Printer(printed := io.StringIO()).print_op(module)
    Parser(new_context(), printed.getvalue()).parse_module().verify()
    assert_gives(printed.getvalue(), case.arguments, case.expected())
