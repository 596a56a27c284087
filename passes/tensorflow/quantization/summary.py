"""How many layers of each kind are quantized, in TensorFlow's words."""

import sys
from collections import Counter

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.ir.symbols import NameSupply, callee_of, functions_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.lifting.chains import HEADS
from conv_opt.passes.tensorflow.quantization.layers import TITLES
from conv_opt.rewrite.editing import erase

_SUMMARY = "quantization_summary"
_ROWS = ("DepthwiseConv2D", "MatMul", "Conv3D", "Einsum", "Gather", "BatchMatMul", "Conv2D")
"""In the order of TensorFlow's hash table."""
_KINDS = {HEADS[op.name].name: title for op, title in TITLES.items()}


def add_summary(module: ModuleOp) -> None:
    """Prints it on standard error, and leaves it on a declaration that -symbol-dce removes."""
    functions = functions_of(module)
    text = _summary(functions)
    sys.stderr.write(text)
    name = "summary"
    if name in functions and _SUMMARY in functions[name].attributes:
        erase(functions[name])
    elif name in functions:
        name = NameSupply(module).numbered(name)
    declaration = FuncOp.external(name, [], [])
    declaration.attributes[_SUMMARY] = StringAttr(text)
    module.body.block.add_op(declaration)


def _summary(functions: dict[str, FuncOp]) -> str:
    outside = (
        f for name, f in functions.items() if not name.startswith(("quantized_", "composite_"))
    )
    ops: list[Operation] = [op for function in outside for op in ops_of(function)]
    callees = [name for op in ops if (name := callee_of(op))]
    layers = [name for name in callees if _title(name, "quantized_")]
    quantized = Counter(_title(name, "quantized_") for name in layers)
    total = quantized + Counter(_title(name, "composite_") for name in callees)
    total["Einsum"] += sum(isinstance(op, tf.EinsumOp) for op in ops)
    rows = [title for title in _ROWS if total[title]]
    width = max(map(len, ["Name", *rows])) + 2
    integer = sum("_float_output_fn" not in name and "_hybrid_fn" not in name for name in layers)
    added = {
        verb: sum(name.startswith(f"{verb}_i") for name in callees)
        for verb in ("quantize", "dequantize")
    }
    lines = [
        "-------- Quantization Summary --------",
        "Number of quantized layers in the model",
        "-" * 32,
        f"{'Name':{width}}Count/Total",
        "=" * 32,
        *(f"{title:{width}}{quantized[title]}/{total[title]}" for title in rows),
        "",
        f"Number of quantized layers with quantized outputs: {integer}/{len(layers)}",
        *(f"Number of {verb} layers added: {count}" for verb, count in added.items()),
    ]
    return "\n".join(lines) + "\n"


def _title(name: str, prefix: str) -> str | None:
    for kind, title in _KINDS.items():
        if name.startswith(
            tuple(f"{prefix}{kind}_{word}" for word in ("fn", "with", "float", "hybrid"))
        ):
            return title
    return None
