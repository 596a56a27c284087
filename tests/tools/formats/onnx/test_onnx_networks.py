"""Random ONNX graphs compute what ONNX Runtime does, in our interpreter and in our files."""

import os

import pytest
from support import onnx_files
from support.litert import assert_agree
from support.onnx_graphs import assert_converts, on_onnxruntime
from support.onnx_networks import LAYERS, Network

import conv_opt

COUNT = {"thorough": 100, "long": 3000}.get(os.environ.get("HYPOTHESIS_PROFILE"), 30)


@pytest.mark.parametrize("seed", range(COUNT))
def test_mixed_layers(seed):
    network = Network(seed)
    assert_converts(network.proto, *network.samples)
    run = onnx_files.load(onnx_files.exported(conv_opt.load(network.proto)))
    for arrays in network.samples:
        assert_agree(run(*arrays), on_onnxruntime(network.proto, *arrays), 2e-4)


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.__name__)
def test_each_layer(layer):
    networks = (Network(seed, [layer], depth=2) for seed in range(10 * COUNT))
    with_layer = (network for network in networks if network.nodes)
    for _ in range(COUNT // 15):
        network = next(with_layer)
        assert_converts(network.proto, *network.samples)
