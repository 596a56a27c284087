"""Colour spaces and adjustments. The channels are always last."""

from typing import ClassVar

from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.tf.base import SingleResultOp, define_typed
from conv_opt.dialects.tf.checks import has_rank, same_size
from conv_opt.ir.constraints import FLOAT, FLOAT32, one_of
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import shape_of
from conv_opt.lazy import Array, np


class ColorOp(SingleResultOp):
    """Operand 0 holds the images, and any other is a scalar."""

    MIN_RANK: ClassVar[int] = 3
    CHANNELS: ClassVar[int | None] = 3

    def _checked(self, shape: Shape) -> Shape:
        if shape is not None:
            require(len(shape) >= self.MIN_RANK, f"needs at least rank {self.MIN_RANK}")
            require(same_size(shape[-1], self.CHANNELS), f"needs {self.CHANNELS} channels")
        return shape

    def infer_shape(self) -> Shape:
        require(all(has_rank(value, 0) for value in self.operands[1:]), "needs a scalar amount")
        return self._checked(shape_of(self.operands[0]))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.operands[0])

    def evaluate(self, images: Array, *amounts: Array) -> Array:
        self._checked(images.shape)
        return self.compute(images, *(amount.item() for amount in amounts))

    def compute(self, images: Array, *amounts: float) -> Array:
        raise NotImplementedError


def _hue(rgb: Array) -> Array:
    """In turns, from red. Grey has 0."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    value, chroma = rgb.max(-1), np.ptp(rgb, -1)
    sixths = np.select(
        [red == value, green == value],
        [(green - blue) / chroma, (blue - red) / chroma + 2],
        (red - green) / chroma + 4,
    )
    hue = np.where(chroma > 0, sixths / 6, 0)
    return np.where(hue < 0, hue + 1, hue)


def _saturation(rgb: Array) -> Array:
    return np.where(rgb.max(-1) > 0, np.ptp(rgb, -1) / rgb.max(-1), 0)


def _pure_color(hue: Array) -> Array:
    """The RGB of a hue, at full saturation and value."""
    sixths = hue * 6
    ramps = [np.abs(sixths - 3) - 1, 2 - np.abs(sixths - 2), 2 - np.abs(sixths - 4)]
    return np.clip(np.stack(ramps, -1), 0, 1)


def _rgb(hue: Array, saturation: Array, value: Array) -> Array:
    return (1 - saturation[..., None] * (1 - _pure_color(hue))) * value[..., None]


@define_typed(FLOAT)
class RGBToHSVOp(ColorOp):
    name = "tf.RGBToHSV"
    MIN_RANK: ClassVar = 1
    images = operand_def(FLOAT)

    def compute(self, images: Array, *amounts: float) -> Array:
        return np.stack([_hue(images), _saturation(images), images.max(-1)], -1)


@define_typed(FLOAT)
class HSVToRGBOp(ColorOp):
    name = "tf.HSVToRGB"
    MIN_RANK: ClassVar = 1
    images = operand_def(FLOAT)

    def compute(self, images: Array, *amounts: float) -> Array:
        return _rgb(images[..., 0], images[..., 1], images[..., 2])


class AdjustOp(ColorOp):
    images = operand_def(FLOAT)
    amount = operand_def(FLOAT32)


_define_adjustment = define_typed(one_of("f16 f32"), amount=FLOAT32)


@_define_adjustment
class AdjustHueOp(AdjustOp):
    name = "tf.AdjustHue"

    def compute(self, images: Array, *amounts: float) -> Array:
        color = _pure_color((_hue(images) + amounts[0]) % 1)
        return images.min(-1, keepdims=True) + np.ptp(images, -1, keepdims=True) * color


@_define_adjustment
class AdjustSaturationOp(AdjustOp):
    name = "tf.AdjustSaturation"

    def compute(self, images: Array, *amounts: float) -> Array:
        return _rgb(_hue(images), np.clip(_saturation(images) * amounts[0], 0, 1), images.max(-1))


@_define_adjustment
class AdjustContrastv2Op(AdjustOp):
    """Scales each pixel's distance from the mean of its channel."""

    name = "tf.AdjustContrastv2"
    CHANNELS: ClassVar = None

    def compute(self, images: Array, *amounts: float) -> Array:
        if not images.size:
            return images
        mean = images.mean((-3, -2), np.float64, keepdims=True).astype(images.dtype)
        return (images - mean) * amounts[0] + mean
