"""Whether two types can stand for each other."""

from collections.abc import Sequence

from xdsl.ir import Attribute, SSAValue

from conv_opt.ir import shapes
from conv_opt.ir.tensors import Typed, element_of, shape_of


def compatible(a: Attribute, b: Attribute) -> bool:
    """Whether the two types can describe the same tensor."""
    if a is b:
        return True
    return same_element(a, b) and shapes.compatible(shape_of(a), shape_of(b))


def all_compatible(a: Sequence[Attribute], b: Sequence[Attribute]) -> bool:
    return len(a) == len(b) and all(map(compatible, a, b))


def same_element(a: SSAValue | Attribute, b: SSAValue | Attribute) -> bool:
    """As TensorFlow sees it: references, quantized types and subtypes are not told apart."""
    first, second = element_of(a), element_of(b)
    carried = ("tf_type.", "quant.", "conv_opt.")
    return first == second or any(
        element.name.startswith(carried) and element.name != "tf_type.string"
        for element in (first, second)
    )


def tells_as_much(source: Typed, copy: Typed) -> bool:
    """Whether `copy` has the same elements, and no size that `source` lacks."""
    first, second = shape_of(source), shape_of(copy)
    alike = element_of(source) == element_of(copy) and shapes.compatible(first, second)
    return alike and shapes.merge(first, second) == first
