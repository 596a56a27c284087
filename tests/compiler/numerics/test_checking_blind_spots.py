"""Wrong modules that ordinary draws and one tolerance would pass, and right ones they would not."""

import re
import tracemalloc

import pytest
from support.commands import run
from support.verdicts import unary, verdict

import conv_opt
from conv_opt.ir.symbols import functions_of
from conv_opt.numerics.precision import result_precisions

F32, BF16, I64 = "tensor<8xf32>", "tensor<8xbf16>", "tensor<i64>"
HANDLE = f"tensor<!tf_type.resource<{F32}>>"


def const(name, value, type):
    return f'%{name} = "tf.Const"() {{value = dense<{value}> : {type}}} : () -> {type}'


def through_bf16(result, value):
    return f"""%{result}_half = "tf.Cast"(%{value}) : ({F32}) -> {BF16}
      %{result} = "tf.Cast"(%{result}_half) : ({BF16}) -> {F32}"""


def test_a_bf16_result_does_not_loosen_an_f32_one():
    text = f"""func.func @main(%x: {F32}) -> ({F32}, {BF16}) {{
      {const("c", 1.0, F32)}
      %y = "tf.Mul"(%x, %c) : ({F32}, {F32}) -> {F32}
      %z = "tf.Cast"(%x) : ({F32}) -> {BF16}
      return %y, %z : {F32}, {BF16}
    }}"""
    assert verdict(text, text.replace("<1.0>", "<1.04>")).startswith("different: result #0")
    only_bf16 = text.replace("<1.0>", "<1.02>").replace('Cast"(%x)', 'Cast"(%y)')
    assert verdict(text, only_bf16.replace("return %y", "return %x")).startswith("verified")


def precisions(text):
    functions = functions_of(conv_opt.parse(text))
    return result_precisions(functions["main"], functions)


def test_precision_follows_each_call_and_each_result():
    call = f"func.call @pair(%x, %y) : ({F32}, {F32}) -> ({F32}, {F32})"
    text = f"""func.func @main(%x: {F32}) -> ({F32}, {F32}, {F32}) {{
      {through_bf16("y", "x")}
      %a:2 = {call}
      %b:2 = {call.replace("%x, %y", "%y, %x")}
      return %a#0, %a#1, %b#1 : {F32}, {F32}, {F32}
    }}
    func.func private @pair(%a: {F32}, %b: {F32}) -> ({F32}, {F32}) {{
      return %a, %b : {F32}, {F32}
    }}"""
    assert precisions(text) == [24, 8, 24]


def test_precision_follows_variables_in_order_and_through_copied_handles():
    text = f"""func.func @main(%v: {HANDLE}, %w: {HANDLE}, %x: {F32}) -> ({F32}, {F32}) {{
      {through_bf16("y", "x")}
      %early = "tf.ReadVariableOp"(%v) : ({HANDLE}) -> {F32}
      %alias = "tf.Identity"(%v) : ({HANDLE}) -> {HANDLE}
      "tf.AssignVariableOp"(%alias, %y) : ({HANDLE}, {F32}) -> ()
      "tf.AssignVariableOp"(%w, %x) : ({HANDLE}, {F32}) -> ()
      %late = "tf.ReadVariableOp"(%v) : ({HANDLE}) -> {F32}
      return %early, %late : {F32}, {F32}
    }}"""
    assert precisions(text) == [24, 8, 8, 24]


def test_precision_enters_regions_and_ignores_shapes():
    def region(body, value):
        return f""""tf.Region"() ({{ {body}
          "tf.Done"(%{value}) : ({F32}) -> () }}) : () -> {F32}"""

    text = f"""func.func @main(%x: {F32}) -> ({F32}, {F32}, {F32}, {F32}) {{
      {through_bf16("y", "x")}
      %captures = {region("", "y")}
      %computes = {region(through_bf16("z", "x"), "z")}
      %clean = {region("", "x")}
      %shape = "tf.Shape"(%y) : ({F32}) -> tensor<1xi32>
      %reshaped = "tf.Reshape"(%x, %shape) : ({F32}, tensor<1xi32>) -> {F32}
      return %captures, %computes, %clean, %reshaped : {F32}, {F32}, {F32}, {F32}
    }}"""
    assert precisions(text) == [8, 8, 24, 24]


def addition(type):
    return f"""func.func @main(%x: {type}, %y: {type}) -> {type} {{
      %z = "tf.AddV2"(%x, %y) : ({type}, {type}) -> {type}
      return %z : {type}
    }}"""


