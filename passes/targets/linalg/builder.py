"""Writes `tensor` and `linalg` ops, on tensors whose sizes are at hand as numbers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from math import prod
from typing import Any, NamedTuple, cast

from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from conv_opt.analysis.sizes import static_part
from conv_opt.ir import shapes
from conv_opt.ir.layout import is_identity, permute
from conv_opt.ir.tensors import ranked_shape, tensor_type, with_shape
from conv_opt.passes.targets.linalg.scalars import (
    INDEX,
    Dim,
    Number,
    ScalarBuilder,
    at_least,
    signless,
)

MAX_ITEMS = 16
"""An integer vector of up to this length may be a shape, and is computed number by number."""

Dims = Sequence[Dim]


@dataclass(frozen=True)
class Tensor:
    value: SSAValue
    element: Attribute
    """As in StableHLO, so it may be unsigned."""
    dims: tuple[Dim, ...]
    """An `int` wherever the value's type has a static size, and nowhere else."""
    source: "Access | Number | None" = None
    """What it repeats, if it is a broadcast. A loop reads that in its place."""
    items: tuple[Number, ...] | None = None
    """Its elements, if it is made of sizes and constants."""

    @property
    def rank(self) -> int:
        return len(self.dims)

    def at(self, loops: Iterable[int | AffineExpr]) -> "Access":
        """An `int` stands for the counter of that loop."""
        return Access(self, tuple(loop(n) if isinstance(n, int) else n for n in loops))


class Access(NamedTuple):
    """Which element of a tensor a `linalg.generic` reads or writes."""

    tensor: Tensor
    position: tuple[AffineExpr, ...]


loop = AffineExpr.dimension


def type_for(dims: Dims, element: Attribute) -> Any:
    return tensor_type(static_part(dims), signless(element))


def _mixed(dims: Dims) -> list[int | SSAValue]:
    return [n if isinstance(n, int) else n.value for n in dims]


def _dynamic(dims: Dims) -> list[SSAValue]:
    return [n.value for n in dims if isinstance(n, Number)]


def _static(dims: Dims) -> list[int]:
    return [n if isinstance(n, int) else DYNAMIC_INDEX for n in dims]


def _reassociation(lengths: Sequence[int]) -> Any:
    bounds = pairwise(accumulate(lengths, initial=0))
    return ArrayAttr(ArrayAttr(IntegerAttr(axis, i64) for axis in range(*b)) for b in bounds)


