"""A TensorList that never changes its length becomes a tensor, with its items along axis 0.

TensorListReserve(shape, n)     =>    Fill([n, *shape], 0)
TensorListFromTensor(x)         =>    x
TensorListGetItem(list, i)      =>    GatherV2(list, i, 0)
TensorListSetItem(list, i, x)   =>    TensorScatterUpdate(list, [[i]], x[None])
TensorListStack(list)           =>    list
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.analysis.loop_sizes import sizes_through_bodies
from conv_opt.analysis.sizes import Dim, static_int, static_part
from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects import tf
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.shapes import Size, compatible, count, is_static, require
from conv_opt.ir.tensors import element_of, rank_of, scalar_in, shape_of, tensor_type
from conv_opt.ir.walking import block_of, ops_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace, retype

_SOURCES = (tf.TensorListReserveOp, tf.TensorListFromTensorOp)
_READERS = (tf.TensorListGetItemOp, tf.TensorListGatherOp, tf.TensorListStackOp)
_COPIES = (tf.IdentityOp, tf.CastOp, tf.StopGradientOp)


@dataclass
class _List:
    """The values that flow into each other, and the ops on them."""

    values: dict[SSAValue, None] = field(default_factory=dict[SSAValue, None])
    ops: dict[Operation, None] = field(default_factory=dict[Operation, None])


def lists_to_tensors(function: FuncOp) -> bool:
    """Returns whether any list was rewritten."""
    changed = False
    for op in ops_of(function):
        if isinstance(op, _SOURCES) and op.parent is not None:
            with declining(op):
                _rewrite(_list_of(op.result), function)
                changed = True
    return changed


def _list_of(first: SSAValue) -> _List:
    found, pending = _List(), [first]
    while pending:
        if (value := pending.pop()) not in found.values:
            found.values[value] = None
            pending += _neighbours(value, found)
    return found


def _neighbours(value: SSAValue, found: _List) -> Iterator[SSAValue]:
    owner = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    places = [(owner, None), *((use.operation, use.index) for use in value.uses)]
    for op, index in places:
        if isinstance(op, _COPIES) or (isinstance(op, tf.TensorListOp) and not index):
            found.ops[op] = None
            yield from (v for v in (*op.operands, *op.results) if _is_list(v))
        else:
            yield from _flow_with(value, op, index)


def _is_list(value: SSAValue) -> bool:
    return element_of(value).name == "tf_type.variant"


def _flow_with(value: SSAValue, op: Operation | None, index: int | None) -> Sequence[SSAValue]:
    owner = op.parent_op() if isinstance(op, tf.YieldOp) else op
    if isinstance(owner, ControlFlowInterface) and owner.regions:
        for flow in owner.flows([region.block for region in owner.regions]):
            if value in flow.values if index is None else (op, index) in flow.uses:
                return [*flow.values, *(user.operands[i] for user, i in flow.uses)]
    raise Declined(f"stays a list: {op.name if op else 'an op'} takes or gives it")


def _rewrite(found: _List, function: FuncOp) -> None:
    writes = [op for op in found.ops if isinstance(op, tf.TensorListSetItemOp)]
    if any(op.resize_if_index_out_of_bounds for op in writes):
        raise Declined("stays a list: its length may change")
    for op in found.ops:
        _check_operands(op)
    element, dims = _item_element(found), _item_dims(found, function)
    reserved = [op for op in found.ops if isinstance(op, tf.TensorListReserveOp)]
    places = {op: _place_for(op, dims) for op in reserved}
    lengths = {_length(op) for op in found.ops if isinstance(op, _SOURCES)}
    length = lengths.pop() if len(lengths) == 1 else None
    type = tensor_type((length, *static_part(dims)), element)

    # Zeros come first: their sizes may be those of a tensor that another op is about to replace.
    zeros = {op: _zeros(op, dims, type, Builder(place)) for op, place in places.items()}
    for value in found.values:
        retype(value, type)
    for op in found.ops:
        build = Builder(op)
        value = zeros.get(cast(tf.TensorListReserveOp, op)) or _on_tensor(op, build)
        replace(op, [build.as_type(value, op.results[0].type)])


def _check_operands(op: Operation) -> None:
    """Once the first op is replaced, none may turn out to make no sense."""
    if isinstance(op, tf.TensorListSetItemOp | tf.TensorListGetItemOp | tf.TensorListReserveOp):
        require(count(shape_of(op.operands[1])) in (1, None), "stays a list: an index is no scalar")


def _length(source: Operation) -> Size:
    if isinstance(source, tf.TensorListReserveOp):
        return static_int(source.num_elements)
    return (shape_of(source.operands[0]) or (None,))[0]


def _item_element(found: _List) -> Attribute:
    typed: list[SSAValue | Attribute] = [t for v in found.values if (t := tf.item_type(v))]
    for op in found.ops:
        if isinstance(op, tf.TensorListSetItemOp):
            typed.append(op.item)
        elif isinstance(op, tf.TensorListFromTensorOp):
            typed.append(op.tensor)
        elif isinstance(op, _READERS):
            typed.append(op.result)
    if len(set(map(element_of, typed))) != 1 or not scalar_in(typed[0]):
        raise Declined("stays a list: its items are not numbers of one type")
    return element_of(typed[0])


def _item_dims(found: _List, function: FuncOp) -> Sequence[Dim | None]:
    """A size that is only known at run time must provably be the same in every item."""
    sources = [op for op in found.ops if isinstance(op, _SOURCES)]
    declared = {tf.declared_item_shape(op.element_shape) for op in sources}
    items = [(op.item, 0) for op in found.ops if isinstance(op, tf.TensorListSetItemOp)]
    items += [(op.tensor, 1) for op in sources if isinstance(op, tf.TensorListFromTensorOp)]
    if len(declared) == 1 and is_static(shape := next(iter(declared))):
        given = ((sizes := shape_of(item)) and sizes[skip:] for item, skip in items)
        require(all(compatible(sizes, shape) for sizes in given), "stays a list: an item misfits")
        return shape
    if not items or any(rank_of(item) is None for item, _ in items):
        raise Declined("stays a list: the rank of its items is not known")
    typed = {(shape_of(item) or ())[skip:] for item, skip in items}
    only_read = len(sources) == len(items) == 1 and items[0][1] == 1
    if len(typed) == 1 and (only_read or is_static(next(iter(typed)))):
        return typed.pop()
    sizes = sizes_through_bodies(function)
    if len(dims := {sizes.dims(item)[skip:] for item, skip in items}) > 1:
        raise Declined("stays a list: its items may differ in shape")
    return dims.pop()


def _place_for(op: tf.TensorListReserveOp, dims: Sequence[Dim | None]) -> Operation:
    """Just before the list is first used, if the items' sizes are known by then."""
    users = [use.operation for use in op.result.uses]
    place: Operation = op
    while place.next_op is not None and not any(map(place.is_ancestor, users)):
        place = place.next_op
    for dim in dims:
        if not isinstance(dim, int) and not (dim and dim.is_axis and _is_known(dim.source, place)):
            raise Declined("stays a list: the shape of its items is not known when it is made")
    return place


