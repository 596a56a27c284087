"""conv-run, --compare and --verify-numerics. Wrong rewrites are planted, and must be caught."""

import os
import pty
import re
from dataclasses import dataclass

import numpy as np
import pytest
from support.commands import EXAMPLES, ROOT, assert_fails, run
from support.functions import rewritten
from support.verdicts import unary, verdict
from xdsl.passes import ModulePass

import conv_opt
from conv_opt.dialects import tf
from conv_opt.tools import opt, progress

MODELS = ROOT / "tests/models"
UNET = EXAMPLES / "unet.mlir"


# All sizes are equal, so that only values can show a mistake.
SQUARE = "tensor<3x3x3x3xf32>"
TRANSPOSED = f"""
func.func @main(%w: {SQUARE}, %g: {SQUARE}) -> tensor<3x6x6x3xf32> {{
  %s = "tf.Const"() {{value = dense<[3, 6, 6, 3]> : tensor<4xi32>}} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%s, %w, %g) {{padding = "SAME", strides = [1, 2, 2, 1]}}
      : (tensor<4xi32>, {SQUARE}, {SQUARE}) -> tensor<3x6x6x3xf32>
  return %0 : tensor<3x6x6x3xf32>
}}"""
FAULTS = {
    "no reversal": (r"dims = \[0, 1\]", "dims = []"),
    "one axis reversed": (r"dims = \[0, 1\]", "dims = [0]"),
    "swapped padding": (r"\[2, 1\]", "[1, 2]"),
    "swapped filter axes": (r"\[0, 1, o, i\]", "[0, 1, i, o]"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_lowering_is_caught(fault):
    right = rewritten(TRANSPOSED, "backprop-to-conv")
    wrong, count = re.subn(*FAULTS[fault], right)
    assert count and verdict(TRANSPOSED, right).startswith("verified")
    assert verdict(TRANSPOSED, wrong).startswith("different: result #0 differs by")


def test_wrong_axis_is_caught():
    right = (MODELS / "bn_nchw_square.mlir").read_text()
    wrong = re.sub(r'(FusedBatchNormV3.*?)"NCHW"', r'\1"NHWC"', right)
    assert verdict(right, wrong).startswith("different")


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [
        (
            "layout_mean_h",
            "func.func(tf-layout-assignment{force-data-format=NCHW},tf-move-transposes{direction=end})",
        ),
        ("bn_nchw_square", "func.func(quant-prepare-lifting)"),
    ],
)
def test_tensorflows_own_faults_are_caught(name, pipeline):
    tensorflow = pytest.importorskip("tensorflow")
    text = (MODELS / f"{name}.mlir").read_text()
    theirs = tensorflow.mlir.experimental.run_pass_pipeline(text, pipeline)
    assert verdict(text, theirs).startswith("different")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (unary("Relu"), unary("Relu6"), "different: result #0 differs by"),
        (unary("Sqrt"), unary("Abs", "Sqrt"), "different: result #0 differs in NaN"),
        (unary("Sqrt"), unary("Sqrt", "Identity"), "verified"),
        (
            unary("ZerosLike"),
            unary("ZerosLike"),
            "unchecked: agreeing proves nothing: result #0 is constant",
        ),
        (unary("ZerosLike"), unary("OnesLike"), "different"),
        (
            unary("Cos", "Exp", "Neg", "Log"),
            unary("Cos", "Exp", "Neg", "Sqrt"),
            "unchecked: agreeing proves nothing: result #0 is all NaN",
        ),
        (unary("Unknown"), unary("Unknown"), "unchecked: 'tf.Unknown' op cannot be evaluated"),
        (unary("Neg"), unary("Unknown"), "different: it no longer runs"),
        (unary("Neg"), unary("Neg", type="tensor<5x4xf32>"), "different: its type changed"),
        (unary("Neg", type="tensor<*xf32>"),) * 2
        + ("unchecked: 'func.func' op needs given inputs",),
    ],
)
def test_verdicts(before, after, expected):
    assert verdict(before, after).startswith(expected)