@pytest.mark.parametrize("shape", ["?", "3x?", "?x?"])
def test_a_lost_broadcast_of_size_1_is_caught(shape):
    text = addition(f"tensor<{shape}xf32>")
    assert verdict(text, text).startswith("verified")
    found = verdict(text, text.replace("tf.AddV2", "stablehlo.add"))
    assert re.match(r"different: it no longer runs \(seed 0, shapes .*1", found)


def test_a_less_general_signature_is_reported():
    general, special = addition("tensor<?xf32>"), addition("tensor<1xf32>")
    assert verdict(general, special) == (
        "unchecked: its signature is less general: arg0 was tensor<?xf32>, and is tensor<1xf32>"
    )
    assert "less general" in verdict(addition("tensor<*xf32>"), general)
    assert verdict(special, general).startswith("verified")
    assert verdict(general, special.replace("AddV2", "Sub")).startswith("different")


def test_zeros_of_many_sizes_are_still_constant():
    text = unary("ZerosLike", type="tensor<?xf32>")
    assert verdict(text, text).startswith("unchecked: agreeing proves nothing")


def through_i32(result, value, shape=""):
    wide, narrow = f"tensor<{shape}i64>", f"tensor<{shape}i32>"
    return f"""%{result}_32 = "tf.Cast"(%{value}) : ({wide}) -> {narrow}
      %{result} = "tf.Cast"(%{result}_32) : ({narrow}) -> {wide}"""


def test_a_range_in_32_bits_is_caught():
    text = f"""func.func @main(%a: {I64}) -> tensor<?xi64> {{
      {const("one", 1, I64)}
      {const("three", 3, I64)}
      {through_i32("wrapped", "a")}
      %b = "tf.AddV2"(%a, %three) : ({I64}, {I64}) -> {I64}
      %r = "tf.Range"(%a, %b, %one) : ({I64}, {I64}, {I64}) -> tensor<?xi64>
      return %r : tensor<?xi64>
    }}"""
    assert verdict(text, text).startswith("verified")
    assert re.match(
        "different: .*large integers", verdict(text, text.replace("(%a, ", "(%wrapped, "))
    )


def test_a_product_of_sizes_in_32_bits_is_caught():
    text = f"""func.func @main(%x: tensor<?xf32>) -> tensor<1xi64> {{
      {const("big", 10**9, "tensor<1xi64>")}
      %s = "tf.Shape"(%x) : (tensor<?xf32>) -> tensor<1xi64>
      %p = "tf.Mul"(%s, %big) : (tensor<1xi64>, tensor<1xi64>) -> tensor<1xi64>
      {through_i32("wrapped", "p", "1x")}
      return %p : tensor<1xi64>
    }}"""
    assert verdict(text, text).startswith("verified")
    assert verdict(text, text.replace("return %p", "return %wrapped")).startswith("different")


def verdict_in_little_memory(before, after):
    tracemalloc.start()
    try:
        found = verdict(before, after)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    return found


@pytest.mark.parametrize("divisor", [1, 64, 2**40])
def test_a_size_stays_small_while_another_integer_is_large(divisor):
    text = f"""func.func @main(%n: {I64}, %a: {I64}) -> (tensor<?xi64>, {I64}) {{
      {const("zero", 0, I64)}
      {const("one", 1, I64)}
      {const("divisor", divisor, I64)}
      {through_i32("wrapped", "a")}
      %length = "tf.Abs"(%n) : ({I64}) -> {I64}
      %end = "tf.FloorDiv"(%length, %divisor) : ({I64}, {I64}) -> {I64}
      %r = "tf.Range"(%zero, %end, %one) : ({I64}, {I64}, {I64}) -> tensor<?xi64>
      return %r, %a : tensor<?xi64>, {I64}
    }}"""
    found = verdict_in_little_memory(text, text.replace("return %r, %a", "return %r, %wrapped"))
    assert found.startswith("different: result #1")


