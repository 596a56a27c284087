"""With integer arguments and results, every op between them computes in integers too."""

from collections.abc import Iterator, Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import CompileError, Diagnostic, about, first_few
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.quant.casts import QuantizationCast
from conv_opt.ir.broadcasts import compact_constant, data_users, number_in, source_of
from conv_opt.ir.constants import is_constant
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.locations import layer_name
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.symbols import functions_of
from conv_opt.ir.tensors import element_of, is_float, shape_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.general.cleanup import BypassCopy
from conv_opt.passes.general.cse import merge_common_ops
from conv_opt.passes.quantization.labels import quoted
from conv_opt.passes.quantization.norms import CentreNormalization, unit_length_at
from conv_opt.passes.quantization.units import (
    Unit,
    Use,
    activation_unit,
    is_in_combiner,
    units_by_op,
    units_of,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_OTHER_KERNELS = (
    *(tf.GatherNdOp, tf.GatherV2Op, tf.MaxOp, tf.MaximumOp, tf.MinOp, tf.MinimumOp),
    *(tf.SquaredDifferenceOp, tf.SumOp),
    *(hlo.GatherOp, hlo.MaximumOp, hlo.MinimumOp, hlo.ReduceOp),
)
_MAX_NAMED = 3
_ADVICE = "io=float keeps it in float, and so does skip=REGEX, with integer arguments and results"


def decompose_for_integers(function: FuncOp) -> None:
    apply_patterns(function, BypassCopy(copies=(tf.CopyOp,)))
    merge_common_ops(function)
    apply_patterns(function, CentreNormalization())
    apply_patterns(function, MultiplyByItself(), MultiplyByReciprocal())
    canonicalize(function)


class MultiplyByItself(Pattern):
    """Square(x)    =>    x * x, which needs no table"""

    ROOT = tf.SquareOp

    def rewrite(self, op: tf.UnaryOp, build: Builder) -> SSAValue:
        return build(tf.MulOp, op.x, op.x, type=op.result.type)


class MultiplyByReciprocal(Pattern):
    """x / y    =>    x * (1 / y), where y is the smaller tensor, as there is no int8 division"""

    ROOT = (tf.RealDivOp, tf.DivOp, hlo.DivideOp)

    def rewrite(self, op: Operation, build: Builder) -> SSAValue | None:
        (x, y), result = op.operands, op.results[0]
        source, axes = source_of(y)
        is_vector = compact_constant(y) is not None
        if element_of(result) != f32 or compact_constant(x) or number_in(y) is not None:
            return None
        if not is_vector and shape_of(source) == shape_of(result):
            return None  # Maybe within a function of one tensor.
        if not isinstance(op, hlo.DivideOp):
            return build(tf.MulOp, x, build(tf.ReciprocalOp, y), type=result.type)
        if _sums_windows(x):
            return None
        ones = build.factory.broadcast_like(build, build.scalar(1, f32), [], source)
        inverse = build(hlo.DivideOp, ones, source)
        return build(hlo.MultiplyOp, x, build.factory.broadcast_like(build, inverse, axes, x))


def _sums_windows(x: SSAValue) -> bool:
    """With the division, it is an average pool."""
    return isinstance(x.owner, hlo.ReduceWindowOp)


def all_units(module: ModuleOp, integers_only: bool, weight_bits: int = 8) -> list[Unit]:
    found: list[Unit] = []
    for function in functions_of(module).values():
        usual = units_of(function)
        found += _integer_units(function, usual) if integers_only else usual
    for parameters in (unit.parameters for unit in found if unit.parameters):
        parameters.narrow_to(weight_bits)
    return found


def _integer_units(function: FuncOp, usual: Sequence[Unit]) -> list[Unit]:
    """In order, with units for the ops that would otherwise stay in float."""
    ops = [op for op in ops_of(function) if op.results and not is_in_combiner(op)]
    unit_of = units_by_op(usual)

    def take(units: Iterator[Unit]) -> None:
        unit_of.update(units_by_op(list(units)))

    take(_unit_lengths(ops))
    take(_tables(ops, unit_of))
    take(unit for op in ops if op not in unit_of and (unit := _other_kernel(op)))
    return [unit for op in ops if (unit := unit_of.get(op)) and unit.ops[-1] is op]


def _unit_lengths(ops: Sequence[Operation]) -> Iterator[Unit]:
    for found in filter(None, map(unit_length_at, ops)):
        if element_of(found.x) == f32:
            yield activation_unit(found.x, "unit_length", found.ops)


def _other_kernel(op: Operation) -> Unit | None:
    """Like a product of two tensors, it has a range of its own, and no factor passes through it."""
    if len(op.results) > 1 or element_of(op.results[0]) != f32:
        return None
    if isinstance(op, tf.LogSoftmaxOp):
        return activation_unit(op.operands[0], "log_softmax", [op])
    operands = op.operands[:1] if isinstance(op, hlo.ReduceOp) else op.operands
    floats = [Use(op, index) for index, x in enumerate(operands) if is_float(x)]
    return Unit("product", [op], floats) if isinstance(op, _OTHER_KERNELS) else None


def _tables(ops: Sequence[Operation], unit_of: Mapping[Operation, Unit]) -> Iterator[Unit]:
    """A function of one int8 number has only 256 results, however many ops compute it.

    So nothing is rounded between them, and the epsilon of Log(x + 1e-9) is not lost.
    """
    groups: dict[SSAValue, list[Operation]] = {}
    sources: dict[SSAValue, SSAValue] = {}
    for op in ops:
        unit = unit_of.get(op)
        parts = unit.ops if unit else [op]
        inputs = {sources.get(x, x) for x in _variables(parts)}
        if len(inputs) == 1 and all(map(is_pointwise, parts)):
            sources[op.results[0]] = source = inputs.pop()
            groups.setdefault(source, []).append(op)
    for x, group in groups.items():
        for chain in _chains(group) if element_of(x) == f32 else ():
            if any(op not in unit_of for op in chain):
                (source,) = _variables(chain)
                yield activation_unit(source, "table", chain)


def is_pointwise(op: Operation) -> bool:
    """Whether it treats all elements alike."""
    if not isinstance(op, ElementwiseInterface) or isinstance(op, QuantizationCast):
        return False
    constants = filter(None, map(compact_constant, op.operands))
    variables = [x for x in op.operands if compact_constant(x) is None]
    keeps_shape = all(shape_of(x) == shape_of(op.results[0]) for x in variables)
    return len(op.results) == 1 and keeps_shape and all(each.is_splat for each in constants)


def _variables(ops: Sequence[Operation]) -> set[SSAValue]:
    """What they read from other ops, but for constants."""
    return {x for op in ops for x in op.operands if x.owner not in ops and not compact_constant(x)}


def _chains(group: Sequence[Operation]) -> Iterator[list[Operation]]:
    """The longest runs of these ops with one input and one f32 result."""
    left = list(group)
    while left:
        chain = best = [left.pop()]
        for op in reversed(left):
            users = data_users(op.results[0])
            if users and all(user in chain for user in users):
                chain = [op, *chain]
                best = chain if _has_one_input(chain) else best
        if _has_one_input(best) and element_of(best[-1].results[0]) == f32:
            left = [op for op in left if op not in best]
            yield best


def _has_one_input(ops: Sequence[Operation]) -> bool:
    return [element_of(x) for x in _variables(ops)] == [f32]


def require_integers(
    function: FuncOp, in_int8: Sequence[Unit], reasons: Mapping[Operation, str]
) -> None:
    """Before the casts are in place. Raises CompileError with a line for each kind of float op."""
    done = {op for unit in in_int8 for op in unit.ops}
    left = [op for op in ops_of(function) if op not in done and _computes_in_float(op)]
    # The ops after these stay in float only because their inputs do.
    floats = set(left)
    first = [op for op in left if not any(source_of(x).value.owner in floats for x in op.operands)]
    if left:
        raise CompileError(*float_errors(first, reasons))


def _computes_in_float(op: Operation) -> bool:
    if is_constant(op) or isinstance(op, QuantizationCast | RearrangeInterface):
        return False
    if isinstance(op, tf.CastOp) and element_of(op.x) == element_of(op.result):
        return False  # It only tells more or fewer sizes.
    return any(map(is_float, op.results)) and not is_in_combiner(op)


def float_errors(ops: Sequence[Operation], reasons: Mapping[Operation, str]) -> list[Diagnostic]:
    kinds: dict[tuple[str, str], list[Operation]] = {}
    for op in ops:
        kinds.setdefault((op.name, reasons.get(op, "").partition(": ")[2]), []).append(op)
    return [_float_error(alike, reason) for (_, reason), alike in kinds.items()]


def _float_error(ops: Sequence[Operation], reason: str) -> Diagnostic:
    names = list(dict.fromkeys(filter(None, (layer_name(op.location) for op in ops))))
    listed = first_few(list(map(quoted, names)), _MAX_NAMED)
    where = f" in layer{'s' * (len(names) > 1)} {listed}" if names else ""
    return about(ops[0], f"has no integer form{where}{f': {reason}' if reason else ''}; {_ADVICE}")
