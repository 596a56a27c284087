"""StableHLO's casts to and from quantized types."""

from typing import ClassVar

from xdsl.irdl import operand_def, result_def

from conv_opt.dialects.hlo.syntax import CustomSyntax
from conv_opt.dialects.quant.casts import Dequantize, Quantize
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.op import define_op


class _Cast(CustomSyntax):
    ONE_TYPE: ClassVar = True
    operand = operand_def(TENSOR)
    output = result_def(TENSOR)


@define_op
class UniformQuantizeOp(_Cast, Quantize):
    name = "stablehlo.uniform_quantize"


@define_op
class UniformDequantizeOp(_Cast, Dequantize):
    name = "stablehlo.uniform_dequantize"
