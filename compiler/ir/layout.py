"""Data formats and permutations, as data.

A permutation is read as by `tf.Transpose`: axis i of the result is axis `permutation[i]` of the
operand.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
Permutation = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """Which axis of an image holds the batch, the channels and each spatial dimension."""

    batch: int
    channel: int
    spatial: tuple[int, ...]

    @staticmethod
    def named(data_format: str, rank: int | None = None) -> "Layout":
        """For example "NCHW". BiasAdd and batch norm use the same names at other ranks."""
        rank = len(data_format) if rank is None else rank
        if data_format.startswith("NC"):
            return Layout(0, 1, tuple(range(2, rank)))
        return Layout(0, rank - 1, tuple(range(1, rank - 1)))

    @property
    def rank(self) -> int:
        return len(self.spatial) + 2

    @property
    def to_channels_last(self) -> Permutation:
        return (self.batch, *self.spatial, self.channel)

    def spatial_of(self, per_axis: Sequence[T]) -> tuple[T, ...]:
        return tuple(per_axis[axis] for axis in self.spatial)

    def arrange(self, batch: T, spatial: Sequence[T], channel: T) -> tuple[T, ...]:
        """One value per axis, in this layout's order."""
        return permute((batch, *spatial, channel), inverse(self.to_channels_last))

    def permuted(self, p: Permutation) -> "Layout":
        """Of the image, once it is transposed so."""
        return Layout(p.index(self.batch), p.index(self.channel), tuple(map(p.index, self.spatial)))

    def permutation_to(self, other: "Layout") -> Permutation:
        return other.arrange(self.batch, self.spatial, self.channel)


NHWC = Layout.named("NHWC")
NCHW = Layout.named("NCHW")


def permute(values: Sequence[T], permutation: Sequence[int]) -> tuple[T, ...]:
    """Applied to a permutation, gives the one transpose that equals both in a row."""
    return tuple(values[axis] for axis in permutation)


def inverse(permutation: Sequence[int]) -> Permutation:
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))


def is_permutation(axes: Sequence[int]) -> bool:
    return sorted(axes) == list(range(len(axes)))


def is_identity(permutation: Sequence[int]) -> bool:
    return all(i == axis for i, axis in enumerate(permutation))


def into_format(channels_first: bool, rank: int) -> Permutation:
    """The permutation that moves an image's channels to the front, or to the back."""
    first, last = Layout.named("NC", rank), Layout.named("N", rank)
    return last.permutation_to(first) if channels_first else first.permutation_to(last)


def permute_rows(flat: Sequence[T], permutation: Sequence[int]) -> tuple[T, ...]:
    """Of a matrix in row-major order, such as paddings."""
    width = len(flat) // len(permutation)
    return tuple(flat[axis * width + column] for axis in permutation for column in range(width))
