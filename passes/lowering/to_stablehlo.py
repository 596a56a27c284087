"""--to-stablehlo"""

from dataclasses import dataclass
from importlib import import_module

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass

from conv_opt import shapes
from conv_opt.builder import all_ops, erase, erase_dead_ops, ops_of
from conv_opt.constants import MAX_INTS, constant_attr, is_constant
from conv_opt.dense import type_of_constant
from conv_opt.diagnostics import CompileError, Declined, about, op_name, remark
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.interfaces import TensorOp
from conv_opt.options import option
from conv_opt.passes.decompose import decompose_composites
from conv_opt.passes.folding import fold, folded_sizes
from conv_opt.passes.lowering import functions, rules
from conv_opt.passes.shape_inference import infer_shapes
from conv_opt.shapes import ShapeError
from conv_opt.symbols import all_modules, body_of, callee_of, functions_of
from conv_opt.tensors import element_of, is_integer, is_tensor, scalar_in, shape_of, with_shape

# Importing a family enters its rules.
for _family in (
    "convolutions", "elementwise", "image", "linear", "normalization", "pooling", "reductions",
    "reshaping", "resize", "sizes", "slicing", "xla_ops",
):  # fmt: skip
    import_module(f"{rules.__name__}.{_family}")


@dataclass(frozen=True)
class ToStableHLO(ModulePass):
    """Lower the whole module to func and stablehlo ops, for XLA, IREE and other back ends."""

    name = "to-stablehlo"

    composites: bool = option(False, "Turn calls of lifted functions into stablehlo.composite")
    partial: bool = option(False, "Leave ops that cannot be lowered in place, and do not fail")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        decompose_composites(op)
        reasons: dict[Operation, str] = {}
        for module in all_modules(op):
            reasons |= _Lowering(module, self.composites).run()
        left = [inner for inner in all_ops(op) if not _is_lowered(inner)]
        for inner in left:
            remark(inner, reasons.setdefault(inner, "has no lowering"))
        if left and not self.partial:
            listed = filter(_is_outermost, left)
            raise CompileError(*(about(o, f"cannot be lowered: {reasons[o]}") for o in listed))
        for module in () if left else all_modules(op):
            for holder in (module, *functions_of(module).values()):
                functions.drop_tf_attributes(holder)


def _is_lowered(op: Operation) -> bool:
    return op_name(op).startswith(("stablehlo.", "func.", "builtin.module"))


def _is_outermost(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is None or _is_lowered(parent)


class _Lowering:
    """Replaces ops one by one, in order, so that each sees the types that its operands end with."""

    def __init__(self, module: ModuleOp, composites: bool) -> None:
        self._module = module
        self._composites = composites
        self._functions: dict[str, func.FuncOp] = {}
        self._reasons: dict[Operation, str] = {}

    def run(self) -> dict[Operation, str]:
        """Returns why each op that is still there could not be lowered."""
        module = self._module
        functions.copy_unranked_callees(module)
        if not all(shapes.is_static(shape_of(v)) for op in all_ops(module) for v in op.results):
            infer_shapes(module, keep_public_signatures=False)
        self._functions = functions_of(module)
        for function in functions.callees_first(module):
            erase_dead_ops(function)
            for block in function.body.blocks:
                self._lower_block(block)
            self._settle_results(function)
            erase_dead_ops(function)
            for op in filter(is_constant, ops_of(function)):
                self._lower_constant(op)
        return self._reasons

    def _lower_block(self, block: Block) -> None:
        build = HloBuilder(block)
        for op in list(block.ops):
            if op.parent is None or is_constant(op):
                continue
            build.move_to(op)
            try:
                self._lower(build, op)
            except (Declined, ShapeError) as reason:
                self._reasons[op] = str(reason)

    def _lower(self, build: HloBuilder, op: Operation) -> None:
        if op.name.startswith("mhlo."):
            import_module(f"{__package__}.mhlo_to_stablehlo").to_stablehlo(op)
        elif isinstance(op, func.CallOp | tf.FunctionCallOp):
            callee = self._functions[callee_of(op) or ""]
            _replace(build, op, functions.lower_call(build, op, callee, self._composites))
        elif isinstance(op, TensorOp) and not _is_lowered(op) and not _fold_sizes(build, op):
            _replace(build, op, _apply_rule(build, op))

    def _lower_constant(self, op: Operation) -> None:
        """Last of all, so that those which only held axes or sizes are gone. Nothing is decoded."""
        if isinstance(op, hlo.ConstantOp):
            return
        type = type_of_constant(value := op.properties["value"])
        if type is None or not is_tensor(type) or not scalar_in(type):
            self._reasons[op] = "is not a tensor of numbers"
            return
        build = HloBuilder(op)
        _replace(build, op, [build(hlo.ConstantOp, value=value, type=type)])

    def _settle_results(self, function: func.FuncOp) -> None:
        """A result that was unranked gets the type of its value."""
        body = body_of(function)
        if (
            body
            and body.last_op
            and body.last_op.operand_types != function.function_type.outputs.data
        ):
            function.update_function_type()


def _fold_sizes(build: HloBuilder, op: TensorOp) -> bool:
    """Later ops need their axes and sizes as constants, however these were computed."""
    if not op.results or not all(map(is_integer, op.results)) or not op.PURE:
        return False
    if all(known := folded_sizes(op)):
        _replace(build, op, [build.constant(elements) for elements in known if elements])
        return True
    # Folding erases unused operands. If they are all constants, the builder misses none of them.
    counts = [shapes.count(shape_of(type)) for type in op.infer()]
    small = all(count is not None and count <= MAX_INTS for count in counts)
    return small and all(map(constant_attr, op.operands)) and fold(op)


def _apply_rule(build: HloBuilder, op: TensorOp) -> list[SSAValue]:
    if (rule := rules.rule_for(type(op))) is None:
        raise Declined("has no lowering" if op.PURE else "has side effects")
    for value in (*op.operands, *op.results):
        if not scalar_in(value):
            raise Declined(f"StableHLO has no elements of type {element_of(value)}")
    if any(map(functions.has_unknown_rank, op.operands)):
        raise Declined("has an operand of unknown rank")
    # TensorFlow's verifier lets many an op pass that makes no sense.
    op.check()
    op.infer()
    values = rule(build, op)
    values = [values] if isinstance(values, SSAValue) else values
    return list(map(build.convert, values, map(element_of, op.results)))


def _replace(build: HloBuilder, op: Operation, values: list[SSAValue]) -> None:
    """tf ops take a value of a more static type as it is. Other users get the type they had."""
    pairs = list(zip(op.results, values, strict=True))
    types = [with_shape(old, shapes.merge(shape_of(old), shape_of(new))) for old, new in pairs]
    for (old, new), type in zip(pairs, types, strict=True):
        if not old.first_use:
            continue
        new = build.as_type(new, type) if is_tensor(old) else new
        for use in list(old.uses):
            exact = new.type is not old.type and _needs_exact_type(use.operation, old.type)
            use.operation.operands[use.index] = _cast(build, new, old.type) if exact else new
    erase(op)


def _needs_exact_type(user: Operation, type: Attribute) -> bool:
    if isinstance(user, func.ReturnOp) and functions.has_unknown_rank(type):
        function = user.parent_op()
        return not (isinstance(function, func.FuncOp) and body_of(function))
    return not isinstance(user, tf.TFOp | func.CallOp)


def _cast(build: HloBuilder, value: SSAValue, type: Attribute) -> SSAValue:
    if functions.has_unknown_rank(type):
        return build(tf.CastOp, value, type=type, Truncate=False)
    return build.as_type(value, type)
