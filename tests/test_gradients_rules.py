"""Each gradient rule against central differences in f64, on seeded random attributes."""

import os
from dataclasses import replace

import numpy as np
import pytest
from op_case import Draw, Operand
from op_cases import TABLE

import conv_opt
from conv_opt.passes.gradients.differentiate import RULES
from conv_opt.passes.gradients.elementwise import CONSTANT

CASES = 90 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 6
FORMS = ["static", "batch", "dynamic"]
EXPANDED = ["Identity", "IdentityN", "Snapshot", "PartitionedCall", "StatefulPartitionedCall"]
REFUSING = {"PreventGradient", "StopGradient"}
OPS = sorted({op.name[3:] for op in (*RULES, *CONSTANT)} - REFUSING) + EXPANDED
# These compute in f32 whatever they are given. They are linear, so a long step is exact.
NARROW = {"ResizeBilinear", "Cast"}


def draw_case(op, index):
    case = TABLE[op][1](Draw(op, "f64", "plain", index))
    operands = tuple(
        Operand(o.array.astype(np.float64)) if is_float(o.array) else o for o in case.operands
    )
    floats = ("f16", "bf16", "f32")
    elements = ("f64" if e in floats and op not in NARROW else e for e in case.elements)
    defined = 1 if "CrossEntropy" in op else case.defined
    return replace(case, operands=operands, elements=tuple(elements), defined=defined)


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
    return conv_opt.parse(conv_opt.to_text(conv_opt.run_passes(conv_opt.parse(text), "gradients")))


def check(case, form):
    text = case.text(form)
    precision = {"step": 100, "tolerance": 0.02 if case.op == "Cast" else 1e-5}
    try:
        assert_matches_differences(
            differentiated(text), case.inputs, **precision if case.op in NARROW else {}
        )
    except AssertionError as error:
        raise AssertionError(f"{error}\n{text}") from None


def is_refused(case, form):
    """The limits that docs/gradients.md lists."""
    terms = case.attributes.get("equation", "").replace("...", "").replace("->", ",").split(",")
    repeats = any(len(set(term)) < len(term) for term in terms)
    return repeats or (case.op == "LRN" and form == "dynamic")


@pytest.mark.parametrize("op", OPS)
def test_rule(op):
    for index in range(CASES):
        case, form = draw_case(op, index), FORMS[index % 3]
        if is_refused(case, form):
            with pytest.raises(conv_opt.CompileError, match="cannot be differentiated"):
                check(case, form)
        else:
            check(case, form)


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
