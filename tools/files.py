"""Reading input, and writing output so that a failure leaves the old file whole."""

import os
import stat
import sys
from collections.abc import Generator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from conv_opt.diagnostics import CompileError
from conv_opt.text.file_slice import UnchangedFile, require_unchanged
from conv_opt.text.source import Bytes, to_utf8

STDIO = "-"
_MIN_LEFT_ON_DISK = 1 << 24
"""The weights of a larger file are read again when they are needed."""


def display_name(path: str) -> str:
    return "<stdin>" if path == STDIO else path


def is_pipe(name: str) -> bool:
    """Whether it can be read only once."""
    with suppress(OSError):
        mode = Path(name).stat().st_mode
        return name == STDIO or not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))
    return name == STDIO


def require_other_file(source: str, target: str) -> None:
    with suppress(OSError):  # One of them does not exist.
        if source and STDIO not in (source, target) and Path(target).samefile(source):
            raise CompileError(f"-o would replace the input '{source}'")


def read_text(path: str) -> Bytes:
    """The file as UTF-8, whatever it was saved as."""
    with _reading(path) as stream:
        # Windows could not replace an open file, which `-o` may ask for.
        may_stay = os.name == "posix" and path != STDIO
        if may_stay and os.fstat(stream.fileno()).st_size >= _MIN_LEFT_ON_DISK:
            data = UnchangedFile(stream.fileno(), path).whole()
        else:
            data = _read_whole(stream, path)
    return to_utf8(data, display_name(path))


def read_head(path: str) -> bytes:
    """Nothing of a folder."""
    with suppress(OSError):
        if Path(path).is_dir():
            return b""
    with _reading(path) as stream:
        return stream.read(1024)


def read_bytes(path: str) -> bytes:
    with _reading(path) as stream:
        return _read_whole(stream, path)


def _read_whole(stream: BinaryIO, path: str) -> bytes:
    before, data = os.fstat(stream.fileno()), stream.read()
    if stat.S_ISREG(before.st_mode):
        require_unchanged(before, os.fstat(stream.fileno()), display_name(path))
    return data


@contextmanager
def _reading(path: str) -> Generator[BinaryIO]:
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIO else Path(path).open("rb") as stream:
            yield stream
    except IsADirectoryError:
        raise CompileError(f"cannot read '{path}': it is a folder") from None
    except OSError as error:
        raise CompileError(f"cannot read '{path}': {error.strerror}") from None


@contextmanager
def writing(path: str) -> Generator[BinaryIO]:
    """A file is replaced only when the body succeeds. Pipes and devices are written directly."""
    try:
        if path == STDIO:
            # Our own buffer, since an unbuffered standard output may write only part of a chunk.
            sys.stdout.flush()
            with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
                yield stream
        elif _is_stream(Path(path)):
            with Path(path).open("ab") as stream:
                yield stream
        else:
            with _replacing(Path(os.path.realpath(path))) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if path == STDIO else f"'{path}'"
        raise CompileError(f"cannot write {name}: {error.strerror}") from None


def show(text: str) -> None:
    """Prints a line on standard output, in UTF-8 like everything else that goes there."""
    with writing(STDIO) as stream:
        stream.write(f"{text}\n".encode(errors="surrogateescape"))


def _is_stream(path: Path) -> bool:
    # /dev/stdout may lead to a file that the shell has opened, which must not be replaced.
    return path.exists() and (not path.is_file() or str(path).startswith(("/dev/std", "/dev/fd/")))


@contextmanager
def _replacing(path: Path) -> Generator[BinaryIO]:
    draft = path.with_name(f".{path.name[:64]}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                path.open("ab").close()  # Renaming would replace even a read-only file.
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            yield stream
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
