"""Small random networks, and the check that passes keep their results."""

import numpy as np
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.layout import Layout
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import is_float, shape_of, tensor_type
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_unused, retype
from support.functions import rewritten
from support.vague_types import vague

ACTIVATIONS = [tf.ReluOp, tf.Relu6Op, tf.TanhOp, tf.SigmoidOp, tf.LeakyReluOp, tf.EluOp]
UNARY = [*ACTIVATIONS, tf.IdentityOp, tf.NegOp, tf.AbsOp, tf.SoftplusOp, tf.SoftmaxOp]
BINARY = [tf.AddV2Op, tf.SubOp, tf.MulOp, tf.MaximumOp]


class Network:
    """Grows a function layer by layer. Each method takes a rank-4 value and returns another."""

    def __init__(self, rng, dynamic_batch):
        self.rng = rng
        self.format = self.pick(["NHWC", "NHWC", "NCHW"])
        self.layout = Layout.named(self.format)
        # Sizes that all differ make a wrong type show. With equal ones, only values can.
        batch, height, width, channels = self.pick([(2, 7, 9, 3), (4, 4, 4, 4), (1, 6, 5, 4)])
        shape = self.layout.arrange(None if dynamic_batch else batch, (height, width), channels)
        self.block = Block(arg_types=[tensor_type(shape, f32)])
        self.build = Builder(self.block)
        self.images = list(self.block.args)
        self.filters = {}

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def weights(self, *shape, mean=0.0, spread=0.5):
        return self.build.array(np.asarray(self.rng.normal(mean, spread, shape)), f32)

    def channels(self, x):
        return shape_of(x)[self.layout.channel]

    def filter(self, *shape):
        if shape not in self.filters or self.pick([True, False]):
            self.filters[shape] = self.weights(*shape, spread=np.prod(shape[:3]) ** -0.5)
        return self.filters[shape]

    def window(self, paddings=("SAME", "VALID", "EXPLICIT"), dilated=True):
        def per_axis(choices, other):
            return self.layout.arrange(other, [self.pick(choices) for _ in "HW"], other)

        settings = {"data_format": self.format, "padding": self.pick(paddings)}
        settings["strides"] = per_axis([1, 1, 2, 3], 1)
        if dilated:
            settings["dilations"] = per_axis([1, 1, 2], 1)
        if settings["padding"] == "EXPLICIT":
            settings["explicit_paddings"] = sum(per_axis([(0, 1), (1, 0), (1, 1)], (0, 0)), ())
        return settings

    def taps(self):
        return self.pick([1, 2, 3]), self.pick([1, 2, 3])

    def conv(self, x):
        channels = self.channels(x)
        groups = self.pick([1, 1, 2]) if channels % 2 == 0 else 1
        filter = self.filter(*self.taps(), channels // groups, self.pick([2, 4]))
        return self.build(tf.Conv2DOp, x, filter, **self.window())

    def depthwise(self, x):
        filter = self.filter(*self.taps(), self.channels(x), self.pick([1, 2]))
        return self.build(tf.DepthwiseConv2dNativeOp, x, filter, **self.window())

    def transposed(self, x):
        settings, taps = self.window(), self.taps()
        filter = self.filter(*taps, self.pick([2, 4]), self.channels(x))
        sizes = []
        for axis, tap in zip(self.layout.spatial, taps, strict=True):
            size, stride = shape_of(x)[axis], settings["strides"][axis]
            reach = (tap - 1) * settings["dilations"][axis] * (settings["padding"] != "SAME")
            pads = sum(settings.get("explicit_paddings", ())[2 * axis : 2 * axis + 2])
            sizes.append((size - 1) * stride + 1 + reach - pads + self.pick(range(stride)))
        input_sizes = self.input_sizes(x, sizes, shape_of(filter)[2], settings["strides"])
        return self.build(tf.Conv2DBackpropInputOp, input_sizes, filter, x, **settings)

    def input_sizes(self, x, sizes, channels, strides):
        batch, *rest = self.layout.arrange(shape_of(x)[0], sizes, channels)
        if batch is None:
            bounds = [self.build.ints([n]) for n in (0, 1, 1)]
            shape = self.build(tf.ShapeOp, x)
            batch = self.build(tf.StridedSliceOp, shape, *bounds, shrink_axis_mask=1)
            return self.build(tf.PackOp, batch, *map(self.build.scalar, rest))
        return self.build.ints([batch, *rest])

    def layer(self, x):
        x = self.pick([self.conv, self.conv, self.depthwise, self.transposed])(x)
        for step in (self.bias, self.pick([self.batch_norm, self.broadcast]), self.activation):
            if self.pick([True, True, False]):
                self.images.append(x)
                x = step(x)
        return x

    def bias(self, x):
        return self.build(tf.BiasAddOp, x, self.weights(self.channels(x)), data_format=self.format)

    def batch_norm(self, x):
        size = self.channels(x)
        vectors = [self.weights(size) for _ in range(3)] + [self.weights(size, mean=1, spread=0.1)]
        settings = {"is_training": self.pick([False, False, True]), "epsilon": 0.1}
        return self.build(tf.FusedBatchNormV3Op, x, *vectors, data_format=self.format, **settings)

    def activation(self, x):
        return self.build(self.pick(ACTIVATIONS), x)

    def unary(self, x):
        return self.build(self.pick(UNARY), x)

    def broadcast(self, x):
        """By a constant of any rank, along any axes, on either side."""
        per_channel = self.pick([True, False])
        shape = [
            size
            if size and (axis == self.layout.channel if per_channel else self.pick([0, 1]))
            else 1
            for axis, size in enumerate(shape_of(x))
        ]
        operands = [x, self.weights(*shape[self.pick(range(5)) :], mean=1)]
        return self.build(self.pick(BINARY), *operands[:: self.pick([1, -1])])

    def residual(self, x):
        twin = self.pick([other for other in self.images if other.type == x.type])
        return self.build(self.pick(BINARY), self.activation(x), twin)

    def concat(self, x):
        axis = self.pick([1, 2, 3, -1])
        twin = self.pick([other for other in self.images if other.type == x.type])
        return self.build(tf.ConcatV2Op, self.unary(x), twin, self.build.scalar(axis))

    def pool(self, x):
        kind = self.pick([tf.MaxPoolOp, tf.AvgPoolOp])
        paddings = ["SAME", "VALID"] + ["EXPLICIT"] * (kind is tf.MaxPoolOp)
        ksize = self.layout.arrange(1, (self.pick([2, 3]), self.pick([2, 3])), 1)
        return self.build(kind, x, ksize=ksize, **self.window(paddings, dilated=False))

    def pad(self, x):
        amounts = [0, 0, *(self.pick([0, 1, 2]) for _ in range(6))]
        return self.build(tf.PadOp, x, self.build.ints(amounts, shape=(4, 2)))

    def reduce(self, x, keep_dims=True):
        axes = self.pick([[1], [2], [-1], [1, 2], [-3, -2], [2, 3]])
        kind = self.pick([tf.MeanOp, tf.SumOp, tf.MaxOp])
        return self.build(kind, x, self.build.ints(axes), keep_dims=keep_dims)

    def gate(self, x):
        return self.build(tf.MulOp, x, self.build(tf.SigmoidOp, self.reduce(x)))

    def transpose(self, x):
        return self.build.transpose(x, self.pick([(0, 3, 1, 2), (0, 2, 3, 1), (0, 2, 1, 3)]))

    def steps(self):
        steps = [self.layer] * 5 + [self.residual, self.concat, self.pool, self.pad, self.unary]
        return [*steps, self.bias, self.broadcast, self.reduce, self.gate, self.transpose]

    def grow(self):
        x = self.pick([self.images[-1]] * 3 + [self.pick(self.images)])
        images, filters = list(self.images), dict(self.filters)
        self.build.inserted.clear()
        try:
            self.images.append(self.pick(self.steps())(x))
            sizes = [size for value in self.images for size in shape_of(value)[1:]]
            if min(sizes) < 1 or max(sizes) > 40:
                raise ShapeError("empty, or too slow")
        except ShapeError:
            self.images, self.filters = images, filters
            erase_unused(self.build.inserted)

    def finish(self):
        results = [self.images[-1], self.pick(self.images)][: self.pick([1, 2])]
        if self.pick([True, False, False]):
            results.append(self.reduce(self.images[-1], keep_dims=False))
        self.block.add_op(ReturnOp(*results))
        return self.text()

    def text(self):
        signature = (self.block.arg_types, self.block.last_op.operand_types)
        return conv_opt.to_text(ModuleOp([FuncOp("main", signature, Region(self.block))]))


class DynamicNetwork(Network):
    """Its batch, height and width are dynamic, and every size is computed from a Shape.

    It grows with static types, so that it is valid for an input of their shape.
    """

    def steps(self):
        return super().steps() + [self.atrous, self.resize, self.crop, self.dense] * 2

    def sizes(self, x, axis, count):
        bounds = ([axis], [axis + count], [1])
        return tf.strided_slice(self.build, self.build(tf.ShapeOp, x), *bounds)

    def spatial(self, x):
        return self.sizes(x, self.layout.spatial[0], 2)

    def whole(self, batch, spatial, channels):
        parts = self.layout.arrange([batch], [[spatial], []], [self.build.ints([channels])])
        return self.build(tf.ConcatV2Op, *sum(parts, []), self.build.scalar(0))

    def input_sizes(self, x, sizes, channels, strides):
        steps = self.layout.spatial_of(strides)
        rest = np.subtract(sizes, np.multiply(steps, self.layout.spatial_of(shape_of(x))))
        scaled = self.build(tf.MulOp, self.spatial(x), self.build.ints(steps))
        spatial = self.build(tf.AddV2Op, scaled, self.build.ints(rest.tolist()))
        return self.whole(self.sizes(x, 0, 1), spatial, channels)

    def atrous(self, x):
        """As tf.nn.atrous_conv2d writes it."""
        if self.format != "NHWC":
            return self.layer(x)
        build, channels = self.build, self.channels(x)
        block = build.ints([2, 2])
        extra = build(tf.FloorModOp, build(tf.NegOp, self.spatial(x)), block)
        crops = build(tf.PackOp, build.ints([0, 0]), extra, axis=1)
        pads = build(tf.AddV2Op, crops, build.scalar(2))
        batch, *sizes, _ = shape_of(x)
        rows = [(size + 1) // 2 for size in sizes]
        type = tensor_type((4 * batch, rows[0] + 2, rows[1] + 2, channels), f32)
        y = build(tf.SpaceToBatchNDOp, x, block, pads, type=type)
        filter = self.filter(3, 3, channels, channels)
        y = build(tf.Conv2DOp, y, filter, padding="VALID", strides=(1, 1, 1, 1))
        return build(tf.BatchToSpaceNDOp, y, block, crops, type=x.type)

    def resize(self, x):
        if self.format != "NHWC":
            return self.layer(x)
        size = self.build(tf.AddV2Op, self.spatial(x), self.build.ints([1, 2]))
        return self.build(self.pick([tf.ResizeBilinearOp, tf.ResizeNearestNeighborOp]), x, size)

    def crop(self, x):
        spatial = self.build(tf.SubOp, self.spatial(x), self.build.ints([1, 0]))
        size = self.whole(self.build.ints([-1]), spatial, self.channels(x))
        return self.build(tf.SliceOp, x, self.build.ints(self.layout.arrange(0, (1, 0), 0)), size)

    def dense(self, x):
        """As Keras applies a dense layer to an image."""
        if self.format != "NHWC":
            return self.layer(x)
        rows = self.build.reshape(x, (None, channels := self.channels(x)))
        product = self.build(tf.MatMulOp, rows, self.weights(channels, 4))
        shape = self.whole(self.sizes(x, 0, 1), self.spatial(x), 4)
        return self.bias(self.build(tf.ReshapeOp, product, shape))

    def text(self):
        results = [r for op in self.block.ops if op.operands for r in op.results]
        for value in (*self.block.args, *results):
            shape = shape_of(value)
            if not is_float(value) or not shape:
                continue
            if len(shape) == 4:
                shape = self.layout.arrange(None, (None, None), self.channels(value))
            elif isinstance(value.owner, tf.ReductionOp):
                shape = (None,) * len(shape)
            elif len(shape) == 2:
                shape = (None, shape[1])
            retype(value, tensor_type(shape, f32))
        return super().text()


def dynamic_network(seed, steps=5):
    """The text of a `DynamicNetwork`, and an input for it."""
    growing = DynamicNetwork(rng := np.random.default_rng(seed), dynamic_batch=False)
    image = rng.normal(size=shape_of(growing.images[0])).astype(np.float32)
    for _ in range(steps):
        growing.grow()
    return growing.finish(), image


def network(seed, steps=6, dynamic_batch=False):
    growing = Network(np.random.default_rng(seed), dynamic_batch)
    for _ in range(steps):
        growing.grow()
    return growing.finish()


def networks(dynamic_batch=None):
    """A Hypothesis strategy for the text of a module. A failure shrinks to fewer steps.

    Some lack ranks and sizes in their types.
    """
    dynamic = (
        st.sampled_from([False, False, True]) if dynamic_batch is None else st.just(dynamic_batch)
    )
    texts = st.builds(network, st.integers(0, 2**32), st.integers(1, 9), dynamic)
    return texts | st.builds(vague, texts, st.integers(0, 2**32))


def assert_same_results(text, pipeline, **tolerances):
    """Runs the passes, prints and reads back their output, compares results, and returns it."""
    printed = rewritten(text, pipeline)
    after = conv_opt.parse(printed)
    for comparison in conv_opt.compare(conv_opt.parse(text), after, **tolerances):
        # A random network may ignore its input, but it must at least have run.
        ran = comparison or comparison.detail.startswith("agreeing")
        assert ran, f"{comparison}\n{text}\n{printed}"
    return after
