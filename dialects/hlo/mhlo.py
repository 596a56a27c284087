"""The `mhlo` dialect: the ops that a lowered convolution is made of."""

from typing import Any, ClassVar

from xdsl.ir import Dialect
from xdsl.irdl import irdl_attr_definition

from conv_opt.dialects.hlo.attributes import Dimensions, KeywordAttr
from conv_opt.dialects.hlo.base import Constant, HloOp
from conv_opt.dialects.hlo.convolution import Convolution, flags, precisions
from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbersAttr, dimension_numbers
from conv_opt.dialects.hlo.factory import HloFactory
from conv_opt.dialects.hlo.movement import (
    Concatenate,
    Convert,
    Pad,
    Reshape,
    Reverse,
    Slice,
    Transpose,
)
from conv_opt.ir.op import declared_properties, define_op, ops_in


@irdl_attr_definition
class ConvAttr(DimensionNumbersAttr):
    name = "mhlo.conv"


@irdl_attr_definition
class PrecisionAttr(KeywordAttr):
    name = "mhlo.precision"
    CHOICES: ClassVar = ("DEFAULT", "HIGH", "HIGHEST")


class MhloOp(HloOp):
    """It writes its `Dimensions` as dense constants."""

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        for key, field in declared_properties.__wrapped__(cls).items():
            if isinstance(field, Dimensions):
                setattr(cls, key, counterpart := Dimensions(field.default, dense=True))
                counterpart.key = key


@define_op
class ConstantOp(MhloOp, Constant):
    name = "mhlo.constant"

    def result_names(self) -> tuple[str, ...]:
        return ()


@define_op
class ConvolutionOp(MhloOp, Convolution):
    name = "mhlo.convolution"
    FLAGS: ClassVar = ("0", "1")

    window_reversal = flags(dense=True)
    dimension_numbers = dimension_numbers(ConvAttr)
    precision_config = precisions(PrecisionAttr)


@define_op
class ReshapeOp(MhloOp, Reshape):
    name = "mhlo.reshape"


@define_op
class TransposeOp(MhloOp, Transpose):
    name = "mhlo.transpose"


@define_op
class ReverseOp(MhloOp, Reverse):
    name = "mhlo.reverse"


@define_op
class PadOp(MhloOp, Pad):
    name = "mhlo.pad"


@define_op
class SliceOp(MhloOp, Slice):
    name = "mhlo.slice"


@define_op
class ConcatenateOp(MhloOp, Concatenate):
    name = "mhlo.concatenate"


@define_op
class ConvertOp(MhloOp, Convert):
    name = "mhlo.convert"


MHLO = Dialect("mhlo", ops_in(globals()), [ConvAttr, PrecisionAttr], [HloFactory("mhlo")])
