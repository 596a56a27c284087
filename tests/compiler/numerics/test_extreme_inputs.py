"""Guards that only extreme inputs reach, and right rewrites that those inputs must not blame."""

import numpy as np
import pytest
from support.commands import run
from support.verdicts import verdict

IMAGE, MASK = "tensor<1x5x6x4xf32>", "tensor<1x5x6x4xi1>"
TESTS = ("IsNan", "IsInf", "Equal", "Greater")
WEIGHTS = np.random.default_rng(0).normal(0, 0.03, (3, 3, 4, 4)).astype(np.float32)


def network(expression):
    """A function of `x`, from nested tuples of an op's name and its operands."""
    lines, names = [], {}

    def add(text, type):
        lines.append(f"%{len(lines)} = {text} -> {type}")
        return f"%{len(lines) - 1}", type

    def constant(value, type):
        return add(f'"tf.Const"() {{value = dense<{value}> : {type}}} : ()', type)

    def emit(node):
        if node == "x":
            return "%x", IMAGE
        if not isinstance(node, tuple):
            return constant(f"{node:.9e}", "tensor<f32>")
        if node not in names:
            op, operands, settings = node[0], [emit(each) for each in node[1:]], ""
            if op == "Conv2D":
                operands.append(constant(f'"0x{WEIGHTS.tobytes().hex()}"', "tensor<3x3x4x4xf32>"))
                settings = '{padding = "SAME", strides = [1, 1, 1, 1]}'
            values, types = (", ".join(column) for column in zip(*operands, strict=True))
            text = f'"tf.{op}"({values}) {settings} : ({types})'
            names[node] = add(text, MASK if op in TESTS else IMAGE)
        return names[node]

    result, _ = emit(expression)
    body = "\n".join([*lines, f"return {result} : {IMAGE}"])
    return f"func.func @main(%x: {IMAGE}) -> {IMAGE} {{\n{body}\n}}"


def plus_epsilon(x):
    return ("AddV2", x, 1e-9)


def zero_where(*test):
    return lambda x: ("SelectV2", (test[0], x, *test[1:]), 0.0, x)


CONV = ("Conv2D", "x")
GUARDED = {
    "epsilon after a sigmoid": (plus_epsilon, lambda g: g(("Sigmoid", CONV))),
    "epsilon under a log": (plus_epsilon, lambda g: ("Log", g(("Sigmoid", CONV)))),
    "epsilon under the log of the rest": (
        plus_epsilon,
        lambda g: ("Log", g(("Sub", 1.0, ("Sigmoid", CONV)))),
    ),
    "epsilon under a root": (plus_epsilon, lambda g: ("Sqrt", g(("Square", CONV)))),
    "epsilon in a denominator": (plus_epsilon, lambda g: ("RealDiv", CONV, g(("Abs", CONV)))),
    "epsilon before a layer": (plus_epsilon, lambda g: ("Conv2D", g(("Relu", "x")))),
    "clip from above": (lambda x: ("Minimum", x, 1e4), lambda g: g(CONV)),
    "clip from below": (lambda x: ("Maximum", x, -1e6), lambda g: g("x")),
    "clip near overflow": (lambda x: ("Minimum", x, 1e30), lambda g: g(CONV)),
    "clip of a probability": (lambda x: ("Maximum", x, 1e-9), lambda g: g(("Sigmoid", CONV))),
    "NaN guard": (zero_where("IsNan"), lambda g: ("Tanh", g(CONV))),
    "infinity guard": (zero_where("IsInf"), lambda g: ("Tanh", g("x"))),
    "large fill value": (zero_where("Greater", 1e33), lambda g: ("Relu", g(CONV))),
    "exact fill value": (zero_where("Equal", -9999.0), lambda g: ("Conv2D", g("x"))),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", GUARDED)
def test_a_lost_guard_is_a_difference(name, seed):
    guard, around = GUARDED[name]
    guarded, bare = network(around(guard)), network(around(lambda x: x))
    assert verdict(guarded, bare, seed=seed).startswith("different")


@pytest.mark.parametrize("name", ["epsilon in a denominator", "NaN guard", "large fill value"])
def test_a_new_guard_is_a_difference(name):
    guard, around = GUARDED[name]
    assert verdict(network(around(lambda x: x)), network(around(guard))).startswith("different")


TWICE = ("Conv2D", CONV)
SAME = {
    "a scale moves": (("Mul", TWICE, 0.3), ("Conv2D", ("Conv2D", ("Mul", "x", 0.3)))),
    "terms cancel": (("Sub", ("Mul", CONV, 1.1), ("Mul", CONV, 1.0999)), ("Mul", CONV, 1.00017e-4)),
    "a saturated power": (
        ("Sigmoid", ("Mul", CONV, 0.7)),
        ("Sigmoid", ("Conv2D", ("Mul", "x", 0.7))),
    ),
    "no more overflow": (("Log1p", ("Exp", CONV)), ("Softplus", CONV)),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SAME)
def test_other_rounding_is_no_difference(name, seed):
    assert not verdict(*map(network, SAME[name]), seed=seed).startswith("different")


def test_a_new_overflow_is_a_difference():
    stable, unstable = network(("Softplus", CONV)), network(("Log1p", ("Exp", CONV)))
    assert "is inf" in verdict(stable, unstable)


def test_a_large_value_may_not_swamp_its_neighbours():
    swamped = ("Sub", ("AddV2", "x", ("Square", CONV)), ("Square", CONV))
    assert verdict(network(("Identity", "x")), network(swamped)).startswith("different")


def test_a_chosen_tolerance_holds_on_extreme_inputs_too():
    guarded, bare = network(plus_epsilon(("Sigmoid", CONV))), network(("Sigmoid", CONV))
    assert verdict(guarded, bare, rtol=1e-6).startswith("verified")
    assert verdict(guarded, bare, atol=1e-6).startswith("verified")


def test_conv_run_names_the_element_and_the_inputs(tmp_path):
    first, second = tmp_path / "first.mlir", tmp_path / "second.mlir"
    first.write_text(network(zero_where("IsNan")(CONV)))
    second.write_text(network(CONV))
    result = run("conv-run", first, "--compare", second)
    assert result.returncode == 1
    assert "is nan, and was 0 (seed 0, one NaN in arg0)" in result.stderr
