"""xDSL contexts that know our dialects."""

from functools import cache
from importlib import import_module

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Operation

from conv_opt import registry

_STOCK_DIALECTS = ("builtin", "func", "arith", "cf")

DEFINED_OPS: dict[str, type[Operation]] = {}
"""The ops that `conv_opt.composite` has defined in this process, by name."""


def register(ctx: Context) -> Context:
    """Adds our dialects, and the stock ones that they need, to a context. Returns it.

    Where the context has a dialect of the same name, it only gains the ops and attributes that
    it lacks. xDSL's own parser still needs `allow_unregistered` for tf ops that we don't define.
    """
    stock = get_all_dialects()
    present = set(ctx.registered_dialect_names)
    for name in _STOCK_DIALECTS:
        if name not in present:
            ctx.register_dialect(name, stock[name])
    for name, factory in registry.factories("dialects", registry.DIALECTS).items():
        if name not in present:
            ctx.register_dialect(name, factory)
        elif ctx.get_dialect(name) is not (ours := factory()):
            known = {c.name for c in (*ctx.loaded_ops, *ctx.loaded_attrs, *ctx.loaded_types)}
            for op in ours.operations:
                if op.name not in known:
                    ctx.load_op(op)
            for attribute in ours.attributes:
                if attribute.name not in known:
                    ctx.load_attr_or_type(attribute)
    load_defined_ops(ctx)
    return ctx


def load_defined_ops(ctx: Context) -> None:
    known = {op.name for op in ctx.loaded_ops}
    for name, op in DEFINED_OPS.items():
        if name not in known:
            ctx.load_op(op)


def new_context(allow_unregistered: bool = False) -> Context:
    """With the stock dialects that we lower to as well, which a host loads for itself."""
    ctx, stock = register(Context(allow_unregistered)), get_all_dialects()
    stock["tensor"] = lambda: import_module("conv_opt.ir.stock_tensor").TENSOR
    for name in registry.STOCK_TARGETS:
        ctx.register_dialect(name, stock[name])
    return ctx


@cache
def unknown_op(name: str) -> type[Operation]:
    return UnregisteredOp.with_name(name)
