"""The tfl passes keep results. tests/test_tflite_litert.py holds them to the real runtime."""

import io
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from networks import Network, assert_same_results, networks
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Region
from xdsl.parser import Parser
from xdsl.printer import Printer

import conv_opt
from conv_opt.context import new_context
from conv_opt.dialects import tf
from conv_opt.ir.layout import NHWC
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import shape_of

EXAMPLES = Path(__file__).parents[1] / "examples"
ALL = "tfl-prepare-tf,tfl-legalize-tf,tfl-optimize"
CONVOLUTIONS = ("tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.transpose_conv")


class Layers(Network):
    """A row of layers that TFLite can run, each followed by ops that may fuse into it."""

    def __init__(self, rng, dynamic_batch):
        super().__init__(rng, dynamic_batch)
        self.format, self.layout = "NHWC", NHWC

    def transposed(self, x):
        self.window = lambda: (
            Network.window(self, ("SAME", "VALID"), False) | {"dilations": [1] * 4}
        )
        try:
            return super().transposed(x)
        finally:
            del self.window

    def arithmetic(self, x):
        shape = self.pick([(), (1,), (self.channels(x),), (1, 1, 1, self.channels(x))])
        constant = self.weights(*shape, mean=self.pick([-2, 2]), spread=0.3)
        kind = self.pick([tf.AddV2Op, tf.SubOp, tf.MulOp, tf.RealDivOp])
        return self.build(
            kind, *[x, constant][:: 1 if kind is tf.RealDivOp else self.pick([1, -1])]
        )

    def activation(self, x):
        return self.build(self.pick([tf.ReluOp, tf.Relu6Op]), x)

    def batch_norm(self, x):
        vectors = [self.weights(self.channels(x), mean=1, spread=0.1) for _ in range(4)]
        return self.build(tf.FusedBatchNormV3Op, x, *vectors, is_training=False)

    def layer(self, x):
        x = self.pick([self.conv, self.depthwise, self.transposed])(x)
        for _ in range(self.pick(range(4))):
            x = self.pick([self.bias, self.batch_norm, self.arithmetic, self.arithmetic])(x)
        return self.activation(x) if self.pick([True, False]) else x


def layers(seed, dynamic_batch=False):
    rng = np.random.default_rng(seed)
    while True:
        growing = Layers(rng, dynamic_batch)
        with suppress(ShapeError):
            result = growing.layer(growing.layer(growing.images[0]))
            if all(0 not in shape_of(op.result) for op in growing.build.inserted):
                growing.block.add_op(ReturnOp(result))
                signature = (growing.block.arg_types, [result.type])
                main = FuncOp("main", signature, Region(growing.block))
                return conv_opt.to_text(ModuleOp([main]))


def op_counts(module):
    return Counter(op.name for op in module.walk())


@given(networks(), st.sampled_from([ALL, "tfl-legalize-tf", "tfl-prepare-tf", f"{ALL},{ALL}"]))
def test_any_network_keeps_its_results(text, pipeline):
    assert_same_results(text, pipeline)


@given(st.builds(layers, st.integers(0, 2**32), st.booleans()))
def test_each_layer_becomes_one_op(text):
    counts = op_counts(assert_same_results(text, ALL))
    assert sum(counts.pop(name, 0) for name in CONVOLUTIONS) == 2
    plumbing = {"tfl.pad", "tfl.no_value", "tf.Shape", "tf.StridedSlice", "tf.Pack"}
    assert set(counts) <= plumbing | {
        "builtin.module",
        "func.func",
        "func.return",
        "arith.constant",
    }


@pytest.mark.parametrize(("name", "convolutions"), [("unet", 8), ("dcgan", 3)])
def test_examples_match_keras(name, convolutions):
    module = conv_opt.run_passes(conv_opt.parse((EXAMPLES / f"{name}.mlir").read_text()), ALL)
    data = np.load(EXAMPLES / f"{name}.npz")
    (result,) = conv_opt.evaluate(module, data["arg0"])
    np.testing.assert_allclose(result, data["out0"], atol=1e-4)
    assert sum(op_counts(module)[name] for name in CONVOLUTIONS) == convolutions


def test_xdsl_reads_verifies_and_prints_it():
    text = layers(3)
    module = Parser(new_context(allow_unregistered=True), text).parse_module()
    for pipeline in ALL.split(","):
        conv_opt.run_passes(module, pipeline).verify()
        Printer(printed := io.StringIO()).print_op(module)
        module = Parser(new_context(), printed.getvalue()).parse_module()
    assert all(conv_opt.compare(conv_opt.parse(text), module))
