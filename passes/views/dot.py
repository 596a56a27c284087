"""A module as Graphviz text."""

import html
import math
import textwrap
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.axis_order import axis_orders
from conv_opt.diagnostics import clipped, op_name, printable
from conv_opt.ir.locations import layer_name
from conv_opt.ir.permuting import permutation_of
from conv_opt.ir.shapes import formatted, is_static
from conv_opt.ir.symbols import callee_of, is_public
from conv_opt.ir.tensors import is_quantized, is_tensor, shape_of, stored_element
from conv_opt.ir.walking import all_ops, ops_of
from conv_opt.passes.general import kinds
from conv_opt.passes.quantization import marks
from conv_opt.passes.views.boxes import Box, Diagram
from conv_opt.passes.views.naming import named_functions


class Colours(NamedTuple):
    fill: str
    line: str
    text: str = "#1a1a1a"
    note: str = "#555555"


# Blue and yellow, and dark against light, stay apart for colour-blind readers.
CHANNELS_LAST = Colours("#d6e8fa", "#2f6db0")
CHANNELS_FIRST = Colours("#fdeab8", "#a06a00")
NO_LAYOUT = Colours("#eeeeee", "#707070")
TRANSPOSE = Colours("#c62828", "#7f1212", "#ffffff", "#ffffff")
_LEGEND = {
    "channels last": CHANNELS_LAST,
    "channels first": CHANNELS_FIRST,
    "other": NO_LAYOUT,
    "transpose": TRANSPOSE,
}

# From dark to light, so that the order shows without colour too.
_NOISE = {
    20: Colours("#6a1b9a", "#38006b", "#ffffff", "#ffffff"),
    30: Colours("#c792e0", "#6a1b9a", note="#1a1a1a"),
    math.inf: Colours("#f3e5f5", "#6a1b9a"),
}
"""By the signal-to-noise ratio of a quantized layer alone, below so many decibels."""
_NOISE_LEGEND = dict(
    zip(("under 20 dB", "20 to 30 dB", "over 30 dB"), _NOISE.values(), strict=True)
)

_MAX_TEXT = 60
_MAX_MERGED_LINES = 6
_MERGED_WIDTH = 36
_HEADER = """digraph module {
  graph [fontname="Helvetica", fontsize=11, ranksep=0.12, nodesep=0.3, pad=0.1];
  node [fontname="Helvetica", fontsize=11, shape=box, height=0.25, margin="0.1,0.03"];
  edge [fontname="Helvetica", fontsize=9, arrowsize=0.6];"""


def to_dot(module: ModuleOp, merge: bool) -> str:
    orders, functions = axis_orders(module), _shown_functions(module)
    lines = [_HEADER]
    for index, (name, function) in enumerate(functions.items()):
        body = _statements(Diagram(function, merge), f"f{index}n", orders)
        if len(functions) == 1:
            lines += (f"  {line}" for line in body)
            continue
        lines.append(f"  subgraph cluster_{index} {{")
        lines.append(f'    graph [label=<{_escaped("@" + name)}>, labelloc=t, color="#bbbbbb"];')
        lines += (*(f"    {line}" for line in body), "  }")
    is_measured = any(marks.ALONE in op.attributes for op in all_ops(module))
    legend = _legend(_LEGEND | _NOISE_LEGEND if is_measured else _LEGEND)
    return "\n".join([*lines, f"  label=<{legend}>;", "}\n"])


def _shown_functions(module: ModuleOp) -> dict[str, FuncOp]:
    """A composite's name says all that its body would."""
    functions = named_functions(module)
    calls = (op for function in functions.values() for op in ops_of(function))
    composites = {callee_of(op) for op in calls if kinds.composite_kind(op)}
    return {n: f for n, f in functions.items() if is_public(f) or f.sym_name.data not in composites}


def _statements(diagram: Diagram, prefix: str, orders: Mapping[SSAValue, str]) -> Iterator[str]:
    ids = {box: f"{prefix}{index}" for index, box in enumerate(diagram.boxes)}
    for box, id in ids.items():
        yield f"{id} [{_box_attributes(box, orders)}];"
    for source, target, value in diagram.arrows():
        colour = _colours(orders.get(value)).line
        label = f'label=< {_escaped(_type_text(value))} >, color="{colour}", fontcolor="{colour}"'
        yield f"{ids[source]} -> {ids[target]} [{label}];"


