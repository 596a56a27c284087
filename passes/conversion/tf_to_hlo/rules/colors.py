"""Colour spaces and adjustments, on one slice per channel."""

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term


def _channels(build: HloBuilder, images: SSAValue) -> list[Term]:
    x = Term(build, images).widened()
    return [x.of(build.slice_axis(x.value, len(x.dims) - 1, i, i + 1)) for i in range(3)]


def _joined(channels: list[Term]) -> SSAValue:
    first = channels[0]
    return first.build.concatenate([channel.value for channel in channels], len(first.dims) - 1)


class _Pixels:
    """What HSV is made from."""

    def __init__(self, build: HloBuilder, images: SSAValue) -> None:
        red, green, blue = self._rgb = _channels(build, images)
        self.value, self.least = red.maximum(green).maximum(blue), red.minimum(green).minimum(blue)
        self.chroma = self.value - self.least

    def hue(self) -> Term:
        (red, green, blue), chroma = self._rgb, self.chroma
        sixths = (red - green) / chroma + 4
        sixths = ((blue - red) / chroma + 2).where(green.compare("EQ", self.value), sixths)
        sixths = ((green - blue) / chroma).where(red.compare("EQ", self.value), sixths)
        hue = (sixths / 6).where(chroma > 0, 0)
        return (hue + 1).where(hue < 0, hue)

    def saturation(self) -> Term:
        return (self.chroma / self.value).where(self.value > 0, 0)


def _pure_color(hue: Term) -> list[Term]:
    sixths = hue * 6
    ramps = [abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)]
    return [ramp.maximum(0).minimum(1) for ramp in ramps]


def _rgb(hue: Term, saturation: Term, value: Term) -> SSAValue:
    return _joined([(1 - saturation * (1 - pure)) * value for pure in _pure_color(hue)])


@lowers(tf.RGBToHSVOp)
def rgb_to_hsv(build: HloBuilder, op: tf.RGBToHSVOp) -> SSAValue:
    pixels = _Pixels(build, op.images)
    return _joined([pixels.hue(), pixels.saturation(), pixels.value])


@lowers(tf.HSVToRGBOp)
def hsv_to_rgb(build: HloBuilder, op: tf.HSVToRGBOp) -> SSAValue:
    return _rgb(*_channels(build, op.images))


@lowers(tf.AdjustHueOp)
def adjust_hue(build: HloBuilder, op: tf.AdjustHueOp) -> SSAValue:
    pixels = _Pixels(build, op.images)
    turned = pixels.hue() + Term(build, op.amount)
    color = _pure_color(turned - turned.apply(hlo.FloorOp))
    return _joined([pixels.least + pixels.chroma * pure for pure in color])


@lowers(tf.AdjustSaturationOp)
def adjust_saturation(build: HloBuilder, op: tf.AdjustSaturationOp) -> SSAValue:
    pixels = _Pixels(build, op.images)
    scaled = pixels.saturation() * Term(build, op.amount)
    return _rgb(pixels.hue(), scaled.maximum(0).minimum(1), pixels.value)


@lowers(tf.AdjustContrastv2Op)
def adjust_contrast(build: HloBuilder, op: tf.AdjustContrastv2Op) -> SSAValue:
    x = Term(build, op.images).widened()
    plane = [len(x.dims) - 3, len(x.dims) - 2]
    mean = x.mean(plane).along(x.axes_except(plane), x)
    return ((x - mean) * Term(build, op.amount) + mean).value
