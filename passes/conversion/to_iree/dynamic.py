"""Dynamic sizes: what IREE takes in another spelling, and an error for what it cannot compile."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import CompileError, about, op_name
from conv_opt.dialects import tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.shapes import is_static
from conv_opt.ir.symbols import all_functions, is_public
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.conversion.tf_to_hlo.patterns import is_lowered
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern

_LACKING = {f"stablehlo.dynamic_{name}" for name in ("conv", "gather", "pad", "reshape")}


class UseTensorReshape(Pattern):
    """stablehlo.dynamic_reshape(x, shape)    =>    tensor.reshape(x, shape)"""

    ROOT = hlo.DynamicReshapeOp

    def rewrite(self, op: hlo.DynamicReshapeOp, build: Builder) -> SSAValue:
        return build(tensor.ReshapeOp, *op.operands, type=op.result.type)


def require_compilable(top: ModuleOp) -> None:
    """Raises a CompileError about the first op that IREE is known to refuse."""
    for op in all_ops(top):
        if not is_lowered(op):
            raise CompileError(about(op, "is not StableHLO, so IREE cannot compile it"))
        if _needs_static_sizes(op):
            cause = "has a dynamic size with which IREE cannot compile it"
            raise CompileError(
                about(op, f"{cause}: pin the sizes with {_flag(top)} before --to-iree")
            )


def _needs_static_sizes(op: Operation) -> bool:
    if not isinstance(op, hlo.ConvolutionOp):
        return op_name(op) in _LACKING
    image = list(hlo.sizes_of(op.lhs))
    if op.feature_group_count == op.batch_group_count == 1:
        del image[op.dimension_numbers.input.batch]
    return not is_static((*image, *hlo.sizes_of(op.rhs)))


def _flag(top: ModuleOp) -> str:
    """With the entry's own shapes, in which N stands for each size to fill in."""
    public = [function for function in all_functions(top) if is_public(function)]
    entry = next((f for f in public if f.sym_name.data == "main"), next(iter(public), None))
    types = entry.function_type.inputs.data if entry else ()
    shapes = (",".join("N" if n is None else str(n) for n in shape_of(t) or ()) for t in types)
    return f"-tf-shape-inference=input-arg-shapes={':'.join(shapes)}"
