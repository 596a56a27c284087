"""Writes a file only once it has been read back and checked."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from xdsl.dialects.builtin import ModuleOp, StringAttr

from conv_opt.diagnostics import CompileError
from conv_opt.ir.names import signature_keys
from conv_opt.ir.signatures import TRANSPOSED
from conv_opt.tools import files, progress
from conv_opt.tools.formats import table
from conv_opt.tools.formats.options import Options


def write_checked(
    module: ModuleOp,
    target: str,
    format: table.Format,
    options: Options,
    check: Callable[[ModuleOp], None],
) -> None:
    """`check` gets what the reader makes of the bytes, and raises if they must not be written."""
    # What a file does not keep of a function.
    keys = signature_keys(module)
    lost = {key: (f.sym_name, f.attributes.get(TRANSPOSED)) for f, key in keys.items()}
    with TemporaryDirectory() as folder:
        draft = Path(folder, Path(target).name or "model")
        with progress.status(f"writing {target}, and reading it back"):
            table.write(module, str(draft), format, options)
            written = _read(draft, format, options)
        for function, key in signature_keys(written).items():
            name, transposed = lost[key] if key in lost else next(iter(lost.values()))
            function.sym_name = StringAttr(name.data)
            function.attributes.update({TRANSPOSED: transposed} if transposed else {})
        check(written)
        # The largest ONNX models have their weights in a second file.
        beside = [path for path in Path(folder).iterdir() if path != draft]
        if beside and target == files.STDIO:
            raise CompileError("the model takes two files: give -o FILE")
        for path in (*beside, draft):
            name = target if path == draft else str(Path(target).with_name(path.name))
            with path.open("rb") as source, files.writing(name) as stream:
                shutil.copyfileobj(source, stream)


def _read(path: Path, format: table.Format, options: Options) -> ModuleOp:
    try:
        return table.read(str(path), Options(options.ctx), format)
    except CompileError as error:
        cause = error.diagnostics[0].message.replace(str(path), path.name)
        raise CompileError(f"--verify-numerics cannot check the written file: {cause}") from None
