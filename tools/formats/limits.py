"""What the readers of binary files ask of a tensor's shape, and how they show its name."""

from math import prod

from conv_opt.diagnostics import Declined, clipped
from conv_opt.dialects.formulas.sizes import MAX_SIZE
from conv_opt.ir import shapes
from conv_opt.ir.shapes import Shape

MAX_RANK = 32
MAX_COUNT = 2**36
"""Of the elements of one tensor. No runtime takes more, so a file that says so is damaged."""

_MAX_NAME = 80


def require_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise Declined(f"has a tensor of rank {rank}, which is absurd")


def require_sane(shape: Shape) -> None:
    require_rank(len(shape or ()))
    known = [size for size in shape or () if size]
    if any(not 0 < size <= MAX_SIZE for size in known) or prod(known) > MAX_COUNT:
        raise Declined(f"has the shape {shapes.formatted(shape)}, which is absurd")


def text(name: str | bytes | None) -> str:
    """FlatBuffers give bytes or None, and protocol buffers do for a string that is not UTF-8."""
    return name if isinstance(name, str) else (name or b"").decode(errors="replace")


def shown(name: str | bytes) -> str:
    return clipped(text(name), _MAX_NAME)
