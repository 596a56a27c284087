"""Random networks in which half of the steps are ops that few models have."""

import numpy as np
from xdsl.dialects.builtin import ComplexType, f32, i32

from conv_opt.dialects import tf
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import shape_of, tensor_type
from support.random_networks import STEPS, RandomNetwork

OF_FRACTIONS = [tf.AcosOp, tf.AsinOp, tf.AtanhOp, tf.TanOp]
OF_ANY = [tf.ErfcOp, tf.RintOp, tf.SnapshotOp, tf.PreventGradientOp]
BY_POSITIVE = [tf.AddOp, tf.Atan2Op, tf.DivOp, tf.XdivyOp, tf.XlogyOp, tf.Xlog1pyOp]
OF_INTEGERS = [tf.TruncateDivOp, tf.TruncateModOp, tf.ModOp, tf.BitwiseAndOp, tf.BitwiseXorOp]
OF_INTEGERS += [tf.RightShiftOp]
GRADIENTS_AT_INPUT = [tf.ReluGradOp, tf.Relu6GradOp, tf.LeakyReluGradOp, tf.SoftplusGradOp]
GRADIENTS_AT_INPUT += [tf.EluGradOp]
GRADIENTS_AT_RESULT = [tf.SigmoidGradOp, tf.TanhGradOp, tf.SqrtGradOp, tf.RsqrtGradOp]
GRADIENTS_AT_RESULT += [tf.ReciprocalGradOp]
SCATTERS = [tf.TensorScatterAddOp, tf.TensorScatterSubOp, tf.TensorScatterUpdateOp]


def _static(x):
    if None in (shape := shape_of(x)):
        raise ShapeError("the runtimes need static sizes for it")
    return shape


