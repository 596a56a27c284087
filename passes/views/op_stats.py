"""--print-op-stats: a histogram of ops, in MLIR's format."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from conv_opt.diagnostics import op_name, printable
from conv_opt.ir.walking import all_ops
from conv_opt.options import option
from conv_opt.passes.views.naming import named_functions

Histogram = dict[str, int]


@dataclass(frozen=True)
class PrintOpStats(ModulePass):
    """Print on standard error how often each op occurs."""

    name = "print-op-stats"

    json: bool = option(False, "Print JSON")
    per_function: bool = option(False, "Give each function's size and histogram")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.per_function:
            parts = {name: _histogram(all_ops(f)) for name, f in named_functions(op).items()}
            lines = _functions_as_json(parts) if self.json else _functions_as_text(parts)
        else:
            whole = _histogram([op, *all_ops(op)])
            lines = _as_json(whole) if self.json else _as_text(whole)
        sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))


def _histogram(ops: Iterable[Operation]) -> Histogram:
    return dict(sorted(Counter(map(op_name, ops)).items()))


def _as_text(histogram: Histogram, title: str = "Operations encountered:") -> Iterator[str]:
    """Names are aligned on the dot after their dialect."""
    rows = [(*_split(name), count) for name, count in histogram.items()]
    dialect_width = max((len(dialect) for dialect, _, _ in rows), default=0)
    name_width = max((len(name) for _, name, _ in rows), default=0)
    yield from (title, "-" * len(title))
    for dialect, name, count in rows:
        prefix = f"{dialect}." if dialect else ""
        yield f"{prefix:>{dialect_width + 3}}{name:<{name_width}} , {count}"


def _split(name: str) -> tuple[str, str]:
    dialect, _, rest = name.partition(".")
    return (dialect, rest) if rest else ("", dialect)


def _as_json(data: object) -> list[str]:
    return json.dumps(data, indent=2, separators=(",", " : ")).splitlines()


def _functions_as_text(parts: dict[str, Histogram]) -> Iterator[str]:
    for index, (name, histogram) in enumerate(parts.items()):
        if index:
            yield ""
        size = sum(histogram.values())
        yield from _as_text(histogram, f"@{name}: {size} {'op' if size == 1 else 'ops'}")


def _functions_as_json(parts: dict[str, Histogram]) -> list[str]:
    return _as_json({name: {"size": sum(h.values()), "ops": h} for name, h in parts.items()})
