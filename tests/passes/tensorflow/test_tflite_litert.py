"""LiteRT verifies and runs what the tfl passes print.

Its converter needs an older xDSL than conv-opt does, so it runs in the Python that LITERT_PYTHON
names, which has litert-converter and ai-edge-litert:

    python -m venv litert && litert/bin/pip install litert-converter ai-edge-litert
    LITERT_PYTHON=$PWD/litert/bin/python pytest tests/passes/tensorflow/test_tflite_litert.py
"""

import os
import subprocess

import numpy as np
import pytest
from support.commands import EXAMPLES
from support.tflite_layers import ALL, layers

import conv_opt
from conv_opt.ir.tensors import shape_of

PYTHON = os.environ.get("LITERT_PYTHON")

# Runs each NAME.mlir of the current folder on NAME.npy, and saves NAME.out.npy.
RUNNER = """
from pathlib import Path

import numpy as np
from ai_edge_litert import interpreter
from litert_converter.mlir import ir, passmanager
from litert_converter.mlir._mlir_libs import converter_api_ext as api

with ir.Context() as context:
    api.prepare_mlir_context(context)
    # LiteRT loads the tf dialect during its first conversion.
    for path in [None, *Path().glob("*.mlir")]:
        module = ir.Module.parse(path.read_text() if path else "func.func @main() { return }")
        api.run_convert_to_tfl_passes(module, passmanager.PassManager(), api.ConvertToTFLConfig())
        if path:
            lite = interpreter.Interpreter(
                model_content=api.export_flatbuffer_to_bytes(module.operation),
                experimental_op_resolver_type=interpreter.OpResolverType.BUILTIN_REF,
            )
            (input,), (output,) = lite.get_input_details(), lite.get_output_details()
            image = np.load(path.with_suffix(".npy"))
            lite.resize_tensor_input(input["index"], image.shape)
            lite.allocate_tensors()
            lite.set_tensor(input["index"], image)
            lite.invoke()
            np.save(path.with_suffix(".out.npy"), lite.get_tensor(output["index"]))
"""


def cases():
    for name in ("unet", "dcgan"):
        data = np.load(EXAMPLES / f"{name}.npz")
        yield (
            name,
            conv_opt.parse((EXAMPLES / f"{name}.mlir").read_text()),
            data["arg0"],
            data["out0"],
        )
    for seed in range(60):
        module = conv_opt.parse(layers(seed, dynamic_batch=seed % 4 == 0))
        shape = [size or 3 for size in shape_of(module.body.block.first_op.args[0])]
        image = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
        yield f"layers_{seed}", module, image, *conv_opt.evaluate(module, image)


@pytest.mark.skipif(not PYTHON, reason="LITERT_PYTHON is not set")
def test_litert_computes_the_same(tmp_path):
    expected = {}
    for name, module, image, values in cases():
        expected[name] = values
        (tmp_path / f"{name}.mlir").write_text(conv_opt.to_text(conv_opt.run_passes(module, ALL)))
        np.save(tmp_path / f"{name}.npy", image)
    subprocess.run([PYTHON, "-c", RUNNER], cwd=tmp_path, check=True)
    for name, values in expected.items():
        result = np.load(tmp_path / f"{name}.out.npy")
        np.testing.assert_allclose(result, values, rtol=1e-4, atol=1e-4, err_msg=name)
