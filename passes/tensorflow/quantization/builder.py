"""Formulas in the ops that TensorFlow's quantizer prints."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.ir.op import TensorOp


class QuantizerBuilder(FormulaBuilder):
    def emit(
        self, op_class: type[TensorOp], *operands: SSAValue, **settings: Any
    ) -> Sequence[SSAValue]:
        return super().emit(
            tf.DivOp if op_class is tf.RealDivOp else op_class, *operands, **settings
        )
