"""Holds gradients to central differences."""

import numpy as np

import conv_opt
from conv_opt.context import new_context
from conv_opt.passes.gradients.differentiate import Gradients
from conv_opt.text.parser import parse_source
from conv_opt.text.source import Source
from support.functions import rewritten


def is_float(array):
    return array.dtype.kind == "f" or array.dtype.name == "bfloat16"


def assert_matches_differences(module, inputs, step=1e-6, tolerance=1e-6):
    """Along one random direction per argument, which any wrong element of a gradient changes."""
    rng = np.random.default_rng(0)
    results = conv_opt.evaluate(module, *inputs)
    incoming = [np.asarray(rng.normal(size=r.shape)).astype(r.dtype) for r in results]

    def loss(index, offset):
        moved = [np.asarray(x + offset) if i == index else x for i, x in enumerate(inputs)]
        pairs = zip(conv_opt.evaluate(module, *moved), incoming, strict=True)
        return sum((np.float64(y) * np.float64(dy)).sum() for y, dy in pairs if is_float(y))

    gradients = conv_opt.evaluate(module, *inputs, *incoming, function="main_grad")
    floats = [index for index, x in enumerate(inputs) if is_float(x)]
    for index, gradient in zip(floats, gradients, strict=True):
        assert gradient.shape == inputs[index].shape
        direction = rng.normal(size=gradient.shape)
        slope = (loss(index, step * direction) - loss(index, -step * direction)) / (2 * step)
        scale = np.abs(gradient * direction).sum() + 1
        assert abs((gradient * direction).sum() - slope) <= tolerance * scale, f"argument {index}"


def differentiated(text):
    return conv_opt.parse(rewritten(text, "gradients"))


def differentiated_in_f64(text):
    """Some ops take no f64. Their rules and kernels do, so only the verifier is left out."""
    module = parse_source(Source(text.replace("f32>", "f64>").encode(), "f64"), new_context())
    Gradients().apply(new_context(), module)
    return module
