"""TensorFlow's types and attributes: `!tf_type.resource`, `#tf_type.shape<2x?>` and the rest."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, DictionaryAttr, StringAttr, i8, i32
from xdsl.ir import Attribute, Data, Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from conv_opt.ir.shapes import Shape
from conv_opt.ir.tensors import QuantizedElement


class _WithSubtypes(ParametrizedAttribute, TypeAttribute):
    """Each subclass declares `subtypes` itself: xDSL compares only a class's own fields."""

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        types = parser.parse_optional_comma_separated_list(
            parser.Delimiter.ANGLE, parser.parse_type
        )
        return [ArrayAttr(types or [])]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_paramattr_parameters(cast(ArrayAttr[Attribute], self.parameters[0]).data)


@irdl_attr_definition
class ResourceType(_WithSubtypes):
    name = "tf_type.resource"
    subtypes: ArrayAttr[Attribute]


@irdl_attr_definition
class VariantType(_WithSubtypes):
    name = "tf_type.variant"
    subtypes: ArrayAttr[Attribute]


@irdl_attr_definition
class StringType(ParametrizedAttribute, TypeAttribute):
    name = "tf_type.string"


class _QuantizedInteger(ParametrizedAttribute, TypeAttribute, QuantizedElement):
    def has_scale(self) -> bool:
        return False

    def names_axes(self) -> bool:
        return False


@irdl_attr_definition
class Qint8Type(_QuantizedInteger):
    name = "tf_type.qint8"

    def stored_as(self) -> Attribute:
        return i8


@irdl_attr_definition
class Qint32Type(_QuantizedInteger):
    name = "tf_type.qint32"

    def stored_as(self) -> Attribute:
        return i32


@irdl_attr_definition
class ShapeAttr(Data[Shape]):
    name = "tf_type.shape"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Shape:
        with parser.in_angle_brackets():
            if parser.parse_optional_punctuation("*"):
                return None
            return tuple(None if n == DYNAMIC_INDEX else n for n in parser.parse_dimension_list())

    def print_parameter(self, printer: Printer) -> None:
        sizes = ["*"] if self.data is None else ["?" if n is None else str(n) for n in self.data]
        printer.print_string(f"<{'x'.join(sizes)}>")


@irdl_attr_definition
class FuncAttr(ParametrizedAttribute):
    name = "tf_type.func"

    function: Attribute
    attributes: DictionaryAttr

    def verify(self) -> None:
        if self.function.name not in ("symbol_ref", StringAttr.name):
            raise ValueError("expected a function's name")


TF_TYPE = Dialect(
    "tf_type",
    [],
    [ResourceType, VariantType, StringType, Qint8Type, Qint32Type, ShapeAttr, FuncAttr],
)
