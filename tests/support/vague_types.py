"""Takes ranks and sizes out of a module's types, as in a function that TensorFlow has traced."""

import numpy as np
from xdsl.dialects.builtin import FunctionType
from xdsl.dialects.func import FuncOp

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.tf_executor.graph import IslandOp
from conv_opt.ir.constants import is_constant
from conv_opt.ir.saved_models import entry_function, runnable
from conv_opt.ir.symbols import functions_of, is_public
from conv_opt.ir.tensors import is_tensor, shape_of, with_shape
from conv_opt.numerics.inputs import first_run
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.rewrite.editing import retype

SHARES = [(1, 0), (0.5, 0), (0.2, 0), (0, 0.5), (0, 1), (0.3, 0.3)]
"""Of the values that lose their rank, and of the sizes that become dynamic."""


def vague(text, seed, arguments=False):
    """Changes the results of tf ops, and with `arguments` those of public functions too.

    It computes the same for any input that the text takes.
    """
    rng, module = np.random.default_rng(seed), conv_opt.parse(text)
    ranks, sizes = SHARES[rng.integers(len(SHARES))]
    ops = [op for op in module.walk() if op.name.startswith("tf.") and not is_constant(op)]
    ops = [op for op in ops if not isinstance(op.parent_op(), IslandOp)]  # It repeats their types.
    functions = [f for f in functions_of(module).values() if not f.is_declaration]
    values = [x for f in functions if arguments and is_public(f) for x in f.args]
    for value in values + [result for op in ops for result in op.results]:
        if is_tensor(value) and (shape := shape_of(value)) is not None:
            shape = tuple(None if rng.random() < sizes else size for size in shape)
            unranked = rng.random() < ranks or _broadcasts_unranked(value.owner)
            unranked &= not any("hlo." in use.operation.name for use in value.uses)
            retype(value, with_shape(value.type, None if unranked else shape))
    for function in functions:
        _update_type(function)
    return conv_opt.to_text(module)


def _broadcasts_unranked(op):
    """TensorFlow's verifier would hold the result to the shape of the other operand."""
    return isinstance(op, tf.BinaryOp | tf.SelectV2Op) and None in map(shape_of, op.operands)


def some_inputs(module):
    """Those that a module takes, and so does any vaguer one."""
    module = runnable(module, None, None)
    interpreter, entry = Interpreter(module), entry_function(module)
    types = interpreter.input_types(entry)
    return first_run(interpreter, entry, types, np.random.default_rng(0))[1]


def _update_type(function: FuncOp):
    block = function.body.block
    function.function_type = FunctionType.from_lists(block.arg_types, block.last_op.operand_types)
