"""Every job, on networks exported by TensorFlow and on inputs that its own passes get wrong.

Each `.npz` holds inputs and the results that TensorFlow's eager ops gave for them. The first line
of a small module says what is right for it.
"""

import numpy as np
import pytest
from support.commands import EXAMPLES, ROOT

import conv_opt

MODELS = [
    path.with_suffix(".mlir")
    for folder in (ROOT / "tests/models", EXAMPLES)
    for path in sorted(folder.glob("*.npz"))
    if path.with_suffix(".mlir").exists()
]
PIPELINES = [
    "",
    "tf-shape-inference,inline,cse",
    "to-nchw",
    "to-nhwc",
    "lift-convs",
    "backprop-to-conv",
    "backprop-to-conv{target=tf}",
    "to-stablehlo",
    "lift-convs,to-nchw,to-stablehlo",
    "to-nchw,lift-convs,backprop-to-conv",
    "tf-layout-optimization{force-data-format=NCHW}",
    "quant-prepare-lifting,quant-lift-quantizable-spots-as-functions",
    "xla-legalize-tf,tf-legalize-hlo",
    "tfl-prepare-tf,tfl-legalize-tf,tfl-optimize",
]


def arrays(path, prefix):
    with np.load(path.with_suffix(".npz")) as data:
        return [data[f"{prefix}{i}"] for i in range(sum(n.startswith(prefix) for n in data.files))]


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_results_are_tensorflows(pipeline):
    for path in MODELS:
        module = conv_opt.run_passes(conv_opt.parse(path.read_text(), path.name), pipeline)
        results = conv_opt.evaluate(conv_opt.parse(conv_opt.to_text(module)), *arrays(path, "arg"))
        for got, want in zip(results, arrays(path, "out"), strict=True):
            assert got.shape == want.shape, path.name
            assert np.abs(got - want).max() <= 1e-4 * np.abs(want).max(), path.name


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_tensorflows_text_comes_back(path):
    text = path.read_text()
    printed = text[text.index("module") :] if text.startswith("//") else text
    assert conv_opt.to_text(conv_opt.parse(text)).rstrip() == printed.rstrip()
