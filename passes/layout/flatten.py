"""The transpose before a Flatten, folded into the weights of the dense layers after it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.effects import is_pure
from conv_opt.ir.interfaces import ReshapeInterface
from conv_opt.ir.layers import LayerInterface
from conv_opt.ir.layout import Permutation, inverse, is_identity
from conv_opt.ir.permuting import (
    ElementwiseInterface,
    SizeQueryInterface,
    TransposeInterface,
    permutation_of,
)
from conv_opt.ir.symbols import body_of, callee_of
from conv_opt.ir.tensors import rank_of, scalar_in, shape_of
from conv_opt.lazy import np
from conv_opt.passes.fusion.weights import ChannelWeights
from conv_opt.passes.layout.editing import viewed_constant
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import behind_copies
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern

_MAX_OPS = 16
"""How many element-wise ops may stand between the Flatten and its dense layers."""


@dataclass
class FoldFlattenedTranspose(Pattern):
    """MatMul(Reshape(Transpose(x)), w)    =>    MatMul(Reshape(x), w with its rows reordered)"""

    ROOT = ReshapeInterface

    functions: Mapping[str, FuncOp]

    def rewrite(self, op: ReshapeInterface, build: Builder) -> None:
        transposed = op.operands[0]
        if not isinstance(transpose := transposed.owner, TransposeInterface):
            return
        p, shape = permutation_of(transpose), shape_of(transposed)
        if not (op.TAKES_ANY_SHAPE and transposed.has_one_use() and p and shape):
            return
        layers = list(self._dense_layers(op.results[0]))
        found = [weights for weights in layers if weights]
        features = {weights.elements.shape[weights.axis] for weights in found}
        if len(found) < len(layers) or len(features) != 1 or len(p) != len(shape):
            return
        if (rows := _row_order(shape, p, features.pop())) is None:
            return
        for weights in found:
            weights.reorder(rows, build.dialect)
        set_operand(op, 0, transpose.operands[0])

    def _dense_layers(self, flat: SSAValue) -> Iterator[ChannelWeights | None]:
        """None stands for any other user that minds the order of the features."""
        values = [flat]
        for value in values:
            for use in value.uses:
                op = use.operation
                if len(values) < _MAX_OPS and _treats_all_alike(op, value):
                    values.append(op.results[0])
                elif not isinstance(op, SizeQueryInterface):
                    yield self._weights(op, use.index)

    def _weights(self, op: Operation, index: int) -> ChannelWeights | None:
        """Of a matrix product, or of a call that only hands two of its operands to one."""
        product, input, operand = op, op.operands[index], 1
        if (callee := self.functions.get(callee_of(op) or "")) and (body := body_of(callee)):
            if len(body.args) != len(op.operands):
                return None
            product = (input := body.args[index]).get_user_of_unique_use()
            second = product.operands[-1] if product else None
            if second is None or second not in body.args or not second.has_one_use():
                return None
            operand = list[SSAValue](body.args).index(second)
        if not isinstance(product, LayerInterface) or product.operands[0] is not input:
            return None
        axes, rank = product.contracted_axes(), rank_of(input)
        if axes is None or rank is None or axes[0] != rank - 1 or operand == index:
            return None
        elements = _constant_behind(op.operands[operand])
        fits = elements is not None and len(elements.shape) == rank_of(product.operands[1])
        return ChannelWeights(op, operand, elements, axes[1]) if elements and fits else None


def _treats_all_alike(op: Operation, x: SSAValue) -> bool:
    if len(op.results) != 1 or not is_pure(op) or shape_of(op.results[0]) != shape_of(x):
        return False
    others = [compact_constant(value) for value in op.operands if value is not x]
    elementwise = isinstance(op, ElementwiseInterface) and scalar_in(op.results[0]) is not None
    copies = behind_copies(op.results[0]) is behind_copies(x)
    return copies or (elementwise and all(constant and constant.is_splat for constant in others))


def _constant_behind(value: SSAValue) -> Elements | None:
    """Frozen graphs read their weights through Identity, and PyTorch transposes them."""
    value = behind_copies(value)
    if not (isinstance(op := value.owner, TransposeInterface) and (p := permutation_of(op))):
        return constant_of(value)
    elements = constant_of(behind_copies(op.operands[0]))
    return viewed_constant(elements, p) if elements and len(elements.shape) == len(p) else None


def _row_order(shape: shapes.Sizes, p: Permutation, features: int) -> list[int] | None:
    """For each feature of the tensor before the transpose, where it stands after that."""
    for start in range(len(shape)):
        tail = shape[start:]
        if is_identity(p[:start]) and shapes.is_static(tail) and prod(tail) == features:
            back = inverse([axis - start for axis in p[start:]])
            return np.arange(features).reshape(tail).transpose(back).ravel().tolist()
    return None
