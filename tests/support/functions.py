"""Builds a function op by op, and reads what a pass did to it."""

import numpy as np
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.diagnostics import collecting_remarks
from conv_opt.ir.tensors import tensor_type
from conv_opt.ir.walking import all_ops
from conv_opt.rewrite.builder import Builder


class Function(Builder):
    def __init__(self, seed=0, element=f32):
        super().__init__(Block())
        self.rng, self.element = np.random.default_rng(seed), element

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def argument(self, *shape):
        return self.place.insert_arg(tensor_type(shape, self.element), len(self.place.args))

    def numbers(self, values):
        return self.array(np.asarray(values, float), self.element)

    def random(self, *shape):
        """Away from zero, so that dividing by them is harmless."""
        return self.numbers(self.rng.uniform(0.5, 1.5, shape) * self.rng.choice([-1, 1], shape))

    def text(self, result):
        self.place.add_op(ReturnOp(result))
        function = FuncOp("main", (self.place.arg_types, [result.type]), Region(self.place))
        return conv_opt.to_text(ModuleOp([function]))


def rewritten(text, pipeline):
    return conv_opt.to_text(conv_opt.run_passes(conv_opt.parse(text), pipeline))


def names(module):
    return [op.name.removeprefix("tf.") for op in all_ops(module)]


def reasons(text, pipeline="lift-convs"):
    with collecting_remarks() as remarks:
        module = conv_opt.run_passes(conv_opt.parse(text), pipeline)
    return [reason for op, reason in remarks.items() if module.is_ancestor(op)], module
