"""--report, fed with made-up steps so that it depends on no pass."""

import json

import pytest
from xdsl.context import Context
from xdsl.parser import Parser

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.kinds import format_bytes, is_convolution
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, replace
from conv_opt.tools.observers import PassRun
from conv_opt.tools.report import Report

TRANSPOSES = """func.func @main(%x: tensor<5x100xf32>, %y: tensor<?x3xf16>, %p: tensor<2xi32>) {
  %0 = "tf.Transpose"(%x, %p) : (tensor<5x100xf32>, tensor<2xi32>) -> tensor<100x5xf32> loc("a\\1B")
  %1 = "tf.Transpose"(%y, %p) : (tensor<?x3xf16>, tensor<2xi32>) -> tensor<3x?xf16>
  call @composite_conv2d_with_bias_fn_12() : () -> ()
  return
}
func.func private @composite_conv2d_with_bias_fn_12()"""


def relus(count):
    lines = (f'  %{i} = "tf.Relu"(%x) : (tensor<f32>) -> tensor<f32>\n' for i in range(count))
    module = conv_opt.parse(f"func.func @f(%x: tensor<f32>) {{\n{''.join(lines)}return\n}}", "m")
    return module, all_ops(module)[1:-1]


@pytest.fixture
def report_of(capsys):
    def run(module, as_json=False, **steps):
        """Each step changes the module, and returns its remarks."""
        report = Report(as_json=as_json)
        report.start(module)
        for name, step in steps.items():
            report.after(PassRun(name, 0.25, step() or {}), module)
        report.finish(module)
        out, err = capsys.readouterr()
        assert out == ""
        return json.loads(err) if as_json else err

    return run


def test_text(report_of):
    module = conv_opt.parse(TRANSPOSES, "m.mlir")
    _, static, dynamic, *_ = all_ops(module)
    text = report_of(module, drop=lambda: erase(dynamic), keep=lambda: {static: "needed"})
    assert text.splitlines() == [
        "pass        time     ops  convolutions  composites  transposes         bytes moved",
        "(input)                6             0           1           2            >=2.0 kB",
        "drop     0.250 s  6 -> 5             0           1      2 -> 1  >=2.0 kB -> 2.0 kB",
        "keep     0.250 s       5             0           1           1              2.0 kB",
        "",
        "composites:",
        "    1  conv2d_with_bias",
        "",
        "left by keep:",
        "    1  needed",
        "         m.mlir:2:8: tf.Transpose in layer 'a?' -> tensor<100x5xf32>",
    ]


def test_json(report_of):
    module = conv_opt.parse(TRANSPOSES, "m.mlir")
    counts = {"ops": 6, "convolutions": 0, "composites": {"conv2d_with_bias": 1}, "transposes": 2}
    counts |= {"transposed_bytes": 5 * 100 * 4 + 3 * 2, "transposed_bytes_exact": False}
    place = {"op": "tf.Transpose", "file": "m.mlir", "line": 3, "column": 8, "layer": None}
    assert report_of(module, True, p=lambda: {all_ops(module)[2]: "why"}) == {
        "input": counts,
        "passes": [{"name": "p", "seconds": 0.25, "before": counts, "after": counts}],
        "output": counts,
        "left": [{"pass": "p", "reason": "why", "ops": [place | {"type": "tensor<3x?xf16>"}]}],
    }


def test_the_text_is_one_screen_and_the_json_is_whole(report_of):
    module, ops = relus(500)
    remarks = {op: f"reason {min(index, 40)}" for index, op in reversed(list(enumerate(ops)))}
    lines = report_of(module, p=lambda: remarks).splitlines()
    assert len(lines) <= 40
    assert lines[5:9] == [
        "  460  reason 40",
        "         m:42:9: tf.Relu -> tensor<f32>",
        "         m:43:9: tf.Relu -> tensor<f32>",
        "         ... and 458 more",
    ]
    assert lines[-3:] == ["       ... and 31 more reasons", "", "--report=json lists them all."]
    left = report_of(module, True, p=lambda: remarks)["left"]
    assert (len(left), sum(len(group["ops"]) for group in left)) == (41, 500)


def test_other_remarks_do_not_crowd_out_a_few_transposes(report_of):
    module, ops = relus(30)
    builders = (Builder(op) for op in ops[:12])
    transposes = [build.transpose(ops[0].operands[0], ()).owner for build in builders]
    reasons = {op: str(index) for index, op in enumerate(ops)}
    text = report_of(module, lift=lambda: reasons, layout=lambda: dict.fromkeys(transposes, "why"))
    assert text.count("tf.Transpose") == 12


def test_a_remark_follows_its_op_through_later_passes(report_of):
    module, ops = relus(3)

    def later():
        erase(ops[0])
        replace(ops[1], [Builder(ops[1])(tf.AbsOp, *ops[1].operands)])

    (group,) = report_of(module, True, first=lambda: dict.fromkeys(ops, "why"), later=later)["left"]
    assert [op["line"] for op in group["ops"]] == [3, 4]


def test_convolutions_of_every_dialect():
    def counted(name):
        text = f'"{name}"() : () -> ()'
        context = Context(allow_unregistered=True)
        return is_convolution(Parser(context, text).parse_operation())

    names = """tf.Conv2D tf.Conv3DBackpropInputV2 tf.DepthwiseConv2dNativeBackpropFilter
        tf._FusedConv2D tf.XlaConvV2 mhlo.convolution stablehlo.dynamic_conv tfl.conv_2d
        tfl.depthwise_conv_2d tfl.transpose_conv"""
    assert all(map(counted, names.split()))
    assert not any(map(counted, ["stablehlo.convert", "tf.ConvertToCooTensor", "tf.Const"]))


def test_bytes():
    counts = (0, 999, 1000, 61_440, 25_650_000, 10**400)
    spelled = [format_bytes(count, exact=True) for count in counts]
    assert spelled[:5] == ["0 B", "999 B", "1.0 kB", "61.4 kB", "25.7 MB"]
    assert spelled[5].endswith("0.0 TB")
