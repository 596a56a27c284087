"""Filters are rearranged as they are stored, so that narrow ones stay narrow."""

from collections.abc import Callable
from typing import cast

from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quant.casts import stored_constant
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.tensors import element_of
from conv_opt.lazy import Array, np
from conv_opt.passes.general import qdq


def _stored_floats(x: Tensor) -> Elements | None:
    op = x.value.owner
    return constant_of(op.x if isinstance(op, tf.CastOp) else x.value)


def widened(x: Tensor) -> Tensor:
    """Cast(Const)  =>  Const, for a few numbers that later steps must see"""
    return x.like(elements.array()) if (elements := _stored_floats(x)) else x


def _stored_integers(x: Tensor) -> tuple[Array, UniformType] | None:
    type = qdq.source_type(x.value)
    stored = stored_constant(cast(Operation, x.value.owner).operands[0]) if type else None
    return (stored, type) if type and stored is not None and type.granularity != "block" else None


def _floats_like(x: Tensor, values: Array, stored: Elements) -> Tensor:
    return x.of(x.build.array(values, element_of(stored.type))).convert(x.element)


def rearranged(x: Tensor, order: tuple[int, ...], last: int | None = None) -> Tensor:
    """Transposed. With `last`, the axis of size 1 before the last takes all of that but `last`."""

    def move(array: Array) -> Array:
        array = array.transpose(order)
        is_whole = last is None or array.shape[-1] == 1  # As are scales that channels share.
        return array if is_whole else array.reshape(*array.shape[:-2], -1, last or 1)

    if elements := _stored_floats(x):
        return _floats_like(x, move(elements.array()), elements)
    if found := _stored_integers(x):
        stored, type = found
        return x.of(qdq.constant(x.build, move(stored), _moved(type, stored.shape, move)))
    x = x.transpose(order)
    return x if last is None else x.reshape((*x.dims[:-2], x.dims[-1] // last, last))


def joined(x: Tensor, y: Tensor) -> Tensor | None:
    """Along their first axis, if they are constants that are stored alike."""
    if (a := _stored_floats(x)) and (b := _stored_floats(y)):
        is_alike = element_of(a.type) == element_of(b.type)
        return _floats_like(x, np.concatenate([a.array(), b.array()]), a) if is_alike else None
    if (first := _stored_integers(x)) and (second := _stored_integers(y)):
        (upper, type), (lower, other) = first, second
        if type == other and type.axis != 0:
            return x.of(qdq.constant(x.build, np.concatenate([upper, lower]), type))
    return None


def _moved(
    type: UniformType, shape: tuple[int, ...], move: Callable[[Array], Array]
) -> UniformType:
    if len(type.scales) == 1 and type.axis is None:
        return type
    scales, points = (
        move(np.reshape(each, [n if axis == type.axis else 1 for axis, n in enumerate(shape)]))
        for each in (type.scales, type.zero_points)
    )
    axes = [axis for axis, size in enumerate(scales.shape) if size > 1]
    return UniformType.of(
        scales if axes[1:] else scales.squeeze(),
        points if axes[1:] else points.squeeze(),
        axis=axes[0] if len(axes) == 1 else None,
        blocks=dict.fromkeys(axes, 1) if axes[1:] else None,
        storage=type.storage_type,
        storage_range=type.storage_range,
    )
