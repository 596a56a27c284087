"""Packing and unpacking diagonals: a gather with indices made of iotas, then a select."""

from xdsl.dialects.builtin import i64
from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Dim, product
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


def _extent(
    band: tf.Band, k: Tensor, height: Dim, width: Dim, longest: Dim
) -> tuple[Tensor, Tensor]:
    """Where in its row diagonal `k` is packed, and its length."""
    length = (k.minimum(0) + height).minimum(k.like(width) - k.maximum(0))
    above, below = (
        k.like(longest) - length if side == "RIGHT" else k.full(0) for side in band.align.split("_")
    )
    return below.where(k < 0, above), length


def _picked(x: Tensor, axes: int, index: Tensor, valid: Tensor, otherwise: Tensor) -> Tensor:
    """The elements at `index` in the last axes of `x`, taken as one."""
    batch = x.dims[:-axes]
    if 0 in (*x.dims, *index.dims):
        return otherwise.broadcast_to((*batch, *index.dims))
    flat = x.reshape((*batch, product(x.dims[-axes:])))
    return flat.take(index.where(valid, 0), len(batch)).where(valid, otherwise)


def _unpacked(band: tf.Band, packed: Tensor, height: Dim, width: Dim, otherwise: Tensor) -> Tensor:
    row, column = packed.build.grid((height, width))
    k, longest = column - row, packed.dims[-1]
    start, _ = _extent(band, k, height, width, longest)
    index = (band.high - k) * longest + start + row.minimum(column)
    inside = (k >= band.low) & (k <= band.high)
    return _picked(packed, 1 + len(band.rows), index, inside, otherwise)


@RULES.of(tf.MatrixDiagPartV3Op)
def diagonals(op: tf.MatrixDiagPartV3Op, x: Tensor, k: Tensor, padding: Tensor) -> Tensor:
    band, (height, width) = op.band(k.constant_ints("diagonals")), x.dims[-2:]
    longest = x.build.minimum(height - band.corner[0], width - band.corner[1])
    *rows, place = x.build.grid((*band.rows, longest))
    k = band.high - rows[0] if rows else place.full(band.high)
    start, length = _extent(band, k, height, width, longest)
    step = place - start
    index = (step - k.minimum(0)) * width + step + k.maximum(0)
    return _picked(x, 2, index, (step >= 0) & (step < length), padding)


@RULES.of(tf.MatrixSetDiagV3Op)
def set_diagonals(op: tf.MatrixSetDiagV3Op, x: Tensor, packed: Tensor, k: Tensor) -> Tensor:
    return _unpacked(op.band(k.constant_ints("diagonals")), packed, x.dims[-2], x.dims[-1], x)


@RULES.of(tf.MatrixDiagV3Op)
def from_diagonals(
    op: tf.MatrixDiagV3Op, packed: Tensor, k: Tensor, rows: Tensor, columns: Tensor, padding: Tensor
) -> Tensor:
    build, band = packed.build, op.band(k.constant_ints("diagonals"))
    given = (*rows.entries(), *columns.entries())
    length, square = packed.dims[-1], packed.dims[-1] + max(band.corner)
    height, width = (
        build.if_negative(size, build.if_negative(other, square, length + start), size)
        for size, other, start in zip(given, given[::-1], band.corner, strict=True)
    )
    return _unpacked(band, packed, height, width, padding)


@RULES.of(tf.MatrixBandPartOp)
def band_part(op: Operation, x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    upper = upper.convert(i64) if lower.element != upper.element else upper
    lower = lower.convert(upper.element)
    row, column = x.build.grid(x.dims[-2:], lower.element)
    below, above = (lower < 0) | (row - column <= lower), (upper < 0) | (column - row <= upper)
    return x.where(below & above, 0)
