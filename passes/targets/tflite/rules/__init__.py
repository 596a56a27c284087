"""Rules that bring tf ops into the forms that LiteRT's kernels take, or run fastest."""

from conv_opt.dialects.formulas.rules import Formula
from conv_opt.passes.targets.tflite.rules import arithmetic, detection, layers, movement
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula](layers.RULES, arithmetic.RULES, movement.RULES, detection.RULES)
