"""Folding batch norm, fused or spelled out, into the layer before it."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined, declining, remark
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.dense import Elements
from conv_opt.ir.op import compatible
from conv_opt.ir.tensors import element_of, rank_of, scalar_in, shape_of
from conv_opt.lazy import np
from conv_opt.passes.fusion.per_channel import (
    Affine,
    Channels,
    affine_of,
    is_scale_or_shift,
    require_inference,
)
from conv_opt.passes.fusion.rearranged import channels_after, rearrangement_after
from conv_opt.passes.fusion.weights import (
    LAYERS,
    output_channels,
    require_finite,
    require_harmless_bias,
    scale_weights,
)
from conv_opt.passes.lifting.chains import channels_first, sole_user
from conv_opt.rewrite.builder import erase_if_dead, ops_of, retype


class _Step(NamedTuple):
    op: Operation
    total: Affine
    """Of all steps up to this one."""


def fold_batch_norms(function: FuncOp) -> None:
    """AddV2(Mul(BiasAdd(Conv2D(x, w), b), s), t)  =>  BiasAdd(Conv2D(x, w * s), b * s + t)

    All steps are combined first, so each filter is decoded and copied once.
    """
    ops = ops_of(function)
    for op in ops:
        if _looks_like_batch_norm(op):
            remark(op, "not folded: it does not follow a convolution or matrix product")
    for op in ops:
        if isinstance(op, LAYERS) and len(op.operands) > 1 and op.parent is not None:
            _fold_into(op)


def _looks_like_batch_norm(op: Operation) -> bool:
    if isinstance(op, tf.MulOp) and is_scale_or_shift(op):
        return 0 not in map(rank_of, op.operands)
    return isinstance(op, tf.BatchNormOp)


def _fold_into(layer: tf.SingleResultOp) -> None:
    rearrangement = rearrangement_after(layer)
    value = (rearrangement or layer).result
    if not (ops := _candidates(value)):
        return
    with declining(ops[0]):
        channels = output_channels(layer)
        if rearrangement is not None:
            channels = channels_after(rearrangement, channels)
        steps = _steps(value, ops, channels)
        if steps and (total := steps[-1].total).scales and total.scale is not None:
            try:
                scale_weights(layer, total.scale, channels.size)
            except (Declined, shapes.ShapeError) as reason:
                first = next(index for index, step in enumerate(steps) if step.total.scales)
                remark(steps[first].op, str(reason))
                del steps[first:]
        _replace(value, steps, channels)


def merge_biases(function: FuncOp) -> None:
    """AddV2(BiasAdd(x, b), c)  =>  BiasAdd(x, b + c), whatever x is"""
    for op in ops_of(function):
        if not isinstance(op, tf.BiasAddOp) or op.parent is None:
            continue
        rank, sizes = rank_of(op.value), shape_of(op.bias)
        # Counted from the end, the last axis needs no rank.
        if not shapes.is_static(sizes) or (rank is None and channels_first(op)):
            continue
        ops: list[Operation] = [op]
        while isinstance(user := sole_user(ops[-1].results[0]), tf.AddV2Op) and is_scale_or_shift(
            user
        ):
            ops.append(user)
        if len(ops) > 1:
            channels = Channels(rank or 2, op.channel_axis(rank or 2), sizes[0])
            _replace(op.value, _steps(op.value, ops, channels), channels)


def _candidates(value: SSAValue) -> list[Operation]:
    """The row of scales and shifts after `value`. Empty if a lone BiasAdd is all there is."""
    ops: list[Operation] = []
    while (user := sole_user(value)) is not None and is_scale_or_shift(user):
        ops.append(user)
        value = user.results[0]
    if user is None:
        for use in value.uses:
            if is_scale_or_shift(use.operation):
                remark(use.operation, "not folded: its input is shared")
    return [] if len(ops) == 1 and isinstance(ops[0], tf.BiasAddOp) else ops


def _steps(value: SSAValue, ops: list[Operation], channels: Channels) -> list[_Step]:
    """As many of the ops as can be combined. The first that cannot gets the reason."""
    steps: list[_Step] = []
    start, total = value, Affine()
    for op in ops:
        try:
            if total.underflows_with(step := affine_of(op, value, channels)):
                raise Declined("not folded: the combined scale would be too small for its type")
            _check(total, step, start, op.results[0])
            total, value = total.then(step), op.results[0]
        except (Declined, shapes.ShapeError) as reason:
            remark(op, str(reason))
            break
        steps.append(_Step(op, total))
    return steps


def _check(before: Affine, step: Affine, start: SSAValue, end: SSAValue) -> None:
    total, scalar = before.then(step), scalar_in(start)
    if scalar is None or not compatible(start.type, end.type):
        raise Declined("not folded: its result has another type than the layer's")
    if total.scale is not None and not np.isfinite(total.scale).all():
        raise Declined("not folded: its scale is not finite")
    if total.shift is not None:
        require_finite(total.shift, scalar)
    require_harmless_bias(before, step, scalar)


def _replace(value: SSAValue, steps: list[_Step], channels: Channels) -> None:
    """Puts one BiasAdd, or nothing, in place of steps whose scale is already in `value`."""
    if not steps or (len(steps) == 1 and isinstance(steps[0].op, tf.BiasAddOp)):
        return
    last, shift = steps[-1].op, steps[-1].total.shift
    result = last.results[0]
    if shift is None:
        value = retype(value, result.type)
    else:
        build = tf.TFBuilder(last)
        bias = Elements.from_array(np.asarray(shift), element_of(value)).reshaped((channels.size,))
        data_format = "NHWC" if channels.are_last else "NCHW"
        operands = value, build.constant(bias)
        add = build.insert(tf.BiasAddOp.make(*operands, type=result.type, data_format=data_format))
        if getattr(last.attributes.get("device"), "data", ""):
            add.attributes["device"] = last.attributes["device"]
        value = add.result
    result.replace_all_uses_with(value)
    erase_if_dead([result])


def decompose_batch_norm(op: tf.BatchNormOp) -> None:
    """FusedBatchNormV3(x, gamma, beta, mean, variance)  =>  x * scale + (beta - mean * scale)

    with scale = gamma * rsqrt(variance + epsilon)
    """
    require_inference(op)
    element = element_of(op.x)
    scalar = scalar_in(op.x)
    if scalar is not None and scalar.bits <= 16:
        raise Declined("not folded: spelled out in 16 bits, it could overflow or lose digits")
    if scalar is None or any(element_of(value) != element for value in op.operands):
        raise Declined("not folded: its input has another element type than its statistics")
    shapes.require(all(rank_of(v) in (1, None) for v in op.operands[1:]), "needs vectors")
    shapes.ranked(shape_of(op.x), len(op.data_format))
    build = tf.TFBuilder(op)
    try:
        spread = build(tf.AddV2Op, op.variance, build.scalar(op.epsilon, element))
        scale = build(tf.MulOp, op.scale, build(tf.RsqrtOp, spread))
        shift = build(tf.SubOp, op.offset, build(tf.MulOp, op.mean, scale))
        if channels_first(op):
            shape = (None, *[1] * (len(op.data_format) - 2))
            scale, shift = build.reshape(scale, shape), build.reshape(shift, shape)
        result = build(tf.AddV2Op, build(tf.MulOp, op.x, scale), shift, type=op.y.type)
    except shapes.ShapeError:
        build.undo()
        raise
    op.y.replace_all_uses_with(result)
    erase_if_dead([op.y])
