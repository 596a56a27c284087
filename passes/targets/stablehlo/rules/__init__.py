"""The tf ops that are StableHLO's primitives, and those that its own ops do better.

A rule can rely on operands that have a rank and hold numbers. All other ops are decomposed.
"""

from conv_opt.dialects.formulas.rules import Formula
from conv_opt.passes.targets.stablehlo.rules import (
    arithmetic,
    bitwise,
    indexing,
    movement,
    products,
)
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula](
    arithmetic.RULES, bitwise.RULES, indexing.RULES, movement.RULES, products.RULES
)
