"""Convolutions, matrix products and pooling."""

from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple, cast

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.hlo.contraction import DotGeneralOp
from conv_opt.dialects.hlo.elementwise import CompareOp
from conv_opt.dialects.hlo.reductions import ReduceWindowOp, SelectAndScatterOp
from conv_opt.dialects.hlo.regions import only_op
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, number_in
from conv_opt.ir.geometry import Pads, Window
from conv_opt.ir.layout import inverse, permute
from conv_opt.ir.tensors import element_of, is_float, ranked_shape
from conv_opt.lazy import np
from conv_opt.passes.raising.hlo.convolution import raise_convolution
from conv_opt.passes.raising.hlo.elementwise import combine
from conv_opt.passes.raising.hlo.reductions import applied_by, divides_by, starts_neutral
from conv_opt.passes.raising.hlo.rules import Rule, kind_of, made_by, reshaped
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()
IDIOMS = Rules[Rule]()

RULES.add({"convolution": raise_convolution})


@RULES.of("dot_general")
def _dot(op: DotGeneralOp, build: FormulaBuilder) -> SSAValue:
    """Both operands become stacks of matrices. A matrix of weights serves a whole stack."""
    element, (batch, rows, _), (_, columns, _) = _product_element(op), op.axes(0), op.axes(1)
    if "algorithm" in op.properties:
        raise Declined("has an algorithm, which tf ops have not")
    keeps_rows = not batch and len(rows) > 1 and len(columns) == 1
    factors: list[SSAValue] = []
    for side, x in enumerate(op.operands):
        stack, free, summed = op.axes(side)
        if side == 0 and keeps_rows:
            stack, free = free[:-1], free[-1:]
        groups = (*((axis,) for axis in stack), *((summed, free) if side else (free, summed)))
        shape = tuple(shapes.count(permute(ranked_shape(x), group)) for group in groups)
        x = build.transpose(build.convert(x, element), sum(groups, ()))
        factors.append(reshaped(build, x, shape))
    op_class = tf.BatchMatMulV2Op if batch or keeps_rows else tf.MatMulOp
    result = build.convert(build(op_class, *factors), element_of(op.result))
    return reshaped(build, result, ranked_shape(op.result))


def _product_element(op: DotGeneralOp) -> Attribute:
    """That of the result, unless float operands may not fit it."""
    elements = {element_of(value) for value in (*op.operands, op.result)}
    if len(elements) == 1 or not all(map(is_float, op.operands)):
        return element_of(op.result)
    return f64 if f64 in elements else f32


class _Pool(NamedTuple):
    """A window that slides along the spatial axes of an image with its channels last."""

    op: ReduceWindowOp
    order: tuple[int, ...]
    """What makes that image of the operand."""
    window: Window
    """With an entry for each axis of the image."""

    @staticmethod
    def of(op: ReduceWindowOp) -> "_Pool":
        window, (low, high, gaps) = op.window, op.amounts
        if any(gaps) or max(window.dilations, default=1) > 1:
            raise Declined("has dilations, which tf's pooling has not")
        pads = tuple(zip(low, high, strict=True))
        steps = list(zip(window.sizes, window.strides, pads, strict=True))
        still = [axis for axis, step in enumerate(steps) if step == (1, 1, (0, 0))]
        if len(still) < 2 or len(steps) not in (3, 4, 5) or not is_float(op.result):
            raise Declined("is no pooling of floats with a batch and channels")
        batch, channel = still[0], still[-1]
        order = (batch, *(a for a in range(len(steps)) if a not in (batch, channel)), channel)
        taps, strides = permute(window.sizes, order), permute(window.strides, order)
        return _Pool(op, order, Window(taps, strides, window.dilations, permute(pads, order)))

    @property
    def pads(self) -> Pads:
        return cast(Pads, self.window.padding)

    @property
    def is_same(self) -> bool:
        with suppress(shapes.ShapeError):
            shape = permute(ranked_shape(self.op.inputs[0]), self.order)
            return replace(self.window, padding="SAME").pads(shape) == self.pads
        return False

    def apply(
        self, build: FormulaBuilder, x: SSAValue, is_max: bool, filler: SSAValue | None
    ) -> SSAValue:
        """Without a filler the padding is SAME, and takes no part in the result."""
        x, ksize, strides = build.transpose(x, self.order), self.window.sizes, self.window.strides
        x = build.pad(x, self.pads, filler) if filler else x
        if flat := len(ksize) == 3:
            x = build(tf.ExpandDimsOp, x, build.scalar(1))
            ksize, strides = (1, *ksize), (1, *strides)
        if len(ksize) == 5:
            op_class = tf.MaxPool3DOp if is_max else tf.AvgPool3DOp
        else:
            op_class = tf.MaxPoolOp if is_max else tf.AvgPoolOp
        padding = "VALID" if filler or not any(map(any, self.pads)) else "SAME"
        x = build(op_class, x, ksize=ksize, strides=strides, padding=padding)
        x = build(tf.SqueezeOp, x, squeeze_dims=[1]) if flat else x
        return build.transpose(x, inverse(self.order))


