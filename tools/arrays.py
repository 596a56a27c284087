"""The .npz files of `conv-run`: `arg0`, `arg1`, ... in, and `out0`, `out1`, ... out."""

import io
from collections.abc import Sequence
from typing import Any

from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError
from conv_opt.ir.scalars import BF16
from conv_opt.ir.tensors import scalar_in
from conv_opt.lazy import Array, np
from conv_opt.tools import files

_MAX_CAUSE = 200


def read_inputs(path: str, types: Sequence[Attribute], *others: Sequence[Attribute]) -> list[Array]:
    """The file may also hold arrays for one of the `others` lists of types."""
    data = files.read_bytes(path)
    if data[:2] != b"PK":
        raise CompileError(
            f"'{path}' is not an .npz file: write one with numpy.savez(path, arg0=...)"
        )
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            held = [name for name in archive.files if not name.startswith("out")]
            count = sum(f"arg{index}" in held for index in range(len(held)))
            types = next((each for each in (types, *others) if len(each) == count), types)
            names = [f"arg{index}" for index in range(len(types))]
            if not set(names) <= set(held) or f"arg{len(names)}" in held:
                wanted, found = ", ".join(names) or "no arguments", ", ".join(held) or "none"
                raise CompileError(f"the function takes {wanted}, but '{path}' has {found}")
            return list(map(_native, (np.asarray(archive[name]) for name in names), types))
    except CompileError:
        raise
    except MemoryError:
        raise CompileError(f"cannot read '{path}': its arrays do not fit in memory") from None
    except Exception as error:
        # zipfile, its decompressors and NumPy's header parser each have exceptions of their own.
        raise CompileError(f"cannot read '{path}': {_cause(error)}") from None


def _cause(error: Exception) -> str:
    text = str(error).partition("\n")[0][:_MAX_CAUSE]
    if isinstance(error, RuntimeError) and "encrypted" in text:
        return "it is encrypted; write a plain one with numpy.savez"
    return text if isinstance(error, ValueError) else f"it is damaged: {text or 'it ends early'}"


def _native(array: Array, type: Attribute) -> Array:
    if array.dtype == "V2" and scalar_in(type) == BF16:
        return array.view(BF16.dtype)  # NumPy saves bfloat16 as two raw bytes.
    return array.astype(array.dtype.newbyteorder("="), copy=False)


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
