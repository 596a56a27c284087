"""Files on which LiteRT's plan for its memory would go wrong, with and without XNNPACK."""

from itertools import product

import numpy as np
import pytest
from support import litert

import conv_opt

pytest.importorskip("ai_edge_litert")

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def check(text, *inputs):
    """One interpreter runs all inputs, so that what a run leaves behind shows in the next."""
    module, model = conv_opt.parse(text), litert.exported(text)
    for xnnpack in (True, False):
        interpreter = litert.interpreter_of(model, xnnpack)
        for arrays in inputs:
            results = litert.invoke(interpreter, *arrays)
            litert.assert_agree(results, conv_opt.evaluate(module, *arrays), context=text)


VALUES = """
  %constant = "tf.Const"() {value = dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : !t} : () -> !t
  %computed = "tf.Square"(%x) : (!t) -> !t
"""


@pytest.mark.parametrize(
    "returned", list(product(["%x", "%constant", "%computed"], repeat=2)), ids=str
)
def test_what_a_branch_returns(returned):
    text = f"""!t = tensor<2x3xf32>
    func.func @main(%x: !t, %c: tensor<i1>) -> (!t, !t) {{
      %y:2 = "tf.IfRegion"(%c) ({{ {VALUES}
        "tf.Yield"({", ".join(returned)}) : (!t, !t) -> ()
      }}, {{
        %0 = "tf.Neg"(%x) : (!t) -> !t
        %1 = "tf.Abs"(%x) : (!t) -> !t
        "tf.Yield"(%0, %1) : (!t, !t) -> ()
      }}) {{is_stateless = true}} : (tensor<i1>) -> (!t, !t)
      %sum = "tf.AddV2"(%y#0, %x) : (!t, !t) -> !t
      return %sum, %y#1 : !t, !t
    }}"""
    check(text, *((X * n, np.array(n != 2)) for n in (1, 2, 3)))


def test_a_branch_returns_sizes():
    text = """!t = tensor<?x3xf32>
    !sizes = tensor<2xi32>
    func.func @main(%x: !t, %c: tensor<i1>) -> !sizes {
      %y = "tf.IfRegion"(%c) ({
        %0 = "tf.Shape"(%x) : (!t) -> !sizes
        "tf.Yield"(%0) : (!sizes) -> ()
      }, {
        %0 = "tf.Shape"(%x) : (!t) -> !sizes
        %1 = "tf.Mul"(%0, %0) : (!sizes, !sizes) -> !sizes
        "tf.Yield"(%1) : (!sizes) -> ()
      }) {is_stateless = true} : (tensor<i1>) -> !sizes
      return %y : !sizes
    }"""
    check(text, *((x, np.array(c)) for x in (X, X[:1]) for c in (True, False, True)))


@pytest.mark.parametrize(
    "returned", list(product(["%x", "%a", "%b", "%constant", "%computed"], repeat=2)), ids=str
)
def test_what_a_loop_returns(returned):
    text = f"""!t = tensor<2x3xf32>
    !i = tensor<i32>
    func.func @main(%x: !t, %turns: !i) -> (!t, !t) {{
      %one = "tf.Const"() {{value = dense<1> : !i}} : () -> !i
      %neg = "tf.Neg"(%x) : (!t) -> !t
      %abs = "tf.Abs"(%x) : (!t) -> !t
      %y:3 = "tf.WhileRegion"(%one, %neg, %abs) ({{
      ^bb0(%i: !i, %a: !t, %b: !t):
        %0 = "tf.LessEqual"(%i, %turns) : (!i, !i) -> tensor<i1>
        "tf.Yield"(%0) : (tensor<i1>) -> ()
      }}, {{
      ^bb0(%i: !i, %a: !t, %b: !t): {VALUES.replace("%x", "%a")}
        %next = "tf.AddV2"(%i, %one) : (!i, !i) -> !i
        "tf.Yield"(%next, {", ".join(returned)}) : (!i, !t, !t) -> ()
      }}) {{is_stateless = true}} : (!i, !t, !t) -> (!i, !t, !t)
      return %y#1, %y#2 : !t, !t
    }}"""
    check(text, *((X, np.array(turns, np.int32)) for turns in (3, 0, 1, 2)))


@pytest.mark.parametrize("first", ["AddV2", "Sub", "Mul"])
@pytest.mark.parametrize("second", ["AddV2", "Sub", "Mul", "RealDiv", "Softmax"])
def test_a_reshaped_tensor_is_not_overwritten(first, second):
    """%shared and %flat would take the buffer of %root, and then %later would."""
    operands = "(%flat) : (!f)" if second == "Softmax" else "(%flat, %z) : (!f, !f)"
    text = f"""!t = tensor<2x3xf32>
    !f = tensor<6xf32>
    func.func @main(%x: !t, %z: !f) -> (!f, !t) {{
      %size = "tf.Const"() {{value = dense<6> : tensor<1xi32>}} : () -> tensor<1xi32>
      %root = "tf.Sin"(%x) : (!t) -> !t
      %shared = "tf.{first}"(%root, %x) : (!t, !t) -> !t
      %flat = "tf.Reshape"(%shared, %size) : (!t, tensor<1xi32>) -> !f
      %later = "tf.{second}"{operands} -> !f
      %0 = "tf.Cos"(%later) : (!f) -> !f
      %1 = "tf.Cos"(%shared) : (!t) -> !t
      return %0, %1 : !f, !t
    }}"""
    check(text, (X, np.arange(2, 8, dtype=np.float32)))
