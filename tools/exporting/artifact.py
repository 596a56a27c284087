"""Writes a portable StableHLO artifact: bytecode that later releases of XLA and IREE still read."""

from importlib import import_module
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from conv_opt.diagnostics import CompileError, op_error
from conv_opt.ir.properties import int_attr
from conv_opt.ir.shapes import is_static
from conv_opt.ir.symbols import functions_of, references
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.symbol_dce import erase_unreachable_functions
from conv_opt.pipeline import make_pass, run_passes
from conv_opt.text.printer import to_text
from conv_opt.tools import files
from conv_opt.tools.exporting import names
from conv_opt.tools.flags import CommandLine
from conv_opt.tools.importing import bytecode, frameworks


def write(module: ModuleOp, target: str, line: CommandLine) -> None:
    try:
        stablehlo: Any = import_module("jaxlib.mlir.dialects.stablehlo")
    except ImportError:
        raise CompileError(
            f"writing a portable artifact needs jaxlib: {bytecode.INSTALL}"
        ) from None
    entry, *others = names.signature_keys(lower(module))
    text = to_text(module) if others else with_main(module, entry)
    with frameworks.running("cannot write a portable artifact"):
        requirement = stablehlo.StablehloCompatibilityRequirement.WEEK_12
        version = stablehlo.get_version_from_compatibility_requirement(requirement)
        # Unlike StableHLO's own function, this one expands the chlo ops that JAX leaves.
        data = import_module("jaxlib._jax").mlir.serialize_portable_artifact(text, version)
    with files.writing(target) as stream:
        stream.write(data)


def lower(module: ModuleOp) -> ModuleOp:
    run_passes(module, [make_pass("to-stablehlo", "")])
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
