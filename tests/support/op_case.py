"""One tf op with its operands and attributes, and the random choices that it is made from."""

import json
import random
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import ml_dtypes
import numpy as np

import conv_opt

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "i1": np.bool_,
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "complex<f32>": np.complex64,
}
DTYPES = {element: np.dtype(dtype) for element, dtype in DTYPES.items()}
ELEMENTS = {dtype: element for element, dtype in DTYPES.items()}
FLOATS = ("f32", "f16", "bf16", "f64")


@dataclass(frozen=True, eq=False)
class Operand:
    array: np.ndarray
    kind: str = "argument"
    """Or "constant", or "resource" for an argument that is a variable."""


@dataclass(frozen=True, eq=False)
class Case:
    op: str
    """Without "tf."."""
    operands: tuple[Operand, ...]
    attributes: dict = field(default_factory=dict)
    elements: tuple[str, ...] = ()
    """The element type of each result."""
    defined: int | None = None
    """How many results have a defined value. The others are scratch space."""

    @property
    def inputs(self):
        """The arguments of @main."""
        return [operand.array for operand in self.operands if operand.kind != "constant"]

    @cached_property
    def results(self):
        """What the interpreter makes of it, with no type inference involved."""
        return conv_opt.evaluate(self.module(results="unranked"), *self.inputs)

    def module(self, arguments="static", results=None):
        return conv_opt.parse(self.text(arguments, results))

    def text(self, arguments="static", results=None):
        """A module whose @main returns the op's defined results, and then its variables.

        Types are "static", "batch" (the first size is dynamic), "dynamic" or "unranked".
        Results are like the arguments, but "dynamic" for "batch".
        """
        results = results or arguments.replace("batch", "dynamic")
        shapes = [None] * len(self.elements)
        if results != "unranked":
            known = [blurred(r.shape, results) for r in self.results[: len(shapes)]]
            shapes[: len(known)] = known
        return self.text_with(
            [type_text(o, "static" if o.kind == "constant" else arguments) for o in self.operands],
            list(map(tensor_text, shapes, self.elements)),
        )

    def text_with(self, types, result_types):
        arguments, lines, variables = [], [], []
        for i, (operand, type) in enumerate(zip(self.operands, types, strict=True)):
            if operand.kind == "constant":
                value = dense_text(operand.array)
                lines.append(f'%v{i} = "tf.Const"() <{{value = {value}}}> : () -> {type}')
            else:
                arguments.append(f"%v{i}: {type}")
            if operand.kind == "resource":
                variables.append((f"%v{i}", type))
        names = [f"%r{i}" for i in range(len(result_types))]
        operands = ", ".join(f"%v{i}" for i in range(len(types)))
        attributes = ", ".join(f"{k} = {attribute_text(v)}" for k, v in self.attributes.items())
        signature = f"({', '.join(types)}) -> ({', '.join(result_types)})"
        defines = ", ".join(names) + " = " if names else ""
        lines.append(f'{defines}"tf.{self.op}"({operands}) {{{attributes}}} : {signature}')
        returned = dict([*list(zip(names, result_types, strict=True))[: self.defined], *variables])
        outputs = ", ".join(returned.values())
        lines.append(f"return {', '.join(returned)} : {outputs}" if returned else "return")
        body = "".join(f"  {line}\n" for line in lines)
        text = f"func.func @main({', '.join(arguments)}) -> ({outputs}) {{\n{body}}}\n"
        return text + (_callee_text(types[0]) if "f" in self.attributes and types else "")

    def with_constants(self, constant):
        """The same case, with all of its tensors as constants or all as arguments."""
        kind = "constant" if constant else "argument"
        operands = (o if o.kind == "resource" else Operand(o.array, kind) for o in self.operands)
        return replace(self, operands=tuple(operands))


def _callee_text(type):
    return (
        f"func.func private @negate(%x: {type}) -> {type} {{\n"
        f'  %0 = "tf.Neg"(%x) : ({type}) -> {type}\n  return %0 : {type}\n}}\n'
    )


