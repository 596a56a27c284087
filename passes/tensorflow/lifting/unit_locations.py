"""-quant-add-quantization-unit-loc"""

from dataclasses import dataclass

from xdsl.dialects.builtin import CallSiteLoc, FusedLoc, LocationAttr, NameLoc, NoneAttr, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from conv_opt.ir import locations
from conv_opt.ir.walking import ops_of
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.lifting.chains import TENSORFLOW_CHAINS

_PREFIX = "QuantizationUnit("
_UNITS = {chain.ops[0] for chain in TENSORFLOW_CHAINS} | {"tf.Gather"}


@dataclass(frozen=True)
class AddQuantizationUnitLoc(FunctionPass):
    """Record each layer's op, name and function in a location that survives later passes.

    loc(fused["Conv2D:", "stem"])
      =>  loc(callsite("stem@main"("Conv2D") at "QuantizationUnit(..)"))
    """

    name = "quant-add-quantization-unit-loc"

    def apply_to_function(self, function: FuncOp) -> None:
        canonicalize(function)
        for op in ops_of(function):
            if op.name in _UNITS and not unit_in(op.location) and (node := _node_of(op)):
                layer, _, home = node[1].partition("@")
                unit = _unit(node[0], layer, home or function.sym_name.data)
                object.__setattr__(unit, locations.READ_AT, locations.position_of(op.location))
                op.location = unit


def unit_in(location: Attribute) -> LocationAttr | None:
    for part in locations.walk(location):
        if isinstance(part, CallSiteLoc) and (_name(part.caller) or "").startswith(_PREFIX):
            return part
    return None


def _name(location: Attribute) -> str | None:
    return location.desc.data if isinstance(location, NameLoc) else None


def _node_of(op: Operation) -> tuple[str, str] | None:
    """The type and name of the graph node, from a location as TensorFlow's importer writes it."""
    nodes: list[tuple[str, str]] = []
    pending: list[Attribute] = [op.location]
    while pending:
        if not isinstance(location := pending.pop(), FusedLoc):
            continue
        parts = locations.children(location)
        names = [_name(part.callee if isinstance(part, CallSiteLoc) else part) for part in parts]
        if len(names) > 1 and None not in names and (tag := _name(parts[0]) or "").endswith(":"):
            nodes.append((tag[:-1], names[-1] or ""))
        else:
            pending += reversed(parts)
    own = (node for node in nodes if len(nodes) == 1 or node[0].lower() in op.name.lower())
    return next(own, None)


def _unit(op_type: str, layer: str, function: str) -> CallSiteLoc:
    def named(text: str, inner: Attribute | None = None) -> NameLoc:
        return NameLoc(StringAttr(text), inner or NoneAttr())

    message = b"".join(map(_field, (1, 2, 3), (op_type, layer, function)))
    caller = named(f"{_PREFIX}{message.decode(errors='surrogateescape')})")
    return CallSiteLoc(named(f"{layer}@{function}", named(op_type)), caller)


def _field(number: int, text: str) -> bytes:
    """A string field of a protocol buffer, which is how TensorFlow reads the unit back."""
    data = text.encode(errors="surrogateescape")
    head, size = [number << 3 | 2], len(data)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + data if data else b""
