"""Graphs and SavedModels give the results of the plain modules that they stand for."""

import numpy as np
import pytest
from support.graphs import as_graph
from support.networks import network
from support.stateful import stateful_network

import conv_opt
from conv_opt.tools import run

HANDLE = "tensor<!tf_type.resource<tensor<2xf32>>>"


def bound(name):
    return f"%{name}: {HANDLE} {{tf_saved_model.bound_input = @{name}}}"


def saved_model(initializer=""):
    """@serve computes x * w + total and adds x to total. Only the initializer may write w."""
    return f"""module attributes {{tf_saved_model.semantics}} {{
  "tf_saved_model.global_tensor"() <{{is_mutable, sym_name = "w", type = tensor<2xf32>,
    value = dense<[2.0, 3.0]> : tensor<2xf32>}}> : () -> ()
  "tf_saved_model.global_tensor"() <{{is_mutable, sym_name = "total", type = tensor<2xf32>,
    value = dense<[10.0, 20.0]> : tensor<2xf32>}}> : () -> ()
  "tf_saved_model.session_initializer"() <{{initializers = [@init]}}> : () -> ()
  func.func @init({bound("w")}) {{
    %c = "tf.Const"() <{{value = dense<1.0> : tensor<2xf32>}}> : () -> tensor<2xf32>
    {initializer}
    return
  }}
  func.func @serve(%x: tensor<2xf32>, {bound("w")}, {bound("total")}) -> tensor<2xf32> {{
    %0 = "tf.ReadVariableOp"(%w) : ({HANDLE}) -> tensor<2xf32>
    %1 = "tf.ReadVariableOp"(%total) : ({HANDLE}) -> tensor<2xf32>
    "tf.AssignAddVariableOp"(%total, %x) : ({HANDLE}, tensor<2xf32>) -> ()
    %2 = "tf.Mul"(%x, %0) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    %3 = "tf.AddV2"(%2, %1) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    return %3 : tensor<2xf32>
  }}
}}"""


def results(module, *arguments):
    return [result.tolist() for result in conv_opt.evaluate(module, *arguments)]


@pytest.mark.parametrize("source", [network, stateful_network])
@pytest.mark.parametrize("seed", range(2))
def test_a_graph_is_its_plain_module(source, seed):
    plain, text = conv_opt.parse(source(seed)), as_graph(source(seed))
    assert conv_opt.to_text(graph := conv_opt.parse(text)) == text
    for other in (graph, conv_opt.run_passes(graph.clone(), "to-nchw")):
        assert all(c or c.detail.startswith("agreeing") for c in conv_opt.compare(plain, other))
    assert conv_opt.to_text(graph) == text


def test_globals_start_with_their_values_unless_given():
    module = conv_opt.parse(saved_model())
    assert results(module, [1, 2]) == [[12, 26]]
    assert results(module, [1, 2], [0, 1]) == [[2, 7]]
    assert results(module, [1, 2], [5, 5], [0, 1]) == [[5, 11]]
    lowered = conv_opt.run_passes(module.clone(), "to-stablehlo")
    assert results(lowered, [1, 2]) == [[12, 26], [11, 22]]
    assert all(conv_opt.compare(module, lowered))
    assert not any(conv_opt.compare(module, conv_opt.parse(saved_model().replace("3.0", "4.0"))))


def test_an_argument_carries_its_first_value():
    module = conv_opt.parse("""func.func @main(%v: tensor<1x2xi32>
        {conv_opt.initial_value = dense<[[1, 2]]> : tensor<1x2xi32>}) -> tensor<1x2xi32> {
      return %v : tensor<1x2xi32>
    }""")
    assert results(module) == [[[1, 2]]]


def test_an_initializer_runs_first():
    write = f'"tf.AssignAddVariableOp"(%w, %c) : ({HANDLE}, tensor<2xf32>) -> ()'
    module = conv_opt.parse(saved_model(write))
    assert results(module, [1, 2]) == [[13, 28]]
    assert results(conv_opt.run_passes(module, "lift-convs"), [1, 2]) == [[13, 28]]


def test_conv_run_takes_the_stored_values(tmp_path):
    (source := tmp_path / "m.mlir").write_text(saved_model())
    np.savez(given := tmp_path / "in.npz", arg0=np.float32([1, 2]))
    assert run.run([str(source), "--inputs", str(given), "-o", str(tmp_path / "out.npz")]) == 0
    assert [a.tolist() for a in np.load(tmp_path / "out.npz").values()] == [[12, 26], [11, 22]]
    assert run.run([str(source), "-o", str(tmp_path / "out.npz")]) == 0
    y, total = np.load(tmp_path / "out.npz").values()
    np.testing.assert_allclose(y, (total - [10, 20]) * [2, 3] + [10, 20], rtol=1e-5)


def test_a_gather_that_tensorflow_refuses_is_not_frozen_into_one_that_runs():
    module = conv_opt.parse("""!t = tensor<2x2xf32>
    !v = tensor<!tf_type.resource<!t>>
    module attributes {tf_saved_model.semantics} {
      "tf_saved_model.global_tensor"() <{sym_name = "w", type = !t, value = dense<1.0> : !t}>
        : () -> ()
      func.func @main(%i: tensor<2x2xi32>, %v: !v {tf_saved_model.bound_input = @w}) -> !t {
        %0 = "tf.ResourceGather"(%v, %i) <{batch_dims = -1 : i64}> : (!v, tensor<2x2xi32>) -> !t
        return %0 : !t
      }
    }""")
    assert "ResourceGather" in conv_opt.to_text(conv_opt.run_passes(module, "to-nchw"))
