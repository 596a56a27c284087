"""TensorLists, as recurrent layers use them: each op gives a new list and leaves the old one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import known_ints
from conv_opt.dialects.tf.base import TensorListOp, to_ints
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INDEX, TENSOR, one_of
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, is_static, require
from conv_opt.ir.tensors import dtype_of, element_of, rank_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import MAX_ELEMENTS, Opaque, check_size

_I32 = one_of("i32")


@dataclass(frozen=True)
class TensorList(Opaque):
    items: "tuple[Array | None, ...]"
    """None is an item that was never set, which reads as zeros."""
    item_shape: Shape

    def read(self, indices: Sequence[int], shape: Array, like: SSAValue) -> Array:
        """These items, stacked."""
        require(all(0 <= i < len(self.items) for i in indices), "has an index that is out of range")
        items = [self.items[index] for index in indices]
        known = shapes.merge(self.item_shape, _given_shape(shape))
        complete = is_static(known)
        for item in items if complete or all(i is not None for i in items) else self.items:
            known = known if item is None else shapes.merge(known, item.shape)
        if not is_static(known):
            raise ValueError("reads an item that was never set, and whose shape is not known")
        check_size((len(items), *known))
        stacked = np.zeros((len(items), *known), dtype_of(like))
        for index, item in enumerate(items):
            stacked[index] = 0 if item is None else item
        return stacked


def _given_shape(sizes: Array) -> Shape:
    return None if sizes.ndim == 0 else tuple(None if n < 0 else n for n in to_ints(sizes))


def _as_list(operand: object) -> TensorList:
    if not isinstance(operand, TensorList):
        raise ValueError("its first operand is not a list")
    return operand


def declared_item_shape(sizes: SSAValue) -> Shape:
    """What an `element_shape` operand says at compile time."""
    ints = known_ints(sizes) if rank_of(sizes) == 1 else None
    return ints and tuple(None if n is None or n < 0 else n for n in ints)


def item_type(handle: SSAValue) -> Attribute | None:
    subtypes = getattr(element_of(handle), "subtypes", ())
    return next(iter(subtypes), None)


@define_op
class TensorListReserveOp(TensorListOp):
    name = "tf.TensorListReserve"
    element_shape = operand_def(INDEX)
    num_elements = operand_def(_I32)

    def evaluate(self, element_shape: Array, count: Array) -> TensorList:
        require(0 <= count.item() <= MAX_ELEMENTS >> 6, "has a negative or too great length")
        return TensorList((None,) * count.item(), _given_shape(element_shape))


@define_op
class TensorListFromTensorOp(TensorListOp):
    name = "tf.TensorListFromTensor"
    tensor = operand_def(TENSOR)
    element_shape = operand_def(INDEX)

    def evaluate(self, tensor: Array, element_shape: Array) -> TensorList:
        shapes.merge(tensor.shape[1:], shape := _given_shape(element_shape))
        return TensorList(tuple(tensor[index, ...] for index in range(len(tensor))), shape)


@define_op
class TensorListSetItemOp(TensorListOp):
    name = "tf.TensorListSetItem"
    input_handle = operand_def(TENSOR)
    index = operand_def(_I32)
    item = operand_def(TENSOR)
    resize_if_index_out_of_bounds = properties.boolean(False)

    def evaluate(self, handle: object, index: Array, item: Array) -> TensorList:
        old, position = _as_list(handle), int(index.item())
        limit = MAX_ELEMENTS >> 6 if self.resize_if_index_out_of_bounds else len(old.items)
        require(0 <= position < limit, "has an index that is out of range")
        shapes.merge(old.item_shape, item.shape)
        items = [*old.items, *[None] * (position + 1 - len(old.items))]
        items[position] = item
        return replace(old, items=tuple(items))


@define_op
class TensorListGetItemOp(TensorListOp):
    name = "tf.TensorListGetItem"
    input_handle = operand_def(TENSOR)
    index = operand_def(_I32)
    element_shape = operand_def(_I32)

    def infer_shape(self) -> Shape:
        return shapes.merge(shape_of(self.result), declared_item_shape(self.element_shape))

    def evaluate(self, handle: object, index: Array, element_shape: Array) -> Array:
        return _as_list(handle).read([index.item()], element_shape, self.result)[0]


@define_op
class TensorListGatherOp(TensorListOp):
    name = "tf.TensorListGather"
    input_handle = operand_def(TENSOR)
    indices = operand_def(_I32)
    element_shape = operand_def(_I32)

    def evaluate(self, handle: object, indices: Array, element_shape: Array) -> Array:
        return _as_list(handle).read(to_ints(indices), element_shape, self.result)


@define_op
class TensorListStackOp(TensorListOp):
    name = "tf.TensorListStack"
    input_handle = operand_def(TENSOR)
    element_shape = operand_def(_I32)
    num_elements = properties.integer(-1)

    def evaluate(self, handle: object, element_shape: Array) -> Array:
        count = len(_as_list(handle).items)
        require(self.num_elements in (-1, count), f"has a list of {count} items")
        return _as_list(handle).read(range(count), element_shape, self.result)


@define_op
class TensorListLengthOp(TensorListOp):
    name = "tf.TensorListLength"
    input_handle = operand_def(TENSOR)

    def evaluate(self, handle: object) -> int:
        return len(_as_list(handle).items)
