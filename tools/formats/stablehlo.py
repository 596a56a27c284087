"""StableHLO in binary form: MLIR bytecode, portable artifacts, and what `jax.export` serializes."""

from importlib import import_module
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from conv_opt.context import new_context
from conv_opt.diagnostics import CompileError, op_error
from conv_opt.ir import names
from conv_opt.ir.properties import int_attr
from conv_opt.ir.shapes import is_static
from conv_opt.ir.symbols import functions_of, references
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.symbol_dce import erase_unreachable_functions
from conv_opt.text.parser import parse_source
from conv_opt.text.printer import to_text
from conv_opt.text.source import Source
from conv_opt.tools import files
from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.options import Options
from conv_opt.tools.formats.signatures import bytecode_in

INSTALL = "pip install '.[jax]' in conv-opt's source folder"


def read(name: str, options: Options) -> ModuleOp:
    with frameworks.running(f"cannot import '{name}'"):
        text = _decoded(Path(name))
    options.sources.append(Source(text.encode(), name))
    return parse_source(options.sources[-1], new_context(allow_unregistered=True))


def _decoded(path: Path) -> str:
    """The module with its locations. Raises whatever jaxlib does for a damaged file."""
    ir, stablehlo, context = _context()
    data = path.read_bytes()
    data = data[bytecode_in(data) or slice(None)]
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


def write(module: ModuleOp, target: str, options: Options) -> None:
    """As a portable artifact, which later releases of XLA and IREE still read."""
    try:
        stablehlo: Any = import_module("jaxlib.mlir.dialects.stablehlo")
    except ImportError:
        raise CompileError(f"writing a portable artifact needs jaxlib: {INSTALL}") from None
    entry, *others = names.signature_keys(mark_dynamic_sizes(module))
    text = to_text(module) if others else with_main(module, entry)
    with frameworks.running("cannot write a portable artifact"):
        requirement = stablehlo.StablehloCompatibilityRequirement.WEEK_12
        version = stablehlo.get_version_from_compatibility_requirement(requirement)
        # Unlike StableHLO's own function, this one expands the chlo ops that JAX leaves.
        data = import_module("jaxlib._jax").mlir.serialize_portable_artifact(text, version)
    with files.writing(target) as stream:
        stream.write(data)


def mark_dynamic_sizes(module: ModuleOp) -> ModuleOp:
    signatures = (function.function_type for function in functions_of(module).values())
    if not all(is_static(shape_of(type)) for each in signatures for type in each.inputs):
        # XLA fixes dynamic sizes to those of the arguments only in a module that says so.
        module.attributes["jax.uses_shape_polymorphism"] = int_attr(True, 1)
    return module


def with_main(module: ModuleOp, entry: FuncOp) -> str:
    """The text of a module whose one public function is this one, under the name that XLA runs."""
    name, copy = entry.sym_name.data, module.clone()
    functions = functions_of(copy)
    for function in functions.values():
        if function is not functions[name]:
            function.sym_visibility = StringAttr("private")
    functions[name].sym_visibility = None
    erase_unreachable_functions(copy)
    if name != "main":
        if "main" in functions_of(copy) or any(name in references(op) for op in all_ops(copy)):
            raise op_error(entry, "cannot become @main, as it is called or calls that; run -inline")
        functions[name].sym_name = StringAttr("main")
    return to_text(copy)
