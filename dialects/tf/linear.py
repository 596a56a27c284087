"""Matrix products."""

from collections.abc import Sequence

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, var_operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.diagnostics import Declined
from conv_opt.dialects.tf.base import (
    COMPLEX,
    FLOATS,
    SIGNED,
    UNSIGNED,
    SingleResultOp,
    define_typed,
)
from conv_opt.dialects.tf.checks import broadcast_or_fail, require_same_element, same_size
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import NUMBER, TENSOR, one_of
from conv_opt.ir.layers import LayerInterface, WeightAxes
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, Size, Sizes, ranked, require
from conv_opt.ir.tensors import dtype_of, element_of, is_tensor, rank_of, shape_of
from conv_opt.lazy import Array, np


class MatrixProductOp(SingleResultOp, LayerInterface):
    a = operand_def(NUMBER)
    b = operand_def(NUMBER)

    @property
    def transposes(self) -> tuple[bool, bool]:
        """Whether the last two axes of each operand are swapped first."""
        raise NotImplementedError

    def _product_shape(self, a: Shape, b: Shape) -> Shape:
        if a is None or b is None:
            return None
        require(min(len(a), len(b)) >= 2, "requires operands to have rank at least two")
        (rows, left), (right, columns) = (
            shape[:-3:-1] if swapped else shape[-2:]
            for shape, swapped in zip((a, b), self.transposes, strict=True)
        )
        require(
            shapes.compatible((left,), (right,)), f"has inner sizes that differ: {left} and {right}"
        )
        return (*(shapes.broadcast(a[:-2], b[:-2]) or ()), rows, columns)

    def infer_shape(self) -> Shape:
        return self._product_shape(shape_of(self.a), shape_of(self.b))

    def work(self) -> int:
        inner = (shape_of(self.a) or (0, 0))[-2 if self.transposes[0] else -1]
        return shapes.count((*(self.infer_shape() or ()), inner)) or 0

    def weight_axes(self, shape: tuple[int, ...], channels: int) -> WeightAxes:
        require(len(shape) >= 2, "has weights of rank 0 or 1")
        return WeightAxes(len(shape) - 1 - self.transposes[1])

    def contracted_axes(self) -> tuple[int, int] | None:
        left, right = rank_of(self.a) or 0, rank_of(self.b) or 0
        if min(left, right) < 2:
            return None
        return left - 1 - self.transposes[0], right - 2 + self.transposes[1]


@define_typed(one_of(f"{FLOATS} {COMPLEX} {UNSIGNED} i32 i64"))
class MatMulOp(MatrixProductOp):
    name = "tf.MatMul"
    grad_a = properties.boolean(False)
    grad_b = properties.boolean(False)
    transpose_a = properties.boolean(False)
    transpose_b = properties.boolean(False)

    @property
    def transposes(self) -> tuple[bool, bool]:
        return self.transpose_a, self.transpose_b

    def infer_shape(self) -> Shape:
        return self._product_shape(ranked(shape_of(self.a), 2), ranked(shape_of(self.b), 2))

    def check(self) -> None:
        require_same_element(self.a, self.b, self.result)

    def evaluate(self, a: Array, b: Array) -> Array:
        self._product_shape(ranked(a.shape, 2), ranked(b.shape, 2))
        return (a.T if self.transpose_a else a) @ (b.T if self.transpose_b else b)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return None if self.transpose_a else (*sizes.dims(self.a)[:1], None)


class BatchMatrixProductOp(MatrixProductOp):
    adj_x = properties.boolean(False)
    adj_y = properties.boolean(False)
    grad_x = properties.boolean(False)
    grad_y = properties.boolean(False)

    @property
    def transposes(self) -> tuple[bool, bool]:
        return self.adj_x, self.adj_y

    def _check_result(self, broadcasts: bool) -> None:
        """The verifier compares the result with the operands, but not their inner sizes."""
        require_same_element(self.a, self.b, self.result)
        for side, value in (("lhs", self.a), ("rhs", self.b)):
            require(
                rank_of(value) not in (0, 1), f"requires {side} operand to have rank at least two"
            )
        a, b, result = map(shape_of, (self.a, self.b, self.result))
        if a is None or b is None:
            return
        sides = f"batch dimensions for lhs shape '{self.a.type}' and rhs shape '{self.b.type}'"
        batch: Sizes = ()
        if broadcasts:
            batch = (
                broadcast_or_fail((a[:-2], b[:-2]), f"found incompatible broadcast {sides}") or ()
            )
        else:
            require(all(map(same_size, a[:-2], b[:-2])), f"found mismatching {sides}")
        if result is None:
            return
        rank = max(len(a), len(b))
        require(
            len(result) == rank, f"found invalid output rank, expected {rank} but got {len(result)}"
        )
        for size, given in zip(batch, result, strict=False):
            require(
                same_size(size, given),
                f"has mismatching input batch dimension {size} and output batch dimension {given}",
            )
        rows, columns = a[-1 if self.adj_x else -2], b[-2 if self.adj_y else -1]
        for side, size, given in (("row", rows, result[-2]), ("col", columns, result[-1])):
            require(
                same_size(size, given),
                f"found invalid output dimension on {side}, expected {size} but got {given}",
            )

    def evaluate(self, *operands: Array) -> Array:
        self._product_shape(operands[0].shape, operands[1].shape)
        a, b = (
            x.swapaxes(-1, -2).conj() if adjoint else x
            for x, adjoint in zip(operands, self.transposes, strict=True)
        )
        return np.matmul(
            a, b, dtype=np.result_type(a, b, dtype_of(self.result) if a.dtype.kind in "iu" else a)
        )


