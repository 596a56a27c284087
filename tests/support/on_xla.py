"""Runs @main of tf or StableHLO text with TensorFlow's parser, passes and XLA, and none of ours."""

import re

import tensorflow as tf
from tensorflow.compiler.mlir.stablehlo import stablehlo
from tensorflow.compiler.tf2xla.python import xla

run_passes = tf.mlir.experimental.run_pass_pipeline

LOWERING = (
    "inline,symbol-dce,canonicalize,tf-shape-inference,"
    "xla-legalize-tf{device-type=XLA_CPU_JIT prefer-tf2xla=false use-tf2xla-fallback=true},"
    "canonicalize,hlo-legalize-to-stablehlo"
)
DTYPES = {
    "f16": tf.float16, "bf16": tf.bfloat16, "f32": tf.float32, "f64": tf.float64, "i1": tf.bool,
    "i8": tf.int8, "i16": tf.int16, "i32": tf.int32, "i64": tf.int64, "ui8": tf.uint8,
    "ui32": tf.uint32, "ui64": tf.uint64, "complex<f32>": tf.complex64,
}  # fmt: skip


def with_module_attributes(text, attributes):
    return f"module attributes {{{attributes}}} {{\n" + run_passes(text, "").split("\n", 1)[1]


def portable_artifact(text):
    """Raises ValueError if StableHLO cannot serialize the module."""
    return stablehlo.serialize_portable_artifact_str(text, stablehlo.get_current_version())


def run_on_xla(text, arrays):
    if '"tf.' in text:
        # Without a version, TensorFlow infers no shapes.
        text = with_module_attributes(text, "tf.versions = {producer = 2474 : i32}")
        shapes = ":".join(",".join(map(str, array.shape)) for array in arrays)
        text = run_passes(text, f"tf-shape-inference{{input-arg-shapes={shapes}}},{LOWERING}")
    # XLA fixes dynamic sizes to those of the arguments only in a module with this attribute.
    text = with_module_attributes(text, "jax.uses_shape_polymorphism = true")
    results = re.search(r"func\.func @main\(.*?\) -> (.*)", text)[1]
    elements = re.findall(r"tensor<(?:[\d?]+x)*(\w+(?:<\w+>)?)>", results)
    outputs = xla.call_module(
        [tf.constant(array) for array in arrays],
        version=9,
        module=text,
        Tout=[DTYPES[element] for element in elements],
        Sout=[None] * len(elements),
        function_list=[],
        platforms=["CPU"],
    )
    return [output.numpy() for output in outputs]
