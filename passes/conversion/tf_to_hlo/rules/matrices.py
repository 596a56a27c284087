"""Small linear systems by unrolled Gauss-Jordan elimination, and cross products."""

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of

MAX_ROWS = 32
"""Each row takes some thirty ops."""


def _matrices(build: HloBuilder, op: tf.SquareMatrixOp) -> tuple[Term, int]:
    x = Term(build, op.operands[0]).widened()
    if not isinstance(size := x.dims[-1], int):
        raise Declined("has matrices of a dynamic size")
    if size > MAX_ROWS:
        raise Declined(f"has matrices of over {MAX_ROWS} rows")
    if isinstance(op, tf.SolvingOp) and op.adjoint:
        *batch, rows, columns = range(len(x.dims))
        x = x.of(build.transpose(x.value, (*batch, columns, rows))).conjugate()
    return x, size


def _part(x: Term, axis: int, index: int) -> Term:
    """It keeps the axis, and so broadcasts against `x`."""
    return x.of(x.build.slice_axis(x.value, len(x.dims) + axis, index, index + 1))


def _across_rows(x: Term, combine: type[hlo.ElementwiseOp]) -> Term:
    total = x.reduce(combine, [len(x.dims) - 2])
    return x.of(x.build.reshape(total.value, (*x.dims[:-2], 1, x.dims[-1])))


def _eliminated(x: Term, size: int) -> tuple[Term, Term]:
    """Row operations turn the first columns into the identity. Also gives their determinant."""
    rows = x.of(x.build.iota(i32, (size, 1), 0))
    determinant = x.like(1).broadcast_to((*x.dims[:-2], 1, 1))
    for k in range(size):
        here = rows.compare("EQ", k)
        # The pivot is the first of the largest candidates. NaN counts as one of them.
        sizes = abs(_part(x, -1, k)).where(rows.compare("GE", k), -1)
        wins = (sizes < _across_rows(sizes, hlo.MaximumOp)).apply(hlo.NotOp) & rows.compare("GE", k)
        best = _across_rows(rows.where(wins, size), hlo.MinimumOp)
        chosen = rows.compare("EQ", best)
        row = _across_rows(x.where(chosen, 0), hlo.AddOp)
        x, pivot = _part(x, -2, k).where(chosen, x), _part(row, -1, k)
        factor = pivot.where(best.compare("EQ", k), -pivot)
        # Once a pivot is zero, the later ones are not numbers.
        determinant = (determinant * factor).where(determinant.compare("NE", 0), 0)
        row = row / pivot
        x = row.where(here, x - _part(x, -1, k) * row)
    return x, determinant


@lowers(tf.SolvingOp)
def solve(build: HloBuilder, op: tf.SolvingOp) -> SSAValue:
    matrix, size = _matrices(build, op)
    if isinstance(op, tf.MatrixSolveOp):
        rhs = Term(build, op.rhs).widened()
    else:
        row, column = (matrix.of(build.iota(i32, (size, size), axis)) for axis in (0, 1))
        rhs = matrix.like(1).where(row.compare("EQ", column), 0).broadcast_to(matrix.dims)
    last = len(matrix.dims) - 1
    solved, _ = _eliminated(matrix.of(build.concatenate([matrix.value, rhs.value], last)), size)
    return build.slice_axis(solved.value, last, size, size + rhs.dims[-1])


@lowers(tf.MatrixDeterminantOp)
def determinant(build: HloBuilder, op: tf.MatrixDeterminantOp) -> SSAValue:
    matrix, size = _matrices(build, op)
    return build.reshape(_eliminated(matrix, size)[1].value, matrix.dims[:-2])


@lowers(tf.CrossOp)
def cross(build: HloBuilder, op: tf.CrossOp) -> SSAValue:
    a, b = ([_part(x.widened(), -1, i) for i in range(3)] for x in terms_of(build, op.operands))
    parts = [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]
    return build.concatenate([part.value for part in parts], len(a[0].dims) - 1)
