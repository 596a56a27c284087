"""Samples as people have them give the module that a clean file gives."""

import itertools
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from support.functions import Function
from xdsl.dialects.builtin import IntegerType, Signedness, f32

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.names import set_port_names
from conv_opt.ir.tensors import tensor_type
from conv_opt.numerics import datasets
from conv_opt.numerics.datasets import Input

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 6, 5, 3), np.uint8)
X = PIXELS.astype("f4") / 255
Y = X[::-1] * 3
LABELS = np.arange(8)
NHWC, NCHW = (1, 6, 5, 3), (1, 3, 6, 5)


def model(*names):
    f = Function()
    x, *others = (f.argument(*NHWC) for _ in names)
    x = f(tf.SubOp, x, *others) if others else x
    weights = f.numbers(np.random.default_rng(1).normal(size=(3, 3, 3, 4)))
    module = conv_opt.parse(f.text(f(tf.Conv2DOp, x, weights, strides=(1,) * 4, padding="SAME")))
    set_port_names(module.ops.first, names, ["y"])
    return module


def quantized(samples, names=("image",), **options):
    return conv_opt.to_text(conv_opt.quantize(model(*names), samples, effort="fast", **options))


def saved(tmp_path, *arrays, **named):
    np.savez(tmp_path / "samples.npz", *arrays, **named)
    return tmp_path / "samples.npz"


@pytest.fixture
def clean(tmp_path):
    return quantized(saved(tmp_path, arg0=X))


@pytest.mark.parametrize(
    ("arrays", "named"),
    [
        ([X], {}),
        ([X, LABELS], {}),
        ([LABELS, X], {}),
        ([], {"image": X, "other": Y}),
        ([], {"labels": LABELS, "x_train": X, "files": np.array([None] * 8)}),
        ([], {"x": X, "out0": Y}),
        ([X.astype("f8")], {}),
        ([X[:, None]], {}),
        ([np.asfortranarray(X[:, None])], {}),
    ],
)
def test_npz(arrays, named, clean, tmp_path):
    assert quantized(saved(tmp_path, *arrays, **named)) == clean != quantized(Y)


def test_npy_and_one_sample_without_a_batch_axis(clean, tmp_path):
    np.save(tmp_path / "all.npy", X)
    np.save(tmp_path / "one.npy", X[0])
    assert quantized(tmp_path / "all.npy") == clean
    assert quantized(tmp_path / "one.npy") == quantized(X[:1])


def reusing_a_buffer():
    buffer = np.empty_like(X[0])
    for buffer[:] in X:
        yield buffer


@pytest.mark.parametrize(
    "form",
    [
        lambda: X,
        lambda: list(X),
        lambda: [X],
        lambda: X.tolist(),
        lambda: {"image": X, "labels": LABELS},
        lambda: ([x[None]] for x in X),
        lambda: ({"image": x} for x in X),
        lambda: ((X[i : i + 3], LABELS[i : i + 3]) for i in (0, 3, 6)),
        lambda: zip(X, LABELS.tolist(), strict=True),
        lambda: (X, LABELS),
        lambda: [X[0].astype("f8"), *X[1:]],
        reusing_a_buffer,
    ],
)
def test_in_memory(form, clean):
    assert quantized(form()) == clean


def test_two_inputs(tmp_path):
    names = ("serving_default_a:0", "b")
    clean = quantized(saved(tmp_path, arg0=X, arg1=Y), names)
    assert quantized(saved(tmp_path, b=Y, a=X), names) == clean
    assert quantized(saved(tmp_path, X, Y, LABELS), names) == clean
    assert quantized((X, Y), names) == quantized(zip(X, Y, strict=True), names) == clean
    assert quantized((Y, X), names) != clean
    with pytest.raises(conv_opt.CompileError, match="needs an array for each input"):
        quantized(saved(tmp_path, X), names)


