"""The builtin ops that differ from a tf op in little more than their names."""

from collections.abc import Sequence
from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, result_def, var_operand_def, var_result_def

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf
from conv_opt.dialects.tfl.tf_based import SingleTFBasedOp, TFBasedOp
from conv_opt.ir import properties
from conv_opt.ir.constraints import INDEX, TENSOR
from conv_opt.ir.dense import DenseAttr, Elements, VerbatimAttr
from conv_opt.ir.interfaces import RearrangeInterface, ReshapeInterface
from conv_opt.ir.layout import Permutation, is_permutation
from conv_opt.ir.op import Checks, TensorOp, define_op
from conv_opt.ir.permuting import ElementwiseInterface, TransposeInterface
from conv_opt.ir.shapes import require
from conv_opt.lazy import Array, np


class _Row(TFBasedOp):
    COUNT: ClassVar[str] = ""
    """The property that repeats the number of its results, or else of its operands."""

    def check(self) -> None:
        if self.COUNT:
            count = len(self.operands if self.COUNT == "values_count" else self.results)
            require(getattr(self, self.COUNT) == count, f"needs {self.COUNT} to be {count}")
        with self.as_tf() as tf_op:
            tf_op.check()


def _row(
    name: str, tf_op: type[TensorOp], operands: str, results: str = "output", **members: Any
) -> type[TFBasedOp]:
    """A name that ends in * stands for any number of operands or results."""
    for key, shared in members.items():
        if isinstance(shared, properties.Property):  # Each knows its name, so it is not shared.
            members[key] = _copy(cast(properties.Property[Any], shared))
    for names, one, many in (
        (operands, operand_def, var_operand_def),
        (results, result_def, var_result_def),
    ):
        members |= {n.rstrip("*"): (many if "*" in n else one)(TENSOR) for n in names.split()}
    members |= {"name": f"tfl.{name}", "TF_OP": tf_op, "MAIN": tf_op.MAIN, "__module__": __name__}
    members["__annotations__"] = {key: ClassVar[Any] for key in members if key.isupper()}
    bases = (_Row, ElementwiseInterface) if issubclass(tf_op, ElementwiseInterface) else (_Row,)
    return define_op(
        cast(type[TFBasedOp], type(f"{name.title().replace('_', '')}Op", bases, members))
    )


def _copy(field: properties.Property[Any]) -> properties.Property[Any]:
    return properties.Property(field.description, field.decode, field.encode, field.default)


def _mirror_mode() -> properties.Property[str]:
    modes = {f"#tfl<mirror_pad_attr {mode}>": mode for mode in ("REFLECT", "SYMMETRIC")}

    def decode(attribute: Attribute) -> str:
        if (mode := modes.get(str(attribute))) is None:
            raise TypeError("expected REFLECT or SYMMETRIC")
        return mode

    def encode(mode: str) -> Attribute:
        return VerbatimAttr((f"#tfl<mirror_pad_attr {mode}>", None))

    return properties.Property("mirror pad mode", decode, encode)


_INT, _REAL = properties.integer(bits=32), properties.real()
_BOOL, _FALSE = properties.boolean(), properties.boolean(False)
_RESIZE: dict[str, Any] = {"align_corners": _BOOL, "half_pixel_centers": _FALSE}


def _on_stored(op: TFBasedOp, x: Array) -> Array:
    """The runtime's casts take no notice of scales."""
    return op.compute(x)


