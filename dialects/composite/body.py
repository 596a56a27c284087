"""What the body of a composite op works with: a function for each tf op."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, cast

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import OperandDef, VariadicDef
from xdsl.utils.exceptions import VerifyException

from conv_opt.dialects import tf
from conv_opt.dialects.composite.specs import dtype_named
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.dense import Elements
from conv_opt.ir.op import ConstantOp, PureOp, TensorOp, declared_properties
from conv_opt.ir.properties import REQUIRED
from conv_opt.ir.shapes import ShapeError, require
from conv_opt.ir.tensors import dtype_of, tensor_type
from conv_opt.lazy import np
from conv_opt.options import suggestion
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype


@cache
def builtin_ops() -> Mapping[str, type[TensorOp]]:
    """The ops that a body may use. They are pure, so every composite op is."""
    classes = (cls for cls in tf.TF.operations if issubclass(cls, TensorOp))
    return {
        cls.name.removeprefix("tf."): cls
        for cls in classes
        if issubclass(cls, PureOp) and not issubclass(cls, ConstantOp)
    }


# The operands don't tell these ops' dtype. Each has TensorFlow's name for it, and its default.
_RESULT_DTYPES: dict[type[TensorOp], tuple[str, str | None]] = {
    tf.CastOp: ("DstT", None),
    tf.ArgMaxOp: ("output_type", "int64"),
    tf.ArgMinOp: ("output_type", "int64"),
    **dict.fromkeys((tf.ShapeOp, tf.SizeOp), ("out_type", "int32")),
}
# Nor how many results these have.
_RESULT_COUNTS: dict[type[TensorOp], str] = {
    tf.SplitOp: "num_split",
    tf.SplitVOp: "num_split",
    tf.UnpackOp: "num",
}


class _BodyBuilder(FormulaBuilder):
    """A tensor's operators are checked like the ops that a body names."""

    ops: "Ops"

    def apply(self, op_class: type[TensorOp], *operands: Any, **settings: Any) -> Tensor:
        return getattr(self.ops, op_class.name.removeprefix("tf."))(*operands, **settings)

    def constant(self, elements: Elements) -> SSAValue:
        """Not shared, as a result may be given another type."""
        return Builder.constant(self, elements)


class Ops:
    """The first argument of a body: `tf.Conv2D(x, w, strides=[1, 1, 1, 1], padding="SAME")`.

    Operands go by position and attributes by name. Each op is verified as it is built.
    """

    def __init__(self, build: Builder, composites: Mapping[str, Callable[..., Any]]) -> None:
        self._build = _BodyBuilder.beside(build)
        self._build.ops = self
        self._composites = composites

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in self._composites:
            return partial(_in_op, name, partial(self._composites[name], self))
        if name in builtin_ops():
            return partial(_in_op, name, partial(self._add, builtin_ops()[name]))
        hint = suggestion(name.capitalize(), [*builtin_ops(), *self._composites])
        raise AttributeError(f"there is no op '{name}' to build with{hint}")

    def constant(self, value: Any, dtype: str | None = None) -> Tensor:
        """From a number, nested lists or an array. Python's numbers become float or int32."""
        array = np.asarray(value)
        require(array.dtype.kind not in "OUS", f"expected a tensor or numbers, but got {value!r}")
        if dtype is None:
            plain = {} if hasattr(value, "dtype") else {"f": "float", "i": "int32"}
            dtype = plain.get(array.dtype.kind, array.dtype.name)
        element = dtype_named(dtype)
        if dtype_of(element).kind in "iub":
            with np.errstate(all="ignore"):
                exact = (array.astype(dtype_of(element)) == array).all()
            require(exact, f"{value!r} does not fit the dtype {dtype}")
        return Tensor(self._build, self._build.array(array, element))

    def _add(self, cls: type[TensorOp], /, *arguments: Any, **attributes: Any) -> Any:
        operands = self._operands(cls, arguments)
        types = _placeholder_types(cls, attributes)
        op = self._build.insert(cls(*operands, type=types, **_properties(cls, attributes)))
        if types is not None:
            for result, inferred in zip(op.results, op.infer(), strict=True):
                retype(result, inferred)
        op.verify_()
        if isinstance(op, tf.ConvolutionOp):
            op.checked(*op.shapes())
        results = [Tensor(self._build, result) for result in op.results]
        listed = isinstance(cls.get_irdl_definition().results[0][1], VariadicDef)
        return results if listed or len(results) > 1 else results[0]

    def _operands(self, cls: type[TensorOp], arguments: Sequence[Any]) -> list[SSAValue]:
        declared = cls.get_irdl_definition().operands
        names = ", ".join(name for name, _ in declared)
        require(len(arguments) == len(declared), f"takes the operands {names}, by position")
        flat: list[tuple[Any, bool]] = []
        for argument, (name, definition) in zip(arguments, declared, strict=True):
            if isinstance(definition, VariadicDef):
                require(isinstance(argument, list | tuple), f"takes a list for '{name}'")
                flat += [(entry, True) for entry in argument]
            else:
                flat.append((argument, _holds_data(definition)))
        dtypes = [given.dtype for given, is_data in flat if is_data and isinstance(given, Tensor)]
        require(
            len(set(dtypes)) <= 1 or issubclass(cls, _MIXED),
            f"needs operands of one dtype, but got {' and '.join(dict.fromkeys(dtypes))}",
        )
        dtype = dtypes[0] if dtypes else None
        return [as_tensor(self, given, dtype if is_data else None).value for given, is_data in flat]


