"""A layer's weights and bias, and the scales that they are stored with."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import prod

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.ir.broadcasts import compact_constant, sole_data_user
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layers import Channels, LayerInterface
from conv_opt.ir.shapes import ShapeError, require
from conv_opt.ir.tensors import element_of
from conv_opt.lazy import Array, np
from conv_opt.passes.fusion.tails import adds_bias, other_operand
from conv_opt.passes.fusion.weights import output_channels
from conv_opt.passes.general import qdq
from conv_opt.passes.quantization.matrices import Matrices, matrices_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand

_MAX_BIAS = 2**30
"""Half of i32's range, so that the products still fit beside it."""
_MIN_RESCALE = 2.0**-30
"""XNNPACK refuses a layer whose sums are multiplied by less than 2**-32."""


@dataclass(eq=False)
class Parameters:
    op: LayerInterface
    channels: Channels
    weights: Array
    scale_shape: tuple[int, ...]
    """That of the weights, with size 1 on all axes but those of the output channels."""
    trained_scales: Array | None
    bias_op: Operation | None
    bias: Array | None
    first_alike: "Parameters | None" = None
    """Among the layers that share these weights, as a detector's heads do. They stay alike."""
    limit: int = 127
    """How many steps the largest weight may be."""

    @cached_property
    def matrices(self) -> Matrices | None:
        try:
            return matrices_of(self.op, self.weights.shape)
        except ShapeError:
            return None

    @cached_property
    def _peaks(self) -> Array:
        return self._per_scale(np.abs(self.weights))

    def narrow_to(self, bits: int) -> None:
        """Trained steps stay, as do those of a depthwise layer, whose kernels never overflow."""
        is_depthwise = self.matrices and self.matrices.places.shape[0] == self.channels.size > 1
        if self.trained_scales is None and not is_depthwise:
            self.limit = 2 ** (bits - 1) - 1

    def scales(self) -> Array:
        """Each channel's largest weight is at the limit, unless training chose steps that fit."""
        peaks = self._peaks
        scales = np.where(peaks > 0, peaks, peaks.max() or 1) / self.limit
        if self.trained_scales is not None:
            trained = self._per_scale(self.trained_scales)
            scales = np.where(peaks < 127.5 * trained, trained, scales)
        return np.maximum(scales, arrays.SMALLEST_SCALE).astype(np.float32)

    def scales_between(self, input: UniformType, output: UniformType | None) -> Array:
        """Coarser for a nearly dead channel, whose bias would be too many of its tiny steps."""
        least = np.full(self.channels.size, _MIN_RESCALE * output.scales[0] if output else 0)
        if self.bias is not None:
            least = np.maximum(least, np.abs(self.bias) / _MAX_BIAS)
        least = least.reshape(-1, *self.scale_shape).max(axis=0) / input.scales[0]
        return np.maximum(self.scales(), least).astype(np.float32)

    def bias_type(self, input: UniformType, scales: Array) -> UniformType:
        products = np.resize(scales, self.channels.size) * np.float32(input.scales[0])
        if scales.size == 1:
            return UniformType.of(products[0].item(), storage=i32)
        return UniformType.of(products, axis=0, storage=i32)

    def _per_scale(self, values: Array) -> Array:
        shared = tuple(axis for axis, size in enumerate(self.scale_shape) if size == 1)
        return values.max(axis=shared, keepdims=True)

    def set_bias(self, layer: Operation, bias_op: Operation, vector: SSAValue) -> None:
        """The two ops may be clones."""
        build, x = Builder(bias_op), layer.results[0]
        addend = build.factory.broadcast_like(build, vector, [self.channels.axis], x)
        set_operand(bias_op, int(bias_op.operands[0] is x), addend)


def link_shared(layers: Iterable[Parameters]) -> None:
    """Sets `first_alike`, where the same weights play the same part."""
    seen: dict[object, list[Parameters]] = {}
    for layer in layers:
        weights = layer.weights
        key = (type(layer.op), weights.shape, layer.scale_shape, weights.flat[:16].tobytes())
        earlier = seen.setdefault(key, [])
        if first := next((each for each in earlier if _are_alike(each, layer)), None):
            first.first_alike = layer.first_alike = first
        else:
            earlier.append(layer)


def _are_alike(a: Parameters, b: Parameters) -> bool:
    if not np.array_equal(a.weights, b.weights):
        return False
    return bool(a.matrices and b.matrices and np.array_equal(a.matrices.places, b.matrices.places))


def parameters_of(op: LayerInterface) -> Parameters | None:
    """None unless the weights are constant. Raises Declined if they cannot be stored in int8."""
    trained = qdq.steps_behind(op.operands[1])
    if trained is not None:
        weights = (trained.counts * trained.scales).astype(np.float32)
    elif (elements := constant_of(op.operands[1])) is not None:
        weights = elements.array()
    else:
        return None
    try:
        channels = output_channels(op)
        axis, span, groups = op.weight_axes(weights.shape, channels.size)
        require(prod(weights.shape[axis : axis + span]) * groups == channels.size, "")
    except (Declined, ShapeError):
        raise Declined("not quantized: its output channels are not known") from None
    if element_of(op.operands[1]) != f32 or not weights.size or not np.isfinite(weights).all():
        raise Declined("not quantized: its weights are empty, or are not finite f32 numbers")
    shape = tuple(n if axis <= a < axis + span else 1 for a, n in enumerate(weights.shape))
    scales = trained.scales if trained else None
    return Parameters(op, channels, weights, shape, scales, *_bias_after(op.results[0], channels))


def _bias_after(x: SSAValue, channels: Channels) -> tuple[Operation | None, Array | None]:
    op = sole_data_user(x)
    if isinstance(op, tf.BiasAddOp):
        is_bias = op.value is x and op.channel_axis(channels.rank) % channels.rank == channels.axis
    else:
        is_bias = op is not None and adds_bias(op, x, channels)
    if op is None or not is_bias:
        return None, None
    addend = other_operand(op, x)
    if (elements := compact_constant(addend)) is not None:
        values = elements.array()
    elif (steps := qdq.steps_behind(addend)) is not None:
        values = steps.counts * steps.scales
    else:
        return None, None
    if values.size not in (1, channels.size) or not np.isfinite(values).all():
        return None, None
    return op, np.resize(values, channels.size).astype(np.float32)
