"""IRDL constraints on operands, results and properties, with messages in MLIR's words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Attribute
from xdsl.irdl import AttrConstraint
from xdsl.utils.exceptions import VerifyException

from conv_opt.ir.scalars import BF16, F64, Scalar, scalar_of
from conv_opt.ir.tensors import element_of, is_tensor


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
        # Quantized and reference types are numbers to TensorFlow. We only carry them.
        return is_tensor(type) and element.name not in _NOT_NUMBERS

    return Satisfies(accepts, f"must be tensor of {description} values, but got '{{}}'")


def one_of(names: str) -> Satisfies:
    """A tensor of these element types, as in `one_of("f32 i32 ui8")`."""
    chosen = sorted(names.split(), key=list(_ELEMENTS).index)
    scalars = {_ELEMENTS[name][1] for name in chosen}

    def accepts(type: Attribute) -> bool:
        element = element_of(type)
        if scalar := scalar_of(element):
            return is_tensor(type) and scalar in scalars
        named = element.name.removeprefix("tf_type.") in chosen
        return is_tensor(type) and (named or element.name not in _NOT_NUMBERS)

    description = " or ".join(_ELEMENTS[name][0] for name in chosen)
    return Satisfies(accepts, f"must be tensor of {description} values, but got '{{}}'")


# In the order in which TensorFlow's messages list them.
_ELEMENTS: dict[str, tuple[str, Scalar | None]] = {
    "bf16": ("bfloat16", BF16),
    "i1": ("bool", Scalar("bool", 1)),
    "c128": ("128-bit complex", Scalar("complex", 128, 53)),
    "c64": ("64-bit complex", Scalar("complex", 64, 24)),
    "f16": ("16-bit float", Scalar("float", 16, 11)),
    "f32": ("32-bit float", Scalar("float", 32, 24)),
    "f64": ("64-bit float", F64),
    **{f"i{n}": (f"{n}-bit integer", Scalar("int", n)) for n in (16, 32, 64, 8)},
    **{f"qi{n}": (f"{n}-bit quantized integer", None) for n in (16, 32, 8)},
    **{f"qui{n}": (f"{n}-bit quantized unsigned integer", None) for n in (16, 8)},
    "string": ("string", None),
    **{f"ui{n}": (f"{n}-bit unsigned integer", Scalar("uint", n)) for n in (16, 32, 64, 8)},
    "variant": ("variant", None),
}
_NOT_NUMBERS = ("tf_type.string", "tf_type.resource", "tf_type.variant")

TENSOR = Satisfies(is_tensor, "must be a tensor, but got '{}'")
BOOL = tensor_of("bool", "bool")
FLOAT = tensor_of("floating-point", "float")
INEXACT = tensor_of("floating-point or complex", "float", "complex")
INTEGER = tensor_of("integer", "int", "uint")
INDEX = tensor_of("32/64-bit signed integer", "int", bits=(32, 64))
INT32 = one_of("i32")
FLOAT32 = one_of("f32")
REAL = tensor_of("integer or floating-point", "int", "uint", "float")
NUMBER = tensor_of("number", "int", "uint", "float", "complex")
