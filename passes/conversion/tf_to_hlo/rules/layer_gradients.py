"""The gradients of mirror padding and of local response normalization."""

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.pooling import window_sums
from conv_opt.passes.conversion.tf_to_hlo.rules.reshaping import pads_in
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


@lowers(tf.MirrorPadGradOp)
def mirror_pad_gradient(build: HloBuilder, op: tf.MirrorPadGradOp) -> SSAValue:
    """Along each axis, [a, x, b]  =>  x + pad(reverse(a)) + pad(reverse(b))"""
    x, edge = Term(build, op.input).widened(), int(op.mode == "REFLECT")
    for axis, (before, after) in enumerate(pads_in(build, op.paddings)):
        whole, size = x.value, x.dims[axis] - before - after
        x = x.of(build.slice_axis(whole, axis, before, before + size)) if before or after else x
        for start, width, at in ((0, before, edge), (before + size, after, size - edge - after)):
            if width:
                border = build.reverse(build.slice_axis(whole, axis, start, start + width), [axis])
                pads: list[tuple[Dim, Dim]] = [(0, 0)] * len(x.dims)
                pads[axis] = (at, size - at - width)
                x += x.of(build.declare(build.pad(border, pads), x.dims))
    return x.value


@lowers(tf.LRNGradOp)
def local_response_gradient(build: HloBuilder, op: tf.LRNGradOp) -> SSAValue:
    dy, x, y = (term.widened() for term in terms_of(build, op.operands))
    norm = window_sums(x * x, op.window) * op.alpha + op.bias
    pull = x * (2 * op.alpha * op.beta) * window_sums(dy * y / norm, op.window)
    return (dy * norm.apply(hlo.PowerOp, -op.beta) - pull).value
