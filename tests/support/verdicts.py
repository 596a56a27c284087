"""Small functions for the numerical check, and what it says of them."""

import conv_opt


def unary(*ops, type="tensor<4x5xf32>"):
    lines = [f'%{i + 1} = "tf.{op}"(%{i}) : ({type}) -> {type}' for i, op in enumerate(ops)]
    body = "\n".join([*lines, f"return %{len(ops)} : {type}"])
    return f"func.func @main(%0: {type}) -> {type} {{\n{body}\n}}"


def verdict(before, after, **settings):
    (comparison,) = conv_opt.compare(conv_opt.parse(before), conv_opt.parse(after), **settings)
    assert bool(comparison) == (comparison.verdict == "verified")
    return f"{comparison.verdict}: {comparison.detail}"
