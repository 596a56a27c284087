"""Defines tf.NewConv2D: a convolution, a bias and an activation in one op.

conv-opt examples/new_conv2d.mlir --load examples/new_conv2d.py --decompose-composites
"""

from conv_opt import composite


@composite(
    "NewConv2D",
    inputs=["input_: T", "filter_: T", "bias: T"],
    attrs=[
        "stride_w: int",
        "stride_h: int",
        "dilation_w: int",
        "dilation_h: int",
        'padding: {"SAME", "VALID"}',
        'act: {"", "RELU", "RELU6", "TANH"} = ""',
        "T: {float, int8}",
    ],
    outputs=["output: T"],
)
def new_conv2d(tf, input_, filter_, bias, stride_w, stride_h, dilation_w, dilation_h, padding, act):
    if bias.dtype == "int8":  # Conv2D takes no int8, so the sums are made in int32 and wrap around.
        input_, filter_ = tf.Cast(input_, DstT="int32"), tf.Cast(filter_, DstT="int32")
    output = tf.Conv2D(
        input_,
        filter_,
        strides=[1, stride_h, stride_w, 1],
        dilations=[1, dilation_h, dilation_w, 1],
        padding=padding,
    )
    if output.dtype != bias.dtype:
        output = tf.Cast(output, DstT=bias.dtype)
    output = tf.BiasAdd(output, bias)
    if act == "RELU":
        return tf.Relu(output)
    if act == "RELU6":
        return tf.Relu6(output)
    if act == "TANH":
        return tf.Tanh(output)
    return output
