"""--gradients

The gradient function starts as a flat copy of the forward ops. One sweep from the last op to the
first applies each op's rule, and then all that the gradients do not need is dropped. Ties and
kinks, such as Relu at 0, go as with `tf.GradientTape`. Sizes are constants where the types are
static, and else come from Shape. A dynamic size may turn out to be 1 and be broadcast.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from conv_opt.analysis.aliases import UNIQUE_ID, may_alias, variables_of
from conv_opt.analysis.calls import CallGraph
from conv_opt.diagnostics import CompileError, Declined, Diagnostic, op_error
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.effects import may_write
from conv_opt.ir.interfaces import RandomInterface
from conv_opt.ir.locations import position_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.signatures import attribute_dictionaries, set_attribute_dictionaries
from conv_opt.ir.symbols import all_modules, callee_of, functions_of, is_public
from conv_opt.ir.tensors import element_of, is_float, is_tensor, refined, scalar_in
from conv_opt.ir.walking import inputs_of
from conv_opt.options import option, suggestion
from conv_opt.passes.gradients import elementwise, layers, movement, reductions
from conv_opt.passes.gradients.builder import GradientBuilder, Rule, total, zeros_like
from conv_opt.passes.gradients.forward import Flattener, at_least
from conv_opt.passes.job import Job
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.rewrite.editing import erase
from conv_opt.rewrite.rules import Rules
from conv_opt.rewrite.steps import Step

RULES = Rules[Rule](elementwise.RULES, layers.RULES, movement.RULES, reductions.RULES)


@dataclass(frozen=True)
class Gradients(Job):
    """Add @NAME_grad beside each public function: the gradients of its float arguments.

    @f(%x) -> %y    =>    @f_grad(%x, %dy) -> %dx
    """

    name = "gradients"

    function: str = option("", "Differentiate only this function, which may be private")

    def steps(self) -> list[Step]:
        return [*NORMALIZE, Step("differentiate", self._differentiate)]

    def _differentiate(self, top: ModuleOp) -> None:
        chosen, made = self.function.removeprefix("@"), dict[FuncOp, FuncOp]()
        names: list[str] = []
        for module in all_modules(top):
            functions = functions_of(module)
            flattener, names = Flattener(CallGraph(module)), names + list(functions)
            symbols = {getattr(o.get_attr_or_prop("sym_name"), "data", None) for o in module.ops}
            for name, function in functions.items():
                if name == chosen if chosen else is_public(function):
                    if f"{name}_grad" in symbols:
                        raise op_error(function, f"cannot be differentiated: @{name}_grad exists")
                    made[function] = gradient_function(function, flattener)
        if chosen and not made:
            message = f"the module has no function @{chosen}{suggestion(chosen, names, '@')}"
            raise CompileError(Diagnostic(message, position_of(top.location)))
        for function, gradient in made.items():
            assert function.parent is not None
            function.parent.insert_op_after(gradient, function)


def gradient_function(function: FuncOp, flattener: Flattener) -> FuncOp:
    inputs, outputs = function.function_type.inputs.data, function.function_type.outputs.data
    block = Block(arg_types=(*inputs, *outputs))
    arguments, incoming = block.args[: len(inputs)], block.args[len(inputs) :]
    floats = [argument for argument in arguments if is_float(argument)]
    signature = (block.arg_types, [argument.type for argument in floats])
    gradient = FuncOp(f"{function.sym_name.data}_grad", signature, Region(block))
    gradient.location = function.location
    _copy_aliasing(function, gradient)
    if not all(map(is_tensor, floats)):
        raise op_error(function, "cannot be differentiated: a float argument is not a tensor")
    results = flattener.copy(function, block, arguments)

    sweep = _Sweep(block, floats)
    b = sweep.b
    b.location = function.location
    for result, dy in zip(results, incoming, strict=True):
        sweep.add(result, b.tensor(dy))
    sweep.run()
    b.location = function.location
    gradients: list[SSAValue] = []
    for x in floats:
        dx = sweep.take(x)
        gradients.append(b.as_type((zeros_like(b.tensor(x)) if dx is None else dx).value, x.type))
    b.insert(ReturnOp(*gradients))
    _keep_needed_ops(block)

    return gradient


def _copy_aliasing(function: FuncOp, gradient: FuncOp) -> None:
    """Arguments that name one variable still do."""
    copies = attribute_dictionaries(gradient, "arg_attrs")
    for copy, given in zip(copies, attribute_dictionaries(function, "arg_attrs"), strict=False):
        if UNIQUE_ID in given:
            copy[UNIQUE_ID] = given[UNIQUE_ID]
    set_attribute_dictionaries(gradient, "arg_attrs", copies)


class _Sweep:
    """Goes through the forward ops from last to first, and gathers each value's gradient."""

    def __init__(self, block: Block, sources: Sequence[SSAValue]) -> None:
        self._ops = list(block.ops)
        self._varied = _varied(self._ops, sources)
        self._terms: dict[SSAValue, list[Tensor]] = {}
        self.b = GradientBuilder(block)

    def add(self, value: SSAValue, gradient: Tensor | None) -> None:
        if gradient is not None and value in self._varied:
            typed = at_least(self.b, gradient.value, value.type)
            self._terms.setdefault(value, []).append(gradient.of(typed))

    def take(self, value: SSAValue) -> Tensor | None:
        return total(self._terms.pop(value, ()))

    def run(self) -> None:
        for op in reversed(self._ops):
            if any(result in self._terms for result in op.results):
                self.b.location = op.location
                try:
                    self._visit(op)
                except Declined as reason:
                    raise op_error(op, f"cannot be differentiated: {reason}") from None
                except ShapeError as reason:
                    raise op_error(op, f"cannot be differentiated: it {reason}") from None

    def _visit(self, op: Operation) -> None:
        if (callee := callee_of(op)) is not None:
            raise Declined(f"@{callee} is recursive, has branches or no body, or has other types")
        if isinstance(op, tf.ReadVariableOp):
            raise Declined("a gradient would have to pass through the variable")
        if not (rules := RULES[type(op)]):
            raise op_error(op, "has no gradient rule")
        if not all(is_float(v) for v in (*op.operands, *op.results) if v in self._varied):
            raise Declined("only real floats have gradients")
        if isinstance(op, tf.ConvolutionOp):
            op.checked(*op.shapes())
        if isinstance(op, TensorOp):
            self._check_results(op)
        wanted = [value in self._varied for value in op.operands]
        dys, operands = list(map(self.take, op.results)), self.b.tensors(op.operands)
        gradients = rules[0](op, dys, wanted, *operands)
        for value, gradient in zip(op.operands, gradients, strict=False):
            self.add(value, gradient)

    def _check_results(self, op: TensorOp) -> None:
        """The verifier lets result types pass that the op cannot have."""
        for result, inferred in zip(op.results, op.infer(), strict=False):
            if result in self._terms:
                refined(result.type, inferred)
                if element_of(result) != element_of(inferred):
                    raise Declined("its result has another element type than its operands give")


