"""Resizing, reading pixels at computed places, and choosing among boxes."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import inf
from typing import cast

from xdsl.dialects.builtin import f16, f32, i32, i64

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.sizes import MAX_SIZE, Dim, product
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir.layout import into_format, inverse
from conv_opt.ir.shapes import normal_axis, require
from conv_opt.lazy import np
from conv_opt.numerics import resize as tf_resize
from conv_opt.rewrite.rules import Rules
from conv_opt.tools.formats.limits import require_sane
from conv_opt.tools.formats.onnx.node import Node, Rule, array_of, is_given, required_array
from conv_opt.tools.formats.onnx.rules.movement import folded

RULES = Rules[Rule]()

_MAX_TAPS = 256
_MAX_SUPPRESSIONS = 1024

Taps = list[tuple[Tensor, Tensor | None]]
"""Whole positions, as floats, each with its weight."""


def _cubic(distance: Tensor, a: float) -> Tensor:
    near = (distance * (a + 2) - (a + 3)) * distance * distance + 1
    far = ((distance * a - 5 * a) * distance + 8 * a) * distance - 4 * a
    return near.where(distance <= 1, far.where(distance < 2, 0))


def taps_around(at: Tensor, cubic: float | None, stretch: float = 1) -> Taps:
    """Around a position, for a linear or a cubic filter that is `stretch` times as wide."""
    reach, start = math.ceil((1 if cubic is None else 2) * stretch), at.floor()
    if 2 * reach > _MAX_TAPS:
        raise Declined(f"each pixel depends on over {_MAX_TAPS} others")
    if (cubic, stretch) == (None, 1):
        return [(start, 1 - (at - start)), (start + 1, at - start)]
    places = [start + offset for offset in range(1 - reach, reach + 1)]
    distances = [abs(place - at) / stretch for place in places]
    weights = [(1 - d).maximum(0) if cubic is None else _cubic(d, cubic) for d in distances]
    return list(zip(places, weights, strict=True))


def _total(terms: Iterable[Tensor]) -> Tensor:
    return reduce(Tensor.__add__, terms)


# Resize

_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "round_prefer_floor": lambda at: (at - 0.5).ceil(),
    "round_prefer_ceil": lambda at: (at + 0.5).floor(),
    "floor": Tensor.floor,
    "ceil": Tensor.ceil,
}

_TF_COORDINATES = {
    "half_pixel": {"half_pixel_centers": True},
    "asymmetric": {},
    "align_corners": {"align_corners": True},
}


@dataclass
class _Axis:
    source: Dim
    target: Dim
    scale: float | None = None
    """Where the node gives it. The target is then rounded, and coordinates are not."""
    region: tuple[Tensor, Tensor] | None = None

    @property
    def is_kept(self) -> bool:
        return self.source == self.target and self.scale in (None, 1) and self.region is None

    @property
    def is_exact(self) -> bool:
        """Whether the scale is the ratio of the sizes."""
        if self.scale is None or self.scale.is_integer():
            return True
        return isinstance(self.source, int) and self.source * self.scale == self.target

    @property
    def known_scale(self) -> float | None:
        if isinstance(self.source, int) and isinstance(self.target, int) and self.scale is None:
            return self.target / self.source
        return self.scale

    def coordinates(self, build: FormulaBuilder, mode: str) -> Tensor:
        """Where each output pixel lies in the input. In f32, as in ONNX Runtime."""
        [pixels] = build.grid([self.target], f32)
        source, target = pixels.like(self.source), pixels.like(self.target)
        scale = target / source if self.scale is None else pixels.like(self.scale)
        centered, last = (pixels + 0.5) / scale - 0.5, (target - 1).maximum(1)
        if self.region is not None:
            start, end = (each * (source - 1) for each in self.region)
            return (start + pixels * (end - start) / last).where(target > 1, (start + end) * 0.5)
        if mode == "align_corners" and not self.is_exact:
            raise Declined(
                "with aligned corners and a scale that leaves a fraction, runtimes differ"
            )
        return {
            "half_pixel": lambda: centered,
            "half_pixel_symmetric": lambda: centered + (source - target / scale) * 0.5,
            "pytorch_half_pixel": lambda: centered.where(target > 1, 0),
            "tf_half_pixel_for_nn": lambda: (pixels + 0.5) / scale,
            "align_corners": lambda: pixels * (source - 1) / last,
            "asymmetric": lambda: pixels / scale,
        }[mode]()


def _axes(node: Node, x: Tensor, scales: Tensor | None, sizes: Tensor | None) -> dict[int, _Axis]:
    chosen = [normal_axis(axis, len(x.dims)) for axis in node.get("axes") or x.axes]
    policy = node.choice(
        "keep_aspect_ratio_policy",
        {"stretch": None, "not_larger": min, "not_smaller": max},
        "stretch",
    )
    if not is_given(sizes):
        given = (
            required_array(scales, "scales").tolist() if is_given(scales) else node.get("scales")
        )
        return {a: _scaled(x, x.dims[a], float(s)) for a, s in zip(chosen, given, strict=True)}
    axes = {a: _Axis(x.dims[a], size) for a, size in zip(chosen, sizes.entries(), strict=True)}
    if policy is None:
        return axes
    if None in (ratios := [axis.known_scale for axis in axes.values()]):
        raise Declined("it keeps the aspect ratio of dynamic sizes")
    scale = policy(ratio for ratio in ratios if ratio)
    return {a: _Axis(n := x.dims[a], int(cast(int, n) * scale + 0.5), scale) for a in chosen}


def _scaled(x: Tensor, size: Dim, scale: float) -> _Axis:
    require(0 < scale < 2**31, "needs positive scales")
    if scale.is_integer():
        return _Axis(size, size * int(scale), scale)
    target = (x.build.tensor(size, f32) * scale).floor().convert(i32)
    return _Axis(size, target.entries()[0], scale)


def _is_old(node: Node) -> bool:
    return node.opset < 11 or node.kind == "Upsample"


class _Resize:
    def __init__(self, node: Node) -> None:
        is_old = _is_old(node)
        self.method = node.choice("mode", {"nearest": 0, "linear": 1, "bilinear": 1, "cubic": 3})
        self.mode: str = "asymmetric" if is_old else node.get("coordinate_transformation_mode")
        self.rounding: str = "floor" if is_old else node.get("nearest_mode")
        self.cubic, self.antialias = node.get("cubic_coeff_a"), node.get("antialias")
        self.excludes, self.outside = node.get("exclude_outside"), node.get("extrapolation_value")
        self._is_old = is_old

    def taps(self, build: FormulaBuilder, axis: _Axis) -> Taps:
        at = axis.coordinates(build, self.mode)
        if self.method == 0:
            if self._is_old and (axis.scale or 1) < 1:
                raise Declined("before opset 11, the standard does not say which pixels it keeps")
            return [(_ROUNDINGS[self.rounding](at), None)]
        if self.antialias and axis.known_scale is None:
            raise Declined("it antialiases between dynamic sizes")
        stretch = max(1 / (axis.known_scale or 1), 1) if self.antialias else 1
        taps = taps_around(at, self.cubic if self.method == 3 else None, stretch)
        if not self.excludes and stretch == 1:
            return taps
        weights = [
            cast(Tensor, w).where((p >= 0) & (p < axis.source), 0)
            if self.excludes
            else cast(Tensor, w)
            for p, w in taps
        ]
        total = _total(weights)
        return [(place, weight / total) for (place, _), weight in zip(taps, weights, strict=True)]

    def along(self, x: Tensor, position: int, axis: _Axis) -> Tensor:
        terms: list[Tensor] = []
        for place, weight in self.taps(x.build, axis):
            taken = x.take(place.convert(i32).clip(0, axis.source - 1), position)
            terms.append(
                taken
                if weight is None
                else taken * weight.convert(x.element).along([position], taken)
            )
        y = _total(terms)
        if axis.region is None:
            return y
        at = axis.coordinates(x.build, self.mode)
        return y.where(((at >= 0) & (at <= axis.source - 1)).along([position], y), self.outside)

    def as_tf(self, build: FormulaBuilder, axes: Sequence[_Axis]) -> dict[str, bool] | None:
        """The properties of the tf op that gives the same pixels, if there is one."""
        fitting = (self._as_tf(build, axis) for axis in axes if not axis.is_kept)
        modes = set(_TF_COORDINATES).intersection(*fitting)
        return next((settings for mode, settings in _TF_COORDINATES.items() if mode in modes), None)

    def _as_tf(self, build: FormulaBuilder, axis: _Axis) -> Iterable[str]:
        if axis.region is not None or self.method == 3:
            return ()
        mode, scale = self.mode, axis.known_scale
        if mode in ("pytorch_half_pixel", "half_pixel_symmetric") and axis.target != 1:
            # At a dynamic size of 1 they differ, so that is left to the general rule.
            is_wide = (
                isinstance(axis.target, int) or (scale or 0) >= 2 or mode.endswith("symmetric")
            )
            mode = "half_pixel" if is_wide else mode
        if self.method == 1:
            is_sharp = not self.antialias or (scale or 0) >= 1
            return [mode] if axis.is_exact and is_sharp else ()
        places = array_of(self.taps(build, axis)[0][0])
        if places is None or not isinstance(axis.source, int):
            repeats = (mode, self.rounding.partition("_")[0]) in (
                ("asymmetric", "floor"),
                ("half_pixel", "round"),
            )
            return ["half_pixel"] if repeats and scale and float(scale).is_integer() else ()
        found = {
            name: tf_resize.Axis(
                axis.source, len(places), name == "align_corners", name == "half_pixel"
            )
            for name in _TF_COORDINATES
        }
        wanted = np.clip(places, 0, axis.source - 1)
        return [
            name for name, own in found.items() if (tf_resize.nearest(own)[0][0] == wanted).all()
        ]


@RULES.of("Resize", "Upsample")
def resize(node: Node, x: Tensor, *given: Tensor | None) -> Tensor:
    region, scales, sizes = (*[None] * _is_old(node), *given, None, None, None)[:3]
    how, axes = _Resize(node), _axes(node, x, scales, sizes)
    require_sane(static_part(axes[a].target if a in axes else x.dims[a] for a in x.axes))
    if how.mode == "tf_crop_and_resize":
        require(is_given(region), "needs a region")
        ends = [
            cast(Tensor, region).convert(f32).part(0, i).reshape(()) for i in range(2 * len(axes))
        ]
        for index, axis in enumerate(axes.values()):
            axis.region = ends[index], ends[index + len(axes)]
    if how.mode == "align_corners" and node.scope.producer == "pytorch":
        # Of the standard's two readings, PyTorch means the one that aligns the rounded size.
        axes = {position: _Axis(axis.source, axis.target) for position, axis in axes.items()}
    if how.method and x.scalar.kind != "float":
        raise Declined("it interpolates integers, which runtimes round in different ways")
    moving = {position: axis for position, axis in axes.items() if not axis.is_kept}
    if moving and (y := _by_tf_op(x, how, moving)) is not None:
        return y
    y = x.widened()
    for position, axis in moving.items():
        y = how.along(y, position, axis)
    return y.convert(x.element)


def _by_tf_op(x: Tensor, how: _Resize, moving: Mapping[int, _Axis]) -> Tensor | None:
    """tf's ops resize the two middle axes of four."""
    first = 2 if min(moving) >= 2 else 1
    if len(x.dims) != 4 or not set(moving) <= {first, first + 1} or x.element not in (f32, f16):
        return None
    axes = [moving.get(a) or _Axis(x.dims[a], x.dims[a]) for a in (first, first + 1)]
    if (settings := how.as_tf(x.build, axes)) is None:
        return None
    order = into_format(False, 4) if first == 2 else tuple(x.axes)
    op_class = tf.ResizeBilinearOp if how.method else tf.ResizeNearestNeighborOp
    image, target = x.transpose(order), [axis.target for axis in axes]
    y = image.apply(op_class, target, **settings).declare((image.dims[0], *target, image.dims[3]))
    return y.convert(x.element).transpose(inverse(order))


