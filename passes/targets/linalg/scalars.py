"""Formulas on single numbers, which write `arith` ops: for sizes, and for the bodies of loops."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Generator, Hashable
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import (
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    LocationAttr,
    UnknownLoc,
    f32,
    i1,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.ir.scalars import BF16, Scalar, scalar_of

INDEX = IndexType()

_KINDS = ("float", "int", "uint", "bool")
_Row = tuple[type[Operation] | None, ...]
"""An op for each of these kinds."""

_ADD = arith.AddfOp, arith.AddiOp, arith.AddiOp, arith.OrIOp
_SUBTRACT = arith.SubfOp, arith.SubiOp, arith.SubiOp, None
_MULTIPLY = arith.MulfOp, arith.MuliOp, arith.MuliOp, arith.AndIOp
_DIVIDE = arith.DivfOp, arith.DivSIOp, arith.DivUIOp, None
_REMAINDER = None, arith.RemSIOp, arith.RemUIOp, None
_MAXIMUM = arith.MaximumfOp, arith.MaxSIOp, arith.MaxUIOp, arith.OrIOp
_MINIMUM = arith.MinimumfOp, arith.MinSIOp, arith.MinUIOp, arith.AndIOp
_SHIFT_RIGHT = None, arith.ShRSIOp, arith.ShRUIOp, None


def signless(element: Attribute) -> Attribute:
    """In `arith`, the op says whether an integer has a sign, and its type does not."""
    if isinstance(element, IntegerType):
        return IntegerType(cast(IntegerType, element).bitwidth)
    return element


class ScalarBuilder:
    """Appends ops to a function's block, or to a block inside that."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.location: LocationAttr = UnknownLoc()
        self.constants: dict[Hashable, Operation] = {}
        """These are in no block yet, and belong at the top of the function."""
        self._shared = ChainMap[Hashable, SSAValue]()

    def __call__(self, op: Operation) -> SSAValue:
        return self.insert(op).results[0]

    def insert(self, op: Operation) -> Operation:
        op.location = self.location
        self.block.add_op(op)
        return op

    def shared(self, op_class: Callable[..., Operation], *arguments: Hashable) -> SSAValue:
        """The result of `op_class(*arguments)`, which is inserted unless it is in scope."""
        if (key := (op_class, *arguments)) not in self._shared:
            self._shared[key] = self(op_class(*arguments))
        return self._shared[key]

    @contextmanager
    def inside(self, block: Block) -> Generator[Block]:
        outer = self.block, self._shared, self.location
        self.block, self._shared = block, self._shared.new_child()
        try:
            yield block
        finally:
            self.block, self._shared, self.location = outer

    def number(self, value: Number | float, element: Attribute = INDEX) -> Number:
        """A constant, unless the value is a `Number` already. An integer wraps around."""
        if isinstance(value, Number):
            return value
        type: Any = signless(element)
        scalar = cast(Scalar, scalar_of(type))
        if (key := (type, raw := scalar.pack(value))) not in self.constants:
            attribute = FloatAttr if scalar.kind == "float" else IntegerAttr
            self.constants[key] = arith.ConstantOp(attribute(scalar.unpack(raw)[0] * 1, type))
        known = cast(Scalar, scalar_of(element)).unpack(raw)[0]
        return Number(self, self.constants[key].results[0], element, known)


