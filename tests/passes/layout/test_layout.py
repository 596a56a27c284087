"""Layout conversion keeps results, whatever ops lie between the convolutions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import EXAMPLES
from support.functions import rewritten
from support.networks import Network, assert_same_results, networks
from xdsl.dialects.builtin import f32, i32

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.layout import NHWC, inverse
from conv_opt.ir.shapes import ShapeError, count, require
from conv_opt.ir.tensors import shape_of, tensor_type, with_shape
from conv_opt.rewrite.editing import retype

WINDOW = '{ksize = [1, 2, 3, 1], padding = "SAME", strides = [1, 1, 1, 1]}'


class Detours(Network):
    """A network with a step for every row of the layout table."""

    def __init__(self, rng, dynamic_batch):
        super().__init__(rng, dynamic_batch)
        self.chosen = None

    def axis(self, rank=4):
        return self.pick([*range(1, rank), *range(1 - rank, 0)])

    def sizes(self, x):
        return self.build(tf.ShapeOp, x)

    def mirror(self, x):
        amounts = [0, 0, *(self.pick([0, 1]) for _ in range(6))]
        amounts = self.build.ints(amounts, shape=(4, 2))
        return self.build(tf.MirrorPadOp, x, amounts, mode="SYMMETRIC")

    def slice(self, x):
        begin = [0, *(self.pick(range(size)) for size in shape_of(x)[1:])]
        size = [-1, *(self.pick([1, -1, -1]) for _ in range(3))]
        return self.build(tf.SliceOp, x, self.build.ints(begin), self.build.ints(size))

    def strided_slice(self, x):
        length = self.pick([2, 3, 4, 4])
        rows = [[0, *(self.pick(row) for _ in range(length - 1))] for row in ([0, 1, -2], [-1, 9])]
        rows.append([1, *(self.pick([1, 1, 2, -1]) for _ in range(length - 1))])
        masks = {name: self.pick(range(2**length)) | 1 for name in ("begin_mask", "end_mask")}
        masks["ellipsis_mask"] = self.pick([0, 0, 1, 2])
        masks["shrink_axis_mask"] = self.pick([0, 0, 1 << length - 1])
        bounds = list(map(self.build.ints, rows))
        part = self.build(tf.StridedSliceOp, x, *bounds, **masks)
        if self.pick([True, False]):
            return self.regain(part)
        return self.build(tf.StridedSliceGradOp, self.sizes(x), *bounds, part, **masks)

    def regain(self, x):
        """Back to rank 4, after some work at the lower rank."""
        while len(shape_of(x)) < 4:
            x, axis = self.activation(x), self.axis(len(shape_of(x)) + 1)
            if self.pick([True, False]):
                x = self.build(tf.ExpandDimsOp, x, self.build.scalar(axis))
            else:
                x = self.build(tf.PackOp, x, self.activation(x), axis=axis)
        return x

    def tile(self, x):
        return self.build(tf.TileOp, x, self.build.ints([1, *self.rng.permutation([1, 1, 2])]))

    def reverse(self, x):
        return self.build(tf.ReverseV2Op, x, self.build.ints(self.pick([[1], [-1], [2, 3]])))

    def split(self, x):
        axis = self.axis()
        size, dim = shape_of(x)[axis], self.build.scalar(axis)
        unranked = [tensor_type(None, f32)] * 2
        if size % 2 == 0:
            op = tf.SplitOp(dim, x, type=unranked)
        else:
            op = tf.SplitVOp(x, self.build.ints([1, -1]), dim, type=unranked)
        parts = self.build.insert(type(op)(*op.operands, type=op.infer())).results
        op.drop_all_references()
        return self.build(tf.ConcatV2Op, parts[1], parts[0], dim)

    def unpack(self, x):
        axis = self.axis()
        shape = list(shape_of(x))
        types = [tensor_type(np.delete(shape, axis).tolist(), f32)] * shape[axis]
        return self.regain(self.build(tf.UnpackOp, x, axis=axis, type=types))

    def gather(self, x):
        indices = self.pick([self.build.ints([0, 0]), self.build.scalar(0)])
        return self.regain(self.build(tf.GatherV2Op, x, indices, self.build.scalar(self.axis())))

    def drop(self, x):
        return self.regain(self.reduce(x, keep_dims=False))

    def squeeze(self, x):
        axis = self.axis()
        x = self.build(tf.SumOp, x, self.build.scalar(axis), keep_dims=True)
        return self.regain(self.build(tf.SqueezeOp, x, squeeze_dims=[axis]))

    def arg_max(self, x):
        axis = self.axis()
        shape = np.delete(list(shape_of(x)), axis).tolist()
        # Rounding keeps a difference in the last bit from changing the winner.
        x = self.build(tf.RoundOp, x)
        best = self.build(tf.ArgMaxOp, x, self.build.scalar(axis), type=tensor_type(shape, i32))
        return self.regain(self.build(tf.CastOp, best, type=tensor_type(shape, f32)))

    def select(self, x):
        condition = self.build(tf.GreaterOp, x, self.weights(shape_of(x)[-1]))
        if self.pick([True, False]):
            return self.build(tf.SelectOp, condition, x, self.activation(x))
        return self.build(tf.SelectV2Op, condition, self.weights(*shape_of(x)[2:]), x)

    def identity_n(self, x):
        other = self.pick(self.images)
        results = self.build.insert(tf.IdentityNOp(other, x)).results
        self.images.append(results[0])
        return self.build(tf.AddNOp, results[1], self.activation(x))

    def computed_weights(self, x):
        weights = self.build(tf.NegOp, self.weights(*shape_of(x)[self.pick([1, 2, 3]) :]))
        return self.build(tf.MulOp, weights, x)

    def fill(self, x):
        filled = self.build(tf.FillOp, self.sizes(x), self.weights())
        spread = self.build(tf.BroadcastToOp, self.weights(*shape_of(x)[2:]), self.sizes(x))
        return self.build(tf.AddNOp, x, filled, spread)

    def repeat(self, x):
        axis, shape = self.pick([1, 2, 3]), list(shape_of(x))
        x = self.build(tf.ExpandDimsOp, x, self.build.scalar(axis + 1))
        x = self.build(tf.TileOp, x, self.build.ints([1 + (i == axis + 1) for i in range(5)]))
        shape[axis] *= 2
        return self.build.reshape(x, shape)

    def repeat_any_size(self, x):
        """As Keras does it."""
        axis, sizes = self.pick([1, 2]), self.sizes(x)
        before, size, after = (
            self.build(tf.SliceOp, sizes, self.build.ints([start]), self.build.ints([length]))
            for start, length in ((0, axis), (axis, 1), (axis + 1, -1))
        )
        size = self.build(tf.MulOp, size, self.build.scalar(2))
        shape = self.build(tf.ConcatV2Op, before, size, after, self.build.scalar(0))
        x = self.build(tf.ExpandDimsOp, x, self.build.scalar(axis + 1))
        x = self.build(tf.TileOp, x, self.build.ints([1 + (i == axis + 1) for i in range(5)]))
        return self.build(tf.ReshapeOp, x, shape)

    def swap_sizes(self, x):
        order = self.build.ints([0, *self.rng.permutation([1, 2, 3])])
        shape = self.build(tf.GatherV2Op, self.sizes(x), order, self.build.scalar(0))
        return self.build(tf.ReshapeOp, self.activation(x), shape)

    def regroup(self, x):
        n, a, b, c = shape = shape_of(x)
        other = self.pick([(n, a * b, c), (n, a, b * c), (n, b, a, c), (n, a, 1, b, c), (None, c)])
        return self.build.reshape(self.activation(self.build.reshape(x, other)), shape)

    def shuffle_channels(self, x):
        n, h, w, c = shape_of(x)
        require(c % 2 == 0, "odd")
        groups = self.build.transpose(self.build.reshape(x, (n, h, w, 2, c // 2)), (0, 1, 2, 4, 3))
        return self.build.reshape(groups, (n, h, w, c))

    def there_and_back(self, x):
        order = (0, *self.rng.permutation([1, 2, 3]).tolist())
        return self.build.transpose(self.broadcast(self.build.transpose(x, order)), inverse(order))

    def resize(self, x):
        kind = self.pick([tf.ResizeBilinearOp, tf.ResizeNearestNeighborOp])
        return self.build(kind, x, self.build.ints([5, 6]), half_pixel_centers=True)

    def shuffle_pixels(self, x):
        kind = self.pick([tf.DepthToSpaceOp, tf.SpaceToDepthOp])
        return self.build(kind, x, block_size=2, data_format=self.format)

    def atrous(self, x):
        _, h, w, _ = shape_of(x)
        block = self.build.ints([2, 3])
        amounts = self.build.ints([0, -h % 2, -w % 3, 0], shape=(2, 2))
        x = self.activation(self.build(tf.SpaceToBatchNDOp, x, block, amounts))
        return self.build(tf.BatchToSpaceNDOp, x, block, amounts)

    def gradients(self, x):
        window = {"ksize": self.layout.arrange(1, (2, 3), 1), **self.window(["SAME"], False)}
        pooled = self.build(tf.AvgPoolOp, x, **window)
        x = self.build(tf.AvgPoolGradOp, self.sizes(x), pooled, **window)
        bias = self.build(tf.BiasAddGradOp, x, data_format=self.format)
        return self.build(tf.BiasAddOp, x, bias, data_format=self.format)

    def detour(self, x):
        y = getattr(self, self.chosen or self.pick(STEPS))(x)
        require(len(shape_of(y)) == 4 and count(shape_of(y)[1:]), "not an image")
        return y

    def layer(self, x):
        return self.pick([super().layer, self.detour, self.detour])(x)


HELPERS = {"axis", "sizes", "regain", "detour", "layer"}
STEPS = [name for name in vars(Detours) if name[0] != "_" and name not in HELPERS]


def detours(seed, steps, dynamic_batch=False, blurred=False):
    """Blurred types give only ranks, so that no type shows whether its axes have moved."""
    network = Detours(np.random.default_rng(seed), dynamic_batch)
    for _ in range(steps):
        network.grow()
    for value in [result for op in network.block.ops for result in op.results] * blurred:
        if not isinstance(value.op, tf.ConstOp) and len(shape_of(value) or ()) > 2:
            new = retype(value, with_shape(value, [None] * len(shape_of(value))))
            network.images = [new if image is value else image for image in network.images]
    return network.finish()


def between_convolutions(step, seed):
    """The first network from this seed on that the step fits into."""
    while True:
        network = Detours(np.random.default_rng(seed), dynamic_batch=seed % 3 == 0)
        network.chosen, seed = step, seed + 1000
        try:
            if network.format == "NHWC":
                x = network.conv(network.detour(network.conv(network.images[0])))
                require(count(shape_of(x)[1:]), "empty")
                network.images = [x]
                return network.finish()
        except ShapeError:
            pass


def transposes(text):
    return text.count('"tf.Transpose"')


texts = networks() | st.builds(
    detours, st.integers(0, 2**32), st.integers(2, 12), st.booleans(), st.booleans()
)


@given(texts, st.sampled_from(["NCHW", "NHWC"]), st.sampled_from(["", "{signature=true}"]))
def test_conversion_keeps_results(text, data_format, options):
    name = f"to-{data_format.lower()}{options}"
    before, after = conv_opt.parse(text), conv_opt.run_passes(conv_opt.parse(text), name)
    assert all(c or c.detail.startswith("agreeing") for c in conv_opt.compare(before, after)), text
    formats = {getattr(op, "data_format", data_format) for op in after.walk()}
    assert formats == {data_format}


@given(texts, st.sampled_from(["NCHW", "NHWC"]))
def test_tensorflows_strategy_keeps_results(text, data_format):
    assert_same_results(text, f"tf-layout-optimization{{force-data-format={data_format}}}")


@pytest.mark.parametrize("step", STEPS)
def test_each_rule_keeps_results_there_and_back(step):
    for seed in range(3):
        there = conv_opt.to_text(assert_same_results(between_convolutions(step, seed), "to-nchw"))
        assert_same_results(there, "to-nhwc")


# These may turn one axis into another, which no layout can absorb.
REORDERING = {
    "strided_slice",
    "unpack",
    "gather",
    "drop",
    "squeeze",
    "arg_max",
    "regroup",
    "swap_sizes",
    "shuffle_channels",
}


@pytest.mark.parametrize("step", [step for step in STEPS if step not in REORDERING])
def test_layout_flows_through(step):
    text = between_convolutions(step, 3)
    assert transposes(rewritten(text, "to-nchw{signature=true}")) == 0
    assert transposes(rewritten(text, "to-nchw,to-nhwc")) == 0


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ("to-nchw", 2),
        ("to-nchw{signature=true}", 0),
        ("to-nchw,to-nhwc", 0),
        ("to-nchw,lift-convs", 2),
        ("lift-convs,to-nchw", 2),
    ],
)
def test_transposes_left_in_unet(pipeline, expected):
    text = rewritten((EXAMPLES / "unet.mlir").read_text(), pipeline)
    assert transposes(text) == expected
    assert ('"NHWC"' in text) == pipeline.endswith("nhwc")


def test_upsampling_images_of_any_size():
    network = Detours(np.random.default_rng(1), dynamic_batch=True)
    network.format, network.layout = "NHWC", NHWC
    x = retype(network.images[0], tensor_type((None, None, None, 3), f32))
    window = {"ksize": (1, 2, 3, 1), "strides": (1, 1, 1, 1), "padding": "SAME"}
    x = network.repeat_any_size(network.repeat_any_size(network.build(tf.MaxPoolOp, x, **window)))
    network.images = [network.build(tf.MaxPoolOp, x, **window)]
    text = network.finish()
    assert_same_results(text, "to-nchw")
    assert transposes(rewritten(text, "to-nchw{signature=true}")) == 0
    assert transposes(rewritten(text, "to-nchw,to-nhwc")) == 0


def test_atrous_paddings_at_run_time():
    image, blocks, matrix = "tensor<2x5x7x3xf32>", "tensor<?x?x?x3xf32>", "tensor<2x2xi32>"
    text = f"""func.func @main(%x: {image}) -> {blocks} {{
      %block = "tf.Const"() {{value = dense<[2, 3]> : tensor<2xi32>}} : () -> tensor<2xi32>
      %negative = "tf.Const"() {{value = dense<[[0, -1], [-2, 0]]> : {matrix}}} : () -> {matrix}
      %paddings = "tf.Abs"(%negative) : ({matrix}) -> {matrix}
      %0 = "tf.MaxPool"(%x) {WINDOW} : ({image}) -> {image}
      %1 = "tf.SpaceToBatchND"(%0, %block, %paddings)
        : ({image}, tensor<2xi32>, {matrix}) -> {blocks}
      %2 = "tf.MaxPool"(%1) {WINDOW} : ({blocks}) -> {blocks}
      return %2 : {blocks}
    }}"""
    there = conv_opt.to_text(assert_same_results(text, "to-nchw"))
    back = conv_opt.to_text(assert_same_results(there, "to-nhwc"))
    assert (transposes(there), transposes(back)) == (2, 0)


def test_resizing_images_of_any_size():
    image, size = "tensor<?x?x?x3xf32>", "tensor<2xi32>"
    text = f"""func.func @main(%x: {image}) -> {image} {{
      %size = "tf.Const"() {{value = dense<[5, 9]> : {size}}} : () -> {size}
      %0 = "tf.MaxPool"(%x) {WINDOW} : ({image}) -> {image}
      %1 = "tf.ResizeBilinear"(%0, %size) : ({image}, {size}) -> {image}
      %2 = "tf.MaxPool"(%1) {WINDOW} : ({image}) -> {image}
      return %2 : {image}
    }}"""
    there = conv_opt.to_text(assert_same_results(text, "to-nchw"))
    back = conv_opt.to_text(assert_same_results(there, "to-nhwc"))
    assert (transposes(there), transposes(back)) == (2, 0)


@pytest.mark.parametrize("image", ["tensor<3x3x3x3xf32>", "tensor<?x?x?x?xf32>"])
def test_users_follow_a_move_that_keeps_the_type(image):
    sizes = "tensor<4xi32>"
    argument = image.replace("?x?x?x?", "2x3x4x5")
    text = f"""func.func @main(%x: {argument}) -> ({image}, {sizes}) {{
      %swap = "tf.Const"() {{value = dense<[0, 2, 1, 3]> : {sizes}}} : () -> {sizes}
      %0 = "tf.MaxPool"(%x) {WINDOW} : ({argument}) -> {image}
      %1 = "tf.Transpose"(%0, %swap) : ({image}, {sizes}) -> {image}
      %2 = "tf.Shape"(%0) : ({image}) -> {sizes}
      return %1, %2 : {image}, {sizes}
    }}"""
    assert_same_results(text, "to-nchw")


def test_sizes_that_are_data_keep_their_order():
    image, sizes = "tensor<2x3x5x4xi32>", "tensor<4xi32>"
    text = f"""func.func @main(%x: {image}) -> {image} {{
      %0 = "tf.MaxPool"(%x) {WINDOW} : ({image}) -> {image}
      %1 = "tf.Shape"(%0) : ({image}) -> {sizes}
      %2 = "tf.Mul"(%0, %1) : ({image}, {sizes}) -> {image}
      return %2 : {image}
    }}"""
    assert_same_results(text, "to-nchw")


@pytest.mark.parametrize("name", ["unet", "dcgan"])
def test_twice_equals_once(name):
    once = rewritten((EXAMPLES / f"{name}.mlir").read_text(), "to-nchw")
    assert rewritten(once, "to-nchw") == once