class RareNetwork(RandomNetwork):
    def steps(self):
        arithmetic = [self.rare_function, self.rare_binary, self.on_integers, self.fake_quant]
        arithmetic += [self.select, self.cumulative_sum, self.spectrum, self.by_size]
        gradients = [self.activation_gradient] * 2 + [self.pool_gradient, self.layer_gradient]
        gradients += [self.norm_gradient, self.cross_entropy]
        movement = [self.roll, self.top, self.one_hot, self.scatter, self.gather_rows, self.halves]
        movement += [self.patches, self.crop_boxes]
        return super().steps() + (arithmetic + gradients + movement) * 3

    def rare_function(self, x):
        kind = self.pick(OF_FRACTIONS + OF_ANY)
        if kind in OF_FRACTIONS:
            x = self.build(tf.MulOp, self.build(tf.TanhOp, x), self.number(0.9))
        return self.build(kind, x)

    def rare_binary(self, x):
        return self.build(self.pick(BY_POSITIVE), x, self.positive(self.like(x)))

    def integers(self, x, low, high):
        return self.converted(self.clip(self.without_nan(x), low, high), i32)

    def on_integers(self, x):
        integers = self.integers(x, -100, 100)
        integers = self.build(self.pick([tf.InvertOp, tf.NegOp]), integers)
        operand = self.build.scalar(self.pick([2, 5]))
        return self.converted(self.build(self.pick(OF_INTEGERS), integers, operand), f32)

    def fake_quant(self, x):
        x, low, high = self.without_nan(x), -1.5, 2.25
        settings = {"num_bits": self.pick([4, 8]), "narrow_range": self.pick([True, False])}
        kind = self.pick([tf.FakeQuantWithMinMaxVarsOp, tf.FakeQuantWithMinMaxVarsPerChannelOp])
        if self.pick([True, False, False]):
            return self.build(tf.FakeQuantWithMinMaxArgsOp, x, min=low, max=high, **settings)
        shape = () if kind is tf.FakeQuantWithMinMaxVarsOp else shape_of(x)[3:]
        bounds = (self.weights(*shape, mean=bound, spread=0.1) for bound in (low, high))
        return self.build(kind, x, *bounds, **settings)

    def select(self, x):
        condition = self.build(self.pick([tf.IsInfOp, tf.IsNanOp]), x)
        return self.build(tf.SelectOp, condition, self.like(x), x)

    def cumulative_sum(self, x):
        settings = {flag: self.pick([True, False]) for flag in ("exclusive", "reverse")}
        return self.build(tf.CumsumOp, x, self.build.scalar(self.axis()), **settings)

    def spectrum(self, x):
        """Beside its size, since every bin is only as exact as the largest."""
        x, length = self.build(tf.TanhOp, self.without_nan(x)), self.pick([2, 4])
        if shape_of(x)[3] < length:
            raise ShapeError("too short")
        shape = (*_static(x)[:3], length // 2 + 1)
        bins = self.build(
            tf.RFFTOp, x, self.build.ints([length]), type=tensor_type(shape, ComplexType(f32))
        )
        kind = self.pick([tf.ComplexAbsOp, tf.RealOp, tf.ImagOp])
        part = self.build(kind, bins, type=tensor_type(shape, f32))
        return self.build(tf.AddV2Op, part, self.number(length))

    def by_size(self, x):
        build = self.build
        ramp = build(tf.RangeOp, *map(build.scalar, (0, shape_of(x)[3], 1)))
        terms = [
            lambda: self.converted(ramp, f32),
            lambda: self.converted(build(tf.SizeOp, x, type=tensor_type((), i32)), f32),
            lambda: build(tf.FillOp, build(tf.ShapeOp, x), self.number(0.5), type=x.type),
            lambda: build(tf.L2LossOp, build(tf.TanhOp, x)),
            lambda: build(tf.BiasAddGradOp, x),
        ]
        return build(tf.SubOp, x, self.pick(terms)())

    def activation_gradient(self, x):
        kind, at = self.pick(GRADIENTS_AT_INPUT + GRADIENTS_AT_RESULT), self.like(x)
        at = self.without_nan(at)
        if kind in GRADIENTS_AT_INPUT:
            return self.build(kind, self.without_nan(x), at)
        return self.build(kind, self.positive(self.build(tf.TanhOp, at)), x)

    def pool_gradient(self, x):
        build, x = self.build, self.without_nan(x)
        settings = {"padding": self.pick(["SAME", "VALID"]), "ksize": (1, *self.taps(), 1)}
        settings["strides"] = (1, self.pick([1, 2]), 1, 1)
        kinds = [(tf.MaxPoolOp, tf.MaxPoolGradOp), (tf.AvgPoolOp, tf.AvgPoolGradOp)]
        if is_volume := self.pick([True, False, False]):
            x = build(tf.ExpandDimsOp, x, build.scalar(4))
            settings |= {key: (*settings[key], 1) for key in ("ksize", "strides")}
            kinds = [(tf.MaxPool3DOp, tf.MaxPool3DGradOp), (tf.AvgPool3DOp, tf.AvgPool3DGradOp)]
        pool, gradient = self.pick(kinds)
        y, shape = build(pool, x, **settings), _static(x)
        operands = [x, y] if issubclass(pool, tf.MaxPoolingOp) else [build.ints(shape)]
        dx = build(gradient, *operands, build(tf.SoftsignOp, y), **settings)
        return build(tf.SqueezeOp, dx, squeeze_dims=(4,)) if is_volume else dx

    def layer_gradient(self, x):
        """Of the input, through a filter that is itself a gradient."""
        build, x, taps = self.build, self.without_nan(x), self.taps()
        kinds = tf.DepthwiseConv2dNativeBackpropFilterOp, tf.DepthwiseConv2dNativeBackpropInputOp
        shape = (*taps, _static(x)[3], 1)
        if is_volume := self.pick([True, False]):
            kinds = tf.Conv3DBackpropFilterV2Op, tf.Conv3DBackpropInputV2Op
            x, shape = build(tf.ExpandDimsOp, x, build.scalar(4)), (*taps, 2, 1, 1)
        settings = {"padding": "SAME", "strides": (1,) * len(shape)}
        filter = build(kinds[0], x, build.ints(shape), build(tf.TanhOp, x), **settings)
        dx = build(kinds[1], build.ints(_static(x)), build(tf.SoftsignOp, filter), x, **settings)
        return build(tf.SqueezeOp, dx, squeeze_dims=(4,)) if is_volume else dx

    def norm_gradient(self, x):
        vectors = [self.weights(shape_of(x)[3], mean=1, spread=0.1) for _ in range(4)]
        kind = self.pick([tf.FusedBatchNormOp, tf.FusedBatchNormV2Op])
        y = self.build(kind, x, *vectors, is_training=False)
        kind = self.pick([tf.FusedBatchNormGradOp, tf.FusedBatchNormGradV2Op])
        return self.build(kind, y, x, *vectors[:3], is_training=self.pick([True, False]))

    def cross_entropy(self, x):
        shape = _static(x)
        kind, rows = tf.SoftmaxCrossEntropyWithLogitsOp, self.build.reshape(x, (None, shape[3]))
        labels = self.build(tf.SoftmaxOp, self.weights(*shape_of(rows)))
        if self.pick([True, False]):
            kind = tf.SparseSoftmaxCrossEntropyWithLogitsOp
            labels = self.build.ints(self.rng.integers(shape[3], size=shape_of(rows)[0]).tolist())
        loss = self.build(kind, self.build(tf.TanhOp, self.without_nan(rows)), labels)
        return self.build(tf.AddV2Op, self.build.reshape(loss, (*shape[:3], 1)), self.number(1))

    def roll(self, x):
        shift, axis = self.build.ints([self.pick([-1, 2])]), self.build.ints([self.axis()])
        return self.build(tf.RollOp, x, shift, axis)

    def top(self, x):
        shape = (*shape_of(x)[:3], min(2, shape_of(x)[3]))
        types = [tensor_type(shape, element) for element in (f32, i32)]
        top = tf.TopKV2Op(self.without_nan(x), self.build.scalar(shape[3]), type=types)
        return self.build.insert(top).results[0]

    def one_hot(self, x):
        hot = self.build(
            tf.OneHotOp, self.integers(x, -2, 4), self.build.scalar(3), *map(self.number, (2, -1))
        )
        return self.build(tf.SumOp, hot, self.build.ints([3]))

    def places(self, x):
        """Of three different pixels, or fewer."""
        pixels = self.rng.permutation(list(np.ndindex(_static(x)[:3])))[:3]
        return self.build.ints(pixels.ravel().tolist(), shape=pixels.shape)

    def scatter(self, x):
        type = tensor_type((shape_of(places := self.places(x))[0], shape_of(x)[3]), f32)
        rows = self.build(tf.GatherNdOp, self.like(x), places, type=type)
        if self.pick([True, False, False]):
            shape = self.build.ints(shape_of(x))
            return self.build(tf.ScatterNdOp, self.places(x), rows, shape, type=x.type)
        return self.build(self.pick(SCATTERS), x, self.places(x), rows, type=x.type)

    def gather_rows(self, x):
        batch, height, *_ = _static(x)
        if self.pick([True, False]):
            return self.build(tf.GatherOp, x, self.build.ints(self.rng.permutation(batch).tolist()))
        lengths = self.build.ints(self.rng.integers(height + 1, size=batch).tolist())
        return self.build(tf.ReverseSequenceOp, x, lengths, seq_dim=1)

    def halves(self, x):
        axis = self.build.scalar(self.axis())
        both = self.build(tf.ConcatV2Op, x, self.like(x), axis)
        parts = self.build.insert(tf.SplitOp(axis, both, type=[x.type] * 2)).results
        copies = self.build.insert(tf.IdentityNOp(*parts, type=[x.type] * 2)).results
        return self.build(tf.AddV2Op, *copies)

    def patches(self, x):
        sizes, strides = (1, *self.taps(), 1), (1, 1, self.pick([1, 2]), 1)
        padding = self.pick(["SAME", "VALID"])
        if self.pick([True, False, False]):
            return self.build(
                tf.MaxPoolV2Op, x, *map(self.build.ints, (sizes, strides)), padding=padding
            )
        settings = {"strides": strides, "rates": (1, self.pick([1, 2]), 1, 1), "padding": padding}
        return self.build(tf.ExtractImagePatchesOp, x, ksizes=sizes, **settings)

    def crop_boxes(self, x):
        batch = _static(x)[0]
        boxes = self.build.array(self.rng.uniform(-0.1, 1.1, (batch, 4)), f32)
        images, size = self.build.ints(self.rng.permutation(batch).tolist()), self.taps()
        return self.build(tf.CropAndResizeOp, x, boxes, images, self.build.ints(size))


def rare_network(seed, steps=STEPS):
    growing = RareNetwork(np.random.default_rng(seed), seed % 5 == 4)
    for _ in range(steps):
        growing.grow()
    return growing.finish()
