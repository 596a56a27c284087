"""Runs a `Case` with TensorFlow's eager ops.

Where its CPU lacks a kernel, the case is restated in terms of kernels that it has: channels
last, one group at a time, or a filter with zeros between its taps.
"""

import re
from dataclasses import replace
from functools import partial
from inspect import signature

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.python.framework import op_def_registry

from support.op_case import DTYPES, Operand

RESULT_TYPE_ATTRIBUTES = ("DstT", "out_type", "output_type", "Tout", "dtype", "type")
RENAMED = {"squeeze_dims": "axis"}
RESULT_COUNT_ATTRIBUTES = ("num_split", "num")


def run(case):
    """What `case.results` should be."""
    if "Call" in case.op:
        return run(replace(case, op="Neg", attributes={}))
    if case.op in ("Rint", "BatchMatMulV3") and case.elements[0] in ("f16", "bf16"):
        return _in_float32(case)
    if case.op == "XlaDynamicUpdateSlice":
        return [tf.function(xla.dynamic_update_slice, jit_compile=True)(*case.inputs).numpy()]
    if case.op == "Const":
        return [tf.constant(case.attributes["value"]).numpy()]
    if case.attributes.get("data_format", "").startswith("NC") and "Bias" not in case.op:
        return _channels_last(case)
    return _convolution(case) if "Conv" in case.op else raw(case)


def raw(case):
    definition, function = op_def_registry.get(case.op), getattr(tf.raw_ops, case.op)
    variables = [tf.Variable(o.array) for o in case.operands if o.kind == "resource"]
    tensors = [v.handle for v in variables]
    tensors += [tf.constant(o.array) for o in case.operands if o.kind != "resource"]
    arguments = {RENAMED.get(k, k): _attribute(v) for k, v in case.attributes.items()}
    lists = sum(bool(a.number_attr or a.type_list_attr) for a in definition.input_arg)
    spare = (len(tensors) - len(definition.input_arg)) // max(lists, 1)
    for name, argument in zip(signature(function).parameters, definition.input_arg, strict=False):
        many = argument.number_attr or argument.type_list_attr
        taken = [tensors.pop(0) for _ in range(1 + spare if many else 1)]
        arguments[name] = taken if many else taken[0]
    for name in signature(function).parameters:
        if name in RESULT_TYPE_ATTRIBUTES:
            arguments[name] = tf.as_dtype(DTYPES[case.elements[0]])
        elif name in RESULT_COUNT_ATTRIBUTES:
            arguments[name] = len(case.elements)
    if _eigen_shifts_windows(case):
        function = tf.function(partial(function, **arguments), jit_compile=True, autograph=False)
        arguments = {}
    results = tf.nest.flatten(function(**arguments))[: len(case.elements)][: case.defined]
    return [np.asarray(result.numpy()) for result in (*results, *variables)]


def _attribute(value):
    if not isinstance(value, str) or not value.startswith("#tf_type.shape"):
        return value
    sizes = re.findall(r"[\d?]+", value)
    return tf.TensorShape(None if "*" in value else [None if n == "?" else int(n) for n in sizes])


def _eigen_shifts_windows(case):
    """Eigen's 3-D kernels crop the input where SAME needs less than no padding. XLA's do not."""
    if case.op not in ("Conv3D", "MaxPool3D", "AvgPool3D") or case.attributes["padding"] != "SAME":
        return False
    window = case.attributes.get("ksize") or (1, *case.operands[1].array.shape[:3], 1)
    return max(np.subtract(case.attributes["strides"], window)) > 1


def changed(case, arrays, **attributes):
    operands = tuple(Operand(np.asarray(array)) for array in arrays)
    return replace(case, operands=operands, attributes=case.attributes | attributes)


def _in_float32(case):
    arrays = (operand.array for operand in case.operands)
    wide = changed(case, [a if a.dtype.kind == "i" else a.astype(np.float32) for a in arrays])
    with np.errstate(over="ignore"):
        return [run(replace(wide, elements=("f32",)))[0].astype(DTYPES[case.elements[0]])]


def _channels_last(case):
    format = case.attributes["data_format"]
    rank = len(format)
    order, arrays = [0, *range(2, rank), 1], [operand.array for operand in case.operands]
    filter = None if "Conv" not in case.op else 1
    for i, array in enumerate(arrays):
        if i != filter and array.shape == (rank,) and array.dtype.kind == "i":
            arrays[i] = array[order]
        elif i != filter and array.ndim == rank:
            arrays[i] = array.transpose(order)
    attributes = {"data_format": "".join(format[axis] for axis in order)}
    for name in {"strides", "ksize", "dilations", "explicit_paddings"} & set(case.attributes):
        attributes[name] = np.reshape(case.attributes[name], (rank, -1))[order].ravel().tolist()
    first, *others = run(changed(case, arrays, **attributes))
    return [first if "Filter" in case.op else np.moveaxis(first, -1, 1), *others]


def _convolution(case):
    """Each of the three ops relates an image, a filter and an output."""
    arrays = [operand.array for operand in case.operands]
    if case.elements[0] in ("f16", "bf16"):
        return _in_float32(case)  # TensorFlow's kernels round each partial sum to 16 bits.
    image, filter, *output = arrays
    of_input, of_filter = "BackpropInput" in case.op, "BackpropFilter" in case.op
    sizes = list(filter if of_filter else filter.shape)
    dilations = case.attributes.get("dilations", [1] * len(sizes))[1:-1]
    if max(dilations) > 1:
        taps = tuple(slice(None, None, step) for step in dilations)
        sizes[:-2] = [(n - 1) * step + 1 for n, step in zip(sizes, dilations, strict=False)]
        spread = np.array(sizes, np.int32) if of_filter else np.zeros(sizes, filter.dtype)
        if not of_filter:
            spread[taps] = filter
        [result] = run(changed(case, [image, spread, *output], dilations=[1] * len(sizes)))
        return [result[taps] if of_filter else result]
    channels = image.shape[-1] if not of_input else sizes[-2] if len(image) == 2 else image[-1]
    groups = channels if "Depthwise" in case.op else channels // sizes[-2]
    if "Depthwise" in case.op and len(set(case.attributes["strides"][1:3])) == 1:
        return raw(case)
    if groups == 1 and "Depthwise" not in case.op:
        return raw(case)
    plain = replace(case, op=case.op.replace("DepthwiseConv2dNative", "Conv2D"))
    axis = -2 if "Depthwise" in case.op else -1
    columns = [
        _parts(image, groups, -1, of_input),
        _parts(filter, groups, axis, of_filter),
        *(_parts(array, groups, -1, False) for array in output),
    ]
    results = [raw(changed(plain, group))[0] for group in zip(*columns, strict=True)]
    return [np.concatenate(results, axis if of_filter else -1)]


def _parts(array, count, axis, holds_sizes):
    if not holds_sizes:
        return np.split(array, count, axis)
    sizes = array.copy()
    sizes[axis] //= count
    return [sizes] * count
