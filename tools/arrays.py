"""The .npz files of `conv-run`: `arg0`, `arg1`, ... in, and `out0`, `out1`, ... out."""

import io
from collections.abc import Sequence
from typing import Any

from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError
from conv_opt.lazy import Array, np
from conv_opt.numerics.archives import native, opened
from conv_opt.tools import files


def read_inputs(path: str, types: Sequence[Attribute], *others: Sequence[Attribute]) -> list[Array]:
    """The file may also hold arrays for one of the `others` lists of types."""
    with opened(path, io.BytesIO(files.read_bytes(path))) as archive:  # It may be a pipe.
        held = [name for name in archive.names if not name.startswith("out")]
        count = sum(f"arg{index}" in held for index in range(len(held)))
        types = next((each for each in (types, *others) if len(each) == count), types)
        names = [f"arg{index}" for index in range(len(types))]
        if not set(names) <= set(held) or f"arg{len(names)}" in held:
            wanted, found = ", ".join(names) or "no arguments", ", ".join(held) or "none"
            raise CompileError(f"the function takes {wanted}, but '{path}' has {found}")
        return list(map(native, map(archive.whole, names), types))


def write_outputs(path: str, results: Sequence[Array]) -> None:
    buffer = io.BytesIO()  # A zip file needs to seek, which a pipe cannot.
    named: dict[str, Any] = {f"out{index}": result for index, result in enumerate(results)}
    np.savez(buffer, **named)
    with files.writing(path) as stream:
        stream.write(buffer.getbuffer())


def summary(array: Array) -> str:
    if array.size <= 8:
        return f"[{', '.join(map(str, array.flat))}]"
    values = (np.abs(array) if array.dtype.kind == "c" else array).astype(np.float64).ravel()
    finite = values[np.isfinite(values)]
    parts = (
        [f"min {finite.min():.6g}, max {finite.max():.6g}, mean {finite.mean():.6g}"]
        if finite.size
        else []
    )
    counts = {"NaN": np.isnan(values).sum(), "infinite": np.isinf(values).sum()}
    return ", ".join(parts + [f"{count} {kind}" for kind, count in counts.items() if count])
