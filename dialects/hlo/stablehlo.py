"""The `stablehlo` dialect: the ops that `--to-stablehlo` and JAX print."""

# ruff: noqa: F403

from xdsl.ir import Dialect

from conv_opt.ir.op import ops_in

from . import attributes, convolution
from .base import *
from .batch_norm import *
from .broadcasting import *
from .carried import *
from .composite import *
from .contraction import *
from .control_flow import *
from .convolution import ConvolutionOp as ConvolutionOp
from .custom_call import *
from .dynamic import *
from .elementwise import *
from .factory import HloFactory
from .fourier import *
from .gather import *
from .movement import *
from .precision import *
from .quantization import *
from .reductions import *
from .regions import *
from .rng import *
from .shorthands import *
from .sorting import *

STABLEHLO = Dialect(
    "stablehlo",
    ops_in(globals()),
    [*attributes.ATTRIBUTES, *convolution.ATTRIBUTES],
    [HloFactory("stablehlo")],
)
