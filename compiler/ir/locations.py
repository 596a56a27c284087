"""Where an op came from: its place in the input text, and the name of its layer."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    LocationAttr,
    NameLoc,
    NoneAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute

NOWHERE = UnknownLoc()

READ_AT = "conv_opt_read_at"
"""The parser notes under this name, on each `loc(...)` that it reads, where it read it. The note
follows the location to every op derived from that one, and takes no part in comparisons."""


class Position(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


def children(location: Attribute) -> tuple[Attribute, ...]:
    if type(location) is NameLoc:
        return (location.location,)
    if type(location) is CallSiteLoc:
        return (location.callee, location.caller)
    if type(location) is FusedLoc:
        return cast(ArrayAttr[Attribute], location.locations).data
    return ()


def walk(location: Attribute) -> Iterator[Attribute]:
    """The location and all that it holds, outermost first."""
    stack = [location]
    while stack:
        yield (current := stack.pop())
        stack += reversed(children(current))


def position_of(location: Attribute) -> Position | None:
    """Where we read the op, or else the first file position that its location names."""
    for part in walk(location):
        if read_at := getattr(part, READ_AT, None):
            return read_at
        if isinstance(part, FileLineColLoc):
            return Position(part.filename.data, part.line.data, part.column.data)
    return None


def layer_name(location: Attribute) -> str | None:
    """The first name in the location, past the `"Conv2D:"` tags that TensorFlow puts in front."""
    names = (part.desc.data for part in walk(location) if isinstance(part, NameLoc))
    return next((name.partition("@")[0] for name in names if not name.endswith(":")), None)


def fused(parts: Iterable[Attribute], metadata: Attribute | None = None) -> LocationAttr:
    """One location for several, simplified as MLIR does: flat, with no repeats or unknowns."""
    metadata = NoneAttr() if metadata is None else metadata
    flat: dict[Attribute, None] = {}
    for part in parts:
        if isinstance(part, FusedLoc) and part.metadata == metadata:
            flat |= dict.fromkeys(children(part))
        elif not isinstance(part, UnknownLoc):
            flat[part] = None
    kept = tuple(flat) or (NOWHERE,)
    if len(kept) == 1 and isinstance(metadata, NoneAttr):
        return cast(LocationAttr, kept[0])
    return FusedLoc(ArrayAttr(kept), metadata)
