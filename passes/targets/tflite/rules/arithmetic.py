"""Integer arithmetic that LiteRT has no kernel for, where the operands allow a way round."""

import operator
from functools import reduce
from typing import cast

from xdsl.dialects.builtin import i32, i64

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import shape_of
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.FloorDivOp, tf.DivOp)
def divide_sizes(op: tf.BinaryOp, x: Tensor, y: Tensor) -> Tensor | None:
    """LiteRT divides no i64, but the sizes of tensors fit i32."""
    if x.element != i64:
        return None
    for ints in map(SizeAnalysis().ints, op.operands):
        if ints is None or not all(
            abs(n) < 2**31 if isinstance(n, int) else n.is_axis for n in ints
        ):
            raise Declined("LiteRT's kernel takes no i64")
    return x.convert(i32).apply(type(op), y.convert(i32))


@RULES.of(tf.BitwiseAndOp)
def mask_bits(op: tf.BinaryOp, x: Tensor, y: Tensor) -> Tensor:
    """x & 0b1100  =>  x % 16 - x % 4"""
    masks = [(a, constant_of(b.value)) for a, b in ((x, y), (y, x))]
    x, mask = next(((a, m) for a, m in masks if m and m.is_splat), (x, None))
    if mask is None or x.element != i32 or x.shape != shape_of(op.result):
        raise Declined("LiteRT can only mask 32-bit integers with one constant")

    def lowest(count: int) -> Tensor:
        if count == 31:
            return x - x.like(-(2**31)).where(x < 0, 0)
        return x if count == 32 else x % (1 << count)

    bits = cast(int, mask.splat_value()) % 2**32
    edges = [n for n in range(33) if (bits ^ bits << 1) >> n & 1]
    runs = [lowest(end) - lowest(start) for start, end in tf.pairs(edges)]
    return reduce(operator.add, runs) if runs else x.full(0)