class LinalgBuilder(ScalarBuilder):
    # Sizes and single elements

    def measured(self, value: SSAValue, element: Attribute) -> Tensor:
        def measure(axis: int) -> Number:
            return Number(self, self.shared(tensor.DimOp, value, self.number(axis).value), INDEX)

        sizes = enumerate(ranked_shape(value))
        return Tensor(value, element, tuple(measure(a) if n is None else n for a, n in sizes))

    def as_type(self, x: Tensor, type: Attribute) -> SSAValue:
        """With the sizes of this type, be they more or fewer."""
        shapes.merge(static_part(x.dims), shape := ranked_shape(type))
        if shape == static_part(x.dims):
            return x.value
        return self(tensor.CastOp(x.value, cast(Any, with_shape(x.value, shape))))

    def refined(self, x: Tensor, shape: shapes.Sizes) -> Tensor:
        """With those sizes that only `shape` knows."""
        shapes.merge(static_part(x.dims), shape)
        dims = tuple(own if n is None else n for own, n in zip(x.dims, shape, strict=True))
        return replace(x, value=self.as_type(x, type_for(dims, x.element)), dims=dims)

    def extract(self, x: Tensor, position: Dims = ()) -> Number:
        if isinstance(x.source, Number):
            return x.source
        indices = [self.number(n).value for n in position]
        value = self(tensor.ExtractOp(x.value, indices, signless(x.element)))
        return Number(self, value, x.element)

    def items(self, x: Tensor) -> tuple[Number, ...]:
        """Of a scalar, or of a vector of static length."""
        positions = [(i,) for i in range(cast(int, x.dims[0]))] if x.dims else [()]
        return x.items or tuple(self.extract(x, position) for position in positions)

    def sizes_in(self, vector: Tensor) -> list[Dim]:
        def as_size(item: Number) -> Dim:
            if item.known is not None:
                return int(item.known)
            if isinstance(measuring := item.value.owner, arith.IndexCastOp):
                return Number(self, measuring.input, INDEX)
            return item.convert(INDEX)

        shapes.require(shapes.is_static(static_part(vector.dims)), "has sizes of unknown number")
        return list(map(as_size, self.items(vector)))

    # New tensors

    def from_items(self, items: Sequence[Number], dims: Dims) -> Tensor:
        type = type_for(dims, element := items[0].element)
        value = self(tensor.FromElementsOp(*(item.value for item in items), result_type=type))
        return Tensor(value, element, tuple(dims), None if items[1:] else items[0], tuple(items))

    def empty(self, dims: Dims, element: Attribute) -> Tensor:
        value = self(tensor.EmptyOp(_dynamic(dims), type_for(dims, element)))
        return Tensor(value, element, tuple(dims))

    def fill(self, number: Number, dims: Dims) -> Tensor:
        empty = self.empty(dims, number.element)
        value = self(linalg.FillOp([number.value], [empty.value]))
        return replace(empty, value=value, source=number)

    # Loops

    def generic(
        self,
        loops: int,
        inputs: Sequence[Access | Number],
        outputs: Sequence[Access],
        body: Callable[..., Sequence[Number]],
    ) -> list[Tensor]:
        """`body` takes an element of each input and output, and gives one for each output.

        A loop whose counter does not move the outputs is a reduction.
        """
        read = [each for each in inputs if isinstance(each, Access)]
        elements = [each.tensor.element for each in (*read, *outputs)]
        with self.inside(Block(arg_types=map(signless, elements))) as block:
            given = (Number(self, *pair) for pair in zip(block.args, elements, strict=True))
            numbers = [next(given) if isinstance(each, Access) else each for each in inputs]
            self.insert(linalg.YieldOp(*(result.value for result in body(*numbers, *given))))
        parallel, reduction = IteratorTypeAttr.parallel(), IteratorTypeAttr.reduction()
        op = linalg.GenericOp(
            [each.tensor.value for each in read],
            [each.tensor.value for each in outputs],
            Region(block),
            [AffineMapAttr(AffineMap(loops, 0, each.position)) for each in (*read, *outputs)],
            [parallel if loop(n) in outputs[0].position else reduction for n in range(loops)],
            [each.tensor.value.type for each in outputs],
        )
        pairs = zip(self.insert(op).results, outputs, strict=True)
        return [Tensor(value, x.element, x.dims) for value, (x, _) in pairs]

    def map(
        self,
        formula: Callable[..., Number],
        inputs: Sequence[Tensor | Access | Number],
        dims: Dims,
        element: Attribute,
    ) -> Tensor:
        """With a loop for each axis of the result. A plain tensor has that shape too."""
        read = [x.source or x.at(range(x.rank)) if isinstance(x, Tensor) else x for x in inputs]
        output = self.empty(dims, element).at(range(len(dims)))
        return self.generic(len(dims), read, [output], lambda *xs: [formula(*xs[:-1])])[0]

    def tabulate(
        self, formula: Callable[[list[Number]], Number], dims: Dims, element: Attribute
    ) -> Tensor:
        """`formula` gives the element at a position."""

        return self.map(lambda: formula(self.counters(len(dims))), [], dims, element)

    def counters(self, loops: int) -> list[Number]:
        """For the body of a `generic`."""
        return [Number(self, self.shared(linalg.IndexOp, n), INDEX) for n in range(loops)]

    def repeat(
        self,
        turns: Dim,
        carried: Sequence[Tensor],
        body: Callable[[Number, list[Tensor]], Sequence[Tensor]],
    ) -> list[Tensor]:
        """An `scf.for`. `body` takes the turn and the tensors, and must keep their sizes."""

        def holding(values: Sequence[SSAValue]) -> list[Tensor]:
            return [Tensor(v, x.element, x.dims) for v, x in zip(values, carried, strict=True)]

        initial = [x.value for x in carried]
        with self.inside(Block(arg_types=[INDEX, *(value.type for value in initial)])) as block:
            results = body(Number(self, block.args[0], INDEX), holding(block.args[1:]))
            self.insert(scf.YieldOp(*(x.value for x in results)))
        start, limit, step = (self.number(n).value for n in (0, turns, 1))
        return holding(self.insert(scf.ForOp(start, limit, step, initial, block)).results)

    def convert(self, x: Tensor, element: Attribute) -> Tensor:
        if x.element == element:
            return x
        return self.map(partial(Number.convert, element=element), [x], x.dims, element)

    # Moving elements

    def transpose(self, x: Tensor, permutation: Sequence[int]) -> Tensor:
        if is_identity(permutation):
            return x
        empty = self.empty(permute(x.dims, permutation), x.element)
        order = DenseArrayBase.from_list(i64, permutation)
        return replace(empty, value=self(linalg.TransposeOp(x.value, empty.value, order)))

    def collapse(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """Each axis of the result is made of this many."""
        if len(lengths) == x.rank:
            return x
        dims = tuple(_volume(x.dims[a:b]) for a, b in pairwise(accumulate(lengths, initial=0)))
        op = tensor.CollapseShapeOp.create(
            operands=[x.value],
            result_types=[type_for(dims, x.element)],
            properties={"reassociation": _reassociation(lengths)},
        )
        return Tensor(self(op), x.element, dims)

    def expand(self, x: Tensor, lengths: Sequence[int], dims: Dims) -> Tensor:
        """Each axis becomes this many of `dims`."""
        bounds = pairwise(accumulate(lengths, initial=0))
        shape = static_part(_volume(dims[a:b]) for a, b in bounds)
        value = self.as_type(x, with_shape(x.value, shape))
        if len(dims) > x.rank:
            groups, type = _reassociation(lengths), type_for(dims, x.element)
            value = self(tensor.ExpandShapeOp(value, _dynamic(dims), groups, _static(dims), type))
        return Tensor(value, x.element, tuple(dims))

    def split_axis(self, x: Tensor, axis: int, parts: int) -> Tensor:
        dims = (*x.dims[:axis], parts, x.dims[axis] // parts, *x.dims[axis + 1 :])
        return self.expand(x, [1 + (each == axis) for each in range(x.rank)], dims)

    def reshape(self, x: Tensor, dims: Dims) -> Tensor:
        """Not by `tensor.reshape`, which xDSL refuses on most dynamic sizes."""
        if not dims:
            return self.collapse(self.refined(x, (1,) * x.rank), [])
        if not x.dims:  # xDSL refuses to expand a scalar.
            return self.fill(self.extract(x), dims)
        if (lengths := _grouping(x.dims, dims)) is not None:
            return self.collapse(x, lengths)
        if (lengths := _grouping(dims, x.dims)) is not None:
            return self.expand(x, lengths, dims)
        return self.expand(self.collapse(x, [x.rank]), [len(dims)], dims)

    def slice(self, x: Tensor, starts: Dims, dims: Dims, steps: Dims | None = None) -> Tensor:
        if tuple(dims) == x.dims and all(n == 0 for n in starts) and set(steps or ()) <= {1}:
            return x
        if 0 in dims or any(start == size for start, size in zip(starts, x.dims, strict=True)):
            return self.empty(dims, x.element)  # MLIR refuses a start at the end.
        if isinstance(x.source, Number):
            return self.fill(x.source, dims)
        bounds = _mixed(starts), _mixed(dims), _mixed(steps or [1] * x.rank)
        value = self(tensor.ExtractSliceOp(x.value, *bounds, type_for(dims, x.element)))
        return Tensor(value, x.element, tuple(dims))

    def update(self, x: Tensor, part: Tensor, starts: Dims, steps: Dims | None = None) -> Tensor:
        bounds = {"offsets": starts, "sizes": part.dims, "strides": steps or [1] * x.rank}
        op = tensor.InsertSliceOp.build(
            operands=[part.value, x.value, *map(_dynamic, bounds.values())],
            properties={
                f"static_{key}": DenseArrayBase.from_list(i64, _static(dims))
                for key, dims in bounds.items()
            },
            result_types=[x.value.type],
        )
        return Tensor(self(op), x.element, x.dims)

    def pad(self, x: Tensor, filler: Number, low: Dims, high: Dims, gaps: Dims) -> Tensor:
        """As `stablehlo.pad` does: a negative amount crops."""
        spread = spread_dims(x.dims, gaps)
        before, after = ([at_least(n, 0) for n in side] for side in (low, high))
        dims = [size + a + b for size, a, b in zip(spread, before, after, strict=True)]
        if 0 in x.dims:
            x = self.fill(filler, dims)
        elif any(gap != 0 for gap in gaps):
            x = self.update(self.fill(filler, dims), x, before, [gap + 1 for gap in gaps])
        elif any(n != 0 for n in (*before, *after)):
            body = Region(Block([tensor.YieldOp(filler.value)], arg_types=[INDEX] * x.rank))
            amounts = _dynamic(before), _dynamic(after), body, _static(before), _static(after)
            value = self(tensor.PadOp(x.value, *amounts, type_for(dims, x.element)))
            x = Tensor(value, x.element, tuple(dims))
        cropped = [size + a + b for size, a, b in zip(spread, low, high, strict=True)]
        return self.slice(x, [at_least(-n, 0) for n in low], cropped)


def spread_dims(dims: Dims, gaps: Dims) -> list[Dim]:
    """With so many elements between each two."""
    pairs = zip(dims, gaps, strict=True)
    return [size if gap == 0 else size + at_least(size - 1, 0) * gap for size, gap in pairs]


def _volume(dims: Dims) -> Dim:
    return prod(cast(Any, dims))


def _grouping(fine: Dims, coarse: Dims) -> list[int] | None:
    """How many axes of `fine` make each of `coarse`, if it is sure that they do."""
    lengths, rest = list[int](), list(fine)
    for size in coarse:
        counts = range(1, len(rest) + 1)
        if (count := next((n for n in counts if _volume(rest[:n]) == size), None)) is None:
            return None
        lengths.append(count)
        del rest[:count]
    if any(size != 1 for size in rest):
        return None
    return [*lengths[:-1], lengths[-1] + len(rest)]
