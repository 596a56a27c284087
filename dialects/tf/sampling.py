"""Ops that read an NHWC image through windows, boxes or a filter."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import f32, i32, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.tf.base import (
    COMPLEX,
    FLOATS,
    SIGNED,
    UNSIGNED,
    PureTFOp,
    SingleResultOp,
    define_typed,
    per_axis,
    shape_in,
    to_ints,
)
from conv_opt.dialects.tf.image import PlanarOp
from conv_opt.dialects.tf.undeclared import undeclared
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import TENSOR, one_of
from conv_opt.ir.geometry import Padding, Window
from conv_opt.ir.layout import NHWC, Layout
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import ImageInterface
from conv_opt.ir.shapes import Shape, Sizes, ranked, require
from conv_opt.ir.tensors import element_of, is_integer, rank_of, shape_of, tensor_type
from conv_opt.lazy import Array, np
from conv_opt.numerics import pooling, sampling, windows
from conv_opt.numerics.evaluation import check_size

_PADDINGS = ("SAME", "VALID")


class _ChannelsLast(PureTFOp, ImageInterface):
    def image_layouts(self) -> Iterable[tuple[SSAValue, Layout]]:
        return [(x, NHWC) for x in (self.operands[0], *self.results) if rank_of(x) == 4]


class SlidingOp(_ChannelsLast):
    """Its window slides along the height and the width."""

    @property
    def window(self) -> Window:
        """Over all four axes. Raises ShapeError for wrong attributes."""
        raise NotImplementedError

    def work(self) -> int:
        return shapes.count((*(shape_of(self.operands[0]) or ()), *self.window.sizes)) or 0

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return (*sizes.dims(self.operands[0])[:1], None, None, None)


def _spatial_window(padding: str, *settings: tuple[int, ...]) -> Window:
    for values in settings:
        fits = len(values) == 4 and values[0] == values[3] == 1 and min(values) > 0
        require(fits, "needs window sizes, strides and rates like [1, h, w, 1]")
    sizes, strides, rates = settings
    return Window(sizes, strides, rates, cast(Padding, padding))


@define_op
class MaxPoolWithArgmaxOp(SlidingOp):
    """`argmax` counts through one flattened image, or through the whole batch."""

    name = "tf.MaxPoolWithArgmax"
    RESULTS_SHARE_DIMS: ClassVar = True
    input = operand_def(TENSOR)
    output = result_def(TENSOR)
    argmax = result_def(TENSOR)
    include_batch_in_index = undeclared(properties.boolean(False))
    ksize = undeclared(properties.integers())
    padding = undeclared(properties.string(among=_PADDINGS))
    strides = undeclared(properties.integers())

    @property
    def window(self) -> Window:
        return _spatial_window(self.padding, self.ksize, self.strides, (1,) * 4)

    def result_names(self) -> tuple[str, ...]:
        return ()

    def infer(self) -> Sequence[Attribute]:
        shape = self.window.output_sizes(ranked(shape_of(self.input), 4))
        index = i32 if element_of(self.argmax) == i32 else i64
        return [tensor_type(shape, element) for element in (element_of(self.input), index)]

    def evaluate(self, input: Array) -> list[Array]:
        ranked(input.shape, 4)
        positions = pooling.max_positions(self.window, input)
        if not self.include_batch_in_index:
            positions %= max(input[:1].size, 1)
        return [pooling.max_pool(self.window, input), positions]


@define_typed(one_of(f"{FLOATS} {COMPLEX} {SIGNED} {UNSIGNED} i1"))
class ExtractImagePatchesOp(SlidingOp, SingleResultOp):
    """Each window becomes one pixel, whose channels are its rows, columns and channels."""

    name = "tf.ExtractImagePatches"
    images = operand_def(TENSOR)
    ksizes = per_axis(4)
    padding = properties.string(among=_PADDINGS)
    rates = per_axis(4)
    strides = per_axis(4)

    @property
    def window(self) -> Window:
        return _spatial_window(self.padding, self.ksizes, self.strides, self.rates)

    def _patches_shape(self, images: Shape) -> Sizes:
        *sizes, channels = self.window.output_sizes(ranked(images, 4))
        return (*sizes, shapes.count((*self.ksizes, channels)))

    def infer_shape(self) -> Shape:
        return self._patches_shape(shape_of(self.images))

    def evaluate(self, images: Array) -> Array:
        check_size(self._patches_shape(images.shape))
        padded = windows.pad(images, self.window.pads(images.shape))
        return np.concatenate([padded[at] for _, at in windows.taps(self.window, images.shape)], 3)


def _require_pixels(images: Shape, size: Shape) -> None:
    sizes = (*ranked(images, 4)[1:3], *ranked(size, 2))
    require(all(n is None or n > 0 for n in sizes), "needs a positive height and width")


@define_op
class CropAndResizeOp(_ChannelsLast, SingleResultOp):
    """Each box, [y1, x1, y2, x2] in fractions of the image that `box_ind` names, gives an image."""

    name = "tf.CropAndResize"
    image = operand_def(TENSOR)
    boxes = operand_def(TENSOR)
    box_ind = operand_def(TENSOR)
    crop_size = operand_def(TENSOR)
    extrapolation_value = undeclared(properties.real(0.0))
    method = undeclared(properties.string("bilinear", ("bilinear", "nearest")))

    def _crops_shape(self, image: Shape, boxes: Shape, owners: Shape, size: Shape) -> Sizes:
        require(is_integer(self.box_ind) and is_integer(self.crop_size), "needs integer indices")
        _require_pixels(image, size)
        boxes = shapes.merge(boxes, (*ranked(owners, 1), 4))
        return (ranked(boxes, 2)[0], *ranked(size, 2), ranked(image, 4)[3])

    def infer_shape(self) -> Shape:
        image, boxes, owners = map(shape_of, self.operands[:3])
        return self._crops_shape(image, boxes, owners, shape_in(self.crop_size))

    def infer_element(self) -> Attribute:
        return f32

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return (*sizes.dims(self.boxes)[:1], None, None, *sizes.dims(self.image)[3:])

    def evaluate(self, image: Array, boxes: Array, owners: Array, size: Array) -> Array:
        self._crops_shape(image.shape, boxes.shape, owners.shape, to_ints(size))
        require(((owners >= 0) & (owners < len(image))).all(), "has a box of no image")
        axes = sampling.crops(boxes, image.shape[1:3], to_ints(size), self.method == "nearest")
        return sampling.crop_and_resize(image, owners, axes[0], axes[1], self.extrapolation_value)


@define_op
class ScaleAndTranslateOp(PlanarOp):
    """What `tf.image.resize` uses with `antialias`, and for its wider filters."""

    name = "tf.ScaleAndTranslate"
    images = operand_def(TENSOR)
    size = operand_def(TENSOR)
    scale = operand_def(TENSOR)
    translation = operand_def(TENSOR)
    antialias = undeclared(properties.boolean(True))
    kernel_type = undeclared(properties.string("lanczos3"))

    def scaling(self, source: Any, scale: Any, translation: Any) -> sampling.Scaling:
        filter = sampling.FILTERS.get(self.kernel_type.lower())
        require(filter, f"has the unknown kernel_type '{self.kernel_type}'")
        assert filter is not None
        return sampling.Scaling(filter, self.antialias, source, scale, translation)

    def _require_shapes(self, images: Shape, size: Shape, *pairs: Shape) -> None:
        _require_pixels(images, size)
        fits = all(shapes.compatible(pair, (2,)) for pair in pairs)
        require(fits, "needs a scale and a translation for the height and for the width")

    def infer_shape(self) -> Shape:
        pairs = map(shape_of, (self.scale, self.translation))
        self._require_shapes(shape_of(self.images), shape_in(self.size), *pairs)
        return super().infer_shape()

    def evaluate(self, images: Array, size: Array, scale: Array, translation: Array) -> Array:
        self._require_shapes(images.shape, to_ints(size), scale.shape, translation.shape)
        pairs = (pair.astype(np.float32) for pair in (scale, translation))
        scalings = list(map(self.scaling, images.shape[1:3], *pairs))
        return sampling.scale_and_translate(images, scalings, to_ints(size))
