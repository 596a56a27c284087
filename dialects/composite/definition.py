"""The `composite` decorator."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from conv_opt.context import DEFINED_OPS
from conv_opt.diagnostics import CompileError, Diagnostic
from conv_opt.dialects import tf
from conv_opt.dialects.composite.expansion import Definition
from conv_opt.dialects.composite.op import op_class
from conv_opt.dialects.composite.specs import Signature
from conv_opt.ir.locations import Position
from conv_opt.ir.shapes import ShapeError, require

Body = TypeVar("Body", bound=Callable[..., Any])


def composite(
    name: str, *, inputs: Sequence[str] = (), outputs: Sequence[str], attrs: Sequence[str] = ()
) -> Callable[[Body], Body]:
    """Defines the op `tf.NAME` by a function that builds it from other tf ops.

        @composite("Swish", inputs=["x: T"], attrs=["T: {half, float}"], outputs=["y: T"])
        def swish(tf, x):
            return x * tf.Sigmoid(x)

    The function gets the builder, and then the inputs and attributes by their names. Contexts
    that are set up afterwards know the op. Raises CompileError for a definition that is wrong.
    """

    def define(body: Body) -> Body:
        code = getattr(inspect.unwrap(body), "__code__", None)
        file, line = (code.co_filename, code.co_firstlineno) if code else ("<python>", 1)
        try:
            short = _short_name(name)
            signature = Signature.parse(inputs, outputs, attrs)
            definition = Definition(signature, body, _parameters(body, signature), file, line)
        except ShapeError as error:
            message = f"composite op '{name}' {error}"
            raise CompileError(Diagnostic(message, Position(file, line, 1))) from None
        DEFINED_OPS[f"tf.{short}"] = op_class(short, definition)
        return body

    return define


def _short_name(name: object) -> str:
    short = str(name).removeprefix("tf.")
    require(re.fullmatch(r"[A-Z][A-Za-z0-9_]*", short), "needs a name such as 'NewConv2D'")
    taken = any(op.name == f"tf.{short}" for op in tf.TF.operations)
    require(not taken, "has the name of an op that conv-opt defines")
    return short


def _parameters(body: Callable[..., Any], signature: Signature) -> list[str]:
    """The body must take every input and attribute, but may leave out the derived ones."""
    names = [*(spec.name for spec in signature.inputs), *signature.attrs]
    accepted = inspect.signature(body)
    wanted = [n for n in names if n not in signature.derived or n in accepted.parameters]
    try:
        accepted.bind(None, **dict.fromkeys(wanted))
    except TypeError as error:
        expected = ", ".join(["tf", *wanted])
        raise ShapeError(f"needs a function of ({expected}): {error}") from None
    return wanted
