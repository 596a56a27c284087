"""Ops defined with `conv_opt.composite`: specs, the builder, the verifier, values, --load."""

import re
import runpy
import subprocess

import numpy as np
import pytest
from support.commands import EXAMPLES
from support.functions import rewritten
from xdsl.context import Context
from xdsl.parser import Parser

import conv_opt
from conv_opt import CompileError, composite
from conv_opt.context import DEFINED_OPS

F = "tensor<2x4xf32>"
X = np.linspace(-2, 2, 8, dtype=np.float32).reshape(2, 4)


@pytest.fixture(autouse=True)
def forget_definitions():
    yield
    DEFINED_OPS.clear()


def use(operands=(F,), results=(F,), attributes="", name="New"):
    arguments = [f"%a{i}" for i in range(len(operands))]
    names, outputs = ", ".join(f"%r{i}" for i in range(len(results))), ", ".join(results)
    parameters = ", ".join(map("{}: {}".format, arguments, operands))
    return f"""func.func @main({parameters}) -> ({outputs}) {{
      {names} = "tf.{name}"({", ".join(arguments)}) {{{attributes}}}
        : ({", ".join(operands)}) -> ({outputs})
      return {names} : {outputs}
    }}"""


def define(body, *attrs, inputs=("x: T",), outputs=("y: T",), name="New"):
    composite(name, inputs=inputs, outputs=outputs, attrs=["T: {float, half}", *attrs])(body)


def run(text, *arrays):
    """The op's own value, which must be exactly that of its decomposition."""
    whole = conv_opt.evaluate(conv_opt.parse(text), *arrays)
    printed = rewritten(text, "decompose-composites")
    assert "tf.New" not in printed
    for a, b in zip(whole, conv_opt.evaluate(conv_opt.parse(printed), *arrays), strict=True):
        assert a.dtype == b.dtype
        np.testing.assert_array_equal(a, b)
    return whole


def refused(message):
    return pytest.raises(CompileError, match=re.escape(message))


@pytest.mark.parametrize(
    ("spec", "written", "value"),
    [
        ("a: int", "a = -3", -3),
        ("a: int >= 2 = 5", "", 5),
        ("a: float = 1", "", 1.0),
        ("a: float", "a = 0.5 : f32", 0.5),
        ("a: bool = true", "", True),
        ("a: bool = true", "a = false", False),
        ("a: string = 'x = y'", "", "x = y"),
        ('a: {"", "A,}"} = ""', 'a = "A,}"', "A,}"),
        ("a: list(int) >= 2 = [1, -1]", "", [1, -1]),
        ("a: list(float) = []", "a = [0.25 : f32]", [0.25]),
        ('a: list({"u", "v"})', 'a = ["v", "v"]', ["v", "v"]),
        ("a: type = DT_INT32", "", "int32"),
        ("a: {numbertype, bool}", "a = ui8", "uint8"),
    ],
)
def test_attributes_arrive_as_python_values(spec, written, value):
    seen = []
    define(lambda tf, x, a: seen.append(a) or x, spec)
    conv_opt.parse(use(attributes=written))
    assert seen == [value] and type(seen[0]) is type(value)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("a", "expected 'name: kind'"),
        ("a: integer", "'integer' is not a kind of attribute: use int, float, bool, string, type"),
        ("a: {flaot}", "'flaot' is not a dtype: use one of half, bfloat16, float, double, int8"),
        ('a: {"A", "B"} = "C"', 'must be one of "A", "B", but is "C"'),
        ('a: {"A", B}', "cannot read"),
        ("a: {}", "a set holds strings, or dtypes"),
        ("a: int = 1.5", "must be an integer, but is 1.5"),
        ("a: int >= 2 = 1", "must be an integer of at least 2"),
        ("a: string >= 1", "only an int or a list takes '>='"),
        ("a: list(int) = 1", "must be a list, each an integer"),
        ("x: int", "declares 'x' twice"),
        ("b: int", "needs a function of (tf, x, b)"),
    ],
)
def test_bad_specs(spec, message):
    with refused(message) as caught:
        define(lambda tf, x, a: x, spec)
    assert str(caught.value).startswith(f"{__file__}:")


