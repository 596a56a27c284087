"""Assertions and random numbers: ops that are more than a function of their operands."""

from collections.abc import Hashable, Sequence, Set
from math import prod

from xdsl.ir import Attribute, Operation
from xdsl.irdl import operand_def, result_def, traits_def, var_operand_def
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind

from conv_opt.dialects.tf.base import TFOp, shape_in, to_ints
from conv_opt.dialects.tf.checks import has_rank
from conv_opt.ir import properties
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.constraints import BOOL, FLOAT, INDEX, TENSOR
from conv_opt.ir.interfaces import AssertInterface, RandomInterface
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import element_of, scalar_in
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import MAX_ELEMENTS
from conv_opt.numerics.philox import philox


@define_op
class AssertOp(TFOp, AssertInterface):
    name = "tf.Assert"
    condition = operand_def(BOOL)
    data = var_operand_def(TENSOR)
    summarize = properties.integer(3)

    def infer(self) -> Sequence[Attribute]:
        return []

    def evaluate(self, condition: Array, *data: Array | None) -> list[Array]:
        require(condition.shape == (), "needs a scalar as its condition")
        if not condition:
            parts = map(self._shown, range(len(data)), data)
            raise ValueError(" ".join(["is violated:" if data else "is violated", *parts]))
        return []

    def _shown(self, index: int, array: Array | None) -> str:
        if array is None:
            text = constant_attr(self.data[index])
            return str(text).removeprefix("dense<").rpartition("> : ")[0]
        shown = array.ravel()[: self.summarize if self.summarize >= 0 else None]
        return f"[{' '.join(map(str, shown))}{' ...' if shown.size < array.size else ''}]"


class _FreshResult(MemoryEffect):
    """Like an allocation, the op may go if it is unused, but is never merged with its like."""

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.ALLOC, result) for result in op.results}


@define_op
class RandomUniformOp(TFOp, RandomInterface):
    """In [0, 1). With a seed, it draws what TensorFlow draws. Its constructor needs `type`."""

    name = "tf.RandomUniform"
    traits = traits_def(_FreshResult())
    shape = operand_def(INDEX)
    output = result_def(FLOAT)
    seed = properties.integer(0)
    seed2 = properties.integer(0)

    def check(self) -> None:
        require(has_rank(self.shape, 1), "shape must be 1D tensor")

    def infer_shape(self) -> Shape:
        return shape_in(self.shape)

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def stream(self, shape: Array) -> Hashable:
        # Ops without a seed must differ from each other. Sharing a stream only with those of
        # their shape, most draw the same numbers after a pass has dropped or moved others.
        return self if self.seed or self.seed2 else to_ints(shape)

    def evaluate(self, shape: Array, turn: Array | int = 0) -> Array:
        sizes, scalar = to_ints(shape), scalar_in(self.result)
        require(min(sizes, default=0) >= 0, "has a negative size")
        require((count := prod(sizes)) <= MAX_ELEMENTS >> 3, "is too large to evaluate")
        if scalar is None:
            raise ValueError("does not give ordinary floats")
        stream = self.seed2 if self.seed or self.seed2 else hash(sizes)
        width = 2 if scalar.bits == 64 else 1
        # TensorFlow sets 256 blocks aside for each element.
        start, blocks = int(turn) * count * 256, -(-count * width // 4)
        words = philox(self.seed % 2**64, start, stream % 2**64, blocks)[: count * width]
        bits = words.astype(np.uint64)
        bits = bits[::2] << np.uint64(32) | bits[1::2] if width == 2 else bits
        steps = 1 << scalar.precision - 1
        return (bits % np.uint64(steps) / steps).reshape(sizes)
