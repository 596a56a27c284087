"""Each step rearranges the weights, and must free those that it replaces."""

import gc
import tracemalloc

import pytest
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


@pytest.mark.parametrize(("suffix", "copies"), [("tflite", 3), ("onnx", 1)])
def test_a_writer_makes_no_spare_copy_of_one_large_weight(monkeypatch, tmp_path, suffix, copies):
    """The loaded module holds one copy. LiteRT takes a transposed one, and the file is a third."""

    def converted(width):
        g = Graph()
        model = g.model(g.MatMul(g.input(noise(1, width)), noise(width, width)))
        tracemalloc.start()
        try:
            conv_opt.save(conv_opt.load(model), tmp_path / f"model.{suffix}")
            return tracemalloc.get_traced_memory()[1] / model.ByteSize()
        finally:
            tracemalloc.stop()

    converted(2)  # For the imports.
    monkeypatch.setattr(GARBAGE, "LIMIT", 1 << 20)
    assert converted(1500) < copies + 0.5
