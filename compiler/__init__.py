"""A convolution compiler for TensorFlow-dialect MLIR. docs/embedding.md describes this API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from conv_opt.context import register as register
    from conv_opt.diagnostics import CompileError as CompileError
    from conv_opt.dialects.composite.definition import composite as composite
    from conv_opt.numerics.comparison import Comparison as Comparison
    from conv_opt.numerics.comparison import compare as compare
    from conv_opt.numerics.interpreter import evaluate as evaluate
    from conv_opt.numerics.xdsl_interpreter import (
        register_implementations as register_implementations,
    )
    from conv_opt.passes.quantization.api import quantize as quantize
    from conv_opt.pipeline import get_pass as get_pass
    from conv_opt.pipeline import run_passes as run_passes
    from conv_opt.text.parser import parse as parse
    from conv_opt.text.printer import to_text as to_text
    from conv_opt.tools.formats.api import load as load
    from conv_opt.tools.formats.api import save as save

__version__ = "0.1.0"

# Loaded on first use: xdsl-opt imports this package on every start, needed or not.
_HOMES = {
    "CompileError": "diagnostics",
    "Comparison": "numerics.comparison",
    "compare": "numerics.comparison",
    "composite": "dialects.composite.definition",
    "evaluate": "numerics.interpreter",
    "get_pass": "pipeline",
    "load": "tools.formats.api",
    "parse": "text.parser",
    "quantize": "passes.quantization.api",
    "register": "context",
    "register_implementations": "numerics.xdsl_interpreter",
    "run_passes": "pipeline",
    "save": "tools.formats.api",
    "to_text": "text.printer",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'conv_opt' has no attribute {name!r}")
        return getattr(import_module(f"conv_opt.{_HOMES[name]}"), name)
