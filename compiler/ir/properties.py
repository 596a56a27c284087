"""Op properties that read and write as Python values: `op.strides` is a tuple of ints."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Generic, TypeVar, cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, FloatAttr, IntegerAttr, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation

from conv_opt.ir.constraints import Satisfies
from conv_opt.ir.dense import DenseAttr

T = TypeVar("T")
A = TypeVar("A", bound=Attribute)

REQUIRED: Any = object()


class Property(property, Generic[T]):
    """Declares a property in the body of a `TensorOp`.

    An absent property reads as its default and stays absent, as in TensorFlow's printed text.
    `decode` raises TypeError for an attribute of the wrong kind.
    """

    def __init__(
        self,
        description: str,
        decode: Callable[[Attribute], T],
        encode: Callable[[Any], Attribute],
        default: T = REQUIRED,
    ) -> None:
        super().__init__()
        self.description = description
        self.decode = decode
        self.encode = encode
        self.default = default
        self.key = ""
        self._last: tuple[Attribute | None, T] = None, default
        """Decoded. Equal attributes are mostly one object, and a pass asks for one many times."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = name

    def __get__(self, op: Any, owner: type | None = None) -> T:  # pyright: ignore[reportIncompatibleMethodOverride]
        if op is None:
            return cast(T, self)
        if (attribute := op.properties.get(self.key)) is None:
            return self.default
        if (last := self._last)[0] is not attribute:
            last = attribute, self.decode(attribute)
            if not isinstance(attribute, DenseAttr):  # Weights must not outlive their op.
                self._last = last
        return last[1]

    def __set__(self, op: Any, value: T) -> None:
        cast(Operation, op).properties[self.key] = self.to_attribute(value)

    def to_attribute(self, value: object) -> Attribute:
        return value if isinstance(value, Attribute) else self.encode(value)

    @property
    def constraint(self) -> Satisfies:
        message = f"attribute '{self.key}' failed to satisfy constraint: {self.description}"
        return Satisfies(self._accepts, message)

    def _accepts(self, attribute: Attribute) -> bool:
        try:
            self.decode(attribute)
        except TypeError:
            return False
        return True


def expect(attribute: Attribute, kind: type[A]) -> A:
    if not isinstance(attribute, kind):
        raise TypeError(f"expected {kind.name}")
    return attribute


def _to_int(attribute: Attribute) -> int:
    return expect(attribute, IntegerAttr).value.data


def _to_bool(attribute: Attribute) -> bool:
    if getattr(attribute, "type", None) != builtin.i1:
        raise TypeError("expected a boolean")
    return _to_int(attribute) != 0


# Equal values share one attribute, which the verifier's and printer's memos rely on.
@lru_cache(maxsize=1024)
def int_attr(value: int, bits: int = 64) -> Attribute:
    return IntegerAttr(int(value), bits)


@lru_cache(maxsize=1024)
def _int_array(values: tuple[int, ...]) -> Attribute:
    return ArrayAttr(map(int_attr, values))


string_attr = lru_cache(maxsize=1024)(StringAttr)


def integer(default: int = REQUIRED, bits: int = 64) -> Property[int]:
    return Property(
        f"{bits}-bit signless integer attribute",
        _to_int,
        lambda value: int_attr(value, bits),
        default,
    )


def boolean(default: bool = REQUIRED) -> Property[bool]:
    return Property("bool attribute", _to_bool, lambda value: int_attr(bool(value), 1), default)


def real(default: float = REQUIRED) -> Property[float]:
    def decode(attribute: Attribute) -> float:
        return expect(attribute, FloatAttr).value.data

    return Property("32-bit float attribute", decode, lambda value: FloatAttr(value, 32), default)


def integers(default: tuple[int, ...] = REQUIRED) -> Property[tuple[int, ...]]:
    def decode(attribute: Attribute) -> tuple[int, ...]:
        return tuple(map(_to_int, expect(attribute, ArrayAttr).data))

    description = "64-bit integer array attribute"
    return Property(description, decode, lambda values: _int_array(tuple(values)), default)


def string(default: str = REQUIRED, among: Sequence[str] = ()) -> Property[str]:
    def decode(attribute: Attribute) -> str:
        if isinstance(attribute, builtin.BytesAttr) and not among:
            return attribute.data.decode(errors="surrogateescape")
        text = expect(attribute, StringAttr).data
        if among and text not in among:
            raise TypeError(f"expected one of {among}")
        return text

    allowed = f" whose value is {', or '.join(among)}" if among else ""
    return Property(f"string attribute{allowed}", decode, string_attr, default)


def symbol() -> Property[str]:
    def decode(attribute: Attribute) -> str:
        return expect(attribute, SymbolRefAttr).string_value()

    return Property("symbol reference attribute", decode, SymbolRefAttr)


def attribute(default: Any = REQUIRED) -> Property[Attribute]:
    """Any attribute, as it is."""
    return Property("any attribute", lambda value: value, lambda value: value, default)
