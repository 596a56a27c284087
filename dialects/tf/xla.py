"""HLO's convolution and matrix product as tf ops, which can sum int8 products in i32."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects.tf import protos
from conv_opt.dialects.tf.base import SingleResultOp, TFOp, pairs, to_ints
from conv_opt.dialects.tf.checks import require_rank
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INDEX, NUMBER, TENSOR
from conv_opt.ir.layout import permute
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, Sizes, require
from conv_opt.ir.tensors import dtype_of, element_of, shape_of
from conv_opt.lazy import Array, np

if TYPE_CHECKING:
    from conv_opt.dialects.hlo.general_convolution import GeneralConvolution

_OPERAND_PRECISION = 1
_PRECISIONS = ("DEFAULT", "HIGH", "HIGHEST")
_DOT_FIELDS = (3, 4, 1, 2)
"""In xla.DotDimensionNumbers: the batch axes of each operand, then the contracted ones."""


class XlaProductOp(SingleResultOp):
    """The result's type says what to sum in, so its constructor needs `type`."""

    dimension_numbers = properties.string()
    precision_config = properties.string()

    @property
    def precisions(self) -> tuple[str, ...]:
        """One for each operand."""
        fields = protos.decode(self.precision_config)
        levels = fields.pop(_OPERAND_PRECISION, [])
        known = not fields and len(levels) <= 2 and max(levels, default=0) < len(_PRECISIONS)
        require(known, "has a precision_config that is not one precision per operand")
        return tuple(_PRECISIONS[level] for level in (*levels, 0, 0)[:2])

    def infer_element(self) -> Attribute:
        return element_of(self.result)


@define_op
class XlaConvV2Op(XlaProductOp):
    name = "tf.XlaConvV2"
    lhs = operand_def(NUMBER)
    rhs = operand_def(NUMBER)
    window_strides = operand_def(INDEX)
    padding = operand_def(INDEX)
    lhs_dilation = operand_def(INDEX)
    rhs_dilation = operand_def(INDEX)
    feature_group_count = operand_def(INDEX)
    batch_group_count = properties.integer(1)

    def check(self) -> None:
        require_rank(self.window_strides, 1, "window_strides")
        require_rank(self.lhs_dilation, 1, "lhs_dilation")
        require_rank(self.rhs_dilation, 1, "rhs_dilation")
        require_rank(self.feature_group_count, 0, "feature_group_count")
        padding = shape_of(self.padding)
        is_pairs = padding is None or (len(padding) == 2 and padding[1] in (2, None))
        require(is_pairs, "requires padding to be a matrix of two columns")

    @property
    def general(self) -> "GeneralConvolution | None":
        """None if one of the five operands after the kernel is only known at run time."""
        known = [ints for value in self.operands[2:] if (ints := static_ints(value)) is not None]
        return self._general(known) if len(known) == len(self.operands[2:]) else None

    def _general(self, window: Sequence[tuple[int, ...]]) -> "GeneralConvolution":
        # Imported late, so that the tf dialect starts without HLO's ops.
        from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbers
        from conv_opt.dialects.hlo.general_convolution import GeneralConvolution

        strides, padding, lhs_dilation, rhs_dilation, groups = window
        require(len(groups) == 1, "requires feature_group_count to be a scalar")
        numbers = DimensionNumbers(*protos.decode_layouts(self.dimension_numbers))
        ones = (1,) * len(numbers.input.spatial)
        return GeneralConvolution(
            numbers,
            strides,
            pairs(padding),
            lhs_dilation or ones,
            rhs_dilation or ones,
            groups[0],
            self.batch_group_count,
        )

    def infer_shape(self) -> Shape:
        if (conv := self.general) is None:
            return (None,) * protos.decode_layouts(self.dimension_numbers)[0].rank
        return conv.result_shape(shape_of(self.lhs), shape_of(self.rhs))

    def work(self) -> int:
        return conv.work(shape_of(self.lhs), shape_of(self.rhs)) if (conv := self.general) else 0

    def evaluate(self, lhs: Array, rhs: Array, *window: Array) -> Array:
        return self._general(list(map(to_ints, window))).evaluate(lhs, rhs, dtype_of(self.result))


@define_op
class XlaDotV2Op(XlaProductOp):
    """The result has the batch axes, the other axes of `lhs`, then the other axes of `rhs`."""

    name = "tf.XlaDotV2"
    lhs = operand_def(NUMBER)
    rhs = operand_def(NUMBER)

    @staticmethod
    def encode(numbers: Sequence[Sequence[int]]) -> str:
        return protos.encode(dict(zip(_DOT_FIELDS, numbers, strict=True)))

    @property
    def numbers(self) -> tuple[tuple[int, ...], ...]:
        """The batch axes of each operand, then the contracted ones."""
        fields = protos.decode(self.dimension_numbers)
        return tuple(tuple(fields.get(field, ())) for field in _DOT_FIELDS)

    def _axes(self, side: int, rank: int) -> list[tuple[int, ...]]:
        """The batch, free and contracted axes of an operand."""
        batch, contracted = self.numbers[side::2]
        free = tuple(axis for axis in range(rank) if axis not in batch + contracted)
        fits = len(batch + free + contracted) == rank
        require(fits, "has dimension numbers that don't fit its operands")
        return [batch, free, contracted]

    def _product_shape(self, *operands: Sizes) -> Sizes:
        left, right = (
            [permute(shape, axes) for axes in self._axes(side, len(shape))]
            for side, shape in enumerate(operands)
        )
        shapes.merge(left[2], right[2])
        return (*(shapes.merge(left[0], right[0]) or ()), *left[1], *right[1])

    def infer_shape(self) -> Shape:
        lhs, rhs = map(shape_of, self.operands)
        return None if lhs is None or rhs is None else self._product_shape(lhs, rhs)

    def work(self) -> int:
        if (result := self.infer_shape()) is None:
            return 0
        return shapes.count((*result, *permute(shape_of(self.lhs) or (), self.numbers[2]))) or 0

    def evaluate(self, lhs: Array, rhs: Array) -> Array:
        from conv_opt.dialects.hlo.kernels import as_matrices, summing_dtype

        shape = [size or 0 for size in self._product_shape(lhs.shape, rhs.shape)]
        dtype = summing_dtype(dtype_of(self.result), lhs, rhs)
        left, right = (
            as_matrices(x.astype(dtype, copy=False), self._axes(side, x.ndim))
            for side, x in enumerate((lhs, rhs))
        )
        return np.matmul(left, right.swapaxes(1, 2)).reshape(shape)


@define_op
class XlaShardingOp(TFOp):
    """It tells XLA how to spread its operand over devices, so no pass moves or drops it."""

    name = "tf.XlaSharding"
    input = operand_def(TENSOR)
    output = result_def(TENSOR)
    sharding = properties.string("")
    _XlaSharding = properties.string("")

    def infer_shape(self) -> Shape:
        return shape_of(self.input)

    def evaluate(self, input: Array) -> Array:
        return input
