"""Samples for a module, and the noise that quantizing it makes."""

import numpy as np

import conv_opt
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.tensors import shape_of


def draw(text, runs=1, seed=0):
    """An array for each argument, with that many runs stacked. A dynamic size is 1."""
    rng, arrays = np.random.default_rng(seed), []
    for argument in entry_function(conv_opt.parse(text)).args:
        batch, *rest = (size or 1 for size in shape_of(argument))
        arrays.append(rng.normal(size=(runs * batch, *rest)).astype(np.float32))
    return arrays


def save(folder, arrays):
    np.savez(path := folder / "samples.npz", **{f"arg{i}": x for i, x in enumerate(arrays)})
    return path


def quantized(text, folder, options="", samples=None):
    """The module, printed and read back."""
    path = save(folder, draw(text, 12) if samples is None else samples)
    module = conv_opt.run_passes(conv_opt.parse(text), f"quantize{{calibration={path} {options}}}")
    return conv_opt.parse(conv_opt.to_text(module))


def decibels(expected, got):
    expected = np.asarray(expected, np.float64)
    return 10 * np.log10(((expected**2).sum() + 1e-30) / (((got - expected) ** 2).sum() + 1e-30))


def ratio(before, after, *inputs):
    """Of the worst result."""
    before = conv_opt.parse(before) if isinstance(before, str) else before
    return min(map(decibels, *(conv_opt.evaluate(each, *inputs) for each in (before, after))))
