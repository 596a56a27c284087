"""Random ONNX graphs compute what ONNX Runtime does, in our interpreter and on LiteRT."""

import os

import pytest
from support.onnx_graphs import assert_converts
from support.onnx_networks import LAYERS, Network

COUNT = {"thorough": 100, "long": 3000}.get(os.environ.get("HYPOTHESIS_PROFILE"), 30)


@pytest.mark.parametrize("seed", range(COUNT))
def test_mixed_layers(seed):
    network = Network(seed)
    assert_converts(network.proto, *network.samples)


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.__name__)
def test_each_layer(layer):
    networks = (Network(seed, [layer], depth=2) for seed in range(10 * COUNT))
    with_layer = (network for network in networks if network.nodes)
    for _ in range(COUNT // 15):
        network = next(with_layer)
        assert_converts(network.proto, *network.samples)