def test_tolerance_follows_the_dtype_and_can_be_set():
    def scaled(element):
        type = f"tensor<9x{element}>"
        one = f'%c = "tf.Const"() {{value = dense<1.02> : {type}}} : () -> {type}'
        product = f'%p = "tf.Mul"(%0, %c) : ({type}, {type}) -> {type}'
        return unary(type=type), unary(type=type).replace(
            "return %0", f"{one}\n{product}\nreturn %p"
        )

    assert verdict(*scaled("f32")).startswith("different")
    assert verdict(*scaled("bf16")).startswith("verified")
    assert verdict(*scaled("f32"), rtol=0.03).startswith("verified")
    assert verdict(*scaled("f32"), atol=0.5).startswith("verified")


def test_what_rounding_to_16_bits_explains_is_unchecked_and_the_rest_is_caught():
    def network(weights, activation="Sin"):
        type = "tensor<8xbf16>"
        return f"""func.func @main(%x: {type}) -> {type} {{
          %w = "tf.Const"() {{value = dense<{weights}> : {type}}} : () -> {type}
          %0 = "tf.Mul"(%x, %w) : ({type}, {type}) -> {type}
          %1 = "tf.{activation}"(%0) : ({type}) -> {type}
          return %1 : {type}
        }}"""

    weights = [2 + n / 8 for n in range(8)]
    right, rounded_up = network(weights), network([w + 2**-6 for w in weights])
    assert re.match("unchecked: .* rounding the weights", verdict(right, rounded_up))
    assert verdict(right, rounded_up, rtol=0.05).startswith("different")
    assert verdict(right, network(weights, "Cos")).startswith("different")
    assert verdict(right, network([w * 1.1 for w in weights])).startswith("different")


def test_lists_take_any_dtype_that_holds_them():
    module = conv_opt.parse(unary("Identity", type="tensor<2xui8>"))
    assert conv_opt.evaluate(module, [1, 255])[0].tolist() == [1, 255]
    assert all(conv_opt.compare(module, module, inputs=[[1, 2]]))
    with pytest.raises(conv_opt.CompileError, match="needs tensor<2xi8> for arg0"):
        conv_opt.evaluate(conv_opt.parse(unary("Identity", type="tensor<2xi8>")), [1, 300])


def test_compare_follows_signatures_from_any_step():
    module = conv_opt.parse(UNET.read_text())
    steps = [module.clone()]
    for pipeline in ("to-nchw{signature=true}", "cse", "to-nhwc{signature=true}"):
        conv_opt.run_passes(module, pipeline)
        assert all(all(conv_opt.compare(earlier, module)) for earlier in steps)
        steps.append(module.clone())


def test_dynamic_axes_get_different_sizes(tmp_path):
    (path := tmp_path / "m.mlir").write_text(unary("Neg", type="tensor<?x?x?x?xf32>"))
    sizes = re.match(r"out0: tensor<(.*)xf32>  min", run("conv-run", path).stdout)[1].split("x")
    assert len(set(sizes)) == 4


def test_variables_are_compared():
    handle = "tensor<!tf_type.resource<tensor<3xf32>>>"
    text = f"""func.func @main(%v: {handle}, %x: tensor<3xf32>) {{
      "tf.AssignAddVariableOp"(%v, %x) : ({handle}, tensor<3xf32>) -> ()
      return
    }}"""
    assert verdict(text, text).startswith("verified")
    assert verdict(text, text.replace("Add", "Sub")).startswith("different: variable #0")


@dataclass(frozen=True)
class DropsRelu(ModulePass):
    name = "drops-relu"

    def apply(self, ctx, op):
        relu = next(inner for inner in op.walk() if isinstance(inner, tf.ReluOp))
        relu.result.replace_all_uses_with(relu.x)


