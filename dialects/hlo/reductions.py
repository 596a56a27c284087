"""Ops that combine elements with the computation in their region."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from math import prod
from typing import Self, cast

from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import operand_def, region_def, var_operand_def, var_result_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.hlo import elementwise
from conv_opt.dialects.hlo.attributes import Dimensions, Ints, format_ints, padding, parse_ints
from conv_opt.dialects.hlo.base import (
    HloOp,
    SingleResultOp,
    require_axes,
    require_one_element,
    require_per_axis,
)
from conv_opt.dialects.hlo.movement import padded, padded_shape
from conv_opt.dialects.hlo.regions import (
    body_applying,
    body_elements,
    check_body,
    check_initial,
    only_op,
    promoted,
    require_foldable,
    run_body,
)
from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_arguments, parse_key
from conv_opt.ir import shapes
from conv_opt.ir.axes import completed
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.geometry import Window, dilated
from conv_opt.ir.layout import Permutation, permute
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import (
    Move,
    PermuteInterface,
    per_axis_move,
    reducing_move,
    renamed_axes,
    require_ranks,
)
from conv_opt.ir.shapes import Shape, Sizes, require
from conv_opt.ir.tensors import element_of, rank_of, ranked_shape, shape_of, tensor_type
from conv_opt.lazy import Array, np
from conv_opt.numerics.windows import pad, taps


class ReducingOp(HloOp):
    """Its operands are the inputs, then an initial value for each."""

    arguments = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)
    body = region_def()

    @property
    def inputs(self) -> Sequence[SSAValue]:
        return self.operands[: len(self.operands) // 2]

    @property
    def init_values(self) -> Sequence[SSAValue]:
        return self.operands[len(self.operands) // 2 :]

    def check(self) -> None:
        require(len(self.inputs) == len(self.init_values) > 0, "needs an initial value per input")
        for value, initial in zip(self.inputs, self.init_values, strict=True):
            require(rank_of(initial) == 0, "needs scalars as initial values")
            shapes.merge(shape_of(value), shape_of(self.inputs[0]))
        check_body(self.body, self.inputs)
        check_initial(self.body, self.inputs, self.init_values)

    def infer(self) -> Sequence[Attribute]:
        shape = self.infer_shape()
        return [tensor_type(shape, element) for element in body_elements(self.body, self.inputs)]

    def check_foldable(self, *operands: Array) -> None:
        require_foldable(self.body, operands)

    @property
    def is_commutative(self) -> bool:
        """Whether the region is known to give the same for any order of the elements."""
        return getattr(only_op(self.body), "name", None) in _commutative()


def _require_same_order(p: Permutation, combined: Collection[int]) -> None:
    """Elements are combined in row-major order, which decides between equal ones."""
    order = [axis for axis in p if axis in combined]
    require(order == sorted(order), "would combine its elements in another order")


@define_op
class ReduceOp(CustomSyntax, ReducingOp, PermuteInterface):
    """stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1]"""

    name = "stablehlo.reduce"
    dimensions = Dimensions()

    def infer_shape(self) -> Shape:
        require_axes(self.dimensions, len(shape := ranked_shape(self.inputs[0])), "the dimensions")
        return tuple(size for axis, size in enumerate(shape) if axis not in self.dimensions)

    def evaluate(self, *operands: Array) -> list[Array]:
        """Combines neighbours pairwise, which keeps a long sum accurate."""
        operands = promoted(self.body, operands)
        count, axes, whole = len(self.inputs), sorted(self.dimensions), operands[0].shape
        kept = [size for axis, size in enumerate(whole) if axis not in axes]
        length = prod(whole[axis] for axis in axes)
        rows = [
            np.concatenate(
                [np.broadcast_to(first, (1, *kept)), _to_front(x, axes).reshape(length, *kept)]
            )
            for x, first in zip(operands[:count], operands[count:], strict=True)
        ]
        while (even := len(rows[0]) // 2 * 2) > 0:
            halves = run_body(self.body, [x[start:even:2] for start in (0, 1) for x in rows])
            rows = [np.concatenate([half, x[even:]]) for half, x in zip(halves, rows, strict=True)]
        return [x[0] for x in rows]

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        dims = enumerate(sizes.dims(self.inputs[0]))
        return [size for axis, size in dims if axis not in self.dimensions]

    def permuted(self, p: Permutation) -> Move:
        kept = [axis for axis in range(rank_of(self.inputs[0]) or 0) if axis not in self.dimensions]
        require(len(p) == len(kept), "has a tensor of another rank")
        return self.permuted_from_operand(
            completed(permute(kept, p), len(kept + [*self.dimensions]))
        )

    def permuted_from_operand(self, p: Permutation) -> Move:
        require_ranks(p, *self.inputs)
        _require_same_order(p, () if self.is_commutative else self.dimensions)
        renamed = sorted(renamed_axes(self.dimensions, p))
        move = reducing_move(self, p, self.dimensions, properties={"dimensions": renamed})
        return move._replace(operands=dict.fromkeys(range(len(self.inputs)), p))

    def _applied_op(self) -> Operation | None:
        """The region's only op, if the short form can say all there is to it."""
        op = only_op(self.body)
        if op is None or not self.is_commutative or any(each.attributes for each in self.body.ops):
            return None
        # The short form takes the region's type from the operands.
        elements = set(map(element_of, (*self.operands, *op.operands, *op.results)))
        return op if len(elements) == 1 else None

    def hides_regions(self) -> bool:
        return self._applied_op() is not None

    def print(self, printer: Printer) -> None:
        def print_input(index: int) -> None:
            with printer.in_parens():
                printer.print_ssa_value(self.inputs[index])
                printer.print_string(" init: ")
                printer.print_ssa_value(self.init_values[index])

        printer.print_list(range(len(self.inputs)), print_input)
        if applied := self._applied_op():
            printer.print_string(f" applies {applied.name}")
        printer.print_string(f" across dimensions = {format_ints(self.dimensions)}")
        self.print_attributes(printer, ("dimensions",))
        printer.print_string(" : ")
        self.print_types(printer)
        if not applied:
            printer.print_string("\n reducer")
            for index in range(count := len(self.inputs)):
                with printer.in_parens():
                    pair = self.body.block.args[index::count]
                    printer.print_list(pair, printer.print_block_argument)
                printer.print_string(" ")
            printer.print_string(" ")
            printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_input() -> tuple[UnresolvedOperand, UnresolvedOperand]:
            with parser.in_parens():
                value, _ = parser.parse_unresolved_operand(), parser.parse_keyword("init")
                parser.parse_punctuation(":")
                return value, parser.parse_unresolved_operand()

        pairs = parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_input)
        applies = parser.parse_optional_keyword("applies")
        applied = _commutative()[parser.parse_keyword_in(_commutative())] if applies else None
        parser.parse_keyword("across")
        parse_key(parser, "dimensions")
        properties = {"dimensions": parse_ints(parser)}
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operands = [pair[index] for index in (0, 1) for pair in pairs]
        op = cls.assemble(parser, operands, properties, attributes)
        element = element_of(op.operands[-1])
        op.add_region(body_applying(applied, element) if applied else _parse_reducer(parser, op))
        return op


