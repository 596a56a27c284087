"""Flex ops: those that LiteRT hands to TensorFlow's kernels."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import Declined, Obstacle, op_name
from conv_opt.dialects import tfl
from conv_opt.dialects.tfl import node_defs
from conv_opt.ir.constants import is_constant
from conv_opt.ir.symbols import references
from conv_opt.ir.tensors import element_of
from conv_opt.ir.walking import ops_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import attempt, replace

SIGNATURES = Path(__file__).with_name("flex_signatures.txt")
"""MLIR leaves out the attributes that follow from an op's types, and a NodeDef needs them.

Each line is `OPERANDS > RESULTS : OPS`. An operand or result is `T` if the attribute T holds its
type, `-` if that is fixed, `N*T` or `N*-` if there are N of them, and `*T` if T is a list of types.
"""


def use_flex(function: FuncOp) -> None:
    for op in ops_of(function):
        if op_name(op).startswith("tf.") and not is_constant(op):
            with attempt(op, kind=Obstacle):
                to_flex(op)


def to_flex(op: Operation) -> None:
    """%y = "tf.Erf"(%x)    =>    %y = "tfl.custom"(%x) {custom_code = "FlexErf", ...}

    Raises Declined if there is no such op.
    """
    name = op_name(op).removeprefix("tf.")
    if op.regions or any(references(op)):
        raise Declined("a Flex op cannot run regions or functions")
    if not op_name(op).startswith("tf.") or (signature := _signatures().get(name)) is None:
        raise Declined("it is not among TensorFlow's ops that can be Flex ops")
    given = op.attributes | op.properties
    settings = {key: value for key, value in given.items() if _is_setting(key)}
    for arguments, values in zip(signature, (op.operands, op.results), strict=True):
        settings.update(_derived(arguments.split(), values))
    options = node_defs.encode(name, len(op.operands), settings)
    custom = tfl.CustomOp(
        *op.operands, type=op.result_types, custom_code=tfl.FLEX + name, custom_option=options
    )
    replace(op, Builder(op).insert(custom).results)


def _is_setting(key: str) -> bool:
    """The others are notes of TensorFlow's or MLIR's passes, which a kernel would refuse."""
    notes = ("device", "op_name__", "is_stateless", "operandSegmentSizes", "resultSegmentSizes")
    return not (key in notes or key.startswith("_") or "." in key)


@cache
def _signatures() -> dict[str, list[str]]:
    rows = (line.split(":") for line in SIGNATURES.read_text().splitlines())
    return {name: signature.split(">") for signature, names in rows for name in names.split()}


def _derived(arguments: list[str], values: Sequence[SSAValue]) -> Iterator[tuple[str, Attribute]]:
    """Lists share the values that single arguments leave."""
    lists = [argument for argument in arguments if "*" in argument]
    length, rest = divmod(len(values) - len(arguments) + len(lists), len(lists) or len(values) + 1)
    lengths = {argument.partition("*")[0] or argument for argument in lists}
    if rest or length < 0 or len(lengths) > 1:
        raise Declined("its operands or results cannot be matched with those of TensorFlow's op")
    types = map(element_of, values)
    for argument in arguments:
        count, is_list, key = argument.rpartition("*")
        own = [next(types) for _ in range(length if is_list else 1)]
        if count:
            yield count, IntegerAttr(length, 64)
        if is_list and not count:
            yield key, ArrayAttr(own)
        elif key != "-" and own:
            yield key, own[0]