def test_bad_signatures():
    with refused("'U' is neither a dtype nor declared"):
        define(lambda tf, x: x, inputs=["x: U"])
    with refused("needs a list of strings for its inputs"):
        define(lambda tf, x: x, inputs="x: T")
    with refused("has the name of an op that conv-opt defines"):
        define(lambda tf, x: x, name="Conv2D")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (use(attributes='mode = "C"'), 'attribute \'mode\' must be one of "A", "B", but is "C"'),
        (use(attributes="mode = 1"), 'must be one of "A", "B", but is 1'),
        (use(), 'requires attribute \'mode\', which must be one of "A", "B"'),
        (use(attributes='mode = "A", mod = "B"'), "has no attribute 'mod': it takes T, mode"),
        (use(attributes='mode = "A", T = f16'), "operand 'x' is float, but T is half"),
        (use(["tensor<2xi8>"], attributes='mode = "A"'), "T must be one of float, half"),
        (use([F, F], attributes='mode = "A"'), "takes 1 operands (x), but has 2"),
        (use(results=["tensor<3xf32>"], attributes='mode = "A"'), "are incompatible with"),
        (use(results=[F, F], attributes='mode = "A"'), "are incompatible with"),
    ],
)
def test_verifier(text, message):
    define(lambda tf, x, mode: -x, 'mode: {"A", "B"}')
    with refused(message):
        conv_opt.parse(text)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda tf, x: tf.Rellu(x), "there is no op 'Rellu' to build with; did you mean 'Relu'?"),
        (lambda tf, x: tf.Relu(x, x), "'tf.Relu' takes the operands x, by position"),
        (lambda tf, x: tf.LeakyRelu(x, alfa=1), "has no attribute 'alfa': it takes alpha"),
        (lambda tf, x: tf.BiasAdd(x, [1] * 4, data_format="HW"), "whose value is NHWC, or NCHW"),
        (lambda tf, x: tf.Squeeze(x, squeeze_dims=[0.5]), "attribute 'squeeze_dims' is [0.5]"),
        (lambda tf, x: tf.MatMul(x, x), "'tf.MatMul' has inner sizes that differ: 4 and 2"),
        (lambda tf, x: x + tf.Cast(x, DstT="half"), "of one dtype, but got float and half"),
        (lambda tf, x: tf.Cast(x, DstT="int32") * 0.5, "0.5 does not fit the dtype int32"),
        (lambda tf, x: tf.Cast(x, DstT="half"), "output 'y' of its body is half, but T is float"),
        (lambda tf, x: x if x > 0 else -x, "cannot branch on a tensor"),
        (lambda tf, x: None, "must return y, but returns None"),
        (lambda tf, x: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda tf, x: tf.New(x), "nests composite ops over 32 deep"),
    ],
)
def test_faults_in_a_body(body, message):
    define(body)
    with refused(message) as caught:
        conv_opt.parse(use(), "model.mlir")
    assert str(caught.value).startswith("model.mlir:2:")


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_operators_and_constants(dtype):
    define(lambda tf, x: tf.SelectV2(x > 0, 1 - x / 3, np.arange(4) * -x) + [[1], [2]])
    type, x = F.replace("32", str(8 * np.dtype(dtype).itemsize)), X.astype(dtype)
    [y] = run(use([type], [type]), x)
    np.testing.assert_allclose(y, np.where(x > 0, 1 - x / 3, np.arange(4) * -x) + [[1], [2]], 2e-3)


def test_lists_of_tensors_and_several_outputs():
    def body(tf, scale, parts, N, out):
        whole = tf.ConcatV2(parts, 0) * scale
        return tf.Split(1, whole, num_split=N), tf.Cast(tf.Sum(whole, [0, 1]), DstT=out)

    signature = {"inputs": ["scale: T", "parts: N * T"], "outputs": ["ys: N * T", "total: out"]}
    define(body, "N: int >= 2", "out: {double, half} = DT_DOUBLE", **signature)
    text = use(["tensor<f32>", F, F], ["tensor<4x2xf32>"] * 2 + ["tensor<f64>"])
    left, right, total = run(text, np.float32(2), X, X + 1)
    np.testing.assert_array_equal(np.hstack([left, right]), 2 * np.vstack([X, X + 1]))
    assert total == pytest.approx(16)
    with refused("attribute 'N' must be an integer of at least 2, but is 1"):
        conv_opt.parse(use(["tensor<f32>", F]))


