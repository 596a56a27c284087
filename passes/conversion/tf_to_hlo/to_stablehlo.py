"""--to-stablehlo"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass

from conv_opt.diagnostics import CompileError, Declined, about, op_name, remark
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir import shapes
from conv_opt.ir.constants import MAX_INTS, constant_attr, is_constant
from conv_opt.ir.dense import type_of_constant
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.symbols import all_modules, body_of, callee_of, functions_of, users_by_symbol
from conv_opt.ir.tensors import (
    element_of,
    has_encoding,
    is_integer,
    is_tensor,
    refined,
    scalar_in,
    shape_of,
)
from conv_opt.options import option
from conv_opt.passes.conversion.tf_to_hlo import attributes, functions, rules
from conv_opt.passes.conversion.tf_to_hlo.size_operands import spell_out_sizes
from conv_opt.passes.general.decompose import decompose_composites
from conv_opt.passes.general.folding import fold, folded_sizes
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.rewrite.builder import all_ops, erase, erase_dead_ops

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
            remark(inner, reasons.setdefault(inner, _no_rule(inner)))
        if left and not self.partial:
            listed = filter(_is_outermost, left)
            raise CompileError(*(about(o, f"cannot be lowered: {reasons[o]}") for o in listed))
        if not left:
            attributes.make_portable(op)


def _is_lowered(op: Operation) -> bool:
    return op_name(op).startswith(("stablehlo.", "func.", "builtin.module"))


def _no_rule(op: Operation) -> str:
    if isinstance(op, tf.CastOp):
        return "gives a tensor of unknown rank"
    if not isinstance(op, TensorOp):
        return "conv-opt does not define it"
    return "has no rule for StableHLO" if op.PURE else "has side effects"


def _is_outermost(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is None or _is_lowered(parent)


class _Lowering:
    """Replaces ops one by one, in order, so that each sees the types that its operands end with."""

    def __init__(self, module: ModuleOp, composites: bool) -> None:
        functions.copy_unranked_callees(module)
        _settle_shapes(module)
        self._module = module
        self._composites = composites
        self._functions = functions_of(module)
        self._reasons: dict[Operation, str] = {}

    def run(self) -> dict[Operation, str]:
        """Returns why each op that is still there could not be lowered."""
        for function in functions.callees_first(self._module):
            erase_dead_ops(function)
            for block in function.body.blocks:
                self._sweep(block, self._lower, constants=False)
            self._rank_results(function)
            erase_dead_ops(function)
            # Constants come last, once those that only held axes or sizes are gone.
            for block in function.body.blocks:
                self._sweep(block, _lower_constant, constants=True)
        spell_out_sizes(self._module)
        return self._reasons

    def _sweep(
        self, block: Block, lower: Callable[[HloBuilder, Operation], None], constants: bool
    ) -> None:
        build = HloBuilder(block)
        for op in [op for op in block.ops if is_constant(op) == constants]:
            build.move_to(op)
            try:
                lower(build, op)
            except (Declined, ShapeError) as reason:
                self._reasons[op] = str(reason)

    def _lower(self, build: HloBuilder, op: Operation) -> None:
        if isinstance(op, func.CallOp | tf.FunctionCallOp):
            callee = self._functions[callee_of(op) or ""]
            _replace(build, op, functions.lower_call(build, op, callee, self._composites))
        elif op.name.startswith("mhlo."):
            _lower_mhlo(op)
        elif isinstance(op, TensorOp) and not _is_lowered(op) and not _fold_sizes(build, op):
            _replace(build, op, _apply_rule(build, op))

    def _rank_results(self, function: func.FuncOp) -> None:
        """An unranked result takes the type of its value, where every caller can follow."""
        body, outputs = body_of(function), function.function_type.outputs.data
        if (
            body is None
            or body.last_op is None
            or not any(map(functions.has_unknown_rank, outputs))
        ):
            return
        if function.sym_name.data in self._needed_as_they_are:
            return
        for index, value in enumerate(body.last_op.operands):
            if isinstance(cast := value.owner, tf.CastOp) and element_of(cast.x) == element_of(
                value
            ):
                body.last_op.operands[index] = cast.x
        function.update_function_type()

    @cached_property
    def _needed_as_they_are(self) -> set[str]:
        """The functions with a user that depends on their exact type."""
        users = users_by_symbol(self._module).items()
        return {
            name for name, ops in users if not all(isinstance(op, tf.FunctionCallOp) for op in ops)
        }


def _settle_shapes(module: ModuleOp) -> None:
    """Inferred shapes can make more sizes constant, from which more shapes follow."""
    functions.pass_constant_sizes(module)
    while not _is_static(module):
        infer_shapes(module, keep_public_signatures=False)
        if not functions.pass_constant_sizes(module):
            break


def _is_static(module: ModuleOp) -> bool:
    types = {id(v.type): v.type for op in all_ops(module) for v in (*op.operands, *op.results)}
    return all(shapes.is_static(shape_of(type)) for type in types.values())


def _lower_mhlo(op: Operation) -> None:
    # Imported late, as few modules hold any.
    from conv_opt.dialects.hlo.mhlo import MhloOp
    from conv_opt.passes.conversion.mhlo_to_stablehlo import to_stablehlo

    if isinstance(op, MhloOp):
        to_stablehlo(op)


def _lower_constant(build: HloBuilder, op: Operation) -> None:
    """The attribute stays as it is, so weights are not decoded."""
    if isinstance(op, hlo.ConstantOp):
        return
    type = type_of_constant(value := op.properties["value"])
    if type is None or not is_tensor(type) or not scalar_in(type):
        raise Declined("is not a tensor of numbers")
    _replace(build, op, [build(hlo.ConstantOp, value=value, type=type)])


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
        raise Declined(_no_rule(op))
    for tensor in {id(v.type): v.type for v in (*op.operands, *op.results)}.values():
        if not scalar_in(tensor) or has_encoding(tensor):
            raise Declined(f"StableHLO has no {tensor}")
    if any(map(functions.has_unknown_rank, op.operands)):
        raise Declined("has an operand of unknown rank")
    # TensorFlow's verifier lets many an op pass that makes no sense.
    op.infer()
    values = rule(build, op)
    values = [values] if isinstance(values, SSAValue) else values
    return list(map(build.convert, values, map(element_of, op.results)))


def _replace(build: HloBuilder, op: Operation, values: Sequence[SSAValue]) -> None:
    """A tf op takes a value of a more static type as it is. Other users get the type they had."""
    pairs = list(zip(op.results, values, strict=True))
    types = [refined(old.type, new.type) for old, new in pairs]
    for (old, new), type in zip(pairs, types, strict=True):
        new = build.as_type(new, type) if old.first_use else new
        for use in list(old.uses):
            lenient = isinstance(use.operation, tf.TFOp) or type is old.type
            use.operation.operands[use.index] = new if lenient else _cast(build, new, old.type)
    erase(op)


def _cast(build: HloBuilder, value: SSAValue, type: Attribute) -> SSAValue:
    if functions.has_unknown_rank(type):
        return tf.TFBuilder(build.place).as_type(value, type)
    return build.as_type(value, type)