AbsOp = _row("abs", tf.AbsOp, "x")
CastOp = _row("cast", tf.CastOp, "input", evaluate=_on_stored)
CeilOp = _row("ceil", tf.CeilOp, "x")
ComplexAbsOp = _row("complex_abs", tf.ComplexAbsOp, "input")
CosOp = _row("cos", tf.CosOp, "x")
EluOp = _row("elu", tf.EluOp, "x")
ExpOp = _row("exp", tf.ExpOp, "x")
FloorOp = _row("floor", tf.FloorOp, "x")
ImagOp = _row("imag", tf.ImagOp, "input")
LeakyReluOp = _row("leaky_relu", tf.LeakyReluOp, "input", alpha=_REAL)
LogOp = _row("log", tf.LogOp, "x")
LogicalNotOp = _row("logical_not", tf.LogicalNotOp, "lhs")
LogisticOp = _row("logistic", tf.SigmoidOp, "x")
NegOp = _row("neg", tf.NegOp, "x")
RealOp = _row("real", tf.RealOp, "input")
RoundOp = _row("round", tf.RoundOp, "x")
RsqrtOp = _row("rsqrt", tf.RsqrtOp, "x")
SignOp = _row("sign", tf.SignOp, "x")
SinOp = _row("sin", tf.SinOp, "x")
SqrtOp = _row("sqrt", tf.SqrtOp, "x")
SquareOp = _row("square", tf.SquareOp, "x")
TanhOp = _row("tanh", tf.TanhOp, "input")
ZerosLikeOp = _row("zeros_like", tf.ZerosLikeOp, "input")

AddNOp = _row("add_n", tf.AddNOp, "inputs*")
Atan2Op = _row("atan2", tf.Atan2Op, "y x")
BitwiseXorOp = _row("bitwise_xor", tf.BitwiseXorOp, "lhs rhs")
EqualOp = _row("equal", tf.EqualOp, "x y")
FloorDivOp = _row("floor_div", tf.FloorDivOp, "lhs rhs")
FloorModOp = _row("floor_mod", tf.FloorModOp, "lhs rhs")
GreaterOp = _row("greater", tf.GreaterOp, "lhs rhs")
GreaterEqualOp = _row("greater_equal", tf.GreaterEqualOp, "lhs rhs")
LessOp = _row("less", tf.LessOp, "lhs rhs")
LessEqualOp = _row("less_equal", tf.LessEqualOp, "lhs rhs")
LogicalAndOp = _row("logical_and", tf.LogicalAndOp, "lhs rhs")
LogicalOrOp = _row("logical_or", tf.LogicalOrOp, "lhs rhs")
MaximumOp = _row("maximum", tf.MaximumOp, "lhs rhs")
MinimumOp = _row("minimum", tf.MinimumOp, "lhs rhs")
NotEqualOp = _row("not_equal", tf.NotEqualOp, "lhs rhs")
PowOp = _row("pow", tf.PowOp, "lhs rhs")
RightShiftOp = _row("right_shift", tf.RightShiftOp, "lhs rhs")
SelectOp = _row("select", tf.SelectOp, "condition x y")
SelectV2Op = _row("select_v2", tf.SelectV2Op, "condition x y")
SquaredDifferenceOp = _row("squared_difference", tf.SquaredDifferenceOp, "lhs rhs")

ArgMaxOp = _row("arg_max", tf.ArgMaxOp, "input dim")
ArgMinOp = _row("arg_min", tf.ArgMinOp, "input dim")
CumsumOp = _row("cumsum", tf.CumsumOp, "input axis", exclusive=_FALSE, reverse=_FALSE)
LogSoftmaxOp = _row("log_softmax", tf.LogSoftmaxOp, "input")
MeanOp = _row("mean", tf.MeanOp, "input axis", keep_dims=_BOOL)
ReduceAllOp = _row("reduce_all", tf.AllOp, "input reduction_indices", keep_dims=_FALSE)
ReduceAnyOp = _row("reduce_any", tf.AnyOp, "input reduction_indices", keep_dims=_FALSE)
ReduceMaxOp = _row("reduce_max", tf.MaxOp, "input axes", keep_dims=_BOOL)
ReduceMinOp = _row("reduce_min", tf.MinOp, "input axes", keep_dims=_BOOL)
ReduceProdOp = _row("reduce_prod", tf.ProdOp, "input axes", keep_dims=_BOOL)
SumOp = _row("sum", tf.SumOp, "input axes", keep_dims=_BOOL)
TopKV2Op = _row("topk_v2", tf.TopKV2Op, "input k", "values indices")

