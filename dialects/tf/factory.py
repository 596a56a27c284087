"""How dialect-neutral passes write tf ops."""

from collections.abc import Sequence
from typing import Any, cast

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt import registry
from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects.tf.base import ConstOp
from conv_opt.dialects.tf.bias import BiasAddOp
from conv_opt.dialects.tf.calls import PartitionedCallOp
from conv_opt.dialects.tf.copies import CastOp
from conv_opt.dialects.tf.elementwise import AddV2Op
from conv_opt.dialects.tf.gathering import GatherV2Op
from conv_opt.dialects.tf.joining import PackOp
from conv_opt.dialects.tf.reshaping import ExpandDimsOp, ReshapeOp, SqueezeOp, TransposeOp
from conv_opt.dialects.tf.sizes import DataFormatVecPermuteOp, vector_permutation
from conv_opt.ir import shapes
from conv_opt.ir.dense import Elements
from conv_opt.ir.layout import Permutation, into_format, is_identity, permute, permute_rows
from conv_opt.ir.shapes import Size, Sizes
from conv_opt.ir.tensors import element_of, rank_of, ranked_shape, shape_of, with_shape
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype
from conv_opt.rewrite.factory import OpFactory


class TFFactory(OpFactory):
    def materialize_constant(self, value: Attribute, type: Attribute) -> Operation | None:
        return ConstOp(value=value, type=type)

    def transpose(self, build: Builder, x: SSAValue, permutation: Sequence[int]) -> SSAValue:
        return build(TransposeOp, x, build.ints(permutation, i64))

    def reshape(self, build: Builder, x: SSAValue, shape: Sequence[Size]) -> SSAValue:
        return build(ReshapeOp, x, build.ints([-1 if size is None else size for size in shape]))

    def reshape_ones(self, build: Builder, x: SSAValue, old: Sizes, new: Sizes) -> SSAValue:
        if None not in new or (new.count(None) == 1 and 0 not in new):
            return retype(self.reshape(build, x, new), with_shape(x, new))
        # A Reshape's constant cannot say this.
        if ones := [axis for axis, size in enumerate(old) if size == 1]:
            x = build(SqueezeOp, x, squeeze_dims=ones)
        for axis, size in enumerate(new):
            if size == 1:
                x = build(ExpandDimsOp, x, build.ints([axis], shape=()))
        return x

    def cast(self, build: Builder, x: SSAValue, type: Attribute) -> SSAValue:
        return build(CastOp, x, type=type, Truncate=False)

    def permute_rows(self, build: Builder, rows: SSAValue, permutation: Permutation) -> SSAValue:
        """With as little work at run time as possible."""
        p = permutation
        if earlier := vector_permutation(rows.owner, len(p)):
            rows, p = cast(Operation, rows.owner).operands[0], permute(earlier, p)
        if is_identity(p):
            return rows
        ints, shape, pack = static_ints(rows), shape_of(rows), rows.owner
        if ints and shapes.is_static(shape) and shape[:1] == (len(p),):
            return build.ints(permute_rows(ints, p), element_of(rows), shape)
        if isinstance(pack, PackOp) and pack.axis == 0 and len(pack.values) == len(p):
            return build(PackOp, *permute(pack.values, p), axis=0, type=rows.type)
        # TensorFlow's shape inference sees through GatherV2, but not through DataFormatVecPermute.
        # Only the latter also takes a vector that turns out to hold just a height and a width.
        return (_gathered if shape == (len(p),) else permute_at_run_time)(build, rows, p)

    def add_bias(
        self, build: Builder, x: SSAValue, bias: SSAValue, axis: int, type: Attribute
    ) -> SSAValue:
        if axis in (-1, 1):
            data_format = "NHWC" if axis == -1 else "NCHW"
            return build(BiasAddOp, x, bias, type=type, data_format=data_format)
        # A layer of another dialect may have its channels anywhere.
        ones = [1] * (len(ranked_shape(x)) - 1 - axis)
        return build(AddV2Op, x, self.reshape(build, bias, (None, *ones)), type=type)

    def quantize(self, build: Builder, x: SSAValue, type: Attribute) -> SSAValue:
        return build(_cast_op("qcast"), x, type=type)

    def dequantize(self, build: Builder, x: SSAValue, type: Attribute) -> SSAValue:
        return build(_cast_op("dcast"), x, type=type)

    def quantized_constant(self, build: Builder, stored: Elements, type: Attribute) -> SSAValue:
        return build(_cast_op("scast"), build.constant(stored), type=type)

    def call(
        self, name: str, operands: Sequence[SSAValue], types: Sequence[Attribute]
    ) -> Operation:
        settings: dict[str, Any] = {"config": "", "config_proto": "", "executor_type": ""}
        return PartitionedCallOp(*operands, type=types, f=name, **settings)


def _cast_op(name: str) -> type[Operation]:
    """Of the `quantization` dialect, which few modules need to load."""
    ops = registry.load_dialect("quantization").operations
    return next(op for op in ops if op.name == f"quantization.{name}")


def permute_at_run_time(build: Builder, rows: SSAValue, p: Permutation) -> SSAValue:
    for target, source in (("NCHW", "NHWC"), ("NHWC", "NCHW")):
        if (
            p == into_format(target == "NCHW", 4)
            and rank_of(rows) != 2
            and element_of(rows) in (i32, i64)
        ):
            return build(DataFormatVecPermuteOp, rows, dst_format=target, src_format=source)
    return _gathered(build, rows, p)


def _gathered(build: Builder, rows: SSAValue, p: Permutation) -> SSAValue:
    return build(GatherV2Op, rows, build.ints(p), build.ints([0], shape=()), type=rows.type)
