"""conv-import gives the right result where TensorFlow's own conversion does not."""

import numpy as np
import pytest

import conv_opt
from conv_opt.tools.formats.tensorflow.conversion import to_module
from conv_opt.tools.formats.tensorflow.model import Input, Model

tf = pytest.importorskip("tensorflow")


@pytest.mark.parametrize(("batch", "length"), [(2, 8), (None, 3), (2, 2)])
def test_the_fft_of_a_real_signal_keeps_its_whole_spectrum(batch, length):
    def call(tensors):
        whole, half = tf.signal.fft(tf.cast(tensors[0], tf.complex64)), tf.signal.rfft(tensors[0])
        return [("whole", whole), ("half", half)]

    module = to_module(Model([Input("x", (batch, length), tf.float32)], call))
    x = np.random.default_rng(0).normal(size=(2, length)).astype(np.float32)
    whole, half = conv_opt.evaluate(module, x)
    np.testing.assert_allclose(whole, np.fft.fft(x), atol=1e-5)
    np.testing.assert_allclose(half, np.fft.rfft(x), atol=1e-5)
