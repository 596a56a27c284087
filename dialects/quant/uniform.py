"""`!quant.uniform`: a stored integer `q` stands for the real number `(q - zero_point) * scale`."""

import math
import re
import struct
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, cast

from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    DenseArrayBase,
    IntAttr,
    IntegerType,
    NoneAttr,
    Signedness,
    f32,
    f64,
    i8,
    i64,
)
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from conv_opt.ir.scalars import F64, Scalar, scalar_of
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import QuantizedElement, dtype_of
from conv_opt.lazy import Array, np
from conv_opt.text.literals import format_float

UI8 = IntegerType(8, Signedness.UNSIGNED)

_INTEGER_STORAGE = re.compile(r"(u|ui|i|si)([1-9][0-9]?)")
_FLOAT_STORAGE_LIMITS = {"f8E5M2": 57344, "f8E4M3FN": 448, "f4E2M1FN": 6}
_MAX_SCALE_RANK = 64


@irdl_attr_definition
class UniformType(ParametrizedAttribute, TypeAttribute, QuantizedElement):
    """One scale for the tensor, one for each index along an axis, or one for each block.

    !quant.uniform<i8<-127:127>:f32, 0.5:-1>             UniformType.of(0.5, -1, narrow_range=True)
    !quant.uniform<i8:f32:3, {0.5,0.25}>                 UniformType.of([0.5, 0.25], axis=3)
    !quant.uniform<i8:f32:{0:1, 1:2}, {{0.5}, {0.25}}>   UniformType.of(
                                                             [[0.5], [0.25]], blocks={0: 1, 1: 2})

    Read the parameters through the properties, which give Python values.
    """

    name = "quant.uniform"

    storage_type: Attribute
    """The element type of the stored values: `i8` if they are signed, and `ui8` if not."""
    storage_min: IntAttr
    storage_max: IntAttr
    expressed_type: Attribute
    scale_values: DenseArrayBase
    zero_point_values: DenseArrayBase
    scale_sizes: DenseArrayBase
    quantized_dimension: IntAttr | NoneAttr
    block_size_pairs: DenseArrayBase | NoneAttr
    """An axis, its block size, the next axis, and so on."""

    @classmethod
    def of(
        cls,
        scales: Any,
        zero_points: Any = 0,
        *,
        axis: int | None = None,
        blocks: Mapping[int, int] | None = None,
        storage: Attribute = i8,
        expressed: Attribute = f32,
        narrow_range: bool = False,
        storage_range: tuple[int, int] | None = None,
    ) -> Self:
        """From numbers, nested lists or arrays. One zero point serves all scales.

        `narrow_range` leaves out the lowest stored value. Raises ValueError for a type that MLIR
        would refuse.
        """
        (values, shape), (offsets, offsets_shape) = _flattened(scales), _flattened(zero_points)
        if offsets_shape not in ((), shape) or any(offset % 1 for offset in offsets):
            raise ValueError("expected one whole zero point, or one for each scale")
        lowest, highest = full_range(storage)
        low, high = storage_range or (lowest + narrow_range, highest)
        if not lowest <= low < high <= highest:
            raise ValueError(f"{storage} cannot store the range {low}:{high}")
        ends = (min(values), max(values)) if values and not any(map(math.isnan, values)) else (0,)
        if not all(0 < _rounded(value, expressed) < math.inf for value in ends):
            raise ValueError(f"expected scales that are positive and finite in {expressed}")
        if axis is not None and axis < 0:
            raise ValueError(f"expected an axis that is not negative, but got {axis}")
        offsets = [int(offset) for offset in offsets] * (1 if offsets_shape else len(values))
        parameters = _parameters(
            storage, (low, high), expressed, values, offsets, shape, axis, blocks
        )
        try:
            return cls.new(parameters)
        except VerifyException as error:
            raise ValueError(str(error)) from None

    def with_storage(self, storage: Attribute) -> Self:
        """The same levels, counted from the lowest value of another storage type."""
        shift = full_range(storage)[0] - full_range(self.storage_type)[0]
        low, high = self.storage_range
        return self.of(
            np.reshape(self.scales, self.scale_shape),
            np.reshape(self.zero_points, self.scale_shape) + shift,
            axis=self.axis,
            blocks=self.blocks,
            storage=storage,
            expressed=self.expressed_type,
            storage_range=(low + shift, high + shift),
        )

    @property
    def is_signed(self) -> bool:
        return not _is_unsigned(self.storage_type)

    @property
    def storage_range(self) -> tuple[int, int]:
        """The lowest and the highest stored value."""
        return self.storage_min.data, self.storage_max.data

    @property
    def scales(self) -> tuple[float, ...]:
        """In row-major order of `scale_shape`, as `zero_points` are."""
        return _values(self.scale_values)

    @property
    def zero_points(self) -> tuple[int, ...]:
        return _values(self.zero_point_values)

    @property
    def scale_shape(self) -> tuple[int, ...]:
        return _values(self.scale_sizes)

    @property
    def axis(self) -> int | None:
        """None unless the type is per axis."""
        dimension = self.quantized_dimension
        return None if isinstance(dimension, NoneAttr) else dimension.data

    @property
    def blocks(self) -> dict[int, int] | None:
        """The block size along each axis that has one. None unless the type is sub-channel."""
        if isinstance(self.block_size_pairs, NoneAttr):
            return None
        flat = _values(self.block_size_pairs)
        return dict(zip(flat[::2], flat[1::2], strict=True))

    @property
    def granularity(self) -> Literal["tensor", "axis", "block"]:
        if self.blocks is not None:
            return "block"
        return "tensor" if self.axis is None else "axis"

    def stored_as(self) -> Attribute:
        return self.storage_type

    def to_real(self, stored: Array) -> Array:
        return dequantize(stored, self).astype(dtype_of(self.expressed_type), copy=False)

    def to_stored(self, real: Array) -> Array:
        return quantize(real, self)

    def names_axes(self) -> bool:
        return self.granularity != "tensor"

    def verify(self) -> None:
        """The values are not checked, so that all text that we ever printed stays readable."""
        shape, blocks = self.scale_shape, self.blocks
        if not len(self.scales) == len(self.zero_points) == math.prod(shape):
            raise VerifyException("expected as many scales and zero points as their shape has")
        if blocks is None:
            if len(shape) != (self.axis is not None):
                raise VerifyException("expected one scale, or an axis and a list of scales")
        elif self.axis is not None or not shape or 0 in shape:
            raise VerifyException("expected lists of scales, and no axis, with block sizes")
        elif any(axis < 0 or size <= 0 for axis, size in blocks.items()):
            raise VerifyException("expected positive block sizes, on axes that are not negative")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            storage = _parse_storage_type(parser)
            bounds = _parse_storage_range(parser) or full_range(storage)
            parser.parse_punctuation(":")
            expressed, axis, blocks = parser.parse_type(), None, None
            if parser.parse_optional_punctuation(":"):
                axis = parser.parse_optional_integer()
                blocks = _parse_blocks(parser) if axis is None else None
            parser.parse_punctuation(",")
            pairs, shape = _parse_scales(parser, _scale_format(expressed, blocks))
        scales, zero_points = [scale for scale, _ in pairs], [point for _, point in pairs]
        return _parameters(storage, bounds, expressed, scales, zero_points, shape, axis, blocks)

    def print_parameters(self, printer: Printer) -> None:
        text = f"{self._format_storage()}:{self.expressed_type}"
        if (blocks := self.blocks) is not None:
            text += ":" + _braced([f"{axis}:{size}" for axis, size in blocks.items()], ", ")
        elif self.axis is not None:
            text += f":{self.axis}"
        printer.print_string(f"<{text}, {self._format_scales()}>")

    def _format_storage(self) -> str:
        name, (low, high) = str(self.storage_type).replace("ui", "u"), self.storage_range
        return name if (low, high) == full_range(self.storage_type) else f"{name}<{low}:{high}>"

    def _format_scales(self) -> str:
        scalar, points = _scale_format(self.expressed_type, self.blocks), self.zero_points
        if self.blocks is not None:
            # MLIR prints these as signed, whatever the storage type.
            points = _wrapped(points, self.storage_type, signed=True)
        words = [
            format_float(scalar.pack(scale), scalar) + (f":{point}" if point else "")
            for scale, point in zip(self.scales, points, strict=True)
        ]
        if self.axis is not None:
            return _braced(words, ",")
        for size in reversed(self.scale_shape):
            words = [_braced(words[i : i + size], ", ") for i in range(0, len(words), size)]
        return words[0]


