"""MLIR, IREE and xDSL's own passes take what --to-linalg writes."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from support.branching import branching_network
from support.commands import EXAMPLES, run
from support.functions import rewritten
from support.hlo_convolutions import hlo_convolution
from support.iree_gaps import GAPS, POOLED_ONES
from support.linalg_cases import indexing_cases
from support.lowering import assert_close
from support.networks import dynamic_network
from support.runtimes import load_on_iree

import conv_opt

MLIR_OPT = shutil.which("mlir-opt-22") or shutil.which("mlir-opt")
DCGAN = EXAMPLES / "dcgan.mlir"


def test_the_example():
    done = run(sys.executable, EXAMPLES / "through_linalg.py", DCGAN, EXAMPLES / "dcgan.npz")
    assert done.returncode == 0, done.stderr
    assert "linalg.generic" in done.stdout and "linalg.conv" not in done.stdout


def test_in_xdsl_opt():
    done = run("xdsl-opt", "-p", "to-linalg,canonicalize", DCGAN)
    assert done.returncode == 0 and "linalg.conv_2d_nhwc_hwcf" in done.stdout, done.stderr
    recorded = np.load(EXAMPLES / "dcgan.npz")
    results = conv_opt.evaluate(conv_opt.parse(done.stdout), recorded["arg0"])
    assert_close(results, [recorded["out0"]])


@pytest.mark.skipif(not MLIR_OPT, reason="needs mlir-opt")
def test_mlir_verifies_it():
    texts = [text for text, *_ in (*GAPS.values(), *indexing_cases("ui8"))]
    texts += [hlo_convolution(seed, 1 + seed % 3)[0] for seed in range(12)]
    texts += [dynamic_network(0)[0], branching_network(0)]
    joined = "// -----\n".join(rewritten(text, "to-linalg") for text in texts)
    done = subprocess.run(
        [MLIR_OPT, "--split-input-file"], input=joined, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("text", "image"),
    [dynamic_network(0), (POOLED_ONES, np.zeros((2, 4, 7, 4), "f4"))],
    ids=["dynamic heights and widths", "a sum of equal terms"],
)
def test_iree_runs_it(text, image):
    pytest.importorskip("iree.compiler")
    compiled = load_on_iree(rewritten(text, "to-linalg"), input_type="none")
    assert_close(compiled(image), conv_opt.evaluate(conv_opt.parse(text), image))
