"""The base of our ops: their constructor, their result types, and whether they are well formed."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import cache, partial
from threading import RLock
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from xdsl.dialects.builtin import NoneType
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Attribute, Operation, OpResult, OpTraits, Region, SSAValue, SSAValues
from xdsl.irdl import (
    IRDLOperation,
    OpDef,
    OptPropertyDef,
    PropertyDef,
    VariadicDef,
    irdl_op_definition,
    traits_def,
)
from xdsl.traits import ConstantLike, OpTrait, Pure
from xdsl.utils.exceptions import VerifyException

from conv_opt.diagnostics import declining
from conv_opt.ir.compatibility import all_compatible
from conv_opt.ir.dense import DenseAttr, Elements, may_be_misread
from conv_opt.ir.folding import known_results
from conv_opt.ir.interfaces import CallInterface, EvaluateInterface, SizeInterface
from conv_opt.ir.locations import NOWHERE
from conv_opt.ir.operands import NamedOperand, Operands
from conv_opt.ir.properties import REQUIRED, Property
from conv_opt.ir.shapes import Shape, ShapeError
from conv_opt.ir.tensors import element_of, shape_of, tensor_type


class Checks(IntEnum):
    """How far the verifier holds an op to its own type inference.

    It goes as far as TensorFlow's does and no further, so a pass cannot take it for granted
    that a verified op makes sense: `infer` tells.
    """

    NOTHING = 0
    OPERANDS = 1
    RESULTS = 2


class InferenceFailure(VerifyException):
    """MLIR reports this as two errors, and suites expect both."""

    @property
    def messages(self) -> tuple[str, str]:
        return str(self), "failed to infer returned types"


class Mismatch(InferenceFailure):
    """A wrong result type."""

    def __init__(self, inferred: Sequence[Attribute], declared: Sequence[Attribute]) -> None:
        first, second = (", ".join(f"'{type}'" for type in types) for types in (inferred, declared))
        super().__init__(
            f"inferred type(s) {first} are incompatible with return type(s) of operation {second}"
        )


_NO_TYPE = NoneType()
_IRDL_KEYWORDS = {"operands", "result_types", "properties", "attributes", "successors"}

_unfinished: dict[type, Callable[[OpDef], None] | None] = {}
"""The classes whose definition `define_op` has put off."""
_finishing = RLock()


class TensorOp(IRDLOperation, EvaluateInterface, SizeInterface):
    """The base of every op that we define. Decorate a subclass with `define_op`.

    It declares no effects, so nothing moves or drops it. Most ops derive from `PureOp`.
    """

    CHECKS: ClassVar[Checks] = Checks.NOTHING
    MAIN: ClassVar[int] = 0
    """The operand whose element type the results have, unless `infer_element` says otherwise."""

    # These do what xDSL's do, with fewer calls into Python.
    if not TYPE_CHECKING:
        __eq__, __hash__ = object.__eq__, object.__hash__
        operands = property(Operands, Operation.operands.fset)

        def __new__(cls, *operands, **settings):
            if cls in _unfinished:
                _finish(cls)
            return object.__new__(cls)

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        for base in _unfinished.keys() & cls.__bases__:
            _finish(base)

    def __init__(
        self,
        *operands: SSAValue | Operation,
        type: Attribute | Sequence[Attribute] | None = None,
        regions: Sequence[Region] = (),
        **settings: Any,
    ) -> None:
        """Takes properties as Python values, and infers the result types unless given `type`.

        Raises ShapeError if the operands have no result. IRDL's keywords, such as `operands` and
        `result_types`, work too.
        """
        if settings and not operands and settings.keys() <= _IRDL_KEYWORDS:
            super().__init__(regions=regions, **settings)
            return
        Operation.__init__(
            self,
            operands=[x if isinstance(x, SSAValue) else SSAValue.get(x) for x in operands],
            result_types=self._first_types(type),
            properties=self._encoded(settings),
            location=NOWHERE,
            regions=regions,
        )
        if type is None:
            self._infer_results()

    def _first_types(self, given: Attribute | Sequence[Attribute] | None) -> Sequence[Attribute]:
        if given is None:
            return [_NO_TYPE] * len(self.get_irdl_definition().results)
        return [given] if isinstance(given, Attribute) else given

    @classmethod
    def _encoded(cls, settings: Mapping[str, Any]) -> dict[str, Attribute]:
        declared = declared_properties(cls)
        if unknown := settings.keys() - declared.keys():
            raise TypeError(f"{cls.name} has no property '{min(unknown)}'")
        return {key: declared[key].to_attribute(value) for key, value in settings.items()}

    def _infer_results(self) -> None:
        try:
            types = self.infer()
        except ShapeError:
            if self.parent is not None:  # An implicit builder has inserted it already.
                self.detach()
            self.drop_all_references()
            raise
        self.results = SSAValues([OpResult(t, self, index) for index, t in enumerate(types)])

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

    def check_foldable(self, *operands: Any) -> None:
        """Raises ValueError for operands on which a runtime may not agree with `evaluate`."""

    def work(self) -> int:
        """Multiplications, where they far outnumber the elements. Folding is limited by it."""
        return 0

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


class PureOp(TensorOp, HasFolderInterface):
    """An op whose results depend on its operands alone."""

    traits = traits_def(Pure())

    def known_results(self) -> Sequence[Elements | None]:
        """Each result, if it is known at compile time and worth a constant. May raise Declined."""
        return known_results(self) if self.results else ()

    def fold(self) -> Sequence[SSAValue | Attribute] | None:
        with declining(self):
            known = [DenseAttr(elements) for elements in self.known_results() if elements]
            if known and len(known) == len(self.results):
                return known
        return None


class ConstantOp(PureOp):
    """An op whose `value` property is its result."""

    traits = traits_def(ConstantLike())

    def verify_(self) -> None:
        super().verify_()
        if may_be_misread(self.properties["value"]):
            raise VerifyException(
                "holds what xDSL's parser makes of a float in hex, such as an infinity or NaN: "
                "read the module with conv_opt.parse or conv-opt"
            )

    def known_results(self) -> Sequence[Elements | None]:
        return ()

    def fold(self) -> Sequence[SSAValue | Attribute] | None:
        return [self.properties["value"]]

    def result_names(self) -> tuple[str, ...]:
        return ("cst",)


class CallOp(TensorOp, CallInterface):
    def infer(self) -> Sequence[Attribute]:
        return self.result_types


Op = TypeVar("Op", bound=TensorOp)


_own_verifiers: dict[type, Callable[[Any], None] | None] = {}
"""Each defined class's `verify_`, before IRDL wrapped it in the checks of that class's operands."""


def define_op(cls: type[Op], amend: Callable[[OpDef], None] | None = None) -> type[Op]:
    """xDSL's `irdl_op_definition`, with the class's `Property` fields, and then `amend`.

    A module uses few of our ops, and defining them all would take an eighth of a short run. So
    that waits for the first instance, subclass or call of `get_irdl_definition`.
    """
    cls.traits = OpTraits(partial(_all_traits, cls, vars(cls).get("traits")))
    cls.get_irdl_definition = cast(Any, classmethod(_finished_definition))
    _unfinished[cls] = amend
    if cls.assembly_format is not None:  # It gives the class its `parse`.
        _finish(cls)
    return cls


def _all_traits(cls: type, own: OpTraits | None) -> tuple[OpTrait, ...]:
    bases = cls.__mro__[1 : cls.__mro__.index(Operation)]
    declared = (own, *(vars(base).get("traits") for base in bases))
    return tuple(trait for each in declared if each for trait in each.gen_traits())


def _finished_definition(cls: type[TensorOp]) -> OpDef:
    _finish(cls)
    return cls.get_irdl_definition()


def _finish(cls: type[TensorOp]) -> None:
    with _finishing:
        if cls not in _unfinished:
            return
        _own_verifiers[cls] = vars(cls).get("verify_")
        cls.verify_ = cast(Any, _verifier_of(cls))
        traits = cls.traits
        definition = irdl_op_definition(cls).get_irdl_definition()
        cls.traits = definition.traits = traits  # With any that `add_trait` has added.
        for index, (name, operand) in enumerate(definition.operands):
            if isinstance(operand, VariadicDef):
                break
            setattr(cls, name, NamedOperand(index))
        for key, field in declared_properties(cls).items():
            kind = PropertyDef if field.default is REQUIRED else OptPropertyDef
            definition.properties[key] = kind(field.constraint)
        if amend := _unfinished[cls]:
            amend(definition)
        del _unfinished[cls]


def _verifier_of(cls: type[TensorOp]) -> Callable[[Any], None]:
    """`TensorOp`'s checks, and then any `verify_` that the class has or inherits."""
    candidates = (_own_verifiers.get(base, vars(base).get("verify_")) for base in cls.__mro__)
    own = next(filter(None, candidates))
    if own is TensorOp.verify_:
        return own

    def verify_(op: TensorOp) -> None:
        TensorOp.verify_(op)
        own(op)

    return verify_


@cache
def declared_properties(cls: type[TensorOp]) -> Mapping[str, Property[Any]]:
    members: dict[str, object] = {}
    for base in reversed(cls.__mro__):
        if base not in TensorOp.__mro__:  # These have many members, and no property.
            members.update(vars(base))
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
