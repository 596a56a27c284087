"""Lowers the tf ops that have a builtin of the same meaning, within the limits of its kernel."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects.builtin import f32, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.analysis.sizes import static_int, static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp, declared_properties
from conv_opt.ir.tensors import (
    element_name,
    element_of,
    is_float,
    rank_of,
    ranked_shape,
    shape_of,
    stored_element,
    tensor_type,
    with_element,
    with_shape,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_if_dead, replace
from conv_opt.rewrite.pattern import Legalization


class Kernel(NamedTuple):
    op: type[TensorOp]
    elements: str
    """Those that its main operand may have."""
    rank: int = 8
    """The highest that it takes. An element-wise op needs it only to broadcast."""
    indices: Collection[int] = ()
    """The operands that must be i32."""


_FLOAT, _BOOL = "f32", "i1"
_NARROW = "f32 i32"
_NUMBERS = "f32 i32 i64"
_ORDERED = "f32 i8 ui8 i32 i64"
_MOVED = "f32 i8 ui8 i16 i32 i64"
_ALL = f"{_MOVED} i1"
_CASTS = f"{_ALL} f16 bf16 f64 ui16 ui32 complex<f32>"

# LRN is not here: its kernel keeps a running sum, in which one large value swamps later channels.
_ROWS = (
    *(
        Kernel(op, _FLOAT)
        for op in (
            tfl.CeilOp, tfl.CosOp, tfl.EluOp, tfl.ExpOp, tfl.FloorOp, tfl.LeakyReluOp,
            tfl.LogOp, tfl.LogSoftmaxOp, tfl.LogisticOp,
            tfl.RoundOp, tfl.RsqrtOp, tfl.SinOp, tfl.SoftmaxOp, tfl.SqrtOp, tfl.SquareOp,
            tfl.TanhOp,
        )
    ),
    Kernel(tfl.AbsOp, _NARROW),
    Kernel(tfl.CastOp, _CASTS),
    Kernel(tfl.ComplexAbsOp, "complex<f32>"),
    Kernel(tfl.ImagOp, "complex<f32>"),
    Kernel(tfl.LogicalNotOp, _BOOL),
    Kernel(tfl.NegOp, _NUMBERS),
    Kernel(tfl.RealOp, "complex<f32>"),
    Kernel(tfl.SignOp, _NARROW),

    Kernel(tfl.AddOp, _NUMBERS, 6),
    Kernel(tfl.Atan2Op, _FLOAT, -1),
    Kernel(tfl.BitwiseXorOp, "i8 ui8 i16 ui16 i32 ui32", 4),
    Kernel(tfl.DivOp, _NARROW, 5),
    Kernel(tfl.EqualOp, f"{_NUMBERS} i1", 4),
    Kernel(tfl.FloorDivOp, _NARROW, 4),
    Kernel(tfl.FloorModOp, _NUMBERS, 4),
    Kernel(tfl.GreaterEqualOp, _NUMBERS, 4),
    Kernel(tfl.GreaterOp, _NUMBERS, 4),
    Kernel(tfl.LessEqualOp, _NUMBERS, 4),
    Kernel(tfl.LessOp, _NUMBERS, 4),
    Kernel(tfl.LogicalAndOp, _BOOL, 4),
    Kernel(tfl.LogicalOrOp, _BOOL, 4),
    Kernel(tfl.MaximumOp, _NUMBERS, 5),
    Kernel(tfl.MinimumOp, _NUMBERS, 5),
    Kernel(tfl.MulOp, _NUMBERS, 6),
    Kernel(tfl.NotEqualOp, f"{_NUMBERS} i1", 4),
    Kernel(tfl.PowOp, _NARROW, 4),
    Kernel(tfl.RightShiftOp, "i8 ui8 i16 ui16 i32 ui32", 4),
    Kernel(tfl.SelectOp, _ALL),
    Kernel(tfl.SelectV2Op, _ALL, 5),
    Kernel(tfl.SquaredDifferenceOp, _FLOAT, 4),
    Kernel(tfl.SubOp, _NUMBERS, 5),

    Kernel(tfl.ArgMaxOp, "f32 i8 ui8 i32 i1", indices=[1]),
    Kernel(tfl.ArgMinOp, "f32 i8 ui8 i32 i1", indices=[1]),
    Kernel(tfl.CumsumOp, _NUMBERS, indices=[1]),
    Kernel(tfl.MeanOp, _NUMBERS, indices=[1]),
    Kernel(tfl.ReduceAllOp, _BOOL, indices=[1]),
    Kernel(tfl.ReduceAnyOp, _BOOL, indices=[1]),
    Kernel(tfl.ReduceMaxOp, _NUMBERS, indices=[1]),
    Kernel(tfl.ReduceMinOp, _NUMBERS, indices=[1]),
    Kernel(tfl.ReduceProdOp, _NUMBERS, indices=[1]),
    Kernel(tfl.SumOp, _NUMBERS, indices=[1]),
    Kernel(tfl.TopKV2Op, _ORDERED, indices=[1]),
    Kernel(tfl.UnsortedSegmentMaxOp, _NARROW, indices=[1, 2]),
    Kernel(tfl.UnsortedSegmentMinOp, _NARROW, indices=[1, 2]),
    Kernel(tfl.UnsortedSegmentProdOp, _NARROW, indices=[1, 2]),
    Kernel(tfl.UnsortedSegmentSumOp, _NARROW, indices=[1, 2]),

    Kernel(tfl.BatchToSpaceNdOp, _ORDERED, 4, [1, 2]),
    Kernel(tfl.BitcastOp, f"{_MOVED} ui16 ui32"),
    Kernel(tfl.BroadcastArgsOp, "i32 i64"),
    Kernel(tfl.BroadcastToOp, _ALL, indices=[1]),
    Kernel(tfl.ConcatenationOp, _ALL),
    Kernel(tfl.DepthToSpaceOp, _ORDERED),
    Kernel(tfl.DynamicUpdateSliceOp, "f32 i8 i32 i64 i1", indices=[2]),
    Kernel(tfl.ExpandDimsOp, _CASTS, indices=[1]),
    Kernel(tfl.FillOp, "f32 i8 i16 i32 i64 i1", indices=[0]),
    Kernel(tfl.GatherNdOp, _ALL),
    Kernel(tfl.GatherOp, _ALL),
    Kernel(tfl.MirrorPadOp, _ORDERED, indices=[1]),
    Kernel(tfl.OneHotOp, f"{_NUMBERS} i1", indices=[1]),
    Kernel(tfl.PackOp, _MOVED),
    Kernel(tfl.PadOp, _ORDERED, 5, [1]),
    Kernel(tfl.PadV2Op, _ORDERED, 5, [1]),
    Kernel(tfl.RangeOp, _NUMBERS),
    Kernel(tfl.ReshapeOp, _CASTS, indices=[1]),
    Kernel(tfl.ReverseSequenceOp, "f32 ui8 i16 i32 i64"),
    Kernel(tfl.ReverseV2Op, _ALL, indices=[1]),
    Kernel(tfl.ScatterNdOp, _ORDERED, indices=[0, 2]),
    Kernel(tfl.ShapeOp, _CASTS),
    Kernel(tfl.SliceOp, _ALL, 5, [1, 2]),
    Kernel(tfl.SpaceToBatchNdOp, _ORDERED, 4, [1, 2]),
    Kernel(tfl.SpaceToDepthOp, _ORDERED),
    Kernel(tfl.SplitOp, "f32 i8 ui8 i16 i32"),
    Kernel(tfl.SplitVOp, _MOVED, indices=[1]),
    Kernel(tfl.SqueezeOp, _CASTS),
    Kernel(tfl.StridedSliceOp, _ALL, 5, [1, 2, 3]),
    Kernel(tfl.TileOp, "f32 i8 ui8 i32 i64 i1", indices=[1]),
    Kernel(tfl.TransposeOp, _ALL, 6, [1]),
    Kernel(tfl.UnpackOp, "f32 i8 ui8 i16 i32 i1"),
    Kernel(tfl.WhereOp, "f32 i32 i64 i1"),

    Kernel(tfl.RFFT2dOp, _FLOAT),
    Kernel(tfl.ResizeBilinearOp, _FLOAT),
    Kernel(tfl.ResizeNearestNeighborOp, "f32 i8 ui8 i16"),
)  # fmt: skip

KERNELS: dict[type[Operation], Kernel] = {
    **{kernel.op.TF_OP: kernel for kernel in _ROWS if issubclass(kernel.op, tfl.TFBasedOp)},
    tf.ReluOp: Kernel(tfl.ReluOp, _FLOAT),
    tf.Relu6Op: Kernel(tfl.Relu6Op, _FLOAT),
}
KERNELS.update({tf.AddOp: KERNELS[tf.AddV2Op], tf.RealDivOp: KERNELS[tf.DivOp]})
KERNELS[tf.RintOp] = KERNELS[tf.RoundOp]

_POSITIONS: dict[type[Operation], int] = {tf.GatherNdOp: 1, tf.GatherV2Op: 1, tf.OneHotOp: 0}
"""The operand that must be i32 or i64."""
_FIXED = {"fused_activation_function": "NONE", "beta": 1.0, "offset": False}
_SMALL_INTEGERS = ("i1", "i8", "ui8", "i16", "ui16")
_COMPUTED = {*_SMALL_INTEGERS, *_NUMBERS.split()}


def keeps(op: TensorOp) -> bool:
    """Whether a builtin takes the op, or none would take its parts."""
    if not {element_name(element_of(value)) for value in (*op.operands, *op.results)} <= _COMPUTED:
        return not isinstance(op, tf.AngleOp)
    if isinstance(op, tf.MaxPoolOp | tf.AvgPoolOp):
        return element_of(op.input) == f32 and {*op.ksize[::3], *op.strides[::3]} == {1}
    with suppress(Declined, shapes.ShapeError):
        return type(op) in KERNELS and bool(_element_in(op, KERNELS[type(op)]))
    return False


def _element_in(op: TensorOp, kernel: Kernel) -> Attribute:
    """The type in which the kernel computes the op. Raises Declined for an op beyond its limits.

    Small integers that it lacks are computed in i32, and wrap around on the way back.
    """
    _check_special_limits(op)
    main, known = op.operands[op.MAIN], kernel.elements.split()
    if not isinstance(op, tf.ElementwiseOp) and len(ranked_shape(main)) > kernel.rank:
        raise Declined(f"LiteRT's kernel goes up to rank {kernel.rank}")
    if element_name(stored_element(element := element_of(main))) in known:
        return element
    if isinstance(op, tf.TransposeOp) and str(element) in ("f16", "bf16"):
        return f32  # The layout pass may have moved it past the cast of an argument or a result.
    if str(element) not in _SMALL_INTEGERS or "i32" not in known or isinstance(op, tf.BitcastOp):
        raise Declined(f"LiteRT's kernel takes no {element}")
    return i32


class LowerBuiltin(Legalization):
    """Mean(x, i64 axes) {keep_dims}  =>  mean(x, i32 axes) {keep_dims}"""

    def looks_at(self, op_class: type[Operation]) -> bool:
        return op_class in KERNELS

    def rewrite(self, op: TensorOp, build: Builder) -> None:
        kernel, b = KERNELS[type(op)], Builder(op, dialect="tf")
        op.infer()
        wide = _element_in(op, kernel)
        operands, settings = list(op.operands), _settings(op, kernel.op)
        if isinstance(op, tf.ConcatV2Op | tf.GatherV2Op):
            settings["axis"] = _constant_axis(operands.pop(), operands[0])
        for index in kernel.indices:
            operands[index] = as_i32(b, operands[index])
        if (index := _POSITIONS.get(type(op))) is not None and element_of(operands[index]) != i64:
            operands[index] = as_i32(b, operands[index])
        if isinstance(op, tf.ElementwiseOp):
            operands = _broadcast_if_needed(b, operands, kernel.rank)
        old = list(op.operands)
        replace(op, _lowered(b, op, partial(kernel.op, **settings), operands, wide))
        erase_if_dead(old)


def _lowered(
    b: Builder,
    op: TensorOp,
    make: Callable[..., TensorOp],
    operands: list[SSAValue],
    wide: Attribute,
) -> Sequence[SSAValue]:
    element = element_of(op.operands[op.MAIN])
    operands = [_cast(b, x, wide) if element_of(x) == element else x for x in operands]
    types = [with_element(t, wide) if element_of(t) == element else t for t in op.result_types]
    results = b.insert(make(*operands, type=types)).results
    return [_cast(b, x, element_of(t)) for x, t in zip(results, op.result_types, strict=True)]


def _cast(b: Builder, x: SSAValue, element: Any) -> SSAValue:
    return x if element_of(x) == element else b(tfl.CastOp, x, type=with_element(x, element))


def as_i32(b: Builder, x: SSAValue) -> SSAValue:
    """Sizes fit, and a bound that does not is beyond any size either way."""
    if element_of(x) == i32:
        return x
    if (ints := static_ints(x)) is not None and shapes.is_static(shape := shape_of(x)):
        return b.ints([min(max(n, 1 - 2**31), 2**31 - 1) for n in ints], shape=shape)
    return _cast(b, x, i32)


def _settings(op: TensorOp, kind: type[TensorOp]) -> dict[str, Any]:
    """The builtin's properties: those of the op under the builtin's names, and the counts."""
    counts = {
        "values_count": len(op.operands),
        "num": len(op.results),
        "num_splits": len(op.results),
    }
    settings: dict[str, Any] = {}
    for key in declared_properties(kind):
        name = getattr(kind, "RENAMED", {}).get(key, key)
        is_own = name in declared_properties(type(op))
        settings[key] = getattr(op, name) if is_own else (_FIXED | counts).get(key)
    return settings


def _constant_axis(axis: SSAValue, x: SSAValue) -> int:
    if (number := static_int(axis)) is None:
        raise Declined("its axis is only known at run time")
    return shapes.normal_axis(number, len(ranked_shape(x)))


def _broadcast_if_needed(b: Builder, operands: list[SSAValue], rank: int) -> list[SSAValue]:
    """Beyond the rank to which a kernel broadcasts, it needs operands of one shape."""
    given = list(map(ranked_shape, operands))
    is_alike = len(set(given)) == 1 and (shapes.is_static(given[0]) or len(set(operands)) == 1)
    if max(map(len, given)) <= rank or is_alike:
        return operands
    shape: shapes.Shape = ()
    for each in given:
        shape = shapes.broadcast(shape, each)
    if shapes.is_static(shape):
        sizes = b.ints(shape)
    else:
        sizes, *others = (_shape(b, x) for x in operands)
        for other in others:
            sizes = b(tfl.BroadcastArgsOp, sizes, other)
    return [
        x if shapes.is_static(own) and own == shape else _broadcast(b, x, sizes, shape)
        for x, own in zip(operands, given, strict=True)
    ]


def _broadcast(b: Builder, x: SSAValue, sizes: SSAValue, shape: shapes.Shape) -> SSAValue:
    return b(tfl.BroadcastToOp, x, sizes, type=with_shape(x, shape))


def _shape(b: Builder, x: SSAValue) -> SSAValue:
    return b(tfl.ShapeOp, x, type=tensor_type((rank_of(x),), i32))


def _check_special_limits(op: TensorOp) -> None:
    if getattr(op, "data_format", "NHWC") != "NHWC":
        raise Declined("LiteRT's kernel needs NHWC")
    if isinstance(op, tf.CastOp) and (
        op.Truncate or str(element_of(op.result)) not in _CASTS.split()
    ):
        raise Declined(f"LiteRT has no such cast to {element_of(op.result)}")
    if isinstance(op, tf.FloorDivOp) and is_float(op.x):
        raise Declined("LiteRT's kernel stops the model at a zero divisor")
    if isinstance(op, tf.SquaredDifferenceOp) and (rank_of(op.result) or 0) > 4:
        raise Declined("LiteRT's kernel goes up to rank 4")
    if isinstance(op, tf.BatchShuffleOp):
        rank = len(ranked_shape(op.operands[0]))
        if rank < 3 or shape_of(op.operands[1]) != (rank - 2,):
            raise Declined("LiteRT's kernel needs a block size for each spatial axis")
    if isinstance(op, tf.RFFT2DOp):
        lengths = static_ints(op.operands[1])
        if lengths is None or any(n.bit_count() != 1 for n in lengths):
            raise Declined("LiteRT's kernel needs lengths that are powers of two")
    if isinstance(op, tf.ArgReductionOp | tf.TopKV2Op):
        known = (i32,) if isinstance(op, tf.TopKV2Op) else (i32, i64)
        if (element := element_of(op.results[-1])) not in known:
            raise Declined(f"LiteRT's kernel gives no {element} indices")
    may_not_fit = isinstance(op, tf.EqualityOp) and not op.incompatible_shape_error
    if may_not_fit and not all(shapes.is_static(shape_of(x)) for x in op.operands):
        raise Declined("its operands may have shapes that don't broadcast")
