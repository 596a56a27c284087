"""The `tf` dialect: the ops that convolutional networks and their gradients are made of."""

# ruff: noqa: F403

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from xdsl.ir import Operation

from conv_opt.context import LazyDialect
from conv_opt.ir.op import ops_in
from conv_opt.rewrite.builder import Builder

from .base import *
from .bias import *
from .calls import *
from .control_flow import *
from .convolution import *
from .copies import *
from .elementwise import *
from .factory import TFFactory
from .gathering import *
from .image import *
from .joining import *
from .layer_gradients import *
from .linear import *
from .normalization import *
from .padding import *
from .pooling import *
from .reductions import *
from .reshaping import *
from .selection import *
from .shuffling import *
from .sizes import *
from .slicing import *
from .variables import *

if TYPE_CHECKING:
    from .rare import *
else:

    def __getattr__(name):
        # `from conv_opt.dialects.tf import module` asks here first, perhaps for a rare family.
        if not find_spec(f"{__name__}.{name}"):
            _import_rare()
        if name not in globals():
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return globals()[name]


def _import_rare() -> None:
    for name, value in vars(import_module(f"{__name__}.rare")).items():
        globals().setdefault(name, value)


def _all_ops() -> list[type[Operation]]:
    _import_rare()
    return ops_in(globals())


TF = LazyDialect("tf", ops_in(globals()), _all_ops, [TFFactory()])

TFBuilder = partial(Builder, dialect="tf")
