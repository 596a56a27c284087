"""Packing and unpacking diagonals: a gather with indices made of iotas, then a select."""

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, Dims, product
from conv_opt.passes.conversion.tf_to_hlo.rules import constant_ints, lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


def _grid(build: HloBuilder, dims: Dims) -> list[Term]:
    return [Term(build, build.iota(i32, dims, axis)) for axis in range(len(dims))]


def _extent(band: tf.Band, k: Term, height: Dim, width: Dim, longest: Dim) -> tuple[Term, Term]:
    """Where in its row diagonal `k` is packed, and its length."""
    length = (k.minimum(0) + height).minimum(k.like(width) - k.maximum(0))
    above, below = (
        k.like(longest) - length if side == "RIGHT" else k.full(0) for side in band.align.split("_")
    )
    return below.where(k < 0, above), length


def _picked(x: Term, axes: int, index: Term, valid: Term, otherwise: Term) -> SSAValue:
    """The elements at `index` in the last axes of `x`, taken as one."""
    build, batch = x.build, x.dims[:-axes]
    if 0 in (*x.dims, *index.dims):
        return otherwise.broadcast_to((*batch, *index.dims)).value
    flat = build.reshape(x.value, (*batch, product(x.dims[-axes:])))
    taken = x.of(build.take(flat, index.where(valid, 0).value, len(batch)))
    return taken.where(valid, otherwise).value


def _unpacked(band: tf.Band, packed: Term, height: Dim, width: Dim, otherwise: Term) -> SSAValue:
    row, column = _grid(packed.build, (height, width))
    k, longest = column - row, packed.dims[-1]
    start, _ = _extent(band, k, height, width, longest)
    index = (band.high - k) * longest + start + row.minimum(column)
    inside = k.compare("GE", band.low) & k.compare("LE", band.high)
    return _picked(packed, 1 + len(band.rows), index, inside, otherwise)


@lowers(tf.MatrixDiagPartV3Op)
def diagonals(build: HloBuilder, op: tf.MatrixDiagPartV3Op) -> SSAValue:
    (x, _, padding), band = terms_of(build, op.operands), op.band(constant_ints(op.k, "diagonals"))
    height, width = x.dims[-2:]
    longest = build.minimum(height - band.corner[0], width - band.corner[1])
    *rows, place = _grid(build, (*band.rows, longest))
    k = band.high - rows[0] if rows else place.full(band.high)
    start, length = _extent(band, k, height, width, longest)
    step = place - start
    index = (step - k.minimum(0)) * width + step + k.maximum(0)
    return _picked(x, 2, index, step.compare("GE", 0) & (step < length), padding)


@lowers(tf.MatrixSetDiagV3Op)
def set_diagonals(build: HloBuilder, op: tf.MatrixSetDiagV3Op) -> SSAValue:
    (x, packed, _), band = terms_of(build, op.operands), op.band(constant_ints(op.k, "diagonals"))
    return _unpacked(band, packed, x.dims[-2], x.dims[-1], x)


@lowers(tf.MatrixDiagV3Op)
def from_diagonals(build: HloBuilder, op: tf.MatrixDiagV3Op) -> SSAValue:
    packed, band = Term(build, op.diagonal), op.band(constant_ints(op.k, "diagonals"))
    [rows], [columns] = build.entries(op.num_rows), build.entries(op.num_cols)
    length, square = packed.dims[-1], packed.dims[-1] + max(band.corner)
    height, width = (
        build.if_negative(size, build.if_negative(other, square, length + start), size)
        for size, other, start in zip((rows, columns), (columns, rows), band.corner, strict=True)
    )
    return _unpacked(band, packed, height, width, Term(build, op.padding_value))
