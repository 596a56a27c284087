"""The protocol buffers in which tf ops keep their dimension numbers: small integers and lists."""

from collections.abc import Mapping, Sequence
from typing import Any

from conv_opt.ir.layout import Layout, is_permutation
from conv_opt.ir.shapes import require
from conv_opt.text.messages import message_class, parse_message

LayoutFields = tuple[tuple[int, int, int], ...]
"""For a convolution's input, kernel and output, the numbers of the fields that hold the batch
axis (of the kernel, its output features), the feature axis, and the spatial axes."""

XLA: LayoutFields = ((7, 8, 11), (4, 3, 6), (9, 10, 12))
UNIFORM_QUANTIZED: LayoutFields = ((1, 2, 3), (5, 4, 6), (7, 8, 9))

_ANY_LISTS = "Lists: " + ", ".join(f"{number} uint64[] f{number}" for number in range(1, 16))
"""A single number reads as a list of one."""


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
    types = (f"{n} uint64{'' if isinstance(v, int) else '[]'} f{n}" for n, v in fields.items())
    values = {f"f{number}": value for number, value in fields.items() if value}
    data = message_class(f"Numbers: {', '.join(types)}")(**values).SerializeToString()
    require(data.isascii(), "has too many axes")
    return data.decode()


def decode(message: str) -> dict[int, list[int]]:
    # A byte from 128 up would continue in the next, which no axis or precision needs.
    lists: Any = parse_message(_ANY_LISTS, message.encode()) if message.isascii() else None
    require(lists is not None, "has a malformed dimension_numbers or precision_config")
    size = lists.ByteSize()
    lists.DiscardUnknownFields()
    require(lists.ByteSize() == size, "has an unknown field in a protocol buffer")
    return {field.number: list(values) for field, values in lists.ListFields()}
