"""Random networks give our interpreter's results on the real runtimes, on five kinds of input.

For a long run:

    PYTHONPATH=tests python tests/passes/test_random_networks.py 0 1000 \\
        --runtimes xnnpack,builtin,onnx,iree --failures FOLDER

That tries seeds 0 to 999, prints each network that is not right, and counts for each runtime:

    right      every element is within its tolerance (see support/conditioning.py)
    refused    conv-opt said why it cannot convert the network
    wrong      the runtime gave other results
    rejected   conv-opt converted the network, and the runtime gave an error, aborted or hung
    crashed    conv-opt ended in an internal error

The last three make the exit status 1. FOLDER gets SEED_RUNTIME.mlir for each of them, with the
fault in line 1, and an .npz with the arguments `arg0..` and the right results `out0..`. --shrink
cuts such a network to the fewest steps that fail, at the cost of up to three more conversions.
"""

import argparse
import sys
import traceback
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings
from support.conditioning import Expected, dropping_nan
from support.functions import Function
from support.random_networks import STEPS, random_inputs, random_network
from support.rare_networks import rare_network
from support.runtimes import RUNTIMES, Rejected, Worker

import conv_opt
from conv_opt.dialects import tf

FAILURES = ("wrong", "rejected", "crashed")


class Verdict(NamedTuple):
    name: str
    detail: str = ""
    kind: str = "ordinary"
    """Of the input that shows it."""


class Case:
    def __init__(self, seed, steps=STEPS):
        draw = rare_network if seed % 3 == 2 else random_network
        self.seed, self.steps, self.text = seed, steps, draw(seed, steps)
        module = conv_opt.parse(self.text)
        self.inputs = inputs = random_inputs(module, seed)
        self.expected = cache(
            lambda coarse: {k: Expected(module, inputs[k], coarse) for k in inputs}
        )
        self.converted = cache(lambda convert: convert(module))

    def verdict(self, runtime, worker):
        try:
            model = self.converted(runtime.convert)
        except conv_opt.CompileError as error:
            return Verdict("refused", str(error))
        except Exception:
            return Verdict("crashed", traceback.format_exc(-3))
        try:
            runs = worker.run(runtime, model, list(self.inputs.values()))
        except Rejected as error:
            return Verdict("rejected", str(error))
        for (kind, expected), results in zip(
            self.expected(runtime.coarse).items(), runs, strict=True
        ):
            if fault := expected.fault_in(results, runtime.quirks):
                return Verdict("wrong", f"on the input {kind}, {fault}", kind)
        return Verdict("right")

    def save(self, path, verdict):
        path.parent.mkdir(parents=True, exist_ok=True)
        summary = " ".join(verdict.detail.split())
        path.with_suffix(".mlir").write_text(f"// {verdict.name}: {summary}\n{self.text}")
        expected = self.expected(())[verdict.kind]
        arrays = {f"arg{i}": x for i, x in enumerate(expected.arguments)}
        np.savez(path, **arrays, **{f"out{i}": x for i, x in enumerate(expected.results)})


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


@pytest.mark.parametrize("name", RUNTIMES)
def test_a_runtime_gives_our_results(name, worker):
    runtime = RUNTIMES[name]
    pytest.importorskip(runtime.package)
    seeds = range(settings().max_examples // runtime.cost)
    verdicts = {seed: Case(seed).verdict(runtime, worker) for seed in seeds}
    assert not {seed: verdict for seed, verdict in verdicts.items() if verdict.name in FAILURES}
    assert sum(verdict.name == "right" for verdict in verdicts.values()) >= 0.75 * len(seeds)


def judged(before, after, x, quirks=()):
    """Each is a function of a builder and a value."""
    modules = []
    for body in (before, after):
        f = Function()
        modules.append(conv_opt.parse(f.text(body(f, f.argument(len(x))))))
    x = np.float32(x)
    return Expected(modules[0], [x]).fault_in(conv_opt.evaluate(modules[1], x), quirks)


def plus(term, op):
    return lambda f, x: f(tf.AddV2Op, f(op, x), f.numbers(term))


def test_a_lost_epsilon_is_wrong_beside_a_large_element():
    assert "1 of 2" in judged(plus(1e-9, tf.SigmoidOp), plus(0, tf.SigmoidOp), [-40, 40])


def test_only_a_sum_that_cancels_may_be_far_off():
    assert not judged(plus(-1e6, tf.AbsOp), plus(-1e6 + 0.125, tf.AbsOp), [1e6, 1e6 + 1])
    assert "1 of 2" in judged(plus(0, tf.AbsOp), plus(0.125, tf.AbsOp), [1e6, 1])


def test_a_quirk_excuses_only_the_nan_that_its_op_gets():
    def zero_for_nan(f, x):
        return f(tf.SelectV2Op, f(tf.IsNanOp, x), f.numbers(0), x)

    quirks = dropping_nan("tf.Relu")
    assert judged(plus(0, tf.ReluOp), zero_for_nan, [np.nan, 1])
    assert not judged(plus(0, tf.ReluOp), zero_for_nan, [np.nan, 1], quirks)
    assert judged(plus(0, tf.ReluOp), zero_for_nan, [np.nan, -1], quirks)
    assert judged(plus(0, tf.AbsOp), zero_for_nan, [np.nan, 1], quirks)


def shrunk(case, verdict, runtime, worker):
    """By bisection over the number of steps."""
    passing = 0
    while case.steps - passing > 1:
        shorter = Case(case.seed, (passing + case.steps) // 2)
        if (found := shorter.verdict(runtime, worker)).name == verdict.name:
            case, verdict = shorter, found
        else:
            passing = shorter.steps
    return case, verdict


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("start", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--runtimes", default=",".join(RUNTIMES))
    parser.add_argument("--failures", type=Path)
    parser.add_argument("--shrink", action="store_true")
    options = parser.parse_args()
    counts = {name: Counter() for name in options.runtimes.split(",")}
    with Worker() as worker:
        for seed in range(options.start, options.stop):
            full = Case(seed)
            for name, count in counts.items():
                case, verdict = full, full.verdict(RUNTIMES[name], worker)
                count[verdict.name] += 1
                if verdict.name in FAILURES and options.shrink:
                    case, verdict = shrunk(case, verdict, RUNTIMES[name], worker)
                if verdict.name in FAILURES and options.failures:
                    case.save(options.failures / f"{seed}_{name}", verdict)
                if verdict.name != "right":
                    summary = " ".join(verdict.detail.split())[:300]
                    print(f"{seed} {name} {verdict.name}: {summary}", flush=True)
    for name, count in counts.items():
        print(f"{name}:", ", ".join(f"{count[v]} {v}" for v in ("right", "refused", *FAILURES)))
    return any(count[failure] for count in counts.values() for failure in FAILURES)


if __name__ == "__main__":
    sys.exit(main())
