"""Writes each function anew, op by op, and replaces the old ones once all have succeeded."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, cast

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from conv_opt.diagnostics import CompileError, Declined, Diagnostic
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir import shapes
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.signatures import mark_unsigned
from conv_opt.ir.symbols import all_functions, all_modules, callee_of
from conv_opt.ir.tensors import (
    element_of,
    is_tensor,
    rank_of,
    ranked_shape,
    scalar_in,
    shape_of,
    with_element,
    with_shape,
)
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.argument_shapes import GIVE_SHAPES
from conv_opt.passes.targets.leftovers import Failure, by_kind
from conv_opt.passes.targets.linalg import elementwise, indexing, movement, products, reductions
from conv_opt.passes.targets.linalg.builder import LinalgBuilder, Tensor
from conv_opt.passes.targets.linalg.scalars import Number, signless
from conv_opt.rewrite.editing import erase_unused
from conv_opt.rewrite.rules import Rules

RULES = Rules[Callable[..., Any]](
    elementwise.RULES, indexing.RULES, movement.RULES, products.RULES, reductions.RULES
)
"""A rule takes the builder, the op and its operands, and returns a tensor for each result."""

_UNRANKED = "has a tensor of unknown rank"


def legalize(top: ModuleOp) -> None:
    """Raises a CompileError with a line for each kind of op that has no lowering."""
    obstacles: dict[Operation, str | None] = {}
    for module in all_modules(top):
        obstacles |= {op: None for op in module.ops if not isinstance(op, func.FuncOp | ModuleOp)}
    bodies = {f: FunctionBuilder(obstacles).function_body(f) for f in all_functions(top)}
    if obstacles:
        raise CompileError(*(_failure(ops, obstacles[ops[0]]) for ops in by_kind(obstacles)))
    for function, body in bodies.items():
        mark_unsigned(function)
        sides = function.function_type.inputs, function.function_type.outputs
        function.function_type = FunctionType.from_lists(*map(_lowered_types, sides))
        if body is not None:
            old = function.body.detach_block(0)
            old.drop_all_references()
            function.body.add_block(body)


def _failure(ops: list[Operation], reason: str | None) -> Diagnostic:
    advice = GIVE_SHAPES if reason == _UNRANKED else None
    return Failure.of(ops, "has no lowering to linalg", reason, advice).diagnostic()


def _lowered_types(types: Iterable[Attribute]) -> list[Attribute]:
    return [with_element(type, signless(element_of(type))) for type in types]


def _check_types(types: Iterable[Attribute]) -> None:
    for type in types:
        if not is_tensor(type) or not (scalar := scalar_in(type)) or scalar.kind == "complex":
            raise Declined(f"has values of type {element_of(type)}")
        if rank_of(type) is None:
            raise Declined(_UNRANKED)


class FunctionBuilder(LinalgBuilder):
    def __init__(self, obstacles: dict[Operation, str | None]) -> None:
        super().__init__(Block())
        self._obstacles = obstacles
        self._tensors: dict[SSAValue, Tensor] = {}

    def function_body(self, function: func.FuncOp) -> Block | None:
        """None for a declaration, and for a function that is an obstacle itself."""
        inputs, outputs = function.function_type.inputs.data, function.function_type.outputs.data
        if not function.body.blocks:
            return None
        try:
            if len(function.body.blocks) > 1:
                raise Declined("has several blocks")
            _check_types(inputs)
            body = self.region(function.body, inputs, outputs, func.ReturnOp)
        except (Declined, shapes.ShapeError) as reason:
            self._obstacles[function] = str(reason)
            return None
        block = body.detach_block(0)
        block.insert_ops_before(list(self.constants.values()), cast(Operation, block.first_op))
        ops = [inner for op in block.ops for inner in (op, *all_ops(op))]
        erase_unused([op for op in ops if op.results and not _may_have_effects(op)])
        return block

    def region(
        self,
        old: Region,
        inputs: Sequence[Attribute],
        outputs: Sequence[Attribute],
        terminator: Callable[..., Operation] = scf.YieldOp,
    ) -> Region:
        """The new region takes and gives exactly these types, but for their signs."""
        with self.inside(Block(arg_types=_lowered_types(inputs))) as block:
            for argument, new in zip(old.block.args, block.args, strict=True):
                new.location = argument.location
            self._define(old.block.args, self.results(block.args, inputs))
            *ops, end = old.block.ops
            for op in ops:
                self._lower(op)
            self.location = end.location
            if not self._obstacles:
                _check_types(outputs)
                results = map(self._tensors.__getitem__, end.operands)
                self.insert(terminator(*map(self.as_type, results, outputs)))
            else:
                self.insert(scf.YieldOp())
        return Region(block)

    def results(self, values: Sequence[SSAValue], types: Sequence[Attribute]) -> list[Tensor]:
        return list(map(self.measured, values, map(element_of, types)))

    def _define(self, values: Sequence[SSAValue], tensors: Sequence[Tensor]) -> None:
        for value, x in zip(values, tensors, strict=True):
            self._tensors[value] = self.refined(x, ranked_shape(value))

    def _lower(self, op: Operation) -> None:
        self.location = op.location
        try:
            if not (rules := RULES[type(op)]):
                raise Declined("")
            _check_types((*op.operand_types, *op.result_types))
            self._define(op.results, self._apply(rules[0], op))
        except (Declined, shapes.ShapeError) as reason:
            # An operand that is missing comes from an op that has been reported.
            if all(value in self._tensors for value in op.operands) or not RULES[type(op)]:
                self._obstacles[op] = str(reason)
            self._stand_in_for(op)

    def _apply(self, rule: Callable[..., Any], op: Operation) -> Sequence[Tensor]:
        sizes = list(map(shape_of, op.results))
        is_empty = all(shapes.is_static(shape) and 0 in shape for shape in sizes)
        if sizes and is_empty and callee_of(op) is None:
            return [self.empty(cast(Any, shape_of(x)), element_of(x)) for x in op.results]
        results = rule(self, op, *map(self._tensors.__getitem__, op.operands))
        return [results] if isinstance(results, Tensor) else results

    def _stand_in_for(self, op: Operation) -> None:
        """So that the ops behind it are tried too."""
        for value in op.results:
            with suppress(Declined):
                _check_types([value.type])
                dummy = Block(arg_types=_lowered_types([value.type])).args[0]
                self._tensors[value] = self.measured(dummy, element_of(value))


def _may_have_effects(op: Operation) -> bool:
    """xDSL's `linalg` ops don't say that they have none on tensors."""
    return any(isinstance(inner, func.CallOp) for inner in op.walk())


@RULES.of(func.CallOp, hlo.CompositeOp)
def call(build: FunctionBuilder, op: Operation, *operands: Tensor) -> list[Tensor]:
    arguments = list(map(build.as_type, operands, op.operand_types))
    new = func.CallOp(cast(str, callee_of(op)), arguments, _lowered_types(op.result_types))
    return build.results(build.insert(new).results, op.result_types)


@RULES.of(hlo.WhileOp)
def while_loop(build: FunctionBuilder, op: hlo.WhileOp, *operands: Tensor) -> list[Tensor]:
    """A carried size is static only if it is so all the way round."""
    stages = (op.operands, op.body.block.args, terminator_of(op.body.block).operands)
    types = list(map(_most_general, *stages))

    def go_on(verdict: SSAValue) -> Operation:
        condition = build.extract(Tensor(verdict, element_of(verdict), ()))
        return scf.ConditionOp(condition.value, *build.block.args)

    initial = list(map(build.as_type, operands, types))
    before = build.region(op.cond, types, terminator_of(op.cond.block).operand_types, go_on)
    new = scf.WhileOp(initial, _lowered_types(types), before, build.region(op.body, types, types))
    return build.results(build.insert(new).results, types)


def _most_general(*values: SSAValue) -> Attribute:
    sizes = zip(*map(ranked_shape, values), strict=True)
    return with_shape(values[0], [each[0] if len(set(each)) == 1 else None for each in sizes])


@RULES.of(hlo.IfOp, hlo.CaseOp)
def branch(build: FunctionBuilder, op: hlo.IfOp | hlo.CaseOp, selector: Tensor) -> list[Tensor]:
    """case(i) {a} {b} {c}    =>    scf.if (i == 0) {a} else {scf.if (i == 1) {b} else {c}}"""
    types, choice = op.result_types, build.extract(selector)
    regions = list(op.regions) if op.regions[1:] else [*op.regions] * 2

    def from_branch(index: int) -> Sequence[SSAValue]:
        condition: Number = choice if isinstance(op, hlo.IfOp) else choice.compare("eq", index)
        taken = build.region(regions[index], (), types)
        if index + 2 == len(regions):
            others = build.region(regions[-1], (), types)
        else:
            with build.inside(Block()) as block:
                build.insert(scf.YieldOp(*from_branch(index + 1)))
            others = Region(block)
        return build.insert(scf.IfOp(condition.value, _lowered_types(types), taken, others)).results

    return build.results(from_branch(0), types)
