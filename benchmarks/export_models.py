"""Exports the networks that the benchmarks run on. Needs TensorFlow.

    python benchmarks/export_models.py FOLDER [NAME...]

Each becomes NAME.mlir, and NAME.npz with an input and Keras's result. A name may also be that of
any CNN in `keras.applications`.
"""

import os
import shutil
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2  # noqa: E402

EXAMPLES = Path(__file__).parents[1] / "examples"
APPLICATIONS = {
    "mobilenet_v2": "MobileNetV2",
    "mobilenet_v3": "MobileNetV3Small",
    "resnet50": "ResNet50",
}
DEFAULT = ["unet", "dcgan", *APPLICATIONS, "resnet50_train", "DenseNet121", "EfficientNetB0"]


def application(name: str, size: int, rng: np.random.Generator) -> tuple[keras.Model, np.ndarray]:
    """The model and a batch for it.

    With Keras's initial weights a deep network ignores its input, which would hide faults in its
    early layers. So scales and biases are drawn too, and batch norm takes real statistics.
    """
    model = getattr(keras.applications, name)(weights=None, input_shape=(size, size, 3), classes=10)
    for weight in model.weights:
        if weight.name == "gamma":
            weight.assign(rng.uniform(0.3, 0.9, weight.shape))
        elif weight.name in ("beta", "bias"):
            weight.assign(rng.normal(0, 0.2, weight.shape))
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    rescales = any(isinstance(layer, keras.layers.Rescaling) for layer in model.layers)
    images = rng.normal(0, 64 if rescales else 1, (16, size, size, 3)).astype(np.float32)
    model(images, training=True)
    return model, images[:2]


def frozen_text(model: keras.Model, images: np.ndarray) -> str:
    traced = tf.function(lambda x: model(x, training=False), autograph=False)
    frozen = convert_variables_to_constants_v2(
        traced.get_concrete_function(tf.TensorSpec(images.shape))
    )
    return tf.mlir.experimental.convert_function(frozen)


def training_step_text() -> str:
    """One step of gradient descent on ResNet-50, whose weights are resource variables."""
    model = keras.applications.ResNet50(weights=None)

    def step(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.categorical_crossentropy(y, model(x, training=True)))
        weights = model.trainable_variables
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(0.01 * gradient)
        return loss

    specs = tf.TensorSpec([8, 224, 224, 3]), tf.TensorSpec([8, 1000])
    return tf.mlir.experimental.convert_function(
        tf.function(step, autograph=False).get_concrete_function(*specs)
    )


def export(name: str, folder: Path) -> None:
    keras.utils.set_random_seed(0)
    if (EXAMPLES / f"{name}.npz").exists():
        for suffix in ("mlir", "npz"):
            shutil.copy(EXAMPLES / f"{name}.{suffix}", folder)
    elif name == "resnet50_train":
        (folder / f"{name}.mlir").write_text(training_step_text())
    else:
        size = 75 if "ception" in name else 64  # Inception and Xception take no less.
        model, images = application(APPLICATIONS.get(name, name), size, np.random.default_rng(0))
        (folder / f"{name}.mlir").write_text(frozen_text(model, images))
        np.savez(folder / f"{name}.npz", arg0=images, out0=model(images, training=False))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    (target := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for each in sys.argv[2:] or DEFAULT:
        export(each, target)
        print(target / f"{each}.mlir")
