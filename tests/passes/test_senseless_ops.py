"""Ops that verify although their types contradict each other. Passes leave them as they are."""

import pytest

import conv_opt

POOL = '"tf.MaxPool"(%0) {ksize = [1, 1, 1, 1], padding = "SAME", strides = [1, 1, 1, 1]}'


def module_with(op, operands, result, pooled=False):
    """An operand is a type, or the value of a constant."""
    lines, arguments, types = [], [], [operand.split(" : ")[-1] for operand in operands]
    for i, (operand, type) in enumerate(zip(operands, types, strict=True)):
        if operand == type:
            arguments.append(f"%a{i}: {type}")
        else:
            lines.append(f'%a{i} = "tf.Const"() {{value = {operand}}} : () -> {type}')
    lines.append(f"%0 = {op} : ({', '.join(types)}) -> {result}")
    lines += [f"%1 = {POOL} : ({result}) -> {result}"] * pooled
    body = "\n".join([*lines, f"return %{int(pooled)} : {result}"])
    return conv_opt.parse(f"func.func @main({', '.join(arguments)}) -> {result} {{\n{body}\n}}")


@pytest.mark.parametrize(
    ("pipeline", "op", "operands", "result"),
    [
        ("to-nchw", "Mul", ["tensor<?xf32>", "tensor<3x4x1xf32>"], "tensor<2x3x4x5xf32>"),
        ("tfl-legalize-tf", "Mul", ["tensor<?xf32>", "tensor<1xf32>"], "tensor<2x1xf32>"),
        (
            "tfl-legalize-tf",
            "Transpose",
            ["tensor<3x2xf32>", "dense<[0, 2, 1]> : tensor<3xi64>"],
            "tensor<*xf32>",
        ),
        (
            "to-nchw",
            "ResizeBilinear",
            ["tensor<1x2x3x2xf32>", "dense<7> : tensor<2xi32>"],
            "tensor<2x7x7x2xf32>",
        ),
        (
            "quant-prepare-lifting",
            "Einsum",
            ["tensor<2x3xf16>", "tensor<3x4xf32>"],
            "tensor<*xf32>",
        ),
    ],
)
def test_the_op_stays(pipeline, op, operands, result):
    equation = '{equation = "ab,bc->ac"}' * (op == "Einsum")
    module = module_with(f'"tf.{op}"(%a0, %a1) {equation}', operands, result, pipeline == "to-nchw")
    lines = conv_opt.to_text(conv_opt.run_passes(module, pipeline)).splitlines()
    assert any(f'"tf.{op}"' in line and line.endswith(result) for line in lines)


def test_a_result_of_another_element_type_has_no_gradient():
    operands = ["tensor<?xf32>", "dense<0> : tensor<1xi32>"]
    module = module_with('"tf.Prod"(%a0, %a1)', operands, "tensor<f16>")
    with pytest.raises(conv_opt.CompileError, match="another element type"):
        conv_opt.run_passes(module, "gradients")
