"""Saves a small Keras U-Net as unet.keras, with image.npy and keras_result.npy to check it by."""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)

x = image = keras.Input((32, 48, 3))
skips = []
for width in (8, 16):
    x = layers.Conv2D(width, 3, padding="same")(x)
    skips.append(layers.ReLU()(layers.BatchNormalization()(x)))
    x = layers.MaxPool2D()(skips[-1])
for width in (16, 8):
    x = layers.Conv2DTranspose(width, 3, strides=2, padding="same")(x)
    x = layers.Concatenate()([x, skips.pop()])
    x = layers.Conv2D(width, 3, padding="same", activation="relu")(x)
model = keras.Model(image, layers.Conv2D(2, 1, activation="sigmoid")(x), name="unet")
model.save("unet.keras")

pixels = np.random.default_rng(0).normal(size=(1, 32, 48, 3)).astype(np.float32)
np.save("image.npy", pixels)
np.save("keras_result.npy", model(pixels))
