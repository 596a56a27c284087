"""Undoes what TensorFlow's own passes get wrong while they convert a function."""

from xdsl.dialects.builtin import ModuleOp

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value


def restore_full_spectra(module: ModuleOp) -> None:
    """RFFT(x, [n]) : tensor<n x complex>    =>    FFT(Cast(x))

    TensorFlow makes the first out of the second, though an RFFT gives only half of the spectrum.
    """
    for op in all_ops(module):
        if not isinstance(op, tf.RealFourierOp) or op.KIND != "RFFT" or op.AXES != 1:
            continue
        lengths, shape = static_ints(op.fft_length), shape_of(op.result)
        if lengths and shape and shape[-1:] == lengths and lengths[0] > 2:
            build = Builder(op)
            signal = build(tf.CastOp, op.input, type=op.result.type)
            replace_value(op.result, build(tf.FFTOp, signal))
