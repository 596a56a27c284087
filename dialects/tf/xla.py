"""`tf.XlaConvV2`: HLO's convolution as a tf op, which can sum int8 products in i32."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects.tf.base import SingleResultOp, pairs, require_rank, to_ints
from conv_opt.ir import properties
from conv_opt.ir.constraints import INDEX, NUMBER
from conv_opt.ir.layout import Layout, is_permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, ShapeError, require
from conv_opt.ir.tensors import dtype_of, element_of, shape_of
from conv_opt.lazy import Array

if TYPE_CHECKING:
    from conv_opt.dialects.hlo.general_convolution import GeneralConvolution

# The field numbers in xla.ConvolutionDimensionNumbers for the input, the kernel and the output:
# the batch (of the kernel, its output features), the features, and the spatial axes.
_LAYOUT_FIELDS = ((7, 8, 11), (4, 3, 6), (9, 10, 12))
_OPERAND_PRECISION = 1
_PRECISIONS = ("DEFAULT", "HIGH", "HIGHEST")
_NUMBER, _LIST = 0, 2
"""The two wire types that these protocol buffers use."""


@define_op
class XlaConvV2Op(SingleResultOp):
    """The result's type says what to sum in, so its constructor needs `type`."""

    name = "tf.XlaConvV2"
    lhs = operand_def(NUMBER)
    rhs = operand_def(NUMBER)
    window_strides = operand_def(INDEX)
    padding = operand_def(INDEX)
    lhs_dilation = operand_def(INDEX)
    rhs_dilation = operand_def(INDEX)
    feature_group_count = operand_def(INDEX)
    batch_group_count = properties.integer(1)
    dimension_numbers = properties.string()
    precision_config = properties.string()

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

    @property
    def precisions(self) -> tuple[str, ...]:
        fields = _decode(self.precision_config)
        levels = fields.pop(_OPERAND_PRECISION, [])
        known = not fields and len(levels) <= 2 and max(levels, default=0) < len(_PRECISIONS)
        require(known, "has a precision_config that is not one precision per operand")
        return tuple(_PRECISIONS[level] for level in levels)

    def _general(self, window: Sequence[tuple[int, ...]]) -> "GeneralConvolution":
        # Imported late, so that the tf dialect starts without HLO's ops.
        from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbers
        from conv_opt.dialects.hlo.general_convolution import GeneralConvolution

        strides, padding, lhs_dilation, rhs_dilation, groups = window
        require(len(groups) == 1, "requires feature_group_count to be a scalar")
        numbers = DimensionNumbers(*_decode_layouts(self.dimension_numbers))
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

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def infer_shape(self) -> Shape:
        if (conv := self.general) is None:
            return (None,) * _decode_layouts(self.dimension_numbers)[0].rank
        return conv.result_shape(shape_of(self.lhs), shape_of(self.rhs))

    def work(self) -> int:
        return conv.work(shape_of(self.lhs), shape_of(self.rhs)) if (conv := self.general) else 0

    def evaluate(self, lhs: Array, rhs: Array, *window: Array) -> Array:
        return self._general(list(map(to_ints, window))).evaluate(lhs, rhs, dtype_of(self.result))


def encode_dimension_numbers(image: Layout) -> str:
    """For an input and a result in this layout, and a kernel in that of TensorFlow's filters."""
    kernel = Layout(image.rank - 1, image.rank - 2, tuple(range(image.rank - 2)))
    fields: dict[int, list[int]] = {}
    for layout, (batch, channel, spatial) in zip(
        (image, kernel, image), _LAYOUT_FIELDS, strict=True
    ):
        for field, axis in ((batch, layout.batch), (channel, layout.channel)):
            fields[field] = [field << 3 | _NUMBER, axis] if axis else []
        fields[spatial] = [spatial << 3 | _LIST, len(layout.spatial), *layout.spatial]
    return bytes(byte for field in sorted(fields) for byte in fields[field]).decode()


def _decode_layouts(message: str) -> list[Layout]:
    fields = _decode(message)
    layouts = [
        Layout(
            fields.get(batch, [0])[-1], fields.get(channel, [0])[-1], (*fields.get(spatial, ()),)
        )
        for batch, channel, spatial in _LAYOUT_FIELDS
    ]
    for layout in layouts:
        fits = layout.rank == layouts[0].rank and is_permutation(layout.to_channels_last)
        require(fits, "has dimension numbers that don't name each axis once")
    return layouts


def _decode(message: str) -> dict[int, list[int]]:
    """The fields of a protocol buffer that holds only small integers and lists of them."""
    fields: dict[int, list[int]] = {}
    data = iter(message.encode(errors="surrogateescape"))

    def take() -> int:
        # A byte from 128 up would continue in the next, which no axis or precision needs.
        if (byte := next(data, 128)) >= 128:
            raise ShapeError("has a malformed dimension_numbers or precision_config")
        return byte

    for key in data:
        require(
            key < 128 and key & 7 in (_NUMBER, _LIST), "has an unknown field in a protocol buffer"
        )
        length = take() if key & 7 == _LIST else 1
        fields.setdefault(key >> 3, []).extend([take() for _ in range(length)])
    return fields
