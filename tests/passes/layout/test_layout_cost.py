"""The cut is the cheapest there is: brute force finds none better."""

from itertools import product
from math import prod

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.tensors import shape_of, tensor_type
from conv_opt.passes.layout.mincut import SINK, SOURCE, FlowNetwork
from conv_opt.rewrite.builder import Builder

FIXED = ("tf.MaxPool", "tf.LRN", "func.return")

vertices = st.integers(0, 7)


@settings(max_examples=settings().max_examples * 4)
@given(st.lists(st.tuples(vertices, vertices, st.integers(1, 6)), min_size=6, max_size=30))
def test_source_side_is_the_smallest_cheapest_one(edges):
    network = FlowNetwork()
    free = [network.add_vertex() for _ in range(6)]
    for edge in edges:
        network.add_edge(*edge)

    def cost(side):
        return sum(size for tail, head, size in edges if tail in side and head not in side)

    picks = product([False, True], repeat=len(free))
    sides = [{SOURCE, *(v for v, on in zip(free, pick, strict=True) if on)} for pick in picks]
    assert network.source_side() == min(sides, key=lambda side: (cost(side), len(side)))


def test_a_long_chain_is_cut_at_its_narrowest_link():
    network = FlowNetwork()
    chain = [SOURCE, *(network.add_vertex() for _ in range(20_000)), SINK]
    for index in range(len(chain) - 1):
        network.add_edge(chain[index], chain[index + 1], 5 if index == 12_345 else 9)
    assert network.source_side() == set(chain[:12_346])


def random_graph(seed):
    """Pooling needs NCHW, LRN and the signature NHWC. The rest is free, and changes sizes."""
    rng = np.random.default_rng(seed)
    block = Block(arg_types=[tensor_type((2, 3, 4, 5), f32)])
    build, values = Builder(block), list(block.args)
    window = {"ksize": (1, 2, 2, 1), "strides": (1, 1, 1, 1), "padding": "SAME"}

    def pick(choices):
        return choices[rng.integers(len(choices))]

    def twin(x):
        return pick([value for value in values if value.type == x.type])

    def sizes(*rows):
        return build.ints([pick(row) for row in rows])

    steps = [
        lambda x: build(tf.MaxPoolOp, x, **window),
        lambda x: build(tf.MaxPoolOp, x, **window),
        lambda x: build(tf.LRNOp, x),
        lambda x: build(tf.AddNOp, x, twin(x), twin(x)),
        lambda x: build(tf.MulOp, x, twin(x)),
        lambda x: build(tf.TileOp, x, sizes([1], [1, 2], [1, 3], [1])),
        lambda x: build(tf.SliceOp, x, build.ints([0] * 4), sizes([2], [2, 3], [1, 4], [1, 5, 5])),
        lambda x: build(tf.SumOp, x, sizes([0]), keep_dims=True),
    ]
    while len(values) < 12:
        try:
            values.append(pick(steps)(pick(values[-4:])))
        except ValueError:
            continue
    results = [value for value in values if not value.first_use] + [pick(values)]
    block.add_op(ReturnOp(*results))
    return FuncOp("main", (block.arg_types, [value.type for value in results]), Region(block))


def cheapest_by_brute_force(function):
    block = function.body.block
    ops = [op for op in block.ops if not isinstance(op, tf.ConstOp)]
    fixed = {op: isinstance(op, tf.MaxPoolOp) for op in ops if op.name in FIXED} | {block: False}
    free = [op for op in ops if op not in fixed]
    images = [*block.args, *(result for op in ops for result in op.results)]

    def elements_moved(value, is_nchw):
        _, height, width, channels = shape = shape_of(value)
        differs = any(is_nchw[use.operation] != is_nchw[value.owner] for use in value.uses)
        return prod(shape) if differs and channels > 1 and height * width > 1 else 0

    return min(
        sum(elements_moved(value, fixed | dict(zip(free, picks, strict=True))) for value in images)
        for picks in product([False, True], repeat=len(free))
    )


@given(st.integers(0, 2**32))
def test_elements_moved_equal_brute_force(seed):
    function = random_graph(seed)
    cheapest = cheapest_by_brute_force(function)
    module = conv_opt.run_passes(ModuleOp([function]), "to-nchw")
    moved = [prod(shape_of(op.x)) for op in module.walk() if isinstance(op, tf.TransposeOp)]
    assert sum(moved) == cheapest
