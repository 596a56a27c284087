"""Each bad input gets a short, located error and exit status 1, and overwrites nothing."""

import gzip
import re
from importlib.util import find_spec

import pytest
from support.commands import EXAMPLES, assert_fails, run

import conv_opt

UNET = (EXAMPLES / "unet.mlir").read_bytes()
DEEP = 100_000


def main(body, arguments="", results="()"):
    return f"func.func @main({arguments}) -> {results} {{\n{body}\n}}\n"


def with_attribute(text):
    return f"module attributes {{tf.a = {text}}} {{}}"


def constant(literal, type):
    return f'"tf.Const"() {{value = dense<{literal}> : {type}}} : () -> {type}'


def chain(first, link):
    return first + "".join(link.format(this=i + 1, last=i) for i in range(300))


IMAGE = "tensor<1x4x4x1xf32>"
RECURSIVE = main("call @main() : () -> ()\nreturn")
HUGE = "tensor<100000x100000xf32>"
CASES = {
    "cut in a weight": (UNET[: UNET.index(b'"0x') + 900], "4:43", "may be truncated"),
    "cut in an op": (UNET[: UNET.rindex(b"-> tensor")], r"\d+:\d+", "may be truncated"),
    "cut between ops": (UNET[: UNET.index(b"    return")], r"\d+:\d+", "may be truncated"),
    "open string": (with_attribute('"' + "a" * DEEP) + "\n\n", "1:27", "unterminated string"),
    "pasted space": ("module\xa0{}", "1:7", "(no-break space)"),
    "old line ends": ("module {\r\roops\r}", "3:1", "\noops\n^"),
    "bad escape": (with_attribute(r'"a\qb"'), "1:29", "unknown escape"),
    "bytecode": (
        b"ML\xefR\x0dMLIR22\0",
        "1:1",
        "cannot import" if find_spec("jaxlib") else "needs jaxlib",
    ),
    "keras file": (b"PK\x03\x04\x14\0", "1:1", "with the suffix of its format"),
    "gzip": (gzip.compress(UNET, mtime=0), "1:1", "decompress it first"),
    "graph def": (b"\n\x2a\n\x01x\x12\x0bPlaceholder", "1:1", "a binary file"),
    "half of UTF-16": ("module {}".encode("utf-16")[:-1], "1:1", "UTF-16 text that is cut off"),
    "short blob": (
        with_attribute(f'dense<"0x{"AB" * 400}"> : tensor<101xf32>'),
        "1:33",
        "has 400 bytes, but tensor<101xf32> needs 404",
    ),
    "odd blob": (with_attribute('dense<"0xABC"> : tensor<2xi8>'), "1:33", "odd number of digits"),
    "not hex": (
        with_attribute(f'dense<"0x{"AB" * 400}GG"> : tensor<401xi8>'),
        "1:836",
        "'G' is not a hex digit",
    ),
    "long line": (
        lambda: with_attribute(f'dense<"0x{"AB" * 25_000_000}"> : tensor<25000000xi8> oops'),
        "1:50000061",
        "expected",
    ),
    "long list": (
        lambda: with_attribute(f"dense<[{'1.000000e+00, ' * 3_600_000}x]> : tensor<2xf32>"),
        "1:33",
        "do not form the shape",
    ),
    "deep arrays": (with_attribute("[" * DEEP), r"1:\d+", "nesting is deeper than"),
    "deep types": (with_attribute("tuple<" * DEEP), r"1:\d+", "nesting is deeper than"),
    "deep regions": ("module {" * DEEP, r"1:\d+", "nesting is deeper than"),
    "deep locations": ("module {} loc(" + '"a"(' * DEEP, r"1:\d+", "nesting is deeper than"),
    "deep elements": (
        with_attribute(f"dense<{'[' * DEEP}1{']' * DEEP}> : tensor<1xi32>"),
        "1:33",
        "do not form the shape",
    ),
    "deep affine map": (with_attribute("affine_map<(a) -> " + "(" * DEEP), r"1:\d+", "too deep"),
    "deep aliases": (
        chain("#a0 = 1\n", "#a{this} = [#a{last}]\n"),
        r"\d+:\d+",
        "nesting is deeper",
    ),
    "doubling aliases": (
        chain("#a0 = 1\n", "#a{this} = [#a{last}, #a{last}]\n"),
        r"\d+:\d+",
        "expands to over",
    ),
    "circular location": ("module {} loc(#a)\n#a = loc(#a)", r"2:\d+", "nesting is deeper than"),
    "use before definition": (
        main(
            '%0 = "tf.Neg"(%1) : (tensor<f32>) -> tensor<f32>\n'
            f"%1 = {constant(1.0, 'tensor<f32>')}\nreturn"
        ),
        "2:6",
        "operand #0 does not dominate this use",
    ),
    "stride 0": (
        main(
            '%0 = "tf.Conv2D"(%x, %x) {padding = "SAME", strides = [1, 0, 1, 1]}'
            f" : ({IMAGE}, {IMAGE}) -> {IMAGE}\nreturn",
            f"%x: {IMAGE}",
        ),
        "2:6",
        "requires positive strides",
    ),
    "bad permutation": (
        main(
            f"%p = {constant([0, 1, 1, 7], 'tensor<4xi32>')}\n"
            f'%0 = "tf.Transpose"(%x, %p) : ({IMAGE}, tensor<4xi32>) -> {IMAGE}\nreturn',
            f"%x: {IMAGE}",
        ),
        "3:6",
        "perm",
    ),
    "sizes overflow": (with_attribute("tensor<4294967296x4294967296xf32>"), "1:27", "overflow"),
    "size overflows": (with_attribute(f"tensor<{2**63}xf32>"), "1:27", "overflow"),
    "endless number": (with_attribute("9" * DEEP), r"1:\d+", "digits"),
    "endless width": (with_attribute("1 : i99999999999"), "1:31", "limited to 4096 bits"),
    "cast that must fail": (
        main(
            '%0 = "tf.Cast"(%x) : (tensor<?xf32>) -> tensor<4xf32>\nreturn %0 : tensor<4xf32>',
            "%x: tensor<?xf32>",
            "tensor<4xf32>",
        ),
        "2:6",
        "requires the same shape",
        "conv-opt",
        "-tf-shape-inference=input-arg-shapes=3",
    ),
    "recursion, inlined": (RECURSIVE, "2:1", "@main is recursive", "conv-opt", "-inline"),
    "recursion, run": (RECURSIVE, "2:1", "@main is recursive", "conv-run"),
    "doubling calls": (
        chain(
            'func.func private @f0() {\n"tf.Print"() : () -> ()\nreturn }\n',
            "func.func @f{this}() {{\n" + "call @f{last}() : () -> ()\n" * 2 + "return }}\n",
        ),
        r"\d+:1",
        "ops after inlining",
        "conv-opt",
        "-inline",
    ),
    "doubling calls, run": (
        chain(
            "func.func private @f0() { return }\n",
            "func.func private @f{this}() {{\n"
            + "call @f{last}() : () -> ()\n" * 2
            + "return }}\n",
        )
        + main("call @f60() : () -> ()\nreturn"),
        r"\d+:1",
        "its calls lead to over",
        "conv-run",
    ),
    "zero byte in a constant": (
        " " * 2000 + with_attribute("dense<\0> : tensor<2xf8E4M3FN>"),
        "1:2033",
        "unexpected character",
    ),
    "too large to evaluate": (
        main(f"%0 = {constant(1.0, HUGE)}\nreturn %0 : {HUGE}", "", HUGE),
        "2:6",
        "is too large to evaluate",
        "conv-run",
    ),
    "too large for memory": (
        main(
            f"%0 = {constant(1.0, 'tensor<30000x30000xf32>')}\n"
            '%1 = "tf.Neg"(%0) : (tensor<30000x30000xf32>) -> tensor<*xf32>\n'
            "return %1 : tensor<*xf32>",
            "",
            "tensor<*xf32>",
        ),
        "3:6",
        "is too large to evaluate: out of memory",
        "conv-run",
    ),
    "too large to draw": (main("return", f"%x: {HUGE}"), "1:1", "too large to draw", "conv-run"),
}


