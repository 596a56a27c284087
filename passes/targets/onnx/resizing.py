"""Resizing, which tf's ops only do in NHWC."""

from typing import Any

from xdsl.dialects.builtin import f32
from xdsl.dialects.func import FuncOp

from conv_opt.analysis.sizes import Dim, SizeAnalysis, static_part
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import ApplyFormulas, Formula
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.tf.planes import ResizeWholeImages
from conv_opt.ir import shapes
from conv_opt.ir.layout import into_format
from conv_opt.lazy import np
from conv_opt.numerics import resize
from conv_opt.passes.decompose.operands import target_sizes
from conv_opt.passes.targets.onnx.nodes import node, sizes
from conv_opt.rewrite.pattern import apply_patterns
from conv_opt.rewrite.rules import Rules

_RULES = Rules[Formula]()


class _ResizeWholeImages(ResizeWholeImages):
    ROOT = (tf.ResizeBilinearOp, tf.ResizeNearestNeighborOp)


def lower_resizes(function: FuncOp) -> None:
    """Right after the layout pass, which has made each channel an image of its own."""
    apply_patterns(function, _ResizeWholeImages())
    apply_patterns(function, ApplyFormulas(_RULES))


@_RULES.of(tf.ResizeBilinearOp, tf.ResizeNearestNeighborOp)
def resized(op: tf.ResizeOp, images: Tensor, size: Tensor) -> Tensor | None:
    """Resize(x : NHWC)  =>  Transpose(Resize(Transpose(x) : NCHW))"""
    if images.element != f32:
        return None
    source, target = images.dims[1:3], target_sizes(size, op.result)
    factors = _whole_factors(op, static_part(source), static_part(target))
    settings: dict[str, Any]
    if isinstance(op, tf.ResizeBilinearOp):
        corners, centers = op.align_corners, op.half_pixel_centers
        coordinates = "align_corners" if corners else "half_pixel" if centers else "asymmetric"
        settings = {"mode": "linear", "coordinate_transformation_mode": coordinates}
    elif factors:
        settings = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    else:  # Rounding decides which pixel is the nearest, and ONNX rounds in another order.
        return None
    x = images.transpose(into_format(True, 4))
    dims = (*x.dims[:2], *target)
    given = [x.like(np.array([1, 1, *factors]))] if factors else [None, sizes(x, dims)]
    return node("Resize", x, None, *given, shape=dims, **settings).transpose(into_format(False, 4))


def _whole_factors(op: tf.ResizeOp, source: shapes.Sizes, target: shapes.Sizes) -> list[int]:
    """By which it enlarges. For the nearest pixel, only if it makes that many copies of each."""
    if not (shapes.is_static(source) and shapes.is_static(target)):
        return _factors_at_run_time(op)
    axes = op.axes(source, target)
    if any(axis.target % axis.source for axis in axes):
        return []
    factors = [axis.target // axis.source for axis in axes]
    copies = (
        np.array_equal(resize.nearest(axis)[0][0], np.arange(axis.source).repeat(factor))
        for axis, factor in zip(axes, factors, strict=True)
    )
    return factors if isinstance(op, tf.ResizeBilinearOp) or all(copies) else []


def _factors_at_run_time(op: tf.ResizeOp) -> list[int]:
    """Dividing by a power of two is exact, so the nearest pixel is the same in any order."""
    analysis = SizeAnalysis()
    pairs = zip(analysis.dims(op.images)[1:3], analysis.ints(op.size) or (), strict=False)
    factors = [n for pair in pairs if (n := _factor(analysis, *pair)).bit_count() == 1 and n > 0]
    return factors if len(factors) == 2 and not op.align_corners else []


def _factor(analysis: SizeAnalysis, source: Dim, target: Dim) -> int:
    """0 if it is not known."""
    if isinstance(target, int):
        return target // source if isinstance(source, int) and source and not target % source else 0
    if target.is_axis or target.offset or not isinstance(product := target.source.owner, tf.MulOp):
        return int(target == source)
    found = [ints[target.index % len(ints)] for x in product.operands if (ints := analysis.ints(x))]
    known = [each for each in found if isinstance(each, int)]
    return known[0] if len(known) == 1 and source in found and not isinstance(source, int) else 0
