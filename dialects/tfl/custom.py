"""An op whose kernel the runtime finds by name."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Attribute, Data, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition, var_operand_def, var_result_def
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from conv_opt.dialects import tf
from conv_opt.dialects.tfl.node_defs import decode
from conv_opt.ir import properties
from conv_opt.ir.op import PureOp, TensorOp, declared_properties, define_op
from conv_opt.lazy import Array
from conv_opt.numerics.evaluation import evaluate_op

FLEX = "Flex"
"""Before the name of a TensorFlow op, it asks for TensorFlow's own kernel."""


@irdl_attr_definition
class ConstBytesAttr(Data[bytes], SpacedOpaqueSyntaxAttribute):
    """#tfl<const_bytes : "0x01FF">"""

    name = "tfl.const_bytes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> bytes:
        parser.parse_punctuation(":")
        position, digits = parser.pos, parser.parse_str_literal()
        try:
            return bytes.fromhex(digits.removeprefix("0x"))
        except ValueError:
            parser.raise_error("expected bytes in hex", position)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f': "0x{self.data.hex().upper()}"')


def _const_bytes() -> properties.Property[bytes]:
    def decode(attribute: Attribute) -> bytes:
        return properties.expect(attribute, ConstBytesAttr).data

    return properties.Property("constant bytes attribute", decode, ConstBytesAttr)


@define_op
class CustomOp(TensorOp):
    """It declares no effects, so it is never dropped, merged or moved."""

    name = "tfl.custom"
    inputs = var_operand_def()
    outputs = var_result_def()
    custom_code = properties.string()
    custom_option = _const_bytes()

    def infer(self) -> Sequence[Attribute]:
        return self.result_types

    def evaluate(self, *operands: Array) -> list[Any]:
        op = self.to_tf()
        try:
            return evaluate_op(op, operands)
        finally:
            op.drop_all_references()

    def to_tf(self) -> PureOp:
        """The tf op that it stands for, on the same operands. Or else raises ValueError."""
        tf_op = next(
            (op for op in tf.TF.operations if FLEX + op.name[3:] == self.custom_code), None
        )
        if tf_op is None or not issubclass(tf_op, PureOp):
            raise ValueError(f"only the runtime has the kernel '{self.custom_code}'")
        given, declared = decode(self.custom_option), declared_properties(tf_op)
        op = tf_op.create(
            operands=self.operands,
            result_types=self.result_types,
            properties={key: value for key, value in given.items() if key in declared},
            attributes={key: value for key, value in given.items() if key not in declared},
        )
        try:
            op.verify()
        except VerifyException as error:
            op.drop_all_references()
            raise ValueError(f"its options do not fit '{tf_op.name}'") from error
        return op
