"""MLIR's tokens from one regular expression, which never backtracks."""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind

Kind = MLIRTokenKind

COMMENT = r"//[^\n\r]*+"
SPACE = rf"(?:[ \t\r\n\f\v]++|{COMMENT})*+"
_STRING_START = r'"(?:[^"\\\n\r\v\f\0]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+'
STRING = _STRING_START + '"'
SUFFIX = r"(?:[0-9]++|[A-Za-z$._-][\w$.-]*+)"
_NAME = r"[A-Za-z_][\w$.]*+"

_PATTERNS = {
    None: r"->|\.\.\.|\{-\#|\#-\}|[-:,(){}\[\]<>=+*?|]",
    Kind.BARE_IDENT: _NAME,
    Kind.PERCENT_IDENT: "%" + SUFFIX,
    Kind.STRING_LIT: STRING,
    Kind.FLOAT_LIT: r"[0-9]++\.[0-9]*+(?:[eE][-+]?[0-9]++)?",
    Kind.INTEGER_LIT: r"0x[0-9A-Fa-f]++|[0-9]++",
    Kind.HASH_IDENT: r"\#" + SUFFIX,
    Kind.EXCLAMATION_IDENT: "!" + SUFFIX,
    Kind.AT_IDENT: f"@(?:{_NAME}|{STRING})",
    Kind.CARET_IDENT: r"\^" + SUFFIX,
    Kind.EOF: r"\Z",
}
_KINDS = [None, *_PATTERNS]
_TOKEN = re.compile(f"{SPACE}(?:{'|'.join(f'({p})' for p in _PATTERNS.values())})?", re.ASCII)
_PUNCTUATION = {kind.value: kind for kind in Kind}


class Lexer(MLIRLexer):
    def lex(self) -> MLIRToken:
        match = _TOKEN.match(self.input.content, self.pos)
        assert match is not None
        if (group := match.lastindex) is None:
            raise self._error(match.end())
        start, self.pos = match.span(group)
        kind = _KINDS[group] or _PUNCTUATION[match[group]]
        return Token(kind, Span(start, self.pos, self.input))

    def _error(self, offset: int) -> ParseError:
        text = self.input.content
        character = text[offset]
        if "\udc80" <= character <= "\udcff":
            message = f"unexpected byte 0x{ord(character) & 0xFF:02X}, which is not UTF-8"
        else:
            import unicodedata  # Imported late, as only mistakes need it.

            # A no-break space or a curly quote from a web page is hard to see.
            name = "" if character.isascii() else unicodedata.name(character, "").lower()
            message = f"unexpected character {character!r}" + (name and f" ({name})")
        if string := re.compile("@?" + _STRING_START).match(text, offset):
            stop = text[string.end() : string.end() + 2]
            if len(stop) == 2 and stop[0] == "\\":
                offset, message = string.end(), "unknown escape in string"
            elif len(stop) < 2 and not stop.strip("\\"):
                message = "unterminated string: the file ends inside it, and may be truncated"
            else:
                message = "unterminated string"
        return ParseError(Span(offset, offset + 1, self.input), message)
