"""What --report says about a module that has just been quantized."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from conv_opt.diagnostics import op_name
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layers import LayerInterface
from conv_opt.ir.locations import layer_name, position_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general import kinds, qdq
from conv_opt.passes.quantization import marks
from conv_opt.passes.quantization.labels import labels_of
from conv_opt.passes.quantization.samples import NEEDED_TO_SCORE

_MAX_LAYERS = 60


@dataclass(frozen=True)
class Layer:
    op: str
    layer: str | None
    line: int | None
    snr_alone: float
    snr_accumulated: float | None
    label: str


@dataclass(frozen=True)
class Summary:
    KEY: ClassVar[str] = "quantization"

    snr: float | None
    """None without samples that can tell it."""
    methods: str | None
    bytes_before: int
    bytes_after: int
    layers: list[Layer]
    has_rounded_weights: bool
    in_float: list[str]
    """The tensors and weights that were spared to reach `min-snr`, the most harmful first."""

    @staticmethod
    def of(module: ModuleOp, bytes_before: int) -> "Summary":
        ops = all_ops(module)
        labels = labels_of([op for op in ops if marks.ALONE in op.attributes])
        layers = [
            Layer(
                op_name(op),
                layer_name(op.location),
                position.line if (position := position_of(op.location)) else None,
                alone,
                marks.decibels(op, marks.ACCUMULATED),
                label,
            )
            for op, label in labels.items()
            if (alone := marks.decibels(op, marks.ALONE)) is not None
        ]
        layers.sort(key=lambda layer: layer.snr_alone)
        function = next((op for op in ops if marks.TOTAL in op.attributes), module)
        methods = getattr(function.attributes.get(marks.METHODS), "data", None)
        total = marks.decibels(function, marks.TOTAL)
        size = kinds.constant_bytes(module)
        rounds = any(map(_has_rounded_weights, ops))
        return Summary(total, methods, bytes_before, size, layers, rounds, marks.spared(function))

    def data(self) -> dict[str, object]:
        return asdict(self)

    def lines(self) -> Iterator[str]:
        before, after = (kinds.format_bytes(n, True) for n in (self.bytes_before, self.bytes_after))
        yield f"size of the constants: {before} -> {after}"
        if self.snr is None:
            reason = NEEDED_TO_SCORE if self.has_rounded_weights else "no layer is quantized"
            yield f"signal-to-noise ratio: not measured, as {reason}"
            return
        yield f"signal-to-noise ratio: {self.snr:.1f} dB in total, with {self.methods}"
        if self.in_float:
            yield from ("", "in float to reach min-snr, the most harmful first:")
            yield from (f"  {each}" for each in self.in_float)
        yield from ("", "   alone  accumulated  layer, the worst first")
        for layer in self.layers[:_MAX_LAYERS]:
            ratios = f"{layer.snr_alone:5.1f} dB  {layer.snr_accumulated or 0:8.1f} dB"
            yield f"{ratios}  {layer.label}"
        if (more := len(self.layers) - _MAX_LAYERS) > 0:
            yield f"... and {more} more, which --report=json lists"


def _has_rounded_weights(op: Operation) -> bool:
    if not isinstance(op, LayerInterface) or len(op.operands) < 2:
        return False
    cast = op.operands[1].owner
    if not isinstance(cast, Operation) or not cast.operands:
        return False
    return qdq.is_weights(op.operands[1]) or constant_of(cast.operands[0]) is not None
