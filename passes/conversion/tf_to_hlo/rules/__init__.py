"""How each tf op becomes StableHLO: one module of rules for each family of ops.

A rule inserts ops with the builder and returns what stands for each result, or raises `Declined`.
It can rely on operands that have a rank and hold numbers, and on the op's type inference passing.
A rule that takes several steps computes f16 and bf16 in f32, and rounds once.

Most ops have a counterpart. These are the less obvious forms:

    Pooling, AvgPoolGrad, LRN             reduce_window
    MaxPoolGrad                           a strided slice per tap, or select_and_scatter if large
    Resize ops, ScaleAndTranslate         gather and weights; their gradients scatter
    CropAndResize, ExtractImagePatches    gather, or reshapes if the patches tile the image
    TopKV2                                sort and slice
    Cumsum, Cumprod                       a shift and an add or multiply per doubling of the length
    NonMaxSuppressionV4 with padding      a while that chooses one box per turn
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo.builder import HloBuilder

Rule = Callable[[HloBuilder, Any], SSAValue | Sequence[SSAValue]]
R = TypeVar("R", bound=Rule)

RULES: dict[type[Operation], Rule] = {}

_COMMON_FAMILIES = (
    "control_flow", "convolutions", "elementwise", "image", "layer_gradients", "linear",
    "normalization", "pooling", "reductions", "reshaping", "resize", "sizes", "slicing",
    "trigonometry",
)  # fmt: skip
_RARE_FAMILIES = (
    "bitwise", "colors", "counting", "diagonals", "fake_quant", "matrices", "noise",
    "partial_updates", "sampling", "scattering", "sequences", "spectral", "suppression",
    "warping", "xla_ops",
)  # fmt: skip
"""These lower only ops of `tf.rare`, which importing them would define."""


def lowers(*op_classes: type[Operation]) -> Callable[[R], R]:
    """Makes a function the rule for these ops and their subclasses."""

    def register(rule: R) -> R:
        RULES.update(dict.fromkeys(op_classes, rule))
        return rule

    return register


@cache
def _enter(families: tuple[str, ...]) -> None:
    """Importing a family enters its rules."""
    for family in families:
        import_module(f"{__name__}.{family}")


def rule_for(op_class: type[Operation]) -> Rule | None:
    _enter(_COMMON_FAMILIES)
    if op_class.name not in tf.TF.common:
        _enter(_RARE_FAMILIES)
    return next((RULES[base] for base in op_class.__mro__ if base in RULES), None)


def constant_ints(value: SSAValue, what: str) -> tuple[int, ...]:
    """For an operand that StableHLO takes as an attribute."""
    if (ints := static_ints(value)) is None:
        raise Declined(f"needs a constant as its {what}")
    return ints
