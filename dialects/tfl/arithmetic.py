"""Arithmetic, and the activations that can be fused into it or into a layer."""

from typing import ClassVar, Self

from xdsl.irdl import operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from conv_opt.dialects import tf
from conv_opt.dialects.tfl.base import FusingOp, TFLOp, activate
from conv_opt.dialects.tfl.tf_based import SingleTFBasedOp
from conv_opt.ir.constraints import REAL, TENSOR
from conv_opt.ir.op import Checks, declared_properties, define_op
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.shapes import Shape
from conv_opt.ir.tensors import shape_of
from conv_opt.lazy import Array


class ArithmeticOp(SingleTFBasedOp, FusingOp, ElementwiseInterface):
    """Where all types are equal, the syntax is `tfl.add %x, %y {...} : type`.

    Otherwise it is the generic one, without the quotes.
    """

    lhs = operand_def(TENSOR)
    rhs = operand_def(TENSOR)

    def check(self) -> None:
        tf.require_same_element(self.lhs, self.rhs)

    def compute(self, *operands: Array) -> Array:
        return activate(self.fused_activation_function, super().compute(*operands))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, is_generic = parser.pos, parser.parse_optional_punctuation("(")
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        if is_generic:
            parser.parse_punctuation(")")
        entries = parser.parse_optional_properties_dict() | parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        if is_generic:
            signature = parser.parse_function_type()
            inputs, outputs = signature.inputs.data, signature.outputs.data
        else:
            outputs = (parser.parse_type(),)
            inputs = outputs * len(names)
        declared = declared_properties(cls)
        return cls.create(
            operands=parser.resolve_operands(names, inputs, start),
            result_types=outputs,
            properties={key: value for key, value in entries.items() if key in declared},
            attributes={key: value for key, value in entries.items() if key not in declared},
        )

    def print(self, printer: Printer) -> None:
        if all(type == self.result.type for type in self.operand_types):
            printer.print_string(" ")
            printer.print_list(self.operands, printer.print_ssa_value)
            printer.print_op_attributes(self.properties | self.attributes)
            printer.print_string(" : ")
            printer.print_attribute(self.result.type)
        else:
            printer.print_operands(self.operands)
            printer.print_string(" <")
            printer.print_attr_dict(self.properties)
            printer.print_string(">")
            printer.print_op_attributes(self.attributes)
            printer.print_string(" : ")
            printer.print_operation_type(self)


@define_op
class AddOp(ArithmeticOp):
    name = "tfl.add"
    TF_OP: ClassVar = tf.AddV2Op


@define_op
class SubOp(ArithmeticOp):
    name = "tfl.sub"
    TF_OP: ClassVar = tf.SubOp


@define_op
class MulOp(ArithmeticOp):
    name = "tfl.mul"
    TF_OP: ClassVar = tf.MulOp


@define_op
class DivOp(ArithmeticOp):
    name = "tfl.div"
    TF_OP: ClassVar = tf.DivOp


class ActivationOp(TFLOp, ElementwiseInterface):
    CHECKS: ClassVar = Checks.RESULTS
    FUSED: ClassVar[str]
    """Its name as a `fused_activation_function`."""

    x = operand_def(REAL)

    def infer_shape(self) -> Shape:
        return shape_of(self.x)

    def compute(self, x: Array) -> Array:
        return activate(self.FUSED, x)


@define_op
class ReluOp(ActivationOp):
    name = "tfl.relu"
    FUSED: ClassVar = "RELU"


@define_op
class Relu6Op(ActivationOp):
    name = "tfl.relu6"
    FUSED: ClassVar = "RELU6"


@define_op
class Relu1Op(ActivationOp):
    name = "tfl.relu_n1_to_1"
    FUSED: ClassVar = "RELU_N1_TO_1"
