"""Reductions, and the softmax family."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, converted, static_int, static_ints
from conv_opt.dialects.tf.base import (
    FLOATS,
    QUANTIZED,
    SIGNED,
    UNSIGNED,
    PureTFOp,
    SingleResultOp,
    define_typed,
    to_ints,
)
from conv_opt.dialects.tf.bias import sum_exactly
from conv_opt.dialects.tf.checks import (
    broadcast_or_fail,
    has_rank,
    is_axis,
    literal_ints,
    require_same_type,
)
from conv_opt.dialects.tf.elementwise import ExpOp, LogOp, RealDivOp, SubOp, divide
from conv_opt.dialects.tf.permuting import known_amounts, known_axis
from conv_opt.ir import properties, shapes
from conv_opt.ir.compatibility import same_element
from conv_opt.ir.constraints import BOOL, FLOAT, INDEX, INTEGER, NUMBER, TENSOR, Satisfies, one_of
from conv_opt.ir.layout import Permutation, into_format
from conv_opt.ir.op import Checks, define_op
from conv_opt.ir.permuting import Move, PermuteInterface, reducing_move, renamed_axes, uniform_move
from conv_opt.ir.shapes import Shape, Sizes, normal_axis, require
from conv_opt.ir.tensors import element_of, rank_of, shape_of, with_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics.pooling import lowest
from conv_opt.rewrite.builder import Builder

Reduce = Callable[[Array, tuple[int, ...]], Array]


class ReductionOp(SingleResultOp, PermuteInterface):
    REDUCE: ClassVar[Reduce]

    input = operand_def(TENSOR)
    reduction_indices = operand_def(INDEX)
    keep_dims = properties.boolean(False)

    @property
    def axes(self) -> tuple[int, ...] | None:
        """Sorted and not negative. None if they, or the input's rank, are not known."""
        axes, rank = static_ints(self.reduction_indices), rank_of(self.input)
        return None if axes is None or rank is None else _normal_axes(axes, rank)

    def infer_shape(self) -> Shape:
        shape, axes = shape_of(self.input), self.axes
        if shape is None or axes is None:
            return (None,) * len(shape) if shape is not None and self.keep_dims else None
        if self.keep_dims:
            return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        return tuple(size for axis, size in enumerate(shape) if axis not in axes)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        """Flattening multiplies sizes with a Prod."""
        if not isinstance(self, ProdOp) or rank_of(self.input) != 1:
            return None
        if sizes.ints(self.reduction_indices) not in ((0,), (-1,)):
            return None
        return converted((shapes.count(sizes.static_ints(self.input)),), self.result.type)

    def evaluate(self, input: Array, indices: Array) -> Array:
        axes = _normal_axes(to_ints(indices), input.ndim)
        output = type(self).REDUCE(input, axes)
        return np.expand_dims(output, axes) if self.keep_dims else output

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        if (axes := self.axes) is None:
            return None
        dims = enumerate(sizes.dims(self.input))
        return [1 if a in axes else n for a, n in dims if self.keep_dims or a not in axes]

    def permuted(self, p: Permutation) -> Move:
        reduced = known_amounts(self.reduction_indices)
        dropped = () if self.keep_dims else reduced
        return reducing_move(self, p, dropped, constants={1: renamed_axes(reduced, p)})


def _normal_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    return tuple(sorted({normal_axis(axis, rank) for axis in axes}))


class _LogicalReductionOp(ReductionOp):
    """The only reductions whose axes TensorFlow verifies."""

    def check(self) -> None:
        require(has_rank(self.reduction_indices, 0, 1), "dimensions can only be 0D or 1D tensor")
        if (rank := rank_of(self.input)) is not None:
            for i, axis in enumerate(literal_ints(self.reduction_indices) or ()):
                require(
                    is_axis(axis, rank),
                    f"{i}-th dimension should be in the range of [-{rank}, {rank})",
                )


def _reduction(name: str, accepts: Satisfies, reduce: Reduce) -> type[ReductionOp]:
    base = _LogicalReductionOp if accepts is BOOL else ReductionOp
    members = {"name": f"tf.{name}", "REDUCE": staticmethod(reduce), "__module__": __name__}
    define = define_typed(accepts, reduction_indices=INDEX)
    return define(cast(type[ReductionOp], type(f"{name}Op", (base,), members)))


def _mean(x: Array, axes: tuple[int, ...]) -> Array:
    wide = x.astype(np.int64) if x.dtype.kind in "iu" else x
    return divide(np.asarray(sum_exactly(wide, axes)), np.asarray(prod(x.shape[a] for a in axes)))


def _highest(dtype: "np.dtype[Any]") -> Any:
    return np.iinfo(dtype).max if dtype.kind in "iu" else np.inf


_ORDERED = f"{FLOATS} {SIGNED} {UNSIGNED} {QUANTIZED}"

SumOp = _reduction("Sum", NUMBER, sum_exactly)
MeanOp = _reduction("Mean", NUMBER, _mean)
ProdOp = _reduction("Prod", NUMBER, lambda x, axes: x.prod(axes, x.dtype))
MaxOp = _reduction("Max", one_of(_ORDERED), lambda x, axes: x.max(axes, initial=lowest(x.dtype)))
MinOp = _reduction("Min", one_of(_ORDERED), lambda x, axes: x.min(axes, initial=_highest(x.dtype)))
AllOp = _reduction("All", BOOL, lambda x, axes: np.asarray(x.all(axes)))
AnyOp = _reduction("Any", BOOL, lambda x, axes: np.asarray(x.any(axes)))


