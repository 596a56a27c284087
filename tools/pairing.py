"""Lines up the signatures of two models that came from different files."""

from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.ir import shapes
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.layout import Permutation, into_format, inverse, permute
from conv_opt.ir.names import port_names
from conv_opt.ir.signatures import (
    TRANSPOSED,
    attribute_dictionaries,
    note_transposed,
    set_attribute_dictionaries,
    signature_transposes,
    transposes_between,
)
from conv_opt.ir.symbols import body_of
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.rewrite.editing import retype


def align(first: FuncOp, second: FuncOp) -> None:
    """Puts the second's ports in the first's order, and notes which have another layout.

    Only MLIR text keeps such notes, so for other files the sizes have to tell.
    """
    if body_of(first) is None or body_of(second) is None:
        return
    if TRANSPOSED not in second.attributes:
        _order_by_names(first, second)
    old, new = first.function_type, second.function_type
    sides = ("arg", old.inputs.data, new.inputs.data), ("out", old.outputs.data, new.outputs.data)
    for (stem, olds, news), noted in zip(sides, transposes_between(first, second), strict=True):
        for index, (a, b) in enumerate(zip(olds, news, strict=False)):
            if (order := _other_order(a, b, noted.get(index))) is not None:
                if index in noted:
                    note_transposed(second, f"{stem}{index}", inverse(noted[index]))
                note_transposed(second, f"{stem}{index}", order)


def fix_batch(first: FuncOp, second: FuncOp) -> None:
    """Where only the second has a fixed batch size, so that samples go to both in such runs."""
    if (body := body_of(first)) is None:
        return
    for argument, type in zip(list(body.args), second.function_type.inputs, strict=False):
        own, other = shape_of(argument), shape_of(type)
        if own and other and own[0] is None and other[0] is not None:
            retype(argument, with_shape(argument, (other[0], *own[1:])))
            first.update_function_type()


def _other_order(a: Attribute, b: Attribute, noted: Permutation | None) -> Permutation | None:
    """What transposes `a` into `b`, if the noted one does not and there is no doubt."""
    if (shape := shape_of(a)) is None or len(noted or shape) != len(shape):
        return None
    same = tuple(range(len(shape)))
    switches = {into_format(first, len(shape)) for first in (True, False) if len(shape) > 2}

    def fits(order: Permutation) -> bool:
        return shapes.compatible(permute(shape, order), shape_of(b))

    if fits(noted or same):
        return None
    found = [same] if fits(same) else list(filter(fits, switches))
    return found[0] if len(found) == 1 else None


def _order_by_names(first: FuncOp, second: FuncOp) -> None:
    """TensorFlow's converter shuffles the ports."""
    if any(signature_transposes(first)):
        return
    block, (arguments, results) = second.body.block, map(_order, *map(port_names, (first, second)))
    if arguments:
        olds = list(block.args)
        for index in arguments:
            olds[index].replace_all_uses_with(block.insert_arg(olds[index].type, len(block.args)))
        for old in olds:
            block.erase_arg(old)
    if results:
        terminator_of(block).operands = permute(terminator_of(block).operands, results)
    for key, order in (("arg_attrs", arguments), ("res_attrs", results)):
        if order:
            dictionaries = permute(attribute_dictionaries(second, key), order)
            set_attribute_dictionaries(second, key, dictionaries)
            second.update_function_type()


def _order(wanted: Sequence[str], held: Sequence[str]) -> list[int]:
    """Empty unless they are the same names in another order."""
    is_shuffled = wanted != held and sorted(wanted) == sorted(held)
    return [held.index(name) for name in wanted] if is_shuffled else []
