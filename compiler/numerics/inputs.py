"""Seeded inputs for a function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, SSAValue

from conv_opt import shapes
from conv_opt.diagnostics import CompileError, op_error
from conv_opt.geometry import Convolution
from conv_opt.lazy import Array, np
from conv_opt.numerics.interpreter import MAX_ELEMENTS, Interpreter, is_resource
from conv_opt.tensors import dtype_of, element_of, is_integer, is_tensor, shape_of

# A dynamic size takes the entry of its axis: arguments agree on their batch, and axes that get
# mixed up show. The later rows are for networks that halve their images several times.
_SIZES = ((2, 11, 13, 7, 5), (2, 32, 64, 96, 16), (2, 128, 96, 160, 32))
# Wide integers are often indices or sizes, which most values would put out of range.
_INTEGER_RANGES = ((-9, 9), (0, 1))


@dataclass(frozen=True)
class Recipe:
    """Shapes and dtypes that the function runs on."""

    shapes: tuple[tuple[int, ...], ...]
    dtypes: "tuple[np.dtype[np.generic], ...]"
    integers: tuple[int, int]

    def draw(
        self, rng: "np.random.Generator", scale: float = 1, positive: bool = False
    ) -> list[Array]:
        def one(shape: tuple[int, ...], dtype: "np.dtype[np.generic]") -> Array:
            if dtype.kind == "b":
                return rng.integers(0, 2, shape)
            if dtype.kind in "iu":
                low, high = (-128, 255) if dtype.itemsize == 1 else self.integers
                return rng.integers(max(low, 0) if dtype.kind == "u" else low, high + 1, shape)
            if dtype.kind == "c":
                return rng.normal(0, scale, shape) + 1j * rng.normal(0, scale, shape)
            return rng.uniform(0.1, 1, shape) * scale if positive else rng.normal(0, scale, shape)

        return [
            np.asarray(one(s, d)).astype(d) for s, d in zip(self.shapes, self.dtypes, strict=True)
        ]


def first_run(
    interpreter: Interpreter,
    function: FuncOp,
    types: Sequence[Attribute],
    rng: "np.random.Generator",
) -> tuple[Recipe, list[Array], list[Array]]:
    """Finds inputs of these types that the function accepts. Returns them, and its results."""
    errors: list[CompileError] = []
    for recipe in dict.fromkeys(_recipes(function, types)):
        inputs = recipe.draw(rng)
        try:
            return recipe, inputs, interpreter.run(function, inputs, with_variables=True)
        except CompileError as error:
            errors.append(error)
    raise errors[0]


def _recipes(function: FuncOp, types: Sequence[Attribute]) -> Iterator[Recipe]:
    types = [_variable_type(type) if is_resource(type) else type for type in types]
    ranges = _INTEGER_RANGES if any(map(is_integer, types)) else _INTEGER_RANGES[:1]
    for sizes, integers in product(_SIZES, ranges):
        try:
            chosen = tuple(_shape(function, index, type, sizes) for index, type in enumerate(types))
            yield Recipe(chosen, tuple(map(dtype_of, types)), integers)
        except ValueError as error:
            raise op_error(function, f"needs given inputs: an argument {error}") from None


def _variable_type(type: Attribute) -> Attribute:
    subtypes = list(getattr(element_of(type), "subtypes", ()))
    return subtypes[0] if len(subtypes) == 1 else type


def _shape(
    function: FuncOp, index: int, type: Attribute, sizes: tuple[int, ...]
) -> tuple[int, ...]:
    shape = shape_of(type) if is_tensor(type) else ()
    if not function.is_declaration and not shapes.is_static(shape):
        shape = _with_channels(function.args[index], shape)
    if shape is None:
        raise ValueError("has an unknown rank")
    chosen = tuple(
        sizes[axis % len(sizes)] if size is None else size for axis, size in enumerate(shape)
    )
    shapes.require((shapes.count(chosen) or 0) <= MAX_ELEMENTS // 4, "is too large to draw")
    return chosen


def _with_channels(argument: SSAValue, shape: shapes.Shape) -> shapes.Shape:
    """A convolution that reads the argument tells its rank and its channels."""
    for use in argument.uses:
        try:
            conv = getattr(use.operation, "geometry", None) if use.index == 0 else None
        except shapes.ShapeError:
            continue
        if isinstance(conv, Convolution) and not is_integer(argument):
            known, axis = shapes.ranked(shape, conv.layout.rank), conv.layout.channel
            return shapes.replaced(known, axis, known[axis] or conv.filter_shape[-2])
    return shape
