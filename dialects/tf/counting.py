"""Ops that sort numbers into bins or segments, and count or combine them there."""

from typing import Any, ClassVar

from xdsl.dialects.builtin import ArrayAttr, FloatAttr, i1, i32
from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, static_int
from conv_opt.dialects.tf.base import SingleResultOp, define_typed
from conv_opt.dialects.tf.checks import has_rank, literal_ints, require_same_shape, same_size
from conv_opt.dialects.tf.elementwise import ElementwiseOp
from conv_opt.dialects.tf.undeclared import undeclared
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import BOOL, FLOAT32, INDEX, INT32, NUMBER, REAL, TENSOR, one_of
from conv_opt.ir.layout import Permutation
from conv_opt.ir.permuting import Move, PermuteInterface, uniform_move
from conv_opt.ir.shapes import Shape, Size, ranked, require
from conv_opt.ir.tensors import dtype_of, element_of, is_integer, ranked_shape, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import check_size

_COUNTABLE = one_of("f32 f64 i32 i64")


def _filled(shape: Shape, value: Any, like: Array) -> Array:
    check_size(shape)
    return np.full([size or 0 for size in shape or ()], value, like.dtype)


class SegmentOp(SingleResultOp, PermuteInterface):
    """Combines the slices of `data` that have the same id. Those with a negative id are dropped."""

    UFUNC: ClassVar[str]

    data = operand_def(TENSOR)
    segment_ids = operand_def(INDEX)
    num_segments = operand_def(INDEX)

    def check(self) -> None:
        require(has_rank(self.num_segments, 0), "number of segments should be a 0-D tensor")
        self._shape_for(shape_of(self.data), shape_of(self.segment_ids), None)
        for count in literal_ints(self.num_segments) or ():
            require(count >= 0, "num of segments cannot be negative")

    def _shape_for(self, data: Shape, ids: Shape, count: Size) -> Shape:
        require((count or 0) >= 0, "num of segments cannot be negative")
        if data is None or ids is None:
            return None
        require(
            len(ids) <= len(data),
            "requires segment ids rank to be less than or equal to data's rank",
        )
        for axis, (a, b) in enumerate(zip(ids, data, strict=False)):
            require(
                same_size(a, b),
                "requires segment ids shape to be a prefix of data shape, "
                f"but dimension #{axis} differs: {a} vs. {b}",
            )
        return (count, *data[len(ids) :])

    def infer_shape(self) -> Shape:
        count = static_int(self.num_segments)
        return self._shape_for(shape_of(self.data), shape_of(self.segment_ids), count)

    def initial(self) -> Any:
        """What a segment without slices holds. Unlike in a reduction, it is finite."""
        if self.UFUNC in ("add", "multiply"):
            return int(self.UFUNC == "multiply")
        if is_integer(self.data):
            limits = np.iinfo(dtype_of(self.data))
            return limits.min if self.UFUNC == "maximum" else limits.max
        return largest_float(dtype_of(self.data)) * (-1 if self.UFUNC == "maximum" else 1)

    def evaluate(self, data: Array, ids: Array, count: Array) -> Array:
        output = _filled(self._shape_for(data.shape, ids.shape, count.item()), self.initial(), data)
        require((ids < len(output)).all(), "has an id that is out of range")
        getattr(np, self.UFUNC).at(output, ids[ids >= 0], data[ids >= 0])
        return output

    def permuted(self, p: Permutation) -> Move:
        require(len(ranked_shape(self.segment_ids)) == 1, "has ids with several axes")
        require(p[:1] == (0,), "needs its segments along the first axis")
        return uniform_move(self, p)


def largest_float(dtype: "np.dtype[Any]") -> float:
    """The one just below infinity. NumPy's `finfo` does not know bf16."""
    bits = np.array([np.inf], dtype).view(f"u{dtype.itemsize}")
    return float((bits - 1).view(dtype)[0])


@define_typed(NUMBER, segment_ids=one_of("i16 i32 i64"), num_segments=INDEX)
class UnsortedSegmentSumOp(SegmentOp):
    name = "tf.UnsortedSegmentSum"
    UFUNC: ClassVar = "add"


@define_typed(NUMBER, segment_ids=INDEX, num_segments=INDEX)
class UnsortedSegmentProdOp(SegmentOp):
    name = "tf.UnsortedSegmentProd"
    UFUNC: ClassVar = "multiply"


@define_typed(REAL, segment_ids=INDEX, num_segments=INDEX)
class UnsortedSegmentMaxOp(SegmentOp):
    name = "tf.UnsortedSegmentMax"
    UFUNC: ClassVar = "maximum"


@define_typed(REAL, segment_ids=INDEX, num_segments=INDEX)
class UnsortedSegmentMinOp(SegmentOp):
    name = "tf.UnsortedSegmentMin"
    UFUNC: ClassVar = "minimum"


