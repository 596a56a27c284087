"""Non-maximum suppression. Of boxes with equal scores, the first is chosen first."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def

from conv_opt.analysis.sizes import static_int
from conv_opt.dialects.tf.base import PureTFOp
from conv_opt.dialects.tf.undeclared import undeclared
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import FLOAT32, INT32, one_of
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, Size, require
from conv_opt.ir.tensors import dtype_of, element_of, shape_of, tensor_type
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import check_size
from conv_opt.numerics.suppression import suppress, suppress_softly

_FLOAT = one_of("f16 f32")


def _require_fraction(overlap: float) -> None:
    require(0 <= overlap <= 1, "needs an iou_threshold between 0 and 1")


def _padded(values: Any, size: int) -> Array:
    check_size((size,))
    return np.pad(np.array(values), (0, size - len(values)))


class SuppressionOp(PureTFOp):
    """Its operands begin with the boxes, their scores, and how many to choose at most."""

    @staticmethod
    def check_shapes(boxes: Shape, scores: Shape, limit: Size) -> None:
        shapes.merge(boxes, (*shapes.ranked(scores, 1), 4))
        require((limit or 0) >= 0, "has a negative max_output_size")

    @property
    def is_padded(self) -> bool:
        return getattr(self, "pad_to_max_output_size", False)

    def infer_shape(self) -> Shape:
        boxes, scores, limit, *thresholds = self.operands
        self.check_shapes(shape_of(boxes), shape_of(scores), count := static_int(limit))
        for scalar in (limit, *thresholds):
            shapes.ranked(shape_of(scalar), 0)
        return (count if self.is_padded else None,)

    def infer_element(self) -> Attribute:
        return i32

    def chosen(
        self, boxes: Array, scores: Array, limit: Array, overlap: Array, floor: Array | None = None
    ) -> list[int]:
        self.check_shapes(boxes.shape, scores.shape, limit.item())
        _require_fraction(overlap.item())
        lowest = float(np.finfo(dtype_of(self.operands[1])).min) if floor is None else floor.item()
        return suppress(boxes, scores, limit.item(), overlap.item(), lowest)

    def evaluate(self, *operands: Array) -> Any:
        return np.array(self.chosen(*operands))


@define_op
class NonMaxSuppressionOp(SuppressionOp):
    name = "tf.NonMaxSuppression"
    boxes = operand_def(FLOAT32)
    scores = operand_def(FLOAT32)
    max_output_size = operand_def(INT32)
    selected_indices = result_def(INT32)
    iou_threshold = undeclared(properties.real(0.5))

    def evaluate(self, *operands: Array) -> Array:
        return super().evaluate(*operands, np.array(self.iou_threshold))


@define_op
class NonMaxSuppressionV2Op(SuppressionOp):
    name = "tf.NonMaxSuppressionV2"
    boxes = operand_def(_FLOAT)
    scores = operand_def(_FLOAT)
    max_output_size = operand_def(INT32)
    iou_threshold = operand_def(_FLOAT)
    selected_indices = result_def(INT32)


@define_op
class NonMaxSuppressionV3Op(SuppressionOp):
    name = "tf.NonMaxSuppressionV3"
    boxes = operand_def(_FLOAT)
    scores = operand_def(_FLOAT)
    max_output_size = operand_def(INT32)
    iou_threshold = operand_def(_FLOAT)
    score_threshold = operand_def(_FLOAT)
    selected_indices = result_def(INT32)


@define_op
class NonMaxSuppressionV4Op(SuppressionOp):
    name = "tf.NonMaxSuppressionV4"
    boxes = operand_def(_FLOAT)
    scores = operand_def(_FLOAT)
    max_output_size = operand_def(INT32)
    iou_threshold = operand_def(_FLOAT)
    score_threshold = operand_def(_FLOAT)
    selected_indices = result_def(INT32)
    valid_outputs = result_def(INT32)
    pad_to_max_output_size = properties.boolean(False)

    def infer(self) -> Sequence[Attribute]:
        return [*super().infer(), tensor_type((), i32)]

    def evaluate(self, *operands: Array) -> list[Any]:
        chosen = self.chosen(*operands)
        return [_padded(chosen, operands[2].item() if self.is_padded else len(chosen)), len(chosen)]


@define_op
class NonMaxSuppressionV5Op(SuppressionOp):
    name = "tf.NonMaxSuppressionV5"
    boxes = operand_def(_FLOAT)
    scores = operand_def(_FLOAT)
    max_output_size = operand_def(INT32)
    iou_threshold = operand_def(_FLOAT)
    score_threshold = operand_def(_FLOAT)
    soft_nms_sigma = operand_def(_FLOAT)
    selected_indices = result_def(INT32)
    selected_scores = result_def(_FLOAT)
    valid_outputs = result_def(INT32)
    pad_to_max_output_size = properties.boolean(False)

    def infer(self) -> Sequence[Attribute]:
        scores = tensor_type(self.infer_shape(), element_of(self.scores))
        return [*super().infer(), scores, tensor_type((), i32)]

    def evaluate(self, *operands: Array) -> list[Any]:
        boxes, scores, limit, _, floor, sigma = operands
        require(sigma.item() >= 0, "has a negative soft_nms_sigma")
        if sigma.item():
            self.check_shapes(boxes.shape, scores.shape, limit.item())
            chosen = suppress_softly(boxes, scores, limit.item(), sigma.item(), floor.item())
        else:
            chosen = {index: scores[index] for index in self.chosen(*operands[:5])}
        size = limit.item() if self.is_padded else len(chosen)
        return [_padded(list(chosen), size), _padded(list(chosen.values()), size), len(chosen)]


@define_op
class CombinedNonMaxSuppressionOp(PureTFOp):
    """Suppresses within each class of each image, and keeps the best boxes over all classes."""

    name = "tf.CombinedNonMaxSuppression"
    boxes = operand_def(FLOAT32)
    scores = operand_def(FLOAT32)
    max_output_size_per_class = operand_def(INT32)
    max_total_size = operand_def(INT32)
    iou_threshold = operand_def(FLOAT32)
    score_threshold = operand_def(FLOAT32)
    nmsed_boxes = result_def(FLOAT32)
    nmsed_scores = result_def(FLOAT32)
    nmsed_classes = result_def(FLOAT32)
    valid_detections = result_def(INT32)
    clip_boxes = undeclared(properties.boolean(True))
    pad_per_class = undeclared(properties.boolean(False))

    def result_names(self) -> tuple[str, ...]:
        return ()

    def _sizes(self, boxes: Shape, scores: Shape, each: Size, total: Size) -> tuple[Size, Size]:
        """The batch, and how many boxes each image has room for."""
        batch, count, classes = shapes.ranked(scores, 3)
        batch, _, sets, _ = shapes.ranked(shapes.merge(boxes, (batch, count, None, 4)), 4)
        require(sets in (None, 1) or classes in (None, sets), "needs one box, or one per class")
        require(all(n is None or n > 0 for n in (each, total)), "needs positive sizes")
        if not self.pad_per_class:
            return batch, total
        return batch, min(total, each * classes) if total and each and classes is not None else None

    def infer(self) -> Sequence[Attribute]:
        limits = map(static_int, self.operands[2:4])
        batch, room = self._sizes(shape_of(self.boxes), shape_of(self.scores), *limits)
        floats = [(batch, room, 4), (batch, room), (batch, room)]
        return [*(tensor_type(shape, f32) for shape in floats), tensor_type((batch,), i32)]

    def evaluate(self, boxes: Array, scores: Array, *scalars: Array) -> list[Array]:
        each, total, overlap, floor = (scalar.item() for scalar in scalars)
        batch, room = (n or 0 for n in self._sizes(boxes.shape, scores.shape, each, total))
        _require_fraction(overlap)
        check_size((batch, room, 6))
        boxes = np.broadcast_to(boxes, (*scores.shape, 4))
        rows, counts = np.zeros((batch, room, 6), np.float32), np.zeros(batch, np.int32)
        for image, (corners, ranks) in enumerate(zip(boxes, scores, strict=True)):
            found = [
                (*corners[index, kind], ranks[index, kind], kind)
                for kind in range(scores.shape[2])
                for index in suppress(corners[:, kind], ranks[:, kind], each, overlap, floor)
            ]
            best = sorted(found, key=lambda row: -row[4])[:room]
            rows[image, : len(best)], counts[image] = np.reshape(best, (-1, 6)), len(best)
        corners = rows[..., :4].clip(0, 1) if self.clip_boxes else rows[..., :4]
        return [corners, rows[..., 4], rows[..., 5], counts]
