"""Constants as TensorFlow's quantizer leaves them: folded, merged, and in one of two dialects."""

from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from conv_opt.dialects import tf
from conv_opt.ir.dense import DenseAttr, as_stock, elements_of, type_of_constant
from conv_opt.ir.tensors import is_tensor, scalar_in
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.folding import FoldConstants, hoist_constants
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_dead_ops, replace
from conv_opt.rewrite.pattern import apply_patterns


def fold_constants(function: FuncOp) -> None:
    """What MLIR's driver does beside the patterns of any pass."""
    erase_dead_ops(function)
    apply_patterns(function, FoldConstants())
    hoist_constants(function)


def use_arith_constants(function: FuncOp) -> None:
    _reformat(function, tf.ConstOp.name, arith_constant)


def use_tf_constants(function: FuncOp) -> None:
    _reformat(function, arith.ConstantOp.name, _tf_constant)


def arith_constant(value: Attribute, type: Attribute) -> Operation:
    value = as_stock(value) if isinstance(value, DenseAttr) else value
    return arith.ConstantOp.create(properties={"value": value}, result_types=[type])


def _tf_constant(value: Attribute, type: Attribute) -> Operation:
    elements = elements_of(value)
    return tf.ConstOp(value=DenseAttr(elements) if elements else value, type=type)


def _reformat(
    function: FuncOp, name: str, make: Callable[[Attribute, Attribute], Operation]
) -> None:
    for op in ops_of(function):
        if op.name == name:
            value, type = op.properties["value"], op.results[0].type
            if type_of_constant(value) == type and is_tensor(type) and scalar_in(type):
                replace(op, Builder(op).insert(make(value, type)).results)
    hoist_constants(function)
