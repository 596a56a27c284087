"""The arrays of `conv-run`: samples in, and `out0`, `out1`, ... out."""

import io
from collections.abc import Sequence
from typing import Any

from conv_opt.diagnostics import CompileError
from conv_opt.lazy import Array, np
from conv_opt.numerics.datasets import Dataset, Input, read
from conv_opt.numerics.images import Pixels
from conv_opt.tools import files


def read_inputs(path: str, *choices: Sequence[Input], pixels: Pixels = "") -> Dataset:
    data = files.read_bytes(path) if files.is_pipe(path) else None
    return read(path, *choices, pixels=pixels, data=data)


def joined(runs: Sequence[Array], name: str) -> Array:
    """One result of several runs, along its first axis."""
    if len(runs) == 1:
        return runs[0]
    if len({run.shape[1:] for run in runs}) > 1:
        raise CompileError(f"the shape of {name} differs between samples: give one at a time")
    return np.concatenate([np.atleast_1d(run) for run in runs])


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
