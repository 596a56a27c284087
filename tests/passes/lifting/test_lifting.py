"""Lifting keeps results, lifts each convolution once, and is undone by -inline."""

from collections import Counter

import pytest
from hypothesis import given, settings
from support.functions import rewritten
from support.networks import assert_same_results, network, networks
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.func import Func
from xdsl.parser import Parser

import conv_opt
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.kinds import composite_kind, is_convolution
from conv_opt.passes.lifting import Chain, LiftConvs

SPOTS = "quant-lift-quantizable-spots-as-functions"
few = settings(max_examples=settings().max_examples // 3)


def count_convolutions(top):
    return sum(map(is_convolution, all_ops(top)))


def kinds(module):
    return [kind for op in all_ops(module) if (kind := composite_kind(op))]


@given(networks())
def test_lift_convs_lifts_every_convolution_once_and_keeps_results(text):
    lifted = assert_same_results(text, "lift-convs")
    main, *composites = lifted.ops
    live = conv_opt.parse(rewritten(text, "canonicalize"))
    assert count_convolutions(main) == 0
    assert list(map(count_convolutions, composites)) == [1] * count_convolutions(live)


@few
@given(networks())
@pytest.mark.parametrize("pipeline", [f"quant-prepare-lifting,{SPOTS}", f"{SPOTS}-drq"])
def test_tensorflows_passes_keep_results(pipeline, text):
    lifted = assert_same_results(text, pipeline)
    assert count_convolutions(lifted) <= count_convolutions(conv_opt.parse(text))


@few
@given(networks())
@pytest.mark.parametrize("name", ["lift-convs", SPOTS, f"{SPOTS}-drq"])
def test_a_second_run_changes_nothing(name, text):
    once = rewritten(text, name)
    assert rewritten(once, name) == once


def expressions(module):
    """What the module's only function computes, whatever the order of its ops."""
    (function,) = module.ops
    numbers = {argument: index for index, argument in enumerate(function.args)}
    found = Counter()
    for op in function.body.ops:
        properties = sorted((key, str(value)) for key, value in op.properties.items())
        key = (op.name, *properties, *(numbers[value] for value in op.operands))
        numbers |= {result: hash((key, result.index, result.type)) for result in op.results}
        found[key] += 1
    return found


@few
@given(networks())
def test_inline_undoes_lifting(text):
    plain = rewritten(text, "canonicalize")
    assert expressions(conv_opt.parse(rewritten(plain, f"{SPOTS},inline"))) == expressions(
        conv_opt.parse(plain)
    )
    # --lift-convs also folds, so its input here is one with nothing left to fold.
    folded = rewritten(text, "lift-convs,inline")
    assert "composite" not in folded
    again = assert_same_results(folded, "lift-convs,inline")
    assert expressions(again) == expressions(conv_opt.parse(folded))


@pytest.mark.parametrize("seed", range(3))
def test_ir_from_xdsls_own_parser(seed):
    text, ctx = network(seed), Context()
    ctx.load_dialect(Builtin)
    ctx.load_dialect(Func)
    conv_opt.register(ctx)
    module = Parser(ctx, text).parse_module()
    LiftConvs().apply(ctx, module)
    module.verify()
    assert rewritten(str(module), "cse") == rewritten(text, "lift-convs,cse")


RESIDUAL = """
!image = tensor<1x4x4x2xf32>
func.func @main(%x: !image, %w: tensor<1x1x2x2xf32>, %b: tensor<2xf32>) -> !image {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]}
      : (!image, tensor<1x1x2x2xf32>) -> !image
  %1 = "tf.BiasAdd"(%0, %b) : (!image, tensor<2xf32>) -> !image
  %2 = "tf.Conv2D"(%x, %w) {padding = "VALID", strides = [1, 1, 1, 1]}
      : (!image, tensor<1x1x2x2xf32>) -> !image
  %3 = "tf.BiasAdd"(%2, %b) : (!image, tensor<2xf32>) -> !image
  %4 = "tf.Sub"(%3, %1) : (!image, !image) -> !image
  %5 = "tf.Selu"(%4) : (!image) -> !image
  return %5 : !image
}
"""


def test_an_embedders_chain_takes_an_op_that_two_layers_reach_only_once():
    chain = Chain("difference", ["tf.Conv2D", "tf.BiasAdd", "tf.Sub", "tf.Selu"])
    lifted = assert_same_results(RESIDUAL, [LiftConvs.with_chains(chain)])
    assert kinds(lifted) == ["conv2d_with_bias", "difference"]
    # The table of the plain pass is as it was.
    assert kinds(assert_same_results(RESIDUAL, "lift-convs")) == ["conv2d_with_bias"] * 2


def test_an_embedders_chain_may_name_an_unknown_op_and_rename_a_row():
    chains = Chain("own", ["tf.Own"]), Chain("affine", ["tf.Conv2D", "tf.BiasAdd"])
    module = conv_opt.parse(RESIDUAL.replace("tf.Selu", "tf.Own"))
    conv_opt.run_passes(module, [LiftConvs.with_chains(*chains)])
    assert kinds(module) == ["affine", "affine", "own"]


def test_an_op_with_side_effects_is_not_lifted():
    text = RESIDUAL.replace('"tf.Selu"(%4)', '"tf.CheckNumerics"(%4) {message = "m"}')
    lifting = LiftConvs.with_chains(Chain("checked", ["tf.Sub", "tf.CheckNumerics"]))
    assert "checked" not in kinds(conv_opt.run_passes(conv_opt.parse(text), [lifting]))


@pytest.mark.parametrize(
    ("name", "ops"), [("a", []), ("a", "tf.Relu"), ("a", ["Relu"]), ("a b", ["tf.Relu"])]
)
def test_a_malformed_chain_is_refused(name, ops):
    with pytest.raises(ValueError, match=name):
        Chain(name, ops)
