"""TopKV2, the cumulative ops, Roll and MatrixBandPart."""

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.shapes import normal_axis
from conv_opt.ir.tensors import element_of, shape_of, tensor_type
from conv_opt.passes.conversion.tf_to_hlo.rules import constant_ints, lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.regions import loop, region_of
from conv_opt.passes.conversion.tf_to_hlo.rules.reshaping import axis_in
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


def _ranks_before(a: Term, b: Term, a_index: Term, b_index: Term) -> list[Term]:
    """The indices settle ties, since not every back end's sort is stable."""
    larger, smaller = a > b, a < b
    if a.scalar.kind == "float":
        a_nan, b_nan = a.is_nan(), b.is_nan()
        larger = larger | (a_nan & b_nan.apply(hlo.NotOp))
        smaller = smaller | (b_nan & a_nan.apply(hlo.NotOp))
    return [larger | (smaller.apply(hlo.NotOp) & (a_index < b_index))]


@lowers(tf.TopKV2Op)
def top_k(build: HloBuilder, op: tf.TopKV2Op) -> list[SSAValue]:
    """TopKV2(x, k)  =>  slice(sort(x, iota))"""
    dims = build.dims(op.input)
    last, declared = len(dims) - 1, (shape_of(op.values) or (None,))[-1]
    k = build.entries(op.k)[0] if declared is None else declared
    inputs = op.input, build.iota(i32, dims, last)
    scalars = [tensor_type((), element_of(value)) for value in inputs for _ in range(2)]
    order = region_of(build, scalars, _ranks_before)
    types = [value.type for value in inputs]
    sort = hlo.SortOp(*inputs, type=types, dimension=last, is_stable=True, regions=[order])
    return [
        build.slice_axis(build.declare(x, dims), last, 0, k) for x in build.insert(sort).results
    ]


def _delayed(x: Term, axis: int, steps: int, filler: SSAValue) -> Term:
    """Each element moved this many steps along the axis, or back if they are negative."""
    pads = [(steps, -steps) if a == axis else (0, 0) for a in range(len(x.dims))]
    return x.of(x.build.declare(x.build.pad(x.value, pads, filler), x.dims))


def _delayed_at_run_time(x: Term, axis: int, steps: Term, filler: SSAValue) -> Term:
    size = x.dims[axis]
    source = x.of(x.build.iota(i32, [size], 0)) - steps
    inside = source.compare("GE", 0) & (source < size)
    moved = x.of(x.build.take(x.value, source.value, axis))
    return moved.where(inside.along([axis], x), x.of(filler))


@lowers(tf.CumulativeOp)
def cumulative(build: HloBuilder, op: tf.CumulativeOp) -> SSAValue:
    """x += x moved by 1, then by 2, by 4 and so on. A reduce_window may take quadratic time."""
    x, axis = Term(build, op.x).widened(), axis_in(build, op.axis, op.x)
    combine = hlo.AddOp if isinstance(op, tf.CumsumOp) else hlo.MultiplyOp
    filler, size, sign = x.identity_of(combine), x.dims[axis], -1 if op.reverse else 1
    if 0 in x.dims:
        return op.x
    if op.exclusive:
        x = _delayed(x, axis, sign, filler)
    if isinstance(size, int):
        for level in range((size - 1).bit_length()):
            x = x.apply(combine, _delayed(x, axis, sign << level, filler))
        return x.value

    def step(steps: Term, x: Term) -> list[Term]:
        return [steps * 2, x.apply(combine, _delayed_at_run_time(x, axis, steps * sign, filler))]

    def goes_on(steps: Term, _: Term) -> Term:
        return steps < size

    return loop([x.of(build.scalar(1)), x], goes_on, step)[1].value


@lowers(tf.RollOp)
def roll(build: HloBuilder, op: tf.RollOp) -> SSAValue:
    """Roll(x, 2)  =>  concatenate(x[-2:], x[:-2]), or a gather if run time decides where to cut"""
    x, dims, shifts = op.input, build.dims(op.input), static_ints(op.shift)
    axes = [normal_axis(axis, len(dims)) for axis in constant_ints(op.axis, "axes")]
    for index, axis in enumerate(axes if 0 not in dims else ()):
        if not isinstance(size := dims[axis], int) or shifts is None:
            amount = build.slice_axis(build.reshape(op.shift, [len(axes)]), 0, index, index + 1)
            length = Term(build, build.scalar(size, i64)).maximum(1)
            back = (
                Term(build, build.reshape(amount, ())).convert(i64).apply(hlo.RemainderOp, length)
            )
            source = length.of(build.iota(i64, [size], 0)) + (length - back)
            # A gather needs an element to read, even if it reads none.
            x = build.pad(
                x, [(0, int(a == axis and not isinstance(size, int))) for a in range(len(dims))]
            )
            x = build.take(x, source.apply(hlo.RemainderOp, length).value, axis)
        elif cut := -shifts[index] % size:
            parts = build.slice_axis(x, axis, cut, size), build.slice_axis(x, axis, 0, cut)
            x = build.concatenate(parts, axis)
    return x


@lowers(tf.MatrixBandPartOp)
def band_part(build: HloBuilder, op: tf.MatrixBandPartOp) -> SSAValue:
    x, lower, upper = terms_of(build, op.operands)
    upper = upper.convert(i64) if lower.element != upper.element else upper
    lower = lower.convert(upper.element)
    row, column = (x.of(build.iota(lower.element, x.dims[-2:], axis)) for axis in (0, 1))
    below = (lower < 0) | (row - column).compare("LE", lower)
    above = (upper < 0) | (column - row).compare("LE", upper)
    return x.where(below & above, 0).value
