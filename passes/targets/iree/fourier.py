"""Fourier transforms that IREE lacks, as matrix products."""

from xdsl.dialects.builtin import ComplexType, f32
from xdsl.ir import SSAValue

from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.layout import inverse
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import ranked_shape
from conv_opt.lazy import Array, np
from conv_opt.passes.targets.iree.layer import IreeBuilder
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern

MAX_LENGTH = 2048
"""The matrices grow with the square of it."""


def has_kernel(op: hlo.FftOp) -> bool:
    is_real = op.fft_type == "RFFT" and len(op.fft_length) == 1
    return is_real and op.fft_length[0].bit_count() == 1 and is_static(ranked_shape(op.operand))


class TransformByMatrix(Pattern):
    """fft(x)    =>    complex(x @ cosines, x @ sines), axis by axis"""

    ROOT = hlo.FftOp

    def rewrite(self, op: hlo.FftOp, build: Builder) -> SSAValue | None:
        lengths = ranked_shape(op.operand)[-len(op.fft_length) :]
        if has_kernel(op) or not all(n and n <= MAX_LENGTH for n in (*lengths, *op.fft_length)):
            return None
        x = Tensor(sized := IreeBuilder(op), op.operand)
        if x.element not in (f32, ComplexType(f32)):
            return None
        transform = np.fft.ifft if op.fft_type in ("IFFT", "IRFFT") else np.fft.fft
        matrices = {a: transform(np.eye(n or 0)) for a, n in enumerate(lengths, -len(lengths))}
        if op.fft_type == "RFFT":
            matrix = np.fft.rfft(np.eye(op.fft_length[-1]))
            real, imag = _times(x, matrix.real, -1), _times(x, matrix.imag, -1)
        else:
            real, imag = x.apply(hlo.RealOp), x.apply(hlo.ImagOp)
        for axis, matrix in matrices.items():
            if axis != -1 or op.fft_type in ("FFT", "IFFT"):
                real, imag = _complex_times(real, imag, matrix, axis)
        if op.fft_type == "IRFFT":
            units, length = np.eye(len(matrices[-1])), op.fft_length[-1]
            cosines, sines = np.fft.irfft(units, length), np.fft.irfft(1j * units, length)
            result = _times(real, cosines, -1) + _times(imag, sines, -1)
        else:
            result = real.apply(hlo.ComplexOp, imag)
        return sized.as_type(result.value, op.result.type)


def _complex_times(real: Tensor, imag: Tensor, matrix: Array, axis: int) -> tuple[Tensor, Tensor]:
    cosines, sines = np.real(matrix), np.imag(matrix)
    return (
        _times(real, cosines, axis) - _times(imag, sines, axis),
        _times(real, sines, axis) + _times(imag, cosines, axis),
    )


def _times(x: Tensor, matrix: Array, axis: int) -> Tensor:
    """The matrix's columns take the place of the axis, which counts from the end."""
    build, axis = x.build, len(x.dims) + axis
    order, numbers = (*x.axes_except([axis]), axis), ((), (), (axis,), (0,))
    weights = build.array(matrix.astype(np.float32), f32)
    product = build(hlo.DotGeneralOp, x.value, weights, dot_dimension_numbers=numbers)
    build.declare(product, (*(x.dims[a] for a in order[:-1]), matrix.shape[1]))
    return x.of(build.transpose(product, inverse(order)))
