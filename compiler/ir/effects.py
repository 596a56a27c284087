"""Questions about an op's side effects, which it declares with xDSL's traits.

An op that declares none may do anything.
"""

from functools import cache

from xdsl.ir import Operation
from xdsl.traits import (
    IsTerminator,
    MemoryEffect,
    MemoryEffectKind,
    NoMemoryEffect,
    is_side_effect_free,
    only_has_effect,
)
from xdsl.transforms.dead_code_elimination import would_be_trivially_dead

from conv_opt.ir.scalars import scalar_of
from conv_opt.ir.tensors import Typed, element_of


@cache
def _is_always_pure(op_class: type[Operation]) -> bool:
    """Asking xDSL about each op would take longer than most of our passes do."""
    effects = op_class.get_traits_of_type(MemoryEffect)
    pure = bool(effects) and all(isinstance(trait, NoMemoryEffect) for trait in effects)
    return pure and not op_class.has_trait(IsTerminator)


def is_pure(op: Operation) -> bool:
    """Whether the op may be dropped, moved, or merged with its like."""
    return _is_always_pure(type(op)) or (is_side_effect_free(op) and not op.has_trait(IsTerminator))


def may_write(op: Operation) -> bool:
    """Whether the op may do more than compute its results and read variables."""
    return not (_is_always_pure(type(op)) or only_has_effect(op, MemoryEffectKind.READ))


def is_dead(op: Operation) -> bool:
    for result in op.results:
        if result.first_use:
            return False
    return _is_always_pure(type(op)) or would_be_trivially_dead(op)


def is_resource(typed: Typed) -> bool:
    """Whether this is the handle of a variable."""
    element = element_of(typed)
    if element.name == "tf_type.resource":
        return True
    if element.name.startswith("quant."):  # Its text may have thousands of scales.
        return False
    return scalar_of(element) is None and str(element).startswith("!tf_type.resource")
