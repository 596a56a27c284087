"""Where the last bit picks a pixel or a level, XLA picks the one that TensorFlow's kernel does."""

import numpy as np
import pytest
from support.lowering import lowered
from support.op_case import Case, Operand

pytest.importorskip("tensorflow")
from support import tensorflow_ops  # noqa: E402
from support.on_xla import run_on_xla  # noqa: E402


def assert_all_agree(case):
    [expected] = tensorflow_ops.run(case)
    for [actual] in (case.results, run_on_xla(lowered(case.text()), case.inputs)):
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize(("method", "source", "target"), [("bilinear", 20, 16), ("nearest", 11, 8)])
def test_boxes_that_end_on_the_border(method, source, target):
    rng = np.random.default_rng(0)
    boxes = rng.integers(0, 11, (100, 4)).astype(np.float32) / 10
    boxes[::2, 2:] = 1
    image = rng.normal(size=(1, source, source + 3, 1)).astype(np.float32)
    size = Operand(np.int32([target, target]), "constant")
    operands = (*map(Operand, (image, boxes, np.zeros(100, np.int32))), size)
    assert_all_agree(Case("CropAndResize", operands, {"method": method}, ("f32",)))


@pytest.mark.parametrize("kind", ["argument", "constant"])
def test_symmetric_ranges_whose_zero_lies_between_two_levels(kind):
    rng = np.random.default_rng(0)
    x, ends = rng.normal(0, 5, (10, 100)).astype("f"), rng.uniform(0.1, 8, 100).astype("f")
    operands = (Operand(x), Operand(-ends, kind), Operand(ends, kind))
    assert_all_agree(Case("FakeQuantWithMinMaxVarsPerChannel", operands, {}, ("f32",)))
