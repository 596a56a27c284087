"""Constants, and the ops that move elements without looking at them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite
from typing import Any, cast

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import IntegerType, i8, i32
from xdsl.ir import Operation
from xdsl.ir.affine import AffineExpr

from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import DenseAttr, Elements, as_stock
from conv_opt.ir.tensors import element_of, is_integer, ranked_shape
from conv_opt.passes.targets.linalg.builder import (
    MAX_ITEMS,
    Dims,
    LinalgBuilder,
    Tensor,
    type_for,
)
from conv_opt.passes.targets.linalg.scalars import Dim, Number, clamped
from conv_opt.rewrite.rules import Rules
from conv_opt.text.literals import MAX_LISTED

RULES = Rules[Callable[..., Any]]()


def _static_dims(op: Operation) -> Dims:
    return cast(Dims, ranked_shape(op.results[0]))


@RULES.of(hlo.ConstantOp)
def constant(build: LinalgBuilder, op: hlo.ConstantOp) -> Tensor:
    """A splat is a `linalg.fill`, as xDSL would hold each of its elements."""
    if (elements := constant_of(op.result)) is None:
        raise Declined("its value is elided, or is not made of numbers")
    element, dims = element_of(op.result), elements.shape
    if elements.is_splat:
        x = build.fill(build.number(cast(float, elements.splat_value()), element), dims)
    else:
        stored = _portable_element(elements) or element
        value: Any = as_stock(DenseAttr(Elements(type_for(dims, stored), elements.raw)))
        x = Tensor(build(arith.ConstantOp(value)), stored, dims)
        if elements.scalar.kind == "float" and stored != element:
            x = build.map(partial(Number.bitcast, element=element), [x], dims, element)
        x = build.convert(x, element)
    if is_integer(element) and len(dims) <= 1 and elements.count <= MAX_ITEMS:
        return replace(x, items=tuple(build.number(n, element) for n in elements.values()))
    return x


def _portable_element(elements: Elements) -> IntegerType | None:
    """The integers to write it in, if xDSL and MLIR would not read its text alike.

    In a list, both print the bits of infinities, of NaN and of large whole numbers, and xDSL reads
    those as an integer. They also disagree on booleans in hex, which is how a long list is printed.
    """
    scalar, is_listed = elements.scalar, elements.count <= MAX_LISTED
    if scalar.kind == "float" and is_listed:
        in_hex = (not isfinite(x) or (abs(x) >= 1e6 and x.is_integer()) for x in elements.values())
        return IntegerType(scalar.bits) if any(in_hex) else None
    return i8 if scalar.kind == "bool" and not is_listed else None


@RULES.of(hlo.IotaOp, hlo.DynamicIotaOp)
def iota(build: LinalgBuilder, op: hlo.IotaOp | hlo.DynamicIotaOp, *shape: Tensor) -> Tensor:
    dims, element = build.sizes_in(*shape) if shape else _static_dims(op), element_of(op.result)

    def count(position: list[Number]) -> Number:
        counter = position[op.iota_dimension]
        return (counter if is_integer(element) else counter.convert(i32)).convert(element)

    return build.tabulate(count, dims, element)


@RULES.of(hlo.GetDimensionSizeOp)
def size(build: LinalgBuilder, op: hlo.GetDimensionSizeOp, x: Tensor) -> Tensor:
    return build.from_items([build.number(x.dims[op.dimension]).convert(i32)], ())


@RULES.of(hlo.ReshapeOp, hlo.DynamicReshapeOp, tensor.ReshapeOp)
def reshape(build: LinalgBuilder, op: Operation, x: Tensor, *shape: Tensor) -> Tensor:
    dims = _result_dims(build, op, *shape)
    if x.items and dims in ([], [len(x.items)]):
        return build.from_items(x.items, dims)
    return build.reshape(x, dims)


def _result_dims(build: LinalgBuilder, op: Operation, shape: Tensor | None = None) -> list[Dim]:
    declared = ranked_shape(op.results[0])
    pairs = zip(declared, build.sizes_in(shape) if shape else _static_dims(op), strict=True)
    return [given if size is None else size for size, given in pairs]


@RULES.of(hlo.BroadcastInDimOp, hlo.DynamicBroadcastInDimOp)
def broadcast(build: LinalgBuilder, op: hlo.Broadcasting, x: Tensor, *shape: Tensor) -> Tensor:
    kept = op.known_nonexpanding_dimensions if isinstance(op, hlo.DynamicBroadcastInDimOp) else ()
    return _broadcast(build, x, _result_dims(build, op, *shape), op.broadcast_dimensions, kept)


@RULES.of(hlo.BroadcastOp)
def add_leading_axes(build: LinalgBuilder, op: hlo.BroadcastOp, x: Tensor) -> Tensor:
    dims = (*op.broadcast_sizes, *x.dims)
    return _broadcast(build, x, dims, range(len(dims) - x.rank, len(dims)), ())


def _broadcast(
    build: LinalgBuilder, x: Tensor, dims: Dims, axes: Sequence[int], kept: Sequence[int]
) -> Tensor:
    if x.items and len(x.items) == 1 and list(dims) in ([], [1]):
        return build.from_items(x.items, dims)
    if isinstance(x.source, Number):
        return build.fill(x.source, dims)
    pairs = list(zip(x.dims, axes, strict=True))
    unsure = [
        i not in kept and isinstance(n, Number) and n != dims[a] for i, (n, a) in enumerate(pairs)
    ]
    if any(unsure):  # Only at run time does it show whether such an axis has size 1.

        def read(position: list[Number]) -> Number:
            return build.extract(x, [position[a].minimum(n - 1) for n, a in pairs])

        return build.tabulate(read, dims, x.element)
    source = x.at(AffineExpr.constant(0) if n == 1 != dims[a] else a for n, a in pairs)
    copy = partial(Number.convert, element=x.element)
    return replace(build.map(copy, [source], dims, x.element), source=source)


@RULES.of(hlo.TransposeOp)
def transpose(build: LinalgBuilder, op: hlo.TransposeOp, x: Tensor) -> Tensor:
    return build.transpose(x, op.permutation)


@RULES.of(hlo.ReverseOp)
def reverse(build: LinalgBuilder, op: hlo.ReverseOp, x: Tensor) -> Tensor:
    last = {axis: x.dims[axis] - 1 for axis in op.dimensions}

    def read(position: list[Number]) -> Number:
        return build.extract(x, [last[a] - n if a in last else n for a, n in enumerate(position)])

    return build.tabulate(read, x.dims, x.element)


@RULES.of(hlo.ConcatenateOp)
def concatenate(build: LinalgBuilder, op: hlo.ConcatenateOp, *operands: Tensor) -> Tensor:
    axis = op.dimension
    parts = [x for x in operands if x.dims[axis] != 0] or operands[:1]
    sizes = zip(*(x.dims for x in parts), strict=True)
    dims = [min(each, key=lambda size: isinstance(size, Number)) for each in sizes]
    dims[axis] = length = sum(x.dims[axis] for x in parts)
    if any(x.items for x in parts) and isinstance(length, int) and length <= MAX_ITEMS:
        return build.from_items([item for x in parts for item in build.items(x)], dims)
    value = build(tensor.ConcatOp([x.value for x in parts], axis, type_for(dims, parts[0].element)))
    return Tensor(value, parts[0].element, tuple(dims))


@RULES.of(hlo.PadOp, hlo.DynamicPadOp)
def pad(build: LinalgBuilder, op: Operation, x: Tensor, filler: Tensor, *given: Tensor) -> Tensor:
    amounts = op.amounts if isinstance(op, hlo.PadOp) else map(build.sizes_in, given)
    return build.pad(x, build.extract(filler), *amounts)


@RULES.of(hlo.SliceOp, hlo.RealDynamicSliceOp)
def strided_slice(build: LinalgBuilder, op: Operation, x: Tensor, *given: Tensor) -> Tensor:
    if isinstance(op, hlo.SliceOp) and x.items and x.dims:
        return build.from_items(x.items[next(map(slice, *op.bounds))], _static_dims(op))
    starts, limits, steps = op.bounds if isinstance(op, hlo.SliceOp) else map(build.sizes_in, given)
    axes = zip(ranked_shape(op.results[0]), starts, limits, steps, strict=True)
    dims = [(b - a + (step - 1)) // step if n is None else n for n, a, b, step in axes]
    return build.slice(x, starts, dims, steps)


def _starts(build: LinalgBuilder, x: Tensor, dims: Dims, starts: Sequence[Tensor]) -> list[Dim]:
    axes = zip(starts, x.dims, dims, strict=True)
    return [0 if n == part else clamped(build.extract(start), n - part) for start, n, part in axes]


@RULES.of(hlo.DynamicSliceOp)
def slice_at(build: LinalgBuilder, op: hlo.DynamicSliceOp, x: Tensor, *starts: Tensor) -> Tensor:
    return build.slice(x, _starts(build, x, op.slice_sizes, starts), op.slice_sizes)


@RULES.of(hlo.DynamicUpdateSliceOp)
def update_at(
    build: LinalgBuilder, op: Operation, x: Tensor, part: Tensor, *starts: Tensor
) -> Tensor:
    if 0 in part.dims:
        return x
    return build.update(x, part, _starts(build, x, part.dims, starts)) if x.dims else part
