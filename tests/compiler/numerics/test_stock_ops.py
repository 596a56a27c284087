"""Ops of xDSL's own dialects are read, verified and evaluated."""

import numpy as np
import pytest
from xdsl.dialects import tensor

import conv_opt
from conv_opt.diagnostics import CompileError


def reshaping(source, result, length=2):
    types = f"tensor<{source}>, tensor<{length}xi32>"
    return conv_opt.parse(f"""
    func.func @main(%x: tensor<{source}>, %s: tensor<{length}xi32>) -> tensor<{result}> {{
      %0 = tensor.reshape %x(%s) : ({types}) -> tensor<{result}>
      return %0 : tensor<{result}>
    }}""")


def test_a_reshape_may_merge_a_dynamic_axis_with_others():
    module = conv_opt.parse(conv_opt.to_text(reshaping("?x4x2xf32", "?x2xf32")))
    module.verify()
    assert any(isinstance(op, tensor.ReshapeOp) for op in module.walk())
    x = np.arange(24, dtype="f4").reshape(3, 4, 2)
    np.testing.assert_array_equal(conv_opt.evaluate(module, x, [12, 2])[0], x.reshape(12, 2))
    with pytest.raises(CompileError, match="negative size"):
        conv_opt.evaluate(module, x, [-1, 2])


@pytest.mark.parametrize(
    ("result", "length", "cause"),
    [
        ("3x2xf32", 2, "number of elements"),
        ("4x2xi32", 2, "element type"),
        ("8xf32", 2, "each axis"),
    ],
)
def test_a_wrong_reshape_is_refused(result, length, cause):
    with pytest.raises(CompileError, match=cause):
        reshaping("8xf32", result, length)


@pytest.mark.parametrize(("condition", "expected"), [(True, [-1, -2]), (False, [1, 2])])
def test_a_rule_runs_regions_that_read_values_from_outside(condition, expected):
    module = conv_opt.parse("""func.func @main(%c: i1, %x: tensor<2xf32>) -> tensor<2xf32> {
      %n = stablehlo.negate %x : tensor<2xf32>
      %0 = scf.if %c -> (tensor<2xf32>) {
        scf.yield %n : tensor<2xf32>
      } else {
        scf.yield %x : tensor<2xf32>
      }
      return %0 : tensor<2xf32>
    }""")
    assert conv_opt.evaluate(module, condition, [1, 2])[0].tolist() == expected


def looping(position, body):
    """A window of 2 over 5 numbers, with 2 results."""
    return conv_opt.parse(f"""
    func.func @main(%x: tensor<?xf32>, %w: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {{
      %0 = linalg.generic {{
        indexing_maps = [affine_map<(i, k) -> ({position})>, affine_map<(i, k) -> (k)>,
                         affine_map<(i, k) -> (i)>],
        iterator_types = ["parallel", "reduction"]
      }} ins(%x, %w : tensor<?xf32>, tensor<2xf32>) outs(%y : tensor<2xf32>) {{
      ^bb0(%a: f32, %b: f32, %total: f32):
        %p = arith.mulf %a, %b : f32
        %r = {body} : f32
        linalg.yield %r : f32
      }} -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }}""")


@pytest.mark.parametrize(
    ("position", "body", "expected"),
    [
        ("i * 3 + k", "arith.addf %total, %p", [121, 254]),
        ("4 - i - k * 2", "arith.addf %p, %total", [135, 224]),
        ("i + k", "arith.subf %p, %total", [119, 228]),
    ],
)
def test_linalg_follows_its_maps_in_order(position, body, expected):
    module = looping(position, body)
    assert conv_opt.evaluate(module, [1, 2, 3, 4, 5], [1, 10], [100, 200])[0].tolist() == expected


def test_linalg_may_not_read_outside_an_operand():
    with pytest.raises(CompileError, match="reads outside"):
        conv_opt.evaluate(looping("i * 4 + k", "arith.addf %total, %p"), [1] * 5, [1, 1], [0, 0])