# Reading at computed places


def sampled(x: Tensor, images: Tensor, taps: Sequence[Taps], mode: str) -> Tensor:
    """From an image with its channels first, to a result with its channels last.

    `images` and the taps of each spatial axis broadcast against each other. The mode is one of
    Pad's, and says what lies outside.
    """
    sizes = x.dims[2:]
    pixels = x.transpose(into_format(False, len(x.dims))).reshape(
        (product((x.dims[0], *sizes)), x.dims[1])
    )
    terms: list[Tensor] = []
    for corner in itertools.product(*taps):
        index, inside, weights = images, list[Tensor](), list[Tensor]()
        for (place, weight), size in zip(corner, sizes, strict=True):
            inside.append((place >= 0) & (place < size))
            place = place if mode == "constant" else folded(place, size, mode)
            # A NaN must not become an index.
            index = index * size + place.where((place >= 0) & (place < size), 0).convert(i32)
            weights += [] if weight is None else [weight]
        term = pixels.take(index, 0)
        if mode == "constant":
            term = term.where(reduce(Tensor.__and__, inside).expand(len(index.dims)), 0)
        weight = reduce(Tensor.__mul__, weights).convert(x.element) if weights else None
        terms.append(term if weight is None else term * weight.expand(len(index.dims)))
    return _total(terms)


