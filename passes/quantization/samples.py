"""Calibration samples, and what each is used for."""

import hashlib
from collections.abc import Iterator, Sequence

from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError, warn
from conv_opt.ir.tensors import shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.datasets import Batch as Batch
from conv_opt.numerics.datasets import Dataset

_WILD = 16
"""A sample so many times as loud as another leaves that four bits."""
_MIN_TO_SCORE = 4
_MIN_TO_CHOOSE = 8
_MAX_SCORING = 32
_MAX_CHOOSING = 16
NEEDED_TO_SCORE = f"that takes {_MIN_TO_SCORE} or more calibration samples whose results differ"


class Samples:
    """Statistics come from those `for_fitting`, and those `for_choosing` decide which steps stay.

    Both are `for_shaping` the model. Those `for_scoring` are not, so that they can tell what new
    inputs will get. A loud sample is one with large values.
    """

    def __init__(self, dataset: Dataset) -> None:
        if not dataset.inputs:
            raise CompileError(f"{dataset.name} does not fit a function of 0 arguments")
        self._dataset, self._batch = dataset, dataset.batch
        self._types = [each.type for each in dataset.inputs]
        self._loudness = self._ranked()
        """Of each sample in use, the loudest first. The mean is about 1."""
        ranked = list(self._loudness)
        count, self.all = len(ranked), sorted(ranked)
        self.loudest = ranked[0]
        scoring = min(max(count // 4, 2), _MAX_SCORING) if count >= _MIN_TO_SCORE else 0
        self.for_scoring = _spread(ranked, scoring)
        rest = [index for index in ranked if index not in self.for_scoring]
        choosing = min(max(count // 8, 2), _MAX_CHOOSING) if count >= _MIN_TO_CHOOSE else 0
        self.for_choosing = _spread(rest, choosing)
        self.for_shaping = sorted(rest)
        self.for_fitting = sorted(set(rest) - set(self.for_choosing))

    def warn_of_wild_sample(self) -> None:
        """A total hides that the quiet samples are lost, as they have so little of its signal."""
        peak, usual = self._loudness[self.loudest], np.median(list(self._loudness.values()))
        if peak > _WILD * usual > 0:
            sample = f"sample {self.loudest} in {self._dataset.name}"
            cost = "the ranges serve it, which leaves few levels for the others"
            warn(f"{sample} is {peak / usual:.3g} times as loud as the median: {cost}")

    def runs(self, indices: Sequence[int]) -> int:
        return -(-len(indices) // self._per_run(indices))

    def _per_run(self, indices: Sequence[int]) -> int:
        """It takes two runs to tell the signal from an offset."""
        return max(min(self._batch, -(-len(indices) // 2)), 1)

    def batches(self, indices: Sequence[int]) -> Iterator[Batch]:
        """A batch is filled up by repeating its samples."""
        waiting: list[Batch] = []
        for count, sample in enumerate(self._read(indices), 1):
            waiting.append(sample)
            if len(waiting) == self._per_run(indices) or count == len(indices):
                filled = [waiting[i % len(waiting)] for i in range(self._batch)]
                yield list(map(_joined, zip(*filled, strict=True), self._types))
                waiting = []

    def _read(self, indices: Sequence[int]) -> Iterator[Batch]:
        wanted = set(indices)
        numbered = zip(range(max(wanted, default=-1) + 1), self._dataset.samples(), strict=False)
        return (sample for index, sample in numbered if index in wanted)

    def _ranked(self) -> dict[int, float]:
        """The finite samples, each once: a copy of one that shaped the model would flatter it."""
        firsts: dict[bytes, int] = {}
        rows: list[list[float]] = []
        for index, sample in enumerate(self._dataset.samples()):
            rows.append(list(map(_loudness, sample)))
            digest = hashlib.sha256(b"".join(array.tobytes() for array in sample)).digest()
            firsts.setdefault(digest, index)
        levels = np.array(rows)
        self._check_finite(is_finite := np.isfinite(levels))
        kept = np.array([index for index in firsts.values() if is_finite[index].all()])
        usual = levels[kept].mean(axis=0)
        loudness = (levels[kept] / np.where(usual > 0, usual, 1)).max(axis=1)
        # Ties fall by chance: sets that take their classes in turn would lose whole classes.
        chance = np.random.default_rng(0).permutation(len(kept))
        order = np.lexsort((chance, -loudness))
        return dict(zip(kept[order].tolist(), loudness[order].tolist(), strict=True))

    def _check_finite(self, is_finite: Array) -> None:
        """[samples, arguments]"""
        if not is_finite.all(axis=1).any():
            name = self._dataset.label(int(is_finite.sum(axis=0).argmin()))
            message = "has NaN or infinity in its samples; expected some with finite numbers"
            raise CompileError(f"{name} {message}")
        if found := np.argwhere(~is_finite).tolist():
            (sample, index), more = found[0], int((~is_finite).any(axis=1).sum()) - 1
            fate = f"left out, as {more} more are" if more else "left out"
            warn(f"sample {sample} of {self._dataset.label(index)} has NaN or infinity: {fate}")


def _spread(ranked: Sequence[int], count: int) -> list[int]:
    """The last of each of `count` equal stretches.

    So loud samples have their share and never more, which would raise the ratio.
    """
    return sorted(ranked[len(ranked) * (n + 1) // count - 1] for n in range(count))


def _joined(parts: Sequence[Array], type: Attribute) -> Array:
    array = np.concatenate(parts)
    return array.reshape(()) if shape_of(type) == () else array


def _loudness(array: Array) -> float:
    """The peak sets a range. The spread tells apart images that all reach the same peak."""
    numbers = np.abs(array) if array.dtype.kind == "c" else array.astype(np.float64)
    peak = float(np.abs(numbers).max())
    return peak + peak * float((numbers / peak).std()) if 0 < peak < np.inf else peak
