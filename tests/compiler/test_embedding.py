"""conv-opt inside other people's processes and environments."""

import importlib.util
import shutil
import sys
import textwrap
import zipfile
from contextlib import nullcontext

import pytest
from support.commands import EXAMPLES, ROOT, run
from xdsl.context import Context
from xdsl.dialects import tensor
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

import conv_opt

UNET = EXAMPLES / "unet.mlir"


def test_example_pipeline():
    done = run(sys.executable, EXAMPLES / "custom_pipeline.py", UNET)
    assert done.returncode == 0 and "verified" in done.stderr
    assert done.stdout.count('device = "/device:GPU:0"') == 8


def test_xdsl_opt_runs_our_passes():
    done = run("xdsl-opt", "--allow-unregistered-dialect", "-p", "to-nchw,lift-convs", UNET)
    assert done.returncode == 0, done.stderr
    assert "composite_conv2d_with_bias_and_relu_fn_1" in done.stdout and "NHWC" not in done.stdout
    assert all(conv_opt.compare(conv_opt.parse(UNET.read_text()), conv_opt.parse(done.stdout)))


def test_xdsl_opt_starts_beside_another_stablehlo(tmp_path):
    """Beside xdsl-jax if it is installed, or else beside a plug-in like it."""
    (info := tmp_path / "other-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: other\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[xdsl.universe]\nother = other:UNIVERSE\n")
    plugin = """
        from xdsl.ir import Dialect
        from xdsl.universe import Universe
        UNIVERSE = Universe(all_dialects={"stablehlo": lambda: Dialect("stablehlo")})"""
    (tmp_path / "other.py").write_text(textwrap.dedent(plugin))
    stand_in = {} if importlib.util.find_spec("xdsl_jax") else {"PYTHONPATH": str(tmp_path)}
    done = run("xdsl-opt", "-p", "to-stablehlo", UNET, env=stand_in)
    assert done.returncode == 0 and "stablehlo.convolution" in done.stdout, done.stderr


def test_register_only_adds_what_the_host_lacks():
    @irdl_op_definition
    class TheirAddOp(IRDLOperation):
        name = "stablehlo.add"

    ctx = Context()
    ctx.load_dialect(Dialect("stablehlo", [TheirAddOp]))
    conv_opt.register(conv_opt.register(ctx))
    assert ctx.get_op("stablehlo.add") is TheirAddOp
    assert ctx.get_op("stablehlo.convolution").__module__.startswith("conv_opt")


def test_resources_of_two_modules_do_not_meet():
    def weights(digits):
        return conv_opt.parse(f"""
            func.func @main() -> tensor<1xi8> {{
              %0 = "tf.Const"() {{value = dense_resource<w> : tensor<1xi8>}} : () -> tensor<1xi8>
              return %0 : tensor<1xi8>
            }}
            {{-# dialect_resources: {{builtin: {{w: "0x01000000{digits}"}}}} #-}}""")

    modules = [weights("01"), weights("02")]
    assert [conv_opt.evaluate(module)[0].item() for module in modules] == [1, 2]


def test_reading_and_printing_needs_no_numpy():
    script = f"""
        import sys, conv_opt
        conv_opt.to_text(conv_opt.parse(open({str(UNET)!r}).read()))
        sys.exit("numpy" in sys.modules)"""
    assert run(sys.executable, "-c", textwrap.dedent(script)).returncode == 0


def test_wheel_holds_one_package(tmp_path):
    pytest.importorskip("setuptools", "77")
    junk = shutil.ignore_patterns(".*", "build", "tests", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source := tmp_path / "source", ignore=junk)
    done = run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source)
    assert done.returncode == 0, done.stdout + done.stderr
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"conv_opt"}
    sources = [
        p
        for top in ("compiler", "dialects", "passes", "tools")
        for p in (source / top).rglob("*.py")
    ]
    assert sum(name.endswith(".py") for name in names) == len(sources)
    assert "conv_opt/py.typed" in names and any(name.endswith("/LICENSE") for name in names)


@pytest.mark.parametrize("name", ["cse", "canonicalize"])
def test_elided_constants_from_xdsls_parser_stay_apart(name):
    text = """func.func @f() -> (tensor<f32>, tensor<f32>) {
      %a = "tf.Const"() {value = dense_resource<__elided__> : tensor<f32>} : () -> tensor<f32>
      %b = "tf.Const"() {value = dense_resource<__elided__> : tensor<f32>} : () -> tensor<f32>
      return %a, %b : tensor<f32>, tensor<f32>
    }"""
    module = Parser(conv_opt.register(Context()), text).parse_module()
    assert "return %cst, %cst_0" in conv_opt.to_text(conv_opt.run_passes(module, name))


def test_parse_adds_our_dialects_to_a_context():
    (ctx := Context()).load_dialect(tensor.Tensor)
    text = """func.func @f(%x: tensor<2xf32>) -> tensor<?xf32> {
      %0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
      %1 = tensor.cast %0 : tensor<2xf32> to tensor<?xf32>
      return %1 : tensor<?xf32>
    }"""
    assert "%1 = tensor.cast %0" in conv_opt.to_text(conv_opt.parse(text, ctx=ctx))


@pytest.mark.parametrize(
    ("literal", "element", "is_misread"),
    [
        ("0xFF800000", "f32", True),
        ("[1.0, 0x7FC00000]", "f32", True),
        ("0x4B400000", "f32", True),
        ("0xFC00", "f16", True),
        ("0x7F80", "bf16", True),
        ("0xFFF0000000000000", "f64", True),
        ("[1.0e9, 2147483520.0]", "f32", False),
        ("65504.0", "f16", False),
    ],
)
def test_a_float_that_xdsls_parser_misreads_is_refused(literal, element, is_misread):
    type = f"tensor<2x{element}>"
    text = f'%0 = "tf.Const"() <{{value = dense<{literal}> : {type}}}> : () -> {type}'
    conv_opt.parse(text)
    module = Parser(conv_opt.register(Context()), text).parse_module()
    with pytest.raises(VerifyException, match="float in hex") if is_misread else nullcontext():
        module.verify()