class BinningOp(SingleResultOp):
    """Sums the weights of each value below `size`. Empty weights count as ones."""

    MAIN: ClassVar = 2

    input = operand_def(INDEX)
    size = operand_def(INDEX)
    weights = operand_def(TENSOR)

    @property
    def is_binary(self) -> bool:
        """Whether it only tells which values occur."""
        return False

    def rows(self, shape: Shape) -> Shape:
        """The axes of the input that are counted apart."""
        return ()

    def _shape_for(self, input: Shape, size: Size, weights: Shape) -> Shape:
        require((size or 0) >= 0, "has a negative size")
        fits = shapes.compatible(input, weights) or not shapes.count(weights)
        require(fits, "needs a weight per value, or none")
        return None if (rows := self.rows(input)) is None else (*rows, size)

    def infer_shape(self) -> Shape:
        require(has_rank(self.size, 0), "needs a scalar size")
        return self._shape_for(shape_of(self.input), static_int(self.size), shape_of(self.weights))

    def evaluate(self, input: Array, size: Array, weights: Array) -> Array:
        bins = _filled(self._shape_for(input.shape, size.item(), weights.shape), 0, weights)
        require((input >= 0).all(), "has a negative value")
        kept = input < size
        index = (*np.nonzero(np.atleast_1d(kept))[: bins.ndim - 1], input[kept])
        if self.is_binary:
            bins[index] = 1
        else:
            np.add.at(bins, index, weights[kept] if weights.size else 1)
        return bins


@define_typed(_COUNTABLE, input=INT32, size=INT32)
class BincountOp(BinningOp):
    name = "tf.Bincount"


@define_typed(TENSOR)
class DenseBincountOp(BinningOp):
    name = "tf.DenseBincount"
    binary_output = undeclared(properties.boolean(False))

    @property
    def is_binary(self) -> bool:
        return self.binary_output

    def rows(self, shape: Shape) -> Shape:
        require(is_integer(self.input) and is_integer(self.size), "needs integers to count")
        require(len(shape or ()) <= 2, "needs at most rank 2")
        return None if shape is None else shape[:-1]


def _reals(attribute: Attribute) -> tuple[float, ...]:
    items = properties.expect(attribute, ArrayAttr).data
    return tuple(map(properties.real().decode, items))


@define_typed(_COUNTABLE, output=INT32)
class BucketizeOp(ElementwiseOp):
    """How many boundaries are not above each number."""

    name = "tf.Bucketize"
    input = operand_def(REAL)
    boundaries = properties.Property(
        "32-bit float array attribute",
        _reals,
        lambda values: ArrayAttr(FloatAttr(value, 32) for value in values),
    )

    def check(self) -> None:
        require_same_shape(self.input, self.result)

    def infer_element(self) -> Attribute:
        boundaries = self.boundaries
        require(boundaries == tuple(sorted(boundaries)), "needs sorted boundaries")
        return i32

    def evaluate(self, input: Array) -> Array:
        self.infer_element()
        x = input if input.dtype.kind == "f" else input.astype(np.float32)
        return np.searchsorted(np.array(self.boundaries, np.float32), x, "right")


class BoundOp(SingleResultOp):
    """Where each of a row's values would go in that row of the sorted inputs."""

    sorted_inputs = operand_def(TENSOR)
    values = operand_def(TENSOR)

    def _shape_for(self, sorted: Shape, values: Shape) -> Shape:
        return shapes.merge((ranked(sorted, 2)[0], None), ranked(values, 2))

    def infer_shape(self) -> Shape:
        alike = element_of(self.sorted_inputs) == element_of(self.values)
        require(alike, "needs operands of one element type")
        return self._shape_for(shape_of(self.sorted_inputs), shape_of(self.values))

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.values)

    def _search(self, sorted: Array, values: Array, side: Any) -> Array:
        self._shape_for(sorted.shape, values.shape)
        pairs = zip(sorted, values, strict=True)
        rows: list[Array] = [np.searchsorted(row, wanted, side) for row, wanted in pairs]
        return np.array(rows, np.int64).reshape(values.shape)


@define_typed(TENSOR, output=INDEX)
class LowerBoundOp(BoundOp):
    name = "tf.LowerBound"

    def evaluate(self, sorted: Array, values: Array) -> Array:
        """Nothing is less than NaN, which NumPy would put last."""
        return self._search(sorted, values, "left") * (values == values)


@define_typed(TENSOR, output=INDEX)
class UpperBoundOp(BoundOp):
    name = "tf.UpperBound"

    def evaluate(self, sorted: Array, values: Array) -> Array:
        return self._search(sorted, values, "right")


@define_typed(INDEX, predictions=FLOAT32, output=BOOL)
class InTopKV2Op(SingleResultOp):
    """False for a target that is out of range, and for a row that is not all finite."""

    name = "tf.InTopKV2"
    predictions = operand_def(FLOAT32)
    targets = operand_def(INDEX)
    k = operand_def(INDEX)

    def _shape_for(self, predictions: Shape, targets: Shape, k: Shape) -> Shape:
        require(not k, "needs a scalar k")
        return shapes.merge(ranked(predictions, 2)[:1], ranked(targets, 1))

    def infer_shape(self) -> Shape:
        return self._shape_for(*map(shape_of, self.operands))

    def infer_element(self) -> Attribute:
        return i1

    def evaluate(self, predictions: Array, targets: Array, k: Array) -> Array:
        self._shape_for(predictions.shape, targets.shape, k.shape)
        chosen = np.equal(targets[:, None], np.arange(int(predictions.shape[1])))
        better = predictions > predictions.sum(1, keepdims=True, where=chosen)
        return (better.sum(1) < k) & chosen.any(1) & np.isfinite(predictions).all(1)
