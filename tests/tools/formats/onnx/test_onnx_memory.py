"""Each step rearranges the weights, and must free those that it replaces."""

import gc
import tracemalloc

from support.onnx_graphs import Graph, noise

import conv_opt
from conv_opt.rewrite.editing import GARBAGE


def test_replaced_weights_are_freed_without_the_automatic_collector(monkeypatch):
    def converted(width):
        g = Graph()
        y = g.input(noise(1, width, 4, 4))
        for seed in range(8):
            y = g.Conv(y, noise(width, width, 3, 3, seed=seed), pads=[1] * 4)
            y = g.Relu(g.BatchNormalization(y, *abs(noise(4, width))))
        model = g.model(y)
        tracemalloc.start()
        try:
            conv_opt.run_passes(conv_opt.load(model), "to-tflite")
            return tracemalloc.get_traced_memory()[1] / model.ByteSize()
        finally:
            tracemalloc.stop()

    converted(2)  # For the imports.
    monkeypatch.setattr(GARBAGE, "LIMIT", 1 << 20)
    gc.disable()
    try:
        assert converted(200) < 2.5
    finally:
        gc.enable()