def full_range(storage: Attribute) -> tuple[int, int]:
    """The lowest and the highest value of a storage type."""
    if isa(storage, IntegerType):
        span = 1 << storage.bitwidth
        return (0, span - 1) if _is_unsigned(storage) else (-span // 2, span // 2 - 1)
    limit = _FLOAT_STORAGE_LIMITS.get(str(storage), 2**31 - 1)
    return -limit, limit


def _is_unsigned(storage: Attribute) -> bool:
    return isa(storage, IntegerType) and storage.signedness.data == Signedness.UNSIGNED


def _parameters(
    storage: Attribute,
    bounds: tuple[int, int],
    expressed: Attribute,
    scales: Sequence[float],
    zero_points: Sequence[int],
    shape: Sequence[int],
    axis: int | None,
    blocks: Mapping[int, int] | None,
) -> list[Attribute]:
    if blocks is not None:
        # MLIR keeps these as tensors of the expressed type and of the storage type.
        scales = [_rounded(scale, expressed) for scale in scales]
        zero_points = _wrapped(zero_points, storage, signed=not _is_unsigned(storage))
    return [
        storage,
        *map(IntAttr, bounds),
        expressed,
        DenseArrayBase(f64, BytesAttr(struct.pack(f"<{len(scales)}d", *scales))),
        _integers(zero_points),
        _integers(shape),
        NoneAttr() if axis is None else IntAttr(axis),
        NoneAttr() if blocks is None else _integers(sum(blocks.items(), ())),
    ]


def _integers(values: Sequence[int]) -> Attribute:
    """Packed at once, as `from_list` takes long over a layer's thousand channels."""
    try:
        return DenseArrayBase(i64, BytesAttr(struct.pack(f"<{len(values)}q", *values)))
    except struct.error:
        return DenseArrayBase.from_list(i64, values)  # Which wraps, or names the fault.


def _values(array: DenseArrayBase) -> tuple[Any, ...]:
    return tuple(cast(Any, array).get_values())


def _flattened(nested: Any) -> tuple[list[Any], tuple[int, ...]]:
    """The numbers in a number, in nested lists or in an array, and their shape."""
    if hasattr(nested, "ravel"):
        return nested.ravel().tolist(), nested.shape
    if not isinstance(nested, Sequence):
        return [nested], ()
    return _stacked([_flattened(item) for item in cast(Sequence[Any], nested)])


def _stacked(rows: list[tuple[list[Any], tuple[int, ...]]]) -> tuple[list[Any], tuple[int, ...]]:
    shapes = {shape for _, shape in rows} or {()}
    if len(shapes) > 1:
        raise ValueError("the lists of scales differ in length or depth")
    return [item for items, _ in rows for item in items], (len(rows), *shapes.pop())


def _float_format(expressed: Attribute) -> Scalar:
    scalar = scalar_of(expressed)
    return scalar if scalar and scalar.kind == "float" else F64


def _scale_format(expressed: Attribute, blocks: Mapping[int, int] | None) -> Scalar:
    return F64 if blocks is None else _float_format(expressed)


def _rounded(scale: float, expressed: Attribute) -> float:
    scalar = _float_format(expressed)
    return scalar.unpack(scalar.pack(scale))[0]


def _wrapped(points: Sequence[int], storage: Attribute, *, signed: bool) -> Sequence[int]:
    if not isa(storage, IntegerType):
        return points
    scalar = Scalar("int" if signed else "uint", storage.bitwidth)
    return scalar.unpack(scalar.pack_all(points))


def _braced(words: Sequence[str], separator: str) -> str:
    return f"{{{separator.join(words)}}}"


def _parse_storage_type(parser: AttrParser) -> Attribute:
    start = parser.pos
    if name := _INTEGER_STORAGE.match(parser.lexer.input.content, start):
        parser.parse_keyword(name[0], " or another storage type")
        signedness = Signedness.UNSIGNED if name[1][0] == "u" else Signedness.SIGNLESS
        return IntegerType(int(name[2]), signedness)
    if not isinstance(type := parser.parse_optional_type(), AnyFloat):
        parser.raise_error("expected a storage type, such as i8 or u8", start)
    return type


def _parse_storage_range(parser: AttrParser) -> tuple[int, int] | None:
    if not parser.parse_optional_punctuation("<"):
        return None
    bounds = _parse_pair(parser)
    parser.parse_punctuation(">")
    return bounds


def _parse_pair(parser: AttrParser) -> tuple[int, int]:
    first = parser.parse_integer()
    parser.parse_punctuation(":")
    return first, parser.parse_integer()


def _parse_blocks(parser: AttrParser) -> dict[int, int]:
    start = parser.pos
    pairs = parser.parse_comma_separated_list(parser.Delimiter.BRACES, lambda: _parse_pair(parser))
    if len(blocks := dict(pairs)) < len(pairs):
        parser.raise_error("an axis has two block sizes", start)
    return blocks


def _parse_scales(
    parser: AttrParser, scalar: Scalar, depth: int = 0
) -> tuple[list[tuple[float, int]], tuple[int, ...]]:
    """Scales with their zero points, and the shape that the braces around them give."""
    if depth > _MAX_SCALE_RANK:
        parser.raise_error(f"scales are limited to {_MAX_SCALE_RANK} axes")
    rows = parser.parse_optional_comma_separated_list(
        parser.Delimiter.BRACES, lambda: _parse_scales(parser, scalar, depth + 1)
    )
    if rows is None:
        return [_parse_scale(parser, scalar)], ()
    try:
        return _stacked(rows)
    except ValueError as error:
        parser.raise_error(str(error))


def _parse_scale(parser: AttrParser, scalar: Scalar) -> tuple[float, int]:
    start = parser.pos
    scale = parser.parse_number()
    # MLIR prints the bits of a float that is a large whole number.
    if isinstance(scale, int) and parser.lexer.input.content.startswith("0x", start):
        scalar = scalar if scale.bit_length() <= scalar.bits else F64
        (scale,) = scalar.unpack(scale.to_bytes(scalar.size, "little"))
    return scale, parser.parse_integer() if parser.parse_optional_punctuation(":") else 0


def quantize(x: Array, type: UniformType) -> Array:
    """Rounds to nearest even and saturates, as StableHLO does. NaN is stored as 0."""
    scales, zero_points = parameters(type, x.shape)
    storage = dtype_of(type)
    if storage.itemsize > 2:
        x = x.astype(np.float64)  # An f32 cannot hold the ends of the range.
    with np.errstate(all="ignore"):
        steps = np.asarray(x / scales)
        steps += zero_points
        np.rint(steps.clip(*type.storage_range, out=steps), out=steps)
    if np.isnan(steps.max(initial=0)):
        steps[np.isnan(steps)] = 0
    return steps.astype(storage)


def dequantize(stored: Array, type: UniformType) -> Array:
    scales, zero_points = parameters(type, stored.shape)
    real = stored.astype(scales.dtype)
    if zero_points.any():
        real -= zero_points
    real *= scales
    return real


def parameters(type: UniformType, shape: Sequence[int]) -> tuple[Array, Array]:
    """The scales and the zero points, as floats that broadcast against a tensor of this shape."""
    dtype = np.promote_types(dtype_of(type.expressed_type), np.float32)
    scales = np.frombuffer(type.scale_values.data.data, "<f8").astype(dtype)
    zero_points = np.frombuffer(type.zero_point_values.data.data, "<i8").astype(dtype)
    return _spread(scales, type, shape), _spread(zero_points, type, shape)


def _spread(values: Array, type: UniformType, shape: Sequence[int]) -> Array:
    if (axis := type.axis) is not None:
        fits = axis < len(shape) and shape[axis] == len(values)
        require(fits, f"has {len(values)} scales, which is not the size of axis {axis}")
        return values.reshape(-1, *[1] * (len(shape) - axis - 1))
    if (blocks := type.blocks) is None:
        return values.reshape(())
    values = values.reshape(type.scale_shape)
    for axis, size in blocks.items():
        fits = axis < len(shape) == values.ndim and values.shape[axis] * size == shape[axis]
        require(fits, f"has blocks that do not fill axis {axis}")
        values = values.repeat(size, axis)
    return values
