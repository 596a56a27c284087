"""Convolutions, pooling, and ops per channel."""

import numpy as np

from support.op_case import FLOATS, Case, Operand
from support.op_cases.table import row

# Windows. Output sizes are worked out here, apart from the geometry module.


class Sliding:
    """An image and a window that fits it."""

    def __init__(self, d, paddings, dilates):
        self.rank = rank = 3 if "3D" in d.op else 2
        self.format = d.choice({2: ["NHWC", "NCHW"], 3: ["NDHWC", "NCDHW"]}[rank])
        self.padding = d.choice(paddings)
        self.window, self.strides = d.each(rank, 1, 5 - rank), d.each(rank, 1, 3)
        self.dilations = d.each(rank, 1, 2 if dilates and d.flip() else 1)
        self.pads, self.input, self.output = [], [], []
        for size, stride, dilation in zip(self.window, self.strides, self.dilations, strict=True):
            extent = (size - 1) * dilation + 1
            most = (3 if dilates else size - 1) * (self.padding == "EXPLICIT")
            self.pads.append(pads := d.each(2, 0, most))
            least = 1 if self.padding == "SAME" else max(extent - sum(pads), 1)
            self.input.append(n := least + d.randint(0, 9 - 2 * rank))
            room = n - 1 if self.padding == "SAME" else n + sum(pads) - extent
            self.output.append(room // stride + 1)

    def arrange(self, batch, sizes, channels):
        return [batch, channels, *sizes] if self.format[1] == "C" else [batch, *sizes, channels]

    @property
    def attributes(self):
        pads = sum(self.arrange([0, 0], self.pads, [0, 0]), [])
        return {
            "data_format": self.format,
            "padding": self.padding,
            "strides": self.arrange(1, self.strides, 1),
            "explicit_paddings": pads if self.padding == "EXPLICIT" else None,
        }


@row("Conv2D Conv2DBackpropInput", (*FLOATS, "i32"))
@row("Conv2DBackpropFilter Conv3D Conv3DBackpropInputV2 Conv3DBackpropFilterV2", FLOATS)
@row("DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput", FLOATS)
@row("DepthwiseConv2dNativeBackpropFilter", FLOATS)
def _(d):
    s = Sliding(d, ["SAME", "VALID"] + ["EXPLICIT"] * ("3D" not in d.op), dilates=True)
    batch, groups, (depth, width) = d.size(1, 2), d.choice([1, 1, 2, 3]), d.each(2, 1, 3)
    if "Depthwise" in d.op:
        depth, filter = 1, [*s.window, groups, width]
    else:
        filter = [*s.window, depth, groups * width]
    input = s.arrange(batch, s.input, groups * depth)
    output = s.arrange(batch, s.output, groups * width)
    x, w, dy = (d.tensor(shape, low=-2, high=2) for shape in (input, filter, output))
    if "BackpropInput" in d.op:
        short = d.op == "Conv2DBackpropInput" and groups == 1 and d.random() < 0.25
        operands = d.ints(s.input if short else input, "i32"), w, dy
    else:
        operands = (x, d.ints(filter, "i32"), dy) if "BackpropFilter" in d.op else (x, w)
    dilations = s.arrange(1, s.dilations, 1) if max(s.dilations) > 1 or d.flip() else None
    return d.case(*operands, dilations=dilations, **s.attributes)


@row("MaxPool", (*FLOATS, "i32", "i8"))
@row("MaxPoolGrad AvgPool AvgPoolGrad", FLOATS)
@row("MaxPool3D MaxPool3DGrad AvgPool3D AvgPool3DGrad", ("f32", "bf16"))
def _(d):
    explicit = d.op in ("MaxPool", "MaxPoolGrad")
    s = Sliding(d, ["SAME", "VALID"] + ["EXPLICIT"] * explicit, dilates=False)
    batch, channels = d.size(1, 2), d.randint(1, 3)
    input, output = (s.arrange(batch, sizes, channels) for sizes in (s.input, s.output))
    attributes = s.attributes | {"ksize": s.arrange(1, s.window, 1)}
    operands = [d.tensor(input)]
    if d.op.startswith("Avg") and d.op.endswith("Grad"):
        operands = [d.ints(input, "i32"), d.tensor(output)]
    elif d.op.endswith("Grad"):
        given = {name: value for name, value in attributes.items() if value is not None}
        forward = Case(d.op.removesuffix("Grad"), tuple(operands), given, (d.element,))
        operands += [Operand(forward.results[0]), d.tensor(output)]
    return d.case(*operands, **attributes)


@row("MaxPoolV2", (*FLOATS, "i32"))
def _(d):
    s = Sliding(d, ["SAME", "VALID"], dilates=False)
    input = d.tensor(s.arrange(d.size(1, 2), s.input, d.randint(1, 3)))
    window = (d.ints(s.arrange(1, sizes, 1), "i32") for sizes in (s.window, s.strides))
    return d.case(input, *window, data_format=s.format, padding=s.padding)


# Per-channel ops


@row("LRN", ("f32", "f16"))
def _(d):
    given = {"alpha": 0.125, "beta": 0.75, "bias": 2.0, "depth_radius": d.randint(0, 3)}
    x = d.tensor([*d.shape(3, 3), d.randint(1, 7)])
    return d.case(x, **{name: value for name, value in given.items() if d.flip()})


@row("BiasAdd BiasAddGrad", (*FLOATS, "i32"))
def _(d):
    format = d.choice([None, "NHWC", "NCHW"])
    shape = d.shape(3 if format == "NCHW" else 2, 5)
    bias = [d.tensor([shape[1 if format == "NCHW" else -1]])] * (d.op == "BiasAdd")
    return d.case(d.tensor(shape), *bias, data_format=format)


@row("FusedBatchNorm FusedBatchNormGrad", ("f32",))
@row("FusedBatchNormV2 FusedBatchNormV3", ("f32", "f16", "bf16"))
@row("FusedBatchNormGradV2 FusedBatchNormGradV3", ("f32", "f16", "bf16"))
def _(d):
    third, training = d.op.endswith("V3"), d.choice([None, True, False, False])
    format = d.choice(["NHWC", "NCHW"] + ["NDHWC", "NCDHW"] * third)
    shape = [d.size(2, 3), *d.each(len(format) - 1, 1, 3)]
    x, channels = d.tensor(shape), [shape[format.index("C")]]
    scale, offset, mean = (d.tensor(channels, "f32", -2, 2) for _ in range(3))
    variance = Operand(np.abs(d.tensor(channels, "f32", low=0.5).array))
    shared = {"data_format": format, "is_training": training, "epsilon": d.choice([None, 0.125])}
    if "Grad" in d.op:
        operands = d.tensor(shape), x, scale, mean, variance, *[d.tensor([], "f32")] * third
        return d.case(*operands, elements=[d.element, *["f32"] * 4], defined=3, **shared)
    return d.case(
        *(x, scale, offset, mean, variance),
        elements=[d.element, *["f32"] * (4 + third)],
        defined=3,
        exponential_avg_factor=d.choice([None, 0.25]),
        **shared,
    )
