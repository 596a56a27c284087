"""Small networks of the layers that TensorFlow's quantizer takes, with their ranges."""

import numpy as np
from xdsl.dialects.builtin import f32

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.quantization import StatisticsOp
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.tensors import shape_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value
from support.functions import Function

LIFT = "quant-lift-quantizable-spots-as-functions"


class _Network(Function):
    """A basic one has only the layers that every op set has. A trained one has FakeQuant ops."""

    def __init__(self, seed, basic=False, trained=False):
        super().__init__(seed)
        self.basic, self.trained = basic, trained

    def rounded(self, x, reach=6.0):
        if not self.trained:
            return x
        low, high = -reach * self.rng.uniform(0.7, 1), reach * self.rng.uniform(0.7, 1)
        return self(tf.FakeQuantWithMinMaxArgsOp, x, min=low, max=high)

    def weights(self, *shape):
        spread = self.rng.uniform(0.5, 1.5, shape[-2:]) / np.prod(shape[:-1]) ** 0.5
        weights = self.numbers(self.rng.normal(size=shape) * spread)
        if not self.trained or self.pick(True, False):
            return self.rounded(weights, 2.0)
        ends = self.rng.uniform(1, 2, (2, shape[-1])) * [[-1], [1]]
        op = tf.FakeQuantWithMinMaxVarsPerChannelOp
        return self(op, weights, *map(self.numbers, ends), narrow_range=True)

    def layer(self, y):
        if self.pick(True, False):
            y = self(tf.BiasAddOp, y, self.numbers(self.rng.uniform(0, 2, shape_of(y)[-1])))
        activation = self.pick(None, tf.ReluOp, tf.Relu6Op)
        return self.rounded(self(activation, y) if activation else y)

    def convolution(self, x):
        channels, kind = shape_of(x)[-1], self.pick(tf.Conv2DOp, tf.DepthwiseConv2dNativeOp)
        if kind.DEPTHWISE:
            weights = self.weights(3, 2, channels, self.pick(1, 2))
        else:
            weights = self.weights(3, 2, channels // self.pick(1, 2), 4)
        window = self.pick(
            {"padding": "SAME", "strides": (1, 2, 2, 1)},
            {"padding": "SAME", "strides": (1, 1, 1, 1), "dilations": (1, 2, 1, 1)},
            {
                "padding": "EXPLICIT",
                "strides": (1, 1, 1, 1),
                "explicit_paddings": (0, 0, 2, 1, 0, 1, 0, 0),
            },
        )
        return self.layer(self(kind, x, weights, **window))

    def moved(self, x):
        window = {"ksize": (1, 2, 2, 1), "strides": (1, 1, 1, 1), "padding": "SAME"}
        return self.pick(
            lambda: self(self.pick(tf.MaxPoolOp, tf.AvgPoolOp), x, **window),
            lambda: self.transpose(x, (0, 2, 1, 3)),
            lambda: self.rounded(self(tf.ConcatV2Op, x, self(tf.IdentityOp, x), self.scalar(1))),
            lambda: x,
        )()

    def product(self, x):
        channels = shape_of(x)[-1]
        rows = self.reshape(x, (None, channels))
        choices = [lambda: self(tf.MatMulOp, rows, self.weights(channels, 5))]
        if not self.basic:
            volume = {"padding": "SAME", "strides": (1, 1, 1, 1, 1)}
            choices += [
                lambda: self(tf.MatMulOp, rows, self.weights(5, channels), transpose_b=True),
                lambda: self(tf.BatchMatMulV2Op, x, self.weights(channels, 3)),
                lambda: self(tf.EinsumOp, x, self.weights(channels, 3), equation="abcd,de->acbe"),
                lambda: self(
                    tf.Conv3DOp,
                    self.reshape(x, (1, *shape_of(x))),
                    self.weights(2, 1, 2, channels, 3),
                    **volume,
                ),
            ]
        return self.layer(self.pick(*choices)())

    def whole(self):
        x = self.rounded(self.argument(2, 7, 6, 2), 3.0)
        return self.text(self.product(self.convolution(self.moved(self.convolution(x)))))


def float_network(seed, basic=False):
    return _Network(seed, basic).whole()


def fake_quantized(seed, basic=False):
    return _Network(seed, basic, trained=True).whole()


def sample(seed):
    return np.random.default_rng(seed).normal(size=(2, 7, 6, 2)).astype(np.float32)


def calibrated(text, x):
    """Lifted, with the ranges that the aggregators find on this input as `quantization.stats`."""
    module = conv_opt.run_passes(
        conv_opt.parse(text), f"{LIFT},quant-insert-custom-aggregation-ops"
    )
    probe = module.clone()
    main = probe.ops.first
    found = [op for op in main.body.ops if isinstance(op, tf.CustomAggregatorOp)]
    main.body.block.last_op.operands = [end for op in found for end in (op.min, op.max)]
    main.update_function_type()
    ends = np.reshape(conv_opt.evaluate(probe, x), (-1, 2))
    aggregators = [op for op in module.ops.first.body.ops if isinstance(op, tf.CustomAggregatorOp)]
    for op, pair in zip(aggregators, ends, strict=True):
        stats = DenseAttr(Elements.from_array(pair, f32))
        replace_value(op.output, Builder(op)(StatisticsOp, op.input, layerStats=stats))
        op.detach()
        op.drop_all_references()
    return conv_opt.to_text(module)
