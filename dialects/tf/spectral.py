"""Fourier transforms, and the ops that make and take apart complex numbers."""

from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import ComplexType, f32, f64
from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.tf.base import COMPLEX, SingleResultOp, define_typed, shape_in, to_ints
from conv_opt.dialects.tf.checks import require_broadcast, require_same_shape
from conv_opt.dialects.tf.elementwise import ElementwiseOp, UnaryOp
from conv_opt.ir.constraints import INT32, TENSOR, one_of
from conv_opt.ir.layout import Permutation
from conv_opt.ir.permuting import Move, PermuteInterface, uniform_move
from conv_opt.ir.shapes import Shape, Sizes, ranked, require
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import Array, np

_COMPLEX = one_of(COMPLEX)
_PARTS = one_of("f32 f64")


def _part_of(element: Attribute) -> Attribute:
    return getattr(element, "element_type", element)


def _complex_of(element: Attribute) -> Attribute:
    require(element in (f32, f64), "needs f32 or f64")
    return ComplexType(cast(Any, element))


class ComplexToRealOp(ElementwiseOp):
    x = operand_def(TENSOR)

    def check(self) -> None:
        require_same_shape(self.x, self.result)

    def infer_element(self) -> Attribute:
        return _part_of(element_of(self.x))


@define_typed(_COMPLEX, output=_PARTS)
class ComplexAbsOp(ComplexToRealOp):
    name = "tf.ComplexAbs"

    def evaluate(self, x: Array) -> Array:
        return np.abs(x)


@define_typed(_COMPLEX, output=_PARTS)
class RealOp(ComplexToRealOp):
    name = "tf.Real"

    def evaluate(self, x: Array) -> Array:
        return cast(Any, x).real


@define_typed(_COMPLEX, output=_PARTS)
class ImagOp(ComplexToRealOp):
    name = "tf.Imag"

    def evaluate(self, x: Array) -> Array:
        return cast(Any, x).imag


@define_typed(_COMPLEX, output=_PARTS)
class AngleOp(ComplexToRealOp):
    name = "tf.Angle"

    def evaluate(self, x: Array) -> Array:
        return np.angle(x)


@define_typed(one_of(f"{COMPLEX} variant"))
class ConjOp(UnaryOp):
    name = "tf.Conj"

    def evaluate(self, x: Array) -> Array:
        return x.conj()


@define_typed(_PARTS, output=_COMPLEX)
class ComplexOp(ElementwiseOp):
    name = "tf.Complex"
    real = operand_def(TENSOR)
    imag = operand_def(TENSOR)

    def check(self) -> None:
        require_broadcast(self)

    def infer_element(self) -> Attribute:
        return _complex_of(element_of(self.real))

    def evaluate(self, real: Array, imag: Array) -> Array:
        real, imag = np.broadcast_arrays(real, imag)
        output = real.astype(np.complex128)
        output.imag = imag  # A product with 1j would turn an infinity into NaN.
        return output


class FourierOp(SingleResultOp, PermuteInterface):
    """A transform over the last axes."""

    KIND: ClassVar[str]
    """FFT, IFFT, RFFT or IRFFT."""
    AXES: ClassVar[int] = 1

    def _leading(self, shape: Sizes) -> Sizes:
        require(len(shape) >= self.AXES, f"needs a rank of at least {self.AXES}")
        return shape[: -self.AXES]

    def _transform(self, x: Array, lengths: tuple[int, ...]) -> Array:
        return getattr(np.fft, f"{self.KIND.lower()}n")(x, lengths, range(-self.AXES, 0))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return (*sizes.dims(self.operands[0])[: -self.AXES], *[None] * self.AXES)

    def permuted(self, p: Permutation) -> Move:
        last = tuple(range(len(p) - self.AXES, len(p)))
        require(p[-self.AXES :] == last, "only transforms its last axes")
        return uniform_move(self, p)


class _ComplexFourierOp(FourierOp):
    input = operand_def(TENSOR)

    def infer_shape(self) -> Shape:
        if (shape := shape_of(self.input)) is not None:
            self._leading(shape)
        return shape

    def evaluate(self, x: Array) -> Array:
        self._leading(x.shape)
        return self._transform(x, x.shape[-self.AXES :]) if x.size else x


class RealFourierOp(FourierOp):
    """Between a real signal and the half of its spectrum that determines the rest."""

    input = operand_def(TENSOR)
    fft_length = operand_def(INT32)

    def sizes(self, shape: Sizes, lengths: Shape) -> tuple[Sizes, Sizes]:
        """Along the last axes: how much of the input is read, and the sizes of the result."""
        full = ranked(lengths, self.AXES)
        require(all(n is None or n > 0 for n in full), "needs positive lengths")
        half = (*full[:-1], full[-1] and full[-1] // 2 + 1)
        read, result = (full, half) if self.KIND == "RFFT" else (half, full)
        given = zip(shape[len(self._leading(shape)) :], read, strict=True)
        require(all(n is None or n >= (m or 0) for n, m in given), "has too short an input")
        return read, result

    def infer_shape(self) -> Shape:
        if (shape := shape_of(self.input)) is None:
            return None
        return (*self._leading(shape), *self.sizes(shape, shape_in(self.fft_length))[1])

    def infer_element(self) -> Attribute:
        return (_complex_of if self.KIND == "RFFT" else _part_of)(element_of(self.input))

    def evaluate(self, x: Array, lengths: Array) -> Array:
        self.sizes(x.shape, to_ints(lengths))
        return self._transform(x, to_ints(lengths))


def _fourier(kind: str, axes: int) -> type[FourierOp]:
    name = kind if axes == 1 else f"{kind}{axes}D"
    base = RealFourierOp if "R" in kind else _ComplexFourierOp
    members = {"name": f"tf.{name}", "KIND": kind, "AXES": axes, "__module__": __name__}
    annotations = {"__annotations__": dict.fromkeys(("KIND", "AXES"), ClassVar[Any])}
    real = {"RFFT": {"input": _PARTS}, "IRFFT": {"output": _PARTS}}.get(kind, {})
    define = define_typed(_COMPLEX, fft_length=INT32, **real)
    return define(cast(type[FourierOp], type(f"{name}Op", (base,), members | annotations)))


FFTOp = _fourier("FFT", 1)
FFT2DOp = _fourier("FFT", 2)
FFT3DOp = _fourier("FFT", 3)
IFFTOp = _fourier("IFFT", 1)
IFFT2DOp = _fourier("IFFT", 2)
IFFT3DOp = _fourier("IFFT", 3)
RFFTOp = _fourier("RFFT", 1)
RFFT2DOp = _fourier("RFFT", 2)
RFFT3DOp = _fourier("RFFT", 3)
IRFFTOp = _fourier("IRFFT", 1)
IRFFT2DOp = _fourier("IRFFT", 2)
IRFFT3DOp = _fourier("IRFFT", 3)
