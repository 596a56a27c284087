"""Settings of ops that TensorFlow's dialect doesn't declare, and so prints as attributes."""

from typing import TypeVar, cast

from xdsl.ir import Operation

from conv_opt.ir.properties import REQUIRED, Property
from conv_opt.ir.shapes import ShapeError, require

T = TypeVar("T")


class _Undeclared(property):
    def __set_name__(self, owner: type, name: str) -> None:
        self.key = name


def undeclared(kind: Property[T]) -> T:
    """Reads like that property. The verifier ignores it, so reading may raise ShapeError."""

    def read(op: Operation) -> T:
        if (attribute := op.attributes.get(field.key)) is None:
            require(kind.default is not REQUIRED, f"needs the attribute '{field.key}'")
            return kind.default
        try:
            return kind.decode(attribute)
        except TypeError:
            raise ShapeError(f"needs '{field.key}' to be a {kind.description}") from None

    field = _Undeclared(read)
    return cast(T, field)
