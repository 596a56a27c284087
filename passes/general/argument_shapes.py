"""The option input-arg-shapes of -tf-shape-inference."""

import re
from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import CompileError, op_error, op_name
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import Shape, ShapeError
from conv_opt.ir.symbols import body_of, references
from conv_opt.ir.tensors import is_tensor, rank_of, shape_of, with_shape
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype

GIVE_SHAPES = "give the arguments' shapes with -tf-shape-inference=input-arg-shapes=..."
"""What a job advises where dynamic sizes stop it."""

_OldTypes = dict[SSAValue, Attribute]


def given_shapes(function: func.FuncOp, text: str) -> list[Shape]:
    given, declared = list(map(_parse_shape, text.split(":"))), function.function_type.inputs.data
    if len(given) != len(declared):
        raise op_error(
            function, f"takes {len(declared)} arguments, but input-arg-shapes has {len(given)}"
        )
    for index, (shape, type) in enumerate(zip(given, declared, strict=True)):
        if shape is not None and rank_of(type) not in (None, len(shape)):
            raise op_error(
                function, f"argument #{index} is {type}, which cannot be {shapes.formatted(shape)}"
            )
    return given


def _parse_shape(text: str) -> Shape:
    if text.strip() == "*":
        return None
    sizes = [size.strip() for size in text.split(",")] if text.strip() else []
    if not all(re.fullmatch(r"\?|-1|[0-9]{1,18}", size) for size in sizes):
        raise CompileError(f"tf-shape-inference: '{text}' is not a shape such as 1,?,?,3")
    return tuple(None if size in ("?", "-1") else int(size) for size in sizes)


def replace_sizes(function: func.FuncOp, types: Sequence[Attribute]) -> None:
    """Retypes the arguments that lose or change a size, and all that is computed from them.

    %x: 1x4, Relu(%x) : 1x4    =>    %x: 8x4, Relu(%x) : 8x4

    Sizes that are only added are left to inference, which keeps what the old types knew.
    """
    if (body := body_of(function)) is None:
        return
    old_types: _OldTypes = {}
    for argument, type in zip(body.args, types, strict=True):
        if not _implies(shape_of(type), shape_of(argument)):
            old_types[retype(argument, type)] = argument.type
    for op in list(body.ops)[:-1]:
        if not _follows_its_operands(op):
            for inner in list(op.walk()):
                _restore_operands(inner, old_types)
        elif any(operand in old_types for operand in op.operands):
            old_types |= _infer_anew(op)


def _implies(new: Shape, old: Shape) -> bool:
    return shapes.compatible(new, old) and shapes.merge(new, old) == new


def _follows_its_operands(op: Operation) -> bool:
    """A function or a region has types of its own, and StableHLO's must match exactly."""
    has_code = bool(op.regions or list(references(op)))
    return op_name(op).startswith(("tf.", "tfl.")) and not has_code


def _restore_operands(op: Operation, old_types: _OldTypes) -> None:
    for index, value in enumerate(op.operands):
        old = old_types.get(value, value.type)
        if not shapes.compatible(shape_of(value), shape_of(old)):
            advice = "; run -inline first" if list(references(op)) else ""
            raise op_error(op, f"needs {old}, but input-arg-shapes gives it {value.type}{advice}")
        if old != value.type:
            op.operands[index] = Builder(op, dialect="tf").as_type(value, old)


def _infer_anew(op: Operation) -> _OldTypes:
    """Where the op cannot tell its sizes, they become dynamic."""
    old_types = op.result_types
    for result in filter(is_tensor, op.results):
        retype(result, with_shape(result, None))
    try:
        inferred = op.infer() if isinstance(op, TensorOp) else op.result_types
    except ShapeError as error:
        raise op_error(op, f"does not fit input-arg-shapes: {error}") from None
    for result, new, old in zip(op.results, inferred, old_types, strict=True):
        shape, rank = shape_of(new), rank_of(old)
        # Which axes a Squeeze drops may depend on their sizes.
        if shape is None and rank is not None and not isinstance(op, tf.SqueezeOp):
            shape = (None,) * rank
        if is_tensor(old):
            retype(result, with_shape(old, shape))
    return dict(zip(op.results, old_types, strict=True))
