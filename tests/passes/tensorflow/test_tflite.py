"""The tfl passes keep results. test_tflite_litert.py holds them to the real runtime."""

import io
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import EXAMPLES
from support.networks import assert_same_results, networks
from support.tflite_layers import ALL, layers
from xdsl.parser import Parser
from xdsl.printer import Printer

import conv_opt
from conv_opt.context import new_context

CONVOLUTIONS = ("tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.transpose_conv")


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
