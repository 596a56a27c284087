"""A NaN or an infinity in a resized image spoils the pixels that read it, and no others."""

import numpy as np
import pytest
from support import litert
from support.functions import Function
from support.lowering import lowered
from xdsl.dialects.builtin import BoolAttr, StringAttr

import conv_opt
from conv_opt.dialects import tf

KINDS = ["bicubic", "area", "lanczos3", "box", "triangle", "keyscubic"]
SIZES = [((16, 14), (11, 9)), ((12, 8), (6, 4)), ((5, 7), (12, 9)), ((60, 9), (3, 9))]


def drawn(kind):
    """Images with one special pixel in each channel, their new size, a scale and a translation."""
    rng = np.random.default_rng(KINDS.index(kind))
    for index, (source, target) in enumerate(SIZES):
        x = rng.normal(size=(1, *source, 4)).astype(np.float32)
        for channel, value in enumerate([np.nan, np.inf, -np.inf]):
            x[(0, *rng.integers(source), channel)] = value
        x[0, -1, -1, 3] = np.inf
        scale = np.divide(target, source).astype(np.float32)
        yield x, target, scale, np.float32([1.5, -2]) * (index % 2)


def resizing(kind, x, target, *pairs):
    """Without the pairs, a filter takes its scale and translation as arguments."""
    f = Function()
    operands = f.argument(*x.shape), f.ints(target)
    if kind == "bicubic":
        return f.text(f(tf.ResizeBicubicOp, *operands))
    if kind == "area":
        return f.text(f(tf.ResizeAreaOp, *operands))
    pairs = map(f.numbers, pairs) if pairs else (f.argument(2), f.argument(2))
    result = f(tf.ScaleAndTranslateOp, *operands, *pairs)
    result.owner.attributes["kernel_type"] = StringAttr(kind)
    return f.text(result)


def evaluated(text, *arrays):
    return conv_opt.evaluate(conv_opt.parse(text), *arrays)


def test_an_area_reads_only_its_own_pixels():
    x = np.float32([1, 3, np.nan, 5, np.inf, 0]).reshape(1, 1, 6, 1)
    [result] = evaluated(resizing("area", x, (1, 3)), x)
    np.testing.assert_array_equal(result.ravel(), [2, np.nan, np.inf])


def test_an_area_between_the_corners_of_one_pixel():
    pytest.importorskip("ai_edge_litert")
    f, x = Function(), np.full((1, 1, 1, 1), 7, np.float32)
    result = f(tf.ResizeAreaOp, f.argument(*x.shape), f.ints([2, 3]))
    result.owner.attributes["align_corners"] = BoolAttr.from_bool(True)
    model = litert.exported(f.text(result))
    litert.assert_agree(litert.run(model, x), [np.full((1, 2, 3, 1), 7, np.float32)])


@pytest.mark.parametrize("kind", KINDS)
def test_as_tensorflow_does(kind):
    ops = pytest.importorskip("tensorflow").raw_ops
    for x, size, scale, translation in drawn(kind):
        if kind == "bicubic":
            wanted = ops.ResizeBicubic(images=x, size=size)
        elif kind == "area":
            wanted = ops.ResizeArea(images=x, size=size)
        else:
            settings = {"scale": scale, "translation": translation, "kernel_type": kind}
            wanted = ops.ScaleAndTranslate(images=x, size=size, **settings)
        text = resizing(kind, x, size, scale, translation)
        litert.assert_agree(evaluated(text, x), [wanted.numpy()])


@pytest.mark.parametrize("kind", KINDS)
def test_on_litert(kind):
    pytest.importorskip("ai_edge_litert")
    for x, *settings in drawn(kind):
        x[np.isinf(x)] = np.nan  # LiteRT's own ADD and MUL clamp an infinity to the largest f32.
        model = litert.exported(text := resizing(kind, x, *settings))
        for xnnpack in (True, False):
            litert.assert_agree(litert.run(model, x, xnnpack=xnnpack), evaluated(text, x))


@pytest.mark.parametrize("kind", KINDS)
def test_in_stablehlo(kind):
    for x, size, *pairs in drawn(kind):
        wanted = evaluated(text := resizing(kind, x, size, *pairs), x)
        litert.assert_agree(evaluated(lowered(text), x), wanted)
        if kind not in ("bicubic", "area"):
            litert.assert_agree(evaluated(lowered(resizing(kind, x, size)), x, *pairs), wanted)
