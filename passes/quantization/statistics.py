"""What calibration keeps of the samples. None of it grows with their number."""

from copy import copy
from typing import NamedTuple

from conv_opt.dialects.quant import arrays
from conv_opt.lazy import Array, np

_TAIL = 6
_MAX_HEADROOM = 1.25
_ROWS_FOR_VARIANCE = 64
_PIECE = 1 << 16
"""So many elements stay in the cache."""
_BINS = 2048
_TRIED_SHARES = 24
_MAX_BLOCK = 2304
"""A layer with more inputs per output is treated in blocks. Larger ones gained nothing."""
_MAX_PRODUCTS = 2 * _MAX_BLOCK**2
"""In all blocks of a layer, so that a huge layer has smaller ones."""


class Range(NamedTuple):
    low: float
    high: float

    @staticmethod
    def of(x: Array) -> "Range":
        """With zero between its ends."""
        return Range(float(x.min(initial=0)), float(x.max(initial=0)))

    @property
    def width(self) -> float:
        return max(self.high, 0) - min(self.low, 0)

    def joined(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high))


SATURATED = {
    "relu": Range(0, float("inf")),
    "relu6": Range(0, 6),
    "hard_sigmoid": Range(-3, 3),
    "hard_swish": Range(-3, float("inf")),
    "sigmoid": Range(-6.3, 6.3),
    "swish": Range(-7, float("inf")),
    "tanh": Range(-3.2, 3.2),
    "gelu": Range(-4, float("inf")),
    "gelu_tanh": Range(-4, float("inf")),
}
"""Outside these ranges, an activation's int8 result no longer changes."""