def _to_front(array: Array, axes: Sequence[int]) -> Array:
    return np.moveaxis(array, axes, range(len(axes)))


@cache
def _commutative() -> dict[str, type[elementwise.ElementwiseOp]]:
    names = ("Add", "And", "Maximum", "Minimum", "Multiply", "Or", "Xor")
    classes = (getattr(elementwise, f"{name}Op") for name in names)
    return {op_class.name: op_class for op_class in classes}


def _parse_reducer(parser: Parser, op: ReduceOp) -> Region:
    parser.parse_keyword("reducer")
    pairs = [parse_arguments(parser) for _ in op.inputs]
    if any(len(pair) != 2 for pair in pairs):
        parser.raise_error("expected two arguments for each input")
    return parser.parse_region([pair[index] for index in (0, 1) for pair in pairs])


class WindowedOp(HloOp, PermuteInterface):
    """A window slides along every axis of the first operand."""

    window_dimensions = Dimensions()
    window_strides = Dimensions(())
    padding = padding()

    def per_axis(self, key: str) -> Ints:
        rank = len(ranked_shape(self.operands[0]))
        values: Ints = getattr(self, key, ()) or (1,) * rank
        require(len(values) == rank and min(values, default=1) > 0, f"needs {rank} positive {key}")
        return values

    @property
    def window(self) -> Window:
        """It slides over the operand once that is padded by `amounts`."""
        sizes, strides = self.per_axis("window_dimensions"), self.per_axis("window_strides")
        return Window(sizes, strides, self.per_axis("window_dilations"), "VALID")

    @property
    def amounts(self) -> tuple[Ints, Ints, Ints]:
        gaps = tuple(dilation - 1 for dilation in self.per_axis("base_dilations"))
        pads = self.padding or ((0, 0),) * len(gaps)
        require_per_axis(len(gaps), "padding", pads)
        return tuple(low for low, _ in pads), tuple(high for _, high in pads), gaps

    def windows(self, shape: Sizes) -> Sizes:
        """How many there are along each axis. Where not even one fits, none."""
        window = self.window
        extents = map(dilated, cast(Ints, window.sizes), window.dilations)
        axes = zip(padded_shape(shape, *self.amounts), extents, window.strides, strict=True)
        return tuple(None if n is None else max((n - k) // step + 1, 0) for n, k, step in axes)

    def _window_move(self, p: Permutation, operands: Iterable[int], commutes: bool) -> Move:
        spanned = [axis for axis, size in enumerate(self.window_dimensions) if size > 1]
        _require_same_order(p, () if commutes else spanned)
        steps = ("window_strides", "base_dilations", "window_dilations")
        return per_axis_move(self, p, operands, "window_dimensions", "padding", *steps)

    def work(self) -> int:
        return (
            shapes.count((*self.windows(ranked_shape(self.operands[0])), *self.window.sizes)) or 0
        )


@define_op
class ReduceWindowOp(WindowedOp, ReducingOp):
    name = "stablehlo.reduce_window"
    base_dilations = Dimensions(())
    window_dilations = Dimensions(())

    def infer_shape(self) -> Shape:
        return self.windows(ranked_shape(self.inputs[0]))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        window = self.window
        axes = zip(window.sizes, window.strides, *self.amounts, strict=True)
        plain = [settings == (1, 1, 0, 0, 0) for settings in axes]
        return [
            size if plain[axis] else None for axis, size in enumerate(sizes.dims(self.inputs[0]))
        ]

    def permuted(self, p: Permutation) -> Move:
        return self._window_move(p, range(len(self.inputs)), self.is_commutative)

    def evaluate(self, *operands: Array) -> list[Array]:
        operands = promoted(self.body, operands)
        count, shape = len(self.inputs), cast(Ints, self.windows(operands[0].shape))
        totals = [np.broadcast_to(initial, shape) for initial in operands[count:]]
        images = [
            padded(x, operands[count + i], *self.amounts) for i, x in enumerate(operands[:count])
        ]
        for _, at in taps(self.window, images[0].shape) if prod(shape) else ():
            totals = run_body(self.body, totals + [image[at] for image in images])
        return totals


@define_op
class SelectAndScatterOp(WindowedOp, SingleResultOp):
    """Each window's element of `source` goes to the element that `select` picks in it."""

    name = "stablehlo.select_and_scatter"
    operand = operand_def(TENSOR)
    source = operand_def(TENSOR)
    init_value = operand_def(TENSOR)
    select = region_def()
    scatter = region_def()

    def check(self) -> None:
        require_one_element(self.operand, self.source)
        require(rank_of(self.init_value) == 0, "needs a scalar as initial value")
        shapes.merge(self.windows(ranked_shape(self.operand)), shape_of(self.source))
        check_body(self.select, [self.operand], predicate=True)
        check_body(self.scatter, [self.source])
        check_initial(self.scatter, [self.source], [self.init_value])

    def infer_element(self) -> Attribute:
        return body_elements(self.scatter, [self.source])[0]

    def infer_shape(self) -> Shape:
        return shape_of(self.operand)

    def permuted(self, p: Permutation) -> Move:
        return self._window_move(p, (0, 1), commutes=False)

    def check_foldable(self, *operands: Array) -> None:
        require_foldable(self.scatter, operands[1:])

    def evaluate(self, operand: Array, source: Array, initial: Array) -> Array:
        shapes.merge(self.windows(operand.shape), source.shape)
        pads = self.padding or ((0, 0),) * operand.ndim
        image, inside = pad(operand, pads), pad(np.ones(operand.shape, bool), pads)
        places = [at for _, at in taps(self.window, image.shape)] if source.size else []
        best, winner = source, np.full(source.shape, -1)
        for tap, at in enumerate(places):
            wins = inside[at] & ((winner < 0) | ~run_body(self.select, [best, image[at]])[0])
            best, winner = np.where(wins, image[at], best), np.where(wins, tap, winner)
        initial, source = promoted(self.scatter, [initial, source])
        total = np.full(image.shape, initial)
        for tap, at in enumerate(places):
            added = run_body(self.scatter, [total[at], source])[0]
            total[at] = np.where(winner == tap, added, total[at])
        return pad(total, [(-low, -high) for low, high in pads], initial)
