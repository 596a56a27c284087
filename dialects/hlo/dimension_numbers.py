"""Which axis of a convolution's operands is which: `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`."""

from functools import lru_cache
from typing import NamedTuple

from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from conv_opt.dialects.hlo.attributes import parse_ints
from conv_opt.ir.layout import Layout, is_permutation
from conv_opt.ir.properties import Property, expect


class DimensionNumbers(NamedTuple):
    input: Layout
    kernel: Layout
    """Its `batch` is the axis of the output features, and its `channel` that of the input's."""
    output: Layout

    def __str__(self) -> str:
        axes = (
            ", ".join(layout.arrange(batch, list(map(str, range(len(layout.spatial)))), channel))
            for layout, (batch, channel) in zip(self, _LETTERS, strict=True)
        )
        return "[{}]x[{}]->[{}]".format(*axes)


_LETTERS = (("b", "f"), ("o", "i"), ("b", "f"))
_RAW_FIELDS = (
    ("input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"),
    (
        "kernel_output_feature_dimension",
        "kernel_input_feature_dimension",
        "kernel_spatial_dimensions",
    ),
    ("output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"),
)


def filter_layout(rank: int, swapped: bool = False) -> Layout:
    """TensorFlow's `[0, 1, i, o]`, or `[0, 1, o, i]` as the input's gradient reads it."""
    spatial = tuple(range(rank - 2))
    return Layout(rank - 2, rank - 1, spatial) if swapped else Layout(rank - 1, rank - 2, spatial)


def parse_dimension_numbers(parser: AttrParser) -> DimensionNumbers:
    position = parser.pos
    raw = parser.parse_optional_keyword("raw")
    layouts = _parse_raw(parser) if raw else _parse_compact(parser)
    if not all(is_permutation(layout.to_channels_last) for layout in layouts):
        parser.raise_error("the dimension numbers must name each axis once", position)
    if len({layout.rank for layout in layouts}) > 1:
        parser.raise_error("the input, kernel and output need the same spatial axes", position)
    return DimensionNumbers(*layouts)


def _parse_compact(parser: AttrParser) -> list[Layout]:
    input = _parse_layout(parser, *_LETTERS[0])
    parser.parse_keyword("x")
    kernel = _parse_layout(parser, *_LETTERS[1])
    parser.parse_punctuation("->")
    return [input, kernel, _parse_layout(parser, *_LETTERS[2])]


def _parse_layout(parser: AttrParser, batch: str, channel: str) -> Layout:
    def parse_axis() -> int | str:
        number = parser.parse_optional_integer(allow_boolean=False)
        return parser.parse_keyword_in((batch, channel)) if number is None else number

    position = parser.pos
    axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_axis)
    places, spatial = {name: place for place, name in enumerate(axes)}, range(len(axes) - 2)
    if set(places) != {batch, channel, *spatial}:
        message = f"expected '{batch}', '{channel}' and the spatial axes from 0 up, each once"
        parser.raise_error(message, position)
    return Layout(places[batch], places[channel], tuple(places[axis] for axis in spatial))


def _parse_raw(parser: AttrParser) -> list[Layout]:
    """input_batch_dimension = 0, input_spatial_dimensions = [1, 2], ..."""
    numbers, lists = dict[str, int](), dict[str, tuple[int, ...]]()
    while True:
        key = parser.parse_keyword_in([key for keys in _RAW_FIELDS for key in keys])
        parser.parse_punctuation("=")
        if key.endswith("dimensions"):
            lists[key] = parse_ints(parser)
        else:
            numbers[key] = parser.parse_integer(allow_boolean=False)
        if not parser.parse_optional_punctuation(","):
            break
    return [
        Layout(numbers.get(batch, 0), numbers.get(channel, 0), lists.get(spatial, ()))
        for batch, channel, spatial in _RAW_FIELDS
    ]


class DimensionNumbersAttr(Data[DimensionNumbers]):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> DimensionNumbers:
        with parser.in_angle_brackets():
            return parse_dimension_numbers(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class ConvAttr(DimensionNumbersAttr):
    name = "stablehlo.conv"


def dimension_numbers(kind: type[DimensionNumbersAttr]) -> Property[DimensionNumbers]:
    @lru_cache(maxsize=64)
    def encode(numbers: DimensionNumbers) -> Attribute:
        return kind(numbers)

    return Property(f"#{kind.name} attribute", lambda value: expect(value, kind).data, encode)
