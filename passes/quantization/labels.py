"""What reports and errors call a layer."""

from collections import Counter
from collections.abc import Sequence

from xdsl.ir import Operation

from conv_opt.diagnostics import clipped, op_name
from conv_opt.ir.locations import layer_name, position_of

_MAX_NAME = 80


def quoted(name: str) -> str:
    return f"'{clipped(name, _MAX_NAME)}'"


def labels_of(ops: Sequence[Operation]) -> dict[Operation, str]:
    """Each op with its layer's name in the source model.

    Its line is added only where no name tells it from the others: in JAX's text, all may have one.
    """
    labels = {op: _named(op) for op in ops}
    uses = Counter(labels.values())
    for op, label in labels.items():
        is_told_apart = layer_name(op.location) and uses[label] == 1
        if not is_told_apart and (position := position_of(op.location)):
            labels[op] = f"{label} at line {position.line}"
    return labels


def _named(op: Operation) -> str:
    name = layer_name(op.location)
    return f"{op_name(op)} {quoted(name)}" if name else op_name(op)
