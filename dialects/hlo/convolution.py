"""HLO's one convolution, which also expresses both gradients."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, i1
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.analysis.sizes import MAX_INTS, PartialDims, SizeAnalysis
from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import attributes
from conv_opt.dialects.hlo.attributes import Dimensions, KeywordAttr, PrecisionAttr, parse_ints
from conv_opt.dialects.hlo.base import SingleResultOp, require_one_element
from conv_opt.dialects.hlo.dimension_numbers import (
    ConvAttr,
    DimensionNumbers,
    dimension_numbers,
    filter_layout,
    parse_dimension_numbers,
)
from conv_opt.dialects.hlo.general_convolution import GeneralConvolution
from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_key, parse_operands
from conv_opt.ir import geometry, properties
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.dense import DenseAttr, Elements, elements_of
from conv_opt.ir.geometry import Pads
from conv_opt.ir.layers import ForwardInterface, WeightAxes
from conv_opt.ir.layout import Layout, Permutation, permute
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import LayoutSensitiveInterface, Move
from conv_opt.ir.properties import Property, expect
from conv_opt.ir.shapes import Shape, Sizes, ranked, require
from conv_opt.ir.tensors import dtype_of, element_of, is_tensor, scalar_in, shape_of
from conv_opt.lazy import Array, np
from conv_opt.rewrite.builder import Builder


def flags(*, dense: bool = False) -> Property[tuple[bool, ...]]:
    """One boolean per axis: `array<i1: true, false>`, or in MHLO `dense<[true, false]>`."""

    def decode(attribute: Attribute) -> tuple[bool, ...]:
        stock: Any = attribute
        if isinstance(attribute, DenseArrayBase) and stock.elt_type == i1:
            return tuple(map(bool, stock.get_values()))
        elements = elements_of(stock)
        if elements is None or elements.scalar.bits != 1 or elements.count > MAX_INTS:
            raise TypeError("expected booleans")
        return tuple(map(bool, elements.values()))

    def encode(values: Sequence[bool]) -> Attribute:
        if dense:
            return DenseAttr(Elements.from_values(values, (len(values),), i1))
        return DenseArrayBase.from_list(i1, values)

    return Property("i1 dense array attribute", decode, encode, ())


def precisions(kind: type[KeywordAttr]) -> Property[tuple[str, ...]]:
    def decode(attribute: Attribute) -> tuple[str, ...]:
        return tuple(expect(item, kind).data for item in expect(attribute, ArrayAttr).data)

    @lru_cache(maxsize=16)
    def encode(words: tuple[str, ...]) -> Attribute:
        return ArrayAttr(map(kind, words))

    return Property("precision config attribute", decode, encode, ())


def _parse_pads(parser: Parser) -> Pads:
    def parse_pair() -> tuple[int, int]:
        position, pair = parser.pos, parse_ints(parser)
        if len(pair) != 2:
            parser.raise_error("expected a low and a high padding", position)
        return pair

    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_pair))


def _parse_flags(parser: Parser) -> list[bool]:
    return parser.parse_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: bool(parser.parse_integer())
    )


_WINDOW: dict[str, tuple[str, Callable[[Parser], object]]] = {
    "stride": ("window_strides", parse_ints),
    "pad": ("padding", _parse_pads),
    "lhs_dilate": ("lhs_dilation", parse_ints),
    "rhs_dilate": ("rhs_dilation", parse_ints),
    "reverse": ("window_reversal", _parse_flags),
}
"""The fields of `window = {...}`, each with its property and its parser."""


class Convolution(CustomSyntax, SingleResultOp, ForwardInterface, LayoutSensitiveInterface):
    """An absent window property reads as (). `general` fills in the defaults."""

    FLAGS: ClassVar[tuple[str, str]] = ("false", "true")
    """How `reverse = [...]` spells them."""

    lhs = operand_def(TENSOR)
    rhs = operand_def(TENSOR)
    window_strides = Dimensions(())
    padding = attributes.padding()
    lhs_dilation = Dimensions(())
    rhs_dilation = Dimensions(())
    window_reversal = flags()
    dimension_numbers = dimension_numbers(ConvAttr)
    feature_group_count = properties.integer()
    batch_group_count = properties.integer()
    precision_config = precisions(PrecisionAttr)

    @property
    def general(self) -> GeneralConvolution:
        numbers = self.dimension_numbers
        ones = (1,) * len(numbers.input.spatial)
        return GeneralConvolution(
            numbers,
            strides=self.window_strides or ones,
            pads=self.padding or ((0, 0),) * len(ones),
            lhs_dilation=self.lhs_dilation or ones,
            rhs_dilation=self.rhs_dilation or ones,
            feature_groups=self.feature_group_count,
            batch_groups=self.batch_group_count,
        )

    @property
    def reversed_axes(self) -> tuple[int, ...]:
        """The axes of `rhs` that are read backwards."""
        axes = zip(self.dimension_numbers.kernel.spatial, self.window_reversal, strict=False)
        return tuple(axis for axis, flag in axes if flag)

    def check(self) -> None:
        if scalar_in(self.lhs) and scalar_in(self.rhs):
            require_one_element(self.lhs, self.rhs)
        require(len(self.precision_config) <= 2, "expects at most one precision per operand")
        rank = len(self.dimension_numbers.input.spatial)
        require(len(self.window_reversal) in (0, rank), f"expects {rank} flags to reverse by")

    def infer_element(self) -> Attribute:
        """The result may be wider than the operands."""
        return element_of(self.result if is_tensor(self.result) else self.lhs)

    def infer_shape(self) -> Shape:
        return self.general.result_shape(shape_of(self.lhs), shape_of(self.rhs))

    def work(self) -> int:
        return self.general.work(shape_of(self.lhs), shape_of(self.rhs))

    def evaluate(self, lhs: Array, rhs: Array) -> Array:
        return self.general.evaluate(lhs, np.flip(rhs, self.reversed_axes), dtype_of(self.result))

    def print_head(self, printer: Printer) -> Collection[str]:
        printer.print_operands(self.operands)
        fields = ", ".join(
            f"{field} = {self._format(getattr(self, key))}"
            for field, (key, _) in _WINDOW.items()
            if key in self.properties
        )
        printer.print_string(f" dim_numbers = {self.dimension_numbers}, window = {{{fields}}}")
        return ["dimension_numbers", *(key for key, _ in _WINDOW.values())]

    def _format(self, value: Any) -> str:
        if isinstance(value, int):
            return self.FLAGS[value] if isinstance(value, bool) else str(value)
        return f"[{', '.join(map(self._format, value))}]"

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        def parse_field() -> None:
            position, (key, parse) = parser.pos, _WINDOW[parser.parse_keyword_in(list(_WINDOW))]
            if key in settings:
                parser.raise_error("this field of the window is given twice", position)
            parser.parse_punctuation("=")
            settings[key] = parse(parser)

        with parser.in_parens():
            operands = parse_operands(parser)
        parse_key(parser, "dim_numbers")
        settings: dict[str, Any] = {"dimension_numbers": parse_dimension_numbers(parser)}
        parser.parse_punctuation(",")
        parse_key(parser, "window")
        parser.parse_comma_separated_list(parser.Delimiter.BRACES, parse_field)
        return operands, settings

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        input, _, output = self.dimension_numbers
        batch = sizes.dims(self.lhs)[input.batch] if self.batch_group_count == 1 else None
        return output.arrange(batch, [None] * len(output.spatial), None)

    def layer_kind(self) -> str | None:
        kernel = self.dimension_numbers.kernel
        per_group = (shape_of(self.rhs) or (None,) * kernel.rank)[kernel.channel]
        prefix = "depthwise_" if self.feature_group_count > 1 and per_group == 1 else ""
        suffix = "_transpose" if max(self.lhs_dilation, default=1) > 1 else ""
        return f"{prefix}conv{len(kernel.spatial)}d{suffix}"

    def output_channel_axis(self, rank: int) -> int:
        return self.dimension_numbers.output.channel

    def weight_axes(self, shape: tuple[int, ...], channels: int) -> WeightAxes:
        return WeightAxes(self.dimension_numbers.kernel.batch)

    def forward_geometry(self) -> geometry.Convolution | None:
        general, layout = self.general, self.dimension_numbers.input
        if max(general.lhs_dilation, default=1) > 1 or general.batch_groups > 1:
            return None
        input, kernel = (ranked(shape_of(x), layout.rank) for x in self.operands)
        filter = permute(kernel, self.filter_order())
        conv = geometry.Convolution(layout, general.window(kernel), input, filter)
        return None if self.sums_over_batch else conv

    def filter_order(self) -> Permutation:
        kernel = self.dimension_numbers.kernel
        return (*kernel.spatial, kernel.channel, kernel.batch)

    def set_padding(self, pads: Pads, input_sizes: Sizes) -> None:
        self.padding = pads

    @property
    def sums_over_batch(self) -> bool:
        """Whether it is a filter's gradient: both operands are images, with the batch in front."""
        input, kernel, _ = self.dimension_numbers
        return input.channel == kernel.channel == 0 and bool(input.spatial)

    def _images(self) -> dict[int, Layout]:
        """By the index of their dimension numbers, with the batch and the channels as they are."""
        input, kernel, output = self.dimension_numbers
        return (
            {0: _swapped(input), 1: _swapped(kernel)}
            if self.sums_over_batch
            else {0: input, 2: output}
        )

    def image_layouts(self) -> Iterable[tuple[SSAValue, Layout]]:
        values = (self.lhs, self.rhs, self.result)
        return [(values[index], layout) for index, layout in self._images().items()]

    def has_format(self, channels_first: bool) -> bool:
        layouts = self._images().values()
        return all(layout == _named(channels_first, layout.rank) for layout in layouts)

    def switched(self, channels_first: bool) -> Move:
        target = _named(channels_first, self.dimension_numbers.input.rank)
        return self.moved(
            {i: layout.permutation_to(target) for i, layout in self._images().items()}
        )

    def permuted(self, p: Permutation) -> Move:
        raise Declined("has the layout that was asked for")

    def filter_move(self, channels_first: bool) -> Move | None:
        kernel = self.dimension_numbers.kernel
        target = _named(True, kernel.rank) if channels_first else filter_layout(kernel.rank)
        if self.sums_over_batch or kernel == target:
            return None
        return self.moved({1: kernel.permutation_to(target)})

    def moved(self, permutations: Mapping[int, Permutation]) -> Move:
        """The move that permutes the input (0), the kernel (1) or the output (2)."""

        def finish(build: Builder) -> None:
            layouts = list(self.dimension_numbers)
            for index, p in permutations.items():
                layouts[index] = layouts[index].permuted(p)
            self.dimension_numbers = DimensionNumbers(*layouts)

        operands = {index: p for index, p in permutations.items() if index < 2}
        return Move(operands, {0: permutations[2]} if 2 in permutations else {}, finish=finish)


def _named(channels_first: bool, rank: int) -> Layout:
    return Layout.named("NCHW" if channels_first else "NHWC", rank)


def _swapped(layout: Layout) -> Layout:
    return Layout(layout.channel, layout.batch, layout.spatial)


@define_op
class ConvolutionOp(Convolution):
    name = "stablehlo.convolution"


ATTRIBUTES: list[type[Attribute]] = [ConvAttr]
