"""Non-maximum suppression of boxes, each given by two opposite corners."""

import heapq

from conv_opt.lazy import Array, np


def overlaps(box: Array, others: Array) -> Array:
    """Intersection over union, which is 0 where either box has no area."""
    low, high = np.minimum(box[:2], box[2:]), np.maximum(box[:2], box[2:])
    lows, highs = np.minimum(others[:, :2], others[:, 2:]), np.maximum(others[:, :2], others[:, 2:])
    area, areas = (high - low).prod(), (highs - lows).prod(1)
    shared = np.maximum(np.minimum(high, highs) - np.maximum(low, lows), 0).prod(1)
    return np.where((area <= 0) | (areas <= 0), 0, shared / (area + areas - shared))


def suppress(boxes: Array, scores: Array, limit: int, overlap: float, floor: float) -> list[int]:
    """The best boxes with a score above `floor`, none overlapping a better one by more."""
    waiting = np.flatnonzero(scores > floor)
    waiting, chosen = waiting[np.argsort(-scores[waiting], kind="stable")], list[int]()
    while waiting.size and len(chosen) < limit:
        chosen.append(int(waiting[0]))
        waiting = waiting[1:][~(overlaps(boxes[chosen[-1]], boxes[waiting[1:]]) > overlap)]
    return chosen


def suppress_softly(
    boxes: Array, scores: Array, limit: int, sigma: float, floor: float
) -> dict[int, float]:
    """Overlap with a chosen box lowers a score instead. Returns the boxes with their scores."""
    # With each box goes the number of chosen ones that its score accounts for.
    queue = [(-scores[index], int(index), 0) for index in np.flatnonzero(scores > floor)]
    heapq.heapify(queue)
    chosen: dict[int, float] = {}
    while queue and len(chosen) < limit:
        negated, index, seen = heapq.heappop(queue)
        score, shares = -negated, overlaps(boxes[index], boxes[list(chosen)[seen:]])
        for weight in np.exp(-0.5 / sigma * shares * shares)[::-1]:
            if (score := score * weight) <= floor:
                break
        if score == -negated:
            chosen[index] = score
        elif score > floor:
            heapq.heappush(queue, (-score, index, len(chosen)))
    return chosen
