"""What an op of your own dialect implements to take part. docs/embedding.md describes these."""

from conv_opt.diagnostics import Declined as Declined
from conv_opt.ir.control_flow import BranchInterface as BranchInterface
from conv_opt.ir.control_flow import LoopInterface as LoopInterface
from conv_opt.ir.interfaces import EvaluateInterface as EvaluateInterface
from conv_opt.ir.layers import Affine as Affine
from conv_opt.ir.layers import AffineInterface as AffineInterface
from conv_opt.ir.layers import Channels as Channels
from conv_opt.ir.layers import LayerInterface as LayerInterface
from conv_opt.ir.layers import WeightAxes as WeightAxes
from conv_opt.ir.op import define_op as define_op
from conv_opt.ir.permuting import ElementwiseInterface as ElementwiseInterface
from conv_opt.ir.permuting import LayoutSensitiveInterface as LayoutSensitiveInterface
from conv_opt.ir.permuting import Move as Move
from conv_opt.ir.permuting import PermuteInterface as PermuteInterface
from conv_opt.numerics.evaluation import Variable as Variable
