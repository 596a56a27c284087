"""Jobs keep each element of a random network's results, also where types lack ranks and sizes."""

import pytest
from hypothesis import settings
from support.conditioning import Expected
from support.functions import rewritten
from support.random_networks import random_inputs, random_network
from support.vague_types import vague

import conv_opt

SEEDS = range(settings().max_examples // 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_results_stay(seed):
    module = conv_opt.parse(text := random_network(seed))
    expected = {kind: Expected(module, xs) for kind, xs in random_inputs(module, seed).items()}
    text = vague(text, seed) if seed % 2 else text
    for job in ("lift-convs", "to-nchw", "to-nhwc", "backprop-to-conv", "to-stablehlo"):
        after = conv_opt.parse(rewritten(text, job))
        for kind, each in expected.items():
            assert not each.fault_in(conv_opt.evaluate(after, *each.arguments)), (job, kind)
