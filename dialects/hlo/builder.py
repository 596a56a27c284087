"""Shorthands for the StableHLO ops that rewrites insert most."""

from collections.abc import Sequence

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, SSAValue

from conv_opt.builder import Builder
from conv_opt.dense import DenseAttr, Elements
from conv_opt.dialects.hlo.base import ConstantOp
from conv_opt.lazy import Array


class HloBuilder(Builder):
    def constant(self, elements: Elements) -> SSAValue:
        return self(ConstantOp, value=DenseAttr(elements))

    def array(self, array: Array, element: Attribute) -> SSAValue:
        return self.constant(Elements.from_array(array, element))

    def scalar(self, value: float, element: Attribute = i32) -> SSAValue:
        return self.constant(Elements.from_values([value], (), element))

    def ints(self, values: Sequence[int], element: Attribute = i32) -> SSAValue:
        return self.constant(Elements.from_values(values, (len(values),), element))