def _colours(order: str | None) -> Colours:
    if order and order.startswith("NC"):
        return CHANNELS_FIRST
    return CHANNELS_LAST if order and order.startswith("N") and order.endswith("C") else NO_LAYOUT


def _order_of(box: Box, orders: Mapping[SSAValue, str]) -> str | None:
    """That of its result. A filter's gradient is no image, so there the operand's."""
    images = [box.value, *(op.operands[0] for op in box.ops if kinds.filter_of(op) and op.operands)]
    return next((orders[value] for value in images if value and value in orders), None)


def _box_attributes(box: Box, orders: Mapping[SSAValue, str]) -> str:
    colours, form = _colours(_order_of(box, orders)), 'style="filled,rounded"'
    if not box.ops:
        lines, form = [_escaped(box.name)], "style=filled, shape=oval"
    elif kinds.is_transpose(op := box.ops[0]):
        colours, form = TRANSPOSE, "style=filled, penwidth=2"
        lines = [f"<b>{_escaped(op_name(op))}</b>", _escaped(_movement(op, orders))]
    else:
        lines = [_title(op), *map(_escaped, _merged_lines(box.ops[1:]))]
        form += ", peripheries=2" if kinds.composite_kind(op) else ""
    ratios = [ratio for op in box.ops if (ratio := marks.decibels(op, marks.ALONE)) is not None]
    if ratios:
        colours = next((c for limit, c in _NOISE.items() if min(ratios) < limit), colours)
        lines.append(f"{min(ratios):.1f} dB")
    for note in _notes(box.ops[0]) if box.ops else ():
        lines.append(f'<font point-size="8" color="{colours.note}">{_escaped(note)}</font>')
    rows = "".join(f"<tr><td>{line}</td></tr>" for line in lines)
    label = f'<table border="0" cellspacing="0" cellpadding="1">{rows}</table>'
    paint = f'fillcolor="{colours.fill}", color="{colours.line}", fontcolor="{colours.text}"'
    return f"label=<{label}>, {form}, {paint}"


def _title(op: Operation) -> str:
    kind, callee = kinds.composite_kind(op), callee_of(op)
    title = _escaped(kind or (op_name(op) if callee is None else f"{op_name(op)} @{callee}"))
    return f"<b>{title}</b>" if kind or kinds.is_convolution(op) else title


def _merged_lines(ops: list[Operation]) -> list[str]:
    names = ", ".join(op.name.partition(".")[2] for op in ops)
    return textwrap.wrap(names, _MERGED_WIDTH, max_lines=_MAX_MERGED_LINES, placeholder=" ...")


def _movement(transpose: Operation, orders: Mapping[SSAValue, str]) -> str:
    result = transpose.results[0]
    before, after = orders.get(transpose.operands[0]), orders.get(result)
    change = f"{before} to {after}" if before and after else formatted(permutation_of(transpose))
    return f"{change}, {kinds.format_bytes(kinds.least_bytes(result), is_static(shape_of(result)))}"


def _notes(op: Operation) -> Iterator[str]:
    """The layer's name and the filter's shape."""
    weights = op.operands[1:2] if kinds.composite_kind(op) else [kinds.filter_of(op)]
    shapes = (_shape_text(v) for v in weights if v and len(shape_of(v) or ()) > 1)
    name = layer_name(op.location) or ""
    name = name if len(name) <= _MAX_TEXT else "..." + name[3 - _MAX_TEXT :]  # Its end says most.
    return filter(None, (name, *(f"weights {shape}" for shape in shapes)))


def _shape_text(value: SSAValue) -> str:
    if (shape := shape_of(value)) is None:
        return "*"
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"


def _type_text(value: SSAValue) -> str:
    if not is_tensor(value):
        return str(value.type)
    element = f"{stored_element(value)}{' quantized' if is_quantized(value) else ''}"
    return _shape_text(value) if element == "f32" else f"{_shape_text(value)} {element}"


def _legend(entries: Mapping[str, Colours]) -> str:
    cells = (
        f'<td bgcolor="{c.fill}"><font point-size="9" color="{c.text}">{meaning}</font></td>'
        for meaning, c in entries.items()
    )
    return f'<table border="0" cellspacing="4" cellpadding="3"><tr>{"".join(cells)}</tr></table>'


def _escaped(text: str) -> str:
    """For an HTML-like label, in which Graphviz still expands `\\N` and the like."""
    return html.escape(printable(clipped(text, _MAX_TEXT))).replace("\\", "\\\\") or " "
