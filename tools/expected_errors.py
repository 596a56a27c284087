"""-verify-diagnostics: compares errors with the `expected-error` comments in the input."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from conv_opt.diagnostics import CompileError, Diagnostic
from conv_opt.ir.locations import Position
from conv_opt.text.source import Source

_EXPECTATION = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *"
    r"(?:@([+-][0-9]+|above|below|unknown))? *\{\{(.*)\}\}"
)


class _Expectation(NamedTuple):
    kind: str
    text: str
    is_pattern: bool
    line: int | None
    written_at: Position

    def matches(self, diagnostic: Diagnostic) -> bool:
        line = diagnostic.position.line if diagnostic.position else None
        if self.kind != "error" or self.line not in (None, line):
            return False
        # In an `-re` comment, only what stands in inner braces is a regular expression.
        parts = re.split(r"\{\{(.*?)\}\}", self.text) if self.is_pattern else [self.text]
        pattern = "".join(f"(?:{p})" if i % 2 else re.escape(p) for i, p in enumerate(parts))
        try:
            return re.search(pattern, diagnostic.message) is not None
        except re.error as error:
            raise CompileError(Diagnostic(f"invalid pattern: {error}", self.written_at)) from None


def _expectations(source: Source) -> Iterator[_Expectation]:
    found = [(m, source.position(m.start())) for m in _EXPECTATION.finditer(source.text)]
    comment_lines = {position.line for _, position in found}
    for match, position in found:
        kind, is_pattern, place, text = match.groups()
        if step := {"above": -1, "below": 1}.get(place):
            line = position.line
            while line in comment_lines:
                line += step
        else:
            line = None if place == "unknown" else position.line + int(place or 0)
        yield _Expectation(kind, text, bool(is_pattern), line, position)


def check(source: Source, diagnostics: Sequence[Diagnostic]) -> None:
    """Raises CompileError for each error that was not expected, and each that did not come."""
    waiting, problems = list(_expectations(source)), list[Diagnostic]()
    for diagnostic in diagnostics:
        if match := next((e for e in waiting if e.matches(diagnostic)), None):
            waiting.remove(match)
        else:
            problems.append(
                Diagnostic(f"unexpected error: {diagnostic.message}", diagnostic.position)
            )
    problems += (
        Diagnostic(f'expected {e.kind} "{e.text}" was not produced', e.written_at) for e in waiting
    )
    if problems:
        raise CompileError(*problems)