@RULES.of("GridSample")
def grid_sample(node: Node, x: Tensor, grid: Tensor) -> Tensor:
    """The grid runs from -1 to 1, and names the last axis first."""
    aligns, last = node.get("align_corners"), grid.axes[-1]
    method = node.choice(
        "mode", {"nearest": 0, "linear": 1, "bilinear": 1, "cubic": 3, "bicubic": 3}
    )
    reflection = "reflect" if aligns else "symmetric"
    mode = node.choice(
        "padding_mode", {"zeros": "constant", "border": "edge", "reflection": reflection}
    )
    if x.axes[5:]:
        raise Declined("it has over three spatial axes")
    taps: list[Taps] = []
    for index, size in enumerate(x.dims[2:]):
        share = grid.widened().part(last, len(x.dims) - 3 - index).squeeze([last]) + 1
        at = share / 2 * (size - 1) if aligns else (share * size - 1) / 2
        taps.append(
            taps_around(at, -0.75 if method == 3 else None)
            if method
            else [(at.apply(tf.RintOp), None)]
        )
    images = x.build.grid((x.dims[0], *[1] * (last - 1)))[0]
    y = sampled(x.widened(), images, taps, mode)
    return y.convert(x.element).transpose(into_format(True, len(x.dims)))


@RULES.of("AffineGrid")
def affine_grid(node: Node, theta: Tensor, size: Tensor) -> Tensor:
    """Each matrix times the coordinates of each pixel, as GridSample takes them."""
    batch, _, *sizes = size.entries()
    count, matrices = len(sizes), theta.widened()
    *columns, offset = (
        matrices.part(2, index).reshape((batch, *[1] * count, count)) for index in range(count + 1)
    )
    terms = [offset]
    for axis, n in enumerate(sizes):
        doubled = theta.build.grid([n], matrices.element)[0] * 2 + 1 - n
        at = doubled / (doubled.like(n - 1).maximum(1) if node.get("align_corners") else n)
        terms.append(columns[-1 - axis] * at.reshape((n, *[1] * (count - axis))))
    return _total(terms).convert(theta.element)


