"""A folder of images as an array of samples."""

import os
import stat
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import prod
from pathlib import Path
from typing import Literal, get_args

from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError, first_few, show_progress, warn
from conv_opt.ir.tensors import dtype_of, is_float, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.archives import reading

Pixels = Literal["", "0..1", "-1..1", "0..255", "imagenet"]
PIXELS: tuple[Pixels, ...] = get_args(Pixels)[1:]

SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm",
    ".pgm",
)  # fmt: skip
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "PPM")
"""Some of Pillow's others start a program."""
_UNREAD_SUFFIXES = (".heic", ".heif", ".avif", ".jxl", ".jp2", ".tga", ".dng", ".dcm")
_THREADS = 4
"""Pillow decodes and resizes without Python's lock. Each thread holds a whole photograph."""
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def names_images(path: str) -> bool:
    """Raises CompileError if there is nothing of that name."""
    with reading(path):
        is_folder = stat.S_ISDIR(Path(path).stat().st_mode)
    return is_folder or Path(path).suffix.lower() in (*SUFFIXES, *_UNREAD_SUFFIXES)


class Images:
    """In the order of their paths, and in the size and layout of an input of `type`.

    Each is decoded once. They wait in a temporary file, as calibration reads them many times.
    """

    def __init__(self, path: str, type: Attribute, pixels: Pixels) -> None:
        self._is_planar, self._sizes = _layout(path, type)
        _check_scale(path, type, pixels, self._sizes[-1])
        self._pixels: Pixels = pixels
        paths = _image_paths(path)
        self.shape = (len(paths), *(size or 1 for size in (shape_of(type) or ())[1:]))
        self.dtype = np.dtype(np.float32 if is_float(type) else np.uint8)
        with reading(path):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._store(paths)

    def _store(self, paths: list[Path]) -> None:
        decode = partial(_decoded, sizes=self._sizes)
        with ThreadPoolExecutor(_THREADS) as pool, warnings.catch_warnings(action="ignore"):
            for start in range(0, len(paths), _THREADS):
                show_progress(f"reading image {start + 1} of {len(paths)}")
                self._file.writelines(pool.map(decode, paths[start : start + _THREADS]))

    def pieces(self, size: int) -> Iterator[Array]:
        for start in range(0, prod(self.shape), size):
            self._file.seek(start)
            images = np.frombuffer(self._file.read(size), np.uint8).reshape(-1, *self._sizes)
            images = _scaled(images.astype(self.dtype), self._pixels)
            yield (images.transpose(0, 3, 1, 2) if self._is_planar else images).ravel()


def _layout(path: str, type: Attribute) -> tuple[bool, tuple[int, int, int]]:
    """Whether the channels come first, and the height, width and channels."""
    shape, problem = shape_of(type) or (), f"cannot fit the images in '{path}' to {type}"
    if len(shape) == 3 and shape[0] in (1, None):
        shape = (*shape, 1)
    sides = [axis for axis in (1, 3) if len(shape) == 4 and shape[axis] in (1, 3)]
    if len(sides) != 1:
        cause = "its channels may be first or last" if sides else "it has not 1 or 3 channels"
        raise CompileError(f"{problem}: {cause}; give the samples as arrays")
    height, width = (size for axis, size in enumerate(shape) if axis not in (0, *sides))
    if not height or not width:
        raise CompileError(f"{problem}: give its height and width with --input-shape")
    return sides == [1], (height, width, shape[sides[0]] or 1)


def _check_scale(path: str, type: Attribute, pixels: Pixels, channels: int) -> None:
    if not is_float(type):
        if dtype_of(type) != np.uint8 or pixels not in ("", "0..255"):
            raise CompileError(f"{type} cannot hold the pixels {pixels or '0..255'} of '{path}'")
    elif not pixels:
        raise CompileError(
            f"'{path}' holds images, so say what scale the model was trained on: "
            f"give pixels={', '.join(PIXELS[:-1])} or {PIXELS[-1]} (in conv-run, --pixels=...)"
        )
    elif pixels == "imagenet" and channels != 3:
        raise CompileError(f"pixels=imagenet is for 3 channels, but the model takes {type}")


def _scaled(images: Array, pixels: Pixels) -> Array:
    if pixels == "imagenet":
        mean, deviation = np.array([_IMAGENET_MEAN, _IMAGENET_DEVIATION], np.float32)
        return (images / 255 - mean) / deviation
    if pixels == "-1..1":
        return images / 127.5 - 1
    return images / 255 if pixels == "0..1" else images


def _image_paths(path: str) -> list[Path]:
    if not Path(path).is_dir():
        if Path(path).suffix.lower() in _UNREAD_SUFFIXES:
            raise CompileError(f"cannot read '{path}': save it as JPEG or PNG")
        return [Path(path)]
    with reading(path):
        files = sorted(_files_in(Path(path), set()))
        named = [file for file in files if file.suffix.lower() in SUFFIXES]
        images = [file for file in named if file.is_file()]
    if unread := [file for file in files if file.suffix.lower() in _UNREAD_SUFFIXES]:
        warn(f"left out {_some(unread)}: save images as JPEG or PNG")
    if broken := sorted(set(named) - set(images)):
        warn(f"left out {_some(broken)}: the name leads to no file")
    if not images:
        raise CompileError(f"'{path}' holds no image: no file ends in {', '.join(SUFFIXES)}")
    return images


def _some(paths: list[Path]) -> str:
    return first_few([f"'{path}'" for path in paths], 1)


def _files_in(folder: Path, seen: set[str]) -> Iterator[Path]:
    """Without hidden ones, among which macOS keeps a `._a.jpg` for each `a.jpg`."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _files_in(entry, seen)
        else:
            yield entry


def _decoded(path: Path, sizes: tuple[int, int, int]) -> bytes:
    from PIL import Image, ImageOps  # Only now, to keep start-up short.

    height, width, channels = sizes
    # Given a path, Pillow maps a grey TIFF into memory, and scrambles one that is to be turned.
    with reading(path), path.open("rb") as stream:
        try:
            image = Image.open(stream, formats=_FORMATS)
        except Image.UnidentifiedImageError:
            raise ValueError("it is damaged, or not an image") from None
        except Image.DecompressionBombError:
            raise ValueError("it has too many pixels") from None
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
            # Pillow would clip these 16 bits at 255.
            image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
        elif image.mode in ("I", "F"):
            raise ValueError("its 32-bit pixels have no fixed range")
        mode = "RGB" if channels == 3 else "L"
        image = image if image.mode == mode else image.convert(mode)
        return image.resize((width, height), Image.Resampling.BILINEAR).tobytes()  # pyright: ignore
