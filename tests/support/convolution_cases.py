"""Random convolution ops as MLIR functions, in every form that the lowerings must handle."""

import random
from dataclasses import dataclass, replace
from math import prod

import numpy as np

import conv_opt

NAMES = {
    "plain": ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
    "depthwise": tuple(
        f"DepthwiseConv2dNative{s}" for s in ("", "BackpropInput", "BackpropFilter")
    ),
    "volume": ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
}
FORWARD, INPUT, FILTER = range(3)
SIZE_FORMS = ("constant", "two", "shape", "shape_n", "pack", "unknown")


def tensor(shape, element="f32"):
    return "tensor<" + "".join("?x" if n is None else f"{n}x" for n in shape) + f"{element}>"


def small_integers(shape, seed):
    """Sums of their products are exact, so results can be compared with no tolerance."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float32)


def constant(array, element="f32"):
    type = tensor(np.shape(array), element)
    return f'"tf.Const"() {{value = dense<{np.asarray(array).tolist()}> : {type}}} : () -> {type}'


@dataclass(frozen=True)
class Case:
    family: str
    role: int
    channels_first: bool
    sizes: tuple
    taps: tuple
    strides: tuple
    dilations: tuple
    padding: str | tuple
    batch: int = 2
    groups: int = 1
    inputs: int = 3
    """Per group, like `outputs`."""
    outputs: int = 2
    form: str = "constant"
    """Where a gradient of the input gets its sizes."""
    dynamic: str = ""
    """"batch", or "all" for the batch and the spatial sizes."""
    constant_filter: bool = False

    def arranged(self, batch, spatial, channel):
        return [batch, channel, *spatial] if self.channels_first else [batch, *spatial, channel]

    @property
    def output_sizes(self):
        if self.padding == "SAME":
            return [-(-n // s) for n, s in zip(self.sizes, self.strides, strict=True)]
        pads = [(0, 0)] * len(self.sizes) if self.padding == "VALID" else self.padding
        axes = zip(self.sizes, pads, self.taps, self.dilations, self.strides, strict=True)
        return [(n + sum(pad) - (k - 1) * d - 1) // s + 1 for n, pad, k, d, s in axes]

    @property
    def shapes(self):
        """Of the input, the filter and the output."""
        inputs, outputs = self.groups * self.inputs, self.groups * self.outputs
        channels = (inputs, self.outputs) if self.family == "depthwise" else (self.inputs, outputs)
        return (
            self.arranged(self.batch, self.sizes, inputs),
            [*self.taps, *channels],
            self.arranged(self.batch, self.output_sizes, outputs),
        )

    @property
    def types(self):
        hidden = self.arranged(bool(self.dynamic), [self.dynamic == "all"] * len(self.sizes), False)
        input, filter, output = self.shapes
        masked = (
            [None if h else n for h, n in zip(hidden, s, strict=True)] for s in (input, output)
        )
        return tensor(next(masked)), tensor(filter), tensor(next(masked))

    @property
    def multiplications(self):
        return prod(self.shapes[2]) * prod(self.taps) * self.inputs

    @property
    def arguments(self):
        """An input, a filter, an output's gradient and the input's shape, used or not."""
        return [*map(small_integers, self.shapes, range(3)), np.array(self.shapes[0], np.int32)]

    @property
    def attributes(self):
        letters = "".join(self.arranged("N", "DHW"[-len(self.sizes) :], "C"))
        text = f'data_format = "{letters}", strides = {self.arranged(1, self.strides, 1)}'
        text += f", dilations = {self.arranged(1, self.dilations, 1)}"
        if isinstance(self.padding, str):
            return f'{text}, padding = "{self.padding}"'
        flat = [n for pair in self.arranged((0, 0), self.padding, (0, 0)) for n in pair]
        return f'{text}, padding = "EXPLICIT", explicit_paddings = {flat}'

    def input_sizes(self):
        """The lines that define %sizes, and its type."""
        x, shape = self.types[0], self.shapes[0]
        vector, scalar = tensor([len(shape)], "i32"), "tensor<i32>"
        if self.form == "two":
            return [f"%sizes = {constant(self.sizes, 'i32')}"], tensor([2], "i32")
        lines = {
            "constant": [f"%sizes = {constant(shape, 'i32')}"],
            "unknown": [f'%sizes = "tf.Identity"(%given) : ({vector}) -> {vector}'],
            "shape": [f'%sizes = "tf.Shape"(%x) : ({x}) -> {vector}'],
            "shape_n": [
                f'%other, %sizes = "tf.ShapeN"(%x, %x) : ({x}, {x}) -> ({vector}, {vector})'
            ],
            "pack": [
                f'%shape = "tf.Shape"(%x) : ({x}) -> {vector}',
                *(f"%i{i} = {constant([i], 'i32')}" for i in (0, 1)),
                '%n0 = "tf.StridedSlice"(%shape, %i0, %i1, %i1) {shrink_axis_mask = 1} : '
                f"({vector}{', tensor<1xi32>' * 3}) -> {scalar}",
                *(f"%n{i} = {constant(n, 'i32')}" for i, n in enumerate(shape) if i),
                f'%sizes = "tf.Pack"({", ".join(f"%n{i}" for i in range(len(shape)))}) : '
                f"({', '.join([scalar] * len(shape))}) -> {vector}",
            ],
        }
        return lines[self.form], vector

    def text(self):
        (x, w, g), vector = self.types, tensor([len(self.sizes) + 2], "i32")
        filter = "%weights" if self.constant_filter else "%w"
        lines = [f"%weights = {constant(self.arguments[1])}"] * self.constant_filter
        if self.role == FORWARD:
            operands, types = f"%x, {filter}", f"({x}, {w}) -> {g}"
        elif self.role == INPUT:
            defining, sizes = self.input_sizes()
            lines += defining
            operands, types = f"%sizes, {filter}, %g", f"({sizes}, {w}, {g}) -> {x}"
        else:
            lines.append(f"%sizes = {constant(self.shapes[1], 'i32')}")
            operands, types = "%x, %sizes, %g", f"({x}, {vector}, {g}) -> {w}"
        name, result = NAMES[self.family][self.role], (g, x, w)[self.role]
        lines.append(f'%y = "tf.{name}"({operands}) {{{self.attributes}}} : {types}')
        head = f"func.func @main(%x: {x}, %w: {w}, %g: {g}, %given: {vector}) -> {result} {{"
        return "\n".join([head, *lines, f"return %y : {result}", "}"])

    def expected(self):
        return conv_opt.evaluate(conv_opt.parse(self.text()), *self.arguments)[0]


def random_case(seed, role=INPUT, families=tuple(NAMES), dynamic=("", "", "batch")):
    rng = random.Random(seed)
    family = rng.choice(families)
    rank = 3 if family == "volume" else 2

    def per_axis(*choices):
        first = rng.choice(choices)
        return tuple(rng.choice([first, first, rng.choice(choices)]) for _ in range(rank))

    explicit = tuple(zip(per_axis(0, 1, 2, 5), per_axis(0, 1, 2, 5), strict=True))
    hidden = rng.choice(dynamic)
    forms = ("shape", "shape_n", "unknown") if hidden == "all" else SIZE_FORMS
    case = Case(
        family,
        role,
        channels_first=rng.random() < 0.4,
        sizes=per_axis(*range(1, 8 if rank == 3 else 12)),
        taps=per_axis(1, 2, 2, 3, 4, 4),
        strides=per_axis(1, 2, 2, 2, 3, 4),
        dilations=per_axis(1, 1, 1, 2, 3),
        padding=rng.choice(["SAME", "VALID", explicit][: 5 - rank]),
        batch=rng.choice([1, 2]),
        groups=rng.choice([1, 1, 2, 3]),
        inputs=1 if family == "depthwise" else rng.choice([1, 2, 3]),
        outputs=rng.choice([1, 2, 3]),
        form=rng.choice(forms),
        dynamic=hidden,
        constant_filter=role != FILTER and rng.random() < 0.5,
    )
    if case.form == "two" and (family != "plain" or case.groups > 1):
        case = replace(case, form="constant")
    return case if min(case.output_sizes) > 0 else replace(case, padding="SAME")


def assert_gives(text, arguments, expected):
    [result] = conv_opt.evaluate(conv_opt.parse(text), *arguments)
    np.testing.assert_array_equal(result, expected, err_msg=text, strict=True)
