"""Large weights go around TensorFlow's converter, not through it.

The converter reads its function as protobuf text, in which a byte takes up to four. That would
be most of an import's time and memory. So a placeholder stands in for each large constant.
"""

from typing import Any

from xdsl.dialects.builtin import IntegerAttr, ModuleOp

from conv_opt.ir.dense import Elements
from conv_opt.ir.walking import all_ops
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace
from conv_opt.tools.formats import frameworks

# Smaller constants and integers may be sizes or scales, which TensorFlow's passes must see.
_MIN_BYTES = 1 << 12
_FLOATS = ("float16", "bfloat16", "float32", "float64")
_INDEX = "_conv_opt_weight"


def take_out(function_def: Any) -> list[bytes]:
    """Edits the FunctionDef in place."""
    weights: list[bytes] = []
    as_dtype = frameworks.tensorflow().as_dtype
    for node in function_def.node_def:
        if node.op != "Const" or as_dtype(node.attr["dtype"].type).name not in _FLOATS:
            continue
        tensor = node.attr["value"].tensor
        if len(content := tensor.tensor_content) >= _MIN_BYTES:
            node.op = "Placeholder"
            node.attr["shape"].shape.CopyFrom(tensor.tensor_shape)
            node.attr[_INDEX].i = len(weights)
            del node.attr["value"]
            weights.append(content)
    return weights


def put_back(module: ModuleOp, weights: list[bytes]) -> None:
    for op in all_ops(module):
        if isinstance(index := op.attributes.get(_INDEX), IntegerAttr):
            elements = Elements(op.results[0].type, weights[index.value.data])
            replace(op, [Builder(op).constant(elements)])
