"""Exports trained networks with real photographs, for the int8, TFLite and IREE benchmarks.

    python benchmarks/export_trained.py FOLDER [NAME...]

Writes NAME.mlir, NAME.saved, NAME.calibration.npz with 64 samples, and NAME.test.npz with 110
others and their results. The ResNets are timm's (Ross Wightman, Apache 2.0), from Hugging Face.
The photographs come with scikit-image, which credits each. The small networks are trained here.
Needs the `tensorflow` extra, scikit-image, huggingface_hub and safetensors.
"""

import sys
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from huggingface_hub import hf_hub_download
from keras import layers
from photographs import PHOTOS, normalized, squares
from safetensors.numpy import load_file
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def crops(count, size, seed):
    resize = partial(tf.image.resize, size=(size, size), antialias=True)
    return normalized([resize(square).numpy() / 255 for square in squares(count, seed)])


class ResNet:
    def __init__(self, name):
        self.weights = load_file(hf_hub_download(name, "model.safetensors"))

    def __call__(self, x):
        x = tf.nn.relu(self.layer(x, "conv1", "bn1", 2))
        x = tf.nn.max_pool2d(padded(x, 1), 3, 2, "VALID")
        blocks = {key[: len("layer1.0")] for key in self.weights if key.startswith("layer")}
        for name in sorted(blocks):
            x = self.block(x, name, 2 if name.endswith(".0") and name != "layer1.0" else 1)
        logits = tf.reduce_mean(x, [1, 2]) @ self.weights["fc.weight"].T
        return tf.nn.bias_add(logits, self.weights["fc.bias"])

    def block(self, x, name, stride):
        y, is_bottleneck = x, f"{name}.conv3.weight" in self.weights
        for i, each in enumerate((1, stride, 1) if is_bottleneck else (stride, 1), 1):
            y = self.layer(tf.nn.relu(y) if i > 1 else y, f"{name}.conv{i}", f"{name}.bn{i}", each)
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return tf.nn.relu(x + y)

    def layer(self, x, conv, norm, stride):
        filter = self.weights[f"{conv}.weight"].transpose(2, 3, 1, 0)
        reach = len(filter) // 2
        if reach and stride > 1:  # SAME would pad one side less than PyTorch does.
            x = padded(x, reach)
        x = tf.nn.conv2d(x, filter, stride, "SAME" if reach and stride == 1 else "VALID")
        keys = {
            "scale": "weight",
            "offset": "bias",
            "mean": "running_mean",
            "variance": "running_var",
        }
        vectors = {name: self.weights[f"{norm}.{key}"] for name, key in keys.items()}
        return tf.raw_ops.FusedBatchNormV3(x=x, **vectors, epsilon=1e-5, is_training=False)[0]


def padded(x, amount):
    return tf.pad(x, [[0, 0], [amount, amount], [amount, amount], [0, 0]])


def normed(x, layer, activation):
    return layers.Activation(activation)(layers.BatchNormalization(momentum=0.9)(layer(x)))


def sharpener():
    """A U-Net that sharpens blurred crops."""
    x = image = keras.Input((32, 32, 3))
    skips = []
    for width in (16, 24):
        skips.append(normed(x, layers.Conv2D(width, 3, padding="same"), "relu"))
        x = layers.MaxPool2D()(skips[-1])
    for width in (24, 16):
        x = normed(x, layers.Conv2DTranspose(width, 4, 2, "same"), "leaky_relu")
        x = layers.Concatenate()([x, skips.pop()])
        x = normed(x, layers.Conv2D(width, 3, padding="same"), "relu")
    model, sharp = keras.Model(image, layers.Conv2D(3, 1)(x)), crops(1024, 32, seed=2)
    model.compile(keras.optimizers.AdamW(4e-3, 0.05), "mse")
    model.fit(tf.nn.avg_pool2d(sharp, 3, 1, "SAME"), sharp, 16, 5, verbose=0)
    return partial(model, training=False)


def inverted_residuals(activation, gated):
    """Tells which photograph a crop is from."""
    image = keras.Input((32, 32, 3))
    x = normed(image, layers.Conv2D(16, 3, 2, "same"), activation)
    for width, stride in ((16, 1), (24, 2), (24, 1), (40, 2), (40, 1)):
        y = normed(x, layers.Conv2D(4 * x.shape[-1], 1), activation)
        y = normed(y, layers.DepthwiseConv2D(3, stride, "same"), activation)
        if gated:
            mean = layers.GlobalAvgPool2D(keepdims=True)(y)
            squeezed = layers.Conv2D(width, 1, activation="relu")(mean)
            y = y * layers.Conv2D(y.shape[-1], 1, activation="sigmoid")(squeezed)
        y = normed(y, layers.Conv2D(width, 1), None)
        x = x + y if stride == 1 else y
    model = keras.Model(image, layers.Dense(len(PHOTOS))(layers.GlobalAvgPool2D()(x)))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.AdamW(4e-3, 0.05), loss)
    model.fit(crops(1024, 32, seed=2), np.arange(1024) % len(PHOTOS), 32, 8, verbose=0)
    return partial(model, training=False)


NETWORKS = {
    "resnet18": (partial(ResNet, "timm/resnet18.a1_in1k"), 128),
    "resnet50": (partial(ResNet, "timm/resnet50.a1_in1k"), 128),
    "sharpener": (sharpener, 32),
    "mobile": (partial(inverted_residuals, "relu6", gated=False), 32),
    "gated": (partial(inverted_residuals, "hard_swish", gated=True), 32),
}


def export(path, build, size):
    keras.utils.set_random_seed(0)
    network, spec = build(), tf.TensorSpec([1, size, size, 3])
    traced = tf.function(lambda x: network(x), autograph=False)
    frozen = convert_variables_to_constants_v2(traced.get_concrete_function(spec))
    path.with_suffix(".mlir").write_text(tf.mlir.experimental.convert_function(frozen))
    saved = tf.Module()
    saved.serve = tf.function(lambda x: frozen(x)[0], input_signature=[spec], autograph=False)
    tf.saved_model.save(saved, str(path.with_suffix(".saved")), signatures=saved.serve)
    np.savez(path.with_suffix(".calibration.npz"), arg0=crops(64, size, seed=0))
    test = crops(110, size, seed=1)
    np.savez(path.with_suffix(".test.npz"), arg0=test, out0=np.asarray(network(test)))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    Path(sys.argv[1]).mkdir(exist_ok=True)
    for name in sys.argv[2:] or NETWORKS:
        export(Path(sys.argv[1], name), *NETWORKS[name])
