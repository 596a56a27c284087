"""-tf-move-transposes on long chains."""

import random

import pytest

import conv_opt
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.passes.tensorflow.layout import move_transposes
from conv_opt.text.printer import ModulePrinter, PrintOptions

PERMUTATIONS = [(0, 2, 1), (1, 2, 0), (2, 0, 1)]
SINK = "tf-move-transposes{direction=end}"


def spelled(shape):
    return f"tensor<{'x'.join(map(str, shape))}xf32>"


def chain(steps, returned=()):
    """A step is a unary op's name, AddV2, or the index of a permutation."""
    shapes = [(2, 3, 5)]
    lines = [
        f'%p{i} = "tf.Const"() {{value = dense<{list(p)}> : tensor<3xi32>}} : () -> tensor<3xi32>'
        for i, p in enumerate(PERMUTATIONS)
    ]
    for i, step in enumerate(steps):
        shape = shapes[-1]
        if step == "AddV2":
            call = f'"tf.AddV2"(%v{i}, %v{i}) : ({spelled(shape)}, {spelled(shape)})'
        elif isinstance(step, str):
            call = f'"tf.{step}"(%v{i}) : ({spelled(shape)})'
        else:
            call = f'"tf.Transpose"(%v{i}, %p{step}) : ({spelled(shape)}, tensor<3xi32>)'
            shape = [shape[axis] for axis in PERMUTATIONS[step]]
        lines.append(f"%v{i + 1} = {call} -> {spelled(shape)}")
        shapes.append(shape)
    results = [*returned, len(steps)]
    types = ", ".join(spelled(shapes[i]) for i in results)
    lines.append(f"return {', '.join(f'%v{i}' for i in results)} : {types}")
    head = f"func.func @main(%v0: {spelled(shapes[0])}) -> ({types}) {{"
    return conv_opt.parse("\n".join([head, *lines, "}"]))


def printed(module):
    return b"".join(ModulePrinter(module, PrintOptions(debuginfo=True)).chunks())


@pytest.mark.parametrize("pipeline", [SINK, "tf-move-transposes", "tf-layout-optimization"])
@pytest.mark.parametrize("unit", [[0, "Relu"], [1, "Tanh", "Relu", 1, "Relu"]])
def test_work_is_linear(monkeypatch, pipeline, unit):
    crossed, permuted = [], ElementwiseInterface.permuted

    def counting(op, *rest):
        crossed.append(op)
        return permuted(op, *rest)

    monkeypatch.setattr(ElementwiseInterface, "permuted", counting)
    conv_opt.run_passes(chain(unit * 60), pipeline)
    assert 0 < len(crossed) <= 3 * len(unit) * 60


@pytest.mark.parametrize("seed", range(25))
def test_skipping_runs_changes_nothing(monkeypatch, seed):
    rng = random.Random(seed)
    steps = rng.choices([0, 1, 2, "Relu", "Tanh", "AddV2", "Abs"], [3, 3, 3, 9, 9, 1, 1], k=30)
    before = chain(steps, rng.sample(range(30), seed % 3))
    quick = conv_opt.run_passes(before.clone(), SINK)
    assert all(conv_opt.compare(before, quick))
    monkeypatch.setattr(move_transposes._Runs, "shorten", lambda self, op: None)
    assert printed(quick) == printed(conv_opt.run_passes(before.clone(), SINK))
