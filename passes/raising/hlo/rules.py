"""What the rules that raise HLO ops share. Their tables go by `kind_of`.

Ops are raised from the last to the first. So a rule still finds HLO ops behind its operands, and
can take in a broadcast or a whole softmax.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined, op_name
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, source_of
from conv_opt.ir.interfaces import BroadcastInterface, ReshapeInterface
from conv_opt.ir.layout import permute
from conv_opt.ir.shapes import Size, Sizes
from conv_opt.ir.tensors import ranked_shape, shape_of, with_shape

Rule = Callable[[Any, FormulaBuilder], SSAValue | Sequence[SSAValue] | None]
"""Returns the op's results, or None to leave it to the next rule."""


_DIALECTS = ("stablehlo", "mhlo", "chlo")


def kind_of(op: object) -> str:
    """The name of an HLO op without its dialect. Empty for anything else."""
    dialect, _, name = op_name(op).partition(".") if isinstance(op, Operation) else ("", "", "")
    return name if dialect in _DIALECTS else ""


def made_by(value: SSAValue, kind: str) -> Any:
    return value.owner if kind_of(value.owner) == kind else None


class Origin(NamedTuple):
    value: SSAValue
    axes: dict[int, int]
    """The axis that each of its own has become, but for those of size 1."""


def origin_of(value: SSAValue) -> Origin:
    """What is behind broadcasts, and reshapes that only add or drop axes of size 1."""
    axes = {axis: axis for axis in _wide_axes(value)}
    while isinstance(op := value.owner, BroadcastInterface | ReshapeInterface):
        source = op.operands[0]
        own = _wide_axes(source)
        if isinstance(op, BroadcastInterface):
            targets = permute(op.broadcast_axes(), own)
        else:
            targets, kept = _wide_axes(value), permute(ranked_shape(source), own)
            if permute(ranked_shape(value), targets) != kept or kept.count(None) > 1:
                break
        if not set(targets) <= axes.keys():
            break
        value, axes = source, {a: axes[b] for a, b in zip(own, targets, strict=True)}
    return Origin(value, axes)


def _wide_axes(value: SSAValue) -> tuple[int, ...]:
    return tuple(axis for axis, size in enumerate(ranked_shape(value)) if size != 1)


def compact(build: FormulaBuilder, value: SSAValue) -> SSAValue:
    """The smallest tensor that tf's element-wise ops would broadcast to the value."""
    if (elements := compact_constant(value)) is not None:
        shape = _without_leading_ones(elements.shape)
        is_compact = shape == shape_of(value)
        return value if is_compact else build.constant(elements.reshaped(shape))
    source, axes = source_of(value)
    if source is value or not axes:
        return source
    order = sorted(range(len(axes)), key=axes.__getitem__)
    placed = dict(zip(axes, ranked_shape(source), strict=True))
    shape = tuple(placed.get(axis, 1) for axis in range(len(ranked_shape(value))))
    source = build.transpose(source, order)
    if _without_leading_ones(shape) == _without_leading_ones(ranked_shape(source)):
        return source
    return build.factory.reshape_ones(build, source, ranked_shape(source), shape)


S = TypeVar("S", bound=Size)


def _without_leading_ones(shape: tuple[S, ...]) -> tuple[S, ...]:
    return shape[next((axis for axis, size in enumerate(shape) if size != 1), len(shape)) :]


def reshaped(build: FormulaBuilder, x: SSAValue, shape: Sizes) -> SSAValue:
    if shape == shape_of(x):
        return x
    if shape.count(None) > 1 or (None in shape and 0 in shape):
        raise Declined("needs a reshape with several dynamic sizes")
    amounts = build.ints([-1 if size is None else size for size in shape])
    return build(tf.ReshapeOp, x, amounts, type=with_shape(x, shape))


def broadcast_to(build: FormulaBuilder, x: SSAValue, shape: Sizes) -> SSAValue:
    if not shapes.is_static(shape):
        raise Declined("needs a broadcast to a dynamic size")
    if shapes.count(shape_of(x)) == shapes.count(shape):
        return reshaped(build, x, shape)
    return build(tf.BroadcastToOp, x, build.ints(shape))
