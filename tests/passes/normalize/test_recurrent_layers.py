"""Keras's recurrent layers, with a dynamic batch, against Keras."""

import numpy as np
import pytest
from support.lowering import lowered

import conv_opt
from conv_opt.tools.convert import conv_import


def test_recurrent_layers_are_lowered_whole(tmp_path):
    pytest.importorskip("tensorflow")
    keras = pytest.importorskip("keras")
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((None, 4, 4, 2)),
            layers.ConvLSTM2D(2, 3, padding="same", return_sequences=True),
            layers.Reshape((-1, 32)),
            layers.Bidirectional(layers.LSTM(3, return_sequences=True)),
            layers.GRU(2),
        ]
    )
    model.save(saved := tmp_path / "model.keras")
    assert conv_import([str(saved), "-o", str(text := tmp_path / "model.mlir")]) == 0
    x = np.random.default_rng(0).normal(size=(2, 3, 4, 4, 2)).astype(np.float32)
    for each in (text.read_text(), lowered(text.read_text(), "lift-convs,to-nchw,to-stablehlo")):
        (result,) = conv_opt.evaluate(conv_opt.parse(each), x)
        np.testing.assert_allclose(result, model(x), atol=1e-5)
