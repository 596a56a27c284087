"""Flags that `conv-opt` and `conv-run` both take."""

from math import inf

from xdsl.context import Context

from conv_opt.context import new_context
from conv_opt.tools.flags import CommandLine, Flag, natural


def _tolerance(text: str) -> float:
    if not 0 <= float(text) < inf:
        raise ValueError(text)
    return float(text)


READING = {
    "allow-unregistered-dialect": Flag("Pass ops and types of unknown dialects through"),
    "load": Flag("Run a Python file, and take in the composite ops that it defines", "FILE.py"),
}
COMPARING = {
    "seed": Flag("Seed of the drawn inputs (default 0)", "N", natural),
    "rtol": Flag(
        "Allowed error, as a share of the result's scale (default: by dtype)", "X", _tolerance
    ),
    "atol": Flag("Allowed error on top of that (default 0)", "X", _tolerance),
}


def context_from(line: CommandLine) -> Context:
    ctx = new_context(line.get("allow-unregistered-dialect", False))
    if paths := line.all("load"):
        from conv_opt.tools.loading import load_definitions

        load_definitions(paths, ctx)
    return ctx
