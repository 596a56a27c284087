"""Reading images at the points that a projective transform gives. Coordinates are f32."""

from collections.abc import Sequence

from conv_opt.lazy import Array, np


def warp(
    images: Array,
    transforms: Array,
    size: Sequence[int],
    fill: Array,
    interpolation: str,
    fill_mode: str,
) -> Array:
    batch, height, width, channels = images.shape
    if not images.size:
        return np.full((batch, *size, channels), fill)
    rows, columns = np.indices(size, np.float32)
    t = np.broadcast_to(transforms, (batch, 8)).T[..., None, None]
    depth = t[6] * columns + t[7] * rows + 1
    x = _folded((t[0] * columns + t[1] * rows + t[2]) / depth, width, fill_mode)
    y = _folded((t[3] * columns + t[4] * rows + t[5]) / depth, height, fill_mode)

    def read(row: Array, column: Array) -> Array:
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        at = (np.where(inside, position, 0).astype(np.int64) for position in (row, column))
        return np.where(inside[..., None], images[np.arange(batch)[:, None, None], *at], fill)

    def across(row: Array) -> Array:
        left = np.floor(x)
        return _blend(read(row, left), read(row, left + 1), x)

    if interpolation == "NEAREST":
        pixels = read(_nearest(y), _nearest(x))
    else:
        pixels = _blend(across(np.floor(y)), across(np.floor(y) + 1), y).astype(images.dtype)
    return np.where(depth[..., None] == 0, fill, pixels)


def _nearest(position: Array) -> Array:
    """Halves round away from zero."""
    whole = np.trunc(position)
    return whole + np.trunc(2 * (position - whole))


def _blend(first: Array, second: Array, position: Array) -> Array:
    at = position[..., None]
    start = np.floor(at)
    return (start + 1 - at) * first.astype(np.float32) + (at - start) * second.astype(np.float32)


def _folded(position: Array, length: int, mode: str) -> Array:
    """Brings a point from outside the image back in, unless the mode is CONSTANT."""
    if mode == "CONSTANT":
        return position
    below = above = position
    if mode == "REFLECT":
        period = 2 * length
        near = position - period * np.trunc(position / period)
        below = np.where(near < -length, near + period, -near - 1)
        above = np.where(near >= length, period - near - 1, near)
    elif mode == "WRAP":
        # TensorFlow counts the turns in steps of one pixel less than it then moves by.
        turns = np.trunc(position / max(length - 1, 1))
        below, above = position + length * (1 - turns), position - length * turns
    moved = np.select([position < 0, position > length - 1], [below, above], position)
    return np.clip(moved, 0, length - 1)
