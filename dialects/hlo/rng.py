"""Random numbers."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar, cast

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def

from conv_opt.dialects.hlo.attributes import Ints, Keyword, RngAlgorithmAttr, RngDistributionAttr
from conv_opt.dialects.hlo.base import HloOp, ints_in, require_one_element
from conv_opt.dialects.hlo.dynamic import entries_of
from conv_opt.dialects.hlo.syntax import CustomSyntax
from conv_opt.ir import shapes
from conv_opt.ir.constraints import INTEGER, REAL, TENSOR
from conv_opt.ir.op import Checks, define_op
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import dtype_of, is_float, rank_of, ranked_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics.philox import philox


@define_op
class RngOp(CustomSyntax):
    """Uniform in [a, b), or normal with mean a and deviation b. Each run draws anew."""

    name = "stablehlo.rng"
    CHECKS: ClassVar = Checks.RESULTS
    KEYWORDS: ClassVar = {"distribution": "rng_distribution"}
    a = operand_def(TENSOR)
    b = operand_def(TENSOR)
    shape = operand_def(INTEGER)
    output = result_def(TENSOR)
    rng_distribution = Keyword(RngDistributionAttr)

    def check(self) -> None:
        require_one_element(self.a, self.b)
        require(rank_of(self.a) == rank_of(self.b) == 0, "needs scalars as parameters")
        fine = self.rng_distribution == "UNIFORM" or is_float(self.a)
        require(fine, "needs floats for a normal distribution")

    def infer_shape(self) -> Shape:
        return entries_of(self.shape)

    def evaluate(self, a: Array, b: Array, shape: Array) -> Array:
        generator, sizes = np.random.default_rng(), ints_in(shape)
        if self.rng_distribution == "NORMAL":
            return a + b * generator.standard_normal(sizes)
        if not is_float(self.a):
            return generator.integers(int(a), int(b), sizes, a.dtype)
        drawn = np.asarray(a + (b - a) * generator.random(sizes)).astype(dtype_of(self.result))
        return np.where(drawn < b, drawn, a)  # Rounding may reach the excluded end.


@define_op
class RngBitGeneratorOp(CustomSyntax, HloOp):
    """The next state, and random bits. Its constructor needs `type`."""

    name = "stablehlo.rng_bit_generator"
    KEYWORDS: ClassVar = {"algorithm": "rng_algorithm"}
    initial_state = operand_def(REAL)
    output_state = result_def(REAL)
    output = result_def(REAL)
    rng_algorithm = Keyword(RngAlgorithmAttr)

    def infer(self) -> Sequence[Attribute]:
        require(shapes.is_static(ranked_shape(self.output)), "needs a result with a static shape")
        return [self.initial_state.type, self.output.type]

    def check_foldable(self, *operands: Array) -> None:
        raise ValueError("gives bits that the back end chooses")

    def evaluate(self, state: Array) -> tuple[Array, Array]:
        """Philox, which is also XLA's default on a CPU. The state is a key, then a counter."""
        dtype, shape = dtype_of(self.output), cast(Ints, ranked_shape(self.output))
        known = self.rng_algorithm != "THREE_FRY" and dtype.kind in "iu"
        require(known, "only integers from Philox can be")
        require(state.dtype == np.uint64 and state.shape in ((2,), (3,)), "needs 2 or 3 ui64")
        key, low = int(state[0]), int(state[1])
        high = int(state[2]) if len(state) == 3 else key
        words = prod(shape) * (2 if dtype.itemsize == 8 else 1)
        blocks = -(-words // 4)
        bits = philox(key, low, high, blocks)[:words]
        end = (high << 64) + low + blocks
        after = np.array([key, end % 2**64, (end >> 64) % 2**64][: len(state)], np.uint64)
        return after, (bits.view(dtype) if dtype.itemsize == 8 else bits).reshape(shape)
