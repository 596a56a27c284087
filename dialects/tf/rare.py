"""The families of ops that most networks do without. The package imports this on demand."""

# ruff: noqa: F403

from .bitwise import *
from .calibration import *
from .colors import *
from .counting import *
from .diagonals import *
from .effectful import *
from .fake_quant import *
from .matrices import *
from .optimizers import *
from .partial_updates import *
from .sampling import *
from .scattering import *
from .sequences import *
from .spectral import *
from .suppression import *
from .tensor_lists import *
from .uniform import *
from .variable_scattering import *
from .warping import *
from .xla import *