def test_one_composite_uses_another():
    define(lambda tf, x, n: x * tf.NewPower(x, n=n - 1) if n > 1 else x, "n: int", name="NewPower")
    define(lambda tf, x: tf.NewPower(x + 1, n=3))
    np.testing.assert_allclose(run(use(), X)[0], (X + 1) ** 3, 1e-6)


def test_attributes_may_have_the_names_of_an_ops_members():
    define(lambda tf, x, name, type: x * name + type, "name: int", "type: int")
    np.testing.assert_array_equal(run(use(attributes="name = 2, type = 1"), X)[0], X * 2 + 1)


def test_inference_and_folding_see_constant_operands():
    define(lambda tf, x, shape: tf.Reshape(x, shape) * 2, inputs=["x: T", "shape: int32"])
    text = """func.func @main() -> tensor<*xf32> {
      %x = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
      %s = "tf.Const"() {value = dense<[-1, 1]> : tensor<2xi32>} : () -> tensor<2xi32>
      %y = "tf.New"(%x, %s) : (tensor<2xf32>, tensor<2xi32>) -> tensor<*xf32>
      return %y : tensor<*xf32>
    }"""
    module = conv_opt.run_passes(conv_opt.parse(text), "tf-shape-inference,canonicalize")
    printed = conv_opt.to_text(module)
    assert "@main() -> tensor<2x1xf32>" in printed and "tf.New" not in printed
    assert conv_opt.evaluate(module)[0].tolist() == [[2], [4]]


def test_an_op_without_inputs():
    define(lambda tf, T: tf.constant(X, T), inputs=[])
    module = conv_opt.run_passes(conv_opt.parse(use([], attributes="T = f32")), "canonicalize")
    np.testing.assert_array_equal(conv_opt.evaluate(module)[0], X)


def test_xdsl_reads_and_prints_the_example():
    runpy.run_path(str(EXAMPLES / "new_conv2d.py"))
    ctx = conv_opt.register(Context())
    module = Parser(ctx, (EXAMPLES / "new_conv2d.mlir").read_text()).parse_module()
    module.verify()
    conv_opt.run_passes(module, "gradients,decompose-composites", ctx=ctx).verify()
    assert "NewConv2D" not in str(module) and "tf.Conv2DBackpropFilter" in str(module)


DEFINITION = """from conv_opt import composite
@composite("New", inputs=["x: float"], outputs=["y: float"])
def new(tf, x):
    return -x
"""


def load(folder, **files):
    flags = []
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
        flags += ["--load", f"{name}.py"]
    command = ["conv-opt", *flags, "--decompose-composites"]
    return subprocess.run(command, input=use(), cwd=folder, text=True, capture_output=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\ndef f(:\n", "ops.py:2:7: error: invalid Python: invalid syntax"),
        ("x = 1\ny = z\n", "ops.py:2:5: error: NameError: name 'z' is not defined"),
        ("import sys\nsys.exit(0)\n", "ops.py:2:1: error: SystemExit: 0"),
        (DEFINITION, "ops.py:2:1: error: composite op 'New' is already defined at first.py:2"),
    ],
)
def test_errors_in_a_loaded_file(tmp_path, text, message):
    done = load(tmp_path, first=DEFINITION, ops=text)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", message + "\n")


def test_a_loaded_file_may_print_and_import_its_neighbours(tmp_path):
    done = load(tmp_path, first=DEFINITION, second="\ufeffimport first\r\nprint('hello')\r\n")
    assert (done.returncode, done.stderr) == (0, "hello\n")
    assert "tf.Neg" in done.stdout
