"""--load: runs a user's Python files for the composite ops that they define."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from traceback import extract_tb
from types import ModuleType

from xdsl.context import Context

from conv_opt.context import load_defined_ops
from conv_opt.diagnostics import CompileError, Diagnostic
from conv_opt.dialects.composite.expansion import Definition, describe
from conv_opt.dialects.composite.op import definitions
from conv_opt.ir.locations import Position
from conv_opt.tools import files


def load_definitions(paths: list[str], ctx: Context) -> None:
    for index, path in enumerate(paths):
        before = definitions()
        _run(path, f"conv_opt_loaded_{index}")
        _check_redefinitions(before)
    load_defined_ops(ctx)


def _run(path: str, module_name: str) -> None:
    """As `python FILE` would, so that it can import its neighbours, but not as `__main__`."""
    source = bytes(files.read_text(path))
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__file__ = path
    sys.path.append(str(Path(path).resolve().parent))
    try:
        # Standard output is where the module goes.
        with redirect_stdout(sys.stderr):
            exec(compile(source.decode(errors="replace"), path, "exec"), vars(module))
    except CompileError:
        raise
    except (Exception, SystemExit) as error:
        raise CompileError(_diagnostic(error, path)) from None


def _diagnostic(error: BaseException, path: str) -> Diagnostic:
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        position = Position(error.filename, error.lineno, error.offset or 1)
        return Diagnostic(f"invalid Python: {error.msg}", position)
    frames = [frame for frame in extract_tb(error.__traceback__) if frame.filename == path]
    line, column = (frames[-1].lineno, frames[-1].colno) if frames else (1, 0)
    return Diagnostic(describe(error), Position(path, line or 1, (column or 0) + 1))


def _check_redefinitions(before: dict[str, Definition]) -> None:
    """A file may run twice, when another one imports it. Two definitions of one op may not."""
    after = definitions()
    for name, old in before.items():
        new = after[name]
        if (Path(old.file).resolve(), old.line) != (Path(new.file).resolve(), new.line):
            message = f"composite op '{name}' is already defined at {old.file}:{old.line}"
            raise CompileError(Diagnostic(message, Position(new.file, new.line, 1)))