def blurred(shape, form):
    dynamic = {"static": 0, "batch": 1, "dynamic": len(shape), "unranked": None}[form]
    return None if dynamic is None else [None if i < dynamic else n for i, n in enumerate(shape)]


def tensor_text(shape, element):
    sizes = ["*"] if shape is None else ["?" if size is None else str(size) for size in shape]
    return f"tensor<{'x'.join([*sizes, element])}>"


def type_text(operand, form):
    type = tensor_text(blurred(operand.array.shape, form), ELEMENTS[operand.array.dtype])
    return f"tensor<!tf_type.resource<{type}>>" if operand.kind == "resource" else type


def dense_text(array):
    if not array.size:
        literal = ""
    elif array.dtype.kind in "iub":
        literal = json.dumps(array.tolist())
    else:
        literal = f'"0x{array.tobytes().hex().upper()}"'
    return f"dense<{literal}> : {type_text(Operand(array), 'static')}"


def attribute_text(value):
    if isinstance(value, np.ndarray):
        return dense_text(value)
    if isinstance(value, list) and any(isinstance(item, float) for item in value):
        return f"[{', '.join(map(attribute_text, value))}]"
    if isinstance(value, float):
        return f"{value:.6e} : f32"
    return value if isinstance(value, str) and value[:1] in ("@", "#") else json.dumps(value)


class Draw(random.Random):
    """The choices for one case. `values` is one of:

    "plain"    finite numbers in the op's domain
    "ties"     a few multiples of a half, among them 0 and 6
    "special"  those, NaN, infinities and -0.0, or an integer type's extremes
    "empty"    plain, but some sizes are 0
    """

    def __init__(self, op, element, values, index):
        super().__init__(zlib.crc32(f"{op} {element} {values} {index}".encode()))
        self.op, self.element, self.values = op, element, values

    def avoid_special_values(self):
        """For an op whose kernels in TensorFlow leave NaN to chance."""
        self.values = self.values.replace("special", "ties")

    def flip(self):
        return self.random() < 0.5

    def size(self, low=1, high=4):
        return 0 if self.values == "empty" and self.random() < 0.4 else self.randint(low, high)

    def shape(self, low=0, high=4):
        """Of a rank between the two."""
        return [self.size() for _ in range(self.randint(low, high))]

    def axis(self, rank):
        return self.randrange(-rank, rank)

    def each(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        start = self.choice([0, self.randint(0, len(shape))])
        return [1 if self.random() < 0.3 else size for size in shape[start:]]

    def tensor(self, shape, element=None, low=-8.0, high=8.0, nonzero=False):
        dtype = DTYPES[element or self.element]
        numbers = [self._number(dtype, low, high, nonzero) for _ in range(int(np.prod(shape)))]
        return Operand(np.array(numbers, dtype).reshape(shape))

    def _number(self, dtype, low, high, nonzero):
        special = self.values == "special" and self.random() < 0.25
        if dtype.kind == "b":
            return self.flip()
        if dtype.kind == "c":
            return complex(self.uniform(-2, 2), self.uniform(-2, 2))
        if dtype.kind in "iu":
            low = max(int(low), 0) if dtype.kind == "u" else int(low)
            if special and not nonzero:
                return self.choice([np.iinfo(dtype).max, np.iinfo(dtype).min * (low < 0)])
            return self.randint(low, int(high)) or int(nonzero)
        if special:
            return self.choice([np.nan, np.inf, -np.inf, -0.0])
        if self.values in ("ties", "special"):
            return self.choice([-2.5, -1, -0.5, 0, 0, 0.5, 1, 1, 1.5, 6])
        return self.uniform(low, high)

    def ints(self, values, element=None):
        """A constant: i32 or i64, unless `element` says which."""
        return Operand(np.array(values, DTYPES[element or self.choice(["i32", "i64"])]), "constant")

    def case(self, *operands, elements=None, defined=None, **attributes):
        """An attribute that is None is left to its default."""
        given = {name: value for name, value in attributes.items() if value is not None}
        elements = (self.element,) if elements is None else tuple(elements)
        return Case(self.op, operands, given, elements, defined)
