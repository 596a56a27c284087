"""Passes with TensorFlow's names take its options, with its meaning."""

import warnings

import pytest

from conv_opt import CompileError, parse, run_passes
from conv_opt.diagnostics import op_name
from conv_opt.ir.symbols import functions_of
from conv_opt.ir.walking import all_ops
from conv_opt.tools import opt

EMPTY = "func.func @main() { return }"


def after(text, pipeline):
    return run_passes(parse(text), pipeline)


def names(module):
    return [op_name(op) for op in all_ops(functions_of(module)["main"])][:-1]


@pytest.mark.parametrize(
    "pipeline",
    [
        "tfl-optimize{enable-canonicalization=false disable-fuse-mul-and-fc}",
        "tfl-legalize-tf{run-tfl-runtime-verification=false preserve-assert-op=true}",
        "tfl-prepare-tf{unfold_batchmatmul=false use-fake-quant-num-bits=false}",
        "canonicalize{test-convergence top-down max-iterations=1 region-simplify=normal}",
        "tf-shape-inference{enable-stablehlo-propagation=false max-iterations=3}",
        "inline{max-iterations=4 inlining-threshold=50 op-pipelines=func.func(cse)}",
        "xla-legalize-tf{legalize-chlo=false device-type=XLA_CPU_JIT}",
    ],
)
def test_honoured_values_are_quiet(pipeline):
    with warnings.catch_warnings(action="error"):
        assert names(after(EMPTY, pipeline)) == []


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("canonicalize", "disable-patterns=A,B"),
        ("canonicalize", "max-num-rewrites=1"),
        ("canonicalize", "region-simplify=aggressive"),
        ("tf-shape-inference", "enable-stablehlo-propagation=true"),
        ("tfl-prepare-tf", "unfold-batchmatmul=true"),
        ("tfl-legalize-tf", "preserve-assert-op=false"),
        ("tfl-optimize", "enable-strict-qdq-mode=true"),
        ("xla-legalize-tf", "prefer-tf2xla=true"),
        ("view-op-graph", "print-attrs=true"),
    ],
)
def test_other_values_warn(name, setting):
    with pytest.warns(UserWarning, match=f"{name} ignores {setting}: "):
        after(EMPTY, f"{name}{{{setting}}}")


def test_the_command_warns_and_succeeds(tmp_path, capsys):
    (source := tmp_path / "in.mlir").write_text(EMPTY)
    flag = "-inline=default-pipeline=canonicalize{top-down=false}"
    assert opt.run([str(source), flag, "-o", str(tmp_path / "out.mlir")]) == 0
    assert "conv-opt: warning: canonicalize ignores top-down=false" in capsys.readouterr().err


CHAIN = """func.func @main(%x: tensor<1x4xf32>) -> RESULT {
  %0 = "tf.Relu"(%x) : (tensor<1x4xf32>) -> tensor<1x4xf32>
  %1 = "tf.Shape"(%0) : (tensor<1x4xf32>) -> tensor<2xi32>
  %2 = "tf.Reshape"(%x, %1) : (tensor<1x4xf32>, tensor<2xi32>) -> RESULT
  return %2 : RESULT
}"""


@pytest.mark.parametrize("result", ["tensor<*xf32>", "tensor<1x4xf32>"])
@pytest.mark.parametrize("sizes", ["8,4", "?,4", "1,4"])
def test_input_arg_shapes_replaces_sizes(result, sizes):
    text = CHAIN.replace("RESULT", result)
    module = after(text, f"tf-shape-inference{{input-arg-shapes={sizes}}}")
    type = f"tensor<{sizes.replace(',', 'x')}xf32>"
    assert str(functions_of(module)["main"].function_type) == f"({type}) -> {type}"


def calling(call='"tf.PartitionedCall"(%x) {f = @f}', marks=""):
    return f"""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
      %0 = {call} : (tensor<2xf32>) -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }}
    func.func private @f(%x: tensor<2xf32>) -> tensor<2xf32> attributes {{{marks}}} {{
      %0 = "tf.Exp"(%x) : (tensor<2xf32>) -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }}"""


def test_sizes_that_cannot_be_replaced():
    with pytest.raises(CompileError, match="needs tensor<2xf32>.*run -inline first"):
        after(calling(), "tf-shape-inference{input-arg-shapes=3}")
    with pytest.raises(CompileError, match="which cannot be"):
        after(calling(), "tf-shape-inference{input-arg-shapes=2,1}")
    module = after(calling(), "inline,tf-shape-inference{input-arg-shapes=3}")
    assert str(functions_of(module)["main"].function_type.outputs.data[0]) == "tensor<3xf32>"


@pytest.mark.parametrize(
    ("text", "options", "inlined"),
    [
        (calling(marks="tf._noinline = true"), "", False),
        (calling(marks="tf._noinline = true, tf._XlaMustCompile = true"), "", True),
        (calling("func.call @f(%x)", "tf._noinline = true"), "", True),
        (calling('"tf.PartitionedCall"(%x) {f = @f, _noinline = true}'), "", True),
        (calling(), "inlining-threshold=99", False),
        (calling(), "inlining-threshold=100", True),
        (calling(), "max-iterations=0", True),
    ],
)
def test_what_is_inlined(text, options, inlined):
    assert (names(after(text, f"inline{{{options}}}")) == ["tf.Exp"]) == inlined


TWICE = """func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}"""


@pytest.mark.parametrize(
    ("pipeline", "count"),
    [
        ("inline", 2),
        ("inline{default-pipeline=canonicalize,cse}", 1),
        ("inline{op-pipelines=func.func(cse)}", 1),
        ("canonicalize{cse-between-iterations}", 1),
    ],
)
def test_options_that_run_other_passes(pipeline, count):
    assert names(after(TWICE, pipeline)) == ["tf.Neg"] * count


@pytest.mark.parametrize(("enabled", "left"), [("true", []), ("false", ["tf.Cast"])])
def test_enable_canonicalization(enabled, left):
    text = calling('"tf.Cast"(%x)')
    assert names(after(text, f"tfl-optimize{{enable-canonicalization={enabled}}}")) == left


@pytest.mark.parametrize(("opset", "marked"), [("XLA", True), ("UNIFORM_QUANTIZED", False)])
def test_the_op_set_decides_on_gathers(opset, marked):
    text = """func.func @main(%i: tensor<2xi32>) -> tensor<2x3xf32> {
      %w = "tf.Const"() {value = dense<1.0> : tensor<5x3xf32>} : () -> tensor<5x3xf32>
      %a = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
      %0 = "tf.GatherV2"(%w, %i, %a)
        : (tensor<5x3xf32>, tensor<2xi32>, tensor<i32>) -> tensor<2x3xf32>
      return %0 : tensor<2x3xf32>
    }"""
    module = after(text, f"quant-lift-quantizable-spots-as-functions-drq{{target-opset={opset}}}")
    assert any("_tfl_quant_trait" in op.attributes for op in all_ops(module)) == marked
