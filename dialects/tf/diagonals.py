"""A band of diagonals, packed with one diagonal to a row, and the matrices that it lies in."""

from typing import NamedTuple, cast

from xdsl.ir import SSAValue
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, static_int, static_ints
from conv_opt.dialects.tf.base import SingleResultOp, define_typed, to_ints
from conv_opt.dialects.tf.checks import has_rank, same_size
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INT32, TENSOR
from conv_opt.ir.shapes import Shape, Size, Sizes, require
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import check_size


class Band(NamedTuple):
    """The diagonals from `low` to `high`. The main one is 0, and those above it are positive."""

    low: int
    high: int
    align: str
    """To which side short diagonals are packed: those above the main one, then those below."""

    @property
    def rows(self) -> tuple[int, ...]:
        """The size of the axis that counts the diagonals. A single diagonal has none."""
        return (self.high - self.low + 1,) if self.low < self.high else ()

    @property
    def corner(self) -> tuple[int, int]:
        """The row and the column at which the longest diagonal starts."""
        return max(-self.high, 0), max(self.low, 0)

    def packed_shape(self, matrices: Sizes) -> Sizes:
        require(len(matrices) >= 2, "needs at least rank 2")
        height, width = matrices[-2:]
        if height is None or width is None:
            return (*matrices[:-2], *self.rows, None)
        inside = all(-height < k < width or k == 0 for k in (self.low, self.high))
        require(inside, "has a diagonal outside its matrices")
        return (*matrices[:-2], *self.rows, min(height - self.corner[0], width - self.corner[1]))

    def places(self, height: int, width: int) -> list[tuple[Array, Array, tuple[int | slice, ...]]]:
        """For each diagonal: its rows, its columns, and where it is packed."""
        longest = cast(int, self.packed_shape((height, width))[-1])
        places: list[tuple[Array, Array, tuple[int | slice, ...]]] = []
        for k in range(self.low, self.high + 1):
            rows = np.arange(max(-k, 0), min(height, width - k))
            start = longest - len(rows) if self.align.split("_")[k < 0] == "RIGHT" else 0
            if k == 0 and self.align != "RIGHT_RIGHT":
                start = 0
            row = [self.high - k] if self.rows else []
            places.append((rows, rows + k, (*row, slice(start, start + len(rows)))))
        return places

    def write(self, matrices: Array, packed: Array) -> Array:
        for rows, columns, place in self.places(*matrices.shape[-2:]):
            matrices[..., rows, columns] = packed[..., *place]
        return matrices


class DiagonalsOp(SingleResultOp):
    align = properties.string(
        "RIGHT_LEFT", ("LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT")
    )

    def band(self, k: tuple[int, ...]) -> Band:
        require(len(k) in (1, 2) and k[0] <= k[-1], "needs one diagonal, or a rising pair")
        return Band(k[0], k[-1], self.align)

    def _require_filler(self, value: SSAValue) -> None:
        fits = has_rank(value, 0) and element_of(value) == element_of(self.operands[0])
        require(fits, "needs a scalar of its own element type as its padding")


@define_typed(TENSOR, k=INT32)
class MatrixDiagPartV3Op(DiagonalsOp):
    name = "tf.MatrixDiagPartV3"
    input = operand_def(TENSOR)
    k = operand_def(INT32)
    padding_value = operand_def(TENSOR)

    def infer_shape(self) -> Shape:
        self._require_filler(self.padding_value)
        shape, k = shape_of(self.input), static_ints(self.k)
        return None if shape is None or k is None else self.band(k).packed_shape(shape)

    def evaluate(self, input: Array, k: Array, padding: Array) -> Array:
        band = self.band(to_ints(k))
        packed = np.full(cast(tuple[int, ...], band.packed_shape(input.shape)), padding)
        for rows, columns, place in band.places(*input.shape[-2:]):
            packed[..., *place] = input[..., rows, columns]
        return packed


@define_typed(TENSOR, k=INT32)
class MatrixSetDiagV3Op(DiagonalsOp):
    name = "tf.MatrixSetDiagV3"
    input = operand_def(TENSOR)
    diagonal = operand_def(TENSOR)
    k = operand_def(INT32)

    def infer_shape(self) -> Shape:
        alike = element_of(self.input) == element_of(self.diagonal)
        require(alike, "needs diagonals of its input's element type")
        shape, k = shape_of(self.input), static_ints(self.k)
        if shape is not None and k is not None:
            shapes.merge(self.band(k).packed_shape(shape), shape_of(self.diagonal))
        return shape

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.input)

    def evaluate(self, input: Array, diagonal: Array, k: Array) -> Array:
        band = self.band(to_ints(k))
        shapes.merge(band.packed_shape(input.shape), diagonal.shape)
        return band.write(input.copy(), diagonal)


@define_typed(INT32, diagonal=TENSOR, padding_value=TENSOR, output=TENSOR)
class MatrixDiagV3Op(DiagonalsOp):
    """A size of -1 is as small as the band allows. If both are, the matrices are square."""

    name = "tf.MatrixDiagV3"
    diagonal = operand_def(TENSOR)
    k = operand_def(INT32)
    num_rows = operand_def(INT32)
    num_cols = operand_def(INT32)
    padding_value = operand_def(TENSOR)

    def _shape_for(self, packed: Sizes, band: Band, height: Size, width: Size) -> Sizes:
        depth = 1 + len(band.rows)
        fits = len(packed) >= depth and all(map(same_size, packed[-depth:], band.rows))
        require(fits, "needs a row for each diagonal")
        if (length := packed[-1]) is None or height is None or width is None:
            return (*packed[:-depth], *(None if n == -1 else n for n in (height, width)))
        least = [length + start for start in band.corner]
        sizes = [low if n == -1 else n for n, low in zip((height, width), least, strict=True)]
        sizes = [max(least)] * 2 if height == width == -1 else sizes
        spare = min(size - low for size, low in zip(sizes, least, strict=True))
        require(spare == 0, "has diagonals that do not fit the size of its matrices")
        return (*packed[:-depth], *sizes)

    def infer_shape(self) -> Shape:
        self._require_filler(self.padding_value)
        require(all(has_rank(size, 0) for size in self.operands[2:4]), "needs scalar sizes")
        shape, k = shape_of(self.diagonal), static_ints(self.k)
        if shape is None or k is None:
            return None
        return self._shape_for(shape, self.band(k), *map(static_int, self.operands[2:4]))

    def evaluate(self, packed: Array, k: Array, rows: Array, columns: Array, fill: Array) -> Array:
        band = self.band(to_ints(k))
        shape = self._shape_for(packed.shape, band, rows.item(), columns.item())
        check_size([size or 1 for size in shape])
        return band.write(np.full(cast(tuple[int, ...], shape), fill), packed)
