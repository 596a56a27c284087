"""What is known about a value at compile time."""

from typing import cast

from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from conv_opt.ir import shapes
from conv_opt.ir.dense import Elements, elements_of
from conv_opt.ir.op import ConstantOp, TensorOp
from conv_opt.ir.shapes import Sizes
from conv_opt.ir.tensors import element_of, is_integer, scalar_in, shape_of

MAX_INTS = 1024
"""Larger integer tensors are data, not shapes or axes."""
_MAX_DEPTH = 32


def is_constant(op: Operation) -> bool:
    return isinstance(op, ConstantOp) or op.name == "arith.constant"


def constant_attr(value: SSAValue) -> Attribute | None:
    """The attribute of the constant op that defines `value`. Its contents may be elided."""
    if isinstance(value, OpResult) and is_constant(value.op):
        return value.op.properties.get("value")
    return None


def constant_of(value: SSAValue) -> Elements | None:
    """None too if the value's shape is not the result's, which TensorFlow's verifier allows.

    So is a quantized constant, whose stored integers are not the numbers that it stands for.
    """
    elements = elements_of(constant_attr(value))
    if elements is None or elements.type is value.type:
        return elements
    if element_of(value).name.startswith("quant."):
        return None
    return elements if shapes.compatible(elements.shape, shape_of(value)) else None


def known_ints(value: SSAValue) -> Sizes | None:
    """The elements of a small integer tensor, through Shape, Pack, slices and arithmetic.

    An element that is only known at run time is None. So is the whole, if its length is.
    """
    found: dict[SSAValue, Sizes | None] = {}

    def known(value: SSAValue, depth: int = 0) -> Sizes | None:
        if value not in found:
            found[value] = derive(value, depth) if is_integer(value) else None
        return found[value]

    def derive(value: SSAValue, depth: int) -> Sizes | None:
        if elements := constant_of(value):
            return elements.values() if elements.count <= MAX_INTS else None
        if depth < _MAX_DEPTH and isinstance(op := value.owner, TensorOp):
            ints = op.infer_ints(cast(OpResult, value).index, lambda v: known(v, depth + 1))
            if ints is not None and len(ints) <= MAX_INTS:
                return ints
        count = shapes.count(shape_of(value))
        return (None,) * count if count is not None and count <= MAX_INTS else None

    return known(value)


def static_ints(value: SSAValue) -> tuple[int, ...] | None:
    """`known_ints`, if every element is known."""
    ints = known_ints(value)
    return ints if shapes.is_static(ints) else None


def static_int(value: SSAValue) -> int | None:
    ints = static_ints(value)
    return ints[0] if ints and len(ints) == 1 else None


def wrapped(ints: Sizes | None, type: Attribute) -> Sizes | None:
    """Known integers as a tensor of this type would hold them."""
    if ints is None or (scalar := scalar_in(type)) is None:
        return None
    return tuple(None if n is None else scalar.unpack(scalar.pack(n))[0] for n in ints)
