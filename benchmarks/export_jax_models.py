"""Exports Keras's networks on the JAX back end: NAME.mlir in StableHLO, and NAME.npz with results.

usage: python benchmarks/export_jax_models.py FOLDER [NAME...]        Needs jax and keras.

With Keras's default weights a deep network ignores its input, so they are drawn anew.
"""

import os
import sys
from pathlib import Path

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np

MODELS = {"mobilenet_v2_jax": "MobileNetV2", "resnet50_jax": "ResNet50"}
IMAGE = (64, 64, 3)


def build(application, rng):
    """Random scales and biases, and the batch-norm statistics of one batch."""
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, application)(weights=None, input_shape=IMAGE, classes=10)
    for weight in model.weights:
        if weight.name == "gamma":
            weight.assign(rng.uniform(0.3, 0.9, weight.shape))
        elif weight.name in ("beta", "bias"):
            weight.assign(rng.normal(0, 0.2, weight.shape))
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0

    # Compiled as a whole: op by op, XLA would take minutes.
    @jax.jit
    def statistics(trained, others, images):
        return model.stateless_call(trained, others, images, training=True)[1]

    trained = [variable.value for variable in model.trainable_variables]
    others = [variable.value for variable in model.non_trainable_variables]
    return model, trained, statistics(trained, others, rng.standard_normal((16, *IMAGE), "f"))


def export(application, path):
    rng = np.random.default_rng(0)
    model, trained, others = build(application, rng)

    def predict(trained, others, images):
        return model.stateless_call(trained, others, images, training=False)[0]

    images = rng.standard_normal((2, *IMAGE), "f")
    expected, changed = (jax.jit(predict)(trained, others, x) for x in (images, images[::-1] / 2))
    if np.abs(changed - expected).max() < 0.02 * np.abs(expected).max():
        sys.exit(f"{application} ignores its input")
    # The weights that a function closes over become constants.
    lowered = jax.jit(lambda x: predict(trained, others, x)).lower(images)
    path.with_suffix(".mlir").write_text(lowered.as_text())
    np.savez(path.with_suffix(".npz"), arg0=images, out0=expected)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(MODELS):
        sys.exit(f"{__doc__}\nNames: {', '.join(MODELS)}")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        export(MODELS[name], folder / name)
        print(folder / f"{name}.mlir")
