"""The ops with which quantization-aware training rounds floats, and their gradients."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.tf.base import PureTFOp, define_typed
from conv_opt.dialects.tf.checks import has_rank, require_same_type, same_size
from conv_opt.ir import properties, shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.constraints import FLOAT32
from conv_opt.ir.interfaces import QuantizeInterface
from conv_opt.ir.layout import Permutation
from conv_opt.ir.permuting import Move, PermuteInterface, require_ranks
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import rank_of, shape_of, with_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics import fake_quant


class FakeQuantFamilyOp(PureTFOp, PermuteInterface):
    """Its operands are tensors of one shape, and then the range, unless properties hold that."""

    TENSORS: ClassVar[int] = 1
    PER_CHANNEL: ClassVar[bool] = False
    """The range has an entry for each index of the last axis."""

    narrow_range = properties.boolean(False)
    num_bits = properties.integer(8)

    @property
    def range_operands(self) -> Sequence[SSAValue]:
        return self.operands[self.TENSORS :]

    def grid(self, *ends: Array) -> fake_quant.Grid:
        """From the values of `range_operands`."""
        self.check_bits()
        low, high = (end.astype(np.float32) for end in ends)
        with np.errstate(all="ignore"):
            return fake_quant.nudged(low, high, self.num_bits, self.narrow_range)

    def constant_grid(self) -> fake_quant.Grid | None:
        """None if the range is only known at run time."""
        ends = [end.array() for end in map(constant_of, self.range_operands) if end]
        return self.grid(*ends) if len(ends) == len(self.range_operands) else None

    def check_bits(self) -> None:
        require(2 <= self.num_bits <= 16, "requires num_bits to be between 2 and 16, inclusive")

    def _shapes(self, given: Sequence[Shape]) -> tuple[Shape, Shape]:
        """That of the tensors and that of the range, from those of the operands."""
        shape = shapes.merge(given[0], given[self.TENSORS - 1])
        require(shape != () or not self.PER_CHANNEL, "needs an axis for the channels")
        ends: Shape = (shape or (None,))[-1:] if self.PER_CHANNEL else ()
        for end in given[self.TENSORS :]:
            ends = shapes.merge(ends, end)
        return shape, ends

    def infer(self) -> Sequence[Attribute]:
        self.check_bits()
        shape, ends = self._shapes(list(map(shape_of, self.operands)))
        types = [with_shape(self.operands[0], each) for each in (shape, ends, ends)]
        return types[: len(self.results)]

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.operands[0])

    def permuted(self, p: Permutation) -> Move:
        require_ranks(p, *self.operands[: self.TENSORS], self.result)
        require(not self.PER_CHANNEL or p[-1:] == (len(p) - 1,), "needs its channels last")
        return Move(dict.fromkeys(range(self.TENSORS), p), {0: p})


class FakeQuantOp(FakeQuantFamilyOp, QuantizeInterface):
    DIVIDES: ClassVar[bool] = False
    """TensorFlow's kernel divides by the scale, where the others multiply by its inverse."""

    outputs = result_def(FLOAT32)

    def evaluate(self, *operands: Array) -> Array:
        self._shapes([operand.shape for operand in operands])
        grid = self.grid(*operands[1:])
        return fake_quant.snapped(operands[0], grid, self.narrow_range, self.DIVIDES)


class FakeQuantGradientOp(FakeQuantFamilyOp):
    """The gradient passes as if nothing were rounded. What is clamped goes to the range."""

    TENSORS: ClassVar = 2

    def summed_axes(self, rank: int) -> tuple[int, ...]:
        return tuple(range(rank - self.PER_CHANNEL))

    def evaluate(self, *operands: Array) -> list[Array]:
        self._shapes([operand.shape for operand in operands])
        gradient, x, *ends = operands
        inside, *clamped = fake_quant.shares(gradient, x, self.grid(*ends))
        sums = (part.sum(self.summed_axes(x.ndim), np.float64) for part in clamped)
        return [inside, *sums][: len(self.results)]


class _FixedRange(FakeQuantFamilyOp):
    max = properties.real(6.0)
    min = properties.real(-6.0)

    def check_range(self) -> None:
        require(self.min < self.max, f"range is invalid: [{self.min:f},{self.max:f}]")

    def grid(self, *ends: Array) -> fake_quant.Grid:
        self.check_range()
        return super().grid(np.array(self.min), np.array(self.max))


@define_typed(FLOAT32)
class FakeQuantWithMinMaxArgsOp(_FixedRange, FakeQuantOp):
    name = "tf.FakeQuantWithMinMaxArgs"
    inputs = operand_def(FLOAT32)

    def check(self) -> None:
        require_same_type(self)
        self.check_range()
        self.check_bits()


class _VariableRange(FakeQuantOp):
    inputs = operand_def(FLOAT32)
    min = operand_def(FLOAT32)
    max = operand_def(FLOAT32)

    def check(self) -> None:
        rank = int(self.PER_CHANNEL)
        require(has_rank(self.min, rank), f"requires min to be a {rank}d float tensor")
        require(has_rank(self.max, rank), f"requires max to be a {rank}d float tensor")
        self.check_bits()


@define_typed(FLOAT32)
class FakeQuantWithMinMaxVarsOp(_VariableRange):
    name = "tf.FakeQuantWithMinMaxVars"
    DIVIDES: ClassVar = True


@define_typed(FLOAT32)
class FakeQuantWithMinMaxVarsPerChannelOp(_VariableRange):
    name = "tf.FakeQuantWithMinMaxVarsPerChannel"
    PER_CHANNEL: ClassVar = True

    def check(self) -> None:
        super().check()
        require(rank_of(self.inputs) != 0, "requires inputs to be at least 1d float tensor")
        channels, *ends = ((shape_of(value) or (None,))[-1] for value in self.operands)
        require(
            all(same_size(channels, end) for end in ends),
            "requires min and max to have same size as last dimension of inputs",
        )


@define_typed(FLOAT32)
class FakeQuantWithMinMaxArgsGradientOp(_FixedRange, FakeQuantGradientOp):
    name = "tf.FakeQuantWithMinMaxArgsGradient"
    gradients = operand_def(FLOAT32)
    inputs = operand_def(FLOAT32)
    backprops = result_def(FLOAT32)

    def check(self) -> None:
        require_same_type(self)


class _VariableRangeGradient(FakeQuantGradientOp):
    gradients = operand_def(FLOAT32)
    inputs = operand_def(FLOAT32)
    min = operand_def(FLOAT32)
    max = operand_def(FLOAT32)
    backprops_wrt_input = result_def(FLOAT32)
    backprop_wrt_min = result_def(FLOAT32)
    backprop_wrt_max = result_def(FLOAT32)


@define_typed(FLOAT32)
class FakeQuantWithMinMaxVarsGradientOp(_VariableRangeGradient):
    name = "tf.FakeQuantWithMinMaxVarsGradient"


@define_typed(FLOAT32)
class FakeQuantWithMinMaxVarsPerChannelGradientOp(_VariableRangeGradient):
    name = "tf.FakeQuantWithMinMaxVarsPerChannelGradient"
    PER_CHANNEL: ClassVar = True
