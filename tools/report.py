"""--report: what each pass changed, then what was left and why."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from conv_opt.diagnostics import MAX_MESSAGE, clipped, op_name, printable
from conv_opt.ir.locations import Position, layer_name, position_of
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general import kinds
from conv_opt.passes.job import Job, Summary
from conv_opt.tools import console
from conv_opt.tools.observers import Observer, PassRun

T = TypeVar("T")

# What keeps the text to one screen. The JSON has everything.
_MAX_KINDS = 10
_MAX_REASONS = 10
_MIN_REASONS_PER_PASS = 4
_MAX_PLACES = 16
_MIN_PLACES_PER_REASON = 2
_MAX_NAME = 80


@dataclass(frozen=True)
class Counts:
    ops: int
    convolutions: int
    composites: dict[str, int]
    transposes: int
    transposed_bytes: int
    transposed_bytes_exact: bool

    @staticmethod
    def of(module: ModuleOp) -> "Counts":
        ops = all_ops(module)
        moved = [op.results[0] for op in ops if kinds.is_transpose(op)]
        composites = Counter(filter(None, map(kinds.composite_kind, ops)))
        return Counts(
            ops=len(ops),
            convolutions=sum(map(kinds.is_convolution, ops)),
            composites=dict(sorted(composites.items(), key=lambda item: (-item[1], item[0]))),
            transposes=len(moved),
            transposed_bytes=sum(map(kinds.least_bytes, moved)),
            transposed_bytes_exact=all(is_static(shape_of(value)) for value in moved),
        )

    def cells(self) -> dict[str, str]:
        return {
            "ops": str(self.ops),
            "convolutions": str(self.convolutions),
            "composites": str(sum(self.composites.values())),
            "transposes": str(self.transposes),
            "bytes moved": kinds.format_bytes(self.transposed_bytes, self.transposed_bytes_exact),
        }


class Row(NamedTuple):
    name: str
    seconds: float
    before: Counts
    after: Counts


class Place(NamedTuple):
    """An op as it was when a pass left it."""

    op: str
    position: Position | None
    layer: str | None
    type: str | None

    @staticmethod
    def of(op: Operation) -> "Place":
        type = str(op.results[0].type) if op.results else None
        return Place(op_name(op), position_of(op.location), layer_name(op.location), type)

    def __str__(self) -> str:
        layer = f" in layer '{clipped(self.layer, _MAX_NAME)}'" if self.layer else ""
        type = f" -> {clipped(self.type, _MAX_NAME)}" if self.type else ""
        place = f"{self.position}: " if self.position else ""
        return f"{place}{clipped(self.op, _MAX_NAME)}{layer}{type}"


class Group(NamedTuple):
    """The ops that one pass left for one reason."""

    pass_name: str
    reason: str
    places: list[Place]


@dataclass
class Report(Observer):
    as_json: bool
    _rows: list[Row] = field(init=False)
    _input: Counts = field(init=False)
    _remarks: dict[tuple[str, Operation], tuple[str, Place]] = field(init=False)
    _summaries: dict[str, Summary] = field(init=False)
    _summarize: Callable[[ModuleOp], Summary] | None = field(init=False)

    def start(self, module: ModuleOp) -> None:
        self._rows, self._input, self._remarks = [], Counts.of(module), {}
        self._summaries, self._summarize = {}, None

    def before(self, step: ModulePass, module: ModuleOp) -> None:
        self._summarize = step.summarizer(module) if isinstance(step, Job) else None

    def after(self, step: PassRun, module: ModuleOp) -> None:
        self._rows.append(Row(step.name, step.seconds, self._latest, Counts.of(module)))
        for op, reason in step.remarks.items():
            self._remarks[step.name, op] = reason, Place.of(op)
        if self._summarize:
            summary = self._summarize(module)
            self._summaries[summary.KEY] = summary

    def finish(self, module: ModuleOp) -> None:
        left = self._left_in(module)
        if self.as_json:
            console.say(json.dumps(self._data(left), indent=2))
            return
        lines = [*self._table(), *_composite_lines(self._latest), *_left_lines(left)]
        for summary in self._summaries.values():
            lines += ["", *summary.lines()]
        console.say("\n".join(map(printable, lines)))

    @property
    def _latest(self) -> Counts:
        return self._rows[-1].after if self._rows else self._input

    def _left_in(self, module: ModuleOp) -> list[Group]:
        """A remark stands while its op does, or what a later pass has made of it."""
        standing = set(map(_identity, all_ops(module))) if self._remarks else set[object]()
        groups: dict[tuple[str, str], list[Place]] = {}
        for (pass_name, op), (reason, place) in self._remarks.items():
            if _identity(op) in standing:
                groups.setdefault((pass_name, reason), []).append(place)
        return [
            Group(*key, sorted(places, key=lambda place: place.position or ()))
            for key, places in groups.items()
        ]

    def _data(self, left: list[Group]) -> dict[str, object]:
        return {
            "input": asdict(self._input),
            "passes": [
                {"name": name, "seconds": seconds, "before": asdict(old), "after": asdict(new)}
                for name, seconds, old, new in self._rows
            ],
            "output": asdict(self._latest),
            "left": [
                {"pass": name, "reason": reason, "ops": list(map(_place_data, places))}
                for name, reason, places in left
            ],
            **{key: summary.data() for key, summary in self._summaries.items()},
        }

    def _table(self) -> Iterator[str]:
        first = self._input.cells()
        rows = [["pass", "time", *first], ["(input)", "", *first.values()]]
        for name, seconds, before, after in self._rows:
            pairs = zip(before.cells().values(), after.cells().values(), strict=True)
            cells = (new if old == new else f"{old} -> {new}" for old, new in pairs)
            rows.append([name, f"{seconds:.3f} s", *cells])
        name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        for name, *cells in rows:
            yield "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])


def _identity(op: Operation) -> object:
    # A rewritten op keeps its location. A transpose borrows that of the op that it serves.
    return position_of(op.location) or layer_name(op.location), kinds.is_transpose(op)


def _place_data(place: Place) -> dict[str, object]:
    position = place.position._asdict() if place.position else dict.fromkeys(Position._fields)
    return {"op": place.op, **position, "layer": place.layer, "type": place.type}


def _composite_lines(counts: Counts) -> Iterator[str]:
    if counts.composites:
        yield from ("", "composites:")
    shown, more = _capped(list(counts.composites.items()), _MAX_KINDS)
    for kind, count in shown:
        yield f"{count:5}  {clipped(kind, _MAX_NAME)}"
    if more:
        yield f"       ... and {more} more kinds"


def _left_lines(left: list[Group]) -> Iterator[str]:
    pass_names = dict.fromkeys(group.pass_name for group in left)
    share = max(_MAX_PLACES // max(len(left), 1), _MIN_PLACES_PER_REASON)
    cut = False
    for pass_name in pass_names:
        yield from ("", f"left by {pass_name}:")
        groups = sorted((g for g in left if g.pass_name == pass_name), key=lambda g: -len(g.places))
        reasons, per_reason = max(_MAX_REASONS // len(pass_names), _MIN_REASONS_PER_PASS), share
        if _are_few_transposes(groups):
            reasons = per_reason = _MAX_PLACES
        groups, more_reasons = _capped(groups, reasons)
        for group in groups:
            yield f"{len(group.places):5}  {clipped(group.reason, MAX_MESSAGE)}"
            places, more = _capped(group.places, per_reason)
            yield from (f"         {place}" for place in places)
            if more:
                yield f"         ... and {more} more"
            cut |= bool(more or more_reasons)
        if more_reasons:
            yield f"       ... and {more_reasons} more reasons"
    if cut:
        yield from ("", "--report=json lists them all.")


def _are_few_transposes(groups: list[Group]) -> bool:
    """Each of those is worth its line, however much other passes have to say."""
    places = [place for group in groups for place in group.places]
    return len(places) <= _MAX_PLACES and any(place.op in kinds.TRANSPOSES for place in places)


def _capped(items: Sequence[T], limit: int) -> tuple[Sequence[T], int]:
    """The items to show, and how many are left out. Saying "and 1 more" would save no line."""
    return (items, 0) if len(items) <= limit + 1 else (items[:limit], len(items) - limit)
