"""xDSL's own passes, patterns and interpreter on our ops, and our passes on xDSL's."""

import numpy as np
import pytest
from support.commands import EXAMPLES, run
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType, f32
from xdsl.interpreter import Interpreter
from xdsl.interpreters.func import FuncFunctions
from xdsl.ir import Block
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.utils.exceptions import VerifyException

import conv_opt
from conv_opt.dialects import tf
from conv_opt.interfaces import define_op

T = "tensor<2xf32>"
HANDLE = f"tensor<!tf_type.resource<{T}>>"


def xdsl_opt(passes, text):
    done = run("xdsl-opt", "-p", passes, input=text)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_xdsls_canonicalize_folds():
    printed = xdsl_opt(
        "canonicalize",
        f"""func.func @main(%x: {T}) -> ({T}, {T}) {{
          %c = "tf.Const"() {{value = dense<[2.0, 3.0]> : {T}}} : () -> {T}
          %square = "tf.Square"(%c) : ({T}) -> {T}
          %once = "tf.Neg"(%x) : ({T}) -> {T}
          %twice = "tf.Neg"(%once) : ({T}) -> {T}
          func.return %square, %twice : {T}, {T}
        }}""",
    )
    assert "Square" not in printed and "Neg" not in printed
    results = conv_opt.evaluate(conv_opt.parse(printed), np.float32([5, 7]))
    assert [result.tolist() for result in results] == [[4, 9], [5, 7]]


def test_xdsls_dce_drops_a_read_and_keeps_a_write():
    printed = xdsl_opt(
        "cse,dce",
        f"""func.func @main(%v: {HANDLE}, %x: {T}) {{
          %unused = "tf.ReadVariableOp"(%v) : ({HANDLE}) -> {T}
          "tf.AssignVariableOp"(%v, %x) : ({HANDLE}, {T}) -> ()
          func.return
        }}""",
    )
    assert "ReadVariableOp" not in printed and "AssignVariableOp" in printed


def test_xdsls_cse_keeps_reads_apart_across_a_write():
    text = f"""func.func @main(%v: {HANDLE}, %x: {T}) -> ({T}, {T}) {{
      %old = "tf.ReadVariableOp"(%v) : ({HANDLE}) -> {T}
      "tf.AssignVariableOp"(%v, %x) : ({HANDLE}, {T}) -> ()
      %new = "tf.ReadVariableOp"(%v) : ({HANDLE}) -> {T}
      func.return %old, %new : {T}, {T}
    }}"""
    assert xdsl_opt("cse", text).count("ReadVariableOp") == 2


def test_our_canonicalize_applies_ariths_patterns():
    (ctx := Context()).load_dialect(arith.Arith)
    text = """func.func @f(%x: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %sum = arith.addi %x, %zero : i32
      return %sum : i32
    }"""
    module = conv_opt.run_passes(conv_opt.parse(text, ctx=ctx), "canonicalize", ctx=ctx)
    assert "arith" not in conv_opt.to_text(module)


def test_a_users_pattern_builds_our_ops():
    class SquareAsProduct(RewritePattern):
        @op_type_rewrite_pattern
        def match_and_rewrite(self, op: tf.SquareOp, rewriter: PatternRewriter):
            rewriter.replace_op(op, tf.MulOp(op.x, op.x))

    module = conv_opt.parse(f"""func.func @main(%x: {T}) -> {T} {{
      %0 = "tf.Square"(%x) : ({T}) -> {T}
      return %0 : {T}
    }}""")
    PatternRewriteWalker(SquareAsProduct()).rewrite_module(module)
    assert '"tf.Mul"(%arg0, %arg0)' in conv_opt.to_text(module)
    assert conv_opt.evaluate(module, np.float32([2, -3]))[0].tolist() == [4, 9]


def test_xdsls_interpreter_runs_the_unet():
    module = conv_opt.parse((EXAMPLES / "unet.mlir").read_text())
    shape = module.ops.first.args[0].type.get_shape()
    image = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    interpreter = Interpreter(module)
    interpreter.register_implementations(FuncFunctions())
    conv_opt.register_implementations(interpreter)
    [result] = interpreter.call_op(module.ops.first, (image,))
    np.testing.assert_array_equal(result, conv_opt.evaluate(module, image)[0])
    assert result.std() > 0


def test_an_op_keeps_its_own_verifier():
    @define_op
    class PickyOp(tf.NegOp.__base__):
        name = "tf.Picky"

        def verify_(self):
            raise VerifyException("is never content")

    block = Block(arg_types=[TensorType(f32, [2])])
    with pytest.raises(VerifyException, match="is never content"):
        PickyOp(block.args[0]).verify()
