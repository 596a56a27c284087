"""Random networks of most tf ops, and inputs that show what normal noise hides."""

import numpy as np
from xdsl.dialects.builtin import BoolAttr, f32, i32, i64
from xdsl.dialects.func import ReturnOp

from conv_opt.dialects import tf
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import shape_of, tensor_type, with_element
from support.branching import STATEFUL, BranchingNetwork
from support.networks import BINARY, UNARY

STEPS = 8
TOTAL = [*UNARY, tf.SeluOp, tf.SoftsignOp, tf.SquareOp, tf.ErfOp, tf.LogSoftmaxOp, tf.SignOp]
TOTAL += [tf.FloorOp, tf.CeilOp, tf.RoundOp, tf.StopGradientOp, tf.ZerosLikeOp]
OF_BOUNDED = [tf.ExpOp, tf.Expm1Op, tf.SinOp, tf.CosOp, tf.AtanOp, tf.SinhOp, tf.CoshOp]
OF_POSITIVE = [tf.LogOp, tf.Log1pOp, tf.SqrtOp, tf.RsqrtOp, tf.ReciprocalOp]
COMPARISONS = [tf.LessOp, tf.LessEqualOp, tf.GreaterOp, tf.GreaterEqualOp, tf.NotEqualOp]
RESIZES = [tf.ResizeBilinearOp, tf.ResizeNearestNeighborOp, tf.ResizeBicubicOp, tf.ResizeAreaOp]


