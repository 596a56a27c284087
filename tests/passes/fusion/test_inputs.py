"""What stands before a convolution folds into it, and layout reaches through a network's head."""

import numpy as np
import pytest
from support.functions import Function, names
from xdsl.dialects.builtin import f32

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.tensors import tensor_type

LOWERINGS = ["", "to-stablehlo,", "to-nchw,to-stablehlo,"]


def run(text, pipeline):
    before = conv_opt.parse(text)
    after = conv_opt.parse(conv_opt.to_text(conv_opt.run_passes(before.clone(), pipeline)))
    assert all(conv_opt.compare(before, after))
    return [name.removeprefix("stablehlo.").lower() for name in names(after)]


def convolve(f, x, padding="VALID", kind=None):
    kind, stride = kind or f.pick("plain", "grouped", "depthwise"), f.pick(1, 2)
    op = tf.DepthwiseConv2dNativeOp if kind == "depthwise" else tf.Conv2DOp
    filter = f.random(3, 2, 2 if kind == "grouped" else 4, 2 if kind == "depthwise" else 6)
    return f(op, x, filter, strides=[1, stride, stride, 1], padding=padding)


def pad(f, x, *amounts):
    return f(tf.PadOp, x, f.ints(amounts, shape=(len(amounts) // 2, 2)))


@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize("seed", range(6))
def test_pads_scales_and_shifts_fold(seed, lowering):
    f = Function(seed)
    x = f(tf.MulOp, f.argument(f.pick(2, None), 7, 8, 4), f.random(4))
    x = pad(f, x, 0, 0, *f.rng.integers(0, 4, 3).tolist(), 1, 0, 0)
    x = f(tf.RealDivOp, f(tf.SubOp, x, f.random(4)), f.random())
    ops = run(f.text(f(tf.ReluOp, convolve(f, x))), f"{lowering}lift-convs")
    assert not {"pad", "mul", "multiply", "sub", "subtract", "realdiv", "divide"} & set(ops)


@pytest.mark.parametrize("lowering", LOWERINGS)
def test_a_shift_stays_before_padding(lowering):
    f = Function()
    x = f(tf.MulOp, f(tf.SubOp, f.argument(1, 7, 8, 4), f.random(4)), f.random(4))
    ops = set(run(f.text(convolve(f, x, "SAME")), f"{lowering}lift-convs"))
    assert {"sub", "subtract"} & ops and not {"mul", "multiply"} & ops


def test_a_shift_that_would_cancel_stays():
    f = Function()
    x = f(tf.SubOp, f.argument(1, 7, 8, 4), f.numbers(300))
    assert "sub" in run(f.text(convolve(f, x)), "lift-convs")


def test_a_shift_stays_before_a_blur():
    """A blur of 1 - mask is never negative, so its root is never NaN."""
    f = Function()
    x = f(tf.SubOp, f.numbers(1), f.argument(1, 7, 8, 4))
    weights = f(tf.AbsOp, f.random(3, 3, 4, 16))
    text = f.text(f(tf.SqrtOp, f(tf.Conv2DOp, x, weights, strides=[1] * 4, padding="VALID")))
    lifted = conv_opt.run_passes(conv_opt.parse(text), "lift-convs")
    assert not conv_opt.evaluate(lifted, np.ones((1, 7, 8, 4), np.float32))[0].any()


@pytest.mark.parametrize("lowering", LOWERINGS)
def test_an_epsilon_is_not_lost_in_a_bias(lowering):
    f = Function()
    x = convolve(f, f.argument(1, 7, 8, 4), kind="plain")
    y = f(tf.AddV2Op, f(tf.SubOp, f.numbers(1), x), f.numbers(1e-9))
    lifted = conv_opt.run_passes(conv_opt.parse(f.text(y)), f"{lowering}lift-convs")
    assert "9.99999971E-10" in conv_opt.to_text(lifted)


def test_rounding_by_a_large_number_stays():
    f = Function()
    x = convolve(f, f.argument(1, 7, 8, 4))
    y = f(tf.SubOp, f(tf.AddV2Op, x, f.numbers(3 * 2**22)), f.numbers(3 * 2**22))
    lifted = conv_opt.run_passes(conv_opt.parse(f.text(y)), "lift-convs")
    (result,) = conv_opt.evaluate(lifted, f.rng.normal(size=(1, 7, 8, 4)).astype(np.float32))
    assert result.any() and (result == result.round()).all()


def test_a_causal_convolution_takes_its_padding():
    f = Function()
    x = pad(f, f(tf.MulOp, f.argument(None, 9, 4), f.random(4)), 0, 0, 2, 0, 0, 0)
    x = f(tf.ExpandDimsOp, x, f.scalar(1))
    y = f(tf.Conv2DOp, x, f.random(1, 3, 4, 5), strides=[1] * 4, padding="VALID")
    assert not {"pad", "mul"} & set(run(f.text(y), "lift-convs"))


def test_other_pads_and_quantized_layers_stay():
    f = Function()
    x = pad(f, f.argument(1, 7, 8, 3), 0, 0, 1, 1, 1, 1, 1, 0)
    x = f(
        tf.PadV2Op, convolve(f, x, kind="plain"), f.ints([0, 0, 1, 1] * 2, shape=(4, 2)), f.random()
    )
    x = f(tf.Conv2DOp, x, f.random(1, 1, 8, 4), strides=[1] * 4, padding="VALID")
    x = pad(f, f(tf.FakeQuantWithMinMaxArgsOp, x), 0, 0, 1, 1, 1, 1, 0, 0)
    module = conv_opt.run_passes(conv_opt.parse(f.text(convolve(f, x))), "lift-convs")
    assert [name for name in names(module) if "Pad" in name] == ["Pad", "PadV2", "Pad"]


def test_a_layer_keeps_its_own_bias_and_activation():
    f = Function()
    x = f(
        tf.Conv2DOp, f.argument(1, 7, 8, 3), f.random(1, 1, 3, 4), strides=[1] * 4, padding="SAME"
    )
    x = f(tf.BiasAddOp, x, f.random(4))
    x = f(tf.MulOp, f(tf.Relu6Op, f(tf.AddV2Op, x, f.numbers(3))), f.numbers(1 / 6))
    module = conv_opt.run_passes(conv_opt.parse(f.text(convolve(f, x))), "lift-convs")
    assert "conv2d_with_bias_and_hard_sigmoid" in conv_opt.to_text(module)


@pytest.mark.parametrize("op", [tf.SoftmaxOp, tf.LogSoftmaxOp])
def test_layout_crosses_a_softmax_only_to_save_transposes(op):
    def network(goes_on):
        f = Function()
        x = f(
            tf.Conv2DOp,
            f.argument(2, 7, 8, 3),
            f.random(1, 1, 3, 4),
            strides=[1] * 4,
            padding="SAME",
        )
        return f.text(convolve(f, f(op, x)) if goes_on else f(op, x))

    assert run(network(goes_on=True), "to-nchw").count("transpose") == 2
    assert run(network(goes_on=False), "to-nchw{signature=true}").count("transpose") == 0
    assert op.name[3:].lower() in run(network(goes_on=False), "to-nchw")


@pytest.mark.parametrize("before", ["", "lift-convs,", "to-stablehlo,", "to-stablehlo,lift-convs,"])
@pytest.mark.parametrize("batch", [2, None])
def test_the_transpose_before_a_flatten_joins_the_weights(before, batch):
    f = Function()
    x = convolve(f, f.argument(batch, 7, 8, 4))
    features = int(np.prod(x.type.get_shape()[1:]))
    x = f(tf.ReluOp, f.reshape(x, (None, features)))
    heads = (
        f(tf.MatMulOp, x, f.random(features, 3)),
        f(tf.MatMulOp, x, f.random(3, features), transpose_b=True),
    )
    assert run(f.text(f(tf.AddV2Op, *heads)), f"{before}to-nchw").count("transpose") == 1


def test_flattened_features_with_another_user_keep_their_order():
    f = Function()
    x = convolve(f, f.argument(2, 7, 8, 4))
    features = int(np.prod(x.type.get_shape()[1:]))
    x = f.reshape(x, (2, features))
    y = f(tf.AddV2Op, x, f(tf.MatMulOp, x, f.random(features, 1)))
    assert run(f.text(y), "to-nchw").count("transpose") == 2


@pytest.mark.parametrize("given", [(2, 7, 8, 4), (2, 7, 8, 1), (7, 8, 4)])
@pytest.mark.parametrize("shape", [None, (None,) * 4])
@pytest.mark.parametrize("kind", ["plain", "depthwise"])
def test_a_scale_that_may_broadcast_its_input_stays(kind, shape, given):
    f = Function()
    x = f.place.insert_arg(tensor_type(shape, f32), 0)
    text = f.text(convolve(f, f(tf.MulOp, x, f.random(1, 1, 1, 4), type=x.type), kind=kind))
    lifted = conv_opt.run_passes(conv_opt.parse(text), "lift-convs")
    assert {"Mul", "PartitionedCall"} <= set(names(lifted))
    image = f.rng.normal(size=given if shape is None else (1, *given)[-4:]).astype(np.float32)
    assert all(conv_opt.compare(conv_opt.parse(text), lifted, inputs=[image]))
