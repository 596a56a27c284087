"""Tells a plain module from the other forms in which TensorFlow prints a model."""

from xdsl.dialects.builtin import ModuleOp

from conv_opt.diagnostics import op_name
from conv_opt.ir.symbols import all_modules
from conv_opt.ir.walking import all_ops


def is_plain(top: ModuleOp) -> bool:
    """Whether it has neither a `tf_executor` graph nor the ops of a SavedModel."""
    symbols = (op for module in all_modules(top) for op in module.ops)
    if any(op_name(op).startswith("tf_saved_model.") for op in symbols):
        return False
    return not any(op.name == "tf_executor.graph" for op in all_ops(top) if op.regions)
