"""Runs the body of a composite op, and holds its arguments and results to the signature."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from traceback import extract_tb
from typing import Any, cast

from conv_opt.dialects.composite.body import Ops, as_tensor
from conv_opt.dialects.composite.specs import Signature, TensorSpec
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.properties import REQUIRED
from conv_opt.ir.shapes import ShapeError, require

MAX_NESTING = 32
_depth = ContextVar("depth", default=0)


@dataclass(frozen=True)
class Definition:
    signature: Signature
    body: Callable[..., Any]
    parameters: Sequence[str]
    """The inputs and attributes that the body takes, after the builder."""
    file: str
    line: int

    def expand(self, ops: Ops, operands: Sequence[Any], attributes: Mapping[str, Any]) -> list[Any]:
        """One entry per output, which for `N * T` is a list. Raises ShapeError for any fault."""
        self.check_names(attributes)
        values = {name: self.signature.attrs[name].checked(v) for name, v in attributes.items()}
        inputs = self._bind_inputs(ops, operands, values)
        for name, spec in self.signature.attrs.items():
            if name not in values:
                message = f"requires attribute '{name}', which must be {spec.expectation}"
                require(spec.default is not REQUIRED, message)
                values[name] = spec.checked(spec.default)
        returned = self._run(ops, inputs | values)
        return self._bind_outputs(ops, returned, values)

    def call(self, ops: Ops, /, *operands: Any, **attributes: Any) -> Any:
        """The op as another body uses it."""
        outputs = self.expand(ops, operands, attributes)
        return outputs[0] if len(outputs) == 1 else outputs

    def check_names(self, attributes: Mapping[str, object]) -> None:
        for name in attributes:
            known = ", ".join(self.signature.attrs) or "none"
            require(name in self.signature.attrs, f"has no attribute '{name}': it takes {known}")

    def _bind_inputs(
        self, ops: Ops, operands: Sequence[Any], values: dict[str, Any]
    ) -> dict[str, Any]:
        """Adds to `values` the attributes that follow from the operands."""
        specs, inputs = self.signature.inputs, dict[str, Any]()
        require(
            len(operands) == len(specs),
            f"takes {len(specs)} operands ({_names(specs)}), but has {len(operands)}",
        )
        # Tensors go first, as they decide the dtype of plain numbers.
        pairs = sorted(zip(specs, operands, strict=True), key=lambda p: type(p[1]) is not Tensor)
        for spec, given in pairs:
            inputs[spec.name] = self._bind(ops, f"operand '{spec.name}'", spec, given, values)
        return inputs

    def _bind_outputs(self, ops: Ops, returned: Any, values: dict[str, Any]) -> list[Any]:
        specs = self.signature.outputs
        several = len(specs) > 1 and isinstance(returned, list | tuple)
        outputs = cast(Sequence[Any], returned if several else [returned])
        require(
            returned is not None and len(outputs) == len(specs),
            f"has a body ({self.file}:{self.line}) that must return {_names(specs)}, "
            f"but returns {returned!r}",
        )
        return [
            self._bind(ops, f"output '{spec.name}' of its body", spec, given, values)
            for spec, given in zip(specs, outputs, strict=True)
        ]

    def _bind(
        self, ops: Ops, what: str, spec: TensorSpec, given: Any, values: dict[str, Any]
    ) -> Any:
        if spec.length is None:
            return self._bind_tensor(ops, what, spec, given, values)
        require(isinstance(given, list | tuple), f"{what} must be a list of tensors")
        length = values.setdefault(spec.length, len(given))
        require(length == len(given), f"{what} must be {length} tensors, but is {len(given)}")
        self.signature.attrs[spec.length].checked(length)
        return [self._bind_tensor(ops, what, spec, entry, values) for entry in given]

    def _bind_tensor(
        self, ops: Ops, what: str, spec: TensorSpec, given: Any, values: dict[str, Any]
    ) -> Tensor:
        variable = self.signature.attrs.get(spec.dtype)
        expected: str | None = values.get(spec.dtype) if variable else spec.dtype
        tensor = as_tensor(ops, given, expected)
        if variable and expected is None:
            require(
                tensor.dtype in variable.allowed,
                f"{what} is {tensor.dtype}, but {spec.dtype} must be {variable.expectation}",
            )
            expected = values[spec.dtype] = tensor.dtype
        reason = f"{spec.dtype} is" if variable else "must be"
        require(tensor.dtype == expected, f"{what} is {tensor.dtype}, but {reason} {expected}")
        return tensor

    def _run(self, ops: Ops, arguments: Mapping[str, Any]) -> Any:
        require(_depth.get() < MAX_NESTING, f"nests composite ops over {MAX_NESTING} deep")
        token = _depth.set(_depth.get() + 1)
        try:
            return self.body(ops, **{name: arguments[name] for name in self.parameters})
        except (Exception, SystemExit) as error:
            if _depth.get() > 1 and isinstance(error, ShapeError):
                raise
            frames = extract_tb(error.__traceback__)
            line = next((f.lineno for f in reversed(frames) if f.filename == self.file), self.line)
            cause = f"fails in its body ({self.file}:{line}): {describe(error)}"
            raise ShapeError(cause) from error
        finally:
            _depth.reset(token)


def describe(error: BaseException) -> str:
    """An exception from a user's code. A ValueError is a refusal, and speaks for itself."""
    if isinstance(error, ValueError) and str(error):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _names(specs: Sequence[TensorSpec]) -> str:
    return ", ".join(spec.name for spec in specs)
