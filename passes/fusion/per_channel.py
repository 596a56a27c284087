"""Ops that scale and shift each channel by constants, read as `x * scale + shift`."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_attr, constant_of
from conv_opt.ir.tensors import dtype_of, is_float
from conv_opt.lazy import Array, np


class Channels(NamedTuple):
    """Where a tensor has its channels, and how many."""

    rank: int
    axis: int
    size: int

    @property
    def are_last(self) -> bool:
        return self.axis == self.rank - 1


class Affine(NamedTuple):
    """Each part is a scalar or has one value per channel. None is a part that is absent."""

    scale: Array | None = None
    shift: Array | None = None
    magnitude: float | None = None
    """How large the results usually are. Only a batch norm tells."""

    def then(self, step: Affine) -> Affine:
        """Rounds as the ops would, which gives the very constants that TensorFlow prints."""
        scale, shift, magnitude = self
        with np.errstate(all="ignore"):
            if step.scale is not None:
                scale = step.scale if scale is None else scale * step.scale
                shift = None if shift is None else shift * step.scale
                magnitude = None if magnitude is None else magnitude * peak(step.scale)
            if step.shift is not None:
                shift = step.shift if shift is None else shift + step.shift
        return Affine(scale, shift, magnitude if step.magnitude is None else step.magnitude)

    def underflows_with(self, step: Affine) -> bool:
        """Whether two scales, neither of them zero, have a product too small for their type."""
        if self.scale is None or step.scale is None:
            return False
        with np.errstate(all="ignore"):
            product = np.abs(self.scale * step.scale)
        lost = (product < np.finfo(product.dtype).tiny) & (self.scale != 0) & (step.scale != 0)
        return bool(lost.any())

    @property
    def scales(self) -> bool:
        return self.scale is not None and bool((self.scale != 1).any())


def peak(values: Array) -> float:
    return float(np.abs(values).max(initial=0))


ARITHMETIC = (tf.AddOp, tf.AddV2Op, tf.SubOp, tf.MulOp, tf.DivOp, tf.RealDivOp)


def is_scale_or_shift(op: Operation) -> bool:
    """Whether the op is worth asking `affine_of` about. This needs no NumPy."""
    if isinstance(op, ARITHMETIC):
        return any(constant_attr(value) is not None for value in op.operands)
    return isinstance(op, tf.BiasAddOp | tf.BatchNormOp)


def affine_of(op: Operation, x: SSAValue, channels: Channels) -> Affine:
    """What `op` does to its operand `x`. Raises Declined if that is no scale and shift."""
    if not is_float(x):
        raise Declined("not folded: its elements are not floating-point numbers")
    with np.errstate(all="ignore"):
        if isinstance(op, tf.BiasAddOp | tf.BatchNormOp):
            return _of_vectors(op, x, channels)
        on_left = op.operands[0] is x
        constant = _per_channel(op.operands[on_left], channels)
        if isinstance(op, tf.MulOp):
            return Affine(scale=constant)
        if isinstance(op, tf.AddOp | tf.AddV2Op):
            return Affine(shift=constant)
        if isinstance(op, tf.SubOp):
            minus_one = np.asarray(-1, constant.dtype)
            return Affine(shift=-constant) if on_left else Affine(minus_one, constant)
        if not on_left:
            raise Declined("not folded: it divides by the layer's result")
        return Affine(scale=1 / constant)


def require_inference(op: tf.BatchNormOp) -> None:
    if op.is_training:
        raise Declined("not folded: it is in training mode")
    if any(result.first_use for result in op.results[1:]):
        raise Declined("not folded: its mean, variance or reserve space is used")


def _of_vectors(op: tf.BiasAddOp | tf.BatchNormOp, x: SSAValue, channels: Channels) -> Affine:
    if op.operands[0] is not x or op.channel_axis(channels.rank) != channels.axis:
        raise Declined("not folded: it works along another axis than the channels")
    if isinstance(op, tf.BatchNormOp):
        require_inference(op)
    vectors = [_per_channel(value, Channels(1, 0, channels.size)) for value in op.operands[1:]]
    if isinstance(op, tf.BiasAddOp):
        return Affine(shift=vectors[0])
    gamma, beta, mean, variance = vectors
    scale = gamma * (1 / np.sqrt(variance + np.asarray(op.epsilon, variance.dtype)))
    return Affine(scale, beta - mean * scale, max(peak(gamma), peak(beta)))


def _per_channel(value: SSAValue, channels: Channels) -> Array:
    """A constant that broadcasts along every other axis, in float32 or wider."""
    if (elements := constant_of(value)) is None:
        raise Declined("not folded: its other operands are not constants with known values")
    missing = channels.rank - len(elements.shape)
    if missing < 0:
        raise Declined("not folded: its constant raises the rank")
    for axis, size in enumerate(elements.shape, missing):
        if size != 1 and axis != channels.axis:
            raise Declined("not folded: its constant runs along another axis than the channels")
        if size not in (1, channels.size):
            raise Declined("not folded: its constant is for another number of channels")
    flat = elements.reshaped(() if elements.is_splat else (elements.count,))
    return flat.array().astype(np.float64 if dtype_of(value).itemsize > 4 else np.float32)
