"""Transposes around one tf op, as TensorFlow's passes write them."""

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.ir.layout import Permutation
from conv_opt.ir.tensors import rank_of
from conv_opt.passes.layout.editing import viewed_type
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import restore


def transposed(build: Builder, value: SSAValue, perm: SSAValue) -> SSAValue:
    """A tensor of unknown rank gives another, as in TensorFlow."""
    return build(tf.TransposeOp, value, perm, type=value.type if rank_of(value) is None else None)


def transpose_back(build: Builder, result: SSAValue, p: Permutation, back: SSAValue) -> SSAValue:
    """Permutes a result's type by `p`, and gives its users the old form through a transpose."""
    return restore(
        result,
        viewed_type(result, p),
        lambda new, type: build(tf.TransposeOp, new, back, type=type),
    )
