"""Arithmetic on sizes that may only be known at run time.

Sizes that must be equal are one object. That is how a residual add with a dynamic batch gets by
without a broadcast. Only ops that XLA can evaluate when it fixes the shapes are emitted.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

from xdsl.dialects.builtin import LocationAttr, i32, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.constants import known_ints
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.geometry import Window, dilated
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import Sizes, is_static
from conv_opt.ir.tensors import element_of, scalar_in, shape_of, tensor_type
from conv_opt.lazy import Array
from conv_opt.rewrite.builder import Builder

MAX_SIZE = 2**31 - 1
"""StableHLO measures tensors in i32."""
MAX_STEP = 1 << 16
"""Adding a larger step to a size, to round a quotient up, might overflow."""


@dataclass(eq=False)
class RuntimeSize:
    """An i32 scalar, whose ops are only inserted if it is used. `//` and `%` need it >= 0."""

    build: "SizeBuilder"
    source: SSAValue
    axis: int | None = None
    """The axis of `source` that it measures. None if `source` is the scalar itself."""
    offset: int = 0

    @property
    def is_measured(self) -> bool:
        """Whether it is the size of some tensor, and so not negative."""
        return self.axis is not None and self.offset >= 0

    def shifted(self, offset: int) -> "RuntimeSize":
        return self.build.runtime_size(self.source, self.axis, self.offset + offset)

    def __add__(self, other: "Dim") -> "Dim":
        if isinstance(other, int):
            return self.shifted(other)
        return self.build.compute(hlo.AddOp, self, other)

    def __sub__(self, other: "Dim") -> "Dim":
        if isinstance(other, int):
            return self.shifted(-other)
        if (self.source, self.axis) == (other.source, other.axis):
            return self.offset - other.offset
        return self.build.compute(hlo.SubtractOp, self, other)

    def __rsub__(self, other: int) -> "Dim":
        return self.build.compute(hlo.SubtractOp, other, self)

    def __neg__(self) -> "Dim":
        return 0 - self

    def __mul__(self, other: "Dim") -> "Dim":
        if other in (0, 1):
            return self if other else 0
        return self.build.compute(hlo.MultiplyOp, self, other)

    def __floordiv__(self, other: "Dim") -> "Dim":
        return self if other == 1 else self.build.compute(hlo.DivideOp, self, other)

    def __rfloordiv__(self, other: int) -> "Dim":
        return self.build.compute(hlo.DivideOp, other, self)

    def __mod__(self, other: int) -> "Dim":
        return 0 if other == 1 else self.build.compute(hlo.RemainderOp, self, other)

    __radd__ = __add__
    __rmul__ = __mul__


Dim = int | RuntimeSize
Dims = tuple[Dim, ...]


def static_part(dims: Iterable[Dim]) -> Sizes:
    return tuple([size if isinstance(size, int) else None for size in dims])


def product(dims: Iterable[Dim]) -> Dim:
    dims = tuple(dims)
    total: Dim = prod(size for size in dims if isinstance(size, int))
    for size in dims:
        total = total if isinstance(size, int) else size * total
    return total


def quotient(dividends: Iterable[Dim], divisors: Iterable[Dim]) -> Dim:
    """One product over another, where it divides exactly. Common factors cancel."""
    above, below = list(dividends), list[Dim]()
    for size in divisors:
        above.remove(size) if size != 0 and size in above else below.append(size)
    factor, divisor = product(n for n in above if isinstance(n, int)), product(below)
    if divisor == 0:
        raise Declined("it divides a size by zero")
    if isinstance(factor, int) and isinstance(divisor, int) and factor % divisor == 0:
        return product([factor // divisor, *(n for n in above if not isinstance(n, int))])
    return product(above) // divisor


def ceil_quotient(size: Dim, step: int) -> Dim:
    """Of a size that is not negative."""
    if isinstance(size, int) or step <= MAX_STEP:
        return (size + (step - 1)) // step
    return size // step + size.build.minimum(size % step, 1)


def _fit(sizes: Iterable[Dim]) -> bool:
    return all(-MAX_SIZE - 1 <= size <= MAX_SIZE for size in sizes if isinstance(size, int))


def _require_fit(*sizes: Dim) -> None:
    if not _fit(sizes):
        raise Declined("its sizes do not fit in the 32 bits of StableHLO's dynamic shapes")


@lru_cache(maxsize=1024)
def _scalar(spelling: str, value: float, element: Attribute) -> Attribute:
    """The spelling keeps 0.0 and -0.0 apart."""
    return DenseAttr(Elements.from_values([value], (), element))


def _exceeds_i32(value: SSAValue) -> bool:
    scalar = scalar_in(value)
    return scalar is not None and scalar.bits - (scalar.kind == "int") > 31


class SizeBuilder(Builder):
    """Builds constants and sizes, each only once. It may move on to later ops of its block."""

    def __init__(self, place: Operation | Block, location: LocationAttr | None = None) -> None:
        super().__init__(place, location)
        self._shared: dict[Hashable, SSAValue] = {}
        self._sizes: dict[Hashable, RuntimeSize] = {}
        self._dims: dict[SSAValue, Dims] = {}
        self._entries: dict[SSAValue, Dims] = {}
        """The exact elements of integer tensors."""
        self._clamped: dict[SSAValue, Dims] = {}
        """The same for tensors whose elements may not fit in i32. Only good as sizes or bounds."""

    def move_to(self, op: Operation) -> None:
        self.place, self.location = op, op.location

    def shared(self, op_class: type[TensorOp], *operands: SSAValue, **settings: Any) -> SSAValue:
        """Like a call of the builder, but an op that it has inserted before is used again."""
        key = (op_class, operands, *settings.items())
        value = self._shared.get(key)
        if value is None or value.owner.parent is None:
            value = self._shared[key] = self(op_class, *operands, **settings)
        return value

    def constant(self, elements: Elements) -> SSAValue:
        return self.shared(hlo.ConstantOp, value=DenseAttr(elements))

    def array(self, array: Array, element: Attribute) -> SSAValue:
        return self.constant(Elements.from_array(array, element))

    def scalar(self, value: "float | RuntimeSize", element: Attribute = i32) -> SSAValue:
        if not isinstance(value, RuntimeSize):
            return self.shared(hlo.ConstantOp, value=_scalar(repr(value), value, element))
        scalar = value.source
        if value.axis is not None:
            scalar = self.shared(hlo.GetDimensionSizeOp, scalar, dimension=value.axis)
        if value.offset:
            scalar = self.shared(hlo.AddOp, scalar, self._size(value.offset))
        if element != i32:
            scalar = self.shared(hlo.ConvertOp, scalar, type=tensor_type((), element))
        if element in (i32, i64):
            self._entries[scalar] = (value,)
        return scalar

    def count(self, dims: Iterable[Dim], element: Attribute) -> SSAValue:
        """The product of sizes, as a scalar. Unlike each of them, it may need 64 bits."""
        factors = [size for size in dims if size != 1]
        if element == i32 or len(factors) < 2 or is_static(static_part(factors)):
            return self.scalar(product(factors), element)
        total, *others = (self.scalar(size, i64) for size in factors)
        for other in others:
            total = self.shared(hlo.MultiplyOp, total, other)
        if element == i64:
            return total
        return self.shared(hlo.ConvertOp, total, type=tensor_type((), element))

    def _size(self, size: Dim) -> SSAValue:
        _require_fit(size)
        return self.scalar(size)

    def ints(self, values: Sequence[Dim], element: Attribute = i32) -> SSAValue:
        """A vector."""
        known = static_part(values)
        if element == i32 or not is_static(known):
            _require_fit(*values)
        if is_static(known):
            return self.constant(Elements.from_values(known, (len(known),), element))
        one = tensor_type((1,), i32)
        parts = [
            self.ints([n]) if isinstance(n, int)
            else self.shared(hlo.ReshapeOp, self._size(n), type=one)
            for n in values
        ]  # fmt: skip
        vector = self.shared(hlo.ConcatenateOp, *parts, dimension=0) if parts[1:] else parts[0]
        if element != i32:
            vector = self.shared(hlo.ConvertOp, vector, type=tensor_type((len(parts),), element))
        self._entries[vector] = tuple(values)
        return vector

    def runtime_size(
        self, source: SSAValue, axis: int | None = None, offset: int = 0
    ) -> RuntimeSize:
        size = RuntimeSize(self, source, axis, offset)
        return self._sizes.setdefault((source, axis, offset), size)

    def dims(self, value: SSAValue) -> Dims:
        if is_static(shape := hlo.sizes_of(value)):
            return shape
        if value not in self._dims:
            self.declare(value, [None] * len(shape))
        return self._dims[value]

    def declare(self, value: SSAValue, dims: Sequence[Dim | None]) -> SSAValue:
        """Notes the sizes that a new value has, or None where they must be measured. Returns it."""
        if not is_static(shape := hlo.sizes_of(value)):
            self._dims[value] = tuple(
                size if size is not None
                else given if isinstance(given, RuntimeSize)
                else self.runtime_size(value, axis)
                for axis, (size, given) in enumerate(zip(shape, dims, strict=True))
            )  # fmt: skip
        return value

    def entries(self, value: SSAValue) -> Dims:
        """The elements of a small integer tensor that an op takes as sizes or bounds.

        Those that are only known at run time are clamped to i32, so no value may be computed from
        them unless the tensor `holds_sizes`.
        """
        if (ints := known_ints(value)) is None:
            raise Declined("the length of an operand that holds sizes is not known")
        if is_static(ints):
            return ints
        exact = value in self._entries or not _exceeds_i32(value)
        found = self._entries if exact else self._clamped
        if value not in found:
            found[value] = tuple(
                self._element(value, index) if n is None else n for index, n in enumerate(ints)
            )
        return found[value]

    def _element(self, value: SSAValue, index: int) -> RuntimeSize:
        if shape_of(value) != ():
            flat = tensor_type((len(known_ints(value) or ()),), element_of(value))
            value = value if value.type == flat else self.shared(hlo.ReshapeOp, value, type=flat)
            bounds = {"start_indices": (index,), "limit_indices": (index + 1,), "strides": (1,)}
            value = self(hlo.SliceOp, value, **bounds)
            value = self(hlo.ReshapeOp, value, type=tensor_type((), element_of(value)))
        if element_of(value) != i32:
            value = self(hlo.ConvertOp, self._saturated(value), type=tensor_type((), i32))
        return self.runtime_size(value)

    def _saturated(self, value: SSAValue) -> SSAValue:
        """A slice may end at the largest i64, which must not wrap around."""
        if not _exceeds_i32(value):
            return value
        element, scalar = element_of(value), scalar_in(value)
        value = self(hlo.MinimumOp, value, self.scalar(MAX_SIZE, element))
        if scalar and scalar.kind == "int":
            value = self(hlo.MaximumOp, value, self.scalar(-MAX_SIZE, element))
        return value

    def follow_entries(self, op: TensorOp) -> None:
        """Keeps track of measured sizes through an op that only moves or widens elements."""
        if not any(value in self._entries for value in op.operands):
            return
        if isinstance(op, hlo.ConvertOp):
            if element_of(op.result) in (i32, i64) and self.holds_sizes(op.operand):
                self._entries[op.result] = self._entries[op.operand]
            return
        known: Any = self._known
        if (moved := op.infer_ints(0, known)) is not None and is_static(moved):
            self._entries[op.result] = moved

    def holds_sizes(self, value: SSAValue) -> bool:
        """Whether its `entries` are known, exact, and all fit in i32."""
        return value in self._entries and _fit(self._entries[value])

    def _known(self, value: SSAValue) -> Dims | Sizes | None:
        return self._entries.get(value) or known_ints(value)

    def compute(self, op_class: type[TensorOp], *sizes: Dim) -> Dim:
        return self.runtime_size(self.shared(op_class, *map(self._size, sizes)))

    def maximum(self, a: Dim, b: Dim) -> Dim:
        if isinstance(a, int) and isinstance(b, int):
            return max(a, b)
        if b == 0 and isinstance(a, RuntimeSize) and a.is_measured:
            return a
        return self.compute(hlo.MaximumOp, a, b)

    def minimum(self, a: Dim, b: Dim) -> Dim:
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b)
        return a if a is b else self.compute(hlo.MinimumOp, a, b)

    def if_negative(self, size: Dim, then: Dim, otherwise: Dim) -> Dim:
        if isinstance(size, int):
            return then if size < 0 else otherwise
        return otherwise if size.is_measured else self.choose("LT", size, 0, then, otherwise)

    def choose(self, direction: str, a: Dim, b: Dim, then: Dim, otherwise: Dim) -> Dim:
        """`then` where `a` and `b` compare in this direction, such as "EQ"."""
        test = self.shared(hlo.CompareOp, *map(self._size, (a, b)), comparison_direction=direction)
        return self.runtime_size(
            self.shared(hlo.SelectOp, test, *map(self._size, (then, otherwise)))
        )

    def window_pads(self, window: Window, sizes: Sequence[Dim]) -> list[tuple[Dim, Dim]]:
        """`Window.pads`, also where SAME padding with a stride meets a dynamic size."""
        pads = list[tuple[Dim, Dim]](window.pads(tuple(n or 0 for n in static_part(sizes))))
        for axis, size in enumerate(sizes):
            extent, stride = (
                dilated(window.sizes[axis] or 0, window.dilations[axis]),
                window.strides[axis],
            )
            if (
                window.padding == "SAME"
                and isinstance(size, RuntimeSize)
                and min(extent, stride) > 1
            ):
                needed = self.maximum(extent - 1 - (size + (stride - 1)) % stride, 0)
                pads[axis] = (needed // 2, needed - needed // 2)
        return pads