@pytest.mark.parametrize("name", CASES)
def test_bad_input(name, tmp_path):
    content, place, cause, *command = CASES[name]
    content = content() if callable(content) else content
    source, target = tmp_path / "bad.mlir", tmp_path / "old"
    source.write_bytes(content if isinstance(content, bytes) else content.encode())
    target.write_text("old")
    done = run(*command or ["conv-opt"], source, "-o", target)
    assert_fails(done, cause)
    assert re.match(rf"{re.escape(str(source))}:{place}: error: ", done.stderr), done.stderr
    assert target.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.mlir", "old"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent.mlir"], "cannot read 'absent.mlir': No such file"),
        (["."], "it is a folder"),
        (["a.mlir", "b.mlir"], "expected one input file"),
        (["-o"], "-o needs a value"),
        (["--seed=-1"], "'-1' does not fit --seed=N"),
        (["--pass-pipeline=builtin.module(cse"], "cannot read the pass pipeline"),
        (["--pass-pipeline=canonicalise"], "did you mean 'canonicalize'?"),
        (["--to-nchw=signature=maybe"], "'maybe' does not fit signature=true|false"),
        ([EXAMPLES / "unet.mlir", "-o", "absent/out.mlir"], "cannot write 'absent/out.mlir'"),
    ],
)
def test_bad_command_line(words, cause, tmp_path):
    assert_fails(run("conv-opt", *words, cwd=tmp_path), "conv-opt: error: ", cause)


def test_calls_may_nest_deeper_than_pythons():
    any_shape, link = "tensor<*xf32>", "func.func private @f{}(%x: T) -> T {{ {} return %y : T }}\n"
    text = link.format(0, '%y = "tf.Tanh"(%x) : (T) -> T')
    text += "".join(link.format(i + 1, f"%y = call @f{i}(%x) : (T) -> T") for i in range(1100))
    call = '%y = "tf.PartitionedCall"(%x) {f = @f1100} : (tensor<3xf32>) -> T'
    text += main(f"{call}\nreturn %y : T", "%x: tensor<3xf32>", "T")
    module = conv_opt.parse(re.sub(r"\bT\b", any_shape, text))
    assert any_shape not in conv_opt.to_text(conv_opt.run_passes(module, "tf-shape-inference"))
    assert conv_opt.to_text(conv_opt.run_passes(module, "inline")).count("\n") == 6


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("conv-opt <&-", "cannot read '-'"),
        ("conv-opt unet.mlir >&-", "cannot write standard output"),
        ("conv-run unet.mlir > /dev/full", "cannot write standard output: No space left"),
        ("conv-run unet.mlir --compare ''", "'' does not fit --compare"),
    ],
)
def test_bad_shell_line(line, cause):
    assert_fails(run("sh", "-c", line, cwd=EXAMPLES), cause)
