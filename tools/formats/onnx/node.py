"""What a rule of the reader works with: a node, and the graph that it stands in."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeGuard, TypeVar, cast

import onnx
from onnx import AttributeProto, defs
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.folding import FoldingBuilder
from conv_opt.dialects.formulas.rules import Results
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layout import inverse
from conv_opt.ir.shapes import normal_axis, require
from conv_opt.lazy import Array

T = TypeVar("T")

Rule = Callable[..., Results]
"""Takes a node and a tensor for each of its inputs, or None for one that is left out."""

_OLDEST_OPSET = 7

_EARLY = {"LayerNormalization": 17}
"""ONNX Runtime's optimizer writes it in opsets that do not have it yet."""

_IGNORED = {"kernel_shape", "saturate", "stash_type", "is_test", "consumed_inputs"}
"""Attributes that repeat what the inputs say, or only concern types that we lack."""


class Scope(Protocol):
    """The graph that a node stands in."""

    build: FoldingBuilder
    producer: str
    quantized: dict[SSAValue, Tensor]
    """For integers that come from quantizing: the same numbers, in a quantized type."""

    def constant(self, tensor: onnx.TensorProto) -> Tensor: ...

    def subgraph(
        self, graph: onnx.GraphProto, build: FormulaBuilder, arguments: Sequence[Tensor]
    ) -> list[Tensor]: ...


class Node:
    def __init__(
        self, proto: onnx.NodeProto, given: Mapping[str, AttributeProto], opset: int, scope: Scope
    ) -> None:
        self.kind, self.scope, self.build, self.opset = proto.op_type, scope, scope.build, opset
        self.outputs = len(proto.output)
        self._wanted, self._given, self._read = list(proto.output), given, set(_IGNORED)
        self._declared: Mapping[str, defs.OpSchema.Attribute] = {}
        if proto.domain in ("", "ai.onnx"):
            self._check(proto)

    def _check(self, proto: onnx.NodeProto) -> None:
        self.opset = max(self.opset, _EARLY.get(self.kind, 0))
        if not defs.has(self.kind, self.opset):
            raise Declined("that opset does not have it")
        schema = defs.get_schema(self.kind, self.opset)
        if self.opset < _OLDEST_OPSET and schema.since_version != _version(self.kind):
            raise Declined(f"it has changed since, and conv-opt starts at opset {_OLDEST_OPSET}")
        count, optional = len(proto.input), defs.OpSchema.FormalParameterOption.Optional
        require(schema.min_input <= count <= schema.max_input, f"has {count} inputs")
        formals = [*schema.inputs, *list(schema.inputs[-1:]) * count]
        for name, formal in zip(proto.input, formals, strict=False):
            require(name or formal.option == optional, f"lacks its input '{formal.name}'")
        self._declared = schema.attributes
        for key, declared in self._declared.items():
            require(key in self._given or not declared.required, f"lacks its attribute '{key}'")
            fits = key not in self._given or self._given[key].type == int(cast(Any, declared.type))
            require(fits, f"has an attribute '{key}' of the wrong type")

    def get(self, key: str, default: Any = None) -> Any:
        """An attribute, or else the standard's default for it, or else this one."""
        self._read.add(key)
        attribute = self._given.get(key) or self._default(key)
        if attribute is None:
            return default
        return _value_of(attribute)

    def ignore(self, *keys: str) -> None:
        self._read.update(keys)

    def _default(self, key: str) -> AttributeProto | None:
        default = self._declared[key].default_value if key in self._declared else None
        return default if default and default.type else None

    def choice(self, key: str, choices: Mapping[str, T], default: str = "") -> T:
        if (value := self.get(key, default)) not in choices:
            raise Declined(f"its {key} is '{value}'")
        return choices[value]

    def axis(self, x: Tensor, default: int = 0, added: int = 0) -> int:
        return normal_axis(self.get("axis", default), len(x.dims) + added)

    def ints(self, key: str, operand: Tensor | None) -> Sequence[int] | None:
        """What older opsets give as an attribute, and newer ones as an input."""
        return self.get(key) if operand is None else operand.constant_ints(key)

    def wants(self, output: int) -> bool:
        return any(self._wanted[output : output + 1])

    def require_understood(self) -> None:
        """A newer opset may add an attribute that changes what the op means."""
        for key in self._given.keys() - self._read:
            default = self._default(key)
            if default is None or self.get(key) != _value_of(default):
                raise Declined(f"conv-opt does not know its attribute '{key}'")


def _version(kind: str) -> int:
    return defs.get_schema(kind, _OLDEST_OPSET).since_version


def _value_of(attribute: AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.type == AttributeProto.STRINGS:
        return [each.decode() for each in value]
    return value.decode() if isinstance(value, bytes) else value


def array_of(x: Tensor | None) -> Array | None:
    elements = None if x is None else constant_of(x.value)
    return None if elements is None else elements.array()


def required_array(x: Tensor, what: str) -> Array:
    if (array := array_of(x)) is None:
        raise Declined(f"needs a constant as its {what}")
    return array


def is_given(x: Tensor | None) -> TypeGuard[Tensor]:
    """Older opsets leave an input out by passing an empty tensor."""
    return x is not None and x.shape != (0,)


def as_last(x: Tensor, axis: int, function: Callable[[Tensor], Tensor]) -> Tensor:
    """For a tf op that only works on the last axis."""
    order = [*x.axes_except([axis]), axis]
    return function(x.transpose(order)).transpose(inverse(order))
