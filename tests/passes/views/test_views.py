"""--print-op-stats against MLIR's own, and --view-op-graph through Graphviz."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import given
from support.commands import EXAMPLES
from support.networks import networks

import conv_opt
from conv_opt.analysis.axis_order import axis_orders
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.kinds import is_convolution, is_transpose
from conv_opt.passes.views import op_graph
from conv_opt.passes.views.dot import to_dot

UNET = EXAMPLES / "unet.mlir"
MLIR_OPT = shutil.which("mlir-opt-22") or shutil.which("mlir-opt")
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def drawn_texts(text, path, options=""):
    module = conv_opt.parse(text, allow_unregistered=True)
    conv_opt.run_passes(module, f"view-op-graph{{output='{path}' {options}}}")
    return [node.text.strip() for node in ElementTree.parse(path).iterfind(".//{*}text")]


@pytest.mark.skipif(not MLIR_OPT, reason="needs mlir-opt")
@pytest.mark.parametrize("json", ["false", "true"])
def test_op_stats_are_those_of_mlir(capsys, json):
    command = [MLIR_OPT, UNET, "--allow-unregistered-dialect", f"--print-op-stats=json={json}"]
    expected = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    conv_opt.run_passes(conv_opt.parse(UNET.read_text()), f"print-op-stats{{json={json}}}")
    assert capsys.readouterr().err == expected


@given(networks())
def test_views_change_nothing_and_hide_no_convolution_or_transpose(text):
    module = conv_opt.parse(text)
    before = conv_opt.to_text(module)
    conv_opt.run_passes(module, "print-op-stats,view-op-graph")
    assert conv_opt.to_text(module) == before
    dot = to_dot(module, merge=True)
    assert dot.count("<b>") == sum(is_convolution(o) or is_transpose(o) for o in all_ops(module))
    ends = {end for edge in re.findall(r"(\w+) -> (\w+)", dot) for end in edge}
    assert ends <= set(re.findall(r"^ *(\w+) \[label", dot, re.MULTILINE))


@needs_graphviz
def test_a_unet(tmp_path):
    texts = drawn_texts(UNET.read_text(), tmp_path / "a b.svg")
    assert (texts.count("tf.Conv2D"), texts.count("tf.Conv2DBackpropInput")) == (6, 2)
    assert texts.count("BiasAdd, Mul, AddV2, Relu") == 2
    assert {"2x32x48x3", "2x8x12x32", "weights 3x3x3x8"} <= set(texts)
    assert not any("Const" in text or "Rsqrt" in text for text in texts)
    assert drawn_texts(UNET.read_text(), tmp_path / "c.svg", "merge=false").count("tf.Relu") == 5


@needs_graphviz
def test_names_are_shown_as_they_are_written(tmp_path):
    name = r'</td>&amp; "é" \N \\ ]; {|}'
    quoted = '"' + name.replace("\\", "\\\\").replace('"', '\\"') + r'\0A\FF"'
    text = f"""
        func.func @{quoted}(%x: !other.type<"a">) {{
          "other.{quoted[1:]}(%x) : (!other.type<"a">) -> () loc({quoted})
          return
        }}
        func.func @""() {{ return }}"""
    texts = drawn_texts(text, tmp_path / "a.svg")
    assert {f"@{name}??", f"other.{name}??", f"{name}??", '!other.type<"a">'} <= set(texts)


@needs_graphviz
def test_branches_regions_and_constant_results(tmp_path):
    text = """
        func.func @main(%x: tensor<*xf32>, %i: tensor<i32>) -> (tensor<*xf32>, tensor<2xi1>) {
          %c = "tf.Const"() {value = dense<true> : tensor<2xi1>} : () -> tensor<2xi1>
          %0 = "other.loop"() ({
            %1 = "tf.Neg"(%i) : (tensor<i32>) -> tensor<i32>
            "other.yield"(%1) : (tensor<i32>) -> ()
          }) : () -> tensor<*xf32>
          "other.jump"(%0)[^next] : (tensor<*xf32>) -> ()
        ^next(%y: tensor<*xf32>):
          return %y, %c : tensor<*xf32>, tensor<2xi1>
        }"""
    texts = drawn_texts(text, tmp_path / "a.svg")
    assert {"other.loop", "scalar i32", "*", "tf.Const", "2 i1", "result 1"} <= set(texts)


@pytest.mark.parametrize("passes", ["lift-convs", "to-stablehlo", "lift-convs,to-stablehlo"])
def test_layout_is_seen_in_composites_and_stablehlo(passes):
    module = conv_opt.run_passes(conv_opt.parse(UNET.read_text()), f"to-nchw,{passes}")
    orders, ops = axis_orders(module), all_ops(module)
    assert [orders[op.results[0]] for op in ops if is_transpose(op)] == ["NCHW", "NHWC"]
    assert {orders[op.results[0]] for op in ops if is_convolution(op)} == {"NCHW"}
    assert to_dot(module, merge=True).count("<b>") == 8 + 2


def test_failures_leave_the_old_file(tmp_path, monkeypatch):
    def error_of(path):
        with pytest.raises(conv_opt.CompileError) as error:
            drawn_texts("", path)
        return str(error.value)

    assert "a.dot': No such file or directory" in error_of(tmp_path / "missing" / "a.dot")
    (path := tmp_path / "a.svg").write_text("old")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install Graphviz, or write a .dot file instead" in error_of(path)
    (dot := tmp_path / "dot").write_text("#!/bin/sh\necho no memory >&2; exit 1")
    dot.chmod(0o755)
    assert "Graphviz failed (no memory)" in error_of(path)
    dot.write_text("#!/bin/sh\nwhile :; do :; done")
    monkeypatch.setattr(op_graph, "MAX_SECONDS", 0.05)
    assert "Graphviz found no layout in 0.05 s" in error_of(path)
    assert path.read_text() == "old"