class RandomNetwork(BranchingNetwork):
    """Finite inputs give finite results: a logarithm, say, only gets positive numbers."""

    def __init__(self, rng, dynamic_batch):
        super().__init__(rng, dynamic_batch, variables=False)
        if self.pick([True, False, False]):
            self.images.append(self.block.insert_arg(self.images[0].type, 1))

    def steps(self):
        layers = [self.layer] * 8 + [self.pool, self.resize, self.dense] * 2
        layers += [self.volume, self.atrous, self.filter_gradient, self.attention, self.normalize]
        arithmetic = [self.function, self.spelled_activation, self.guard, self.combine] * 2
        arithmetic += [self.residual, self.broadcast, self.bias, self.gate, self.power, self.cast]
        reductions = [self.reduce, self.other_reduction, self.arg_reduction]
        movement = [self.concat, self.pad, self.other_pad, self.transpose, self.slice, self.split]
        movement += [self.shuffle, self.gather, self.repeat, self.stack, self.reshape]
        control = [self.branch, self.case, self.loop, self.passing_branch, self.passing_loop]
        return layers + arithmetic + reductions + movement + control

    def number(self, value):
        return self.build.scalar(float(value), f32)

    def axis(self):
        return self.pick([1, 2, 3])

    def like(self, x):
        """A value of the same type, which may be `x` itself."""
        return self.pick([other for other in self.images if other.type == x.type])

    def constant_like(self, x):
        if None in shape_of(x):
            return self.build(tf.OnesLikeOp, x)
        return self.weights(*shape_of(x))

    def positive(self, x):
        x = self.build(self.pick([tf.SquareOp, tf.AbsOp, tf.SigmoidOp, tf.ReluOp]), x)
        epsilon = self.number(self.pick([1e-9, 1e-6, 1e-3, 1]))
        return self.build(self.pick([tf.AddV2Op, tf.AddV2Op, tf.MaximumOp]), x, epsilon)

    def clip(self, x, low, high):
        low, high = self.number(low), self.number(high)
        if self.pick([True, False]):
            return self.build(tf.ClipByValueOp, x, low, high)
        return self.build(tf.MaximumOp, self.build(tf.MinimumOp, x, high), low)

    def activation(self, x):
        return self.pick([super().activation] * 3 + [self.spelled_activation])(x)

    def spelled_activation(self, x):
        """As frameworks write them, or with a constant that is nearly theirs."""
        build, near = self.build, self.pick([1, 1, 1.002])

        def times(y, factor):
            return build(tf.MulOp, y, self.number(factor))

        def plus(y, term):
            return build(tf.AddV2Op, y, self.number(term))

        def hard_sigmoid():
            return times(build(tf.Relu6Op, plus(x, 3 * near)), 1 / 6)

        def gelu():
            return build(tf.MulOp, times(x, 0.5), plus(build(tf.ErfOp, times(x, 0.5**0.5)), near))

        spellings = [
            hard_sigmoid,
            gelu,
            lambda: build(tf.MulOp, x, hard_sigmoid()),
            lambda: build(tf.MulOp, x, build(tf.SigmoidOp, x)),
            lambda: build(tf.MaximumOp, x, times(x, self.pick([0.1, 1.5]))),
            lambda: self.clip(x, *self.pick([(0, 6 * near), (-1, near), (0, 1), (0, 1e4)])),
            lambda: plus(build(tf.SigmoidOp, x), 1e-9),
        ]
        return self.pick(spellings)()

    def function(self, x):
        kind = self.pick(TOTAL + OF_BOUNDED + OF_POSITIVE * 2)
        if kind in OF_BOUNDED:
            x = self.clip(x, -4, 4)
        return self.build(kind, self.positive(x) if kind in OF_POSITIVE else x)

    def power(self, x):
        exponent = self.pick([2, 3, 4, 0.5, 1.5, -1])
        base = self.clip(x, -50, 50) if exponent in (2, 3, 4) else self.positive(x)
        return self.build(tf.PowOp, base, self.number(exponent))

    def guard(self, x):
        """Replaces NaN, or what is beyond a threshold."""
        build, other = self.build, self.pick([self.number(0), self.number(-1), self.like(x)])
        kind = self.pick([tf.IsNanOp, tf.IsFiniteOp, tf.EqualOp, self.pick(COMPARISONS)])
        if kind in COMPARISONS:
            condition = build(kind, x, self.number(self.pick([0, 0.5, -999, 1e4])))
        else:
            condition = build(kind, *[x] * (2 if kind is tf.EqualOp else 1))
        if self.pick([True, False, False]):
            positive = build(tf.LogicalNotOp, build(tf.LessOp, self.like(x), self.number(0)))
            condition = build(self.pick([tf.LogicalAndOp, tf.LogicalOrOp]), condition, positive)
        return build(tf.SelectV2Op, condition, *((other, x) if kind is tf.IsNanOp else (x, other)))

    def combine(self, x):
        others = [tf.MinimumOp, tf.SquaredDifferenceOp, tf.RealDivOp, tf.AddNOp, tf.MulNoNanOp]
        kind, y = self.pick([*BINARY, *others, tf.DivNoNanOp]), self.like(x)
        if kind is tf.DivNoNanOp:
            y = self.build(tf.RoundOp, y)
        operands = [x, self.positive(y) if kind is tf.RealDivOp else y]
        return self.build(kind, *operands, *[self.like(x)] * (kind is tf.AddNOp))

    def converted(self, x, element):
        return self.build(tf.CastOp, x, type=with_element(x, element))

    def without_nan(self, x):
        """For the ops whose result TensorFlow leaves open on NaN."""
        return self.build(tf.SelectV2Op, self.build(tf.IsNanOp, x), self.number(0), x)

    def cast(self, x):
        if self.pick([True, False]):
            mask = self.build(self.pick(COMPARISONS), x, self.like(x))
            return self.build(tf.MulOp, x, self.converted(mask, f32))
        integers = self.converted(self.clip(self.without_nan(x), -100, 100), i32)
        kind = self.pick([tf.AddV2Op, tf.MulOp, tf.FloorDivOp, tf.FloorModOp, tf.MaximumOp])
        return self.converted(
            self.build(kind, integers, self.build.scalar(self.pick([3, -2]))), f32
        )

    def resize(self, x):
        kind = self.pick(RESIZES)
        flags = [None, "align_corners"] + ["half_pixel_centers"] * 2 * (kind is not tf.ResizeAreaOp)
        sizes = [self.pick([2 * size, size + 2, size // 2 + 1]) for size in shape_of(x)[1:3]]
        resize = self.build.insert(kind(x, self.build.ints(sizes)))
        if flag := self.pick(flags):
            # TensorFlow's dialect does not declare the last two, so they have no properties.
            settings = resize.attributes if kind in RESIZES[2:] else resize.properties
            settings[flag] = BoolAttr.from_bool(True)
        return resize.result

    def dense(self, x):
        _, height, width, channels = shape_of(x)
        units, transposed = self.pick([1, 4, 5]), self.pick([True, False])
        weights = self.weights(*(channels, units)[:: -1 if transposed else 1])
        kind = self.pick([tf.MatMulOp, tf.BatchMatMulV2Op, tf.EinsumOp])
        if kind is tf.EinsumOp:
            return self.build(
                kind, x, weights, equation=f"abcd,{'ed' if transposed else 'de'}->abce"
            )
        if kind is tf.BatchMatMulV2Op:
            return self.build(kind, x, weights, adj_y=transposed)
        rows = self.build(
            kind, self.build.reshape(x, (None, channels)), weights, transpose_b=transposed
        )
        rows = self.activation(self.build(tf.BiasAddOp, rows, self.weights(units)))
        return self.build.reshape(rows, (shape_of(x)[0], height, width, units))

    def attention(self, x):
        keys = self.build(tf.TanhOp, self.like(x))
        scores = self.build(tf.BatchMatMulV2Op, x, keys, adj_y=True)
        return self.build(tf.BatchMatMulV2Op, self.build(tf.SoftmaxOp, scores), x)

    def volume(self, x):
        """A convolution or a pool in three dimensions."""
        volume = self.build(tf.ExpandDimsOp, x, self.build.scalar(4))
        settings = {
            "padding": self.pick(["SAME", "VALID"]),
            "strides": (1, self.pick([1, 2]), 1, 1, 1),
        }
        kind = self.pick([tf.Conv3DOp, tf.Conv3DOp, tf.MaxPool3DOp, tf.AvgPool3DOp])
        if kind is tf.Conv3DOp:
            volume = self.build(kind, volume, self.weights(*self.taps(), 2, 1, 2), **settings)
        else:
            volume = self.build(kind, volume, ksize=(1, *self.taps(), 2, 1), **settings)
        return self.build(tf.SumOp, volume, self.build.ints([4]))

    def atrous(self, x):
        """As tf.nn.atrous_conv2d writes it."""
        build, (_, height, width, channels) = self.build, shape_of(x)
        block, crops = build.ints([2, 2]), [0, height % 2, 0, width % 2]
        y = build(tf.SpaceToBatchNDOp, x, block, build.ints([n + 2 for n in crops], shape=(2, 2)))
        y = build(tf.Conv2DOp, y, self.filter(3, 3, channels, 4), padding="VALID", strides=(1,) * 4)
        return build(tf.BatchToSpaceNDOp, y, block, build.ints(crops, shape=(2, 2)))

    def filter_gradient(self, x):
        """A convolution whose filter is computed."""
        if None in shape_of(x):
            raise ShapeError("LiteRT needs static sizes for it")
        shape = (*self.taps(), self.channels(x), self.channels(x))
        settings = {"data_format": self.format, "padding": "SAME", "strides": (1, 1, 1, 1)}
        operands = self.without_nan(x), self.build.ints(shape), self.without_nan(self.like(x))
        filter = self.build(tf.Conv2DBackpropFilterOp, *operands, **settings)
        return self.build(tf.Conv2DOp, x, self.build(tf.SoftsignOp, filter), **settings)

    def normalize(self, x):
        build, axes = self.build, self.build.ints(self.pick([[3], [1, 2], [1, 2, 3]]))
        if self.pick([True, False, False]):
            return build(tf.LRNOp, x, depth_radius=self.pick([1, 2]), alpha=0.5, beta=0.75)
        if self.pick([True, False]):
            x = build(tf.SubOp, x, build(tf.MeanOp, x, axes, keep_dims=True))
        kind = self.pick([tf.MeanOp, tf.SumOp])
        energy = build(kind, build(tf.SquareOp, x), axes, keep_dims=True)
        energy = build(self.pick([tf.AddV2Op, tf.MaximumOp]), energy, self.number(1e-5))
        return build(tf.MulOp, x, build(tf.RsqrtOp, energy))

    def other_reduction(self, x):
        kind, axes = self.pick([tf.MinOp, tf.ProdOp, tf.AnyOp, tf.AllOp]), [self.axis()]
        if kind in (tf.MinOp, tf.ProdOp):
            x = self.build(tf.TanhOp, x) if kind is tf.ProdOp else x
            return self.build(kind, x, self.build.ints(axes), keep_dims=True)
        mask = self.build(tf.GreaterOp, x, self.number(0.25))
        mask = self.build(kind, mask, self.build.ints(axes), keep_dims=True)
        return self.build(tf.SelectV2Op, mask, x, self.like(x))

    def arg_reduction(self, x):
        kind, axis = self.pick([tf.ArgMaxOp, tf.ArgMinOp]), self.axis()
        shape = [size for index, size in enumerate(shape_of(x)) if index != axis]
        type, axis = tensor_type(shape, self.pick([i32, i64])), self.build.scalar(axis)
        indices = self.build(kind, self.without_nan(x), axis, type=type)
        return self.build(tf.ExpandDimsOp, self.converted(indices, f32), axis)

    def other_pad(self, x):
        amounts = [
            0,
            0,
            *(self.pick([0, 1]) * (size > 1) for size in shape_of(x)[1:] for _ in "LR"),
        ]
        amounts = self.build.ints(amounts, shape=(4, 2))
        if mode := self.pick([None, "REFLECT", "SYMMETRIC"]):
            return self.build(tf.MirrorPadOp, x, amounts, mode=mode)
        return self.build(tf.PadV2Op, x, amounts, self.number(self.pick([0, -1.5])))

    def slice(self, x):
        begin = [0, *(self.pick([0, 1]) * (size > 1) for size in shape_of(x)[1:])]
        if self.pick([True, False]):
            return self.build(tf.SliceOp, x, self.build.ints(begin), self.build.ints([-1] * 4))
        strides = [1, *(self.pick([1, 1, 2, -1]) for _ in range(3))]
        bounds = map(self.build.ints, (begin, [0] * 4, strides))
        return self.build(tf.StridedSliceOp, x, *bounds, begin_mask=self.pick([1, 7]), end_mask=15)

    def split(self, x):
        axis = self.axis()
        if (size := shape_of(x)[axis]) < 2:
            raise ShapeError("nothing to split")
        sizes = [first := self.pick([1, size // 2]), size - first]
        shapes = [(*shape_of(x)[:axis], n, *shape_of(x)[axis + 1 :]) for n in sizes]
        types = [tensor_type(shape, f32) for shape in shapes]
        split = tf.SplitVOp(x, self.build.ints(sizes), self.build.scalar(axis), type=types)
        head, tail = self.build.insert(split).results
        self.images.append(head)
        return self.build(tf.ConcatV2Op, self.activation(tail), head, self.build.scalar(axis))

    def shuffle(self, x):
        return self.build(self.pick([tf.DepthToSpaceOp, tf.SpaceToDepthOp]), x, block_size=2)

    def gather(self, x):
        axis = self.axis()
        if self.pick([True, False]):
            return self.build(tf.ReverseV2Op, x, self.build.ints([axis]))
        indices = self.rng.integers(shape_of(x)[axis], size=self.pick([1, 4])).tolist()
        return self.build(tf.GatherV2Op, x, self.build.ints(indices), self.build.scalar(axis))

    def repeat(self, x):
        if self.pick([True, False]):
            shape = self.build(tf.ShapeOp, x)
            return self.build(tf.BroadcastToOp, self.reduce(x), shape, type=x.type)
        return self.build(tf.TileOp, x, self.build.ints([1, *(self.pick([1, 2]) for _ in "HWC")]))

    def stack(self, x):
        stacked = self.build(tf.PackOp, x, self.like(x), axis=(axis := self.pick([0, 1, 4])))
        parts = tf.UnpackOp(self.activation(stacked), axis=axis, type=[x.type] * 2)
        return self.build(tf.SubOp, *self.build.insert(parts).results)

    def reshape(self, x):
        batch, *sizes = shape_of(x)
        return self.build.reshape(x, (batch, *self.rng.permutation(sizes).tolist()))

    def condition(self, x):
        """Either way, as the input has it."""
        mean = self.build(tf.MeanOp, x, self.build.ints([0, 1, 2, 3]))
        return self.build(tf.GreaterOp, mean, self.number(self.pick([-1, 0.01, 1])))

    def passed_on(self, *values):
        """What a body returns for each: any of them, a constant, or something new."""
        ways = [lambda y: y, lambda y: y, self.constant_like, self.unary, self.broadcast]
        return [self.pick(ways)(self.pick(values)) for _ in values]

    def passing_branch(self, x):
        operands, condition = [x, self.like(x)], self.condition(x)
        names = {
            k: self.body(operands, self.passed_on, True) for k in ("then_branch", "else_branch")
        }
        branch = tf.IfOp(condition, *operands, type=[x.type] * 2, **names, **STATEFUL)
        *others, last = self.build.insert(branch).results
        self.images += others
        return last

    def passing_loop(self, x):
        turns = self.pick([0, 1, 2, 3])

        def cond(turn, *others):
            return [self.build(tf.LessOp, turn, self.build.scalar(turns))]

        def step(turn, *others):
            return [self.build(tf.AddV2Op, turn, self.build.scalar(1)), *self.passed_on(*others)]

        operands = [self.build.scalar(0), x, self.pick([self.like, self.constant_like])(x)]
        cond, step = (self.body(operands, fill, True) for fill in (cond, step))
        types = [value.type for value in operands]
        loop = tf.WhileOp(*operands, cond=cond, body=step, type=types, **STATEFUL)
        _, other, last = self.build.insert(loop).results
        self.images.append(other)
        return last

    def finish(self):
        """Returns all that nothing uses, so that no step is dead, and sometimes any other value."""
        unused = [x for x in self.images[:-1] if not x.uses and x not in self.block.args]
        results = [self.images[-1], *unused, *[self.pick(self.images)] * self.pick([0, 0, 1])]
        self.block.add_op(ReturnOp(*results))
        return self.text()


def random_network(seed, steps=STEPS):
    """The text of a module. With fewer steps, it is the start of the same network."""
    growing = RandomNetwork(np.random.default_rng(seed), dynamic_batch=seed % 5 == 4)
    for _ in range(steps):
        growing.grow()
    return growing.finish()


def _with_one(value):
    def change(rng, x):
        x.flat[rng.integers(x.size)] = value
        return x

    return change


INPUT_KINDS = {
    "ordinary": lambda rng, x: x,
    "saturating": lambda rng, x: 40 * x,
    "mostly_zero": lambda rng, x: np.where(rng.random(x.shape) < 0.05, x, 0),
    "one_huge": _with_one(1e6),
    "one_nan": _with_one(np.nan),
}


def random_inputs(module, seed):
    """The arguments of each kind. A dynamic batch is 1, 2 or 3."""
    rng, inputs = np.random.default_rng(seed), {}
    for kind, change in INPUT_KINDS.items():
        batch = rng.integers(1, 4)
        shapes = [[size or batch for size in shape_of(x)] for x in entry_function(module).args]
        inputs[kind] = [change(rng, rng.normal(size=s)).astype(np.float32) for s in shapes]
    return inputs
