"""An error for what IREE is known not to compile, in place of IREE's own."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import op_error, op_name
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.scalars import F64
from conv_opt.ir.shapes import is_static
from conv_opt.ir.symbols import all_functions, is_public
from conv_opt.ir.tensors import scalar_in, shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.targets.iree.fourier import MAX_LENGTH, has_kernel
from conv_opt.passes.targets.iree.pooling import has_pooling_kernel
from conv_opt.passes.targets.iree.substitutes import has_overlap
from conv_opt.passes.targets.stablehlo.patterns import is_lowered

_LACKING = {f"stablehlo.dynamic_{name}" for name in ("conv", "gather", "pad", "reshape")}
_DYNAMIC_IN_LINALG = hlo.ConvolutionOp | hlo.ReduceWindowOp | hlo.DynamicPadOp | hlo.DynamicGatherOp
_TRY_LINALG = "; --to-linalg keeps it dynamic, for iree-compile --iree-input-type=none"


def require_compilable(top: ModuleOp) -> None:
    """Raises a CompileError about the first such op."""
    for op in all_ops(top):
        if not is_lowered(op):
            raise op_error(op, "is not StableHLO, so IREE cannot compile it")
        if any(map(_is_double, (*op.operands, *op.results))):
            raise op_error(op, "uses f64, which IREE would compute in f32: cast the model to f32")
        if isinstance(op, hlo.FftOp) and not has_kernel(op):
            raise op_error(
                op,
                "is not a real 1-D transform of a power of 2 with static sizes, nor one of 1 to "
                f"{MAX_LENGTH} points, so IREE cannot compile it",
            )
        if op_name(op) == "stablehlo.batch_norm_grad":
            raise op_error(op, "has no lowering in IREE")
        if _needs_static_sizes(op):
            advice = _advice(top) + (_TRY_LINALG if isinstance(op, _DYNAMIC_IN_LINALG) else "")
            raise op_error(op, f"has a dynamic size, so IREE cannot compile it: {advice}")
        if isinstance(op, hlo.SelectAndScatterOp) and has_overlap(op):
            raise op_error(
                op, "has windows that overlap, and that cannot be written tap by tap for IREE"
            )


def _is_double(value: SSAValue) -> bool:
    scalar = scalar_in(value)
    return scalar is not None and scalar.precision == F64.precision


def _needs_static_sizes(op: Operation) -> bool:
    if isinstance(op, hlo.ConvolutionOp):
        image = list(shape_of(op.lhs) or ())
        if image and op.feature_group_count == op.batch_group_count == 1:
            del image[op.dimension_numbers.input.batch]
        return not (is_static(image) and is_static(shape_of(op.rhs)))
    if op_name(op) in _LACKING:
        return True
    if isinstance(op, hlo.IfOp | hlo.CaseOp):
        # Of two dynamic results, IREE 3.14 has returned one in place of the other.
        return sum(not is_static(shape_of(value)) for value in op.results) > 1
    if all(is_static(shape_of(value)) for value in op.operands):
        return False
    if isinstance(op, hlo.ReduceWindowOp):
        return not has_pooling_kernel(op)
    if isinstance(op, hlo.WhileOp):
        return _loses_track(op)
    # A select in an update's place compiles, but in a loop IREE 3.14 then gave wrong results.
    return isinstance(op, hlo.SelectAndScatterOp | hlo.DynamicUpdateSliceOp)


def _loses_track(loop: hlo.WhileOp) -> bool:
    """IREE 3.14 follows one dynamic tensor through a straight body that reads it. It has mixed
    up two."""
    body = loop.body.block
    assert (end := body.last_op) is not None
    carried = zip(body.args, end.operands, strict=True)
    changed = [old for old, new in carried if new is not old and not is_static(shape_of(new))]
    branches = any(isinstance(op, hlo.IfOp | hlo.CaseOp | hlo.WhileOp) for op in body.ops)
    return len(changed) > (0 if branches else 1) or not all(old.first_use for old in changed)


def _advice(top: ModuleOp) -> str:
    """With the entry's own shapes, in which N stands for each size to fill in."""
    public = [function for function in all_functions(top) if is_public(function)]
    entry = next((f for f in public if f.sym_name.data == "main"), next(iter(public), None))
    shapes = list(map(shape_of, entry.function_type.inputs.data if entry else ()))
    if all(map(is_static, shapes)):
        return "the size does not come from the arguments' shapes, so no flag can pin it"
    sizes = ":".join(",".join("N" if n is None else str(n) for n in each or ()) for each in shapes)
    return f"pin the sizes with -tf-shape-inference=input-arg-shapes={sizes} before --to-iree"
