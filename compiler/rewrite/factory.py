"""How each dialect writes the few ops that dialect-neutral passes insert."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from xdsl.dialect_interfaces.constant_materialization import ConstantMaterializationInterface
from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt import registry
from conv_opt.ir.dense import Elements
from conv_opt.ir.layout import Permutation
from conv_opt.ir.shapes import Size, Sizes
from conv_opt.ir.symbols import COMPOSITE

if TYPE_CHECKING:
    from conv_opt.rewrite.builder import Builder

DEFAULT_DIALECT = "tf"
"""For what is inserted beside the ops of a dialect that has no factory."""


class OpFactory(ConstantMaterializationInterface):
    """A dialect interface. xDSL's folder gets its constants from it too."""

    def mark_lifted(self, function: FuncOp) -> None:
        function.attributes[COMPOSITE] = UnitAttr()

    def transpose(self, build: "Builder", x: SSAValue, permutation: Sequence[int]) -> SSAValue:
        raise NotImplementedError

    def reshape(self, build: "Builder", x: SSAValue, shape: Sequence[Size]) -> SSAValue:
        """At most one size may be dynamic."""
        raise NotImplementedError

    def reshape_ones(self, build: "Builder", x: SSAValue, old: Sizes, new: Sizes) -> SSAValue:
        """Between two shapes that differ only in their axes of size 1."""
        raise NotImplementedError

    def cast(self, build: "Builder", x: SSAValue, type: Attribute) -> SSAValue:
        """To another element type, or to a type that tells more or fewer sizes."""
        raise NotImplementedError

    def permute_rows(self, build: "Builder", rows: SSAValue, permutation: Permutation) -> SSAValue:
        """Of an integer tensor with a row per axis, such as a shape."""
        raise NotImplementedError

    def broadcast_like(
        self, build: "Builder", x: SSAValue, axes: Sequence[int], like: SSAValue
    ) -> SSAValue:
        """`x` as an element-wise op takes it beside `like`, among whose axes it has these."""
        return x

    def add_bias(
        self, build: "Builder", x: SSAValue, bias: SSAValue, axis: int, type: Attribute
    ) -> SSAValue:
        """Adds a vector along one axis, where -1 is the last. The sum has this type."""
        raise NotImplementedError

    def quantize(self, build: "Builder", x: SSAValue, type: Attribute) -> SSAValue:
        """To a tensor of this type, which has quantized elements."""
        raise NotImplementedError

    def dequantize(self, build: "Builder", x: SSAValue, type: Attribute) -> SSAValue:
        raise NotImplementedError

    def quantized_constant(self, build: "Builder", stored: Elements, type: Attribute) -> SSAValue:
        raise NotImplementedError

    def call(
        self, name: str, operands: Sequence[SSAValue], types: Sequence[Attribute]
    ) -> Operation:
        """Of a function without side effects."""
        raise NotImplementedError


@cache
def factory_of(dialect: str) -> OpFactory:
    ours = registry.load_dialect(dialect) if dialect in registry.DIALECTS else None
    factory = ours.get_interface(OpFactory) if ours else None
    return factory or factory_of(DEFAULT_DIALECT)
