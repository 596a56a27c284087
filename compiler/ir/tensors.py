"""Tensor types to and from shapes, element types and NumPy dtypes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, NoneAttr, TensorType, UnrankedTensorType
from xdsl.ir import Attribute, SSAValue

from conv_opt.ir import shapes
from conv_opt.ir.scalars import Scalar, scalar_of
from conv_opt.ir.shapes import Shape, Size
from conv_opt.lazy import Array, np

Typed = SSAValue | Attribute
"""A type, or a value that has one."""

_TENSORS = (TensorType, UnrankedTensorType)
_MAX_REMEMBERED = 1 << 14

_shapes: dict[int, tuple[Shape, object]] = {}
"""By the identity of a type, which is kept alive. Hashing it costs more than reading its shape."""


class QuantizedElement:
    """A base for element types whose stored integers stand for other numbers."""

    def has_scale(self) -> bool:
        """If not, the ops that need a scale take it as an operand, and others see the integers."""
        return True

    def to_real(self, stored: Array) -> Array:
        raise NotImplementedError

    def to_stored(self, real: Array) -> Array:
        raise NotImplementedError

    def stored_as(self) -> Attribute:
        raise NotImplementedError

    def names_axes(self) -> bool:
        """Whether the meaning of an integer depends on its place in the tensor."""
        raise NotImplementedError


def type_of(typed: Typed) -> Attribute:
    # Every pass comes through here, and xDSL's `isinstance` and `type` are calls into Python.
    either: Any = typed
    return getattr(either, "_type", either)


def is_tensor(typed: Typed) -> bool:
    return type(type_of(typed)) in _TENSORS


def shape_of(typed: Typed) -> Shape:
    tensor = type_of(typed)
    if type(tensor) is not TensorType:
        return None
    if (known := _shapes.get(id(tensor))) is None:
        if len(_shapes) >= _MAX_REMEMBERED:
            _shapes.clear()
        shape = tuple([None if n.data == DYNAMIC_INDEX else n.data for n in tensor.shape.data])
        known = _shapes[id(tensor)] = shape, tensor
    return known[0]


def ranked_shape(typed: Typed) -> shapes.Sizes:
    if (shape := shape_of(typed)) is None:
        raise shapes.ShapeError("has a tensor of unknown rank")
    return shape


def rank_of(typed: Typed) -> int | None:
    tensor = type_of(typed)
    return len(tensor.shape.data) if type(tensor) is TensorType else None


def element_of(typed: Typed) -> Attribute:
    tensor: Any = type_of(typed)
    return tensor.element_type if type(tensor) in _TENSORS else tensor


def scalar_in(typed: Typed) -> Scalar | None:
    return scalar_of(element_of(typed))


def is_float(typed: Typed) -> bool:
    return (scalar := scalar_in(typed)) is not None and scalar.kind == "float"


def is_integer(typed: Typed) -> bool:
    return (scalar := scalar_in(typed)) is not None and scalar.is_integer


def is_quantized(typed: Typed) -> bool:
    """Whether its type says what numbers its integers stand for."""
    return isinstance(element := element_of(typed), QuantizedElement) and element.has_scale()


def stored_element(typed: Typed) -> Attribute:
    element = element_of(typed)
    return element.stored_as() if isinstance(element, QuantizedElement) else element


@lru_cache(maxsize=256)
def element_name(element: Attribute) -> str:
    """Such as "f32". xDSL makes a printer for each `str`."""
    return str(element)


def dtype_of(typed: Typed) -> "np.dtype[Any]":
    """An array of a quantized type holds the stored integers."""
    if (scalar := scalar_of(stored_element(typed))) is None:
        raise ValueError(f"has elements of type {element_of(typed)}, which are not numbers")
    return scalar.dtype


def tensor_type(shape: Sequence[Size] | None, element: Attribute) -> Attribute:
    """Equal types are mostly one object, which the verifier's and printer's memos rely on."""
    return _tensor_type(None if shape is None else tuple(shape), element)


@lru_cache(maxsize=_MAX_REMEMBERED)
def _tensor_type(shape: Shape, element: Attribute) -> Attribute:
    if shape is None:
        return UnrankedTensorType(element)
    return TensorType(element, [DYNAMIC_INDEX if size is None else int(size) for size in shape])


def with_shape(typed: Typed, shape: Sequence[Size] | None) -> Attribute:
    return tensor_type(shape, element_of(typed))


def with_element(typed: Typed, element: Attribute) -> Attribute:
    return tensor_type(shape_of(typed), element)


def has_encoding(typed: Typed) -> bool:
    encoding = getattr(type_of(typed), "encoding", None)
    return encoding is not None and type(encoding) is not NoneAttr


def refined(declared: Attribute, inferred: Attribute) -> Attribute:
    """`declared`, with the sizes that `inferred` adds. Raises ShapeError if they disagree."""
    if declared is inferred or not is_tensor(declared) or has_encoding(declared):
        return declared
    shape = shapes.merge(shape_of(declared), shape_of(inferred))
    return declared if shape == shape_of(declared) else with_shape(declared, shape)
