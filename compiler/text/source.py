"""Input text: its encoding, its lines, and the weights that the parser never has to scan."""

import codecs
import ctypes
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate

from conv_opt.diagnostics import CompileError, Diagnostic
from conv_opt.ir.locations import Position
from conv_opt.text.file_slice import Buffer, FileSlice, chunk_bounds, loaded, view_of

Bytes = bytes | FileSlice

SPLIT_MARKER = "// -----"
CUT = '"0x"'
"""What is left in the text where a long hex string was."""

_HEX_DIGITS = b"0123456789ABCDEF"
_MIN_CUT = 256
_MARKER_LINE = re.compile(rb"(?m)^[ \t]*// -----[ \t\r]*$")
_CONTROL = r"[\x00-\x08\x0e-\x19]"
"""No text has these characters."""

_MODEL = "give it as a file with the suffix of its format"
_BINARY_FORMATS = {
    b"ML\xefR": f"MLIR bytecode; {_MODEL}",
    b"PK\x03\x04": f"a zip archive; if it is a .keras model, {_MODEL}",
    b"\x89HDF": f"an HDF5 file; if it is a Keras model, {_MODEL}",
    b"\x1f\x8b": "a gzip file; decompress it first",
    b"\x28\xb5\x2f\xfd": "a zstd file; decompress it first",
    b"\x93NUMPY": "a NumPy array; pass the module's .mlir file",
    b"\x7fELF": "a program; pass the module's .mlir file",
}


class Source:
    """One module's text, with its long hex strings cut out and kept as views of the input.

    Weights are nearly all of a real file. They are checked here, once, and unless a pass reads
    them they go to the output from the buffer or the file that they arrived in.
    """

    def __init__(self, data: Bytes, name: str, first_line: int = 1) -> None:
        """`data` is UTF-8. Other bytes may stand in comments and strings, and are kept."""
        self.name = name
        self.first_line = first_line
        self.cuts: dict[int, Buffer] = {}
        """The digits that belong at each offset of `text`."""
        pieces: list[str] = []
        view, start, length = view_of(data), 0, 0
        for begin, end in _long_hex_runs(data):
            pieces.append(str(loaded(view[start:begin]), "utf-8", "surrogateescape"))
            length += len(pieces[-1])
            self.cuts[length] = view[begin:end]
            start = end
        pieces.append(str(loaded(view[start:]), "utf-8", "surrogateescape"))
        self.text = "".join(pieces)
        self._cut_offsets = list(self.cuts)
        self._cut_totals = [0, *accumulate(map(len, self.cuts.values()))]
        line_end = "\n" if "\n" in self.text else "\r"
        self._line_starts = [0, *(match.end() for match in re.finditer(line_end, self.text))]

    def position(self, offset: int) -> Position:
        line = bisect_right(self._line_starts, offset) - 1
        start = self._line_starts[line]
        cut = self._cut_before(offset) - self._cut_before(start) if self.cuts else 0
        return Position(self.name, line + self.first_line, offset - start + cut + 1)

    def original(self, start: int, end: int) -> str:
        """`text[start:end]` as it was written, with what was cut from it."""
        pieces: list[str] = []
        offsets = self._cut_offsets
        for offset in offsets[bisect_left(offsets, start) : bisect_left(offsets, end)]:
            pieces += self.text[start:offset], str(loaded(self.cuts[offset]), "ascii")
            start = offset
        return "".join(pieces) + self.text[start:end]

    def line(self, number: int) -> str | None:
        index = number - self.first_line
        if not 0 <= index < len(self._line_starts):
            return None
        start, end, *_ = *self._line_starts[index : index + 2], len(self.text)
        try:
            return self.original(start, end).rstrip("\r\n")
        except CompileError:  # The file has changed, and an error is being reported already.
            return None

    def error(self, message: str, offset: int) -> CompileError:
        return CompileError(Diagnostic(message, self.position(min(offset, len(self.text)))))

    def _cut_before(self, offset: int) -> int:
        return self._cut_totals[bisect_left(self._cut_offsets, offset)]


def _long_hex_runs(data: Bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (quote := data.find(b'"0x', end)) >= 0:
        end = _end_of_digits(data, quote + 3)
        if end - quote > _MIN_CUT and bytes(data[end : end + 1]) == b'"':
            yield quote + 3, end


def _end_of_digits(data: Bytes, start: int) -> int:
    for at, end in chunk_bounds(start, len(data)):
        if (stop := at + _digit_counter()(bytes(data[at:end]))) < end:
            return stop
    return len(data)


@cache
def _digit_counter() -> Callable[[bytes], int]:
    """Counts leading hex digits. C's `strspn` is vectorized, and every weight passes through it."""
    try:
        strspn = ctypes.CDLL(None).strspn
    except (OSError, TypeError, AttributeError):
        return lambda chunk: len(chunk) - len(chunk.lstrip(_HEX_DIGITS))
    strspn.argtypes, strspn.restype = (ctypes.c_char_p, ctypes.c_char_p), ctypes.c_size_t
    return lambda chunk: strspn(chunk, _HEX_DIGITS)


def to_utf8(data: Bytes | str, name: str) -> Bytes:
    """Text in any encoding that editors save. Raises CompileError for a file that is not text."""
    if isinstance(data, str):
        data = data.encode(errors="surrogateescape")
    encoding = json.detect_encoding(bytes(data[:4]))
    if not encoding.startswith("utf-8") and not _is_binary(bytes(data[:1024]), encoding):
        try:
            data = str(bytes(data), encoding).encode()
        except UnicodeDecodeError:
            raise _not_text(name, f"{encoding.upper()} text that is cut off or damaged") from None
    if kind := _binary_format(bytes(data[:1024])):
        raise _not_text(name, kind)
    return data[3:] if bytes(data[:3]) == codecs.BOM_UTF8 else data


def _is_binary(head: bytes, encoding: str) -> bool:
    """Many binary files start with zeros too."""
    return re.search(_CONTROL, head.decode(encoding, "replace")) is not None


def _binary_format(data: bytes) -> str | None:
    for magic, kind in _BINARY_FORMATS.items():
        if data.startswith(magic):
            return kind
    if data[4:8] == b"TFL3":
        return f"a TFLite model; {_MODEL}"
    if re.search(_CONTROL.encode(), data):
        return "a binary file, in no format that conv-opt reads"
    return None


def _not_text(name: str, kind: str) -> CompileError:
    message = f"this is not MLIR text: it looks like {kind}"
    return CompileError(Diagnostic(message, Position(name, 1, 1)))


def split(data: Bytes, name: str) -> list[Source]:
    """The modules between `// -----` lines, each with its line numbers in the whole file."""
    sources: list[Source] = []
    line = 1
    for chunk in _MARKER_LINE.split(bytes(data)):
        sources.append(Source(chunk, name, line))
        line += chunk.count(b"\n")
    return sources