@RULES.of("RoiAlign")
def roi_align(node: Node, x: Tensor, boxes: Tensor, images: Tensor) -> Tensor:
    """The mean of a square of bilinear samples in each cell of each box."""
    if (count := node.get("sampling_ratio")) <= 0 or node.get("mode") != "avg":
        raise Declined("it takes a maximum, or a number of samples that depends on each box")
    centers = node.choice(
        "coordinate_transformation_mode",
        {"half_pixel": 1, "output_half_pixel": 0},
        "output_half_pixel",
    )
    corners = boxes.widened() * node.get("spatial_scale") - 0.5 * centers
    cells, taps = (node.get("output_height"), node.get("output_width")), list[Taps]()
    for axis, size in enumerate(x.dims[2:]):
        start, end = (corners.part(1, index - axis).reshape((None, 1, 1)) for index in (1, 3))
        length = end - start if centers else (end - start).maximum(1)
        steps = x.build.grid([total := cells[axis] * count], corners.element)[0] + 0.5
        at = start + steps.reshape((1, total) if axis else (total, 1)) * (length / total)
        is_near = (at >= -1) & (at <= size)
        taps.append(
            [
                (p, cast(Tensor, w).where(is_near, 0))
                for p, w in taps_around(at.clip(0, size - 1), None)
            ]
        )
    y = sampled(x.widened(), images.convert(i32).reshape((None, 1, 1)), taps, "edge")
    steps = (1, count, count, 1)
    y = y.apply(tf.AvgPoolOp, ksize=steps, strides=steps, padding="VALID")
    return y.convert(x.element).transpose(into_format(True, 4))


@RULES.of("NonMaxSuppression")
def suppress_boxes(node: Node, boxes: Tensor, scores: Tensor, *given: Tensor | None) -> Tensor:
    """A row of [image, class, box] for each box that is chosen."""
    images, classes, count = scores.dims
    if not (isinstance(images, int) and isinstance(classes, int)):
        raise Declined("it has a dynamic number of images or classes: give --input-shape")
    if not 0 < images * classes <= _MAX_SUPPRESSIONS:
        raise Declined(f"it needs 1 to {_MAX_SUPPRESSIONS} classes, in all of its images together")
    defaults = (boxes.build.tensor(0, i64), boxes.like(0), boxes.like(-inf))
    pairs = zip((*given, None, None, None), defaults, strict=False)
    limit, overlap, floor = (
        own.reshape(()) if is_given(own) else default for own, default in pairs
    )
    limit = limit.clip(0, count if isinstance(count, int) else MAX_SIZE).convert(i32)
    if node.get("center_point_box"):
        center, half = boxes.slice_axis(2, 0, 2), boxes.slice_axis(2, 2, 4) / 2
        boxes = concatenate([center - half, center + half], 2)
    rows: list[Tensor] = []
    for image, kind in itertools.product(range(images), range(classes)):
        own, ratings = boxes.part(0, image).reshape((count, 4)), scores.part(0, image).part(1, kind)
        chosen = own.apply(
            tf.NonMaxSuppressionV3Op, ratings.reshape([count]), limit, overlap, floor
        )
        rows.append(chosen.expand(1).pad_axis(1, 2, 0) + np.array([image, kind, 0]))
    return concatenate(rows, 0).convert(i64)