@RULES.of("reduce_window")
def _reduce_window(op: ReduceWindowOp, build: FormulaBuilder) -> SSAValue:
    kind, x, first = applied_by(op), op.inputs[0], op.init_values[0]
    if kind == "add" and starts_neutral(op):
        if total := _running_sum(op, build):
            return total
        mean = _Pool.of(op).apply(build, x, False, first)
        return build(tf.MulOp, mean, build.scalar(_area(op), element_of(x)))
    if kind not in ("maximum", "minimum"):
        raise Declined("has a region that is no sum from zero, maximum or minimum")
    pool = _Pool.of(op)
    if kind == "minimum":
        x, first = build(tf.NegOp, x), build(tf.NegOp, first)
    elif _may_pad_with_zeros(pool):
        first = build.scalar(0, element_of(x))
    value = pool.apply(build, x, True, None if pool.is_same else first)
    value = build(tf.NegOp, value) if kind == "minimum" else value
    return value if starts_neutral(op) else combine(build, kind, value, op.init_values[0])


@RULES.of("select_and_scatter")
def _max_pool_gradient(op: SelectAndScatterOp, build: FormulaBuilder) -> SSAValue:
    """Selecting with `>=` and scattering by a sum from zero    =>    MaxPoolGrad"""
    select, scatter = map(only_op, op.regions)
    is_first_maximum = isinstance(select, CompareOp) and select.comparison_direction == "GE"
    if not is_first_maximum or kind_of(scatter) != "add" or number_in(op.init_value) != 0:
        raise Declined("is no gradient of a maximum")
    shape, window = ranked_shape(op.operand), op.window
    still = [axis for axis, size in enumerate(window.sizes) if size == window.strides[axis] == 1]
    if len(shape) != 4 or len(still) < 2 or any(map(any, op.padding or ())):
        raise Declined("is no gradient of 2-D pooling without padding")
    ends = (still[0], still[-1])
    order = (ends[0], *(axis for axis in range(4) if axis not in ends), ends[1])
    x, gradient = (build.transpose(value, order) for value in (op.operand, op.source))
    ksize, strides = permute(window.sizes, order), permute(window.strides, order)
    settings: dict[str, Any] = {"ksize": ksize, "strides": strides, "padding": "VALID"}
    total = build(tf.MaxPoolGradOp, x, build(tf.MaxPoolOp, x, **settings), gradient, **settings)
    return build.transpose(total, inverse(order))


def _may_pad_with_zeros(pool: _Pool) -> bool:
    """After a ReLU, a zero never beats an element. Pad has faster kernels than PadV2."""
    relu = made_by(pool.op.inputs[0], "maximum")
    axes = zip(pool.pads, pool.window.sizes, strict=True)
    reaches = all(0 <= min(pair) <= max(pair) < (size or 0) for pair, size in axes)
    return reaches and relu is not None and 0 in map(number_in, relu.operands)


def _area(op: ReduceWindowOp) -> int:
    return prod(op.window_dimensions)


def _running_sum(op: ReduceWindowOp, build: FormulaBuilder) -> SSAValue | None:
    window, (low, high, gaps) = op.window, op.amounts
    if any(gaps) or max(*window.strides, *window.dilations, 1) > 1 or (length := _area(op)) == 1:
        return None
    for axis, size in enumerate(ranked_shape(op.inputs[0])):
        reach = tuple((length - 1) * (each == axis) for each in range(len(low)))
        if size == window.sizes[axis] == length and {low, high} == {reach, (0,) * len(low)}:
            return build(tf.CumsumOp, op.inputs[0], build.scalar(axis), reverse=high == reach)
    return None


@IDIOMS.of("divide", "multiply")
def _average_pool(op: Operation, build: FormulaBuilder) -> SSAValue | None:
    """divide(reduce_window(x), the window's area, or its part inside x)    =>    AvgPool(x)"""
    total = made_by(op.operands[0], "reduce_window")
    if not total or applied_by(total) != "add" or not starts_neutral(total):
        return None
    try:
        pool = _Pool.of(total)
    except Declined:
        return None
    if divides_by(op) == _area(total):
        return pool.apply(build, total.inputs[0], False, total.init_values[0])
    counts, shape = compact_constant(op.operands[1]), ranked_shape(total.inputs[0])
    image = [1 if axis in (pool.order[0], pool.order[-1]) else n for axis, n in enumerate(shape)]
    if kind_of(op) != "divide" or not (counts and pool.is_same and shapes.is_static(image)):
        return None
    (inside,) = total.evaluate(np.ones(image, np.float32), np.zeros((), np.float32))
    fits = (counts.array() == inside).all()
    return pool.apply(build, total.inputs[0], False, None) if fits else None
