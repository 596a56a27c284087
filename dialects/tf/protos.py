"""The protocol buffers in which tf ops keep their dimension numbers: small integers and lists."""

from collections.abc import Mapping, Sequence

from conv_opt.ir.layout import Layout, is_permutation
from conv_opt.ir.shapes import ShapeError, require

LayoutFields = tuple[tuple[int, int, int], ...]
"""For a convolution's input, kernel and output, the numbers of the fields that hold the batch
axis (of the kernel, its output features), the feature axis, and the spatial axes."""

XLA: LayoutFields = ((7, 8, 11), (4, 3, 6), (9, 10, 12))
UNIFORM_QUANTIZED: LayoutFields = ((1, 2, 3), (5, 4, 6), (7, 8, 9))

_NUMBER, _LIST = 0, 2
"""The two wire types that occur."""


def encode_layouts(image: Layout, numbering: LayoutFields = XLA) -> str:
    """For an input and a result in this layout, and a kernel in that of TensorFlow's filters."""
    kernel = Layout(image.rank - 1, image.rank - 2, tuple(range(image.rank - 2)))
    fields: dict[int, int | Sequence[int]] = {}
    for layout, numbers in zip((image, kernel, image), numbering, strict=True):
        fields.update(zip(numbers, (layout.batch, layout.channel, layout.spatial), strict=True))
    return encode(fields)


def decode_layouts(message: str, numbering: LayoutFields = XLA) -> list[Layout]:
    fields = decode(message)
    layouts = [
        Layout(
            fields.get(batch, [0])[-1], fields.get(channel, [0])[-1], (*fields.get(spatial, ()),)
        )
        for batch, channel, spatial in numbering
    ]
    for layout in layouts:
        fits = layout.rank == layouts[0].rank and is_permutation(layout.to_channels_last)
        require(fits, "has dimension numbers that don't name each axis once")
    return layouts


def encode(fields: Mapping[int, int | Sequence[int]]) -> str:
    """Zeros and empty lists are left out."""
    data: list[int] = []
    for field, value in sorted(fields.items()):
        if value and isinstance(value, int):
            data += (field << 3 | _NUMBER, value)
        elif value:
            data += (field << 3 | _LIST, len(value), *value)
    require(max(data, default=0) < 128, "has too many axes")
    return bytes(data).decode()


def decode(message: str) -> dict[int, list[int]]:
    fields: dict[int, list[int]] = {}
    data = iter(message.encode(errors="surrogateescape"))

    def take() -> int:
        # A byte from 128 up would continue in the next, which no axis or precision needs.
        if (byte := next(data, 128)) >= 128:
            raise ShapeError("has a malformed dimension_numbers or precision_config")
        return byte

    for key in data:
        require(
            key < 128 and key & 7 in (_NUMBER, _LIST), "has an unknown field in a protocol buffer"
        )
        length = take() if key & 7 == _LIST else 1
        fields.setdefault(key >> 3, []).extend([take() for _ in range(length)])
    return fields
