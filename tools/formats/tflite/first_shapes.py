"""The shapes that a file's dynamic tensors have until its inputs are resized.

Applications allocate tensors before they know their sizes, and LiteRT prepares every kernel then.
With 1 for each dynamic size, that fails for a network that pools or does not pad.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tfl
from conv_opt.ir import shapes
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import Shape, ShapeError, require
from conv_opt.ir.tensors import refined, shape_of, with_shape
from conv_opt.rewrite.editing import retype

_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 48, 96, 192, 224, *range(3, 32))

_UNEQUAL = ((32, 64), (1, 64), (16, 64), (32, 256))
"""For some sizes and for the others, as for a line of text or an input of a lower resolution."""
_MAX_TRIALS = 128

_Guess = dict[tuple[int, int], int]
"""A size for each dynamic axis, by the number of its argument and its own."""


def first_shapes(function: FuncOp) -> dict[SSAValue, Shape]:
    """With the first sizes that all ops accept. Empty if there are none, or nothing is dynamic."""
    given = [shape_of(argument) or () for argument in function.args]
    places = [(i, a) for i, shape in enumerate(given) for a, n in enumerate(shape) if n is None]
    for guess in islice(_guesses(places), _MAX_TRIALS) if places else ():
        with suppress(ShapeError):
            return _shapes_with(function, guess)
    return {}


def _guesses(places: list[tuple[int, int]]) -> Iterator[_Guess]:
    """A batch of 1 comes first, and sizes that are all the same."""
    ones, others = dict.fromkeys(places, 1), [place for place in places if place[1]]
    for chosen in [others, places] if others and others != places else [places]:
        yield from (ones | dict.fromkeys(chosen, size) for size in _SIZES)
    groups = {
        tuple(place for place in others if place[side] == one[side]): None
        for side in (0, 1)  # Those of one argument, and those along one axis.
        for one in others
    }
    for (small, large), group in product(_UNEQUAL, groups):
        yield ones | dict.fromkeys(others, large) | dict.fromkeys(group, small)


def _shapes_with(function: FuncOp, guess: _Guess) -> dict[SSAValue, Shape]:
    block, copy = function.body.block, function.clone().body.block
    found: dict[SSAValue, Shape] = {}
    for original, argument in zip(block.args, copy.args, strict=True):
        if (shape := shape_of(argument)) is not None:
            sizes = [guess.get((argument.index, axis), n) for axis, n in enumerate(shape)]
            found[original] = shape_of(retype(argument, with_shape(argument, sizes)))
    _propagate(block, copy, found)
    return found


def _propagate(block: Block, copy: Block, found: dict[SSAValue, Shape]) -> None:
    for original, op in zip(block.ops, copy.ops, strict=True):
        if not isinstance(op, TensorOp) or not op.operands:
            continue
        if isinstance(op, tfl.MirrorPadOp):
            _require_room(op)
        types = _branch_types(original, op, found) if isinstance(op, tfl.IfOp) else op.infer()
        for old, result, type in zip(original.results, op.results, types, strict=False):
            found[old] = shape = shape_of(retype(result, refined(result.type, type)))
            require(0 not in (shape or ()) or 0 in (shape_of(old) or ()), "has an empty result")
            require(all(n is None or n < 2**31 for n in shape or ()), "has a size beyond 32 bits")


def _branch_types(
    original: Operation, op: tfl.IfOp, found: dict[SSAValue, Shape]
) -> list[Attribute]:
    """LiteRT prepares both branches, and goes on with the shapes on which they agree."""
    for old, region in zip(original.regions, op.regions, strict=True):
        _propagate(old.block, region.block, found)
    pairs = zip(*(terminator_of(region.block).operands for region in op.regions), strict=True)
    return [with_shape(a, shapes.join(shape_of(a), shape_of(b))) for a, b in pairs]


def _require_room(op: Operation) -> None:
    amounts, reflects = static_ints(op.operands[1]) or (), getattr(op, "mode", "") == "REFLECT"
    for index, amount in enumerate(amounts):
        size = shapes.ranked(shape_of(op.operands[0]), len(amounts) // 2)[index // 2]
        require(size is None or amount <= size - reflects, "pads by more than it can mirror")
