"""The cumulative ops, Roll and ReverseSequence."""

from xdsl.dialects.builtin import i64

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir.layout import inverse
from conv_opt.ir.shapes import normal_axis
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


def _delayed(x: Tensor, axis: int, steps: int, filler: float) -> Tensor:
    """Each element moved this many steps along the axis, or back if they are negative."""
    return x.pad_axis(axis, steps, -steps, filler).declare(x.dims)


def _delayed_at_run_time(x: Tensor, axis: int, steps: Tensor, filler: float) -> Tensor:
    source = x.build.grid([size := x.dims[axis]])[0] - steps
    inside = (source >= 0) & (source < size)
    return x.take(source.where(inside, 0), axis).where(inside.along([axis], x), filler)


@RULES.of(tf.CumulativeOp)
def cumulative(op: tf.CumulativeOp, x: Tensor, dimension: Tensor) -> Tensor:
    """x += x moved by 1, then by 2, by 4 and so on. One long window takes quadratic time."""
    if 0 in x.dims:
        return x
    x, axis, sign = x.widened(), dimension.axis_of(x), -1 if op.reverse else 1
    combine, filler = (tf.AddV2Op, 0) if isinstance(op, tf.CumsumOp) else (tf.MulOp, 1)
    if op.exclusive:
        x = _delayed(x, axis, sign, filler)
    if isinstance(size := x.dims[axis], int):
        for level in range((size - 1).bit_length()):
            x = x.apply(combine, _delayed(x, axis, sign << level, filler))
        return x

    def step(steps: Tensor, x: Tensor) -> list[Tensor]:
        return [steps * 2, x.apply(combine, _delayed_at_run_time(x, axis, steps * sign, filler))]

    def goes_on(steps: Tensor, _: Tensor) -> Tensor:
        return steps < size

    return x.build.loop([x.build.tensor(1), x], goes_on, step)[1]


@RULES.of(tf.RollOp)
def roll(op: tf.RollOp, x: Tensor, shift: Tensor, given_axes: Tensor) -> Tensor:
    """Roll(x, 2)  =>  concatenate(x[-2:], x[:-2]), or a gather if run time decides where to cut"""
    dims, shifts = x.dims, static_ints(op.shift)
    axes = [normal_axis(axis, len(dims)) for axis in given_axes.constant_ints("axes")]
    for index, axis in enumerate(axes if 0 not in dims else ()):
        if not isinstance(size := dims[axis], int) or shifts is None:
            length = x.build.tensor(size, i64).maximum(1)
            back = shift.reshape([len(axes)]).part(0, index).reshape(()).convert(i64) % length
            source = (x.build.grid([size], i64)[0] + (length - back)) % length
            # A gather needs an element to read, even if it reads none.
            x = x.pad_axis(axis, 0, int(not isinstance(size, int))).take(source, axis)
        elif cut := -shifts[index] % size:
            x = concatenate([x.slice_axis(axis, cut, size), x.slice_axis(axis, 0, cut)], axis)
    return x


@RULES.of(tf.ReverseSequenceOp)
def reverse_sequence(op: tf.ReverseSequenceOp, x: Tensor, lengths: Tensor) -> Tensor:
    """A gather of steps, from the sequences laid end to end."""
    if 0 in x.dims:
        return x
    order = [op.batch_dim, op.seq_dim, *x.axes_except((op.batch_dim, op.seq_dim))]
    count, steps, *rest = (moved := x.transpose(order)).dims
    sequence, step = x.build.grid((count, steps), lengths.element)
    ends = lengths.along([0], step)
    index = sequence * steps + (ends - step - 1).where(step < ends, step)
    flat = moved.reshape((total := count * steps, *rest))
    # A gather needs a step to read, even if there turn out to be none.
    flat = flat.pad_axis(0, 0, int(not isinstance(total, int)))
    return flat.take(index, 0).transpose(inverse(order))