@pytest.mark.parametrize(
    ("arrays", "named", "message"),
    [
        ([X, Y], {}, "several arrays that fit .*: arr_0, arr_1; name the right one 'image'"),
        (X, {}, "arr_4, arr_5 and 2 more; .* stack them if each is a sample"),
        ([], {"image": {"x": X}}, "image in .* holds Python objects"),
        ([], {}, r"has no array 'image' with samples of tensor<\w+>$"),
        ([], {"train": X, "test": Y}, "several arrays that fit .*: train, test"),
        ([X.transpose(0, 3, 1, 2)], {}, r"channels first, .* last: use x.transpose\(0, 2, 3, 1\)"),
        ([], {"x": X.transpose(0, 3, 1, 2)[:, None], "y": LABELS}, r"first.*\(0, 1, 3, 4, 2\)"),
        ([], {"x": PIXELS, "y": LABELS}, "x in .* is uint8.*expected float32.*to the scale"),
    ],
)
def test_doubtful_files(arrays, named, message, tmp_path):
    with pytest.raises(conv_opt.CompileError, match=message):
        quantized(saved(tmp_path, *arrays, **named))


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (iter(()), {}, "no samples"),
        (3, {}, "expected arrays as samples, but got int"),
        (reusing_a_buffer, {}, "got a function: call it"),
        ([X[0], X[0, 1:], X[0]], {}, r"sample 1 is float32\[5, 5, 3\], but sample 0 is"),
        (itertools.repeat(X[0]), {}, "go on past 50 items"),
        (X, {"pixels": "0..1"}, "scales image files"),
        (X, {"io": "int4"}, "'int4' does not fit io="),
        (X, {"speed": 1}, "has no option 'speed'"),
    ],
)
def test_doubtful_calls(samples, options, message, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_ITEMS", 50)
    with pytest.raises(conv_opt.CompileError, match=message):
        quantized(samples, **options)


def read(path, shape=NHWC, pixels="0..255", element=f32):
    dataset = datasets.read(str(path), [Input("x", tensor_type(shape, element))], pixels=pixels)
    return np.concatenate([x for (x,) in dataset.runs()])


def test_a_folder_as_people_have_it(clean, tmp_path):
    (folder := tmp_path / "photos" / "b" / "deep").mkdir(parents=True)
    root, images = tmp_path / "photos", list(map(Image.fromarray, PIXELS))
    images[0].save(root / "a0.PNG")
    images[1].save(root / "a1.Bmp")
    images[2].convert("RGBA").save(root / "a2.png")
    (exif := Image.Exif())[0x0112] = 6  # Shown a quarter turn clockwise.
    images[3].transpose(Image.Transpose.ROTATE_90).save(root / "a3.png", exif=exif)
    images[4].save(root / "a4.webp", lossless=True)
    images[5].save(root / "a5.tiff")
    images[6].save(folder / "6.png")
    images[7].save(root / "c.ppm")
    (folder / "loop").symlink_to(root)
    for other in ("labels.csv", "Thumbs.db", ".DS_Store", "._a0.PNG"):
        (root / other).write_text("no image")
    assert quantized(root, pixels="0..1") == clean
    np.testing.assert_array_equal(read(root), PIXELS)
    np.testing.assert_array_equal(read(root, NCHW), PIXELS.transpose(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        ("0..1", [0, 0.2, 1]),
        ("-1..1", [-1, -0.6, 1]),
        ("0..255", [0, 51, 255]),
        ("imagenet", [-2.11790, -1.14286, 2.64]),
    ],
)
def test_scales_and_resizing(pixels, expected, tmp_path):
    Image.new("RGB", (40, 17), (0, 51, 255)).save(tmp_path / "a.png")
    got = read(tmp_path, pixels=pixels)
    np.testing.assert_allclose(got, np.broadcast_to(expected, NHWC), atol=1e-5)


def test_grey_images_and_integer_inputs(tmp_path):
    grey = PIXELS[0, ..., 0]
    Image.fromarray(grey).save(tmp_path / "a.png")
    Image.fromarray(grey.astype("u2") * 257).save(tmp_path / "b.png")
    twelve_bits = np.rint(grey / 255 * 4095).astype(">u2")
    (tmp_path / "c.pgm").write_bytes(b"P5 5 6 4095\n" + twelve_bits.tobytes())
    assert (read(tmp_path) == grey[..., None]).all()
    assert (read(tmp_path, (1, 1, 6, 5)) == grey).all()
    got = read(tmp_path / "a.png", (1, 6, 5), "", IntegerType(8, Signedness.UNSIGNED))
    assert got.dtype == np.uint8 and (got == grey).all()


def test_doubtful_folders(tmp_path):
    def fails(message, *arguments):
        with pytest.raises(conv_opt.CompileError, match=message):
            read(tmp_path, *arguments)

    fails("holds no image")
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.jpg")
    fails("give pixels=0..1, -1..1, 0..255 or imagenet", NHWC, "")
    fails("channels may be first or last", (1, 3, 8, 3))
    fails("--input-shape", (1, 3, None, None))
    fails("imagenet is for 3 channels", (1, 6, 5, 1), "imagenet")
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-30])
    fails("b.jpg': it is damaged")
    (tmp_path / "b.jpg").write_text("<html>")
    fails("b.jpg': it is damaged, or not an image")
    (tmp_path / "b.jpg").rename(tmp_path / "b.HEIC")
    with pytest.warns(UserWarning, match="left out '.*b.HEIC': save images as JPEG"):
        read(tmp_path)
    with pytest.raises(conv_opt.CompileError, match="b.HEIC': save it as JPEG"):
        read(tmp_path / "b.HEIC")


def test_links_that_lead_nowhere(tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png")
    (tmp_path / "b.png").symlink_to("gone.png")
    (tmp_path / "c.png").symlink_to("c.png")
    with pytest.warns(UserWarning, match="b.png' and 1 more: the name leads to no file"):
        np.testing.assert_array_equal(read(tmp_path), PIXELS[:1])


def test_a_path_from_the_home_folder(clean, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert quantized("~/samples.npz") == clean


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_an_image_on_its_side(suffix, mode, tmp_path):
    upright = Image.fromarray(PIXELS[0]).convert(mode)
    (exif := Image.Exif())[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / f"a.{suffix}", exif=exif)
    np.testing.assert_array_equal(read(tmp_path)[0], upright.convert("RGB"))


def test_cmyk(tmp_path):
    Image.fromarray(PIXELS[0]).convert("CMYK").save(tmp_path / "a.jpg", quality=100)
    np.testing.assert_allclose(read(tmp_path), PIXELS[:1], atol=2)


def test_memory_does_not_grow_with_the_images(tmp_path):
    inputs, peaks = [Input("x", tensor_type((1, 128, 128, 3), f32))], []
    for count in (2, 4, 64):
        for index in range(count):
            Image.fromarray(PIXELS[0]).save(tmp_path / f"{index}.png")
        tracemalloc.start()
        assert sum(1 for _ in datasets.read(str(tmp_path), inputs, pixels="0..1").runs()) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
