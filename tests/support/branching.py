"""Random networks with control flow."""

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, SymbolRefAttr, f32, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.tf_type import ResourceType
from conv_opt.ir.tensors import tensor_type
from conv_opt.rewrite.builder import Builder
from support.networks import Network


class BranchingNetwork(Network):
    """With branches and loops, whose bodies are regions or functions, and with a variable."""

    def __init__(self, rng, dynamic_batch, variables=True):
        super().__init__(rng, dynamic_batch)
        self.functions, self.depth, self.variable = [], 0, None
        if variables and self.pick([True, False]):
            handle = ResourceType(ArrayAttr([tensor_type((), f32)]))
            self.variable = self.block.insert_arg(tensor_type((), handle), 1)

    def steps(self):
        nested = [self.branch, self.case, self.loop] * 3 if self.depth < 2 else []
        return super().steps() + nested + [self.update] * 3 * (self.variable is not None)

    def update(self, x):
        total = self.build(tf.MeanOp, self.build(tf.TanhOp, x), self.build.ints([0, 1, 2, 3]))
        self.build.insert(tf.AssignAddVariableOp(self.variable, total))
        return self.build(tf.AddV2Op, x, self.build(tf.ReadVariableOp, self.variable))

    def same_size(self, x, filter):
        """Keeps the type, as each turn of a loop must."""
        settings = {"data_format": self.format, "padding": "SAME", "strides": (1, 1, 1, 1)}
        y = self.build(tf.Conv2DOp, x, filter, **settings)
        steps = [self.bias, self.batch_norm, self.broadcast, self.gate, self.unary]
        steps += [self.branch, self.loop] if self.depth < 2 else []
        steps += [self.update] if self.variable else []
        return self.build(tf.TanhOp, self.pick(steps)(self.pick(steps)(y)))

    def square_filter(self, x):
        return self.weights(*self.taps(), self.channels(x), self.channels(x), spread=0.3)

    def body(self, operands, fill, as_function):
        """`fill` gets the arguments and returns the results. A function also takes the variable."""
        outer = self.build, self.variable, self.images
        operands = [*operands, *[self.variable] * bool(as_function and self.variable)]
        block = Block(arg_types=[x.type for x in operands])
        self.build, self.images, self.depth = Builder(block), [], self.depth + 1
        if as_function and self.variable:
            self.variable = block.args[-1]
        try:
            results = fill(*block.args)
        finally:
            (self.build, self.variable, self.images), self.depth = outer, self.depth - 1
        if not as_function:
            block.add_op(tf.YieldOp(*results, type=()))
            return Region(block)
        block.add_op(ReturnOp(*results))
        name, signature = f"f{len(self.functions)}", (block.arg_types, [r.type for r in results])
        self.functions.append(FuncOp(name, signature, Region(block), "private"))
        return name

    def arms(self, x, count):
        """The bodies of a branch, and the operands that they take if they are functions."""
        filter, as_function = self.square_filter(x), self.pick([True, False])

        def fill(y=x, w=filter, *variable):
            return [self.same_size(y, w) if self.pick([True, True, False]) else y]

        operands = [x, filter] if as_function else []
        bodies = [self.body(operands, fill, as_function) for _ in range(count)]
        return bodies, operands + [self.variable] * bool(as_function and self.variable)

    def condition(self, x):
        """Far from its threshold, so that no rounding can tip it."""
        peak = self.build(tf.MaxOp, self.build(tf.TanhOp, x), self.build.ints([0, 1, 2, 3]))
        return self.build(tf.GreaterOp, peak, self.build.scalar(self.pick([-2.0, 2.0]), f32))

    def branch(self, x):
        condition, (bodies, operands) = self.condition(x), self.arms(x, 2)
        if not operands:
            return self.build(tf.IfRegionOp, condition, type=x.type, regions=bodies, **STATEFUL)
        names = dict(zip(("then_branch", "else_branch"), bodies, strict=True))
        return self.build(tf.IfOp, condition, *operands, type=x.type, **names, **STATEFUL)

    def case(self, x):
        index = self.build(tf.CastOp, self.condition(x), type=tensor_type((), i32))
        index = self.build(tf.SubOp, index, self.build.scalar(self.pick([-1, 0, 1])))
        bodies, operands = self.arms(x, 3)
        if not operands:
            return self.build(tf.CaseRegionOp, index, type=x.type, regions=bodies, **STATEFUL)
        names = ArrayAttr(map(SymbolRefAttr, bodies))
        return self.build(tf.CaseOp, index, *operands, type=x.type, branches=names, **STATEFUL)

    def loop(self, x):
        turns, as_function = self.pick([0, 1, 2, 3]), self.pick([True, False])

        def cond(turn, *others):
            return [self.build(tf.LessOp, turn, self.build.scalar(turns))]

        def step(turn, y, w, *variable):
            following = self.build(tf.AddV2Op, turn, self.build.scalar(1))
            return [following, self.same_size(y, w), w, *variable]

        operands = [self.build.scalar(0), x, self.square_filter(x)]
        cond, step = (self.body(operands, fill, as_function) for fill in (cond, step))
        operands += [self.variable] * bool(as_function and self.variable)
        settings = {"type": [value.type for value in operands], **STATEFUL}
        if as_function:
            loop = tf.WhileOp(*operands, cond=cond, body=step, **settings)
        else:
            loop = tf.WhileRegionOp(*operands, regions=[cond, step], **settings)
        return self.build.insert(loop).results[1]

    def text(self):
        signature = (self.block.arg_types, self.block.last_op.operand_types)
        main = FuncOp("main", signature, Region(self.block))
        return conv_opt.to_text(ModuleOp([main, *self.functions]))


STATEFUL = {"is_stateless": False}


def branching_network(seed, steps=4, variables=True):
    growing = BranchingNetwork(np.random.default_rng(seed), seed % 4 == 0, variables)
    growing.images.append(growing.pick([growing.branch, growing.loop])(growing.images[0]))
    for _ in range(steps - 1):
        growing.grow()
    return growing.finish()
