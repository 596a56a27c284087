"""IRDL constraints on operands, results and properties, with messages in MLIR's words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Attribute
from xdsl.irdl import AttrConstraint
from xdsl.utils.exceptions import VerifyException

from conv_opt.scalars import scalar_of
from conv_opt.tensors import element_of, is_tensor


@dataclass(frozen=True)
class Satisfies(AttrConstraint):
    predicate: Callable[[Attribute], bool]
    message: str
    """`{}` stands for the attribute."""

    def verify(self, attr: Attribute, constraint_context: Any) -> None:
        if not self.predicate(attr):
            raise VerifyException(self.message.replace("{}", str(attr)))

    def mapping_type_vars(self, type_var_mapping: Any) -> Self:
        return self


def tensor_of(description: str, *kinds: str, bits: tuple[int, ...] = ()) -> Satisfies:
    """A tensor whose elements are of one of these `Scalar` kinds."""

    def accepts(type: Attribute) -> bool:
        element = element_of(type)
        if scalar := scalar_of(element):
            return is_tensor(type) and scalar.kind in kinds and (not bits or scalar.bits in bits)
        if isinstance(element, AnyFloat):
            return is_tensor(type) and "float" in kinds
        # Quantised and reference types are numbers to TensorFlow. We only carry them.
        return is_tensor(type) and element.name not in _NOT_NUMBERS

    return Satisfies(accepts, f"must be tensor of {description} values, but got '{{}}'")


_NOT_NUMBERS = ("tf_type.string", "tf_type.resource", "tf_type.variant")

TENSOR = Satisfies(is_tensor, "must be a tensor, but got '{}'")
BOOL = tensor_of("bool", "bool")
FLOAT = tensor_of("floating-point", "float")
INEXACT = tensor_of("floating-point or complex", "float", "complex")
INTEGER = tensor_of("integer", "int", "uint")
INDEX = tensor_of("32/64-bit signed integer", "int", bits=(32, 64))
REAL = tensor_of("integer or floating-point", "int", "uint", "float")
NUMBER = tensor_of("number", "int", "uint", "float", "complex")
