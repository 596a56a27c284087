"""Every op that lowers to StableHLO also runs on ONNX Runtime, unless this file says why not."""

import numpy as np
import pytest
from support import onnx_files
from support.litert import assert_agree
from support.op_cases import LONG, TABLE, cases

import conv_opt
from conv_opt.dialects import tf
from conv_opt.passes.targets.onnx.to_onnx import RULES
from conv_opt.passes.targets.stablehlo.patterns import has_rule

pytest.importorskip("onnxruntime")

MISSING = {
    "complex numbers": "Angle Complex ComplexAbs Conj Imag Real FFT FFT2D FFT3D IFFT IFFT2D IFFT3D "
    "IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D",
    "a cast of bits": "Bitcast",
    "a generator that goes on as TensorFlow's does": "RandomUniform",
}
NEVER = " ".join(MISSING.values()).split()
WITHOUT_RESULTS = ["Assert", "NoOp"]
LIMITS = ("cannot truncate", "takes no i32")
DYNAMIC_LIMITS = ("dynamic", "static height", "static sizes", "is not known", "is unknown")

OPS = [op.name[3:] for op in tf.TF.operations if has_rule(op) or RULES[op]]


def runs(case, form):
    text = case.text(form)
    if "bf16" in text:  # The runtime's Python API cannot pass it.
        return False
    try:
        run = onnx_files.load(onnx_files.exported(text))
    except conv_opt.CompileError as error:
        limits = LIMITS if form == "static" else LIMITS + DYNAMIC_LIMITS
        assert any(limit in str(error) for limit in limits), f"{error}\n{text}"
        return False
    expected = conv_opt.evaluate(conv_opt.parse(text), *case.inputs)
    assert_agree(run(*map(np.asarray, case.inputs)), expected, context=text)
    return True


@pytest.mark.parametrize(
    "op", [op for op in OPS if op in TABLE and op not in NEVER + WITHOUT_RESULTS]
)
def test_an_op_runs(op):
    taken = TABLE[op][0]
    elements = [each for each in ("f32", "i32", "i8") if each in taken] or taken[:1]
    static = (runs(case, "static") for case in cases(op, 10, elements[:1]))
    assert any(list(static) if LONG else static)
    for case in cases(op, 10 if LONG else 1, elements[1:]):
        runs(case, "static")
    for index, case in enumerate(cases(op, 10 if LONG else 1, elements[:1])):
        runs(case, ("dynamic", "batch")[index % 2])


@pytest.mark.parametrize("op", NEVER)
def test_a_listed_op_is_refused(op):
    with pytest.raises(conv_opt.CompileError, match="ONNX"):
        for case in cases(op, 2):
            onnx_files.exported(case.text())
