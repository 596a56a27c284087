"""What readers and writers are told."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.context import Context

from conv_opt.context import new_context
from conv_opt.ir import shapes
from conv_opt.ir.shapes import Shape, Sizes
from conv_opt.text.printer import PrintOptions
from conv_opt.text.source import Source
from conv_opt.tools.formats.frameworks import Refusal

_DYNAMIC = ("?", "-1", "none")


class GivenShape(NamedTuple):
    """One --input-shape."""

    name: str | None
    sizes: Sizes

    @staticmethod
    def parse(text: str) -> "GivenShape":
        """`1,224,224,3` or `1x224x224x3`, after `NAME=` or not. Raises ValueError."""
        name, _, sizes = text.rpartition("=")
        return GivenShape.of(name or None, re.split("[,x]", sizes.strip("()[] ")))

    @staticmethod
    def of(name: str | None, sizes: Sequence[str]) -> "GivenShape":
        words = [size.strip().lower() for size in sizes]
        if not all(word in _DYNAMIC or re.fullmatch("0*[1-9][0-9]{0,17}", word) for word in words):
            raise ValueError(sizes)
        return GivenShape(name, tuple(None if word in _DYNAMIC else int(word) for word in words))


@dataclass
class Options:
    ctx: Context = field(default_factory=new_context)
    input_shapes: Sequence[GivenShape] = ()
    signature: str | None = None
    outputs: Sequence[str] = ()
    flex: bool = False
    opset: int | None = None
    printing: PrintOptions = field(default_factory=PrintOptions)
    sources: list[Source] = field(default_factory=list[Source])
    """The texts that have been read, which errors quote from."""


def with_given_shapes(inputs: Mapping[str, Shape], given: Sequence[GivenShape]) -> list[Shape]:
    """Shapes without a name go to the inputs that no other shape names, in order."""
    known, chosen = f"its inputs are {listed(list(inputs))}", dict[str, Sizes]()
    for name, sizes in sorted(given, key=lambda shape: shape.name is None):
        if name is None:
            name = next((free for free in inputs if free not in chosen), None)
        if name is None:
            raise Refusal(f"--input-shape is given {len(given)} times, but {known}")
        if name not in inputs:
            raise Refusal(f"it has no input '{name}': {known}")
        if name in chosen:
            raise Refusal(f"--input-shape is given twice for '{name}'")
        chosen[name] = sizes
    return [_refined(name, shape, chosen.get(name)) for name, shape in inputs.items()]


def _refined(name: str, shape: Shape, given: Shape) -> Shape:
    if not shapes.compatible(shape, given):
        no_batch = shapes.compatible(shape, (None, *(given or ())))
        raise Refusal(
            f"--input-shape {shapes.formatted(given)} does not fit input '{name}', which has shape "
            + shapes.formatted(shape)
            + ("; give the batch size too" if no_batch else "")
        )
    return shapes.merge(shape, given)


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names) or "none"
