"""Layers for the tfl passes."""

from contextlib import suppress

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.layout import NHWC
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import shape_of
from support.networks import Network

ALL = "tfl-prepare-tf,tfl-legalize-tf,tfl-optimize"


class Layers(Network):
    """A row of layers that TFLite can run, each followed by ops that may fuse into it."""

    def __init__(self, rng, dynamic_batch):
        super().__init__(rng, dynamic_batch)
        self.format, self.layout = "NHWC", NHWC

    def transposed(self, x):
        self.window = lambda: (
            Network.window(self, ("SAME", "VALID"), False) | {"dilations": [1] * 4}
        )
        try:
            return super().transposed(x)
        finally:
            del self.window

    def arithmetic(self, x):
        shape = self.pick([(), (1,), (self.channels(x),), (1, 1, 1, self.channels(x))])
        constant = self.weights(*shape, mean=self.pick([-2, 2]), spread=0.3)
        kind = self.pick([tf.AddV2Op, tf.SubOp, tf.MulOp, tf.RealDivOp])
        return self.build(
            kind, *[x, constant][:: 1 if kind is tf.RealDivOp else self.pick([1, -1])]
        )

    def activation(self, x):
        return self.build(self.pick([tf.ReluOp, tf.Relu6Op]), x)

    def batch_norm(self, x):
        vectors = [self.weights(self.channels(x), mean=1, spread=0.1) for _ in range(4)]
        return self.build(tf.FusedBatchNormV3Op, x, *vectors, is_training=False)

    def layer(self, x):
        x = self.pick([self.conv, self.depthwise, self.transposed])(x)
        for _ in range(self.pick(range(4))):
            x = self.pick([self.bias, self.batch_norm, self.arithmetic, self.arithmetic])(x)
        return self.activation(x) if self.pick([True, False]) else x


def layers(seed, dynamic_batch=False):
    rng = np.random.default_rng(seed)
    while True:
        growing = Layers(rng, dynamic_batch)
        with suppress(ShapeError):
            result = growing.layer(growing.layer(growing.images[0]))
            if all(0 not in shape_of(op.result) for op in growing.build.inserted):
                growing.block.add_op(ReturnOp(result))
                signature = (growing.block.arg_types, [result.type])
                main = FuncOp("main", signature, Region(growing.block))
                return conv_opt.to_text(ModuleOp([main]))
