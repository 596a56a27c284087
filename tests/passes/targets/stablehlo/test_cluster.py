"""On generated networks: results stay, clusters can be lowered, and no two of them could be one."""

import numpy as np
import pytest
from support import stateful
from support.branching import BranchingNetwork
from support.networks import assert_same_results
from support.stateful import Program
from xdsl.dialects.builtin import i32
from xdsl.dialects.func import FuncOp

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.effects import is_pure
from conv_opt.ir.symbols import callee_of
from conv_opt.ir.tensors import tensor_type
from conv_opt.ir.walking import all_ops, inputs_of
from conv_opt.passes.general.clusters import clustered_ops, clusters_of
from conv_opt.passes.targets.stablehlo.trial import unlowerable_kinds


class ObstructedNetwork(BranchingNetwork):
    """With reversals of an axis that is only known at run time, in branches and loops too."""

    def steps(self):
        return super().steps() + [self.obstacle] * 12

    def obstacle(self, x):
        axis = self.build(tf.CastOp, self.condition(x), type=tensor_type((), i32))
        return self.build(tf.ReverseV2Op, x, self.build.reshape(axis, [1]), type=x.type)

    def same_size(self, x, filter):
        y = super().same_size(x, filter)
        return self.obstacle(y) if self.pick([True, False, False]) else y


def obstructed_network(seed):
    growing = ObstructedNetwork(np.random.default_rng(seed), seed % 4 == 0)
    for step in (growing.pick([growing.branch, growing.loop]), growing.obstacle):
        growing.images.append(step(growing.images[-1]))
    for _ in range(4):
        growing.grow()
    return growing.finish()


def assert_none_can_merge(block):
    """Each cluster waits for an op that stays, which waits for the cluster before it."""
    latest, tied, waiting = None, set(), set()
    for op in block.ops:
        before = {value.owner for value in inputs_of(op)}
        before |= set() if is_pure(op) else {other for other in tied if not is_pure(other)}
        if (callee_of(op) or "").startswith("cluster_"):
            assert latest is None or before & waiting
            latest, tied, waiting = op, {op}, set()
        elif before & tied:
            tied.add(op)
            waiting.add(op)


@pytest.mark.parametrize("seed", range(8))
def test_generated_networks(seed):
    text = obstructed_network(seed)
    module = assert_same_results(text, "cluster")
    inside = clustered_ops(module)
    assert clusters_of(module)
    assert not any(isinstance(op, tf.ConvolutionOp) for op in set(all_ops(module)) - inside)
    for block in {op.parent for op in all_ops(module) if not isinstance(op, FuncOp)}:
        assert_none_can_merge(block)
    lowered = assert_same_results(text, "cluster,to-stablehlo")
    assert clusters_of(lowered)
    assert not any(op.name.startswith("tf.") for op in clustered_ops(lowered))


class ObstructedProgram(Program):
    """Every value that it writes may have passed an op that stays."""

    def write(self, build, x, handles):
        if self.pick(True, False):
            zero = build(tf.CastOp, build(tf.LessOp, x, x), type=tensor_type((3,), i32))
            axis = build(tf.SumOp, zero, build.ints([0]), keep_dims=True)
            x = build(tf.ReverseV2Op, x, axis, type=x.type)
        return super().write(build, x, handles)


@pytest.mark.parametrize("seed", range(8, 16))
def test_several_variables(seed, monkeypatch):
    monkeypatch.setattr(stateful, "Program", ObstructedProgram)
    text = stateful.stateful_network(seed)
    assert clusters_of(assert_same_results(text, "cluster"))
    lowered = assert_same_results(text, "cluster,to-stablehlo")
    assert not any(op.name.startswith("tf.") for op in clustered_ops(lowered))


def test_listing_what_cannot_be_lowered_changes_nothing():
    text = next(text for text in map(obstructed_network, range(12)) if "resource" not in text)
    module = conv_opt.parse(text)
    assert [kind.op for kind in unlowerable_kinds(module)] == ["tf.ReverseV2"]
    assert conv_opt.to_text(module) == text
