"""What a run imports decides how long a short one takes."""

import subprocess
import sys

import pytest

RELU = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf.Relu"(%x) : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}"""


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_common_jobs_do_without_the_other_targets():
    modules = run(f"""import sys, conv_opt
conv_opt.run_passes(conv_opt.parse({RELU!r}), "to-nchw,lift-convs,to-stablehlo")
print(*sys.modules)""")
    assert "conv_opt.dialects.tf" in modules
    assert not {"conv_opt.dialects.tfl", "conv_opt.passes.quantization", "onnx"} & set(modules)


def test_tflite_does_without_stablehlo():
    modules = run(f"""import sys, conv_opt
conv_opt.run_passes(conv_opt.parse({RELU!r}), "to-tflite")
print(*sys.modules)""")
    assert "conv_opt.dialects.tfl" in modules
    assert "conv_opt.dialects.hlo" not in modules


@pytest.mark.parametrize("first", ["tf", "tf.uniform"])
def test_the_dialect_is_whole_whatever_is_imported_first(first):
    from conv_opt.dialects import tf

    names = run(f"""import conv_opt.dialects.{first}
from conv_opt.dialects import tf
print(*(op.name for op in tf.TF.operations))""")
    assert sorted(names) == sorted(op.name for op in tf.TF.operations)
    assert {"tf.Relu", "tf.UniformQuantize", "tf.TensorListReserve"} <= set(names)
