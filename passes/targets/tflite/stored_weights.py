"""Quantized constants. They are rearranged as they are stored, and never rounded again."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quant.casts import Dequantize, stored_constant, uniform_type
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import DenseAttr, Elements, elements_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import dtype_of, tensor_type, with_element
from conv_opt.lazy import Array, np
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern


class Stored(NamedTuple):
    integers: Array
    type: UniformType


def stored_in(value: SSAValue) -> Stored | None:
    """If the value is a constant of a quantized type."""
    if (type := uniform_type(value)) is None:
        return None
    if isinstance(op := value.owner, tfl.PseudoQConstOp):
        elements = elements_of(op.value)
        return elements and Stored(elements.array().view(dtype_of(type)), type)
    integers = stored_constant(value)
    return None if integers is None else Stored(integers, type)


def stored_behind(value: SSAValue) -> Stored | None:
    """If the value is such a constant, dequantized."""
    return stored_in(op.operands[0]) if isinstance(op := value.owner, Dequantize) else None


def quantized_constant(build: Builder, stored: Stored) -> SSAValue:
    value = DenseAttr(Elements.from_array(stored.integers, stored.type.storage_type))
    type = tensor_type(stored.integers.shape, stored.type)
    return build(tfl.PseudoQConstOp, type=type, qtype=type, value=value)


def dequantized(build: Builder, x: SSAValue) -> SSAValue:
    type = uniform_type(x)
    assert type is not None
    return build(tfl.DequantizeOp, x, type=with_element(x, type.expressed_type))


class RearrangeStored(Pattern):
    """Transpose(dequantize(constant))  =>  dequantize(the transposed constant)"""

    ROOT = (
        tf.TransposeOp,
        tf.ReshapingOp,
        tf.ReverseV2Op,
        tf.SliceOp,
        tf.StridedSliceOp,
        tfl.TransposeOp,
    )

    def rewrite(self, op: TensorOp, build: Builder) -> SSAValue | None:
        settings = [elements.array() for v in op.operands[1:] if (elements := constant_of(v))]
        if len(settings) < len(op.operands) - 1 or not (old := stored_behind(op.operands[0])):
            return None
        op.infer()
        type = old.type
        if type.granularity != "tensor":
            type = _rearranged(type, op.evaluate(_scale_indices(old), *settings))
        integers = op.evaluate(old.integers, *settings)
        return dequantized(build, quantized_constant(build, Stored(integers, type)))


def _scale_indices(stored: Stored) -> Array:
    """Which of the type's scales each element has."""
    shape, type = stored.integers.shape, stored.type
    indices = np.arange(len(type.scales), dtype=np.int32)
    if type.axis is not None:
        sizes = [-1 if axis == type.axis else 1 for axis in range(len(shape))]
        return np.broadcast_to(indices.reshape(sizes), shape)
    indices = indices.reshape(type.scale_shape)
    for axis, size in (type.blocks or {}).items():
        indices = indices.repeat(size, axis) if indices.shape[axis] > 1 else indices
    return np.broadcast_to(indices, shape)


def _varying_axes(values: Array) -> list[int]:
    return [axis for axis in range(values.ndim) if np.diff(values, axis=axis).any()]


def _rearranged(type: UniformType, indices: Array) -> UniformType:
    """Scales along several axes are of no use to a kernel, but a later reshape may merge those."""
    compact = indices[tuple(slice(None if step else 1) for step in indices.strides)]
    if (axes := _varying_axes(compact))[1:]:  # Blocks may repeat one channel's scale.
        parameters = (np.array(each)[compact] for each in (type.scales, type.zero_points))
        axes = sorted({axis for each in parameters for axis in _varying_axes(each)}) or axes[-1:]
    if not compact.size:
        raise Declined("its weights are empty")
    chosen = compact[tuple(slice(None if axis in axes else 1) for axis in range(compact.ndim))]
    chosen = chosen if axes[1:] else chosen.squeeze()
    return UniformType.of(
        np.array(type.scales)[chosen],
        np.array(type.zero_points)[chosen],
        axis=axes[0] if len(axes) == 1 else None,
        blocks=dict.fromkeys(axes, 1) if axes[1:] else None,
        storage=type.storage_type,
        expressed=type.expressed_type,
        storage_range=type.storage_range,
    )
