"""The signal-to-noise ratios that --quantize leaves in the IR, for reports and pictures."""

from collections.abc import Iterable, Sequence
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, FloatAttr, StringAttr, f32
from xdsl.ir import Operation

ALONE = "conv_opt.snr_alone"
ACCUMULATED = "conv_opt.snr_accumulated"
TOTAL = "conv_opt.snr"
METHODS = "conv_opt.quantized_with"
INTEGERS_ONLY = "conv_opt.integers_only"
"""On a function in which a target must leave no float tensor."""
SPARED = "conv_opt.spared"
"""The tensors and weights that stay in float to reach `min-snr`."""


def mark_layer(op: Operation, alone: float, accumulated: float) -> None:
    op.attributes |= {ALONE: _decibels(alone), ACCUMULATED: _decibels(accumulated)}


def mark_total(function: Operation, total: float, methods: Sequence[str]) -> None:
    listed = StringAttr(", ".join(methods) or "minimum and maximum")
    function.attributes |= {TOTAL: _decibels(total), METHODS: listed}


def mark_spared(function: Operation, descriptions: Sequence[str]) -> None:
    if descriptions:
        function.attributes[SPARED] = ArrayAttr(map(StringAttr, descriptions))


def spared(function: Operation) -> list[str]:
    attribute: Any = function.attributes.get(SPARED)
    return [each.data for each in attribute or ()]


def erase(ops: Iterable[Operation]) -> None:
    """What was measured of a module does not hold once more of it is quantized."""
    for op in ops:
        for mark in (ALONE, ACCUMULATED, TOTAL, METHODS, SPARED, INTEGERS_ONLY):
            op.attributes.pop(mark, None)


def decibels(op: Operation, mark: str) -> float | None:
    attribute: Any = op.attributes.get(mark)
    return round(attribute.value.data, 2) if isinstance(attribute, FloatAttr) else None


def _decibels(value: float) -> FloatAttr[Any]:
    return FloatAttr(round(value, 2), f32)
