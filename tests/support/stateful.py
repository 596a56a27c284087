"""Random programs on several variables, with calls, branches and loops."""

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, BoolAttr, ModuleOp, f32, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.tf_type import ResourceType
from conv_opt.ir.tensors import tensor_type
from conv_opt.rewrite.builder import Builder

VALUE = tensor_type((3,), f32)
HANDLE = tensor_type((), ResourceType(ArrayAttr([VALUE])))
STATEFUL = {"is_stateless": False}


class Program:
    """Each step takes a builder, a value and three handles, and returns a value."""

    def __init__(self, seed):
        self.rng, self.functions, self.depth = np.random.default_rng(seed), [], 0
        self.is_named = seed % 3 == 0

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def shuffled(self, handles):
        return [handles[index] for index in self.rng.permutation(len(handles))]

    def steps(self, build, x, handles, count=2):
        plain = [self.read, self.write, self.write, self.optimize, self.gather]
        nested = [self.call, self.branch, self.loop] * (2 - self.depth) if self.depth < 2 else []
        self.depth += 1
        for _ in range(count):
            x = build(tf.TanhOp, self.pick(*plain, *nested)(build, x, handles))
        self.depth -= 1
        return x

    def handle(self, build, handles):
        if self.is_named and self.pick(True, False):
            return build(tf.VarHandleOp, type=HANDLE, shared_name=self.pick("a", "b", "c", "d"))
        handle = self.pick(*handles)
        return build(tf.IdentityOp, handle) if self.pick(True, False, False) else handle

    def read(self, build, x, handles):
        type = self.pick(VALUE, tensor_type(None, f32))
        value = build(tf.ReadVariableOp, self.handle(build, handles), type=type)
        return build(tf.AddV2Op, x, value, type=VALUE)

    def gather(self, build, x, handles):
        indices = build.ints(self.rng.integers(0, 3, 3).tolist())
        handle = self.handle(build, handles)
        return build(tf.SubOp, x, build(tf.ResourceGatherOp, handle, indices, type=VALUE))

    def write(self, build, x, handles):
        kind = self.pick(tf.AssignVariableOp, tf.AssignAddVariableOp, tf.AssignSubVariableOp)
        build.insert(kind(self.handle(build, handles), x))
        return self.pick(x, self.read(build, x, handles))

    def optimize(self, build, x, handles):
        rate = build.scalar(0.3, f32)
        if len(set(handles)) < 3 or self.depth > 1:  # Further in, two may be one variable.
            build.insert(tf.ResourceApplyGradientDescentOp(self.handle(build, handles), rate, x))
            return x
        kind = self.pick(tf.ResourceApplyMomentumOp, tf.ResourceApplyKerasMomentumOp)
        momentum, nesterov = build.scalar(0.8, f32), self.pick(True, False)
        build.insert(kind(*self.shuffled(handles)[:2], rate, x, momentum, use_nesterov=nesterov))
        return x

    def body(self, types, fill, as_function):
        block = Block(arg_types=types)
        results = fill(Builder(block), *block.args)
        if not as_function:
            block.add_op(tf.YieldOp(*results, type=()))
            return Region(block)
        block.add_op(ReturnOp(*results))
        name, signature = f"f{len(self.functions)}", (types, [r.type for r in results])
        self.functions.append(FuncOp(name, signature, Region(block), "private"))
        if self.pick(True, False, False):
            self.functions[-1].attributes["tf._noinline"] = BoolAttr.from_bool(True)
        return name

    def call(self, build, x, handles):
        """It may get one variable twice, is called twice, and gives a handle back."""

        def fill(inner, y, *own):
            return [self.steps(inner, y, own), self.pick(*own)]

        name = self.body([VALUE, *[HANDLE] * 3], fill, True)
        settings = {"f": name, "config": "", "config_proto": "", "executor_type": ""}
        for _ in range(2):
            operands = x, *(self.pick(*handles) for _ in range(3))
            call = tf.StatefulPartitionedCallOp(*operands, type=[VALUE, HANDLE], **settings)
            x, handle = build.insert(call).results
            x = self.read(build, x, [handle])
        return x

    def branch(self, build, x, handles):
        total = build(tf.SumOp, x, build.ints([0]))
        condition = build(tf.GreaterOp, total, build.scalar(0.01, f32))
        operands = [x, *self.shuffled(handles)] if (as_function := self.pick(True, False)) else []

        def fill(inner, y=x, *own):
            return [self.steps(inner, y, own or handles, self.pick(0, 1, 2))]

        bodies = [self.body([v.type for v in operands], fill, as_function) for _ in range(2)]
        if not as_function:
            return build(tf.IfRegionOp, condition, type=VALUE, regions=bodies, **STATEFUL)
        names = {"then_branch": bodies[0], "else_branch": bodies[1]}
        return build(tf.IfOp, condition, *operands, type=VALUE, **names, **STATEFUL)

    def loop(self, build, x, handles):
        turns, as_function = self.pick(0, 1, 3), self.pick(True, False)

        def cond(inner, turn, y, *own):
            if self.pick(True, False):
                self.write(inner, y, own)
            return [inner(tf.LessOp, turn, inner.scalar(turns))]

        def step(inner, turn, y, *own):
            return [inner(tf.AddV2Op, turn, inner.scalar(1)), self.steps(inner, y, own), *own]

        operands = [build.scalar(0), x, *self.shuffled(handles)]
        types = [tensor_type((), i32), VALUE, *[HANDLE] * 3]
        cond, step = (self.body(types, fill, as_function) for fill in (cond, step))
        if as_function:
            loop = tf.WhileOp(*operands, type=types, cond=cond, body=step, **STATEFUL)
        else:
            loop = tf.WhileRegionOp(*operands, type=types, regions=[cond, step], **STATEFUL)
        _, x, *carried = build.insert(loop).results
        return self.read(build, x, carried)


def stateful_network(seed):
    """Its variables are arguments, or for every third seed are looked up by name."""
    program = Program(seed)
    block = Block(arg_types=[VALUE, *[HANDLE] * (0 if program.is_named else 3)])
    build, (x, *handles) = Builder(block), block.args
    handles = handles or [build(tf.VarHandleOp, type=HANDLE, shared_name=name) for name in "abc"]
    block.add_op(ReturnOp(program.steps(build, x, handles, 3)))
    main = FuncOp("main", (block.arg_types, [VALUE]), Region(block))
    return conv_opt.to_text(ModuleOp([main, *program.functions]))
