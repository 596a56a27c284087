"""StableHLO on the numbers for which `arith` and `tensor` leave the result open."""

import numpy as np

from support.op_case import DTYPES, ELEMENTS, tensor_text

_SIZES = [0, 1e-40, 1e-30, 0.1, 0.5, 1, 2.5, 3, 127.5, 128, 255.5, 256, 7e4, 2**31, 5e9, 1e19, 3e38]


def edge_values(element):
    dtype = DTYPES[element]
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits, bits = np.iinfo(dtype), 8 * dtype.itemsize
        values = [0, 1, 2, 3, 7, bits - 1, bits, 100, -1, -2, -7, limits.min, limits.max]
        return np.array([n for n in values if n >= limits.min], dtype)
    with np.errstate(over="ignore"):
        sizes = np.array([*_SIZES, np.inf, np.nan])
        return np.concatenate([sizes, -sizes]).astype(dtype)


def type_of(array):
    return tensor_text(array.shape, ELEMENTS[array.dtype])


def one_op(name, arrays, result, settings=""):
    """A function of these arguments. `settings` are the op's regions and attributes."""
    types = list(map(type_of, arrays))
    names = [f"%x{index}" for index in range(len(types))]
    arguments = ", ".join(f"{name}: {type}" for name, type in zip(names, types, strict=True))
    return f"""func.func @main({arguments}) -> {result} {{
      %0 = "{name}"({", ".join(names)}) {settings} : ({", ".join(types)}) -> {result}
      return %0 : {result}
    }}"""


def region(element, *lines, result=None):
    """On %a and %b. The lines leave their result in %r, and T stands for the type."""
    scalar = f"tensor<{element}>"
    body = "\n".join(lines).replace(": T", f": {scalar}").replace("(T, T)", f"({scalar}, {scalar})")
    return (
        f"{{^bb0(%a: {scalar}, %b: {scalar}):\n{body}\nstablehlo.return %r : {result or scalar}}}"
    )


def pairs(element):
    return [grid.ravel() for grid in np.meshgrid(*[edge_values(element)] * 2)]


def indexing_cases(element):
    """Each op with starts of this type that lie before, inside and behind its operand."""
    starts, x = edge_values(element), np.arange(15, dtype="f4").reshape(5, 3)
    count = len(starts)
    numbers = "offset_dims = [1, 2], start_index_map = [0], index_vector_dim = 1"
    settings = (
        f"{{dimension_numbers = #stablehlo.gather<{numbers}>, slice_sizes = array<i64: 2, 3>}}"
    )
    yield one_op("stablehlo.gather", [x, starts], f"tensor<{count}x2x3xf32>", settings), [x, starts]
    numbers = (
        "update_window_dims = [1, 2], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
    )
    adding = region("f32", "%r = stablehlo.add %a, %b : T")
    settings = f"({adding}) {{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>}}"
    arrays = [x, starts, np.arange(count * 6, dtype="f4").reshape(count, 2, 3)]
    yield one_op("stablehlo.scatter", arrays, type_of(x), settings), arrays
    for start in starts[[2, -2, -1]]:
        at = [np.array(start)] * 2
        settings = "{slice_sizes = array<i64: 2, 2>}"
        yield one_op("stablehlo.dynamic_slice", [x, *at], "tensor<2x2xf32>", settings), [x, *at]
        arrays = [x, -x[:2, :2], *at]
        yield one_op("stablehlo.dynamic_update_slice", arrays, type_of(x)), arrays