def _is_known(value: SSAValue, place: Operation) -> bool:
    home = block_of(value)
    beside = home.find_ancestor_op_in_block(place) if home else None
    owner = value.owner
    return bool(beside) and (not isinstance(owner, Operation) or owner.is_before_in_block(beside))


def _zeros(
    op: tf.TensorListReserveOp, dims: Sequence[Dim | None], type: Attribute, build: Builder
) -> SSAValue:
    def measured(dim: Dim | None) -> SSAValue:
        assert dim is not None
        if isinstance(dim, int):
            return build.scalar(dim)
        bounds = [dim.index], [dim.index + 1], [1]
        size = tf.strided_slice(build, build(tf.ShapeOp, dim.source), *bounds, shrink_axis_mask=1)
        return build(tf.AddV2Op, size, build.scalar(dim.offset)) if dim.offset else size

    sizes = build(tf.PackOp, build.reshape(op.num_elements, ()), *map(measured, dims))
    return build(tf.FillOp, sizes, build.scalar(0, element_of(type)), type=type)


def _on_tensor(op: Operation, build: Builder) -> SSAValue:
    x = op.operands[0]
    if isinstance(op, tf.TensorListGetItemOp):
        return build(tf.GatherV2Op, x, build.reshape(op.index, ()), build.scalar(0))
    if isinstance(op, tf.TensorListGatherOp):
        return build(tf.GatherV2Op, x, build.reshape(op.indices, (None,)), build.scalar(0))
    if isinstance(op, tf.TensorListSetItemOp):
        update = build(tf.ExpandDimsOp, op.item, build.scalar(0))
        position = build.reshape(op.index, (1, 1))
        return build(tf.TensorScatterUpdateOp, x, position, update, type=x.type)
    if isinstance(op, tf.TensorListLengthOp):
        return tf.strided_slice(build, build(tf.ShapeOp, x), [0], [1], [1], shrink_axis_mask=1)
    return x
