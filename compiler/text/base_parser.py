"""xDSL's parser on our lexer and source, with a bound on nesting."""

# pyright: reportPrivateUsage=false

import re
from collections.abc import Callable
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import StringAttr
from xdsl.parser import Parser, ParserState
from xdsl.utils.lexer import Input

from conv_opt.text import literals
from conv_opt.text.lexer import COMMENT, SPACE, STRING, Kind, Lexer
from conv_opt.text.source import Source

T = TypeVar("T")

MAX_NESTING = 200
_SPACE = re.compile(SPACE)
_BRACKET = re.compile(rf'{STRING}|{COMMENT}|->|([<(\[{{])|([>)\]}}])|(["\0])')
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}


class BaseParser(Parser):
    def __init__(self, ctx: Context, source: Source, *, memoise: bool = True) -> None:
        """Without `memoise` no shortcut is taken, which lets tests check the shortcuts."""
        super().__init__(ctx, "", source.name)
        self._parser_state = ParserState(Lexer(Input(source.text, source.name)))
        self.source = source
        self.text = source.text
        self.memoise = memoise
        self.depth = 0
        self.deepest = 0

    def nested(self, parse: Callable[[], T], levels: int = 1) -> T:
        self.reach(levels)
        self.depth += levels
        result = parse()
        self.depth -= levels
        return result

    def reach(self, levels: int) -> None:
        self.deepest = max(self.deepest, self.depth + levels)
        if self.deepest > MAX_NESTING:
            self.raise_error(f"nesting is deeper than the limit of {MAX_NESTING} levels")

    def stopped_at(self, offset: int) -> bool:
        """Whether the current token is the first one from `offset` on."""
        space = _SPACE.match(self.text, offset)
        return space is not None and space.end() == self.pos

    def parse_optional_str_literal(self) -> str | None:
        if (token := self._parse_optional_token(Kind.STRING_LIT)) is None:
            return None
        return self._unquote(token.span.start, token.span.end)

    def parse_optional_symbol_name(self) -> StringAttr | None:
        if (token := self._parse_optional_token(Kind.AT_IDENT)) is None:
            return None
        start, end = token.span.start + 1, token.span.end
        quoted = self.text[start] == '"'
        return StringAttr(self._unquote(start, end) if quoted else self.text[start:end])

    def _unquote(self, start: int, end: int) -> str:
        literal = self.source.original(start, end)
        if "\\" not in literal:
            return literal[1:-1]
        return literals.unquote(literal).decode(errors="surrogateescape")

    def skip_brackets(self) -> int:
        """Skips from an opening bracket past its partner, and returns that offset."""
        start, closers = self.pos, list[str]()
        for match in _BRACKET.finditer(self.text, start):
            if match[1]:
                closers.append(_CLOSERS[match[1]])
            elif match[3] or (match[2] and (not closers or closers.pop() != match[2])):
                self.raise_error(f"unbalanced {match[0]!r}", match.start())
            elif match[2] and not closers:
                self._resume_from(match.end())
                return match.end()
        return self.raise_error(f"this {self.text[start : start + 1]!r} is never closed", start)

    def verbatim(self, start: int, end: int) -> str:
        """The text as written, on one line and without comments."""

        text = self.source.original(start, end)
        if '"' not in text and "//" not in text:
            return " ".join(text.split())

        def tidy(match: re.Match[str]) -> str:
            return match[1] or " "

        pattern = rf"({STRING})|(?:[ \t\r\n\f\v]++|{COMMENT})++"
        return re.sub(pattern, tidy, text)
