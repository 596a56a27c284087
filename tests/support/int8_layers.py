"""Convolutions on int8 values that are cast to a wider type first."""

from contextlib import suppress

import numpy as np
from xdsl.dialects.builtin import ModuleOp, f16, f32, i8, i16, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.layout import Layout
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import tensor_type, with_element
from conv_opt.rewrite.builder import Builder


def as_text(block, result):
    block.add_op(ReturnOp(result))
    main = FuncOp("main", (block.arg_types, [result.type]), Region(block))
    return conv_opt.to_text(ModuleOp([main]))


def quantized_layer(seed, risky=False, dynamic=False):
    """The text of a layer, and an input. A risky one has types that may wrap around or round."""
    rng = np.random.default_rng(seed)
    while True:
        with suppress(ShapeError):
            return _quantized_layer(rng, risky, dynamic)


def _quantized_layer(rng, risky, dynamic):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def cast(value, element):
        return build(tf.CastOp, value, type=with_element(value, element))

    def widened(value, zero_point):
        element = pick(i32, i16, i8, f16) if risky else pick(i32, i32, f32)
        value = cast(value, element)
        if zero_point or pick(True, False):
            value = build(tf.SubOp, value, build.scalar(zero_point, element))
        return value if element == sums_in else cast(value, sums_in)

    kind = pick(tf.Conv2DOp, tf.Conv2DOp, tf.DepthwiseConv2dNativeOp, tf.Conv3DOp)
    depthwise, rank = kind.DEPTHWISE, kind.RANK - 2
    data_format = pick(*["NHWC", "NHWC", "NCHW"] if rank == 2 else ["NDHWC", "NCDHW"])
    layout, sums_in = (
        Layout.named(data_format),
        pick(i32 if kind is tf.Conv2DOp else f32, f16 if risky else f32),
    )
    groups, depth, width = pick(1, 2, 3), pick(1, 2, 3), pick(1, 2)
    sizes = (pick(5, 6, 7), pick(4, 8, 9), 3)[:rank]
    shape = layout.arrange(2, sizes, groups * depth)
    declared = [pick(size, size, None) if dynamic else size for size in sizes]
    block = Block(
        arg_types=[tensor_type(layout.arrange(pick(2, None), declared, groups * depth), i8)]
    )
    build = Builder(block)

    channels = (groups * depth, width) if depthwise else (depth, groups * width)
    filter_zero, taps = pick(0, 0, 5), (pick(1, 2, 3), pick(1, 3), 2)[:rank]
    weights = rng.integers(-128 + filter_zero * (not risky), 128, (*taps, *channels))
    weights = pick(weights, weights, np.full_like(weights, -100))
    if pick(True, True, False):
        filter = widened(build(tf.IdentityOp, build.array(weights, i8)), filter_zero)
    else:
        filter = build.array(weights, sums_in)
    input = widened(block.args[0], pick(0, -128, 127, int(rng.integers(-127, 127)), 200 * risky))

    window = {
        name: layout.arrange(1, (pick(1, 1, 2, 3), pick(1, 2), 1)[:rank], 1)
        for name in ("strides", "dilations")
    }
    if (padding := pick(*("SAME", "SAME", "VALID", "EXPLICIT")[: 6 - rank])) == "EXPLICIT":
        pads = rng.integers(0, 4, (2, 2)).tolist()
        window["explicit_paddings"] = sum(layout.arrange([0, 0], pads, [0, 0]), [])
    result = build(kind, input, filter, data_format=data_format, padding=padding, **window)
    if 0 in result.owner.checked(shape, weights.shape, None).output_shape:
        raise ShapeError("empty")
    image = pick(rng.integers(-128, 128, shape), rng.choice([-128, 127], shape)).astype(np.int8)
    return as_text(block, result if sums_in == i32 else cast(result, i32)), image


def quantized_product(seed):
    """The text of a matrix product, and its inputs."""
    rng = np.random.default_rng(seed)
    block, arrays = Block(), []
    build = Builder(block)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def operand(labels, may_be_constant, dynamic):
        values = rng.integers(-128, 128, [sizes[label] for label in labels]).astype(np.int8)
        if may_be_constant and pick(True, False):
            value = build(tf.IdentityOp, build.array(pick(values, values * 0 + 7), i8))
        else:
            shape = [pick(sizes[n], None) if n in dynamic else sizes[n] for n in labels]
            value = block.insert_arg(tensor_type(shape, i8), len(arrays))
            arrays.append(values)
        wide = build(tf.CastOp, value, type=with_element(value, i32))
        return build(tf.SubOp, wide, build.scalar(pick(0, -128, 37)))

    sizes = dict(zip("abijkl", rng.permutation(6) + 2, strict=True)) | {"1": 1}
    kind = pick(tf.MatMulOp, tf.BatchMatMulV2Op, tf.EinsumOp)
    if kind is tf.EinsumOp:
        terms = pick(("ik", "kj", "ij"), ("aikl", "akjl", "aij"), ("abik", "kj", "abij"))
        left, right, result = ("".join(rng.permutation(list(term))) for term in terms)
        settings, dynamic = {"equation": f"{left},{right}->{result}"}, "ai"
    else:
        batches = pick(("a", "a"), ("ab", ""), ("b", "a1")) if kind is not tf.MatMulOp else ("", "")
        swaps = pick(False, True), pick(False, True)
        left, right = (
            batch + pair[:: -1 if swap else 1]
            for batch, pair, swap in zip(batches, ("ik", "kj"), swaps, strict=True)
        )
        names = ("transpose_a", "transpose_b") if kind is tf.MatMulOp else ("adj_x", "adj_y")
        settings, dynamic = dict(zip(names, swaps, strict=True)), pick("", "abijk")
    x, y = operand(left, False, dynamic), operand(right, True, dynamic)
    return as_text(block, build(kind, x, y, **settings)), *arrays