def test_verify_numerics_names_the_pass_and_writes_nothing(monkeypatch, capsys, tmp_path):
    real = opt.make_pass
    monkeypatch.setattr(
        opt, "make_pass", lambda name, text: DropsRelu() if name == "cse" else real(name, text)
    )
    words = [str(UNET), "-canonicalize", "-cse", "--verify-numerics", "--seed=7"]
    assert opt.run([*words, "-o", str(tmp_path / "out.mlir")]) == 1
    pattern = r"unet.mlir:2:3: error: drops-relu changed @\w+: result #0 differs by 0\.\d+.*seed 7"
    assert re.search(pattern, capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


def test_verify_numerics_is_silent_in_a_pipe_and_follows_signatures():
    flags = ["--verify-numerics", "--to-nchw=signature=true", "--lift-convs", "-o", os.devnull]
    done = run("conv-opt", UNET, *flags)
    assert (done.returncode, done.stderr) == (0, "")


def test_verify_numerics_warns_of_what_it_could_not_check():
    done = run("conv-opt", "--verify-numerics", "-cse", input=unary("Unknown"))
    assert done.returncode == 0 and "warning: @main is not verified across cse" in done.stderr


def test_progress_shows_on_a_terminal(monkeypatch):
    ours, theirs = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_INTERVAL", 0)
    with os.fdopen(theirs, "w") as terminal:
        monkeypatch.setattr("sys.stderr", terminal)
        with progress.counting_ops("checking") as on_op:
            on_op(conv_opt.parse(""))
        assert b"checking: 1 ops run" in os.read(ours, 4096)
    os.close(ours)


def test_run_reads_and_writes_npz(tmp_path):
    data = EXAMPLES / "unet.npz"
    assert run("conv-run", UNET, "--inputs", data, "-o", tmp_path / "out.npz").returncode == 0
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["out0"], np.load(data)["out0"], 1e-4)


def test_bfloat16_results_can_be_fed_back(tmp_path):
    (path := tmp_path / "m.mlir").write_text(unary("Neg", type="tensor<3xbf16>"))
    run("conv-run", path, "-o", tmp_path / "first.npz")
    np.savez(tmp_path / "in.npz", arg0=(first := np.load(tmp_path / "first.npz")["out0"]))
    run("conv-run", path, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "second.npz")
    second = np.load(tmp_path / "second.npz")["out0"]
    assert ((first.view("u2") ^ second.view("u2")) == 0x8000).all()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (
            {"arg0": np.ones((5, 4), "f4")},
            "arg0 in 'in.npz' is float32[5, 4]; expected float32[N, 5]",
        ),
        ({"arg0": np.ones((6, 5), "f4")}, "has 6 samples, but the model takes 4 at a time"),
        ({"arg0": np.ones((4, 5), "i4")}, "is int32[4, 5]; expected float32"),
        ({"arg0": np.array([None])}, "arg0 in 'in.npz' is object[1]"),
        ({"arg0": np.ones((4, 5), "f4")}, "m.mlir:2:6: error: 'tf.Unknown' op cannot be evaluated"),
    ],
)
def test_run_errors(arrays, cause, tmp_path):
    (tmp_path / "m.mlir").write_text(unary("Unknown"))
    np.savez(tmp_path / "in.npz", **arrays)
    assert_fails(run("conv-run", "m.mlir", "--inputs", "in.npz", cwd=tmp_path), cause)


def test_entry_function():
    first, second = (unary(op).replace("@main", f"@{op}") for op in ("Neg", "Abs"))
    x = -np.ones((4, 5), "f4")
    assert (conv_opt.evaluate(conv_opt.parse(first), x)[0] == 1).all()
    assert (conv_opt.evaluate(conv_opt.parse(first + unary()), x)[0] == -1).all()
    assert (conv_opt.evaluate(conv_opt.parse(first + second), x, function="Abs")[0] == 1).all()
    with pytest.raises(conv_opt.CompileError, match="choose one of Neg, Abs"):
        conv_opt.evaluate(conv_opt.parse(first + second), x)


@pytest.mark.parametrize(("ops", "status"), [(("Neg", "Neg"), 0), (("Neg",), 1)])
def test_compare_exit_status(ops, status, tmp_path):
    (tmp_path / "a.mlir").write_text(unary())
    (tmp_path / "b.mlir").write_text(unary(*ops).replace("@main", "@renamed"))
    done = run("conv-run", "a.mlir", "--compare", "b.mlir", cwd=tmp_path)
    assert done.returncode == status
    assert ("@main: different" in done.stderr) if status else ("@main: verified" in done.stdout)


def test_a_saved_module_remembers_its_changed_signature(tmp_path):
    saved = tmp_path / "nchw.mlir"
    assert run("conv-opt", UNET, "--to-nchw=signature=true", "-o", saved).returncode == 0
    done = run("conv-run", UNET, "--compare", saved)
    assert done.returncode == 0 and "verified" in done.stdout + done.stderr, done.stderr
