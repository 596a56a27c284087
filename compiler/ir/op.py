"""What an op can tell a pass: its result types, its value, and whether it is well formed."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, ClassVar, Self, TypeVar, cast

from xdsl.dialects.builtin import NoneType
from xdsl.ir import Attribute, Operation, OpResult, Region, SSAValue, SSAValues
from xdsl.irdl import (
    IRDLOperation,
    OptPropertyDef,
    PropertyDef,
    VariadicDef,
    irdl_op_definition,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from conv_opt.ir import shapes
from conv_opt.ir.properties import REQUIRED, Property
from conv_opt.ir.shapes import Shape, ShapeError, Sizes
from conv_opt.ir.tensors import element_of, shape_of, tensor_type

Known = Callable[[SSAValue], Sizes | None]
"""Gives the elements of a small integer tensor, with None for those that are not known."""


class Checks(IntEnum):
    """How far the verifier holds an op to its own type inference.

    It goes as far as TensorFlow's does and no further, so a pass cannot take it for granted
    that a verified op makes sense: `infer` tells.
    """

    NOTHING = 0
    OPERANDS = 1
    RESULTS = 2


class Mismatch(VerifyException):
    """MLIR reports a wrong result type as two errors, and suites expect both."""

    def __init__(self, inferred: Sequence[Attribute], declared: Sequence[Attribute]) -> None:
        first, second = (", ".join(f"'{type}'" for type in types) for types in (inferred, declared))
        super().__init__(
            f"inferred type(s) {first} are incompatible with return type(s) of operation {second}"
        )
        self.messages = (str(self), "failed to infer returned types")


class TensorOp(IRDLOperation):
    """The base of every op that we define. Decorate a subclass with `define_op`."""

    CHECKS: ClassVar[Checks] = Checks.NOTHING
    PURE: ClassVar[bool] = True
    FOLDS: ClassVar[bool] = True
    """With constant operands, a pure op may become a constant from `materialize`."""
    ELEMENTWISE: ClassVar[bool] = False
    """Each result element depends only on the operands' elements there, after broadcasting."""
    REARRANGES: ClassVar[bool] = False
    """Each result element is a copy of an element of the operand `MAIN`."""
    MAIN: ClassVar[int] = 0
    """The operand whose element type the results have, unless `infer_element` says otherwise."""

    @classmethod
    def make(
        cls,
        *operands: SSAValue,
        type: Attribute | Sequence[Attribute] | None = None,
        regions: Sequence[Region] = (),
        **properties: Any,
    ) -> Self:
        """Builds the op from Python values, and infers its result types unless given `type`."""
        declared = declared_properties(cls)
        op = cls.create(
            operands=operands,
            result_types=[NoneType()] * len(cls.get_irdl_definition().results),
            properties={k: declared[k].to_attribute(v) for k, v in properties.items()},
            regions=regions,
        )
        try:
            types = op.infer() if type is None else [type] if isinstance(type, Attribute) else type
        except ShapeError:
            op.drop_all_references()
            raise
        op.results = SSAValues([OpResult(t, op, index) for index, t in enumerate(types)])
        return op

    @property
    def result(self) -> OpResult:
        return next(iter(self.results))

    def infer(self) -> Sequence[Attribute]:
        """The result types that follow from the operands. Raises ShapeError if none can."""
        return [tensor_type(self.infer_shape(), self.infer_element())]

    def infer_shape(self) -> Shape:
        return shape_of(self.result)

    def infer_element(self) -> Attribute:
        return element_of(self.operands[self.MAIN])

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        """What shape arithmetic can tell about the elements of one result."""
        return None

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        """Takes an array per operand, and returns an array or a sequence of them.

        16-bit floats arrive as float32, and results are converted to their declared element type
        afterwards. Operands must not be written to. Raises ValueError for bad operands.
        """
        raise ValueError("cannot be evaluated")

    def check_foldable(self, *operands: Any) -> None:
        """Raises ValueError for operands on which a runtime may not agree with `evaluate`."""

    def work(self) -> int:
        """Multiplications, where they far outnumber the elements. Folding is limited by it."""
        return 0

    def materialize(self, value: Attribute, type: Attribute) -> Operation | None:
        """A constant op of this op's dialect."""
        return None

    def result_names(self) -> tuple[str, ...]:
        """What MLIR calls the results. Empty if it numbers them."""
        return _result_names(type(self))

    def check(self) -> None:
        """The op's own constraints. Raises ShapeError, most simply through `require`."""

    def verify_(self) -> None:
        try:
            self.check()
            inferred = self.infer() if self.CHECKS else ()
        except ShapeError as error:
            raise VerifyException(str(error)) from None
        if self.CHECKS is Checks.RESULTS and not all_compatible(inferred, self.result_types):
            raise Mismatch(inferred, self.result_types)


class ConstantOp(TensorOp):
    """An op whose `value` property is its result."""

    FOLDS: ClassVar[bool] = False

    def result_names(self) -> tuple[str, ...]:
        return ("cst",)


class CallOp(TensorOp):
    """An op that runs a function of the module on its operands."""

    PURE: ClassVar[bool] = False
    FOLDS: ClassVar[bool] = False

    def callee_name(self) -> str:
        raise NotImplementedError

    def infer(self) -> Sequence[Attribute]:
        return self.result_types


Op = TypeVar("Op", bound=TensorOp)


def define_op(cls: type[Op]) -> type[Op]:
    """xDSL's `irdl_op_definition`, with the class's `Property` fields and its purity."""
    # Defining a class wraps its verifier in the checks of its own operands, which a subclass
    # must not inherit.
    cls.verify_ = TensorOp.verify_
    irdl_op_definition(cls)
    definition = cls.get_irdl_definition()
    for key, field in declared_properties(cls).items():
        kind = PropertyDef if field.default is REQUIRED else OptPropertyDef
        definition.properties[key] = kind(field.constraint)
    if cls.PURE:
        cls.traits = definition.traits = traits_def(*definition.traits, Pure())
    return cls


@cache
def declared_properties(cls: type[TensorOp]) -> Mapping[str, Property[Any]]:
    members = {key: value for base in reversed(cls.__mro__) for key, value in vars(base).items()}
    return {k: cast(Property[Any], v) for k, v in members.items() if isinstance(v, Property)}


@cache
def _result_names(cls: type[TensorOp]) -> tuple[str, ...]:
    results = cls.get_irdl_definition().results
    named = len(results) > 1 and not any(isinstance(r, VariadicDef) for _, r in results)
    return tuple(name for name, _ in results) if named else ()


def ops_in(namespace: Mapping[str, object]) -> list[type[Operation]]:
    """The ops defined among a module's globals, for its `Dialect`."""
    classes = (value for value in namespace.values() if isinstance(value, type))
    return [c for c in classes if issubclass(c, TensorOp) and "name" in vars(c)]


def compatible(a: Attribute, b: Attribute) -> bool:
    """Whether the two types can describe the same tensor."""
    if a is b:
        return True
    return same_element(a, b) and shapes.compatible(shape_of(a), shape_of(b))


def all_compatible(a: Sequence[Attribute], b: Sequence[Attribute]) -> bool:
    return len(a) == len(b) and all(map(compatible, a, b))


def same_element(a: SSAValue | Attribute, b: SSAValue | Attribute) -> bool:
    """As TensorFlow sees it: references, quantised types and subtypes are not told apart."""
    first, second = element_of(a), element_of(b)
    carried = ("tf_type.", "quant.", "conv_opt.")
    return first == second or any(
        element.name.startswith(carried) and element.name != "tf_type.string"
        for element in (first, second)
    )
