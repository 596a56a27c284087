"""The `stablehlo` dialect: the ops that `--to-stablehlo` prints."""

# ruff: noqa: F403

from xdsl.ir import Dialect

from conv_opt.interfaces import ops_in

from .attributes import ATTRIBUTES
from .base import *
from .dynamic import *
from .movement import *

STABLEHLO = Dialect("stablehlo", ops_in(globals()), ATTRIBUTES)
