"""StableHLO's attributes, and properties that read them as Python values."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, cast

from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Attribute, Data, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from conv_opt.analysis.sizes import MAX_INTS
from conv_opt.ir.dense import DenseAttr, Elements, elements_of
from conv_opt.ir.geometry import Pads
from conv_opt.ir.properties import REQUIRED, Property, expect

Ints = tuple[int, ...]


def parse_ints(parser: AttrParser) -> Ints:
    def parse_one() -> int:
        return parser.parse_integer(allow_boolean=False)

    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_one))


def format_ints(values: Sequence[int]) -> str:
    return f"[{', '.join(map(str, values))}]"


# Equal values share one attribute, which the verifier's and printer's memos rely on.
@lru_cache(maxsize=1024)
def _array(values: Ints) -> Attribute:
    return DenseArrayBase.from_list(i64, values)


@lru_cache(maxsize=1024)
def _dense(values: Ints, shape: Ints) -> Attribute:
    return DenseAttr(Elements.from_values(values, shape, i64))


def _to_ints(attribute: Attribute) -> Ints:
    if isinstance(attribute, DenseArrayBase):
        array = cast(Any, attribute)
        if array.elt_type == i64:
            return tuple(array.get_values())
    elif (dense := elements_of(attribute)) and dense.scalar.is_integer and dense.count <= MAX_INTS:
        return dense.values()
    raise TypeError("expected integers")


class Dimensions(Property[Ints]):
    """One integer per axis. StableHLO writes `array<i64: 1, 2>` and MHLO `dense<[1, 2]>`."""

    def __init__(self, default: Ints = REQUIRED, *, dense: bool = False) -> None:
        def encode(values: Sequence[int]) -> Attribute:
            return _dense(tuple(values), (len(values),)) if dense else _array(tuple(values))

        super().__init__("i64 dense array attribute", _to_ints, encode, default)


def padding() -> Property[Pads]:
    """`dense<[[low, high], ...]>`. It is empty where the op has none."""

    def decode(attribute: Attribute) -> Pads:
        if (dense := elements_of(attribute)) is None or dense.shape[1:] != (2,):
            raise TypeError("expected pairs")
        flat = _to_ints(attribute)
        return tuple(zip(flat[::2], flat[1::2], strict=True))

    def encode(pads: Pads) -> Attribute:
        return _dense(tuple(amount for pair in pads for amount in pair), (len(pads), 2))

    return Property("64-bit integer elements attribute of shape Nx2", decode, encode, ())


class KeywordAttr(Data[str], SpacedOpaqueSyntaxAttribute):
    """`#stablehlo<precision HIGH>`"""

    CHOICES: ClassVar[tuple[str, ...]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return parser.parse_keyword_in(cls.CHOICES)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


@irdl_attr_definition
class PrecisionAttr(KeywordAttr):
    name = "stablehlo.precision"
    CHOICES: ClassVar = ("DEFAULT", "HIGH", "HIGHEST")


@irdl_attr_definition
class ComparisonDirectionAttr(KeywordAttr):
    name = "stablehlo.comparison_direction"
    CHOICES: ClassVar = ("EQ", "NE", "GE", "GT", "LE", "LT")


@irdl_attr_definition
class ComparisonTypeAttr(KeywordAttr):
    name = "stablehlo.comparison_type"
    CHOICES: ClassVar = ("NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED")


@irdl_attr_definition
class FftTypeAttr(KeywordAttr):
    name = "stablehlo.fft_type"
    CHOICES: ClassVar = ("FFT", "IFFT", "RFFT", "IRFFT")


@irdl_attr_definition
class RngDistributionAttr(KeywordAttr):
    name = "stablehlo.rng_distribution"
    CHOICES: ClassVar = ("UNIFORM", "NORMAL")


@irdl_attr_definition
class RngAlgorithmAttr(KeywordAttr):
    name = "stablehlo.rng_algorithm"
    CHOICES: ClassVar = ("DEFAULT", "THREE_FRY", "PHILOX")


class Keyword(Property[str]):
    def __init__(self, kind: type[KeywordAttr], default: str = REQUIRED) -> None:
        encode = {choice: kind(choice) for choice in kind.CHOICES}.__getitem__
        description = f"one of {', '.join(kind.CHOICES)}"
        super().__init__(description, lambda a: expect(a, kind).data, encode, default)
        self.kind = kind


class RecordAttr(Data[tuple[Ints, ...]]):
    """`#stablehlo.dot<lhs_contracting_dimensions = [1], ...>`. Empty fields are left out."""

    FIELDS: ClassVar[tuple[str, ...]]
    SCALARS: ClassVar[tuple[str, ...]] = ()
    """The fields that hold one integer, written without brackets."""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Ints, ...]:
        def parse_field() -> tuple[str, Ints]:
            key = parser.parse_keyword_in(cls.FIELDS)
            parser.parse_punctuation("=")
            return key, (parser.parse_integer(),) if key in cls.SCALARS else parse_ints(parser)

        return cls.ordered(
            dict(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_field))
        )

    @classmethod
    def ordered(cls, fields: Mapping[str, Sequence[int]]) -> tuple[Ints, ...]:
        defaults = dict.fromkeys(cls.SCALARS, (0,))
        return tuple(tuple(fields.get(key, defaults.get(key, ()))) for key in cls.FIELDS)

    def print_parameter(self, printer: Printer) -> None:
        fields = (
            f"{key} = {values[0] if key in self.SCALARS else format_ints(values)}"
            for key, values in zip(self.FIELDS, self.data, strict=True)
            if values and (key not in self.SCALARS or values[0])
        )
        printer.print_string(f"<{', '.join(fields)}>")


@irdl_attr_definition
class DotAttr(RecordAttr):
    name = "stablehlo.dot"
    FIELDS: ClassVar = (
        "lhs_batching_dimensions",
        "rhs_batching_dimensions",
        "lhs_contracting_dimensions",
        "rhs_contracting_dimensions",
    )


class DotAlgorithm(NamedTuple):
    """Operands are rounded to the precision types, or split into components of those types."""

    lhs_precision_type: Attribute
    rhs_precision_type: Attribute
    accumulation_type: Attribute
    lhs_component_count: int
    rhs_component_count: int
    num_primitive_operations: int
    allow_imprecise_accumulation: bool


@irdl_attr_definition
class DotAlgorithmAttr(Data[DotAlgorithm]):
    """`#stablehlo.dot_algorithm<lhs_precision_type = f32, ...>`, with every field."""

    name = "stablehlo.dot_algorithm"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> DotAlgorithm:
        def parse_field() -> tuple[str, Any]:
            key = parser.parse_keyword_in(DotAlgorithm._fields)
            parser.parse_punctuation("=")
            if key.endswith("_type"):
                return key, parser.parse_type()
            if key == "allow_imprecise_accumulation":
                return key, parser.parse_boolean()
            return key, parser.parse_integer(allow_boolean=False)

        start = parser.pos
        fields = parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_field)
        if sorted(key for key, _ in fields) != sorted(DotAlgorithm._fields):
            parser.raise_error(f"expected each of {', '.join(DotAlgorithm._fields)} once", start)
        return DotAlgorithm(**dict(fields))

    def print_parameter(self, printer: Printer) -> None:
        fields = (
            f"{key} = {str(value).lower() if isinstance(value, bool) else value}"
            for key, value in self.data._asdict().items()
        )
        printer.print_string(f"<{', '.join(fields)}>")


@irdl_attr_definition
class GatherAttr(RecordAttr):
    name = "stablehlo.gather"
    FIELDS: ClassVar = (
        "offset_dims",
        "collapsed_slice_dims",
        "operand_batching_dims",
        "start_indices_batching_dims",
        "start_index_map",
        "index_vector_dim",
    )
    SCALARS: ClassVar = ("index_vector_dim",)


@irdl_attr_definition
class ScatterAttr(RecordAttr):
    """Field by field, it means what `GatherAttr` does."""

    name = "stablehlo.scatter"
    FIELDS: ClassVar = (
        "update_window_dims",
        "inserted_window_dims",
        "input_batching_dims",
        "scatter_indices_batching_dims",
        "scatter_dims_to_operand_dims",
        "index_vector_dim",
    )
    SCALARS: ClassVar = ("index_vector_dim",)


def record(kind: type[RecordAttr]) -> Property[tuple[Ints, ...]]:
    """Reads and writes the fields as a tuple, in the order of `FIELDS`."""
    return Property(f"#{kind.name} attribute", lambda a: expect(a, kind).data, kind)


ATTRIBUTES: list[type[Attribute]] = [
    PrecisionAttr,
    ComparisonDirectionAttr,
    ComparisonTypeAttr,
    DotAlgorithmAttr,
    DotAttr,
    FftTypeAttr,
    GatherAttr,
    RngAlgorithmAttr,
    RngDistributionAttr,
    ScatterAttr,
]
