"""Each gradient rule against central differences in f64, on seeded random attributes."""

import os
from dataclasses import replace

import numpy as np
import pytest
from support.differences import (
    assert_matches_differences,
    differentiated,
    differentiated_in_f64,
    is_float,
)
from support.op_case import Draw, Operand
from support.op_cases import TABLE

import conv_opt
from conv_opt.dialects import tf
from conv_opt.passes.gradients.differentiate import RULES
from conv_opt.passes.gradients.elementwise import CONSTANT

CASES = 90 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 6
FORMS = ["static", "batch", "dynamic"]
EXPANDED = ["Identity", "IdentityN", "Snapshot", "PartitionedCall", "StatefulPartitionedCall"]
REFUSING = {"PreventGradient", "StopGradient"}
STRAIGHT_THROUGH = {f"FakeQuantWithMinMax{kind}" for kind in ("Args", "Vars", "VarsPerChannel")}
OPS = (
    sorted(
        {op.name[3:] for op in tf.TF.operations if RULES[op] or op in CONSTANT}
        - REFUSING
        - STRAIGHT_THROUGH
    )
    + EXPANDED
)
# These compute in f32 whatever they are given. They are linear, so a long step is exact.
NARROW = {"ResizeBilinear", "ResizeBicubic", "ResizeArea", "Cast"}


def draw_case(op, index, element=None):
    taken, make = TABLE[op]
    case = make(Draw(op, element or ("f64" if "f64" in taken else "f32"), "plain", index))
    while op == "IdentityN" and {"f16", "bf16", "f32"} & set(case.elements[1:]):
        case = make(Draw(op, element or "f64", "plain", index := index + 1000))
    return replace(case, defined=1) if "CrossEntropy" in op else case


def check(case, form):
    text = case.text(form)
    module, inputs = differentiated(text), case.inputs
    if "f64" not in TABLE[case.op][0]:
        module = differentiated_in_f64(text)
        inputs = [x.astype(np.float64) for x in inputs]
    precision = {"step": 100, "tolerance": 0.02 if case.op == "Cast" else 1e-5}
    try:
        assert_matches_differences(module, inputs, **precision if case.op in NARROW else {})
    except AssertionError as error:
        raise AssertionError(f"{error}\n{text}") from None


def is_refused(case, form):
    """The limits that docs/gradients.md lists."""
    terms = case.attributes.get("equation", "").replace("...", "").replace("->", ",").split(",")
    repeats = any(len(set(term)) < len(term) for term in terms)
    return repeats or (case.op in ("ResizeBicubic", "ResizeArea") and form == "dynamic")


@pytest.mark.parametrize("op", OPS)
def test_rule(op):
    for index in range(CASES):
        case, form = draw_case(op, index), FORMS[index % 3]
        if is_refused(case, form):
            with pytest.raises(conv_opt.CompileError, match="cannot be differentiated"):
                check(case, form)
        else:
            check(case, form)


@pytest.mark.parametrize("op", sorted(STRAIGHT_THROUGH))
def test_fake_quantization_passes_the_gradient_inside_its_range(op):
    x, dy = np.float32([[-2], [-0.3], [0.9], [2.5], [7]]), np.float32([[1], [2], [4], [8], [16]])
    ends = [] if "Args" in op else [np.full((1,) * ("Channel" in op), n, "f") for n in (-1, 2)]
    fixed = {} if ends else {"min": -1.0, "max": 2.0}
    case = Draw(op, "f32", "plain", 0).case(*map(Operand, (x, *ends)), num_bits=2, **fixed)
    dx, *others = conv_opt.evaluate(differentiated(case.text()), x, *ends, dy, function="main_grad")
    assert dx.ravel().tolist() == [0, 2, 4, 0, 0]
    assert [other.item() for other in others] == ([1, 24] if ends else [])


def test_mirror_padding_by_amounts_known_only_at_run_time():
    for index in range(3):
        check(draw_case("MirrorPad", index).with_constants(False), "static")


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_rules_build_valid_ops_on_16_bit_floats(element):
    for case in (draw_case(op, 0, element) for op in OPS if element in TABLE[op][0]):
        if not is_refused(case, "static"):
            incoming = map(np.ones_like, case.results)
            module = differentiated(case.text())
            gradients = conv_opt.evaluate(module, *case.inputs, *incoming, function="main_grad")
            assert [g.dtype for g in gradients] == [x.dtype for x in case.inputs if is_float(x)]


@pytest.mark.parametrize("op", ["AddV2", "Mul", "Maximum", "BatchMatMulV2", "Conv2D", "Reshape"])
def test_unranked_operands(op):
    for index in range(CASES):
        check(draw_case(op, index), "unranked")


@pytest.mark.parametrize(
    ("x", "y"),
    [((3, 4), (3, 4)), ((1, 4), (3, 1)), ((3, 4), (1, 1)), ((1, 4), (0, 4)), ((0, 1), (0, 2))],
)
def test_dynamic_sizes_that_turn_out_to_broadcast(x, y):
    rng = np.random.default_rng(1)
    operands = (Operand(rng.normal(size=shape)) for shape in (x, y))
    check(Draw("Mul", "f64", "plain", 0).case(*operands), "dynamic")