_SEGMENTS = "input segment_ids num_segments"
UnsortedSegmentMaxOp = _row("unsorted_segment_max", tf.UnsortedSegmentMaxOp, _SEGMENTS)
UnsortedSegmentMinOp = _row("unsorted_segment_min", tf.UnsortedSegmentMinOp, _SEGMENTS)
UnsortedSegmentProdOp = _row("unsorted_segment_prod", tf.UnsortedSegmentProdOp, _SEGMENTS)
UnsortedSegmentSumOp = _row("unsorted_segment_sum", tf.UnsortedSegmentSumOp, _SEGMENTS)

BatchToSpaceNdOp = _row("batch_to_space_nd", tf.BatchToSpaceNDOp, "input block_shape indices")
BitcastOp = _row("bitcast", tf.BitcastOp, "input", evaluate=_on_stored)
BroadcastArgsOp = _row("broadcast_args", tf.BroadcastArgsOp, "s0 s1")
BroadcastToOp = _row("broadcast_to", tf.BroadcastToOp, "input shape")
DepthToSpaceOp = _row("depth_to_space", tf.DepthToSpaceOp, "input", block_size=_INT)
DynamicUpdateSliceOp = _row(
    "dynamic_update_slice", tf.XlaDynamicUpdateSliceOp, "operand update start_indices"
)
ExpandDimsOp = _row("expand_dims", tf.ExpandDimsOp, "input dim")
FillOp = _row("fill", tf.FillOp, "dims input")
GatherNdOp = _row("gather_nd", tf.GatherNdOp, "params indices")
MirrorPadOp = _row("mirror_pad", tf.MirrorPadOp, "input pad", mode=_mirror_mode())
OneHotOp = _row("one_hot", tf.OneHotOp, "indices depth on_value off_value", axis=_INT)
PackOp = _row("pack", tf.PackOp, "values*", axis=_INT, values_count=_INT, COUNT="values_count")
PadV2Op = _row("padv2", tf.PadV2Op, "input padding constant_values")
RangeOp = _row("range", tf.RangeOp, "start limit delta")
RankOp = _row("rank", tf.RankOp, "input")
ReverseSequenceOp = _row(
    "reverse_sequence", tf.ReverseSequenceOp, "input seq_lengths", batch_dim=_INT, seq_dim=_INT
)
ReverseV2Op = _row("reverse_v2", tf.ReverseV2Op, "input axis")
ScatterNdOp = _row("scatter_nd", tf.ScatterNdOp, "indices updates shape")
ShapeOp = _row("shape", tf.ShapeOp, "input")
SliceOp = _row("slice", tf.SliceOp, "input begin size")
SpaceToBatchNdOp = _row("space_to_batch_nd", tf.SpaceToBatchNDOp, "input block_shape paddings")
SpaceToDepthOp = _row("space_to_depth", tf.SpaceToDepthOp, "input", block_size=_INT)
SplitOp = _row(
    "split", tf.SplitOp, "split_dim value", "outputs*", num_splits=_INT, COUNT="num_splits"
)
SplitVOp = _row(
    "split_v",
    tf.SplitVOp,
    "value size_splits split_dim",
    "outputs*",
    num_splits=_INT,
    COUNT="num_splits",
)
SqueezeOp = _row("squeeze", tf.SqueezeOp, "input", squeeze_dims=properties.integers(()))
TileOp = _row("tile", tf.TileOp, "input multiples")
UnpackOp = _row("unpack", tf.UnpackOp, "input", "outputs*", axis=_INT, num=_INT, COUNT="num")
WhereOp = _row("where", tf.WhereOp, "condition")

BatchMatMulOp = _row(
    "batch_matmul",
    tf.BatchMatMulV2Op,
    "x y",
    adj_x=_FALSE,
    adj_y=_FALSE,
    asymmetric_quantize_inputs=_FALSE,
)
LocalResponseNormalizationOp = _row(
    "local_response_normalization",
    tf.LRNOp,
    "input",
    radius=_INT,
    bias=_REAL,
    alpha=_REAL,
    beta=_REAL,
    RENAMED={"radius": "depth_radius"},
)
ResizeBilinearOp = _row("resize_bilinear", tf.ResizeBilinearOp, "input size", **_RESIZE)
ResizeNearestNeighborOp = _row(
    "resize_nearest_neighbor", tf.ResizeNearestNeighborOp, "input size", **_RESIZE
)
RFFT2dOp = _row("rfft2d", tf.RFFT2DOp, "input fft_length")


