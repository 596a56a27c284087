"""The builder: it makes ops, gives them a location, and inserts them."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import LocationAttr, i32, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.locations import NOWHERE
from conv_opt.ir.shapes import Size
from conv_opt.lazy import Array
from conv_opt.rewrite import editing
from conv_opt.rewrite.factory import DEFAULT_DIALECT, OpFactory, factory_of

Op = TypeVar("Op", bound=Operation)

Pool = dict[Hashable, SSAValue]


class Builder:
    """Inserts ops before an op, with its location, or at the end of a block.

        build = Builder(op)
        total = build(tf.AddV2Op, x, build.scalar(1.0, f32))

    Constants, transposes and casts are those of `dialect`, which is the op's own by default.
    Builders that share a `pool` make each integer constant once, at the top of its block.
    """

    def __init__(
        self,
        place: Operation | Block,
        location: LocationAttr | None = None,
        *,
        dialect: str | None = None,
        pool: Pool | None = None,
    ) -> None:
        op = None if isinstance(place, Block) else place
        self.place = place
        self.location = location or (op.location if op else NOWHERE)
        self.dialect = dialect or (op.name.partition(".")[0] if op else DEFAULT_DIALECT)
        self.inserted: list[Operation] = []
        self._pool = pool
        self._shared: Pool = {}

    @staticmethod
    def after(op: Operation, dialect: str | None = None) -> "Builder":
        build = Builder(op, dialect=dialect)
        build.move_after(op)
        return build

    @staticmethod
    def after_definition(value: SSAValue, dialect: str) -> "Builder":
        """Behind the value's op, or at the top of its block if it is an argument."""
        if isinstance(owner := value.owner, Block):
            return Builder(owner.first_op or owner, dialect=dialect)
        return Builder.after(owner, dialect)

    def continue_from(self, other: "Builder") -> None:
        """From now on, either builder knows what both have inserted."""
        self.location, self.inserted, self._shared = other.location, other.inserted, other._shared

    def move_to(self, op: Operation) -> None:
        self.place, self.location = op, op.location

    def move_after(self, op: Operation) -> None:
        assert op.parent is not None
        self.place = op.next_op or op.parent

    @property
    def block(self) -> Block:
        block = self.place if isinstance(self.place, Block) else self.place.parent
        assert block is not None
        return block

    @property
    def factory(self) -> OpFactory:
        return factory_of(self.dialect)

    def insert(self, op: Op) -> Op:
        op.location = self.location
        editing.insert(op, self.place)
        self.inserted.append(op)
        return op

    def __call__(
        self, op_class: Callable[..., Operation], *operands: SSAValue, **settings: Any
    ) -> SSAValue:
        """Inserts `op_class(*operands, **settings)` and returns its first result."""
        return self.insert(op_class(*operands, **settings)).results[0]

    def shared(
        self, op_class: Callable[..., Operation], *operands: SSAValue, **settings: Any
    ) -> SSAValue:
        """Like a call of the builder, but an op that it has inserted before is used again."""
        key = (op_class, operands, *settings.items())
        value = self._shared.get(key)
        if value is None or value.owner.parent is None:
            value = self._shared[key] = self.insert(op_class(*operands, **settings)).results[0]
        return value

    def copy(self, op: Op, replacements: dict[SSAValue, SSAValue]) -> Op:
        """Inserts a clone that keeps its location. Its results join the replacements."""
        clone = self.insert(op.clone(replacements))
        clone.location = op.location
        return clone

    def constant(self, elements: Elements) -> SSAValue:
        op = self.factory.materialize_constant(DenseAttr(elements), elements.type)
        assert op is not None
        return self.insert(op).results[0]

    def array(self, array: Array, element: Attribute) -> SSAValue:
        return self.constant(Elements.from_array(array, element))

    def scalar(self, value: float, element: Attribute = i32) -> SSAValue:
        return self.constant(Elements.from_values([value], (), element))

    def ints(
        self, values: Sequence[int], element: Attribute = i32, shape: Sequence[int] | None = None
    ) -> SSAValue:
        """A vector, unless `shape` says otherwise. Its element type follows its values."""
        shape = (len(values),) if shape is None else tuple(shape)
        if element == i32 and any(not -(2**31) <= value < 2**31 for value in values):
            element = i64
        if self._pool is None:
            return self.constant(Elements.from_values(values, shape, element))
        block = self.block
        key = (block, self.dialect, tuple(values), element, shape)
        if (found := self._pool.get(key)) is None or found.owner.parent is None:
            top = Builder(block.first_op or block, self.location, dialect=self.dialect)
            found = self._pool[key] = top.ints(values, element, shape)
        return found

    def transpose(self, x: SSAValue, permutation: Sequence[int]) -> SSAValue:
        return self.factory.transpose(self, x, permutation)

    def reshape(self, x: SSAValue, shape: Sequence[Size]) -> SSAValue:
        """At most one size may be dynamic."""
        return self.factory.reshape(self, x, shape)

    def as_type(self, x: SSAValue, type: Attribute) -> SSAValue:
        """The value, through a cast if its type is another."""
        return x if x.type is type or x.type == type else self.factory.cast(self, x, type)
