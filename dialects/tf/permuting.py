"""What the tf ops' `permuted` methods share."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, cast

from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_int, static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects.tf.base import TFOp
from conv_opt.ir import axes, shapes
from conv_opt.ir.layout import Layout, Permutation, into_format, permute_rows
from conv_opt.ir.permuting import (
    LayoutSensitiveInterface,
    Move,
    renamed_axes,
    require_ranks,
    uniform_move,
)
from conv_opt.ir.shapes import normal_axis, require
from conv_opt.ir.tensors import rank_of, shape_of

FORMATS = {4: ("NHWC", "NCHW"), 5: ("NDHWC", "NCDHW")}
"""By rank: the name with the channels last, and that with the channels first."""

_WINDOW_ROWS = {"strides": 1, "dilations": 1, "ksize": 1, "explicit_paddings": 2}
"""The properties that have a row per axis, and how long a row is."""


class FormattedOp(TFOp, LayoutSensitiveInterface):
    """An op with a `data_format`."""

    IMAGES: ClassVar[tuple[int, ...]] = (0,)
    """The operands that are in that format."""
    IMAGE_RESULT: ClassVar[bool] = True
    SIZES: ClassVar[int | None] = None
    """The operand that holds the shape of an image, if any."""

    @property
    def format_name(self) -> str:
        return cast(Any, self).data_format

    def image_rank(self) -> int:
        return len(self.format_name)

    def image_values(self) -> list[SSAValue]:
        operands = [self.operands[index] for index in self.IMAGES]
        return [*operands, self.result] if self.IMAGE_RESULT else operands

    def image_layouts(self) -> Iterable[tuple[SSAValue, Layout]]:
        for value in self.image_values() if self.format_name != "NCHW_VECT_C" else ():
            if (rank := rank_of(value)) is not None and rank >= 2:
                yield value, Layout.named(self.format_name, rank)

    def has_format(self, channels_first: bool) -> bool:
        return any(self.format_name == names[channels_first] for names in FORMATS.values())

    def switched(self, channels_first: bool) -> Move:
        return self.permuted(into_format(channels_first, self.image_rank()))

    def format_for(self, p: Permutation, channels_first: bool) -> str:
        """The op itself says the rank of its images, even where their types don't."""
        rank = self.image_rank()
        fits = len(p) == rank and all(rank_of(x) in (None, rank) for x in self.image_values())
        require(fits, f"does not have rank {rank}")
        return FORMATS[rank][channels_first]

    def permuted(self, p: Permutation) -> Move:
        require(self.format_name != "NCHW_VECT_C", "has the format NCHW_VECT_C")
        channels_first = not self.has_format(True)
        changed = {"data_format": self.format_for(p, channels_first), **self._permuted_window(p)}
        fits = p == into_format(channels_first, len(p))
        require(fits, "has no data format for that order of axes")
        results = {0: p} if self.IMAGE_RESULT else {}
        return Move(dict.fromkeys(self.IMAGES, p), results, changed, per_axis=self._sizes(p))

    def _permuted_window(self, p: Permutation) -> dict[str, tuple[int, ...]]:
        window: dict[str, tuple[int, ...]] = {}
        for name, width in _WINDOW_ROWS.items():
            if name in self.properties and (values := getattr(self, name)):
                require(len(values) == width * len(p), f"has {name} of the wrong length")
                window[name] = permute_rows(values, p)
        return window

    def _sizes(self, p: Permutation) -> dict[int, Permutation]:
        # Sizes may be just the height and the width, which keep their order.
        if self.SIZES is None or (shape := shape_of(self.operands[self.SIZES])) == (2,):
            return {}
        require(shapes.compatible(shape, (len(p),)), "does not have a size per axis")
        return {self.SIZES: p}


def known_amounts(value: SSAValue) -> tuple[int, ...]:
    if rank_of(value) is None or (ints := static_ints(value)) is None:
        raise Declined("has axes or amounts that are only known at run time")
    return ints


def known_axis(value: SSAValue, rank: int) -> int:
    require(static_int(value) is not None, "has an axis that is only known at run time")
    return normal_axis(known_amounts(value)[0], rank)


def rows_move(op: Operation, p: Permutation, *rows: int, operands: Sequence[int] = (0,)) -> Move:
    """For an op that takes vectors or matrices with one row per axis."""
    for index in rows:
        length = (shape_of(op.operands[index]) or (None,))[0]
        require(length in (None, len(p)), "does not have one amount per axis")
    return uniform_move(op, p, operands, per_axis=dict.fromkeys(rows, p))


def axis_move(op: Operation, p: Permutation, axis: int, operands: Iterable[int]) -> Move:
    """For an op whose operand `axis` names one axis or several."""
    renamed = renamed_axes(known_amounts(op.operands[axis]), p)
    return uniform_move(op, p, operands, constants={axis: renamed})


def expanding_move(op: Operation, p: Permutation, axis: int, count: int, **changes: Any) -> Move:
    """For an op whose result has one axis more than its first `count` operands."""
    rest = axes.dropping(p, [axis])
    require_ranks(p, op.results[0])
    require_ranks(rest, *op.operands[:count])
    return Move(dict.fromkeys(range(count), rest), {0: p}, **changes)


def with_new_axis(p: Permutation, axis: int) -> Permutation:
    return axes.completed([old + (old >= axis) for old in p], len(p) + 1)
