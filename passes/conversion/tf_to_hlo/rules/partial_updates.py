"""XlaDynamicUpdateSlice and ReverseSequence."""

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.layout import inverse
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


@lowers(tf.XlaDynamicUpdateSliceOp)
def update_slice(build: HloBuilder, op: tf.XlaDynamicUpdateSliceOp) -> SSAValue:
    dims = build.dims(op.input)
    entries = (build.slice_axis(op.indices, 0, axis, axis + 1) for axis in range(len(dims)))
    starts = [build.reshape(entry, ()) for entry in entries]
    return build.declare(build(hlo.DynamicUpdateSliceOp, op.input, op.update, *starts), dims)


@lowers(tf.ReverseSequenceOp)
def reverse_sequence(build: HloBuilder, op: tf.ReverseSequenceOp) -> SSAValue:
    """A gather of steps, from the sequences laid end to end."""
    x, lengths = terms_of(build, op.operands)
    if 0 in x.dims:
        return x.value
    order = [op.batch_dim, op.seq_dim, *x.axes_except((op.batch_dim, op.seq_dim))]
    count, steps, *rest = build.dims(moved := build.transpose(x.value, order))
    sequence, step = (Term(build, build.iota(lengths.element, (count, steps), a)) for a in (0, 1))
    ends = lengths.along([0], step)
    index = sequence * steps + (ends - step - 1).where(step < ends, step)
    flat = build.reshape(moved, (total := count * steps, *rest))
    if not isinstance(total, int):
        # A gather needs a step to read, even if there turn out to be none.
        flat = build.pad(flat, [(0, 1), *[(0, 0)] * len(rest)], x.like(0).value)
    return build.transpose(build.take(flat, index.value, 0), inverse(order))