@define_op
class TransposeOp(SingleTFBasedOp, RearrangeInterface, TransposeInterface):
    name = "tfl.transpose"
    TF_OP: ClassVar = tf.TransposeOp
    input = operand_def(TENSOR)
    perm = operand_def(INDEX)

    def constant_permutation(self) -> Permutation | None:
        axes = static_ints(self.perm)
        return axes if axes and is_permutation(axes) else None


@define_op
class ReshapeOp(SingleTFBasedOp, ReshapeInterface):
    name = "tfl.reshape"
    TF_OP: ClassVar = tf.ReshapeOp
    input = operand_def(TENSOR)
    shape = operand_def(INDEX)


@define_op
class PadOp(SingleTFBasedOp):
    name = "tfl.pad"
    TF_OP: ClassVar = tf.PadOp
    CHECKS: ClassVar = Checks.NOTHING
    input = operand_def(TENSOR)
    padding = operand_def(INDEX)


@define_op
class StridedSliceOp(SingleTFBasedOp):
    name = "tfl.strided_slice"
    TF_OP: ClassVar = tf.StridedSliceOp
    input = operand_def(TENSOR)
    begin = operand_def(INDEX)
    end = operand_def(INDEX)
    strides = operand_def(INDEX)
    begin_mask = properties.integer(bits=32)
    ellipsis_mask = properties.integer(bits=32)
    end_mask = properties.integer(bits=32)
    new_axis_mask = properties.integer(bits=32)
    offset = properties.boolean(False)
    shrink_axis_mask = properties.integer(bits=32)

    def tf_settings(self) -> dict[str, Any]:
        require(not self.offset, "has ends that count from its begins, which we don't model")
        return super().tf_settings()


class _AxisOp(SingleTFBasedOp):
    """Its tf op takes the axis as a last operand."""

    axis = properties.integer(bits=32)

    def tf_operands(self) -> Sequence[SSAValue]:
        axis = tf.ConstOp(value=DenseAttr(Elements.from_values([self.axis], (), i32)))
        return [*self.operands, axis.result]

    def compute(self, *operands: Array) -> Any:
        return super().compute(*operands, np.array(self.axis))


@define_op
class ConcatenationOp(_AxisOp):
    name = "tfl.concatenation"
    TF_OP: ClassVar = tf.ConcatV2Op
    values = var_operand_def(TENSOR)
    fused_activation_function = properties.string(among=("NONE",))


@define_op
class GatherOp(_AxisOp):
    name = "tfl.gather"
    TF_OP: ClassVar = tf.GatherV2Op
    params = operand_def(TENSOR)
    indices = operand_def(TENSOR)
    batch_dims = properties.integer(0, bits=32)


@define_op
class SoftmaxOp(SingleTFBasedOp):
    name = "tfl.softmax"
    TF_OP: ClassVar = tf.SoftmaxOp
    input = operand_def(TENSOR)
    beta = properties.real()

    def compute(self, *operands: Array) -> Any:
        return super().compute(operands[0] * self.beta)


@define_op
class NonMaxSuppressionV4Op(TFBasedOp):
    """The indices are always padded with zeros. An overlap of just the threshold suppresses."""

    name = "tfl.non_max_suppression_v4"
    TF_OP: ClassVar = tf.NonMaxSuppressionV4Op
    boxes = operand_def(TENSOR)
    scores = operand_def(TENSOR)
    max_output_size = operand_def(TENSOR)
    iou_threshold = operand_def(TENSOR)
    score_threshold = operand_def(TENSOR)
    selected_indices = result_def(TENSOR)
    valid_outputs = result_def(TENSOR)

    def tf_settings(self) -> dict[str, Any]:
        return {"pad_to_max_output_size": True}

    def compute(self, *operands: Array) -> Any:
        below = np.maximum(np.nextafter(operands[3], np.float32(-1)), 0)
        return super().compute(*operands[:3], below, operands[4])
