"""BiasAdd and its gradient, and the base of all ops that work per channel."""

from typing import ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.diagnostics import Declined
from conv_opt.dialects.tf.base import FORMATS_2D, PureTFOp
from conv_opt.dialects.tf.linear import EinsumOp, MatrixProductOp
from conv_opt.dialects.tf.permuting import FormattedOp
from conv_opt.dialects.tf.reshaping import ReshapeOp
from conv_opt.ir import properties
from conv_opt.ir.constants import constant_of
from conv_opt.ir.constraints import NUMBER
from conv_opt.ir.layers import Affine, AffineInterface, Channels, per_channel
from conv_opt.ir.layout import Layout, Permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import require_ranks
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.symbols import callee_of
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array, np


class PerChannelOp(PureTFOp, FormattedOp):
    """Its first operand is an image of any rank from 2."""

    data_format = properties.string("NHWC", FORMATS_2D)

    def channel_axis(self, rank: int) -> int:
        require(rank >= 2, "needs an operand of rank 2 or more")
        return Layout.named(self.data_format, rank).channel

    def channels(self) -> int | None:
        shape = shape_of(self.operands[0])
        return None if shape is None else shape[self.channel_axis(len(shape))]

    def _along_channels(self, vector: Array, image: Array) -> Array:
        self._require_vectors(image, vector)
        return vector.reshape(-1, *[1] * (image.ndim - self.channel_axis(image.ndim) - 1))

    def _require_vectors(self, image: Array, *vectors: Array) -> None:
        shape = (image.shape[self.channel_axis(image.ndim)],)
        require(all(vector.shape == shape for vector in vectors), "needs one value per channel")

    def _other_axes(self, image: Array) -> tuple[int, ...]:
        return tuple(axis for axis in range(image.ndim) if axis != self.channel_axis(image.ndim))

    def _check_rank(self, name: str) -> None:
        least, spelled = (3, "three") if self.data_format == "NCHW" else (2, "two")
        rank = rank_of(self.operands[0])
        require(
            rank is None or rank >= least,
            f"requires {name} operand to have rank at least {spelled} with "
            f"`{self.data_format}` data format",
        )

    def format_for(self, p: Permutation, channels_first: bool) -> str:
        require_ranks(p, *self.image_values())
        return super().format_for(p, channels_first)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.operands[0]) if self.IMAGE_RESULT else None

    def _vectors(self, x: SSAValue, channels: Channels) -> list[Array]:
        """The constants that follow the image."""
        if self.operands[0] is not x or self.channel_axis(channels.rank) != channels.axis:
            raise Declined("not folded: it works along another axis than the channels")
        along = Channels(1, 0, channels.size)
        return [per_channel(constant_of(value), along) for value in self.operands[1:]]


class BiasOp(PerChannelOp):
    """BiasAdd or its gradient. "NCHW" means that axis 1 has the channels, at any rank."""

    def image_rank(self) -> int:
        return rank_of(self.operands[0]) or 4

    def format_for(self, p: Permutation, channels_first: bool) -> str:
        require_ranks(p, *self.image_values())
        return FORMATS_2D[channels_first]

    def reason_to_stay(self) -> str | None:
        """Switching a dense layer's bias would put two transposes between every two layers."""
        if self.image_rank() != 4:
            return ""
        if self.data_format == "NHWC" and self.serves_dense_layer():
            return "it belongs to a dense layer on the last axis"
        return None

    def serves_dense_layer(self) -> bool:
        raise NotImplementedError


def _is_dense(op: object, flat: bool) -> bool:
    """A call on a flattened image is taken for a lifted MatMul."""
    if isinstance(op, MatrixProductOp | EinsumOp):
        return True
    return flat and isinstance(op, Operation) and callee_of(op) is not None


@define_op
class BiasAddOp(BiasOp, AffineInterface):
    name = "tf.BiasAdd"
    value = operand_def(NUMBER)
    bias = operand_def(NUMBER)
    output = result_def(NUMBER)

    def infer_shape(self) -> Shape:
        return shape_of(self.value)

    def check(self) -> None:
        self._check_rank("value")
        require(rank_of(self.bias) in (None, 1), "requires bias operand to have rank exactly one")
        channels, (length,) = self.channels(), shape_of(self.bias) or (None,)
        require(
            channels is None or length is None or channels == length,
            "requires channel dimension and feature dimension to match; "
            f"found {channels} and {length}, respectively",
        )

    def evaluate(self, value: Array, bias: Array) -> Array:
        return value + self._along_channels(bias, value)

    def affine(self, x: SSAValue, channels: Channels) -> Affine:
        return Affine(shift=self._vectors(x, channels)[0])

    def is_bias(self) -> bool:
        return True

    def serves_dense_layer(self) -> bool:
        if isinstance(source := self.value.owner, ReshapeOp):
            return _is_dense(source.tensor.owner, flat=True)
        return _is_dense(source, flat=False)


@define_op
class BiasAddGradOp(BiasOp):
    name = "tf.BiasAddGrad"
    IMAGE_RESULT: ClassVar = False
    out_backprop = operand_def(NUMBER)
    output = result_def(NUMBER)

    def infer_shape(self) -> Shape:
        return (self.channels(),)

    def check(self) -> None:
        self._check_rank("out_backprop")

    def evaluate(self, gradient: Array) -> Array:
        return sum_exactly(gradient, self._other_axes(gradient))

    def serves_dense_layer(self) -> bool:
        users = [use.operation for use in self.out_backprop.uses]
        reshapes = [user for user in users if isinstance(user, ReshapeOp)]
        flattened = [use.operation for reshape in reshapes for use in reshape.result.uses]
        return any(_is_dense(user, flat=False) for user in users) or any(
            _is_dense(user, flat=True) for user in flattened
        )


def sum_exactly(x: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
    """NumPy adds along outer axes one by one, which loses digits unless it is done in float64."""
    return x.sum(axes, np.float64 if x.dtype.kind == "f" else x.dtype, keepdims=keepdims)
