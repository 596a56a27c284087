"""What stands behind the explicit broadcasts of a dialect such as StableHLO."""

from typing import Any, NamedTuple

from xdsl.ir import Operation, SSAValue

from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.interfaces import BroadcastInterface
from conv_opt.ir.layout import permute
from conv_opt.ir.permuting import SizeQueryInterface
from conv_opt.ir.tensors import element_of, rank_of


class Source(NamedTuple):
    value: SSAValue
    axes: tuple[int, ...]
    """The axis that each of its own has become."""


def source_of(value: SSAValue) -> Source:
    """The value itself, unless it comes from a broadcast."""
    axes = tuple(range(rank_of(value) or 0))
    while isinstance(op := value.owner, BroadcastInterface):
        value, axes = op.operands[0], permute(axes, op.broadcast_axes())
    return Source(value, axes)


def number_in(value: SSAValue) -> Any:
    """The one number that a constant holds everywhere, or None."""
    elements = compact_constant(value)
    return None if elements is None else elements.splat_value()


def compact_constant(value: SSAValue) -> Elements | None:
    """A constant of the value's rank that NumPy would broadcast to it. A splat has size 1."""
    source, axes = source_of(value)
    if (elements := constant_of(source)) is None or (rank := rank_of(value)) is None:
        return None
    if elements.is_splat:
        return elements.reshaped((1,) * rank)
    sizes = dict(zip(axes, elements.shape, strict=True))
    if list(axes) != sorted(axes):
        order = sorted(range(len(axes)), key=axes.__getitem__)
        elements = Elements.from_array(elements.array().transpose(order), element_of(source))
    return elements.reshaped([sizes.get(axis, 1) for axis in range(rank)])


def data_users(value: SSAValue) -> list[Operation]:
    """An op for each use, but not those that just measure the value for a broadcast."""
    users = (use.operation for use in value.uses)
    return [op for op in users if not (isinstance(op, SizeQueryInterface) and op.SERVES_BROADCASTS)]


def sole_data_user(value: SSAValue) -> Operation | None:
    """If it stands in the same block as the value's op."""
    users = data_users(value)
    return users[0] if len(users) == 1 and users[0].parent is value.owner.parent else None