class ArgReductionOp(SingleResultOp, PermuteInterface):
    """The result's type says how wide the indices are, so its constructor needs `type`."""

    input = operand_def(TENSOR)
    dimension = operand_def(INTEGER)

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def infer_shape(self) -> Shape:
        shape, axis = shape_of(self.input), static_int(self.dimension)
        if shape is None or axis is None:
            return None if shape is None else (None,) * (len(shape) - 1)
        return shapes.replaced(shape, normal_axis(axis, len(shape)))

    def permuted(self, p: Permutation) -> Move:
        axis = known_axis(self.dimension, len(p))
        return reducing_move(self, p, [axis], constants={1: (p.index(axis),)})


@define_typed(
    one_of(f"{_ORDERED} i1"), dimension=one_of("i16 i32 i64"), output=one_of("i16 i32 i64 ui16")
)
class ArgMaxOp(ArgReductionOp):
    name = "tf.ArgMax"

    def evaluate(self, input: Array, axis: Array) -> Array:
        return np.asarray(input.argmax(int(axis.item())))


@define_typed(INDEX, input=one_of(f"{_ORDERED} i1"))
class ArgMinOp(ArgReductionOp):
    name = "tf.ArgMin"

    def evaluate(self, input: Array, axis: Array) -> Array:
        return np.asarray(input.argmin(int(axis.item())))


def _log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(-1, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


class LastAxisOp(SingleResultOp, PermuteInterface):
    logits = operand_def(FLOAT)

    def check(self) -> None:
        require_same_type(self)

    def infer_shape(self) -> Shape:
        require(rank_of(self.logits) != 0, "requires operand to have rank at least 1")
        return shape_of(self.logits)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.logits)

    def permuted(self, p: Permutation) -> Move:
        if p[-1] == len(p) - 1:
            return uniform_move(self, p)
        # In 16 bits, the op sums in a wider type than its parts would.
        expands = p == into_format(True, len(p)) and element_of(self.logits) in (f32, f64)
        expansion = self._along_second_axis if expands else None
        return uniform_move(self, p, obstacle="works along the last axis", expansion=expansion)

    def _along_second_axis(self, build: Builder) -> SSAValue:
        axes = build.ints([1])
        shifted = build(SubOp, self.logits, build(MaxOp, self.logits, axes, keep_dims=True))
        powers = build(ExpOp, shifted)
        total = build(SumOp, powers, axes, keep_dims=True)
        if isinstance(self, LogSoftmaxOp):
            return build(SubOp, shifted, build(LogOp, total))
        return build(RealDivOp, powers, total)


@define_typed(FLOAT)
class SoftmaxOp(LastAxisOp):
    name = "tf.Softmax"
    CHECKS: ClassVar = Checks.OPERANDS

    def evaluate(self, logits: Array) -> Array:
        return np.exp(_log_softmax(logits))


@define_typed(FLOAT)
class LogSoftmaxOp(LastAxisOp):
    name = "tf.LogSoftmax"

    def evaluate(self, logits: Array) -> Array:
        return _log_softmax(logits)


@define_op
class SoftmaxCrossEntropyWithLogitsOp(PureTFOp):
    name = "tf.SoftmaxCrossEntropyWithLogits"
    features = operand_def(FLOAT)
    labels = operand_def(FLOAT)
    loss = result_def(FLOAT)
    backprop = result_def(FLOAT)

    def check(self) -> None:
        message = "requires features and labels to be broadcast compatible to rank two"
        shape = broadcast_or_fail(map(shape_of, self.operands), message)
        require(
            same_element(self.features, self.labels) and (shape is None or len(shape) == 2), message
        )

    def infer(self) -> Sequence[Attribute]:
        shape = shapes.ranked(shapes.broadcast(shape_of(self.features), shape_of(self.labels)), 2)
        return [with_shape(self.features, shape[:1]), with_shape(self.features, shape)]

    def evaluate(self, features: Array, labels: Array) -> tuple[Array, Array]:
        logs = _log_softmax(np.broadcast_arrays(features, labels)[0])
        return -(labels * logs).sum(-1), np.exp(logs) - labels


@define_op
class SparseSoftmaxCrossEntropyWithLogitsOp(PureTFOp):
    name = "tf.SparseSoftmaxCrossEntropyWithLogits"
    features = operand_def(FLOAT)
    labels = operand_def(INDEX)
    loss = result_def(FLOAT)
    backprop = result_def(FLOAT)

    def check(self) -> None:
        require(has_rank(self.features, 2), "requires features operand of rank two")
        require(has_rank(self.labels, 1), "requires labels operand of rank one")
        features = shape_of(self.features)
        require(
            shapes.compatible(features and features[:1], shape_of(self.labels)),
            "requires features and labels with matching first dimension",
        )

    def infer(self) -> Sequence[Attribute]:
        shape = _labelled_shape(shape_of(self.features), shape_of(self.labels))
        return [with_shape(self.features, shape[:1]), with_shape(self.features, shape)]

    def evaluate(self, features: Array, labels: Array) -> tuple[Array, Array]:
        _labelled_shape(features.shape, labels.shape)
        logs = _log_softmax(features)
        chosen = np.equal(labels[:, None], np.arange(int(features.shape[1])))
        require(chosen.any(1).all(), "has a label that is out of range")
        return -logs[chosen], np.exp(logs) - chosen


def _labelled_shape(features: Shape, labels: Shape) -> Sizes:
    shape = shapes.merge(shapes.ranked(features, 2), (*shapes.ranked(labels, 1), None))
    return shapes.ranked(shape, 2)


@define_typed(FLOAT)
class L2LossOp(SingleResultOp):
    name = "tf.L2Loss"
    input = operand_def(FLOAT)

    def infer_shape(self) -> Shape:
        return ()

    def evaluate(self, input: Array) -> Array:
        return sum_exactly(input * input, tuple(range(input.ndim))) / 2
