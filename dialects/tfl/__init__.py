"""The `tfl` dialect: TensorFlow Lite's convolutions, and the few ops that stand around them."""

# ruff: noqa: F403

from xdsl.ir import Dialect

from conv_opt.ir.op import ops_in

from .base import *
from .base import TFLFactory
from .convolution import *
from .neighbours import *

TFL = Dialect("tfl", ops_in(globals()), [], [TFLFactory()])
