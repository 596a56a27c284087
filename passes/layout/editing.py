"""Changing the IR: permuted types and constants, and ops that follow a move."""

from typing import Any

from xdsl.dialects.builtin import NoneAttr, TensorType, UnrankedTensorType
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.ir import axes, shapes
from conv_opt.ir.axes import View
from conv_opt.ir.dense import Elements
from conv_opt.ir.operands import operands_of, value_type
from conv_opt.ir.permuting import Move
from conv_opt.ir.tensors import QuantizedElement, Typed, element_of, shape_of, type_of, with_shape
from conv_opt.lazy import np
from conv_opt.rewrite.builder import Builder

_OPAQUE_ELEMENTS = ("quant.", "conv_opt.", "builtin.unregistered")


def can_permute(value: SSAValue) -> bool:
    """An encoding or a quantized element type may name axes."""
    tensor: Any = value_type(value)
    if type(tensor) is TensorType:
        if type(tensor.encoding) is not NoneAttr:
            return False
    elif type(tensor) is not UnrankedTensorType:
        return False
    element = tensor.element_type
    if isinstance(element, QuantizedElement):
        return not element.names_axes()
    return not element.name.startswith(_OPAQUE_ELEMENTS)


def viewed_type(typed: Typed, view: View) -> Attribute:
    shape = shape_of(typed)
    return type_of(typed) if shape is None else with_shape(typed, axes.viewed(shape, view))


def viewed_constant(elements: Elements, view: View) -> Elements:
    """Only decodes the elements if their order changes."""
    shape = [1 if axis is None else elements.shape[axis] for axis in view]
    order = axes.memory_order(elements.shape, view)
    if not elements.is_splat and elements.count and list(order) != sorted(order):
        # NumPy has no type for some elements, such as i4, and copies words faster than bytes.
        size = elements.scalar.size
        words = f"u{size}" if size in (1, 2, 4, 8) else f"V{size}"
        array = np.frombuffer(elements.raw, words).reshape(elements.shape)
        raw = array.transpose(axes.without_new_axes(view)).tobytes()
        return Elements(with_shape(elements.type, shape), raw)
    return elements.reshaped(shape)


def edit(op: Operation, move: Move, build: Builder) -> None:
    """Makes the move's changes to properties, axes and amounts. The tensors are the caller's."""
    for name, value in move.properties.items():
        setattr(op, name, value)
    for index, values in move.constants.items():
        old = op.operands[index]
        shape = shape_of(old) or ()
        if not shapes.is_static(shape) or shapes.count(shape) != len(values):
            shape = (len(values) // 2, 2) if len(shape) == 2 else (len(values),)
        op.operands[index] = build.ints(values, element_of(old), shape)
    for index, permutation in move.per_axis.items():
        op.operands[index] = build.factory.permute_rows(build, op.operands[index], permutation)
    if move.finish:
        move.finish(build)


def check_types(op: Operation, move: Move) -> None:
    operands, results = tuple(operands_of(op)), tuple(op.results)
    unranked = False
    for values, views in ((operands, move.operands), (results, move.results)):
        for index, view in views.items():
            if not can_permute(values[index]):
                raise Declined("has a type that may depend on the order of its axes")
            unranked |= len(view) != 4 and shape_of(values[index]) is None
    if unranked:
        raise Declined("has an image of unknown rank")
