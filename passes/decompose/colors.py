"""Colour spaces and adjustments, on one slice per channel."""

from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


def _channels(images: Tensor) -> list[Tensor]:
    return [images.widened().part(images.axes[-1], index) for index in range(3)]


def _joined(channels: list[Tensor]) -> Tensor:
    return concatenate(channels, channels[0].axes[-1])


class _Pixels:
    """What HSV is made from."""

    def __init__(self, images: Tensor) -> None:
        red, green, blue = self._rgb = _channels(images)
        self.value, self.least = red.maximum(green).maximum(blue), red.minimum(green).minimum(blue)
        self.chroma = self.value - self.least

    def hue(self) -> Tensor:
        (red, green, blue), chroma = self._rgb, self.chroma
        sixths = (red - green) / chroma + 4
        sixths = ((blue - red) / chroma + 2).where(green.equal(self.value), sixths)
        sixths = ((green - blue) / chroma).where(red.equal(self.value), sixths)
        hue = (sixths / 6).where(chroma > 0, 0)
        return (hue + 1).where(hue < 0, hue)

    def saturation(self) -> Tensor:
        return (self.chroma / self.value).where(self.value > 0, 0)


def _pure_color(hue: Tensor) -> list[Tensor]:
    sixths = hue * 6
    ramps = [abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)]
    return [ramp.clip(0, 1) for ramp in ramps]


def _rgb(hue: Tensor, saturation: Tensor, value: Tensor) -> Tensor:
    return _joined([(1 - saturation * (1 - pure)) * value for pure in _pure_color(hue)])


@RULES.of(tf.RGBToHSVOp)
def rgb_to_hsv(op: Operation, images: Tensor) -> Tensor:
    pixels = _Pixels(images)
    return _joined([pixels.hue(), pixels.saturation(), pixels.value])


@RULES.of(tf.HSVToRGBOp)
def hsv_to_rgb(op: Operation, images: Tensor) -> Tensor:
    return _rgb(*_channels(images))


@RULES.of(tf.AdjustHueOp)
def adjust_hue(op: Operation, images: Tensor, amount: Tensor) -> Tensor:
    pixels = _Pixels(images)
    turned = pixels.hue() + amount
    color = _pure_color(turned - turned.floor())
    return _joined([pixels.least + pixels.chroma * pure for pure in color])


@RULES.of(tf.AdjustSaturationOp)
def adjust_saturation(op: Operation, images: Tensor, amount: Tensor) -> Tensor:
    pixels = _Pixels(images)
    return _rgb(pixels.hue(), (pixels.saturation() * amount).clip(0, 1), pixels.value)


@RULES.of(tf.AdjustContrastv2Op)
def adjust_contrast(op: Operation, images: Tensor, amount: Tensor) -> Tensor:
    x = images.widened()
    plane = list(x.axes[-3:-1])
    mean = x.mean(plane).along(x.axes_except(plane), x)
    return (x - mean) * amount + mean
