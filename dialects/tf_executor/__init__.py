"""The `tf_executor` dialect: TensorFlow's graphs, in which only edges order the nodes."""

from xdsl.ir import Dialect

from .base import ControlType as ControlType
from .base import TokenType as TokenType
from .base import is_control as is_control
from .graph import FetchOp as FetchOp
from .graph import GraphOp as GraphOp
from .graph import IslandOp as IslandOp
from .graph import YieldOp as YieldOp
from .routing import ROUTING_OPS
from .routing import ControlTriggerOp as ControlTriggerOp
from .routing import NextIterationSourceOp as NextIterationSourceOp

TF_EXECUTOR = Dialect(
    "tf_executor", [GraphOp, FetchOp, IslandOp, YieldOp, *ROUTING_OPS], [ControlType, TokenType]
)
