"""An op's role in a layer: what has the weights, what scales and shifts, and what activates.

Batch-norm folding and lifting are built on these interfaces.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, TypeGuard

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.ir.constants import constant_attr, constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.geometry import Convolution, Pads
from conv_opt.ir.interfaces import Interface
from conv_opt.ir.layout import Permutation
from conv_opt.ir.shapes import Sizes
from conv_opt.ir.tensors import dtype_of, is_float, rank_of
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


class WeightAxes(NamedTuple):
    """Where weights run along the layer's output channels."""

    first: int
    span: int = 1
    """How many axes in a row do, the last one fastest."""
    groups: int = 1
    """The axes after them begin with this many groups, of which each has channels of its own."""


class ConvolutionInterface(Interface):
    """A convolution: forward, transposed, or the gradient of a filter."""


class LayerInterface(Interface):
    """An op that is linear in its second operand, the weights."""

    def layer_kind(self) -> str | None:
        """Its name in a composite's, such as "conv2d". None if it is not lifted by its role."""
        return None

    def output_channel_axis(self, rank: int) -> int:
        return rank - 1

    def weight_axes(self, shape: tuple[int, ...], channels: int) -> WeightAxes:
        """For weights of this shape. Raises Declined if no axes follow the output channels."""
        raise NotImplementedError

    def contracted_axes(self) -> tuple[int, int] | None:
        """Of a matrix product: the one axis of its input, and of its weights, that it sums over."""
        return None


class ForwardInterface(ConvolutionInterface, LayerInterface):
    """A convolution that may slide its second operand over its first."""

    def forward_geometry(self) -> Convolution | None:
        """In the layout of the input. None if it is transposed, or a filter's gradient."""
        raise NotImplementedError

    def filter_order(self) -> Permutation:
        """What gives the filter the order of axes that its geometry states."""
        raise NotImplementedError

    def set_padding(self, pads: Pads, input_sizes: Sizes) -> None:
        """For an input of these spatial sizes. Raises Declined if the op cannot say that."""
        raise NotImplementedError


class PadInterface(Interface):
    """An op that may put zeros around its first operand."""

    def zero_pads(self) -> Pads | None:
        """None unless that is all it does, by constant amounts that are not negative."""
        raise NotImplementedError


class ActivationInterface(Interface):
    ACTIVATION: ClassVar[str]
    """Its name in a composite's, such as "relu"."""


class AffineInterface(Interface):
    """An op that may scale and shift each channel of an operand by constants."""

    def may_be_affine(self) -> bool:
        """Whether `affine` is worth asking. This needs no NumPy."""
        return True

    def affine(self, x: SSAValue, channels: Channels) -> Affine:
        """What the op does to its operand `x`. Raises Declined if that is no scale and shift."""
        raise NotImplementedError

    def is_bias(self) -> bool:
        """Whether the op is already what a fold would put in its place."""
        return False

    def is_batch_norm(self) -> bool:
        """Whether a user would want to know why the op was not folded."""
        return False


class ArithmeticInterface(AffineInterface):
    """An op on two operands, which is affine in one if the other is a constant."""

    OPERATOR: ClassVar[str]
    """One of + - * /"""
    SERVES_AS_BIAS: ClassVar[bool] = False
    """Whether its dialect has no op of its own for a bias."""

    def may_be_affine(self) -> bool:
        return any(constant_attr(value) is not None for value in self.operands)

    def is_batch_norm(self) -> bool:
        return (
            self.OPERATOR == "*" and 0 not in map(rank_of, self.operands) and self.may_be_affine()
        )

    def channel_constant(self, value: SSAValue, channels: Channels) -> Array:
        return per_channel(constant_of(value), channels)

    def affine(self, x: SSAValue, channels: Channels) -> Affine:
        on_left = self.operands[0] is x
        constant = self.channel_constant(self.operands[1 if on_left else 0], channels)
        if self.OPERATOR == "*":
            return Affine(scale=constant)
        if self.OPERATOR == "+":
            return Affine(shift=constant)
        if self.OPERATOR == "-":
            minus_one = np.asarray(-1, constant.dtype)
            return Affine(shift=-constant) if on_left else Affine(minus_one, constant)
        if not on_left:
            raise Declined("not folded: it divides by the layer's result")
        return Affine(scale=1 / constant)


def may_be_affine(op: object) -> TypeGuard[AffineInterface]:
    return isinstance(op, AffineInterface) and op.may_be_affine()


def affine_of(op: AffineInterface, x: SSAValue, channels: Channels) -> Affine:
    if not is_float(x):
        raise Declined("not folded: its elements are not floating-point numbers")
    with np.errstate(all="ignore"):
        return op.affine(x, channels)


def batch_norm_affine(vectors: Sequence[Array], epsilon: float) -> Affine:
    gamma, beta, mean, variance = vectors
    scale = gamma * (1 / np.sqrt(variance + np.asarray(epsilon, variance.dtype)))
    return Affine(scale, beta - mean * scale, max(peak(gamma), peak(beta)))


def per_channel(elements: Elements | None, channels: Channels) -> Array:
    """A constant that broadcasts along every other axis, in float32 or wider."""
    if elements is None:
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
    return flat.array().astype(np.float64 if dtype_of(elements.type).itemsize > 4 else np.float32)
