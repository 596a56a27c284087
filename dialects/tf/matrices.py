"""Small linear algebra, as geometry needs it: solving, inverting, determinants, cross products."""

from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.tf.base import COMPLEX, SingleResultOp, define_typed
from conv_opt.dialects.tf.checks import require_same_type, same_size
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INEXACT, REAL, TENSOR, one_of
from conv_opt.ir.layout import Permutation
from conv_opt.ir.permuting import Move, PermuteInterface, uniform_move
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import Array, np

_SOLVABLE = one_of(f"f16 f32 f64 {COMPLEX}")


def _square(shape: Shape) -> Shape:
    square = shape is None or (len(shape) >= 2 and same_size(shape[-2], shape[-1]))
    require(square, "needs square matrices")
    return shape


class SquareMatrixOp(SingleResultOp):
    """Operand 0 holds a batch of square matrices."""

    def work(self) -> int:
        shape = shape_of(self.operands[0]) or (0,)
        return shapes.count((*shape, shape[-1])) or 0


class SolvingOp(SquareMatrixOp):
    """The interpreter refuses a singular matrix, as TensorFlow does."""

    adjoint = properties.boolean(False)

    def _oriented(self, matrix: Array) -> Array:
        _square(matrix.shape)
        return matrix.swapaxes(-1, -2).conj() if self.adjoint else matrix

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.operands[-1])


@define_typed(_SOLVABLE)
class MatrixInverseOp(SolvingOp):
    name = "tf.MatrixInverse"
    input = operand_def(INEXACT)

    def infer_shape(self) -> Shape:
        return _square(shape_of(self.input))

    def evaluate(self, matrix: Array) -> Array:
        return np.linalg.inv(self._oriented(matrix))


@define_typed(_SOLVABLE)
class MatrixSolveOp(SolvingOp):
    name = "tf.MatrixSolve"
    matrix = operand_def(INEXACT)
    rhs = operand_def(INEXACT)

    def _shape_for(self, matrix: Shape, rhs: Shape) -> Shape:
        require(element_of(self.matrix) == element_of(self.rhs), "needs one element type")
        matrix = _square(matrix)
        return shapes.merge(matrix and (*matrix[:-1], None), rhs)

    def infer_shape(self) -> Shape:
        return self._shape_for(shape_of(self.matrix), shape_of(self.rhs))

    def evaluate(self, matrix: Array, rhs: Array) -> Array:
        self._shape_for(matrix.shape, rhs.shape)
        return np.linalg.solve(self._oriented(matrix), rhs)


@define_typed(TENSOR)
class MatrixDeterminantOp(SquareMatrixOp):
    name = "tf.MatrixDeterminant"
    input = operand_def(TENSOR)

    def infer_shape(self) -> Shape:
        require(INEXACT.predicate(self.input.type), "needs floats or complex numbers")
        shape = _square(shape_of(self.input))
        return shape and shape[:-2]

    def evaluate(self, matrix: Array) -> Array:
        return np.linalg.det(matrix)


@define_typed(REAL)
class CrossOp(SingleResultOp, PermuteInterface):
    name = "tf.Cross"
    a = operand_def(REAL)
    b = operand_def(REAL)

    def check(self) -> None:
        require_same_type(self)

    def _shape_for(self, a: Shape, b: Shape) -> Shape:
        shape = shapes.merge(a, b)
        require(shape is None or (shape and same_size(shape[-1], 3)), "needs vectors of length 3")
        return shape

    def infer_shape(self) -> Shape:
        return self._shape_for(shape_of(self.a), shape_of(self.b))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.a)

    def evaluate(self, a: Array, b: Array) -> Array:
        self._shape_for(a.shape, b.shape)
        return np.cross(a, b)

    def permuted(self, p: Permutation) -> Move:
        require(p[-1:] == (len(p) - 1,), "needs its vectors along the last axis")
        return uniform_move(self, p, (0, 1))
