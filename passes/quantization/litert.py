"""What LiteRT's int8 kernels demand: --quantize plans for it, and --to-tflite checks it."""

FIXED_RESULTS = {
    "log_softmax": (1 / 16, 127),
    "sigmoid": (1 / 256, -128),
    "softmax": (1 / 256, -128),
    "tanh": (1 / 128, 0),
    "unit_length": (1 / 128, 0),
}
"""The only scale and zero point in which each of these kernels gives its result."""

MAX_RESCALING = 256
"""XNNPACK refuses the whole model if one step of a layer's sums is this many of its result."""
