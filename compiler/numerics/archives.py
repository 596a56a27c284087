"""What the readers of .npz files share."""

from collections.abc import Generator
from contextlib import contextmanager

from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError
from conv_opt.ir.scalars import BF16
from conv_opt.ir.tensors import scalar_in
from conv_opt.lazy import Array

_MAX_CAUSE = 200


@contextmanager
def reading(path: str) -> Generator[None]:
    """Turns whatever goes wrong in the body into an error that names the file."""
    try:
        yield
    except CompileError:
        raise
    except MemoryError:
        raise CompileError(f"cannot read '{path}': its arrays do not fit in memory") from None
    except Exception as error:
        # zipfile, its decompressors and NumPy's header parser each have exceptions of their own.
        raise CompileError(f"cannot read '{path}': {_cause(error)}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    text = str(error).partition("\n")[0][:_MAX_CAUSE]
    if isinstance(error, RuntimeError) and "encrypted" in text:
        return "it is encrypted; write a plain one with numpy.savez"
    return text if isinstance(error, ValueError) else f"it is damaged: {text or 'it ends early'}"


def native(array: Array, type: Attribute) -> Array:
    if array.dtype == "V2" and scalar_in(type) == BF16:
        return array.view(BF16.dtype)  # NumPy saves bfloat16 as two raw bytes.
    return array.astype(array.dtype.newbyteorder("="), copy=False)
