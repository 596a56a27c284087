"""Inlines the functions that keep the parts of a layer apart.

Keras wraps grouped and channels-first convolutions, to have XLA compile them. JAX makes a function
of all that is under `jit`, its own activations and the bodies of `scan` included.
"""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from conv_opt.analysis.calls import CallGraph
from conv_opt.diagnostics import declining
from conv_opt.dialects import tf
from conv_opt.ir.layers import LayerInterface
from conv_opt.ir.symbols import callee_of, is_public
from conv_opt.ir.walking import enclosing_function, ops_of
from conv_opt.passes.general.inline import inline_call, inline_into
from conv_opt.passes.general.lifted import MUST_COMPILE, unlifted_functions
from conv_opt.passes.general.symbol_dce import erase_uncalled
from conv_opt.rewrite.editing import erase

_MARK = f"tf.{MUST_COMPILE}"


def unwrap_convolutions(module: ModuleOp) -> None:
    """%y = call @wrapper(%w, %x) {_XlaMustCompile}  =>  %y = Conv2D(%x, %w) {_XlaMustCompile}

    The convolution then meets its weights, bias and batch norm, and its composite takes over the
    mark. A wrapper with several callers stays, so that no convolution is duplicated.
    """
    functions = unlifted_functions(module)
    wrappers = {function: conv for function in functions if (conv := _wrapped_in(function))}
    calls, callers = CallGraph(module), set(functions)
    for function, conv in wrappers.items():
        name = function.sym_name.data
        call, *others = calls.users(function) or [module]
        if others or callee_of(call) != name or enclosing_function(call) not in callers:
            continue
        conv.attributes[MUST_COMPILE] = function.attributes[_MARK]
        # TensorFlow forbids inlining only so that the mark is not lost.
        marks, function.attributes = function.attributes, {}
        with declining(call):
            inline_call(call, function)
            erase(function)
        function.attributes = marks


def inline_jitted(module: ModuleOp) -> None:
    """%y = call @relu(%x)    =>    %y = stablehlo.maximum(%x, 0)

    For a module with StableHLO layers that are not lifted yet.
    """
    functions = unlifted_functions(module)
    if len(functions) < 2 or not any(_is_hlo_layer(op) for f in functions for op in ops_of(f)):
        return
    graph = CallGraph(module)
    if not graph.can_be_expanded:
        return
    jitted = {f.sym_name.data: f for f in functions if not is_public(f)}
    called = {f for f in jitted.values() if graph.users(f) and all(map(_is_call, graph.users(f)))}
    for function in (f for f in functions if f not in called):
        inline_into(function, jitted)
    erase_uncalled(module, called)


def _is_hlo_layer(op: Operation) -> bool:
    return isinstance(op, LayerInterface) and op.dialect_name() == "stablehlo"


def _is_call(op: Operation) -> bool:
    return isinstance(op, CallOp)


def _wrapped_in(function: FuncOp) -> Operation | None:
    """The convolution, if the rest of the function just copies, pads or rearranges."""
    if is_public(function) or str(function.attributes.get(_MARK)) != "true":
        return None
    ops = [op for op in ops_of(function)[:-1] if not isinstance(op, _PLUMBING)]
    return ops[0] if len(ops) == 1 and isinstance(ops[0], tf.ConvolutionOp) else None


_PLUMBING = (tf.ConstOp, tf.IdentityOp, tf.RearrangingOp, tf.PaddingOp, tf.BatchShuffleOp)
