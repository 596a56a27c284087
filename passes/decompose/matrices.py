"""Small linear systems by unrolled Gauss-Jordan elimination, and two products."""

from string import ascii_lowercase, ascii_uppercase

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.tensor import Reduction, Tensor, concatenate
from conv_opt.ir.tensors import element_of, is_float
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

MAX_ROWS = 32
"""Each row takes some thirty ops."""


def _matrices(op: tf.SquareMatrixOp, x: Tensor) -> tuple[Tensor, int]:
    x = x.widened()
    if not isinstance(size := x.dims[-1], int):
        raise Declined("has matrices of a dynamic size")
    if size > MAX_ROWS:
        raise Declined(f"has matrices of over {MAX_ROWS} rows")
    if isinstance(op, tf.SolvingOp) and op.adjoint:
        *batch, rows, columns = x.axes
        x = x.transpose((*batch, columns, rows)).conjugate()
    return x, size


def _row(x: Tensor, index: int) -> Tensor:
    return x.part(x.axes[-2], index)


def _column(x: Tensor, index: int) -> Tensor:
    return x.part(x.axes[-1], index)


def _across_rows(x: Tensor, reduction: Reduction) -> Tensor:
    return x.reduce(reduction, [x.axes[-2]], keep=True)


def _eliminated(x: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Row operations turn the first columns into the identity. Also gives their determinant."""
    rows, determinant = x.of(x.build.iota(i32, (size, 1), 0)), x.full(1, (*x.dims[:-2], 1, 1))
    for k in range(size):
        # The pivot is the first of the largest candidates. NaN counts as one of them.
        sizes = abs(_column(x, k)).where(rows >= k, -1)
        wins = ~(sizes < _across_rows(sizes, tf.MaxOp)) & (rows >= k)
        best = _across_rows(rows.where(wins, size), tf.MinOp)
        chosen = rows.equal(best)
        row = _across_rows(x.where(chosen, 0), tf.SumOp)
        x, pivot = _row(x, k).where(chosen, x), _column(row, k)
        factor = pivot.where(best.equal(k), -pivot)
        # Once a pivot is zero, the later ones are not numbers.
        determinant = (determinant * factor).where(determinant.not_equal(0), 0)
        row = row / pivot
        x = row.where(rows.equal(k), x - _column(x, k) * row)
    return x, determinant


@RULES.of(tf.SolvingOp)
def solve(op: tf.SolvingOp, matrix: Tensor, *given: Tensor) -> Tensor:
    matrix, size = _matrices(op, matrix)
    row, column = matrix.build.grid((size, size))
    rhs = given[0].widened() if given else matrix.full(1).where(row.equal(column), 0)
    solved, _ = _eliminated(concatenate([matrix, rhs], last := matrix.axes[-1]), size)
    return solved.slice_axis(last, size, size + rhs.dims[-1])


@RULES.of(tf.MatrixDeterminantOp)
def determinant(op: tf.MatrixDeterminantOp, matrix: Tensor) -> Tensor:
    return _eliminated(*_matrices(op, matrix))[1].reshape(matrix.dims[:-2])


@RULES.of(tf.CrossOp)
def cross(op: Operation, *vectors: Tensor) -> Tensor:
    a, b = ([_column(x.widened(), index) for index in range(3)] for x in vectors)
    parts = [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]
    return concatenate(parts, a[0].axes[-1])


@RULES.of(tf.XlaDotV2Op)
def general_product(op: tf.XlaDotV2Op, x: Tensor, y: Tensor) -> Tensor | None:
    """XlaDotV2(x, y)  =>  Einsum(x, y) {"abc,aBc->abB"}"""
    if not is_float(op.result) or max(len(x.dims), len(y.dims)) > len(ascii_lowercase):
        return None
    batch, y_batch, summed, y_summed = op.numbers
    left, right = ascii_lowercase[: len(x.dims)], list(ascii_uppercase[: len(y.dims)])
    for axis, y_axis in zip(batch + summed, y_batch + y_summed, strict=True):
        right[y_axis] = left[axis]
    kept = [left[axis] for axis in (*batch, *x.axes_except(batch + summed))]
    equation = f"{left},{''.join(right)}->{''.join([*kept, *filter(str.isupper, right)])}"
    x, y = (factor.convert(element_of(op.result)) for factor in (x, y))
    return x.apply(tf.EinsumOp, y, equation=equation)
