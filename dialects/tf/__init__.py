"""The `tf` dialect: the ops that convolutional networks and their gradients are made of."""

# ruff: noqa: F403

from xdsl.ir import Dialect

from conv_opt.ir.op import ops_in

from .base import *
from .bias import *
from .bitwise import *
from .calibration import *
from .calls import *
from .colors import *
from .control_flow import *
from .convolution import *
from .copies import *
from .counting import *
from .diagonals import *
from .effectful import *
from .elementwise import *
from .factory import TFFactory
from .fake_quant import *
from .gathering import *
from .image import *
from .joining import *
from .layer_gradients import *
from .linear import *
from .matrices import *
from .normalization import *
from .optimizers import *
from .padding import *
from .partial_updates import *
from .pooling import *
from .reductions import *
from .reshaping import *
from .sampling import *
from .scattering import *
from .selection import *
from .sequences import *
from .shuffling import *
from .sizes import *
from .slicing import *
from .spectral import *
from .suppression import *
from .tensor_lists import *
from .uniform import *
from .variable_scattering import *
from .variables import *
from .warping import *
from .xla import *

TF = Dialect("tf", ops_in(globals()), [], [TFFactory()])
