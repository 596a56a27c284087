"""How dialect-neutral passes write HLO ops."""

from collections.abc import Mapping, Sequence
from functools import cache

from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt import registry
from conv_opt.ir.dense import type_of_constant
from conv_opt.ir.op import TensorOp
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.factory import OpFactory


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