_MIXED = (tf.BatchNormFamilyOp, tf.BatchMatMulV3Op, tf.IdentityNOp, tf.ShapeNOp)


def _holds_data(operand: OperandDef) -> bool:
    """Axes, sizes and conditions do not, and so have a dtype of their own."""
    return operand.constr.verifies([tensor_type((), f32)])


def tensors_in(ops: Ops, values: Sequence[SSAValue]) -> list[Tensor]:
    return ops._build.tensors(values)  # pyright: ignore[reportPrivateUsage]


def as_tensor(ops: Ops, given: Any, dtype: str | None) -> Tensor:
    if isinstance(given, Tensor):
        require(
            getattr(given.build, "ops", None) is ops,
            "uses a tensor that was kept from another run of a body",
        )
        return given
    entries = cast(Sequence[Any], given) if isinstance(given, list | tuple) else None
    if entries is not None and any(isinstance(entry, Tensor) for entry in entries):
        return ops.Pack(entries)
    return ops.constant(given, dtype or ("int32" if entries == [] else None))


def _in_op(name: str, add: Callable[..., Any], /, *arguments: Any, **attributes: Any) -> Any:
    try:
        return add(*arguments, **attributes)
    except (ShapeError, VerifyException) as error:
        cause = " ".join(str(error).split())
        # A chain of composites would bury the cause under their names.
        raise ShapeError(cause if cause.startswith("'tf.") else f"'tf.{name}' {cause}") from None


def _placeholder_types(cls: type[TensorOp], attributes: dict[str, Any]) -> list[Attribute] | None:
    """What inference needs to be told. Takes the attribute that tells it out of `attributes`."""
    if cls in _RESULT_DTYPES:
        key, default = _RESULT_DTYPES[cls]
        require(default or key in attributes, f"requires attribute '{key}', such as \"float\"")
        return [tensor_type(None, dtype_named(attributes.pop(key, default)))]
    if key := _RESULT_COUNTS.get(cls):
        count = attributes.pop(key, None)
        require(type(count) is int and count > 0, f"requires attribute '{key}', a positive integer")
        return [tensor_type(None, i32)] * count
    return None


def _properties(cls: type[TensorOp], attributes: Mapping[str, Any]) -> dict[str, Any]:
    declared, encoded = declared_properties(cls), dict[str, Attribute]()
    for key, value in attributes.items():
        known = ", ".join(sorted(declared)) or "none"
        require(key in declared, f"has no attribute '{key}': it takes {known}")
        field = declared[key]
        try:
            encoded[key] = field.to_attribute(value)
            decoded = field.decode(encoded[key])
            # Encoding would round 1.5 to a stride of 1.
            fits = isinstance(decoded, float) or np.array_equal(decoded, value)
        except (TypeError, ValueError, VerifyException):
            fits = False
        require(fits, f"attribute '{key}' is {value!r}, but must be a {field.description}")
    for key, field in declared.items():
        require(key in encoded or field.default is not REQUIRED, f"requires attribute '{key}'")
    return encoded