def _varied(ops: Sequence[Operation], sources: Sequence[SSAValue]) -> set[SSAValue]:
    """The values that change when the sources change a little.

    Integers and booleans don't. Anything else may, so that a path through a complex number, a
    list or a variable ends in an error and not in a gradient of zero.
    """
    varied, written = set(sources), set[Hashable | None]()
    for op in ops:
        variables = variables_of(op)
        depends = not varied.isdisjoint(inputs_of(op)) or may_alias(variables, written)
        if depends and not isinstance(op, elementwise.CONSTANT):
            varied.update(result for result in op.results if not _is_discrete(result))
            written |= variables if may_write(op) else set()
    return varied


def _is_discrete(value: SSAValue) -> bool:
    return (scalar := scalar_in(value)) is not None and scalar.kind not in ("float", "complex")


def _is_random(op: Operation) -> bool:
    """TensorFlow's other random ops, which we don't define, are known by their seeds."""
    return isinstance(op, RandomInterface) or op.get_attr_or_prop("seed2") is not None


def _keep_needed_ops(block: Block) -> None:
    """Side effects go too: a gradient must not update a moving mean a second time."""
    needed: set[SSAValue] = set()
    readers: dict[Hashable | None, Operation] = {}
    for op in reversed(list(block.ops)):
        variables = variables_of(op)
        if isinstance(op, ReturnOp) or not needed.isdisjoint(op.results):
            if any(map(_is_random, op.walk())):
                reason = "the gradient needs the numbers that it drew, so make them an argument"
                raise op_error(op, f"cannot be run again: {reason}")
            needed.update(inputs_of(op))
            readers |= dict.fromkeys(variables, op)
            continue
        if may_write(op) and may_alias(variables, readers):
            reader = next(op for name, op in readers.items() if may_alias(variables, [name]))
            reason = "the gradient needs it, and it reads a variable that the function writes"
            raise op_error(reader, f"cannot be run again: {reason}")
        erase(op)
