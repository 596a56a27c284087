"""The jobs on StableHLO: generated networks are lowered first."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.branching import branching_network
from support.commands import EXAMPLES
from support.functions import rewritten
from support.lowering import lowered
from support.networks import assert_same_results, network

from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.symbols import is_lifted
from conv_opt.ir.walking import all_ops, enclosing_function

seeds = st.integers(0, 2**32)
few = settings(max_examples=settings().max_examples // 4)


def in_stablehlo(seed):
    if seed % 5 == 0:
        return lowered(branching_network(seed, steps=2, variables=False))
    return lowered(network(seed, 3 + seed % 6, dynamic_batch=seed % 3 == 0))


def after(pipeline, seed):
    ops = all_ops(assert_same_results(in_stablehlo(seed), pipeline))
    assert {op.dialect_name() for op in ops} <= {"func", "stablehlo"}
    return [op for op in ops if isinstance(op, hlo.ConvolutionOp)]


@few
@given(seeds)
def test_every_convolution_is_lifted(seed):
    assert all(is_lifted(enclosing_function(op)) for op in after("lift-convs", seed))


@few
@given(seed=seeds)
@pytest.mark.parametrize("pipeline", ["to-nchw", "to-nhwc", "lift-convs,to-nchw"])
def test_every_convolution_is_switched(pipeline, seed):
    assert all(op.has_format(pipeline.endswith("nchw")) for op in after(pipeline, seed))


@few
@given(seed=seeds)
@pytest.mark.parametrize(
    "pipeline", ["canonicalize,cse", "lift-convs,to-stablehlo{composites=true}"]
)
def test_results_stay(pipeline, seed):
    after(pipeline, seed)


def composites(text):
    lifted = rewritten(text, "lift-convs")
    # Without strides, a transposed convolution is an ordinary one in StableHLO.
    return Counter(
        re.findall(r"func private @composite_(\w+)_fn", lifted.replace("_transpose", ""))
    )


@pytest.mark.parametrize("example", ["unet", "dcgan"])
def test_the_names_are_those_of_tf(example):
    text = (EXAMPLES / f"{example}.mlir").read_text()
    convolutions = Counter({k: n for k, n in composites(text).items() if "conv" in k})
    assert convolutions and convolutions <= composites(lowered(text))