class Extremes:
    """The minimum and maximum of each channel, or of the whole tensor, with zero between them."""

    def __init__(self, axis: int | None = None) -> None:
        self._axis = axis
        self.lows = self.highs = np.zeros((2, 1), np.float32)
        """[2, channels]: of the even runs, and of the odd ones."""
        self._ends = np.zeros((0, 2))
        """Of the most extreme runs: minus their minima, and their maxima, each in rising order."""
        self._count = self._runs = 0
        self._powers = np.zeros((3, 1))
        """Of some of each channel's elements: their count, their sum and that of their squares."""

    def add(self, x: Array) -> None:
        rows = x.ravel(order="K")[:, None] if self._axis is None else _channels_last(x, self._axis)
        low, high = rows.min(axis=0, initial=0), rows.max(axis=0, initial=0)
        is_turn = (np.arange(2) == self._runs % 2)[:, None]
        self.lows = np.minimum(self.lows, np.where(is_turn, low, 0))
        self.highs = np.maximum(self.highs, np.where(is_turn, high, 0))
        self._ends = np.sort([*self._ends, (-low.min(), high.max())], axis=0)[-_TAIL - 1 :]
        self._count, self._runs = self._count + x.size, self._runs + 1
        if self._axis is not None:
            some = rows[:: len(rows) // _ROWS_FOR_VARIANCE | 1].astype(np.float64)
            powers = np.full(len(low), len(some)), some.sum(axis=0), (some * some).sum(axis=0)
            self._powers = self._powers + powers

    @property
    def variance(self) -> Array:
        count, total, squares = self._powers
        return np.maximum(squares - total**2 / count, 0) / count

    def above(self, limit: float) -> "Extremes":
        other = copy(self)
        other.lows = np.maximum(self.lows, limit)
        return other

    def headroom(self) -> tuple[float, float]:
        """The factors for the range's ends at which clipping and rounding should cost least.

        New inputs will exceed the samples' extremes, by about as much as those lie apart. In a
        large tensor that hardly counts. Among a few logits, it can outweigh all other noise.
        """
        ends, width = self._ends, self.range.width
        if len(ends) <= _TAIL or not Histogram.can_count(self.range):
            return 1, 1
        excess = (ends[1:] - ends[0]).mean(axis=0)
        # Where an exponential tail's clipping error falls as fast as the rounding error grows.
        balance = np.maximum(12 * 255**2 * excess / (self._count * width), 1)
        factors = 1 + excess * np.log(balance) / np.where(ends[-1] > 0, ends[-1], 1)
        low, high = np.minimum(factors, _MAX_HEADROOM).tolist()
        return low, high

    @property
    def range(self) -> Range:
        return self.scaled(1)

    def scaled(self, factors: Array | float) -> Range:
        return Range(float((self.lows * factors).min()), float((self.highs * factors).max()))


def _channels_last(x: Array, axis: int) -> Array:
    """[positions, channels]"""
    return np.moveaxis(x, axis, -1).reshape(x.size // (x.shape[axis] or 1), x.shape[axis])


class Histogram:
    def __init__(self, range: Range) -> None:
        self._range = range
        self._step = range.width / (_BINS - 1)
        self._counts = np.zeros(_BINS, np.int64)

    def add(self, x: Array) -> None:
        x = x.ravel(order="K")
        for start in range(0, x.size, _PIECE):
            piece = x[start : start + _PIECE]
            self._counts += np.bincount(self._bins(piece), minlength=_BINS)
            # Zero is exact in every type, and after a ReLU most elements are zero.
            self._counts[self._bins(np.zeros(1, x.dtype))] -= np.count_nonzero(piece == 0)

    def _bins(self, x: Array) -> Array:
        bins = x - self._range.low
        bins /= self._step
        bins += 0.5
        return bins.clip(0, _BINS - 1, out=bins).astype(np.intp)

    def least_squares_range(self, clipping_cost: float = 1) -> Range:
        """The one in which rounding and clipping together cost least."""
        centres = self._range.low + self._step * np.arange(_BINS)
        shares = np.geomspace(1, 1 / 8, _TRIED_SHARES)
        lows, highs = (np.unique(end * shares) for end in self._range)
        below = np.maximum(lows[:, None] - centres, 0) ** 2 @ self._counts
        above = np.maximum(centres - highs[:, None], 0) ** 2 @ self._counts
        rounding = ((highs - lows[:, None]) / 255) ** 2 / 12 * self._counts.sum()
        errors = clipping_cost * (below[:, None] + above) + rounding
        i, j = divmod(int(errors.argmin()), len(highs))
        return Range(float(lows[i]), float(highs[j]))

    @staticmethod
    def can_count(range: Range) -> bool:
        return 255 * arrays.SMALLEST_SCALE < range.width < np.inf


class Moments:
    """The mean of a layer's input rows, and the sums of their products, in each group."""

    def __init__(self, size: int) -> None:
        count = max(-(-size // _MAX_BLOCK), min(size**2 // _MAX_PRODUCTS, size // 64))
        self.blocks = [slice(size * i // count, size * (i + 1) // count) for i in range(count)]
        self.count = 0
        self._sum = np.zeros(1)
        self._products: list[Array] = []
        self._waiting: list[Array] = []

    def add(self, rows: Array) -> None:
        """[groups, rows, size]"""
        self.count += rows.shape[1]
        self._sum = self._sum + rows.sum(axis=1, dtype=np.float64)
        self._waiting.append(rows)
        # Fewer rows than this take less memory than their products, and multiply slowly.
        if sum(each.shape[1] for each in self._waiting) >= self.blocks[0].stop:
            self._products = list(map(self.products, range(len(self.blocks))))
            self._waiting = []

    @property
    def mean(self) -> Array:
        return self._sum / self.count

    def products(self, index: int) -> Array:
        """[groups, size, size], for one block."""
        if not self._waiting:
            return self._products[index]
        rows = np.concatenate([each[..., self.blocks[index]] for each in self._waiting], axis=1)
        products = rows.swapaxes(1, 2) @ rows
        if self._products:
            products += self._products[index]
        return products
