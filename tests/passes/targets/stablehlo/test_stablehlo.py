"""--to-stablehlo keeps results, by our interpreter. test_stablehlo_xla.py asks XLA."""

import io
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from support.commands import EXAMPLES
from support.lowering import NAMES, PURE, SYNTAX, assert_close, lowered, lowered_cases, read_back
from support.networks import assert_same_results, networks
from support.op_cases import cases
from support.op_mutants import some_mutants
from xdsl.parser import Parser
from xdsl.printer import Printer

import conv_opt
from conv_opt.context import new_context
from conv_opt.diagnostics import CompileError, op_name
from conv_opt.dialects.hlo.stablehlo import STABLEHLO
from conv_opt.ir.walking import all_ops
from conv_opt.passes.targets.stablehlo.patterns import has_rule


def test_every_pure_op_has_a_rule():
    assert [op.name for op in PURE if not has_rule(op)] == []


@pytest.mark.parametrize("name", NAMES)
def test_op(name):
    chosen = cases(name, 1) + cases(name, 2, ["f32"], "ties") + cases(name, 1, ["f32"], "empty")
    # Zeros that a lowering inserts turn an infinite weight into NaN, so convolutions are spared.
    if "Conv" not in name:
        chosen += cases(name, 1, ["f32", "i32"], "special")
    ran = 0
    for case, text in lowered_cases(name, chosen):
        assert_close(conv_opt.evaluate(read_back(text), *case.inputs), case.results, text)
        ran += 1
    assert ran or name == "BroadcastGradientArgs"


@pytest.mark.parametrize(
    "name", ["Reshape", "Slice", "Pad", "MirrorPad", "Tile", "Fill", "SplitV", "Range", "OneHot"]
)
def test_sizes_known_only_at_run_time(name):
    for case in cases(name, 4, ["f32"]):
        free = case.with_constants(False)
        if name == "SplitV":
            free = replace(free, operands=(*free.operands[:2], case.operands[2]))
        text = lowered(free.text("dynamic" if name == "Range" else "static", "dynamic"))
        assert_close(conv_opt.evaluate(conv_opt.parse(text), *free.inputs), case.results, text)


@pytest.mark.parametrize("name", NAMES[::8])
def test_an_op_that_makes_no_sense_is_declined_or_kept(name):
    for _, text, inputs in some_mutants(name):
        try:
            before = conv_opt.parse(text)
        except CompileError:
            continue
        after = conv_opt.run_passes(before.clone(), "to-stablehlo{partial=true}")
        if inputs is None:
            continue
        try:
            expected = conv_opt.evaluate(before, *inputs)
        except CompileError:
            continue
        assert_close(conv_opt.evaluate(after, *inputs), expected, text)


@given(networks())
def test_networks(text):
    after = assert_same_results(text, "to-stablehlo")
    assert not any(op_name(op).startswith("tf.") for op in all_ops(after))


@pytest.mark.parametrize("options", ["", "{composites=true}"])
def test_lifted_functions(options):
    text = (EXAMPLES / "unet.mlir").read_text()
    after = assert_same_results(text, f"lift-convs,to-nchw,to-stablehlo{options}")
    calls = {op.name for op in all_ops(after)} & {"func.call", "stablehlo.composite"}
    assert calls == {"stablehlo.composite" if options else "func.call"}


@pytest.mark.parametrize(("element", "tolerance"), [("f32", 5e-6), ("f64", 1e-13)])
@pytest.mark.parametrize(("op", "exact"), [("Erf", math.erf), ("Erfc", math.erfc)])
def test_error_functions_keep_their_relative_accuracy(op, exact, element, tolerance):
    type = f"tensor<?x{element}>"
    text = f'func.func @main(%x: {type}) -> {type} {{\n%0 = "tf.{op}"(%x) : ({type}) -> {type}\n'
    x = np.r_[np.linspace(-9, 9, 2001), np.logspace(-30, 0, 50), np.inf, -np.inf, np.nan]
    x = x.astype(element.replace("f", "float"))
    module = conv_opt.parse(lowered(f"{text}return %0 : {type}\n}}"))
    np.testing.assert_allclose(conv_opt.evaluate(module, x)[0], list(map(exact, x)), tolerance)


@pytest.mark.parametrize("sizes", [(1, 3), (3, 1), (3, 3)])
def test_a_dynamic_size_of_one_broadcasts(sizes):
    text = """func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
      %0 = "tf.Sub"(%a, %b) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    a, b = (np.arange(1, n + 1, dtype=np.float32) * k for n, k in zip(sizes, (1, 5), strict=True))
    assert_close(conv_opt.evaluate(conv_opt.parse(lowered(text)), a, b), [a - b])


def test_weights_are_not_decoded():
    data = np.arange(400, dtype=np.float32).tobytes().hex().upper()
    module = conv_opt.parse(f"""func.func @main() -> tensor<400xf32> {{
      %0 = "tf.Const"() {{value = dense<"0x{data}"> : tensor<400xf32>}} : () -> tensor<400xf32>
      return %0 : tensor<400xf32>
    }}""")
    value = all_ops(module)[1].value
    constant = all_ops(conv_opt.run_passes(module, "to-stablehlo"))[1]
    assert constant.name == "stablehlo.constant" and constant.value is value
    assert value.data._raw is None


def test_general_passes_keep_the_results_of_every_op():
    assert_same_results(SYNTAX.read_text(), "canonicalize,cse,inline,to-stablehlo")


def test_the_syntax_test_has_every_op():
    text = SYNTAX.read_text() + SYNTAX.with_stem("stablehlo_carried").read_text()
    missing = {op.name for op in STABLEHLO.operations} - {
        o.name for o in all_ops(conv_opt.parse(text))
    }
    assert missing <= {"stablehlo.convolution"}


@pytest.mark.parametrize("generic", [False, True])
def test_xdsl_reads_and_prints_every_op(generic):
    # In the generic form, xDSL reads a float's bits as an integer before we get a say.
    text = SYNTAX.read_text().replace("0xFF800000", "-1.0" if generic else "0xFF800000")
    ours = conv_opt.to_text(conv_opt.parse(text))
    module = Parser(
        new_context(), conv_opt.to_text(conv_opt.parse(ours), generic=generic)
    ).parse_module()
    module.verify()
    Printer(printed := io.StringIO(), print_generic_format=generic).print_op(module)
    Parser(new_context(), printed.getvalue()).parse_module().verify()
    assert conv_opt.to_text(conv_opt.parse(printed.getvalue())) == ours
