"""From a Keras model in memory to an int8 file: python examples/quantize_keras.py OUT.tflite"""

import sys
from pathlib import Path

import keras
import numpy as np

import conv_opt

here = Path(__file__).parent
model = keras.models.load_model(here / "shapes.keras")  # Or one that you have just trained.
images = np.load(here / "shapes_samples.npz")["arg0"]  # Or any iterable of batches.

module = conv_opt.load(model)
conv_opt.quantize(module, images, io="uint8")
conv_opt.save(module, sys.argv[1])
