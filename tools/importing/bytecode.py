"""StableHLO in binary form: MLIR bytecode, portable artifacts, and what `jax.export` serializes."""

import mmap
import struct
from importlib import import_module
from pathlib import Path
from typing import Any

from conv_opt.diagnostics import CompileError

MAGIC = b"ML\xefR"
INSTALL = "pip install '.[jax]' in conv-opt's source folder"


def holds_bytecode(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return _extent(data) is not None


def _extent(data: bytes | mmap.mmap) -> slice | None:
    """`jax.export` writes a FlatBuffer, with the bytecode as a field of its root table."""
    if data[:4] == MAGIC:
        return slice(None)

    def read(format: str, offset: int) -> int:
        return struct.unpack_from(format, data, offset)[0] if 0 <= offset <= len(data) - 4 else 0

    table = read("<I", 0)
    vtable = table - read("<i", table)
    for entry in range(vtable + 4, vtable + read("<H", vtable), 2):
        field = table + read("<H", entry)
        start = field + read("<I", field) + 4
        if field > table and data[start : start + 4] == MAGIC:
            return slice(start, start + read("<I", start - 4))
    return None


def to_text(path: Path) -> str:
    """The module with its locations. Raises whatever jaxlib does for a damaged file."""
    ir, stablehlo, context = _context()
    data = path.read_bytes()
    data = data[_extent(data) or slice(None)]
    # The producer's name follows the magic number and a version.
    if b"StableHLO_v" in data[:32]:
        module = stablehlo.deserialize_portable_artifact(context, data)
    else:
        module = ir.Module.parse(data, context)
    return module.operation.get_asm(enable_debug_info=True).rstrip() + "\n"


def _context() -> tuple[Any, Any, Any]:
    try:
        ir = import_module("jaxlib.mlir.ir")
    except ImportError:
        raise CompileError(f"reading MLIR bytecode needs jaxlib: {INSTALL}") from None
    registry = ir.DialectRegistry()
    import_module("jaxlib.mlir._mlir_libs._jax_mlir_ext").register_dialects(registry)
    context = ir.Context()
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    context.allow_unregistered_dialects = True
    stablehlo, chlo, mhlo, sdy = (
        import_module(f"jaxlib.mlir.dialects.{name}")
        for name in ("stablehlo", "chlo", "mhlo", "sdy")
    )
    for dialect in (stablehlo, chlo, sdy):
        dialect.register_dialect(context)
    mhlo.register_mhlo_dialect(context)
    return ir, stablehlo, context
