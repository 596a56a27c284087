"""How dialect-neutral passes write HLO ops."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import BoolAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt import registry
from conv_opt.analysis.sizes import SizeAnalysis, static_ints
from conv_opt.ir.dense import DenseAttr, Elements, type_of_constant
from conv_opt.ir.layout import Permutation, permute
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import Size, Sizes, is_static, normal_axis
from conv_opt.ir.symbols import LIFTED
from conv_opt.ir.tensors import element_of, rank_of, shape_of, with_shape
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.factory import OpFactory

if TYPE_CHECKING:
    from conv_opt.dialects.hlo.builder import HloBuilder


@cache
def hlo_ops(dialect: str) -> Mapping[str, type[TensorOp]]:
    """The ops of "stablehlo" or "mhlo", by their names without the prefix."""
    return {op.name.partition(".")[2]: op for op in registry.load_dialect(dialect).operations}


class HloFactory(OpFactory):
    def __init__(self, dialect: str) -> None:
        self._dialect = dialect

    def _op(self, name: str) -> type[TensorOp]:
        return hlo_ops(self._dialect)[name]

    def materialize_constant(self, value: Attribute, type: Attribute) -> Operation | None:
        return self._op("constant")(value=value) if type_of_constant(value) == type else None

    def transpose(self, build: Builder, x: SSAValue, permutation: Sequence[int]) -> SSAValue:
        return build(self._op("transpose"), x, permutation=permutation)

    def cast(self, build: Builder, x: SSAValue, type: Attribute) -> SSAValue:
        return build(self._op("convert"), x, type=type)

    def reshape(self, build: Builder, x: SSAValue, shape: Sequence[Size]) -> SSAValue:
        if is_static(shape := tuple(shape)):
            return build(self._op("reshape"), x, type=with_shape(x, shape))
        return _with_sizes(build).reshape(x, shape)

    def reshape_ones(self, build: Builder, x: SSAValue, old: Sizes, new: Sizes) -> SSAValue:
        if is_static(new):
            return self.reshape(build, x, new)
        sized = _with_sizes(build)
        others = (dim for dim, size in zip(sized.dims(x), old, strict=True) if size != 1)
        return sized.reshape(x, [1 if size == 1 else next(others) for size in new])

    def permute_rows(self, build: Builder, rows: SSAValue, permutation: Permutation) -> SSAValue:
        if ints := static_ints(rows):
            return build.ints(permute(ints, permutation), element_of(rows))
        op, sized = rows.owner, _with_sizes(build)
        joined = isinstance(op, self._op("concatenate"))
        parts = list(op.operands) if joined else []
        if [shape_of(part) for part in parts] != [(1,)] * len(permutation):
            parts = [sized.slice_axis(rows, 0, i, i + 1) for i in range(len(permutation))]
        return sized.concatenate(permute(parts, permutation), 0)

    def broadcast_like(
        self, build: Builder, x: SSAValue, axes: Sequence[int], like: SSAValue
    ) -> SSAValue:
        sized = _with_sizes(build)
        return sized.broadcast(x, sized.dims(like), axes)

    def add_bias(
        self, build: Builder, x: SSAValue, bias: SSAValue, axis: int, type: Attribute
    ) -> SSAValue:
        along = normal_axis(axis, rank_of(x) or 0)
        return build(self._op("add"), x, self.broadcast_like(build, bias, [along], x), type=type)

    def quantize(self, build: Builder, x: SSAValue, type: Attribute) -> SSAValue:
        return build(hlo_ops("stablehlo")["uniform_quantize"], x, type=type)

    def dequantize(self, build: Builder, x: SSAValue, type: Attribute) -> SSAValue:
        return build(hlo_ops("stablehlo")["uniform_dequantize"], x, type=type)

    def quantized_constant(self, build: Builder, stored: Elements, type: Attribute) -> SSAValue:
        return build(self._op("constant"), value=DenseAttr(stored), type=type)

    def call(
        self, name: str, operands: Sequence[SSAValue], types: Sequence[Attribute]
    ) -> Operation:
        return CallOp(name, operands, types)

    def mark_lifted(self, function: FuncOp) -> None:
        function.attributes[LIFTED] = BoolAttr.from_bool(True)


def _with_sizes(build: Builder) -> "HloBuilder":
    """It measures the tensors that it is given, and so refers to no other."""
    from conv_opt.dialects.hlo.builder import HloBuilder  # It imports the dialect, and so us.

    return HloBuilder.beside(build, SizeAnalysis(follows_tensors=False))
