"""Which layers and functions of Keras and TensorFlow go through. Needs TensorFlow.

python benchmarks/survey.py [--keep FOLDER] [PATTERN]

Each call in survey_calls.txt is imported with a static and with a dynamic batch, run, lowered and
run again. Both results are compared with TensorFlow's. Images enter and leave a call through
convolutions, so that layout has to flow through it.
"""

import argparse
import hashlib
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import conv_opt
from conv_opt.ir.walking import all_ops
from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.tensorflow.conversion import to_module
from conv_opt.tools.formats.tensorflow.model import Input, Model

PIPELINE = "lift-convs,to-nchw,to-stablehlo"
BATCHES = {"static": 2, "dynamic": None}

rng = np.random.default_rng(0)
INPUTS = {
    "x": rng.standard_normal((2, 8, 10, 4), np.float32),
    "y": rng.standard_normal((2, 8, 10, 4), np.float32),
    "p": rng.uniform(0.05, 0.95, (2, 8, 10, 4)).astype(np.float32),
    "rgb": rng.random((2, 8, 10, 3), np.float32),
    "s": rng.standard_normal((2, 12, 4), np.float32),
    "v": rng.standard_normal((2, 4, 6, 5, 3), np.float32),
    "a": rng.standard_normal((2, 64), np.float32),
    "m": rng.standard_normal((2, 6), np.float32),
    "i": rng.integers(0, 6, (2, 3), np.int32),
    "u8": rng.integers(0, 256, (2, 8, 10, 3), np.uint8),
}


def expanded(call: str) -> list[str]:
    """`f{a,b}(x)` stands for `fa(x)` and `fb(x)`. A comma before a space belongs to a choice."""
    if not (braces := re.search(r"\{(.*?)\}", call)):
        return [call]
    choices = re.split(",(?! )", braces[1])
    return [each for choice in choices for each in expanded(call.replace(braces[0], choice, 1))]


def calls() -> dict[str, list[str]]:
    families = {}
    for line in Path(__file__).with_name("survey_calls.txt").read_text().splitlines():
        if line.startswith("["):
            family = families[line.strip("[]")] = []
        elif line and not line.startswith("#"):
            family += [call for part in line.split("; ") for call in expanded(part)]
    return families


class Layers:
    """`keras.layers` for one call. It makes each layer once, so all traces share its weights."""

    def __init__(self):
        self.made = {}

    def __getattr__(self, name):
        def make(*arguments, **options):
            if name not in self.made:
                self.made[name] = getattr(frameworks.keras().layers, name)(*arguments, **options)
            return self.made[name]

        return make


def convolved(x):
    """An image after a convolution that changes nothing. Anything else as it is."""
    tf = frameworks.tensorflow()
    if x.dtype != tf.float32 or x.shape.rank != 4 or x.shape[3] is None:
        return x
    return tf.nn.depthwise_conv2d(x, np.ones((1, 1, x.shape[3], 1), np.float32), [1] * 4, "VALID")


def export(call: str, stem: Path) -> None:
    tf, keras = frameworks.tensorflow(), frameworks.keras()
    scope = {"L": Layers(), "A": keras.activations, "K": keras.ops}
    scope |= {"I": tf.image, "N": tf.nn, "S": tf.signal, "tf": tf}
    code = compile(call, call, "eval")
    arrays = {name: array for name, array in INPUTS.items() if name in code.co_names}

    def run(tensors):
        results = eval(code, scope | dict(zip(arrays, map(convolved, tensors), strict=True)))
        return [(f"out{n}", convolved(r)) for n, r in enumerate(tf.nest.flatten(results))]

    results = {name: r.numpy() for name, r in run([tf.constant(a) for a in arrays.values()])}
    for form, batch in BATCHES.items():
        inputs = [Input(n, (batch, *a.shape[1:]), tf.as_dtype(a.dtype)) for n, a in arrays.items()]
        try:
            text = conv_opt.to_text(to_module(Model(inputs, run)))
        except Exception:
            if batch:
                raise
            continue  # TensorFlow itself needs the batch size for this call.
        stem.with_suffix(f".{form}.mlir").write_text(text)
    arguments = {f"arg{n}": array for n, array in enumerate(arrays.values())}
    np.savez(stem.with_suffix(".npz"), **arguments, **results)


def agrees(module, recorded) -> bool:
    arguments, expected = ([recorded[k] for k in recorded if k[:3] == p] for p in ("arg", "out"))
    # Once lowered, a layer that advances its seed returns that too.
    results = conv_opt.evaluate(module, *arguments)[: len(expected)]
    for got, want in zip(results, expected, strict=True):
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return False
        bound = 1e-4 * np.abs(want[np.isfinite(want)]).max(initial=0) * (want.dtype.kind in "fc")
        if not np.allclose(got, want, rtol=0, atol=bound, equal_nan=True):
            return False
    return True


def fault(path: Path, recorded) -> str | None:
    stage = "reading"
    try:
        module = conv_opt.parse(path.read_text(), allow_unregistered=True)
        if unknown := {op.op_name.data for op in all_ops(module) if hasattr(op, "op_name")}:
            return f"needs {', '.join(sorted(unknown))}"
        stage = "running"
        if not agrees(module, recorded):
            return "WRONG RESULT in the interpreter"
        stage = "lowering"
        conv_opt.run_passes(module, PIPELINE)
        stage = "running the lowered module"
        return None if agrees(module, recorded) else "WRONG RESULT after lowering"
    except conv_opt.CompileError as error:
        return f"{stage}: {error.diagnostics[0].message}"
    except Exception as error:
        return f"CRASH in {stage}: {error!r}"


def verdicts(call: str, folder: Path) -> dict[str, str | None]:
    """The fault of each form that TensorFlow can trace, or None."""
    stem = folder / hashlib.sha256(call.encode()).hexdigest()[:8]
    if not stem.with_suffix(".npz").exists():
        try:
            with frameworks.running("importing"):
                export(call, stem)
        except conv_opt.CompileError as error:
            return dict.fromkeys(BATCHES, error.diagnostics[0].message)
    with np.load(stem.with_suffix(".npz")) as recorded:
        paths = {form: stem.with_suffix(f".{form}.mlir") for form in BATCHES}
        return {form: fault(path, recorded) for form, path in paths.items() if path.exists()}


def survey(pattern: str, folder: Path) -> None:
    rows = []
    for family, members in calls().items():
        tried, passed = Counter(), Counter()
        for call in filter(re.compile(pattern).search, members):
            faults = verdicts(call, folder)
            tried.update(faults.keys())
            passed.update(form for form in faults if not faults[form])
            for reason in dict.fromkeys(filter(None, faults.values())):
                forms = ", ".join(form for form in faults if faults[form] == reason)
                print(f"{call} [{forms}]: {reason}", flush=True)
        rows.append([family, *(f"{passed[form]} of {tried[form]}" for form in BATCHES)])
    print("\n| Calls of | Static batch | Dynamic batch |\n|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pattern", nargs="?", default="", help="try only the calls that match it")
    parser.add_argument("--keep", type=Path, help="keep the exports here, and use those it has")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        chosen = options.keep or Path(scratch)
        chosen.mkdir(parents=True, exist_ok=True)
        survey(options.pattern, chosen)
