"""The variables that a model writes: typed arguments that carry their saved values."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.dialects import tf
from conv_opt.dialects.composite.specs import dtype_named
from conv_opt.dialects.tf_type import ResourceType
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.effects import is_resource
from conv_opt.ir.interfaces import CopyInterface
from conv_opt.ir.saved_models import INITIAL_VALUE
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.signatures import attribute_dictionaries, set_attribute_dictionaries
from conv_opt.ir.tensors import tensor_type
from conv_opt.ir.variables import RESOURCE_NAME
from conv_opt.ir.walking import ops_of
from conv_opt.lazy import np
from conv_opt.pipeline import run_passes
from conv_opt.rewrite.editing import replace_uses, retype
from conv_opt.tools.formats.frameworks import Refusal
from conv_opt.tools.formats.tensorflow.model import Input


def name_of(variable: Any) -> str:
    return variable.name.removesuffix(":0")


def describe_variables(entry: FuncOp, variables: Sequence[Any]) -> None:
    """They are its last arguments, which TensorFlow's converter leaves without types."""
    dictionaries = attribute_dictionaries(entry, "arg_attrs")
    for index, variable in enumerate(variables, len(dictionaries) - len(variables)):
        name, element = name_of(variable), _element_of(variable)
        held = tensor_type(Input.of(name, variable).shape, element)
        retype(entry.args[index], tensor_type((), ResourceType(ArrayAttr([held]))))
        value = Elements.from_array(np.asarray(variable.numpy()), element)
        dictionaries[index] |= {RESOURCE_NAME: StringAttr(name), INITIAL_VALUE: DenseAttr(value)}
    set_attribute_dictionaries(entry, "arg_attrs", dictionaries)
    entry.update_function_type()


def spread_types(module: ModuleOp, entry: FuncOp) -> None:
    """ReadVariableOp(Cast(%w)) : tensor<*xf32>    =>    ReadVariableOp(%w) : tensor<4xf32>"""
    for op in ops_of(entry):
        if isinstance(op, tf.CastOp | CopyInterface):
            for source, copy in zip(op.operands, op.results, strict=True):
                if is_resource(source) and source.owner is entry.body.block:
                    replace_uses(copy, source)
    run_passes(module, "tf-shape-inference,canonicalize,tf-shape-inference")


def _element_of(variable: Any) -> Attribute:
    try:
        return dtype_named(variable.dtype.name)
    except ShapeError:
        cause = f"whose {variable.dtype.name} values cannot be stored"
        raise Refusal(f"it writes the variable '{name_of(variable)}', {cause}") from None