@define_typed(one_of(f"{FLOATS} {COMPLEX} i32 i64"))
class BatchMatMulOp(BatchMatrixProductOp):
    name = "tf.BatchMatMul"

    def check(self) -> None:
        self._check_result(broadcasts=False)


@define_typed(one_of(f"{FLOATS} {COMPLEX} {UNSIGNED} i16 i32 i64"))
class BatchMatMulV2Op(BatchMatrixProductOp):
    name = "tf.BatchMatMulV2"

    def check(self) -> None:
        self._check_result(broadcasts=True)


@define_typed(
    one_of(f"{FLOATS} {COMPLEX} {SIGNED} ui8"), output=one_of(f"{FLOATS} {COMPLEX} i16 i32 i64")
)
class BatchMatMulV3Op(BatchMatrixProductOp):
    """Its result may be wider than its operands."""

    name = "tf.BatchMatMulV3"

    def infer_element(self) -> Attribute:
        return element_of(self.result if is_tensor(self.result) else self.a)


@define_op
class EinsumOp(SingleResultOp, LayerInterface):
    name = "tf.Einsum"
    inputs = var_operand_def(TENSOR)
    equation = properties.string()

    def check(self) -> None:
        require(1 <= len(self.inputs) <= 2, "must have 1 or 2 operands")

    def labels(self) -> tuple[list[list[str]], list[str]] | None:
        """A label per axis of each operand and of the result. None if a rank is not known.

        The axes that `...` stands for are labelled "0", "1" and so on, from the last one.
        """
        known = self._ranked_shapes()
        return self._labels(known) if len(known) == len(self.inputs) else None

    def _ranked_shapes(self) -> list[Sizes]:
        return [shape for shape in map(shape_of, self.inputs) if shape is not None]

    def _labels(self, known: Sequence[Sizes]) -> tuple[list[list[str]], list[str]]:
        left, arrow, right = self.equation.replace(" ", "").partition("->")
        terms = left.split(",")
        require(
            arrow and len(terms) == len(self.inputs),
            "has an equation that doesn't fit its operands",
        )
        extra = [len(s) - len(t.replace("...", "")) for t, s in zip(terms, known, strict=True)]
        inputs = [_expanded(term, count) for term, count in zip(terms, extra, strict=True)]
        require(
            list(map(len, inputs)) == list(map(len, known)),
            "has an equation that doesn't fit its operands",
        )
        return inputs, _expanded(right, max(extra))

    def _sizes(self, inputs: list[list[str]], known: Sequence[Sizes]) -> dict[str, Size]:
        sizes: dict[str, Sizes] = {}
        for labels, shape in zip(inputs, known, strict=True):
            for label, size in zip(labels, shape, strict=True):
                combine = shapes.broadcast if label.isdigit() else shapes.merge
                sizes[label] = combine(sizes.get(label, (size,)), (size,)) or ()
        return {label: size for label, (size,) in sizes.items()}

    def infer_shape(self) -> Shape:
        if (labels := self.labels()) is None:
            return None
        sizes = self._sizes(labels[0], self._ranked_shapes())
        require(sizes.keys() >= set(labels[1]), "has a result label that no operand has")
        return tuple(sizes[label] for label in labels[1])

    def work(self) -> int:
        if (labels := self.labels()) is None:
            return 0
        return shapes.count(list(self._sizes(labels[0], self._ranked_shapes()).values())) or 0

    def evaluate(self, *inputs: Array) -> Array:
        given = [input.shape for input in inputs]
        self._sizes(self._labels(given)[0], given)  # NumPy would broadcast named axes too.
        left, _, right = self.equation.replace(" ", "").partition("->")
        distinct = "".join(dict.fromkeys(right.replace("...", "."))).replace(".", "...")
        output = np.einsum(f"{left}->{distinct}", *inputs, optimize=True)
        return output if distinct == right else _on_diagonal(output, distinct, right)

    def weight_axes(self, shape: tuple[int, ...], channels: int) -> WeightAxes:
        operands, result = self.labels() or ([], [])
        if not result or operands[1].count(result[-1]) != 1:
            raise Declined("not folded: the layer's channels are not an axis of its weights")
        return WeightAxes(operands[1].index(result[-1]))


def _on_diagonal(array: Array, term: str, wider: str) -> Array:
    """A label that a result repeats puts its values on that diagonal, which NumPy refuses."""
    extra = array.ndim - len(term.replace("...", ""))
    sizes = dict(zip(_expanded(term, extra), array.shape, strict=True))
    output = np.zeros([sizes[label] for label in _expanded(wider, extra)], array.dtype)
    np.einsum(f"{wider}->{term}", output)[...] = array
    return output


def _expanded(term: str, extra: int) -> list[str]:
    before, ellipsis, after = term.partition("...")
    return [*before, *(str(axis) for axis in reversed(range(extra if ellipsis else 0))), *after]
