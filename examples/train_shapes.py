"""Trains a small network to tell discs, squares, rings and crosses apart.

Saves shapes.keras, and 64 samples for --quantize as shapes_samples.npz.
"""

import keras
import numpy as np
from keras import layers

SIZE = 24
rng = np.random.default_rng(0)
keras.utils.set_random_seed(0)


def draw(kind):
    rows, columns = np.mgrid[:SIZE, :SIZE] - rng.uniform(8, 16, (2, 1, 1))
    radius = rng.uniform(4, 8)
    distance, box = np.hypot(rows, columns), np.maximum(abs(rows), abs(columns)) < radius
    bars = np.minimum(abs(rows), abs(columns)) < 1.5
    mask = [distance < radius, box, abs(distance - radius) < 1, box & bars][kind]
    pixels = rng.uniform(0.4, 0.9) * mask + rng.normal(0.1, 0.08, mask.shape)
    return (np.round(pixels.clip(0, 1) * 255) / 255).astype(np.float32)[..., None]


def normed(layer, x):
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(layer(x)))


image = keras.Input((SIZE, SIZE, 1))
x = normed(layers.Conv2D(8, 3, 2, "same"), image)
x = x + normed(layers.Conv2D(8, 3, padding="same"), x)
x = normed(layers.Conv2D(16, 3, 2, "same"), x)
x = normed(layers.SeparableConv2D(24, 3, padding="same"), x)
logits = layers.Dense(4)(layers.GlobalAvgPool2D()(x))

kinds = np.arange(4096) % 4
trainer = keras.Model(image, logits)
trainer.compile(keras.optimizers.Adam(5e-3), keras.losses.SparseCategoricalCrossentropy(True))
trainer.fit(np.stack(list(map(draw, kinds))), kinds, 64, 4, verbose=2)

# A model that was never compiled is saved without its optimizer.
keras.Model(image, logits, name="shapes").save("shapes.keras")
np.savez_compressed("shapes_samples.npz", arg0=np.stack(list(map(draw, kinds[:64]))))
