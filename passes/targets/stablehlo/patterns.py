"""The patterns that replace tf ops by what their rules build."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import ConstantLike

from conv_opt.analysis.calls import CallGraph
from conv_opt.analysis.sizes import MAX_INTS, SizeAnalysis
from conv_opt.diagnostics import Declined, Obstacle, op_name, remark
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import first_results
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_attr, is_constant
from conv_opt.ir.dense import type_of_constant
from conv_opt.ir.effects import is_pure
from conv_opt.ir.folding import folded_sizes
from conv_opt.ir.op import ConstantOp, PureOp, TensorOp
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import (
    has_encoding,
    is_integer,
    is_tensor,
    refined,
    scalar_in,
    shape_of,
)
from conv_opt.passes.decompose.driver import DECOMPOSITIONS
from conv_opt.passes.general.folding import fold
from conv_opt.passes.targets.stablehlo import functions
from conv_opt.passes.targets.stablehlo.mhlo import MhloToStableHLO
from conv_opt.passes.targets.stablehlo.rules import RULES
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase
from conv_opt.rewrite.pattern import Pattern
from conv_opt.rewrite.rules import Rules

_RULES = Rules(RULES, DECOMPOSITIONS)


def has_rule(op_class: type[Operation]) -> bool:
    return bool(_RULES[op_class])


class _LoweringBuilder(HloBuilder):
    """Lowers each tf op that a formula makes, at once."""

    def emit(
        self, op_class: type[TensorOp], *operands: SSAValue, **settings: Any
    ) -> Sequence[SSAValue]:
        op = self.insert(op_class(*operands, **settings))
        if not isinstance(op, tf.TFOp):
            return op.results
        try:
            return self.lowered(op)
        finally:
            erase(op)

    def lowered(self, op: TensorOp) -> list[SSAValue]:
        """What stands for the op's results."""
        if not (rules := _RULES[type(op)]):
            raise Declined(no_rule(op))
        for tensor in {id(v.type): v.type for v in (*op.operands, *op.results)}.values():
            if not scalar_in(tensor) or has_encoding(tensor):
                raise Declined(f"StableHLO has no {tensor}")
        if any(map(functions.has_unknown_rank, op.operands)):
            raise Declined("has an operand of unknown rank")
        op.infer()  # TensorFlow's verifier lets many an op pass that makes no sense.
        values = first_results(self, op, rules)
        assert values is not None
        return values


class _Lowering(Pattern):
    """Ops go in order, so that each sees the types that its operands end with."""

    def __init__(self) -> None:
        self._sizes = SizeAnalysis()
        self._builders: dict[Block, _LoweringBuilder] = {}

    def lower(self, op: Operation, build: _LoweringBuilder) -> None:
        raise NotImplementedError

    def rewrite(self, op: Operation, build: Builder) -> None:
        # One builder per block, so that its ops share constants and sizes.
        if build.block not in self._builders:
            self._builders[build.block] = _LoweringBuilder(build.block, self._sizes)
        (shared := self._builders[build.block]).move_to(op)
        try:
            self.lower(op, shared)
        except (Declined, ShapeError) as reason:
            remark(op, Obstacle(reason))  # What it built may be shared, and so stays for now.


class LowerOp(_Lowering):
    """Relu(x)    =>    stablehlo.maximum(x, 0), and so on by the op's rule"""

    def __init__(self, graph: CallGraph, composites: bool) -> None:
        super().__init__()
        self._graph = graph
        self._composites = composites

    def looks_at(self, op_class: type[Operation]) -> bool:
        ours = issubclass(op_class, TensorOp) and not issubclass(op_class, ConstantOp)
        return op_class is func.CallOp or (ours and not op_class.name.startswith("stablehlo."))

    def lower(self, op: Operation, build: _LoweringBuilder) -> None:
        if callee := self._graph.callee(op):
            _replace(build, op, functions.lower_call(build, op, callee, self._composites))
        elif op.name.startswith("mhlo."):
            MhloToStableHLO().rewrite(op, build)
        elif isinstance(op, TensorOp) and not _fold_sizes(build, op):
            _replace(build, op, build.lowered(op))


class LowerConstant(_Lowering):
    """tf.Const    =>    stablehlo.constant, with the same attribute, so weights are not decoded"""

    def looks_at(self, op_class: type[Operation]) -> bool:
        constant = op_class.has_trait(ConstantLike, value_if_unregistered=False)
        return constant and op_class.name != hlo.ConstantOp.name

    def lower(self, op: Operation, build: _LoweringBuilder) -> None:
        type = type_of_constant(op.properties["value"]) if is_constant(op) else None
        if type is None or not is_tensor(type) or not scalar_in(type):
            raise Declined("is not a tensor of numbers")
        _replace(build, op, [build(hlo.ConstantOp, value=op.properties["value"], type=type)])


def _fold_sizes(build: HloBuilder, op: TensorOp) -> bool:
    """Later ops need their axes and sizes as constants, however these were computed."""
    if not op.results or not all(map(is_integer, op.results)) or not isinstance(op, PureOp):
        return False
    if all(known := folded_sizes(op)):
        _replace(build, op, [build.constant(elements) for elements in known if elements])
        return True
    # Folding erases unused operands. If they are all constants, the builder misses none of them.
    counts = [shapes.count(shape_of(type)) for type in op.infer()]
    small = all(count is not None and count <= MAX_INTS for count in counts)
    return small and all(map(constant_attr, op.operands)) and fold(op)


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
        return Builder(build.place, dialect="tf").as_type(value, type)
    return build.as_type(value, type)


def no_rule(op: Operation) -> str:
    if isinstance(op, tf.CastOp):
        return "gives a tensor of unknown rank"
    if not isinstance(op, TensorOp):
        return "conv-opt does not define it"
    return "has no rule for StableHLO" if is_pure(op) else "has side effects"


def is_lowered(op: Operation) -> bool:
    kept = ("stablehlo.", "chlo.", "sdy.", "func.", "builtin.module", "tensor.reshape")
    return op_name(op).startswith(kept)
