"""The jobs and the general passes inside branches and loops."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.branching import branching_network
from support.networks import assert_same_results

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.control_flow import LoopInterface
from conv_opt.ir.walking import all_ops, enclosing_function

seeds = st.integers(0, 2**32)
few = settings(max_examples=settings().max_examples // 4)


def in_a_loop(op):
    return any(isinstance(parent, LoopInterface) for parent in ancestors(op))


def ancestors(op):
    while op := op.parent_op():
        yield op


@few
@given(seed=seeds)
@pytest.mark.parametrize(
    "pipeline",
    ["canonicalize,cse,dce", "tf-shape-inference,inline", "backprop-to-conv{target=tf}", "to-nhwc"],
)
def test_results_stay(pipeline, seed):
    assert_same_results(branching_network(seed), pipeline)


@few
@given(seeds)
def test_every_convolution_is_lifted(seed):
    for op in all_ops(assert_same_results(branching_network(seed), "lift-convs,symbol-dce")):
        if isinstance(op, tf.Conv2DOp):
            assert enclosing_function(op).sym_name.data.startswith("composite_")


@few
@given(seeds)
def test_no_transpose_runs_on_each_turn(seed):
    ops = all_ops(assert_same_results(branching_network(seed, steps=1), "to-nchw"))
    assert {op.data_format for op in ops if isinstance(op, tf.Conv2DOp)} <= {"NCHW"}
    if not any(isinstance(op, tf.SoftmaxOp) for op in ops):
        assert not any(isinstance(op, tf.TransposeOp) and in_a_loop(op) for op in ops)


@few
@given(seeds)
def test_everything_is_lowered(seed):
    pipeline = "lift-convs,to-nchw,to-stablehlo"
    assert '"tf.' not in conv_opt.to_text(assert_same_results(branching_network(seed), pipeline))


def test_a_loop_that_does_not_end_is_stopped(monkeypatch):
    monkeypatch.setattr("conv_opt.ir.control_flow.MAX_TURNS", 50)
    module = conv_opt.parse("""func.func @main(%x: tensor<i32>) -> tensor<i32> {
      %0 = "tf.While"(%x) {cond = @same, body = @same} : (tensor<i32>) -> tensor<i32>
      return %0 : tensor<i32>
    }
    func.func private @same(%x: tensor<i32>) -> tensor<i32> { return %x : tensor<i32> }""")
    assert conv_opt.evaluate(module, 0) == [0]
    with pytest.raises(conv_opt.CompileError, match="still running after 50 turns"):
        conv_opt.evaluate(module, 1)


def test_shapes_of_deeply_nested_loops_that_each_grow_a_tensor():
    """If each loop started anew, the innermost body would be swept 2**30 times."""
    body = '%y30 = "tf.ConcatV2"(%a29, %a29, %axis) : (!t, !t, tensor<i32>) -> !t'
    for n in reversed(range(30)):
        body = f"""%y{n} = "tf.WhileRegion"(%x) <{{is_stateless = true, shape_invariant}}> ({{
          ^test(%c{n}: !t): "tf.Yield"(%go) : (tensor<i1>) -> ()
        }}, {{
          ^turn(%a{n}: !t): {body} "tf.Yield"(%y{n + 1}) : (!t) -> ()
        }}) : (tensor<2x3xf32>) -> !t"""
    module = conv_opt.parse(f"""!t = tensor<?x?xf32>
    func.func @main(%x: tensor<2x3xf32>, %go: tensor<i1>) -> !t {{
      %axis = "tf.Const"() <{{value = dense<0> : tensor<i32>}}> : () -> tensor<i32>
      {body}
      return %y0 : !t
    }}""")
    conv_opt.run_passes(module, "tf-shape-inference")
    assert str(module.ops.first.function_type.outputs.data[0]) == "tensor<?x3xf32>"
