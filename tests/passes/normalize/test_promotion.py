"""Variables become values with the same results, and the checks see it when they don't."""

import re

import numpy as np
import pytest
from support.branching import branching_network
from support.commands import run
from support.functions import rewritten
from support.networks import assert_same_results
from support.op_cases import TABLE, some_cases
from support.stateful import stateful_network

import conv_opt

OPS = [op for op in TABLE if re.search("Variable|^Resource", op)]

STEP = """!t = tensor<2xf32>
!v = tensor<!tf_type.resource<!t>>
func.func @main(%x: !t, %rate: tensor<!tf_type.resource<tensor<f32>>>) -> !t {
  %w = "tf.VarHandleOp"() <{container = "", shared_name = "w"}> : () -> !v
  %last = "tf.VarHandleOp"() <{container = "", shared_name = "last"}> : () -> !v
  %r = "tf.ReadVariableOp"(%rate) : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
  %old = "tf.ReadVariableOp"(%w) : (!v) -> !t
  "tf.ResourceApplyGradientDescent"(%w, %r, %x) : (!v, tensor<f32>, !t) -> ()
  "tf.AssignVariableOp"(%last, %x) : (!v, !t) -> ()
  return %old : !t
}"""


def lowered(text):
    return rewritten(text, "to-stablehlo")


def assert_lowers(text, pipeline):
    after = conv_opt.to_text(assert_same_results(text, pipeline))
    assert "resource<" not in after and '"tf.' not in after


@pytest.mark.parametrize("seed", range(101, 111))
def test_programs_with_variables_in_calls_branches_and_loops(seed):
    assert_lowers(stateful_network(seed), "to-stablehlo")


def test_networks_with_a_variable():
    texts = (text for text in map(branching_network, range(40)) if "AssignAdd" in text)
    for _ in range(2):
        assert_lowers(next(texts), "lift-convs,to-nchw,to-stablehlo")


@pytest.mark.parametrize("seed", range(3))
def test_clusters_stay_functions(seed):
    after = conv_opt.to_text(assert_same_results(stateful_network(seed), "cluster,to-stablehlo"))
    assert "call @cluster_0" in after and "resource<" not in after


@pytest.mark.parametrize("op", OPS)
def test_each_op_computes_the_same_on_values(op):
    for case in some_cases(op, ["plain"]):
        # The case returns its handles, where promotion returns what is written.
        count, writes = len(case.elements), not case.elements
        module = case.module()
        end = module.body.block.first_op.body.block.last_op
        end.operands = end.operands[:count]
        end.parent_op().update_function_type()
        results = conv_opt.evaluate(conv_opt.run_passes(module, "to-stablehlo"), *case.inputs)
        for got, expected in zip(results, case.results[: None if writes else count], strict=True):
            assert got.dtype == expected.dtype
            np.testing.assert_array_equal(got.astype(float), expected.astype(float))


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("", "", "verified"),
        (r'tf.aliasing_output = \d : i64, |tf.resource_name = "\w+"', "", "verified"),
        ("stablehlo.subtract", "stablehlo.add", "different"),
        (r"(return .*), %arg0 :", r"\1, %arg2 :", "different"),
        ("tf.aliasing_output = 1", "tf.aliasing_output = 0", "different"),
        ('"last"', '"other"', "different"),
    ],
)
def test_final_values_are_compared(old, new, verdict):
    modules = conv_opt.parse(STEP), conv_opt.parse(re.sub(old, new, lowered(STEP)))
    for first, second in (modules, modules[::-1]):
        assert [comparison.verdict for comparison in conv_opt.compare(first, second)] == [verdict]


def test_run_takes_initial_values_and_gives_written_ones(tmp_path):
    (tmp_path / "step.mlir").write_text(STEP)
    x, rate, w = np.float32([1, 2]), np.float32(0.5), np.float32([10, 20])
    np.savez(tmp_path / "in.npz", arg0=x, arg1=rate, arg2=w)
    done = run("conv-run", "step.mlir", "--inputs", "in.npz", "-o", "out.npz", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    with np.load(tmp_path / "out.npz") as out:
        assert [out[name].tolist() for name in out.files] == [[10, 20], [9.5, 19], [1, 2]]


def test_an_initial_value_needs_the_variables_type():
    with pytest.raises(conv_opt.CompileError, match="needs tensor<2xf32> for arg2"):
        conv_opt.evaluate(conv_opt.parse(STEP), [1, 2], 0.5, [1, 2, 3])
