"""Random numbers."""

from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.tensors import element_of, with_shape
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.reshaping import sizes_in


@lowers(tf.RandomUniformOp)
def uniform(build: HloBuilder, op: tf.RandomUniformOp) -> SSAValue:
    """The back end chooses the generator and its seed, as under TensorFlow's own compiler."""
    dims = sizes_in(build, op.shape, op.result)
    bounds = (build.scalar(bound, element_of(op.result)) for bound in (0, 1))
    type = with_shape(op.result, static_part(dims))
    drawn = build(hlo.RngOp, *bounds, build.ints(dims), rng_distribution="UNIFORM", type=type)
    return build.declare(drawn, dims)
