"""The `tfl` dialect: the builtin ops of LiteRT, once TensorFlow Lite."""

# ruff: noqa: F403

from xdsl.ir import Dialect

from conv_opt.ir.op import ops_in

from .arithmetic import *
from .base import *
from .base import TFLFactory
from .builtins import *
from .control_flow import *
from .convolution import *
from .custom import *
from .custom import ConstBytesAttr
from .layers import *
from .quantized import *
from .tf_based import *

TFL = Dialect("tfl", ops_in(globals()), [ConstBytesAttr], [TFLFactory()])
