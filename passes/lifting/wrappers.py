"""Keras calls each grouped convolution through a function of its own, to have XLA compile it."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.builder import Builder, erase, replace
from conv_opt.dialects import tf
from conv_opt.passes.lifting.outlining import MUST_COMPILE
from conv_opt.symbols import body_of, callee_of, is_public, users_by_symbol


def unwrap_convolutions(module: ModuleOp, functions: list[FuncOp]) -> list[FuncOp]:
    """%y = call @wrapper(%w, %x) {_XlaMustCompile}  =>  %y = Conv2D(%x, %w) {_XlaMustCompile}

    The convolution then meets its weights, bias and batch norm, and its composite takes over the
    mark. Returns the functions that are left.
    """
    wrappers = {function: conv for function in functions if (conv := _wrapped_in(function))}
    users = users_by_symbol(module) if wrappers else {}
    for function, conv in wrappers.items():
        calls = users.get(function.sym_name.data, [])
        if len(calls) != 1 or not _calls_exactly(call := calls[0], function):
            continue
        copy = Builder(call).insert(
            conv.clone(dict(zip(function.args, call.operands, strict=True)))
        )
        copy.attributes[MUST_COMPILE] = function.attributes[f"tf.{MUST_COMPILE}"]
        replace(call, copy.results)
        erase(function)
    return [function for function in functions if function.parent is not None]


def _wrapped_in(function: FuncOp) -> Operation | None:
    if is_public(function) or f"tf.{MUST_COMPILE}" not in function.attributes:
        return None
    if (body := body_of(function)) is None or not isinstance(
        conv := body.first_op, tf.ConvolutionOp
    ):
        return None
    last = body.last_op
    return (
        conv if last and conv.next_op is last and tuple(last.operands) == (conv.result,) else None
    )


def _calls_exactly(op: Operation, function: FuncOp) -> bool:
    """Whether `op` is a call with the function's own types, directly in a function beside it."""
    caller, signature = op.parent_op(), function.function_type
    return (
        callee_of(op) == function.sym_name.data
        and isinstance(caller, FuncOp)
        and caller.parent is function.parent
        and (*op.operand_types, *op.result_types) == (*signature.inputs, *signature.outputs)
    )
