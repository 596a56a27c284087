"""A ResNet-50 forward pass in our interpreter and in TensorFlow's eager mode. Needs TensorFlow.

python benchmarks/interpreter.py
"""

import time
from collections.abc import Callable
from statistics import median

import numpy as np
from export_models import application, frozen_text
from measure import prepare

import conv_opt


def seconds(function: Callable[[], object]) -> float:
    times = []
    for _ in range(8):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return median(times[1:])  # The first run decodes the weights, or warms TensorFlow up.


def row(size: int) -> str:
    model, images = application("ResNet50", size, np.random.default_rng(0))
    module = conv_opt.parse(frozen_text(model, images))
    np.testing.assert_allclose(conv_opt.evaluate(module, images)[0], model(images), atol=1e-3)
    ours = seconds(lambda: conv_opt.evaluate(module, images))
    theirs = seconds(lambda: model(images, training=False).numpy())
    return (
        f"| {'x'.join(map(str, images.shape))} | {ours:.3f} / {theirs:.3f} | {ours / theirs:.2f} |"
    )


if __name__ == "__main__":
    prepare()
    print("| Input | Seconds, ours / TensorFlow | Ratio |\n|---|---|---|")
    for image_size in (64, 224):
        print(row(image_size), flush=True)
