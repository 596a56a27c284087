"""Fourier transforms, and the parts of complex numbers."""

from collections.abc import Callable
from typing import cast

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dims
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of
from conv_opt.passes.conversion.tf_to_hlo.rules import constant_ints, lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of

_FORMULAS: dict[type[Operation], Callable[[Term], Term]] = {
    tf.AngleOp: lambda z: z.apply(hlo.ImagOp).apply(hlo.Atan2Op, z.apply(hlo.RealOp)),
    tf.ComplexAbsOp: Term.__abs__,
    tf.ConjOp: Term.conjugate,
    tf.ImagOp: lambda z: z.apply(hlo.ImagOp),
    tf.RealOp: lambda z: z.apply(hlo.RealOp),
}


@lowers(*_FORMULAS)
def complex_formula(build: HloBuilder, op: Operation) -> SSAValue:
    return _FORMULAS[type(op)](Term(build, op.operands[0])).value


@lowers(tf.ComplexOp)
def join_parts(build: HloBuilder, op: tf.ComplexOp) -> SSAValue:
    real, imag = terms_of(build, op.operands)
    return real.apply(hlo.ComplexOp, imag).value


@lowers(tf.FourierOp)
def fourier(build: HloBuilder, op: tf.FourierOp) -> SSAValue:
    """StableHLO's transform reads its whole operand, so a longer one is cut first."""
    x = op.operands[0]
    shape, leading = static_part(build.dims(x)), build.dims(x)[: -op.AXES]
    lengths = result = shape[-op.AXES :]
    if isinstance(op, tf.RealFourierOp):
        lengths = constant_ints(op.fft_length, "length")
        read, result = cast(tuple[tuple[int, ...], ...], op.sizes(shape, lengths))
        x = build.slice(x, [0] * len(shape), (*leading, *read))
    if not is_static(lengths):
        raise Declined("transforms an axis of dynamic size")
    if 0 in shape:
        return build.convert(
            build.fill(0, f32, (*leading, *cast(Dims, result))), element_of(op.result)
        )
    transformed = build(hlo.FftOp, x, fft_type=op.KIND, fft_length=lengths)
    return build.declare(transformed, (*leading, *result))