@dataclass(frozen=True)
class Number:
    """Its operators are those of `arith`: `//` rounds towards zero, and must not divide by it."""

    build: ScalarBuilder
    value: SSAValue
    element: Attribute
    """As in StableHLO, so it may be unsigned."""
    known: float | None = None

    @property
    def scalar(self) -> Scalar:
        return cast(Scalar, scalar_of(self.element))

    @property
    def is_float(self) -> bool:
        return self.scalar.kind == "float"

    def like(self, other: Number | float) -> Number:
        return self.build.number(other, self.element)

    def apply(self, op_class: Callable[..., Operation], *others: Number | float) -> Number:
        operands = (self.like(other).value for other in others)
        return Number(self.build, self.build.shared(op_class, self.value, *operands), self.element)

    def _by_kind(self, row: _Row, other: Number | float, unit: int | None = None) -> Number:
        if (op_class := row[_KINDS.index(self.scalar.kind)]) is None:
            raise Declined(f"computes on {self.element}")
        if unit is not None and not self.is_float:
            if self.like(other).known == unit:
                return self
            if self.known == unit and row in (_ADD, _MULTIPLY):
                return self.like(other)
        return self.apply(op_class, other)

    def __add__(self, other: Number | float) -> Number:
        return self._by_kind(_ADD, other, unit=0)

    def __sub__(self, other: Number | float) -> Number:
        return self._by_kind(_SUBTRACT, other, unit=0)

    def __mul__(self, other: Number | float) -> Number:
        return self._by_kind(_MULTIPLY, other, unit=1)

    def __truediv__(self, other: Number | float) -> Number:
        return self._by_kind(_DIVIDE, other, unit=1)

    __radd__, __rmul__, __floordiv__ = __add__, __mul__, __truediv__

    def __rsub__(self, other: float) -> Number:
        return self.like(other) - self

    def __rfloordiv__(self, other: float) -> Number:
        return self.like(other) // self

    __rtruediv__ = __rfloordiv__

    def __mod__(self, other: Number | float) -> Number:
        return self._by_kind(_REMAINDER, other)

    def __neg__(self) -> Number:
        return self.apply(arith.NegfOp) if self.is_float else 0 - self

    def __abs__(self) -> Number:
        return self.apply(math.AbsFOp if self.is_float else math.AbsIOp)

    def exp(self) -> Number:
        return self.apply(math.ExpOp)

    def __and__(self, other: Number | int) -> Number:
        return self.apply(arith.AndIOp, other)

    def __or__(self, other: Number | int) -> Number:
        return self.apply(arith.OrIOp, other)

    def __xor__(self, other: Number | int) -> Number:
        return self.apply(arith.XOrIOp, other)

    def __invert__(self) -> Number:
        return self ^ -1

    def __lshift__(self, other: Number | int) -> Number:
        return self.apply(arith.ShLIOp, other)

    def __rshift__(self, other: Number | int) -> Number:
        return self._by_kind(_SHIFT_RIGHT, other)

    def maximum(self, other: Number | float) -> Number:
        return self._by_kind(_MAXIMUM, other)

    def minimum(self, other: Number | float) -> Number:
        return self._by_kind(_MINIMUM, other)

    def compare(self, relation: str, other: Number | float) -> Number:
        """`relation` is "eq", "ne", "lt", "le", "gt" or "ge". Only "ne" holds for NaN."""
        if self.is_float:
            op_class, prefix = arith.CmpfOp, "u" if relation == "ne" else "o"
        else:
            op_class, prefix = arith.CmpiOp, "s" if self.scalar.kind == "int" else "u"
            prefix = "" if relation in ("eq", "ne") else prefix
        value = self.build.shared(op_class, self.value, self.like(other).value, prefix + relation)
        return Number(self.build, value, i1)

    def __lt__(self, other: Number | float) -> Number:
        return self.compare("lt", other)

    def __ge__(self, other: Number | float) -> Number:
        return self.compare("ge", other)

    def where(self, condition: Number, other: Number | float) -> Number:
        """This number where the condition holds, and else the other."""
        operands = condition.value, self.value, self.like(other).value
        return Number(self.build, self.build.shared(arith.SelectOp, *operands), self.element)

    def cast(self, op_class: Callable[..., Operation], element: Attribute) -> Number:
        """By an op that takes a value and a type. None is needed to change just the sign."""
        if self.value.type == (type := signless(element)):
            return Number(self.build, self.value, element)
        return Number(self.build, self.build.shared(op_class, self.value, type), element)

    def bitcast(self, element: Attribute) -> Number:
        return self.cast(arith.BitcastOp, element)

    def convert(self, element: Attribute) -> Number:
        """As `stablehlo.convert` does."""
        source, target = self.scalar, cast(Scalar, scalar_of(element))
        if element == self.element:
            return self
        if target.kind == "bool":
            return self.compare("ne", 0)
        if target == BF16 and self.element != f32:
            return self.convert(f32).convert(element)
        if target.kind == "float" and not self.is_float:
            return self.cast(arith.SIToFPOp if source.kind == "int" else arith.UIToFPOp, element)
        if self.is_float and source.bits < 32 and element != f32:
            return self.convert(f32).convert(element)
        if target.kind == "float":
            return self.cast(arith.ExtFOp if target.bits > source.bits else arith.TruncFOp, element)
        if self.is_float:
            return self._saturated(element, target)
        if self.known is not None:
            return self.build.number(self.known, element)
        if INDEX in (self.element, element):
            is_direct = source.kind == "int" or source.bits == 64
            wide = self if is_direct else self.convert(IntegerType(64))
            return wide.cast(arith.IndexCastOp, element)
        extend = arith.ExtSIOp if source.kind == "int" else arith.ExtUIOp
        return self.cast(extend if target.bits > source.bits else arith.TruncIOp, element)

    def _saturated(self, element: Attribute, target: Scalar) -> Number:
        """The nearest integer, and 0 for NaN. `arith` leaves both cases open."""
        low = -(1 << target.bits - 1) if target.kind == "int" else 0
        limit = low + (1 << target.bits)  # Unlike the highest integer, this is exact as a float.
        inside = self.maximum(low).where(self < limit, 0)
        whole = inside.cast(arith.FPToSIOp if low else arith.FPToUIOp, element)
        return whole.like(limit - 1).where(self >= limit, whole)


Dim = int | Number
"""A size or a position. At run time its type is `index`."""


def at_least(size: Dim, bound: int) -> Dim:
    return max(size, bound) if isinstance(size, int) else size.maximum(bound)


def clamped(start: Number, highest: Dim) -> Dim:
    """An integer of any type, as the nearest position from 0 to `highest`."""
    if start.known is not None and isinstance(highest, int):
        return min(max(int(start.known), 0), highest)
    if start.scalar.kind == "uint":
        return start.convert(INDEX).apply(arith.MinUIOp, highest)
    return start.convert(INDEX).maximum(0).minimum(highest)
