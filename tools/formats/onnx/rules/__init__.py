"""The reader's rules: a formula for each kind of node, and a module for each family."""

from conv_opt.rewrite.rules import Rules
from conv_opt.tools.formats.onnx.node import Rule
from conv_opt.tools.formats.onnx.rules import (
    arithmetic,
    control_flow,
    layers,
    movement,
    patches,
    quantization,
    sampling,
)

RULES = Rules[Rule](
    arithmetic.RULES,
    control_flow.RULES,
    layers.RULES,
    movement.RULES,
    patches.RULES,
    quantization.RULES,
    sampling.RULES,
)
