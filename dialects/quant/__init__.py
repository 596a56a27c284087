"""The `quant` dialect: quantized element types, and what the casts of every dialect share."""

from xdsl.ir import Dialect

from conv_opt.dialects.quant.uniform import UI8 as UI8
from conv_opt.dialects.quant.uniform import UniformType as UniformType
from conv_opt.dialects.quant.uniform import full_range as full_range

QUANT = Dialect("quant", [], [UniformType])
