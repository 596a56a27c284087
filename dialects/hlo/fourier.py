"""Fourier transforms over the last axes."""

from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import ComplexType
from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.dialects.hlo.attributes import Dimensions, FftTypeAttr, Keyword
from conv_opt.dialects.hlo.base import SingleResultOp
from conv_opt.dialects.hlo.syntax import CustomSyntax
from conv_opt.ir import shapes
from conv_opt.ir.constraints import INEXACT
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, Sizes, require
from conv_opt.ir.tensors import dtype_of, element_of, ranked_shape
from conv_opt.lazy import Array, np


@define_op
class FftOp(CustomSyntax, SingleResultOp):
    """stablehlo.fft %0, type = RFFT, length = [8]"""

    name = "stablehlo.fft"
    KEYWORDS: ClassVar = {"type": "fft_type", "length": "fft_length"}
    operand = operand_def(INEXACT)
    fft_type = Keyword(FftTypeAttr)
    fft_length = Dimensions()

    def infer_element(self) -> Attribute:
        element = cast(Any, element_of(self.operand))
        real = self.fft_type == "RFFT"
        needed = "real" if real else "complex"
        require(isinstance(element, ComplexType) != real, f"needs a {needed} operand")
        if real:
            return ComplexType(element)
        return element.element_type if self.fft_type == "IRFFT" else element

    def infer_shape(self) -> Shape:
        return self._transformed(ranked_shape(self.operand))

    def _transformed(self, shape: Sizes) -> Sizes:
        full = self.fft_length
        require(0 < len(full) <= min(3, len(shape)), "needs 1 to 3 lengths, and an axis for each")
        require(min(full) >= 0, "has a negative length")
        if self.fft_type in ("FFT", "IFFT"):
            return shape
        half = (*full[:-1], full[-1] and full[-1] // 2 + 1)
        given, result = (full, half) if self.fft_type == "RFFT" else (half, full)
        shapes.merge(shape[-len(full) :], given)
        return (*shape[: -len(full)], *result)

    def evaluate(self, operand: Array) -> Array:
        shape, count = self._transformed(operand.shape), len(self.fft_length)
        if not operand.size:
            return np.zeros(cast(tuple[int, ...], shape), dtype_of(self.result))
        lengths = self.fft_length if self.fft_type == "IRFFT" else operand.shape[-count:]
        transform = getattr(np.fft, f"{self.fft_type.lower()}n")
        return transform(operand, lengths, range(-count, 0))