@pytest.mark.parametrize(
    ("op", "x", "sizes", "result"),
    [
        ("Pad", "3x", "1x2x", "?x"),
        ("Tile", "1x", "1x", "?x"),
        ("BroadcastTo", "1x", "1x", "?x"),
        ("ResizeBilinear", "1x2x2x1x", "2x", "1x?x?x1x"),
    ],
)
@pytest.mark.parametrize("divisor", [8, 2**17])
def test_large_sizes_take_little_memory(op, x, sizes, result, divisor):
    x, sizes, result = f"tensor<{x}f32>", f"tensor<{sizes}i32>", f"tensor<{result}f32>"
    text = f"""func.func @main(%x: {x}, %n: {sizes}) -> {result} {{
      {const("divisor", divisor, sizes)}
      {const("one", 1, sizes)}
      %0 = "tf.FloorDiv"(%n, %divisor) : ({sizes}, {sizes}) -> {sizes}
      %1 = "tf.Maximum"(%0, %one) : ({sizes}, {sizes}) -> {sizes}
      %2 = "tf.{op}"(%x, %1) : ({x}, {sizes}) -> {result}
      return %2 : {result}
    }}"""
    assert verdict_in_little_memory(text, text).startswith("verified")


def test_the_sign_of_a_folded_zero_counts():
    def returning(zero):
        return f"func.func @main() -> {F32} {{\n{const('z', zero, F32)}\nreturn %z : {F32}\n}}"

    assert "different: result #0 differs in the sign" in verdict(returning(-0.0), returning(0.0))
    assert verdict(returning(-0.0), returning(-0.0)).startswith("unchecked")
    assert verdict(unary("Relu"), unary("Relu", "Abs")).startswith("verified")


def cancelling(bias, weight=0.3):
    """x * weight + bias - bias, in two channels"""
    image, vector = "tensor<1x8x8x2xf32>", "tensor<2xf32>"
    return f"""func.func @main(%x: {image}) -> {image} {{
      {const("w", weight, vector)}
      {const("b", bias, vector)}
      %0 = "tf.Mul"(%x, %w) : ({image}, {vector}) -> {image}
      %1 = "tf.BiasAdd"(%0, %b) : ({image}, {vector}) -> {image}
      %2 = "tf.Sub"(%1, %b) : ({image}, {vector}) -> {image}
      return %2 : {image}
    }}"""


@pytest.mark.parametrize("seed", range(3))
def test_what_f32_rounding_explains_is_no_alarm_and_faults_of_that_size_are(seed):
    noisy = cancelling(100_000.0)
    assert re.match("unchecked: .* own rounding", verdict(noisy, cancelling(0.0), seed=seed))
    assert verdict(noisy, cancelling(90_000.0), seed=seed).startswith(("unchecked", "verified"))
    assert verdict(noisy, cancelling(0.0), seed=seed, rtol=1e-3).startswith("different")
    assert verdict(noisy, cancelling(0.0, 0.301), seed=seed).startswith("different")
    # Channel 0 is off by up to 0.25 through rounding, and channel 1 by less through a fault.
    one_noisy = cancelling([5e6, 0.0])
    assert verdict(one_noisy, cancelling(0.0), seed=seed).startswith("unchecked")
    assert verdict(one_noisy, cancelling(0.0, [0.3, 0.303]), seed=seed).startswith("different")


def test_a_fold_that_is_more_exact_passes_verify_numerics():
    image, filter = "tensor<1x8x8x2xf32>", "tensor<1x1x2x2xf32>"
    conv = f"""{const("f", 0.3, filter)}
      %0 = "tf.Conv2D"(%x, %f) {{padding = "SAME", strides = [1, 1, 1, 1]}}
          : ({image}, {filter}) -> {image}"""
    text = re.sub('%0 = "tf.Mul.*', conv, cancelling([100_000.0, 90_000.0]))
    done = run("conv-opt", "--verify-numerics", "--lift-convs", input=text)
    assert done.returncode == 0 and "own rounding" in done.stderr and "tf.Sub" not in done.stdout


@pytest.mark.parametrize("mean", [120.0, -120.0])
@pytest.mark.parametrize("size", [1, 4000])
def test_an_early_overflow_in_f16_is_caught(mean, size):
    type = f"tensor<{size}xf16>"

    def function(first, a, second, b):
        return f"""func.func @main(%x: {type}) -> {type} {{
          {const("a", a, type)}
          {const("b", b, type)}
          %0 = "tf.{first}"(%x, %a) : ({type}, {type}) -> {type}
          %1 = "tf.{second}"(%0, %b) : ({type}, {type}) -> {type}
          return %1 : {type}
        }}"""

    right, folded = function("Sub", mean, "Mul", 500.0), function("Mul", 500.0, "Sub", mean * 500)
    assert re.match("different: .*(no longer finite|infinity)", verdict(right, folded))
