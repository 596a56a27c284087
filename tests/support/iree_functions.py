"""Math functions on the arguments that approximations get wrong, and Fourier transforms."""

import numpy as np

SIZES = [0, 1e-30, 1e-7, 0.02, 0.5, 1, 1.5, 2, 3, np.pi, 7, 20, 127, 128, 255.5, 300, 7e4, 8388609]
SIZES += [2**31, 2.2e9, 5e9, 1e19, 1e30, np.inf, np.nan]
UNARY = ["cbrt", "cosine", "exponential", "log", "logistic", "sine", "tan", "tanh"]
BINARY = ["atan2", "maximum", "minimum", "power"]
EXPONENTS = [0.0, 3.0, 4.0, -1.0, 1.5]  # For a constant 0.5 NumPy takes sqrt, unlike C at -inf.
INTEGERS = ["i8", "ui8", "i32", "ui32", "i64"]


def math_functions():
    """A function with a result for each, and its arguments: every pair of numbers."""
    numbers = np.array([*SIZES, *(-size for size in SIZES), -0.0], np.float32)
    x, y = (grid.ravel() for grid in np.meshgrid(numbers, numbers))
    floats, mask = f"tensor<{x.size}xf32>", f"tensor<{x.size}xi1>"
    calls = [(name, ["%x"], floats) for name in UNARY]
    calls += [(name, ["%x", "%y"], floats) for name in BINARY]
    calls += [("power", ["%x", f"%c{index}"], floats) for index in range(len(EXPONENTS))]
    calls += [("convert", ["%x"], floats.replace("f32", element)) for element in INTEGERS]
    calls += [("multiply", ["%x", "%gate"], floats)]
    lines = [f"%c{i} = stablehlo.constant dense<{n}> : {floats}" for i, n in enumerate(EXPONENTS)]
    lines.append(f"%less = stablehlo.compare LT, %x, %y : ({floats}, {floats}) -> {mask}")
    lines.append(f"%gate = stablehlo.convert %less : ({mask}) -> {floats}")
    for index, (name, operands, type) in enumerate(calls):
        signature = f"({', '.join([floats] * len(operands))}) -> {type}"
        lines.append(f'%{index} = "stablehlo.{name}"({", ".join(operands)}) : {signature}')
    types = ", ".join(type for *_, type in calls)
    lines.append(f"return {', '.join(f'%{index}' for index in range(len(calls)))} : {types}")
    head = f"func.func @main(%x: {floats}, %y: {floats}) -> ({types}) {{"
    return "\n".join([head, *lines, "}"]), (x, y)


def assert_same_functions(results, expected):
    for index, (got, want) in enumerate(zip(results, expected, strict=True)):
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, 5e-5, 2e-38, err_msg=f"result {index}")
        else:  # IREE's integers have no sign.
            np.testing.assert_array_equal(got.view(want.dtype), want, f"result {index}")


def transform(kind, lengths):
    """A function of a dynamic batch, and its argument."""
    half = [*lengths[:-1], lengths[-1] // 2 + 1]
    given, result = (half if kind == name else lengths for name in ("IRFFT", "RFFT"))
    x, y = (
        f"tensor<?x{'x'.join(map(str, sizes))}x{'f32' if kind == real else 'complex<f32>'}>"
        for sizes, real in ((given, "RFFT"), (result, "IRFFT"))
    )
    text = f"""func.func @main(%x: {x}) -> {y} {{
      %0 = stablehlo.fft %x, type = {kind}, length = {lengths} : ({x}) -> {y}
      return %0 : {y}
    }}"""
    real, imag = np.random.default_rng(0).normal(size=(2, 2, *given)).astype(np.float32)
    return text, real if kind == "RFFT" else real + 1j * imag
