"""Pass pipelines, in MLIR's text form."""

import re
import warnings
from collections.abc import Iterable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from conv_opt import registry
from conv_opt.context import new_context
from conv_opt.diagnostics import CompileError
from conv_opt.ir.verifier import verify
from conv_opt.options import configure, suggestion, warnings_about

_ELEMENT = re.compile(
    r"""\s*(?:(?P<open>(?:builtin\.module|func\.func|any)\s*\()|(?P<close>\))|,
    |(?P<name>[\w-]++)\s*(?:\{(?P<options>(?:[^{}"']|"[^"]*"|'[^']*'|\{[^{}]*\})*+)\})?)\s*""",
    re.VERBOSE,
)


def get_pass(name: str) -> type[ModulePass]:
    """The class of a pass, such as "to-nchw". Its fields are its options."""
    if name not in registry.PASSES:
        raise CompileError(f"unknown pass '{name}'{suggestion(name, registry.PASSES)}")
    return registry.load_pass(name)


def make_pass(name: str, options: str = "") -> ModulePass:
    return configure(get_pass(name), options)


def parse_pipeline(text: str) -> list[ModulePass]:
    """For example `builtin.module(func.func(cse), to-nchw{signature=true})`.

    Each of our passes visits every function itself, so the nesting only has to be balanced.
    """
    passes: list[ModulePass] = []
    offset = depth = 0
    text = text.strip()
    while depth >= 0 and (element := _ELEMENT.match(text, offset)):
        offset = element.end()
        depth += bool(element["open"]) - bool(element["close"])
        if element["name"]:
            passes.append(make_pass(element["name"], element["options"] or ""))
    if depth or offset < len(text):
        raise CompileError(f"cannot read the pass pipeline '{text}' at character {offset + 1}")
    return passes


def run_passes(
    module: ModuleOp, passes: str | Iterable[str | ModulePass], *, ctx: Context | None = None
) -> ModuleOp:
    """Rewrites the module in place, verifies it and returns it.

    `passes` is a pipeline such as "to-nchw,lift-convs", or a list of those and of pass objects.
    """
    steps: list[ModulePass] = []
    for entry in [passes] if isinstance(passes, str) else passes:
        steps += parse_pipeline(entry) if isinstance(entry, str) else [entry]
    ctx = ctx or new_context()
    for step in steps:
        for message in warnings_about(step):
            warnings.warn(message, stacklevel=2)
        step.apply(ctx, module)
    verify(module)
    return module
