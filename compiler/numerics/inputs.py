"""Seeded inputs for a function.

Floats are normal, 8-bit integers cover their range, and wider integers stay small.
`Reference.drawn_runs` adds draws with other magnitudes, other dynamic sizes and large integers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, SSAValue

from conv_opt.diagnostics import CompileError, op_error
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Convolution
from conv_opt.ir.tensors import dtype_of, is_integer, is_tensor, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import MAX_ELEMENTS
from conv_opt.numerics.interpreter import Interpreter

# A dynamic size takes the entry of its axis: arguments agree on their batch, and axes that get
# mixed up show. The later rows are for networks that halve their images several times.
_SIZES = ((2, 11, 13, 7, 5), (2, 32, 64, 96, 16), (2, 128, 96, 160, 32))
# Wide integers are often indices or sizes, which most values would put out of range.
_INTEGER_RANGES = ((-9, 9), (0, 1))
_MAX_RESIZED = 16
_FEW_ELEMENTS = 1024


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

    @property
    def elements(self) -> int:
        return sum(shapes.count(shape) or 0 for shape in self.shapes)

    @property
    def is_small(self) -> bool:
        return self.elements <= _FEW_ELEMENTS

    @property
    def wide_integers(self) -> list[int]:
        """The arguments whose range an ordinary draw does not cover."""
        return [i for i, d in enumerate(self.dtypes) if d.kind in "iu" and d.itemsize > 1]

    def draw_large_integers(
        self, rng: "np.random.Generator", arguments: Sequence[int], bits: int, sign: int
    ) -> list[Array]:
        """Moves these arguments out to where they need `bits` bits, or all that they have.

        They move by the same amount, so that a range between two of them stays short.
        """
        inputs, share = self.draw(rng), rng.uniform(0.55, 0.95)
        for index in arguments:
            limits = np.iinfo(inputs[index].dtype)
            offset = int(share * min(limits.max, 2 ** (bits - 1))) * (sign if limits.min else 1)
            inputs[index] = np.asarray(inputs[index] + np.asarray(offset, inputs[index].dtype))
        return inputs

    def draw_growing(self, rng: "np.random.Generator", sign: int) -> Iterator[list[Array]]:
        """Floats that grow towards the end of float16's range.

        Many elements cover the magnitudes between them. A few need small steps.
        With the large steps, a small loss of range can go unnoticed.
        """
        for exponent in np.arange(4, 16, 0.5 if self.is_small else 4):
            inputs = self.draw(rng)
            for index, array in enumerate(inputs):
                if array.dtype.kind == "f":
                    values = rng.uniform(0.9 if self.is_small else -1, 1, array.shape)
                    inputs[index] = np.asarray(values * sign * 2**exponent).astype(array.dtype)
            yield inputs


def resized(recipe: Recipe, types: Sequence[Attribute]) -> list[Recipe]:
    """The recipe with other dynamic sizes: a longer first axis, and 1, which broadcasts.

    Size 1 goes to all dynamic axes, to those of one argument, to one axis of all arguments, and
    to one axis of one argument. The function need not accept any of these.
    """
    dynamic = [
        (index, axis)
        for index, (type, drawn) in enumerate(zip(types, recipe.shapes, strict=True))
        for axis, size in enumerate(shapes.ranked(shape_of(type), len(drawn)))
        if size is None
    ]

    def with_size(size: int, places: Sequence[tuple[int, int]]) -> Recipe:
        changed = list(recipe.shapes)
        for index, axis in places:
            changed[index] = (*changed[index][:axis], size, *changed[index][axis + 1 :])
        return replace(recipe, shapes=tuple(changed))

    groups = [
        dynamic,
        *([place for place in dynamic if place[0] == index] for index in range(len(types))),
        *([place for place in dynamic if place[1] == axis] for _, axis in dynamic),
        *([place] for place in dynamic),
    ]
    longer = with_size(17 if recipe.is_small else 3, [place for place in dynamic if not place[1]])
    recipes = dict.fromkeys([recipe, longer, *(with_size(1, group) for group in groups)])
    return list(islice(recipes, 1, 1 + _MAX_RESIZED))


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
    ranges = _INTEGER_RANGES if any(map(is_integer, types)) else _INTEGER_RANGES[:1]
    for sizes, integers in product(_SIZES, ranges):
        try:
            chosen = tuple(_shape(function, index, type, sizes) for index, type in enumerate(types))
            yield Recipe(chosen, tuple(map(dtype_of, types)), integers)
        except ValueError as error:
            raise op_error(function, f"needs given inputs: an argument {error}") from None


def _shape(
    function: FuncOp, index: int, type: Attribute, sizes: tuple[int, ...]
) -> tuple[int, ...]:
    shape = shape_of(type) if is_tensor(type) else ()
    if not function.is_declaration and index < len(function.args) and not shapes.is_static(shape):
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
