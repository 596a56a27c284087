"""The `tf` dialect: the ops that convolutional networks and their gradients are made of."""

# ruff: noqa: F403

from xdsl.ir import Dialect

from conv_opt.ir.op import ops_in

from .base import *
from .builder import TFBuilder as TFBuilder
from .calls import *
from .convolution import *
from .elementwise import *
from .image import *
from .joining import *
from .linear import *
from .normalization import *
from .pooling import *
from .reductions import *
from .reshaping import *
from .selection import *
from .sizes import *
from .slicing import *
from .xla import *

TF = Dialect("tf", ops_in(globals()))
