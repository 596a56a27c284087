"""Running conv-import in process, and judging what it writes."""

import io
import re
import sys
from contextlib import redirect_stderr
from importlib import import_module

import numpy as np
import pytest

import conv_opt
from conv_opt.ir.locations import layer_name
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.kinds import is_convolution
from conv_opt.tools.convert import conv_import


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def enlivened(model):
    """With Keras's zero biases and unit variances, a lost weight would not show."""
    rng = np.random.default_rng(0)
    for weight in model.weights:
        positive = weight.name in ("gamma", "moving_variance")
        weight.assign(
            rng.uniform(0.5 if positive else -0.3, 1.5 if positive else 0.3, weight.shape)
        )
    return model


def imported(path, *flags):
    target = path.parent / "out.mlir"
    with redirect_stderr(io.StringIO()) as said:
        status = conv_import([str(path), *flags, "-o", str(target)])
    if status:
        raise conv_opt.CompileError(said.getvalue())
    sys.stderr.write(said.getvalue())
    return target.read_text()


def refusal(path, *flags):
    with pytest.raises(conv_opt.CompileError) as error:
        imported(path, *flags)
    assert f"cannot import '{path}': " in str(error.value)
    return str(error.value)


def signature(text):
    return re.sub(r" loc\(unknown\)|tensor<|xf32>", "", re.search(r"@main(.*) attributes", text)[1])


def convolution_names(text):
    return [layer_name(op.location) for op in all_ops(conv_opt.parse(text)) if is_convolution(op)]


def assert_gives(text, inputs, expected):
    results = conv_opt.evaluate(conv_opt.parse(text), *inputs)
    for result, wanted in zip(results, import_module("keras").tree.flatten(expected), strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5)


def write_graph(folder, build, as_text=False):
    tf = import_module("tensorflow")
    with tf.Graph().as_default() as graph:
        build()
    name = "graph.pbtxt" if as_text else "graph.pb"
    tf.io.write_graph(graph, str(folder), name, as_text=as_text)
    return folder / name
